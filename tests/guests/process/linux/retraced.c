/* Reads the cycle counter, and has two threads share a word through reservations. */
#include <pthread.h>
#include <stdlib.h>

struct { unsigned long sum, padding[7]; } state;
static int tickets;

__attribute__((noinline)) void mark(void) { __asm__ volatile("" ::: "memory"); }

static void *take_tickets(void *unused) {
    for (int i = 0; i < 2000; i++)
        for (int seen = tickets; !__atomic_compare_exchange_n(&tickets, &seen, seen + 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);) {
        }
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, take_tickets, NULL);
    for (int round = 0; round < 6; round++) {
        unsigned long cycles;
        take_tickets(NULL);
        __asm__ volatile("rdcycle %0" : "=r"(cycles));
        state.sum += cycles + tickets;
        mark();
    }
    pthread_join(other, NULL);
    abort();
}
