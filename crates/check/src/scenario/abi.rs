//! The parts of CheriBSD's interface that scenarios use, as a guest sees them.

use capsweep_host_calls as host;

/// System calls and host calls, by number.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(super) enum Call {
    Exit = 1,
    Fork = 2,
    Read = 3,
    Write = 4,
    Close = 6,
    Wait = 7,
    Sigaltstack = 53,
    Munmap = 73,
    Mprotect = 74,
    TimerCreate = 235,
    TimerSettime = 237,
    Nanosleep = 240,
    AioRead = 255,
    GetShadow = 260,
    CheriRevoke = 261,
    Kqueue = 362,
    Sigaction = 416,
    ThrExit = 431,
    Umtx = 454,
    ThrNew = 455,
    Mmap = 477,
    Pipe = 542,
    Kevent = 560,
    SysctlByName = 570,
    Malloc = host::MALLOC,
    Free = host::FREE,
    Realloc = host::REALLOC,
    AlignedAlloc = host::ALIGNED_ALLOC,
    Flush = host::FORCE_FLUSH,
    PoolHandOut = host::POOL_HAND_OUT,
    PoolTakeBack = host::POOL_TAKE_BACK,
    CompartmentCreate = host::COMPARTMENT_CREATE,
    CompartmentEnter = host::COMPARTMENT_CALL,
    CompartmentLeave = host::COMPARTMENT_RETURN,
}

pub(super) const AT_PHDR: i64 = 3;

pub(super) const READ: i64 = 1;
pub(super) const READ_WRITE: i64 = 3;
/// With `MAP_PRIVATE`.
pub(super) const MAP_ANON: i64 = 0x1002;

pub(super) const REVOKE_LAST_PASS: i64 = 0x1;
pub(super) const REVOKE_IGNORE_START: i64 = 0x4;
pub(super) const REVOKE_ASYNC: i64 = 0x20;
pub(super) const SHADOW_OF_MEMORY: i64 = 0;
pub(super) const SHADOW_INFO: i64 = 3;
/// Where `cheri_revoke_info` has the epoch for what has just been painted.
pub(super) const INFO_ENQUEUE_EPOCH: i32 = 16;

/// `SIGBUS`, `SIGSEGV` and `SIGPROT`.
pub(super) const FAULT_SIGNALS: [i64; 3] = [10, 11, 34];
/// `SIGUSR1`.
pub(super) const TIMER_SIGNAL: i64 = 30;
/// The `notify` and `signo` of a `sigevent` that sends it.
pub(super) const SIGEV_TIMER_SIGNAL: i64 = 1 | TIMER_SIGNAL << 32;
pub(super) const SIGINFO_VALUE: i32 = 48;
pub(super) const SA_RESTART: i64 = 0x2;
pub(super) const SA_SIGINFO: i64 = 0x40;
pub(super) const UCONTEXT_PCC: i32 = 512;
pub(super) const SIGNAL_STACK_SIZE: i64 = 4096;
pub(super) const SIGEV_KEVENT: i64 = 3;

/// The `filter`, `flags` and `fflags` of a `kevent`: `EVFILT_USER`, `EV_ADD` and `NOTE_TRIGGER`.
pub(super) const ADD_AND_TRIGGER_USER_EVENT: i64 = (-11 & 0xffff) | 1 << 16 | 0x0100_0000 << 32;

pub(super) const COMPARTMENT_SYSCALLS: i64 = 0x1;

pub(super) const THR_PARAM_SIZE: i32 = 208;
pub(super) const UMTX_WAIT: i64 = 15;
pub(super) const UMTX_WAKE: i64 = 16;

pub(super) const SEALCAP_NAME: &[u8; 24] = b"security.cheri.sealcap\0\0";
pub(super) const SEALCAP_NAME_LENGTH: i64 = 22;
