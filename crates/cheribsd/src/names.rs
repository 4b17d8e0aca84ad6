//! The names of all system calls, served or not.

use capsweep_os::CallNames;

pub(crate) const NAMES: CallNames = CallNames(
    "\
    syscall exit fork read write open close wait4 - link unlink - chdir fchdir - chmod chown break - - getpid mount \
    unmount setuid getuid geteuid ptrace recvmsg sendmsg recvfrom accept getpeername getsockname access chflags \
    fchflags sync kill - getppid - dup - getegid profil ktrace - getgid - getlogin setlogin acct - sigaltstack ioctl \
    reboot revoke symlink readlink execve umask chroot - - - msync vfork - - sbrk sstk - - munmap mprotect madvise - \
    - mincore getgroups setgroups getpgrp setpgid setitimer - swapon getitimer - - getdtablesize dup2 \
    cheri_cidcap_alloc fcntl select - fsync setpriority socket connect - getpriority - - - bind setsockopt listen - \
    - - - - - - - - gettimeofday getrusage getsockopt - readv writev settimeofday fchown fchmod - setreuid setregid \
    rename - - flock mkfifo sendto shutdown socketpair mkdir rmdir utimes - adjtime - - - - - - setsid quotactl - - \
    - - - nlm_syscall nfssvc - - - - lgetfh getfh - - - sysarch rtprio - - semsys msgsys shmsys - - - setfib \
    ntp_adjtime - - - - setgid setegid seteuid - - - - - - - pathconf fpathconf - getrlimit setrlimit - - __syscall \
    - - - __sysctl mlock munlock undelete futimes getpgid - poll - - - - - - - - - - - semget semop - - msgget \
    msgsnd msgrcv shmat - shmdt shmget clock_gettime clock_settime clock_getres ktimer_create ktimer_delete \
    ktimer_settime ktimer_gettime ktimer_getoverrun nanosleep ffclock_getcounter ffclock_setestimate \
    ffclock_getestimate clock_nanosleep - - clock_getcpuclockid2 ntp_gettime - minherit rfork - issetugid lchown \
    aio_read aio_write lio_listio kbounce flag_captured cheri_revoke_get_shadow cheri_revoke - - - - - - - - - - - - \
    lchmod - lutimes - - - - - - - - - - - - preadv pwritev - - - - - - - fhopen - modnext modstat modfnext modfind \
    kldload kldunload kldfind kldnext kldstat kldfirstmod getsid setresuid setresgid - aio_return aio_suspend \
    aio_cancel aio_error - - - yield - - mlockall munlockall __getcwd sched_setparam sched_getparam \
    sched_setscheduler sched_getscheduler sched_yield sched_get_priority_max sched_get_priority_min \
    sched_rr_get_interval utrace - kldsym jail - sigprocmask sigsuspend - sigpending - sigtimedwait sigwaitinfo \
    __acl_get_file __acl_set_file __acl_get_fd __acl_set_fd __acl_delete_file __acl_delete_fd __acl_aclcheck_file \
    __acl_aclcheck_fd extattrctl extattr_set_file extattr_get_file extattr_delete_file aio_waitcomplete getresuid \
    getresgid kqueue - - - - - - - - extattr_set_fd extattr_get_fd extattr_delete_fd __setugid - eaccess - nmount - \
    - - - - __mac_get_proc __mac_set_proc __mac_get_fd __mac_get_file __mac_set_fd __mac_set_file kenv lchflags \
    uuidgen sendfile mac_syscall - - - - - ksem_close ksem_post ksem_wait ksem_trywait ksem_init ksem_open \
    ksem_unlink ksem_getvalue ksem_destroy __mac_get_pid __mac_get_link __mac_set_link extattr_set_link \
    extattr_get_link extattr_delete_link __mac_execve sigaction sigreturn - - - getcontext setcontext swapcontext \
    swapoff __acl_get_link __acl_set_link __acl_delete_link __acl_aclcheck_link sigwait thr_create thr_exit thr_self \
    thr_kill - - jail_attach extattr_list_fd extattr_list_file extattr_list_link - ksem_timedwait thr_suspend \
    thr_wake kldunloadf audit auditon getauid setauid getaudit setaudit getaudit_addr setaudit_addr auditctl \
    _umtx_op thr_new sigqueue kmq_open kmq_setattr kmq_timedreceive kmq_timedsend kmq_notify kmq_unlink abort2 \
    thr_set_name aio_fsync rtprio_thread - - - - sctp_peeloff sctp_generic_sendmsg sctp_generic_sendmsg_iov \
    sctp_generic_recvmsg pread pwrite mmap lseek truncate ftruncate thr_kill2 shm_open shm_unlink cpuset \
    cpuset_setid cpuset_getid cpuset_getaffinity cpuset_setaffinity faccessat fchmodat fchownat fexecve - futimesat \
    linkat mkdirat mkfifoat - openat readlinkat renameat symlinkat unlinkat posix_openpt gssd_syscall jail_get \
    jail_set jail_remove closefrom __semctl msgctl shmctl lpathconf - __cap_rights_get cap_enter cap_getmode pdfork \
    pdkill pdgetpid - pselect getloginclass setloginclass rctl_get_racct rctl_get_rules rctl_get_limits \
    rctl_add_rule rctl_remove_rule posix_fallocate posix_fadvise wait6 cap_rights_limit cap_ioctls_limit \
    cap_ioctls_get cap_fcntls_limit cap_fcntls_get bindat connectat chflagsat accept4 pipe2 aio_mlock procctl ppoll \
    futimens utimensat - - fdatasync fstat fstatat fhstat getdirentries statfs fstatfs getfsstat fhstatfs mknodat \
    kevent cpuset_getdomain cpuset_setdomain getrandom getfhat fhlink fhlinkat fhreadlink funlinkat copy_file_range \
    __sysctlbyname shm_open2 shm_rename sigfastblock __realpathat close_range rpctls_syscall __specialfd aio_writev \
    aio_readv fspacectl sched_getcpu swapoff kqueuex membarrier timerfd_create timerfd_gettime timerfd_settime",
);
