// usual: 50
// Passes bytes through each of many watched pipes. Ten times as many nearly fill the descriptor table.
#include <assert.h>
#include <stdlib.h>
#include <sys/event.h>
#include <unistd.h>

#define ROUNDS 200

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int queue = kqueue();
    int pipes[count][2];
    struct kevent event;
    for (long i = 0; i < count; i++) {
        assert(pipe(pipes[i]) == 0);
        EV_SET(&event, pipes[i][0], EVFILT_READ, EV_ADD, 0, 0, NULL);
        assert(kevent(queue, &event, 1, NULL, 0, NULL) == 0);
    }
    for (long i = 0; i < ROUNDS * count; i++) {
        char byte;
        assert(write(pipes[i % count][1], "x", 1) == 1);
        assert(kevent(queue, NULL, 0, &event, 1, NULL) == 1 && read(event.ident, &byte, 1) == 1);
    }
}
