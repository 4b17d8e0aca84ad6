/* kqueue and aio, and what becomes of the pointers that they and the other calls are given. */
#include "../process/cases.h"
#include <aio.h>
#include <poll.h>
#include <sys/event.h>
#include <sys/stat.h>
#include <sys/uio.h>

static int queue, channel[2];
static struct kevent event;
static const struct timespec at_once;

static int change(uintptr_t ident, short filter, int flags, unsigned fflags, long data, void *udata) {
    struct kevent wanted;
    if (!queue) queue = kqueue();
    EV_SET(&wanted, ident, filter, flags, fflags, data, udata);
    return kevent(queue, &wanted, 1, NULL, 0, NULL);
}

static int fired(void) { return kevent(queue, NULL, 0, &event, 1, &at_once); }

static void await_event(void) { CHECK(kevent(queue, NULL, 0, &event, 1, NULL) == 1); }

static void a_descriptor_is_reported_until_it_is_drained_or_closed(void) {
    char buffer[8];
    CHECK(pipe(channel) == 0 && change(channel[0], EVFILT_READ, EV_ADD, 0, 0, buffer) == 0 && !fired());
    CHECK(write(channel[1], "abc", 3) == 3 && fired() && fired() && event.data == 3 && event.udata == buffer);
    LIVE(event.udata);
    CHECK(poll(&(struct pollfd){queue, POLLIN}, 1, 0) == 1);
    CHECK(change(channel[0], EVFILT_READ, EV_DISABLE, 0, 0, NULL) == 0 && !fired());
    CHECK(change(channel[0], EVFILT_READ, EV_ENABLE, 0, 0, NULL) == 0 && read(channel[0], buffer, 8) == 3 && !fired());
    CHECK(close(channel[1]) == 0 && fired() && (event.flags & EV_EOF) && event.ident == channel[0]);
    CHECK(close(channel[0]) == 0 && pipe(channel) == 0 && write(channel[1], "x", 1) == 1 && !fired());
    FAILS(change(channel[0], EVFILT_READ, EV_DELETE, 0, 0, NULL), ENOENT);
    IN_CHILD(FAILS(fired(), EBADF));
}

static void either_end_of_a_pipe_can_be_written(void) {
    char byte;
    CHECK(pipe(channel) == 0 && (fcntl(channel[0], F_GETFL) & O_ACCMODE) == O_RDWR);
    CHECK(change(channel[1], EVFILT_READ, EV_ADD, 0, 0, NULL) == 0 && write(channel[1], "a", 1) == 1 && !fired());
    CHECK(write(channel[0], "b", 1) == 1 && fired() && event.data == 1);
    CHECK(read(channel[0], &byte, 1) == 1 && byte == 'a' && close(channel[0]) == 0);
    CHECK(read(channel[1], &byte, 1) == 1 && byte == 'b' && read(channel[1], &byte, 1) == 0);
}

static void *write_later(void *unused) {
    usleep(2000);
    return (void *)(intptr_t)write(channel[1], "x", 1);
}

static void entries_take_turns_and_idle_ones_wake_the_waiter(void) {
    CHECK(pipe(channel) == 0 && change(channel[0], EVFILT_READ, EV_ADD | EV_CLEAR, 0, 0, NULL) == 0);
    FAILS(change(channel[0], EVFILT_READ, EV_ADD, NOTE_LOWAT, 2, NULL), EINVAL);
    for (int i = 0; i < 3; i++) CHECK(change(i, EVFILT_USER, EV_ADD, NOTE_TRIGGER, 0, NULL) == 0);
    for (int i = 0; i < 7; i++) CHECK(fired() && event.ident == i % 3);
    for (int i = 0; i < 3; i++) CHECK(change(i, EVFILT_USER, EV_DISABLE, 0, 0, NULL) == 0);
    for (int i = 1; i <= 3; i++) {
        pthread_t writer = start(write_later, NULL);
        await_event();
        CHECK(event.filter == EVFILT_READ && event.data == i && finish(writer) && !fired());
    }
    CHECK(change(1, EVFILT_USER, EV_ENABLE, 0, 0, NULL) == 0 && fired() && event.ident == 1);
}

