/* The calls on paths and descriptors that need more than a bare system call. */
#include "internal.h"
#include <dirent.h>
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

int openat(int directory, const char *path, int flags, ...) {
    return sys_openat(directory, path, flags, flags & O_CREAT ? EXTRA_ARGUMENT(flags, int) : 0);
}

int open(const char *path, int flags, ...) {
    return sys_openat(AT_FDCWD, path, flags, flags & O_CREAT ? EXTRA_ARGUMENT(flags, int) : 0);
}

int fcntl(int fd, int command, ...) {
    switch (command) {
    case F_GETFD:
    case F_GETFL: return sys_fcntl(fd, command, 0);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW: return sys_fcntl(fd, command, EXTRA_ARGUMENT(command, intptr_t));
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

int utimes(const char *path, const struct timeval *times) {
    if (!times) return utimensat(AT_FDCWD, path, NULL, 0);
    struct timespec exact[2] = {{times[0].tv_sec, 1000 * times[0].tv_usec}, {times[1].tv_sec, 1000 * times[1].tv_usec}};
    return utimensat(AT_FDCWD, path, exact, 0);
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

/* Tries random names in place of the template's trailing Xs until `create` finds one that is free. */
static int create_unique(char *template, int (*create)(const char *)) {
    char *end = template + strlen(template), *variable = end;
    while (variable > template && variable[-1] == 'X') variable--;
    if (variable == end) return __fail(EINVAL);
    for (int attempts = 100; attempts; attempts--) {
        for (char *at = variable; at < end; at++) *at = "0123456789abcdefghijklmnopqrstuvwxyz"[arc4random_uniform(36)];
        int result = create(template);
        if (result >= 0 || errno != EEXIST) return result;
    }
    return -1;
}

static int create_file(const char *path) { return open(path, O_RDWR | O_CREAT | O_EXCL, 0600); }

static int create_directory(const char *path) { return mkdir(path, 0700); }

static int check_absent(const char *path) { return access(path, F_OK) == 0 ? __fail(EEXIST) : 0; }

int mkstemp(char *template) { return create_unique(template, create_file); }

char *mkdtemp(char *template) { return create_unique(template, create_directory) == 0 ? template : NULL; }

static char *temporary_template(char *path) {
    const char *directory = getenv("TMPDIR");
    strlcpy(path, directory ? directory : "/tmp", L_tmpnam);
    strlcat(path, "/tmp.XXXXXXXX", L_tmpnam);
    return path;
}

char *tmpnam(char *path) {
    static char shared[L_tmpnam];
    path = temporary_template(path ? path : shared);
    return create_unique(path, check_absent) == 0 ? path : NULL;
}

FILE *tmpfile(void) {
    char path[L_tmpnam];
    int fd = mkstemp(temporary_template(path));
    if (fd < 0) return NULL;
    unlink(path);
    FILE *stream = fdopen(fd, "w+");
    if (!stream) close(fd);
    return stream;
}

struct _dirdesc {
    int fd;
    long next, end;
    _Alignas(struct dirent) char entries[4096];
};

DIR *fdopendir(int fd) {
    DIR *directory = calloc(1, sizeof *directory);
    if (directory) directory->fd = fd;
    return directory;
}

DIR *opendir(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return NULL;
    DIR *directory = fdopendir(fd);
    if (!directory) close(fd);
    return directory;
}

struct dirent *readdir(DIR *directory) {
    if (directory->next >= directory->end) {
        directory->next = 0;
        directory->end = getdirentries(directory->fd, directory->entries, sizeof directory->entries, NULL);
        if (directory->end <= 0) return NULL;
    }
    struct dirent *entry = (struct dirent *)(directory->entries + directory->next);
    directory->next += entry->d_reclen;
    return entry;
}

void rewinddir(DIR *directory) {
    lseek(directory->fd, 0, SEEK_SET);
    directory->end = 0;
}

int dirfd(DIR *directory) { return directory->fd; }

int closedir(DIR *directory) {
    int fd = directory->fd;
    free(directory);
    return close(fd);
}
