// usual: 50
// Polls many pipes, of which one is ready.
#include <assert.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 1500

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    struct pollfd interests[count];
    int ends[2];
    for (long i = 0; i < count; i++) {
        assert(pipe(ends) == 0);
        interests[i] = (struct pollfd){ends[0], POLLIN};
    }
    assert(write(ends[1], "x", 1) == 1);
    for (int round = 0; round < ROUNDS; round++) assert(poll(interests, count, -1) == 1);
}