static void a_bad_change_is_returned_as_an_event(void) {
    struct kevent changes[3], results[3];
    EV_SET(&changes[0], 99, EVFILT_READ, EV_ADD, 0, 0, NULL);
    EV_SET(&changes[1], 1, EVFILT_USER, EV_ADD | EV_RECEIPT, 0, 0, NULL);
    EV_SET(&changes[2], 1, -99, EV_ADD, 0, 0, NULL);
    CHECK(kevent(kqueue(), changes, 3, results, 3, NULL) == 3 && results[1].flags == EV_ERROR);
    CHECK(results[0].data == EBADF && results[1].data == 0 && results[2].data == EINVAL);
}

static void user_events_and_timers(void) {
    CHECK(change(1, EVFILT_USER, EV_ADD | EV_CLEAR, NOTE_FFCOPY | 1, 0, NULL) == 0 && !fired());
    CHECK(change(1, EVFILT_USER, 0, NOTE_TRIGGER | NOTE_FFOR | 4, 0, NULL) == 0);
    CHECK(fired() && event.fflags == 5 && !fired());
    long began = microseconds();
    CHECK(change(2, EVFILT_TIMER, EV_ADD | EV_ONESHOT, NOTE_USECONDS, 2000, NULL) == 0);
    await_event();
    CHECK(event.ident == 2 && event.filter == EVFILT_TIMER && microseconds() - began >= 2000);
    FAILS(change(2, EVFILT_TIMER, EV_DELETE, 0, 0, NULL), ENOENT);
    CHECK(change(3, EVFILT_TIMER, EV_ADD, 0, 1, NULL) == 0 && usleep(5000) == 0 && fired() && event.data >= 5);
}

static void a_queue_gives_freed_pointers_back_untagged(void) {
    void *freed = malloc(16), *kept = malloc(16);
    CHECK(change((uintptr_t)freed, EVFILT_USER, EV_ADD | EV_ONESHOT, NOTE_TRIGGER, 0, kept) == 0);
    CHECK(change((uintptr_t)kept, EVFILT_USER, EV_ADD | EV_ONESHOT, NOTE_TRIGGER, 0, freed) == 0);
    free(freed);
    flush();
    for (int i = 0; i < 2; i++) {
        await_event();
        CHECK(cheri_tag_get(event.ident) == (event.udata == freed) && cheri_tag_get(event.udata) == (event.udata == kept));
    }
}

static void *wait_into(void *list) { return (void *)(intptr_t)(kevent(queue, NULL, 0, list, 1, NULL) == -1 ? errno : 0); }

static void an_event_is_not_lost_to_a_freed_list(void) {
    void *list = malloc(sizeof event);
    CHECK(change(1, EVFILT_USER, EV_ADD | EV_ONESHOT, 0, 0, NULL) == 0);
    pthread_t waiter = start(wait_into, list);
    usleep(2000);
    free(list);
    flush();
    CHECK(change(1, EVFILT_USER, 0, NOTE_TRIGGER, 0, NULL) == 0 && finish(waiter) == (void *)EFAULT && fired());
}

static void aio_on_a_file(void) {
    char buffer[8] = "";
    struct aiocb request = {.aio_fildes = open("file", O_RDWR | O_CREAT, 0666), .aio_offset = 2, .aio_buf = "abc", .aio_nbytes = 3};
    const struct aiocb *list[] = {NULL, &request};
    CHECK(aio_write(&request) == 0 && aio_suspend(list, 2, NULL) == 0 && aio_return(&request) == 3);
    CHECK(aio_fsync(O_SYNC, &request) == 0 && aio_suspend(list, 2, NULL) == 0 && aio_return(&request) == 0);
    request.aio_offset = 3, request.aio_buf = buffer;
    CHECK(aio_read(&request) == 0 && aio_suspend(list, 2, NULL) == 0 && aio_error(&request) == 0);
    CHECK(aio_return(&request) == 2 && strcmp(buffer, "bc") == 0);
    FAILS(aio_return(&request), EINVAL);
}

