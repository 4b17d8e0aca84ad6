/* Messages for error numbers and signals, and the functions that print them. */
#include "stream.h"
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *const errors[] = {
    [0] = "No error: 0",
    [EPERM] = "Operation not permitted",
    [ENOENT] = "No such file or directory",
    [ESRCH] = "No such process",
    [EINTR] = "Interrupted system call",
    [EIO] = "Input/output error",
    [ENXIO] = "Device not configured",
    [E2BIG] = "Argument list too long",
    [ENOEXEC] = "Exec format error",
    [EBADF] = "Bad file descriptor",
    [ECHILD] = "No child processes",
    [EDEADLK] = "Resource deadlock avoided",
    [ENOMEM] = "Cannot allocate memory",
    [EACCES] = "Permission denied",
    [EFAULT] = "Bad address",
    [ENOTBLK] = "Block device required",
    [EBUSY] = "Device busy",
    [EEXIST] = "File exists",
    [EXDEV] = "Cross-device link",
    [ENODEV] = "Operation not supported by device",
    [ENOTDIR] = "Not a directory",
    [EISDIR] = "Is a directory",
    [EINVAL] = "Invalid argument",
    [ENFILE] = "Too many open files in system",
    [EMFILE] = "Too many open files",
    [ENOTTY] = "Inappropriate ioctl for device",
    [ETXTBSY] = "Text file busy",
    [EFBIG] = "File too large",
    [ENOSPC] = "No space left on device",
    [ESPIPE] = "Illegal seek",
    [EROFS] = "Read-only file system",
    [EMLINK] = "Too many links",
    [EPIPE] = "Broken pipe",
    [EDOM] = "Numerical argument out of domain",
    [ERANGE] = "Result too large",
    [EAGAIN] = "Resource temporarily unavailable",
    [EINPROGRESS] = "Operation now in progress",
    [EALREADY] = "Operation already in progress",
    [ENOTSOCK] = "Socket operation on non-socket",
    [EDESTADDRREQ] = "Destination address required",
    [EMSGSIZE] = "Message too long",
    [EPROTOTYPE] = "Protocol wrong type for socket",
    [ENOPROTOOPT] = "Protocol not available",
    [EPROTONOSUPPORT] = "Protocol not supported",
    [ESOCKTNOSUPPORT] = "Socket type not supported",
    [EOPNOTSUPP] = "Operation not supported",
    [EPFNOSUPPORT] = "Protocol family not supported",
    [EAFNOSUPPORT] = "Address family not supported by protocol family",
    [EADDRINUSE] = "Address already in use",
    [EADDRNOTAVAIL] = "Can't assign requested address",
    [ENETDOWN] = "Network is down",
    [ENETUNREACH] = "Network is unreachable",
    [ENETRESET] = "Network dropped connection on reset",
    [ECONNABORTED] = "Software caused connection abort",
    [ECONNRESET] = "Connection reset by peer",
    [ENOBUFS] = "No buffer space available",
    [EISCONN] = "Socket is already connected",
    [ENOTCONN] = "Socket is not connected",
    [ESHUTDOWN] = "Can't send after socket shutdown",
    [ETOOMANYREFS] = "Too many references: can't splice",
    [ETIMEDOUT] = "Operation timed out",
    [ECONNREFUSED] = "Connection refused",
    [ELOOP] = "Too many levels of symbolic links",
    [ENAMETOOLONG] = "File name too long",
    [EHOSTDOWN] = "Host is down",
    [EHOSTUNREACH] = "No route to host",
    [ENOTEMPTY] = "Directory not empty",
    [EPROCLIM] = "Too many processes",
    [EUSERS] = "Too many users",
    [EDQUOT] = "Disc quota exceeded",
    [ESTALE] = "Stale NFS file handle",
    [EREMOTE] = "Too many levels of remote in path",
    [ENOLCK] = "No locks available",
    [ENOSYS] = "Function not implemented",
    [EFTYPE] = "Inappropriate file type or format",
    [EAUTH] = "Authentication error",
    [ENEEDAUTH] = "Need authenticator",
    [EIDRM] = "Identifier removed",
    [ENOMSG] = "No message of desired type",
    [EOVERFLOW] = "Value too large to be stored in data type",
    [ECANCELED] = "Operation canceled",
    [EILSEQ] = "Illegal byte sequence",
    [ENOATTR] = "Attribute not found",
    [EDOOFUS] = "Programming error",
    [EBADMSG] = "Bad message",
    [EMULTIHOP] = "Multihop attempted",
    [ENOLINK] = "Link has been severed",
    [EPROTO] = "Protocol error",
    [ENOTCAPABLE] = "Capabilities insufficient",
    [ECAPMODE] = "Not permitted in capability mode",
    [ENOTRECOVERABLE] = "State not recoverable",
    [EOWNERDEAD] = "Previous owner died",
    [EINTEGRITY] = "Integrity check failed",
    [EPROT] = "Memory protection violation",
};

