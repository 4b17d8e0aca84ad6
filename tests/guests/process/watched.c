/* Touches memory in each way that a watchpoint can see. The tests know its lines. */
#include <stdatomic.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

volatile int counter, neighbour;
char buffer[8];
char *volatile overwritten, *volatile revoked, *volatile read_over;
_Atomic int swapped;

static void *work(void *unused) {
    counter = 3;
    return unused;
}

int main(void) {
    int ends[2], expected = 0;
    pthread_t thread;
    for (int i = 0; i < 300000; i++) neighbour++;
    counter = 1;
    neighbour = counter;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    __atomic_compare_exchange_n(&swapped, &expected, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    pipe(ends);
    write(ends[1], "abcd", 4);
    read(ends[0], buffer, 3);
    overwritten = buffer;
    overwritten = read_over = revoked = malloc(8);
    ((volatile char *)&overwritten)[3] = 0;
    read(ends[0], (void *)&read_over, 1);
    free(revoked);
    malloc_revoke_quarantine_force_flush();
    return counter + swapped;
}
