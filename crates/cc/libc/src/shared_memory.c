/* Shared-memory objects and named semaphores. Each is a file in /tmp. */
#include "internal.h"
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define OBJECTS "/tmp/.shm."
#define SEMAPHORES "/tmp/.sem."

/* Slashes, and the percent sign that stands for them, are written as in a URL. */
static bool path_of(char *path, const char *prefix, const char *name) {
    if (*name++ != '/') return errno = EINVAL, false;
    char *end = stpcpy(path, prefix);
    for (; *name; name++) {
        if (end - path > NAME_MAX) return errno = ENAMETOOLONG, false;
        end += sprintf(end, *name == '/' || *name == '%' ? "%%%02X" : "%c", *name);
    }
    return true;
}

static int open_nameless(int flags) {
    char path[] = OBJECTS "XXXXXXXX";
    int fd = mkostemp(path, flags);
    if (fd >= 0) unlink(path);
    return fd;
}

int shm_open(const char *name, int flags, mode_t mode) {
    char path[PATH_MAX];
    if ((flags & O_ACCMODE) == O_WRONLY) return __fail(EINVAL);
    if (name == SHM_ANON) return (flags & O_ACCMODE) == O_RDWR ? open_nameless(O_CLOEXEC) : __fail(EINVAL);
    return path_of(path, OBJECTS, name) ? open(path, flags | O_CLOEXEC | O_NOFOLLOW, mode) : -1;
}

int shm_unlink(const char *name) {
    char path[PATH_MAX];
    return path_of(path, OBJECTS, name) ? unlink(path) : -1;
}

int memfd_create(const char *name, unsigned flags) {
    return flags & ~MFD_CLOEXEC ? __fail(EINVAL) : open_nameless(flags ? O_CLOEXEC : 0);
}

int posix_madvise(void *memory, size_t size, int advice) {
    if (advice < POSIX_MADV_NORMAL || advice > POSIX_MADV_DONTNEED) return EINVAL;
    return madvise(memory, size, advice) == 0 ? 0 : errno;
}

/* A guest's memory is never paged out by its own machine. */
int mlock(const void *memory, size_t size) { return __builtin_cheri_tag_get(memory) ? 0 : __fail(ENOMEM); }

int munlock(const void *memory, size_t size) { return mlock(memory, size); }

/* Opening a semaphore again gives the same address. */
static struct opened {
    sem_t *semaphore;
    ino_t inode;
    int count;
    struct opened *older;
} *newest;
static pthread_mutex_t opened_lock;

/* The file gets its name only when it is complete. */
static int create_semaphore(const char *path, mode_t mode, unsigned value) {
    char draft[] = SEMAPHORES "XXXXXXXX";
    sem_t semaphore;
    if (sem_init(&semaphore, true, value) != 0) return -1;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) return -1;
    mode_t mask = umask(0);
    umask(mask);
    bool is_made = __sys_write(fd, &semaphore, sizeof semaphore) == sizeof semaphore && fchmod(fd, mode & ~mask) == 0 &&
                   link(draft, path) == 0;
    unlink(draft);
    return is_made ? fd : (__sys_close(fd), -1);
}

static sem_t *map_semaphore(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0) return SEM_FAILED;
    for (struct opened *opened = newest; opened; opened = opened->older) {
        if (opened->inode == status.st_ino) return opened->count++, opened->semaphore;
    }
    struct opened *opened = malloc(sizeof *opened);
    sem_t *semaphore = opened ? mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (semaphore == MAP_FAILED) return free(opened), SEM_FAILED;
    *opened = (struct opened){semaphore, status.st_ino, 1, newest};
    newest = opened;
    return semaphore;
}

sem_t *sem_open(const char *name, int flags, ...) {
    char path[PATH_MAX];
    if (!path_of(path, SEMAPHORES, name)) return SEM_FAILED;
    int fd = -1;
    if (flags & O_CREAT) {
        va_list arguments;
        va_start(arguments, flags);
        mode_t mode = va_arg(arguments, int);
        fd = create_semaphore(path, mode, va_arg(arguments, unsigned));
        va_end(arguments);
        if (fd < 0 && (errno != EEXIST || flags & O_EXCL)) return SEM_FAILED;
    }
    if (fd < 0 && (fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW)) < 0) return SEM_FAILED;
    pthread_mutex_lock(&opened_lock);
    sem_t *semaphore = map_semaphore(fd);
    pthread_mutex_unlock(&opened_lock);
    __sys_close(fd);
    return semaphore;
}

int sem_close(sem_t *semaphore) {
    pthread_mutex_lock(&opened_lock);
    struct opened **link = &newest, *opened;
    while ((opened = *link) && opened->semaphore != semaphore) link = &opened->older;
    int result = opened ? 0 : __fail(EINVAL);
    if (opened && --opened->count == 0) {
        *link = opened->older;
        result = munmap(opened->semaphore, PAGE_SIZE);
        free(opened);
    }
    pthread_mutex_unlock(&opened_lock);
    return result;
}

int sem_unlink(const char *name) {
    char path[PATH_MAX];
    return path_of(path, SEMAPHORES, name) ? unlink(path) : -1;
}
