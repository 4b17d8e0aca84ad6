// usual: 200
// Writers that queue for one read-write lock and sleep while they hold it, and readers that come between them.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOLD_MICROSECONDS = 80 };
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void *take_part(void *argument) {
    size_t index = (uintptr_t)argument;
    if (index % 2) {
        usleep(index / 2 * HOLD_MICROSECONDS);
        pthread_rwlock_rdlock(&lock);
    } else {
        pthread_rwlock_wrlock(&lock);
        usleep(HOLD_MICROSECONDS);
    }
    pthread_rwlock_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv) {
    size_t count = atol(argv[1]);
    pthread_t threads[count];
    for (uintptr_t index = 0; index < count; index++) {
        if (pthread_create(&threads[index], NULL, take_part, (void *)index) != 0) return 1;
    }
    while (count > 0) pthread_join(threads[--count], NULL);
}
