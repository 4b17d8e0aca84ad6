/* The calls on paths and descriptors that need more than a bare system call. */
#include "internal.h"
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

static int sys_ioctl(int, unsigned long, void *) SYSCALL(54);
static int sys_fcntl(int, int, intptr_t) SYSCALL(92);
static int sys_getcwd(char *, size_t) SYSCALL(326);
static int sys_openat(int, const char *, int, int) SYSCALL(499);

/* The argument after `last`, or zero if the caller passed none. */
#define EXTRA_ARGUMENT(last, type)                                            \
    ({                                                                        \
        va_list arguments;                                                    \
        va_start(arguments, last);                                            \
        int is_given = __builtin_cheri_length_get(arguments) >= sizeof(type); \
        type extra = is_given ? va_arg(arguments, type) : 0;                  \
        va_end(arguments);                                                    \
        extra;                                                                \
    })

static int open_or_be_cancelled(int directory, const char *path, int flags, int mode) {
    if (__multithreaded) __enter_cancellation_point();
    int fd = sys_openat(directory, path, flags, mode);
    if (__multithreaded) __leave_cancellation_point(fd < 0);
    return fd;
}

static int wait_for_lock(int fd, intptr_t lock) {
    __enter_cancellation_point();
    int result = sys_fcntl(fd, F_SETLKW, lock);
    __leave_cancellation_point(result < 0);
    return result;
}

int openat(int directory, const char *path, int flags, ...) {
    return open_or_be_cancelled(directory, path, flags, flags & O_CREAT ? EXTRA_ARGUMENT(flags, int) : 0);
}

int open(const char *path, int flags, ...) {
    return open_or_be_cancelled(AT_FDCWD, path, flags, flags & O_CREAT ? EXTRA_ARGUMENT(flags, int) : 0);
}

int fcntl(int fd, int command, ...) {
    switch (command) {
    case F_GETFD:
    case F_GETFL: return sys_fcntl(fd, command, 0);
    case F_GETLK:
    case F_SETLK: return sys_fcntl(fd, command, EXTRA_ARGUMENT(command, intptr_t));
    case F_SETLKW: return wait_for_lock(fd, EXTRA_ARGUMENT(command, intptr_t));
    default: return sys_fcntl(fd, command, EXTRA_ARGUMENT(command, int));
    }
}

int ioctl(int fd, unsigned long request, ...) {
    const unsigned long copies_in_or_out = 0xc0000000;
    return sys_ioctl(fd, request, request & copies_in_or_out ? EXTRA_ARGUMENT(request, void *) : NULL);
}

int isatty(int fd) {
    int termios[11];
    return sys_ioctl(fd, TIOCGETA, termios) == 0;
}

int creat(const char *path, mode_t mode) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
int pipe(int *ends) { return pipe2(ends, 0); }
int access(const char *path, int mode) { return faccessat(AT_FDCWD, path, mode, 0); }
int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, 0); }
int lstat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int chmod(const char *path, mode_t mode) { return fchmodat(AT_FDCWD, path, mode, 0); }
int lchmod(const char *path, mode_t mode) { return fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW); }
int chown(const char *path, uid_t user, gid_t group) { return fchownat(AT_FDCWD, path, user, group, 0); }
int lchown(const char *path, uid_t user, gid_t group) { return fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW); }
int eaccess(const char *path, int mode) { return faccessat(AT_FDCWD, path, mode, AT_EACCESS); }
int mkfifo(const char *path, mode_t mode) { return mkfifoat(AT_FDCWD, path, mode); }
int mkdir(const char *path, mode_t mode) { return mkdirat(AT_FDCWD, path, mode); }
int rmdir(const char *path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }
int rename(const char *from, const char *to) { return renameat(AT_FDCWD, from, AT_FDCWD, to); }
int link(const char *from, const char *to) { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }
int symlink(const char *target, const char *path) { return symlinkat(target, AT_FDCWD, path); }
ssize_t readlink(const char *path, char *target, size_t size) { return readlinkat(AT_FDCWD, path, target, size); }

