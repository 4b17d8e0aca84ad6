/*
 * Thread cancellation, and the system calls at which it takes effect. A request is a flag that the thread tests before and
 * after such a call. If the thread is in one, a signal cuts the call short, so nothing that a call has done is lost.
 */
#include "internal.h"
#include <aio.h>
#include <poll.h>
#include <signal.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(flag) __atomic_load_n(flag, __ATOMIC_SEQ_CST)
#define STORE(flag, value) __atomic_store_n(flag, value, __ATOMIC_SEQ_CST)
#define REPEAT_NANOSECONDS 1000000

/* Set by the first request, so that only programs that cancel are linked with what follows one. */
static void (*answer_request)(bool ends_thread);

/* From here on the flag is enough, and the signal could only interrupt some other call. */
static void stop_signals(bool ends_thread) {
    struct cancellation *own = &current_thread()->cancellation;
    sigset_t signal = {0};
    sigaddset(&signal, SIGTHR);
    pthread_sigmask(SIG_BLOCK, &signal, NULL);
    if (own->has_timer) timer_delete(own->timer);
    own->has_timer = false;
    if (ends_thread) pthread_exit(PTHREAD_CANCELED);
}

void pthread_testcancel(void) {
    struct cancellation *own = &current_thread()->cancellation;
    if (LOAD(&own->is_requested) && !own->is_disabled) answer_request(true);
}

void __enter_cancellation_point(void) {
    struct cancellation *own = &current_thread()->cancellation;
    STORE(&own->is_at_point, !own->is_disabled);
    pthread_testcancel();
}

void __leave_cancellation_point(bool was_cut_short) {
    struct cancellation *own = &current_thread()->cancellation;
    STORE(&own->is_at_point, false);
    if (LOAD(&own->is_requested)) answer_request(was_cut_short && !own->is_disabled);
}

/* The signal may have come just before the call began to wait, so a timer repeats it. */
static void on_request(int signal) {
    struct cancellation *own = &current_thread()->cancellation;
    if (own->is_asynchronous) pthread_testcancel();
    if (!own->is_at_point || own->has_timer) return;
    struct sigevent event = {SIGEV_THREAD_ID, SIGTHR, .sigev_notify_thread_id = current_thread()->tid};
    struct itimerspec often = {{0, REPEAT_NANOSECONDS}, {0, REPEAT_NANOSECONDS}};
    own->has_timer = timer_create(CLOCK_MONOTONIC, &event, &own->timer) == 0;
    if (own->has_timer) timer_settime(own->timer, 0, &often, NULL);
}

int pthread_cancel(pthread_t thread) {
    struct cancellation *theirs = &thread->cancellation;
    answer_request = stop_signals;
    __multithreaded = true;
    sigaction(SIGTHR, &(struct sigaction){.sa_handler = on_request}, NULL);
    STORE(&theirs->is_requested, true);
    bool must_be_told = LOAD(&theirs->is_at_point) || (LOAD(&theirs->is_asynchronous) && !LOAD(&theirs->is_disabled));
    if (must_be_told) pthread_kill(thread, SIGTHR);
    return 0;
}

static int choose(bool *flag, int choice, int off, int on, int *previous) {
    if (choice != off && choice != on) return EINVAL;
    if (previous) *previous = *flag ? on : off;
    STORE(flag, choice == on);
    if (current_thread()->cancellation.is_asynchronous) pthread_testcancel();
    return 0;
}

int pthread_setcancelstate(int state, int *previous) {
    bool *flag = &current_thread()->cancellation.is_disabled;
    return choose(flag, state, PTHREAD_CANCEL_ENABLE, PTHREAD_CANCEL_DISABLE, previous);
}

int pthread_setcanceltype(int type, int *previous) {
    bool *flag = &current_thread()->cancellation.is_asynchronous;
    return choose(flag, type, PTHREAD_CANCEL_DEFERRED, PTHREAD_CANCEL_ASYNCHRONOUS, previous);
}

#define DEFINE_POINT(type, name, parameters, arguments, failure) \
    type name parameters {                                       \
        if (!__multithreaded) return __sys_##name arguments;     \
        __enter_cancellation_point();                            \
        type result = __sys_##name arguments;                    \
        __leave_cancellation_point(failure);                     \
        return result;                                           \
    }

/* Defines a function as a system call that is a cancellation point, and `__sys_name` as the bare call. */
#define POINT(number, type, name, parameters, arguments) \
    type __sys_##name parameters SYSCALL(number);        \
    DEFINE_POINT(type, name, parameters, arguments, result < 0)

POINT(3, ssize_t, read, (int fd, void *bytes, size_t count), (fd, bytes, count))
POINT(4, ssize_t, write, (int fd, const void *bytes, size_t count), (fd, bytes, count))
POINT(6, int, close, (int fd), (fd))
POINT(7, pid_t, wait4, (pid_t child, int *status, int how, struct rusage *usage), (child, status, how, usage))
POINT(27, ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
POINT(28, ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
POINT(29, ssize_t, recvfrom, (int fd, void *bytes, size_t count, int flags, struct sockaddr *from, socklen_t *length),
      (fd, bytes, count, flags, from, length))
POINT(30, int, accept, (int fd, struct sockaddr *from, socklen_t *length), (fd, from, length))
POINT(93, int, select, (int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *timeout),
      (count, in, out, odd, timeout))
POINT(95, int, fsync, (int fd), (fd))
POINT(98, int, connect, (int fd, const struct sockaddr *to, socklen_t length), (fd, to, length))
POINT(120, ssize_t, readv, (int fd, const struct iovec *pieces, int count), (fd, pieces, count))
POINT(121, ssize_t, writev, (int fd, const struct iovec *pieces, int count), (fd, pieces, count))
POINT(133, ssize_t, sendto,
      (int fd, const void *bytes, size_t count, int flags, const struct sockaddr *to, socklen_t length),
      (fd, bytes, count, flags, to, length))
POINT(209, int, poll, (struct pollfd *list, nfds_t count, int timeout), (list, count, timeout))
POINT(240, int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left))
POINT(315, int, aio_suspend, (const struct aiocb *const *list, int count, const struct timespec *timeout),
      (list, count, timeout))
POINT(341, int, sigsuspend, (const sigset_t *mask), (mask))
POINT(345, int, sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout), (set, info, timeout))
POINT(346, int, sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))
POINT(475, ssize_t, pread, (int fd, void *bytes, size_t count, off_t offset), (fd, bytes, count, offset))
POINT(476, ssize_t, pwrite, (int fd, const void *bytes, size_t count, off_t offset), (fd, bytes, count, offset))
POINT(522, int, pselect,
      (int count, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *timeout, const sigset_t *mask),
      (count, in, out, odd, timeout, mask))
POINT(541, int, accept4, (int fd, struct sockaddr *from, socklen_t *length, int flags), (fd, from, length, flags))
POINT(545, int, ppoll, (struct pollfd *list, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
      (list, count, timeout, mask))
POINT(560, int, kevent,
      (int queue, const struct kevent *changes, int count, struct kevent *events, int room, const struct timespec *timeout),
      (queue, changes, count, events, room, timeout))

static int __sys_clock_nanosleep(clockid_t, int, const struct timespec *, struct timespec *) SYSCALL_RETURNING_ERROR(244);
DEFINE_POINT(int, clock_nanosleep, (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
             (clock, flags, time, left), result != 0)
