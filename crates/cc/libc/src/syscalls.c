/* The functions that are system calls and nothing more, by CheriBSD's numbers. */
#include "host_calls.h"
#include "internal.h"
#include <aio.h>
#include <capsweep.h>
#include <cheri/revoke.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/event.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <sys/wait.h>
#include <unistd.h>

int *__error(void) { return &current_thread()->error; }

long __fail(int error) {
    current_thread()->error = error;
    return -1;
}

int __return_error(int error) { return error; }

/* Processes */
void _exit(int) SYSCALL(1);
pid_t wait4(pid_t, int *, int, struct rusage *) SYSCALL(7);
pid_t getpid(void) SYSCALL(20);
uid_t getuid(void) SYSCALL(24);
uid_t geteuid(void) SYSCALL(25);
pid_t getppid(void) SYSCALL(39);
gid_t getegid(void) SYSCALL(43);
gid_t getgid(void) SYSCALL(47);
int execve(const char *, char *const *, char *const *) SYSCALL(59);
int getrusage(int, struct rusage *) SYSCALL(117);
int getrlimit(int, struct rlimit *) SYSCALL(194);
int setrlimit(int, const struct rlimit *) SYSCALL(195);
int sysctl(const int *, unsigned, void *, size_t *, const void *, size_t) SYSCALL(202);
int issetugid(void) SYSCALL(253);
ssize_t getrandom(void *, size_t, unsigned) SYSCALL(563);

/* Threads */
int sched_yield(void) SYSCALL(331);
int thr_self(long *) SYSCALL(432);
int thr_kill(long, int) SYSCALL(433);
int __umtx_op(void *, int, unsigned long, void *, void *) SYSCALL_RETURNING_ERROR(454);

/* Signals */
int kill(pid_t, int) SYSCALL(37);
int sigaltstack(const stack_t *, stack_t *) SYSCALL(53);
int sigprocmask(int, const sigset_t *, sigset_t *) SYSCALL(340);
int pthread_sigmask(int, const sigset_t *, sigset_t *) SYSCALL_RETURNING_ERROR(340);
int sigsuspend(const sigset_t *) SYSCALL(341);
int sigpending(sigset_t *) SYSCALL(343);
int sigtimedwait(const sigset_t *, siginfo_t *, const struct timespec *) SYSCALL(345);
int sigwaitinfo(const sigset_t *, siginfo_t *) SYSCALL(346);
int sigaction(int, const struct sigaction *, struct sigaction *) SYSCALL(416);
int sigqueue(pid_t, int, union sigval) SYSCALL(456);

/* Memory */
int msync(void *, size_t, int) SYSCALL(65);
int munmap(void *, size_t) SYSCALL(73);
int mprotect(void *, size_t, int) SYSCALL(74);
int madvise(void *, size_t, int) SYSCALL(75);
int mincore(const void *, size_t, char *) SYSCALL(78);
int minherit(void *, size_t, int) SYSCALL(250);
int cheri_revoke_get_shadow(int, void *, void **) SYSCALL(260);
int cheri_revoke(int, cheri_revoke_epoch_t, struct cheri_revoke_syscall_info *) SYSCALL(261);
void *mmap(void *, size_t, int, int, int, off_t) SYSCALL(477);

/* Descriptors */
ssize_t read(int, void *, size_t) SYSCALL(3);
ssize_t write(int, const void *, size_t) SYSCALL(4);
int close(int) SYSCALL(6);
int dup(int) SYSCALL(41);
int dup2(int, int) SYSCALL(90);
int fsync(int) SYSCALL(95);
ssize_t readv(int, const struct iovec *, int) SYSCALL(120);
ssize_t writev(int, const struct iovec *, int) SYSCALL(121);
int fchown(int, uid_t, gid_t) SYSCALL(123);
int fchmod(int, mode_t) SYSCALL(124);
int flock(int, int) SYSCALL(131);
ssize_t pread(int, void *, size_t, off_t) SYSCALL(475);
ssize_t pwrite(int, const void *, size_t, off_t) SYSCALL(476);
off_t lseek(int, off_t, int) SYSCALL(478);
int ftruncate(int, off_t) SYSCALL(480);
int pipe2(int *, int) SYSCALL(542);
int futimens(int, const struct timespec *) SYSCALL(546);
int fdatasync(int) SYSCALL(550);
int fstat(int, struct stat *) SYSCALL(551);
ssize_t getdirentries(int, char *, size_t, off_t *) SYSCALL(554);

