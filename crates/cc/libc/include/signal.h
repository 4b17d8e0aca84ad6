#pragma once
#include <sys/_pthreadtypes.h>
#include <sys/_types.h>

#define SIGHUP 1
#define SIGINT 2
#define SIGQUIT 3
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGIOT SIGABRT
#define SIGEMT 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGBUS 10
#define SIGSEGV 11
#define SIGSYS 12
#define SIGPIPE 13
#define SIGALRM 14
#define SIGTERM 15
#define SIGURG 16
#define SIGSTOP 17
#define SIGTSTP 18
#define SIGCONT 19
#define SIGCHLD 20
#define SIGTTIN 21
#define SIGTTOU 22
#define SIGIO 23
#define SIGXCPU 24
#define SIGXFSZ 25
#define SIGVTALRM 26
#define SIGPROF 27
#define SIGWINCH 28
#define SIGINFO 29
#define SIGUSR1 30
#define SIGUSR2 31
#define SIGTHR 32
#define SIGPROT 34
#define SIGRTMIN 65
#define SIGRTMAX 126
#define NSIG 32

#define SIG_DFL ((sig_t)0)
#define SIG_IGN ((sig_t)1)
#define SIG_ERR ((sig_t)-1)
#define SIG_BLOCK 1
#define SIG_UNBLOCK 2
#define SIG_SETMASK 3

#define SA_ONSTACK 0x1
#define SA_RESTART 0x2
#define SA_RESETHAND 0x4
#define SA_NOCLDSTOP 0x8
#define SA_NODEFER 0x10
#define SA_NOCLDWAIT 0x20
#define SA_SIGINFO 0x40
#define SS_ONSTACK 1
#define SS_DISABLE 4
#define MINSIGSTKSZ 4096
#define SIGSTKSZ (MINSIGSTKSZ + 32768)

#define SI_USER 0x10001
#define SI_QUEUE 0x10002
#define SI_TIMER 0x10003
#define SI_ASYNCIO 0x10004
#define SI_KERNEL 0x10006
#define SI_LWP 0x10007
#define BUS_ADRALN 1
#define BUS_ADRERR 2
#define BUS_OBJERR 3
#define ILL_ILLOPC 1
#define ILL_ILLOPN 2
#define ILL_ILLADR 3
#define ILL_ILLTRP 4
#define ILL_PRVOPC 5
#define ILL_PRVREG 6
#define ILL_COPROC 7
#define ILL_BADSTK 8
#define FPE_INTOVF 1
#define FPE_INTDIV 2
#define FPE_FLTDIV 3
#define FPE_FLTOVF 4
#define FPE_FLTUND 5
#define FPE_FLTRES 6
#define FPE_FLTINV 7
#define FPE_FLTSUB 8
#define TRAP_BRKPT 1
#define TRAP_TRACE 2
#define SEGV_MAPERR 1
#define SEGV_ACCERR 2
#define CLD_EXITED 1
#define CLD_KILLED 2
#define CLD_DUMPED 3
#define CLD_TRAPPED 4
#define CLD_STOPPED 5
#define CLD_CONTINUED 6
#define PROT_CHERI_BOUNDS 1
#define PROT_CHERI_TAG 2
#define PROT_CHERI_SEALED 3
#define PROT_CHERI_TYPE 4
#define PROT_CHERI_PERM 5
#define PROT_CHERI_IMPRECISE 7
#define PROT_CHERI_STORELOCAL 8
#define PROT_CHERI_CINVOKE 9
#define PROT_CHERI_SYSREG 11
#define PROT_CHERI_UNALIGNED_BASE 12

#define SIGEV_NONE 0
#define SIGEV_SIGNAL 1
#define SIGEV_THREAD 2
#define SIGEV_KEVENT 3
#define SIGEV_THREAD_ID 4

typedef long sig_atomic_t;
typedef void (*sig_t)(int);

union sigval {
    int sival_int;
    void *sival_ptr;
};

