/* Functions for the host to call. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int *total;
static int journal, given;

void set_up(void) {
    total = calloc(1, sizeof *total);
    journal = open("/tmp/journal", O_RDWR | O_CREAT | O_APPEND, 0400);
    link("/tmp/journal", "/tmp/alias");
    given = open("given", O_RDONLY);
}

/* Adds to the heap, the output, a file in /tmp and one in the granted folder. */
int add(int digit) {
    dprintf(journal, "%d", digit);
    dprintf(1, "%d", digit);
    int appended = open("given", O_WRONLY | O_APPEND);
    dprintf(appended, "%d", digit);
    close(appended);
    return *total += digit;
}

static long number_in(int fd) {
    char text[16] = "";
    pread(fd, text, sizeof text - 1, 0);
    return atol(text);
}

long journal_by_alias(void) {
    int fd = open("/tmp/alias", O_RDONLY);
    long number = number_in(fd);
    close(fd);
    return number;
}

long given_file(void) { return number_in(given); }
void release(void) { free(total); }
int use(void) { return *total; }

/* Each of these makes something that no snapshot can have, and the next undoes it. */
static int ends[2];
static void *mapped;
void open_pipe(void) { pipe(ends); }
void close_pipe(void) { close(ends[0]), close(ends[1]); }
void map_file(void) { mapped = mmap(NULL, 4096, PROT_READ, MAP_SHARED, journal, 0); }
void unmap_file(void) { munmap(mapped, 4096); }
void lock_file(void) { flock(journal, LOCK_EX); }
void unlock_file(void) { flock(journal, LOCK_UN); }

__attribute__((noinline)) void with_child(void) { __asm__ volatile(""); }
__attribute__((noinline)) void with_sleeper(void) { __asm__ volatile(""); }
__attribute__((noinline)) void alone(void) { __asm__ volatile(""); }

static void *nap(void *unused) {
    usleep(200000);
    return unused;
}

int main(void) {
    if (fork() == 0)
        _exit(0);
    with_child();
    wait(NULL);
    pthread_t sleeper;
    pthread_create(&sleeper, NULL, nap, NULL);
    usleep(1000);
    with_sleeper();
    pthread_join(sleeper, NULL);
    usleep(1000);
    alone();
}