/* Paths */
int chdir(const char *) SYSCALL(12);
mode_t umask(mode_t) SYSCALL(60);
int faccessat(int, const char *, int, int) SYSCALL(489);
int fchmodat(int, const char *, mode_t, int) SYSCALL(490);
int linkat(int, const char *, int, const char *, int) SYSCALL(495);
int mkdirat(int, const char *, mode_t) SYSCALL(496);
ssize_t readlinkat(int, const char *, char *, size_t) SYSCALL(500);
int renameat(int, const char *, int, const char *) SYSCALL(501);
int symlinkat(const char *, int, const char *) SYSCALL(502);
int unlinkat(int, const char *, int) SYSCALL(503);
int utimensat(int, const char *, const struct timespec *, int) SYSCALL(547);
int fstatat(int, const char *, struct stat *, int) SYSCALL(552);

/* Sockets */
ssize_t recvfrom(int, void *, size_t, int, struct sockaddr *, socklen_t *) SYSCALL(29);
ssize_t recvmsg(int, struct msghdr *, int) SYSCALL(27);
int accept(int, struct sockaddr *, socklen_t *) SYSCALL(30);
int getpeername(int, struct sockaddr *, socklen_t *) SYSCALL(31);
int getsockname(int, struct sockaddr *, socklen_t *) SYSCALL(32);
int socket(int, int, int) SYSCALL(97);
int connect(int, const struct sockaddr *, socklen_t) SYSCALL(98);
int bind(int, const struct sockaddr *, socklen_t) SYSCALL(104);
int setsockopt(int, int, int, const void *, socklen_t) SYSCALL(105);
int listen(int, int) SYSCALL(106);
int getsockopt(int, int, int, void *, socklen_t *) SYSCALL(118);
ssize_t sendmsg(int, const struct msghdr *, int) SYSCALL(28);
ssize_t sendto(int, const void *, size_t, int, const struct sockaddr *, socklen_t) SYSCALL(133);
int shutdown(int, int) SYSCALL(134);
int socketpair(int, int, int, int *) SYSCALL(135);
int accept4(int, struct sockaddr *, socklen_t *, int) SYSCALL(541);

/* Time and events */
int setitimer(int, const struct itimerval *, struct itimerval *) SYSCALL(83);
int getitimer(int, struct itimerval *) SYSCALL(86);
int select(int, fd_set *, fd_set *, fd_set *, struct timeval *) SYSCALL(93);
int gettimeofday(struct timeval *, struct timezone *) SYSCALL(116);
int poll(struct pollfd *, nfds_t, int) SYSCALL(209);
int clock_gettime(clockid_t, struct timespec *) SYSCALL(232);
int clock_getres(clockid_t, struct timespec *) SYSCALL(234);
int nanosleep(const struct timespec *, struct timespec *) SYSCALL(240);
int clock_nanosleep(clockid_t, int, const struct timespec *, struct timespec *) SYSCALL_RETURNING_ERROR(244);
int kqueue(void) SYSCALL(362);
int kevent(int, const struct kevent *, int, struct kevent *, int, const struct timespec *) SYSCALL(560);

/* Asynchronous input and output */
int aio_read(struct aiocb *) SYSCALL(255);
int aio_write(struct aiocb *) SYSCALL(256);
ssize_t aio_return(struct aiocb *) SYSCALL(314);
int aio_suspend(const struct aiocb *const *, int, const struct timespec *) SYSCALL(315);
int aio_cancel(int, struct aiocb *) SYSCALL(316);
int aio_error(const struct aiocb *) SYSCALL(317);
ssize_t aio_waitcomplete(struct aiocb **, struct timespec *) SYSCALL(359);
int aio_fsync(int, struct aiocb *) SYSCALL(465);

/* capsweep's own */
void capsweep_region_begin(void) SYSCALL(HOST_REGION_BEGIN);
void capsweep_region_end(void) SYSCALL(HOST_REGION_END);
capsweep_request_t capsweep_request_begin(unsigned long) SYSCALL(HOST_REQUEST_BEGIN);
void capsweep_request_end(capsweep_request_t) SYSCALL(HOST_REQUEST_END);