static void aio_on_a_pipe_keeps_its_order_and_can_be_cancelled(void) {
    char bytes[4] = "...";
    struct aiocb requests[3], *finished;
    CHECK(pipe(channel) == 0);
    for (int i = 0; i < 3; i++) {
        requests[i] = (struct aiocb){.aio_fildes = channel[0], .aio_buf = bytes + i, .aio_nbytes = 1};
        CHECK(aio_read(&requests[i]) == 0 && aio_error(&requests[i]) == EINPROGRESS);
    }
    FAILS(aio_waitcomplete(&finished, &(struct timespec){0, 1000}), EAGAIN);
    CHECK(aio_cancel(channel[0], &requests[1]) == AIO_CANCELED && aio_error(&requests[1]) == ECANCELED);
    FAILS(aio_return(&requests[1]), ECANCELED);
    CHECK(write(channel[1], "ab", 2) == 2 && aio_waitcomplete(&finished, NULL) == 1 && finished == &requests[0]);
    CHECK(aio_waitcomplete(&finished, NULL) == 1 && strcmp(bytes, "a.b") == 0);
    CHECK(aio_cancel(channel[0], NULL) == AIO_ALLDONE);
}

static void aio_gives_freed_pointers_back_untagged(void) {
    char byte;
    struct aiocb *request = calloc(1, sizeof *request), *finished;
    CHECK(pipe(channel) == 0 && (queue = kqueue()) > 0);
    *request = (struct aiocb){.aio_fildes = channel[0], .aio_buf = &byte, .aio_nbytes = 1};
    request->aio_sigevent.sigev_notify = SIGEV_KEVENT;
    request->aio_sigevent.sigev_notify_kqueue = queue;
    request->aio_sigevent.sigev_value.sival_ptr = request;
    CHECK(aio_read(request) == 0);
    free(request);
    flush();
    CHECK(write(channel[1], "x", 1) == 1);
    await_event();
    CHECK(event.filter == EVFILT_AIO && event.udata == request && aio_waitcomplete(&finished, NULL) == 1);
    CHECK(finished == request && !cheri_tag_get(event.udata) && !cheri_tag_get(event.ident) && !cheri_tag_get(finished));
}

static void a_timer_gives_a_freed_value_back_untagged(void) {
    timer_t timer;
    sigset_t wanted;
    struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value = {.sival_ptr = malloc(16)}};
    CHECK(!sigemptyset(&wanted) && !sigaddset(&wanted, SIGUSR1) && !sigprocmask(SIG_BLOCK, &wanted, NULL));
    CHECK(timer_create(CLOCK_MONOTONIC, &how, &timer) == 0);
    for (int is_freed = 0; is_freed < 2; is_freed++) {
        if (is_freed) free(how.sigev_value.sival_ptr), flush();
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL) == 0);
        CHECK(sigwaitinfo(&wanted, &caught) == SIGUSR1 && caught.si_value.sival_ptr == how.sigev_value.sival_ptr);
        CHECK(cheri_tag_get(caught.si_value.sival_ptr) == !is_freed);
    }
}

static void bad_pointers_fail_without_consuming_input(void) {
    char small[4] = "file", whole[8];
    void *holder = whole;
    CHECK(pipe(channel) == 0 && write(channel[1], "12345678", 8) == 8);
    FAILS(read(channel[0], small, 8), EFAULT);
    FAILS(read(channel[0], cheri_tag_clear(whole), 8), EFAULT);
    FAILS(read(channel[0], cheri_perms_and(whole, CHERI_PERM_LOAD), 8), EFAULT);
    FAILS(readv(channel[0], ((struct iovec[]){{whole, 3}, {small, 5}}), 2), EFAULT);
    FAILS(write(channel[1], small, 5), EFAULT);
    FAILS(open(small, O_RDONLY), EFAULT);
    FAILS(fstat(0, (void *)whole), EFAULT);
    FAILS(pipe((void *)small), EFAULT);
    FAILS(clock_gettime(CLOCK_MONOTONIC, (void *)whole), EFAULT);
    CHECK(read(channel[0], &holder, sizeof holder) == 8 && dup(0) == channel[1] + 1);
    DEAD(holder);
}

CASES(CASE(either_end_of_a_pipe_can_be_written), CASE(entries_take_turns_and_idle_ones_wake_the_waiter),
      CASE(a_descriptor_is_reported_until_it_is_drained_or_closed), CASE(a_bad_change_is_returned_as_an_event),
      CASE(user_events_and_timers), CASE(a_queue_gives_freed_pointers_back_untagged),
      CASE(an_event_is_not_lost_to_a_freed_list), CASE(aio_on_a_file),
      CASE(aio_on_a_pipe_keeps_its_order_and_can_be_cancelled), CASE(aio_gives_freed_pointers_back_untagged),
      CASE(a_timer_gives_a_freed_value_back_untagged), CASE(bad_pointers_fail_without_consuming_input))