int remove(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 ? -1 : S_ISDIR(status.st_mode) ? rmdir(path) : unlink(path);
}

int truncate(const char *path, off_t length) {
    int fd = open(path, O_WRONLY);
    if (fd < 0) return -1;
    int result = ftruncate(fd, length);
    close(fd);
    return result;
}

static struct timespec exact(struct timeval time) { return (struct timespec){time.tv_sec, 1000 * time.tv_usec}; }

/* Two times in nanoseconds, or null for the present. */
#define EXACT(times) (times ? (struct timespec[2]){exact(times[0]), exact(times[1])} : NULL)

int futimes(int fd, const struct timeval *times) { return futimens(fd, EXACT(times)); }

int futimesat(int directory, const char *path, const struct timeval *times) {
    return utimensat(directory, path, EXACT(times), 0);
}

int utimes(const char *path, const struct timeval *times) { return futimesat(AT_FDCWD, path, times); }

int lutimes(const char *path, const struct timeval *times) {
    return utimensat(AT_FDCWD, path, EXACT(times), AT_SYMLINK_NOFOLLOW);
}

int utime(const char *path, const struct utimbuf *times) {
    return utimes(path, times ? (struct timeval[2]){{times->actime, 0}, {times->modtime, 0}} : NULL);
}

char *getcwd(char *buffer, size_t size) {
    char path[PATH_MAX];
    if (buffer) return sys_getcwd(buffer, size) == 0 ? buffer : NULL;
    return sys_getcwd(path, sizeof path) == 0 ? strdup(path) : NULL;
}

/* Appends one component to `resolved`. If it is a link, puts its target in front of `*rest` instead. */
static int resolve_component(char *resolved, const char *name, char *pending, char **rest, int *links_left) {
    size_t parent_length = strlen(resolved);
    if (strcmp(name, "..") == 0 && parent_length) *strrchr(resolved, '/') = 0;
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return 0;
    strlcat(resolved, "/", PATH_MAX);
    if (strlcat(resolved, name, PATH_MAX) >= PATH_MAX) return __fail(ENAMETOOLONG);
    struct stat status;
    if (lstat(resolved, &status) != 0) return -1;
    if (!S_ISLNK(status.st_mode)) return *rest && !S_ISDIR(status.st_mode) ? __fail(ENOTDIR) : 0;

    char target[PATH_MAX];
    ssize_t length = (*links_left)-- ? readlink(resolved, target, sizeof target - 2) : __fail(ELOOP);
    if (length < 0) return -1;
    strcpy(target + length, *rest ? "/" : "");
    if (*rest && strlcat(target, *rest, sizeof target) >= sizeof target) return __fail(ENAMETOOLONG);
    resolved[*target == '/' ? 0 : parent_length] = 0;
    *rest = strcpy(pending, target);
    return 0;
}

char *realpath(const char *path, char *result) {
    char resolved[PATH_MAX] = "", pending[PATH_MAX], *rest = pending;
    if (!*path) return errno = ENOENT, NULL;
    if (strlcpy(pending, path, sizeof pending) >= sizeof pending) return errno = ENAMETOOLONG, NULL;
    if (*path != '/' && !getcwd(resolved, sizeof resolved)) return NULL;
    if (strcmp(resolved, "/") == 0) *resolved = 0;
    for (int links_left = 32; rest;) {
        const char *name = strsep(&rest, "/");
        if (resolve_component(resolved, name, pending, &rest, &links_left) != 0) return NULL;
    }
    if (!*resolved) strcpy(resolved, "/");
    return result ? strcpy(result, resolved) : strdup(resolved);
}

static char *strip_slashes(char *path) {
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';) path[--length] = 0;
    return path;
}

char *basename(char *path) {
    if (!path || !*path) return ".";
    char *slash = strrchr(strip_slashes(path), '/');
    return slash && slash[1] ? slash + 1 : path;
}

char *dirname(char *path) {
    char *slash = path ? strrchr(strip_slashes(path), '/') : NULL;
    if (!slash) return ".";
    slash[1] = 0;
    return strip_slashes(path);
}
