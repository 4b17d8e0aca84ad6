// usual: 6000
// Waits for one short timer after another, among many that never fire.
#include <assert.h>
#include <stdlib.h>
#include <sys/event.h>

#define HOUR 3600

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int queue = kqueue();
    struct kevent event;
    for (long i = 0; i < count; i++) {
        EV_SET(&event, i, EVFILT_TIMER, EV_ADD, NOTE_SECONDS, HOUR + i, NULL);
        assert(kevent(queue, &event, 1, NULL, 0, NULL) == 0);
    }
    for (long i = 0; i < count; i++) {
        EV_SET(&event, count, EVFILT_TIMER, EV_ADD | EV_ONESHOT, NOTE_NSECONDS, 1, NULL);
        assert(kevent(queue, &event, 1, &event, 1, NULL) == 1 && event.ident == count);
    }
}
