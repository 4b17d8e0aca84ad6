// usual: 2
// Makes, sets and deletes timers. Ten times as many fill most of the table.
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define ROUNDS 3000
#define HOUR 3600

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    timer_t timers[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) {
            assert(timer_create(CLOCK_MONOTONIC, NULL, &timers[i]) == 0);
            assert(timer_settime(timers[i], 0, &(struct itimerspec){.it_value = {HOUR}}, NULL) == 0);
        }
        for (long i = 0; i < count; i++) assert(timer_delete(timers[i]) == 0);
    }
}
