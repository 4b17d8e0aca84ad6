// usual: 200
// Writers that queue for one read-write lock and sleep while they hold it, and readers that come between them.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void *hold(void *unused) {
    for (int round = 0; round < 4; round++) {
        pthread_rwlock_wrlock(&lock);
        usleep(20);
        pthread_rwlock_unlock(&lock);
    }
    return NULL;
}

static void *look(void *delay) {
    usleep((size_t)delay);
    pthread_rwlock_rdlock(&lock);
    pthread_rwlock_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_rwlock_wrlock(&lock);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, i % 2 ? look : hold, (void *)(uintptr_t)(i * 40)) != 0) return 1;
    }
    pthread_rwlock_unlock(&lock);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