typedef struct __siginfo {
    int si_signo, si_errno, si_code;
    pid_t si_pid;
    uid_t si_uid;
    int si_status;
    void *si_addr;
    union sigval si_value;
    union {
        struct {
            int _trapno, _capreg;
        } _fault;
        struct {
            int _timerid, _overrun;
        } _timer;
        long __spare[5];
    } _reason;
} siginfo_t;
#define si_trapno _reason._fault._trapno
#define si_capreg _reason._fault._capreg
#define si_timerid _reason._timer._timerid
#define si_overrun _reason._timer._overrun

struct sigaction {
    union {
        void (*__sa_handler)(int);
        void (*__sa_sigaction)(int, siginfo_t *, void *);
    } __sigaction_u;
    int sa_flags;
    sigset_t sa_mask;
};
#define sa_handler __sigaction_u.__sa_handler
#define sa_sigaction __sigaction_u.__sa_sigaction

typedef struct sigaltstack {
    void *ss_sp;
    size_t ss_size;
    int ss_flags;
} stack_t;

struct sigevent {
    int sigev_notify, sigev_signo;
    union sigval sigev_value;
    union {
        int _threadid;
        struct {
            void (*_function)(union sigval);
            pthread_attr_t *_attribute;
        } _sigev_thread;
        unsigned short _kevent_flags;
        long __spare[8];
    } _sigev_un;
};
#define sigev_notify_kqueue sigev_signo
#define sigev_notify_kevent_flags _sigev_un._kevent_flags
#define sigev_notify_thread_id _sigev_un._threadid
#define sigev_notify_function _sigev_un._sigev_thread._function
#define sigev_notify_attributes _sigev_un._sigev_thread._attribute

struct capregs {
    __UINTPTR_TYPE__ cp_cra, cp_csp, cp_cgp, cp_ctp, cp_ct[7], cp_cs[12], cp_ca[8], cp_sepcc, cp_ddc;
    long cp_sstatus, cp_pad;
};

struct fpregs {
    unsigned long fp_x[32][2];
    unsigned long fp_fcsr;
    int fp_flags, fp_pad;
};

typedef struct __mcontext {
    struct capregs mc_capregs;
    struct fpregs mc_fpregs;
    int mc_flags, mc_pad;
    unsigned long mc_spare[8];
} mcontext_t;

typedef struct __ucontext {
    sigset_t uc_sigmask;
    mcontext_t uc_mcontext;
    struct __ucontext *uc_link;
    stack_t uc_stack;
    int uc_flags, __spare[4];
} ucontext_t;

sig_t signal(int, sig_t);
int raise(int);
int kill(pid_t, int);
int killpg(pid_t, int);
int sigqueue(pid_t, int, union sigval);
int sigaction(int, const struct sigaction *, struct sigaction *);
int sigaltstack(const stack_t *, stack_t *);
int sigprocmask(int, const sigset_t *, sigset_t *);
int sigpending(sigset_t *);
int sigsuspend(const sigset_t *);
int sigwait(const sigset_t *, int *);
int sigwaitinfo(const sigset_t *, siginfo_t *);
int sigtimedwait(const sigset_t *, siginfo_t *, const struct timespec *);
int sigemptyset(sigset_t *);
int sigfillset(sigset_t *);
int sigaddset(sigset_t *, int);
int sigdelset(sigset_t *, int);
int sigismember(const sigset_t *, int);
int pthread_kill(pthread_t, int);
int pthread_sigmask(int, const sigset_t *, sigset_t *);
int siginterrupt(int, int);
int sighold(int);
int sigrelse(int);
int sigignore(int);
void psignal(int, const char *);

#if __BSD_VISIBLE
extern const char *const sys_signame[NSIG];
extern const char *const sys_siglist[];

int sigisemptyset(const sigset_t *);
int sigandset(sigset_t *, const sigset_t *, const sigset_t *);
int sigorset(sigset_t *, const sigset_t *, const sigset_t *);
#endif
