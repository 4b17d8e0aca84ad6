/*
 * Times a memcpy that is done by a function, by a compartment, by another process that shares memory and waits on a
 * semaphore, and by another process behind a pair of pipes. Under the sim engine the figures are cycles.
 *
 *     main IMAGE [BYTES...]
 */
#include "clock.h"
#include <compartment.h>
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST (1 << 20)

static compartment_t compartment;
static int requests[2], replies[2];
/* A message is its size and then its payload. */
static struct message {
    size_t size;
    _Alignas(16) char payload[LARGEST];
} *source, *target;

static struct {
    atomic_uint request, reply;
    int is_over;
    struct message source, target;
} *shared;

static int transfer(int fd, struct message *message, size_t size, int is_write) {
    size += offsetof(struct message, payload);
    for (size_t done = 0; done < size;) {
        char *at = (char *)message + done;
        ssize_t moved = is_write ? write(fd, at, size - done) : read(fd, at, size - done);
        if (moved < 0) err(EXIT_FAILURE, "pipe");
        if (moved == 0) return 0;
        done += moved;
    }
    return 1;
}

static void by_function(size_t size) { memcpy(target->payload, source->payload, size); }

static void by_compartment(size_t size) {
    if (compartment_call(&compartment, NULL, size, compartment_lend(&target->payload[0]),
                         compartment_lend(&source->payload[0]))) {
        err(EXIT_FAILURE, "compartment_call");
    }
}

static void by_pipe(size_t size) {
    transfer(requests[1], source, size, 1);
    transfer(replies[0], target, size, 0);
}

/* A binary semaphore, on the call that FreeBSD's own are built on. The C library's cannot be shared by processes. */
enum { UMTX_OP_WAKE = 3, UMTX_OP_WAIT_UINT = 11 };
long umtx_op(void *word, int operation, unsigned long value, void *size, void *timeout) __attribute__((syscall(454)));

static void post(atomic_uint *semaphore) {
    atomic_store(semaphore, 1);
    umtx_op(semaphore, UMTX_OP_WAKE, 1, NULL, NULL);
}

static void take(atomic_uint *semaphore) {
    while (!atomic_exchange(semaphore, 0)) umtx_op(semaphore, UMTX_OP_WAIT_UINT, 0, NULL, NULL);
}

static void by_shared_memory(size_t size) {
    post(&shared->request);
    take(&shared->reply);
}

static void start_sharing_process(size_t size) {
    shared->is_over = 0;
    pid_t child = fork();
    if (child < 0) err(EXIT_FAILURE, "fork");
    if (child) return;
    while (take(&shared->request), !shared->is_over) {
        by_function(size);
        post(&shared->reply);
    }
    _exit(0);
}

static void stop_sharing_process(void) {
    shared->is_over = 1;
    post(&shared->request);
    wait(NULL);
}

static void start_piped_process(size_t size) {
    if (pipe(requests) != 0 || pipe(replies) != 0) err(EXIT_FAILURE, "pipe");
    pid_t child = fork();
    if (child < 0) err(EXIT_FAILURE, "fork");
    close(requests[child == 0]);
    close(replies[child != 0]);
    if (child) return;
    while (transfer(requests[0], source, size, 0)) {
        by_function(size);
        transfer(replies[1], target, size, 1);
    }
    _exit(0);
}

static void stop_piped_process(void) {
    close(requests[1]);
    close(replies[0]);
    wait(NULL);
}

/* The mean of many runs, after two that warm the caches. */
static unsigned long measure(void (*volatile copy)(size_t), size_t size) {
    int runs = size > 4096 ? 20 : 1000;
    memset(source->payload, runs, size);
    memset(target->payload, 0, size);
    copy(size);
    copy(size);
    unsigned long first = now(), start = now();
    for (int i = 0; i < runs; i++) copy(size);
    unsigned long elapsed = now() - start - (start - first);
    if (memcmp(source->payload, target->payload, size) != 0) errx(EXIT_FAILURE, "the copy is wrong");
    return elapsed / runs;
}

static void print_row(size_t size) {
    if (size > LARGEST) errx(2, "the largest payload is %d bytes", LARGEST);
    source = &shared->source;
    target = &shared->target;
    start_sharing_process(size);
    unsigned long sharing = measure(by_shared_memory, size);
    stop_sharing_process();

    static struct message own_source, own_target;
    source = &own_source;
    target = &own_target;
    unsigned long function = measure(by_function, size), crossing = measure(by_compartment, size);
    start_piped_process(size);
    printf("%8zu %10lu %12lu %10lu %10lu\n", size, function, crossing, measure(by_pipe, size), sharing);
    stop_piped_process();
}

int main(int argc, char **argv) {
    if (argc < 2) errx(2, "usage: %s IMAGE [BYTES...]", argv[0]);
    if (compartment_load(&compartment, argv[1], 0, 0) != 0) err(EXIT_FAILURE, "%s", argv[1]);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (shared == MAP_FAILED) err(EXIT_FAILURE, "mmap");
    printf("%8s %10s %12s %10s %10s\n", "bytes", "function", "compartment", "pipe", "shared");
    for (int i = 2; i < argc; i++) print_row(strtoul(argv[i], NULL, 0));
    for (size_t size = 0; argc == 2 && size <= LARGEST; size = size ? 16 * size : 16) print_row(size);
    return 0;
}
