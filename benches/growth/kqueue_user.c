// usual: 6000
// Triggers each of many user events in turn.
#include <assert.h>
#include <stdlib.h>
#include <sys/event.h>

#define ROUNDS 3

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int queue = kqueue();
    struct kevent event;
    for (long i = 0; i < count; i++) {
        EV_SET(&event, i, EVFILT_USER, EV_ADD | EV_CLEAR, 0, 0, NULL);
        assert(kevent(queue, &event, 1, NULL, 0, NULL) == 0);
    }
    for (long i = 0; i < ROUNDS * count; i++) {
        EV_SET(&event, i % count, EVFILT_USER, 0, NOTE_TRIGGER, 0, NULL);
        assert(kevent(queue, &event, 1, &event, 1, NULL) == 1 && event.ident == i % count);
    }
}
