/* The functions that are system calls and nothing more, by CheriBSD's numbers. */
#include "host_calls.h"
#include "internal.h"
#include <aio.h>
#include <capsweep.h>
#include <cheri/revoke.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/cpuset.h>
#include <sys/event.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <unistd.h>

int *__error(void) { return &current_thread()->error; }

long __fail(int error) {
    current_thread()->error = error;
    return -1;
}

int __return_error(int error) { return error; }

/* Processes */
/* The kernel finds the other arguments on the stack, where a variadic call leaves them. */
static int call_by_number(int) SYSCALL(0);
int syscall(int, ...) __attribute__((alias("call_by_number")));
void _exit(int) SYSCALL(1);
pid_t getpid(void) SYSCALL(20);
uid_t getuid(void) SYSCALL(24);
uid_t geteuid(void) SYSCALL(25);
pid_t getppid(void) SYSCALL(39);
gid_t getegid(void) SYSCALL(43);
gid_t getgid(void) SYSCALL(47);
int execve(const char *, char *const *, char *const *) SYSCALL(59);
pid_t getpgrp(void) SYSCALL(81);
int setpgid(pid_t, pid_t) SYSCALL(82);
int getrusage(int, struct rusage *) SYSCALL(117);
pid_t setsid(void) SYSCALL(147);
int getrlimit(int, struct rlimit *) SYSCALL(194);
int setrlimit(int, const struct rlimit *) SYSCALL(195);
int sysctl(const int *, unsigned, void *, size_t *, const void *, size_t) SYSCALL(202);
pid_t getpgid(pid_t) SYSCALL(207);
int issetugid(void) SYSCALL(253);
pid_t getsid(pid_t) SYSCALL(310);
int cpuset_getaffinity(cpulevel_t, cpuwhich_t, id_t, size_t, cpuset_t *) SYSCALL(487);
ssize_t getrandom(void *, size_t, unsigned) SYSCALL(563);

/* Threads */
int sched_yield(void) SYSCALL(331);
int thr_self(long *) SYSCALL(432);
int thr_kill(long, int) SYSCALL(433);
int thr_suspend(const struct timespec *) SYSCALL(442);
int thr_wake(long) SYSCALL(443);
int __umtx_op(void *, int, unsigned long, void *, void *) SYSCALL_RETURNING_ERROR(454);

/* Signals */
int kill(pid_t, int) SYSCALL(37);
int sigaltstack(const stack_t *, stack_t *) SYSCALL(53);
int sigprocmask(int, const sigset_t *, sigset_t *) SYSCALL(340);
int pthread_sigmask(int, const sigset_t *, sigset_t *) SYSCALL_RETURNING_ERROR(340);
int sigpending(sigset_t *) SYSCALL(343);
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
int dup(int) SYSCALL(41);
int dup2(int, int) SYSCALL(90);
int fchown(int, uid_t, gid_t) SYSCALL(123);
int fchmod(int, mode_t) SYSCALL(124);
int flock(int, int) SYSCALL(131);
ssize_t preadv(int, const struct iovec *, int, off_t) SYSCALL(289);
ssize_t pwritev(int, const struct iovec *, int, off_t) SYSCALL(290);
off_t lseek(int, off_t, int) SYSCALL(478);
int ftruncate(int, off_t) SYSCALL(480);
int posix_openpt(int) SYSCALL(504);
int pipe2(int *, int) SYSCALL(542);
int futimens(int, const struct timespec *) SYSCALL(546);
int fdatasync(int) SYSCALL(550);
int fstat(int, struct stat *) SYSCALL(551);
ssize_t getdirentries(int, char *, size_t, off_t *) SYSCALL(554);
int fstatfs(int, struct statfs *) SYSCALL(556);
int close_range(unsigned, unsigned, int) SYSCALL(575);

/* Paths */
int chdir(const char *) SYSCALL(12);
int fchdir(int) SYSCALL(13);
mode_t umask(mode_t) SYSCALL(60);
int faccessat(int, const char *, int, int) SYSCALL(489);
int fchmodat(int, const char *, mode_t, int) SYSCALL(490);
int fchownat(int, const char *, uid_t, gid_t, int) SYSCALL(491);
int linkat(int, const char *, int, const char *, int) SYSCALL(495);
int mkdirat(int, const char *, mode_t) SYSCALL(496);
int mkfifoat(int, const char *, mode_t) SYSCALL(497);
ssize_t readlinkat(int, const char *, char *, size_t) SYSCALL(500);
int renameat(int, const char *, int, const char *) SYSCALL(501);
int symlinkat(const char *, int, const char *) SYSCALL(502);
int unlinkat(int, const char *, int) SYSCALL(503);
int utimensat(int, const char *, const struct timespec *, int) SYSCALL(547);
int fstatat(int, const char *, struct stat *, int) SYSCALL(552);
int statfs(const char *, struct statfs *) SYSCALL(555);

/* Sockets */
int getpeername(int, struct sockaddr *, socklen_t *) SYSCALL(31);
int getsockname(int, struct sockaddr *, socklen_t *) SYSCALL(32);
int socket(int, int, int) SYSCALL(97);
int bind(int, const struct sockaddr *, socklen_t) SYSCALL(104);
int setsockopt(int, int, int, const void *, socklen_t) SYSCALL(105);
int listen(int, int) SYSCALL(106);
int getsockopt(int, int, int, void *, socklen_t *) SYSCALL(118);
int shutdown(int, int) SYSCALL(134);
int socketpair(int, int, int, int *) SYSCALL(135);

/* Time and events */
int setitimer(int, const struct itimerval *, struct itimerval *) SYSCALL(83);
int getitimer(int, struct itimerval *) SYSCALL(86);
int gettimeofday(struct timeval *, struct timezone *) SYSCALL(116);
int clock_gettime(clockid_t, struct timespec *) SYSCALL(232);
int clock_getres(clockid_t, struct timespec *) SYSCALL(234);
int kqueue(void) SYSCALL(362);

/* Asynchronous input and output */
int aio_read(struct aiocb *) SYSCALL(255);
int aio_write(struct aiocb *) SYSCALL(256);
ssize_t aio_return(struct aiocb *) SYSCALL(314);
int aio_cancel(int, struct aiocb *) SYSCALL(316);
int aio_error(const struct aiocb *) SYSCALL(317);
ssize_t aio_waitcomplete(struct aiocb **, struct timespec *) SYSCALL(359);
int aio_fsync(int, struct aiocb *) SYSCALL(465);

/* capsweep's own */
void capsweep_region_begin(void) SYSCALL(HOST_REGION_BEGIN);
void capsweep_region_end(void) SYSCALL(HOST_REGION_END);
capsweep_request_t capsweep_request_begin(unsigned long) SYSCALL(HOST_REQUEST_BEGIN);
void capsweep_request_end(capsweep_request_t) SYSCALL(HOST_REQUEST_END);
