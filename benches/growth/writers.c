// usual: 200
// Threads that queue for one read-write lock, and sleep while they hold it.
#include <pthread.h>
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

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_rwlock_wrlock(&lock);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, hold, NULL) != 0) return 1;
    }
    pthread_rwlock_unlock(&lock);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