const char *const sys_signame[NSIG] = {
    "Signal 0", "HUP",  "INT",  "QUIT", "ILL",  "TRAP",   "ABRT", "EMT",   "FPE",  "KILL", "BUS",
    "SEGV",     "SYS",  "PIPE", "ALRM", "TERM", "URG",    "STOP", "TSTP",  "CONT", "CHLD", "TTIN",
    "TTOU",     "IO",   "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "INFO", "USR1", "USR2",
};

const char *const sys_siglist[] = {
    [0] = "Signal 0",
    [SIGHUP] = "Hangup",
    [SIGINT] = "Interrupt",
    [SIGQUIT] = "Quit",
    [SIGILL] = "Illegal instruction",
    [SIGTRAP] = "Trace/BPT trap",
    [SIGABRT] = "Abort trap",
    [SIGEMT] = "EMT trap",
    [SIGFPE] = "Floating point exception",
    [SIGKILL] = "Killed",
    [SIGBUS] = "Bus error",
    [SIGSEGV] = "Segmentation fault",
    [SIGSYS] = "Bad system call",
    [SIGPIPE] = "Broken pipe",
    [SIGALRM] = "Alarm clock",
    [SIGTERM] = "Terminated",
    [SIGURG] = "Urgent I/O condition",
    [SIGSTOP] = "Suspended (signal)",
    [SIGTSTP] = "Suspended",
    [SIGCONT] = "Continued",
    [SIGCHLD] = "Child exited",
    [SIGTTIN] = "Stopped (tty input)",
    [SIGTTOU] = "Stopped (tty output)",
    [SIGIO] = "I/O possible",
    [SIGXCPU] = "Cputime limit exceeded",
    [SIGXFSZ] = "Filesize limit exceeded",
    [SIGVTALRM] = "Virtual timer expired",
    [SIGPROF] = "Profiling timer expired",
    [SIGWINCH] = "Window size changes",
    [SIGINFO] = "Information request",
    [SIGUSR1] = "User defined signal 1",
    [SIGUSR2] = "User defined signal 2",
    [SIGPROT] = "In-address space security exception",
};

static char *describe(const char *const *messages, size_t count, const char *kind, int number) {
    static char unknown[32];
    if ((unsigned)number < count && messages[number]) return (char *)messages[number];
    snprintf(unknown, sizeof unknown, "Unknown %s: %d", kind, number);
    return unknown;
}

char *strerror(int error) { return describe(errors, nitems(errors), "error", error); }

char *strsignal(int signal) { return describe(sys_siglist, nitems(sys_siglist), "signal", signal); }

int strerror_r(int error, char *buffer, size_t size) {
    return strlcpy(buffer, strerror(error), size) < size ? 0 : ERANGE;
}

static void complain(const char *subject, const char *message) {
    bool has_subject = subject && *subject;
    fprintf(stderr, "%s%s%s\n", has_subject ? subject : "", has_subject ? ": " : "", message);
}

void perror(const char *subject) { complain(subject, strerror(errno)); }

void psignal(int signal, const char *subject) { complain(subject, strsignal(signal)); }

static void report(const char *cause, const char *format, va_list arguments) {
    lock_stream(stderr);
    fprintf(stderr, "%s: ", getprogname());
    if (format) vfprintf(stderr, format, arguments);
    fprintf(stderr, "%s%s\n", format && cause ? ": " : "", cause ? cause : "");
    unlock_stream(stderr);
}

#define REPORT(cause)                 \
    va_list arguments;                \
    va_start(arguments, format);      \
    report(cause, format, arguments); \
    va_end(arguments)

void vwarn(const char *format, va_list arguments) { report(strerror(errno), format, arguments); }
void vwarnc(int error, const char *format, va_list arguments) { report(strerror(error), format, arguments); }
void vwarnx(const char *format, va_list arguments) { report(NULL, format, arguments); }
void warn(const char *format, ...) { REPORT(strerror(errno)); }
void warnc(int error, const char *format, ...) { REPORT(strerror(error)); }
void warnx(const char *format, ...) { REPORT(NULL); }
void verr(int status, const char *format, va_list arguments) { vwarn(format, arguments), exit(status); }
void verrc(int status, int error, const char *format, va_list arguments) { vwarnc(error, format, arguments), exit(status); }
void verrx(int status, const char *format, va_list arguments) { vwarnx(format, arguments), exit(status); }
void err(int status, const char *format, ...) { REPORT(strerror(errno)), exit(status); }
void errc(int status, int error, const char *format, ...) { REPORT(strerror(error)), exit(status); }
void errx(int status, const char *format, ...) { REPORT(NULL), exit(status); }
