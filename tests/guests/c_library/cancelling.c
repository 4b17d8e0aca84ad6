/* Thread cancellation, and locks that processes share. */
#include "common.h"
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t started, go;
static int ends[2], cleaned;

static void clean(void *argument) { cleaned++; }

static void clean_and_unlock(void *argument) { cleaned += pthread_mutex_unlock(&mutex) == 0; }

static void *wait_in(void *way) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (strcmp(way, "condition") == 0) pthread_mutex_lock(&mutex);
    pthread_cleanup_push(strcmp(way, "condition") == 0 ? clean_and_unlock : clean, NULL);
    if (strcmp(way, "spin") == 0) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&started);
    for (;;) {
        if (strcmp(way, "read") == 0) read(ends[0], &(char){0}, 1);
        if (strcmp(way, "sleep") == 0) sleep(1000);
        if (strcmp(way, "condition") == 0) pthread_cond_wait(&never, &mutex);
        if (strcmp(way, "semaphore") == 0) sem_wait(&go);
        if (strcmp(way, "test") == 0) pthread_testcancel();
    }
    pthread_cleanup_pop(0);
}

static void *put_off(void *argument) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    sem_post(&started);
    SHOW(sem_wait(&go));
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    cleaned++;
    pause();
    return NULL;
}

static void cancel(void *(*routine)(void *), const char *way, int delay) {
    pthread_t thread;
    void *result;
    cleaned = 0;
    pthread_create(&thread, NULL, routine, (void *)way);
    sem_wait(&started);
    if (delay) usleep(delay);
    pthread_cancel(thread);
    if (routine == put_off) sem_post(&go);
    pthread_join(thread, &result);
    printf("%s: %d %d\n", way, result == PTHREAD_CANCELED, cleaned);
}

static void timed_locks(void) {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_rdlock(&lock);
    SHOW(pthread_rwlock_timedwrlock(&lock, &(struct timespec){1}) == ETIMEDOUT);
    SHOW(pthread_rwlock_unlock(&lock) + pthread_rwlock_trywrlock(&lock));
}

static void between_processes(void) {
    char name[32];
    sprintf(name, "/capsweep-test-%d", getpid());
    int object = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    SHOW(ftruncate(object, 4096) + shm_unlink(name));
    struct {
        pthread_mutex_t mutex;
        sem_t ready;
        volatile int total;
    } *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, object, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->mutex, &attributes);
    sem_init(&shared->ready, 1, 0);
    sem_t *done = sem_open(name, O_CREAT | O_EXCL, 0600, 0);
    SHOW(sem_open(name, 0) == done && sem_open(name, O_CREAT | O_EXCL, 0600, 0) == SEM_FAILED);
    sem_unlink(name);

    pid_t child = fork();
    child ? sem_wait(&shared->ready) : sem_post(&shared->ready);
    for (int i = 0; i < 200; i++) {
        if (pthread_mutex_lock(&shared->mutex) != 0) abort();
        int total = shared->total;
        sched_yield();
        shared->total = total + 1;
        pthread_mutex_unlock(&shared->mutex);
    }
    if (!child) _exit(sem_post(done));
    SHOW(sem_wait(done) + shared->total);
    SHOW(sem_close(done) + (wait(NULL) == child));
}

int main(void) {
    static const char *const ways[] = {"read", "sleep", "condition", "semaphore", "test", "spin"};
    pipe(ends);
    sem_init(&started, 0, 0);
    sem_init(&go, 0, 0);
    EACH(i, ways) cancel(wait_in, ways[i], 0), cancel(wait_in, ways[i], 500);
    cancel(put_off, "put off", 500);
    timed_locks();
    between_processes();
}
