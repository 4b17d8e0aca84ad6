/* Opening and closing streams, and the list of those that are open. */
#include "stream.h"
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STANDARD_BUFFER 4096
#define RECURSIVE_LOCK {PTHREAD_MUTEX_RECURSIVE}

/* The standard streams have static buffers, so that printing does not disturb the heap. */
static unsigned char input_buffer[PUSHBACK + STANDARD_BUFFER], output_buffer[PUSHBACK + STANDARD_BUFFER];
static FILE standard[3] = {
    {.flags = MAY_READ, .fd = 0, .buffer = input_buffer + PUSHBACK, .size = STANDARD_BUFFER, .lock = RECURSIVE_LOCK},
    {.flags = MAY_WRITE, .fd = 1, .buffer = output_buffer + PUSHBACK, .size = STANDARD_BUFFER, .lock = RECURSIVE_LOCK},
    {.flags = MAY_WRITE | UNBUFFERED | BUFFERING_CHOSEN, .fd = 2, .lock = RECURSIVE_LOCK},
};
FILE *__stdinp = &standard[0], *__stdoutp = &standard[1], *__stderrp = &standard[2];

/* Makes the macros of FreeBSD's <stdio.h> call functions, which take locks when they need to. */
int __isthreaded = 1;

static FILE *newest;
static pthread_mutex_t list_lock;

static int flush_if(FILE *stream, int flags) {
    if ((stream->flags & flags) != flags) return 0;
    lock_stream(stream);
    int result = __flush(stream);
    unlock_stream(stream);
    return result;
}

int __flush_all(int flags) {
    int result = flush_if(&standard[1], flags) | flush_if(&standard[2], flags);
    pthread_mutex_lock(&list_lock);
    for (FILE *stream = newest; stream; stream = stream->older) result |= flush_if(stream, flags);
    pthread_mutex_unlock(&list_lock);
    return result;
}

/* Translates a mode into flags for open, or fails with -1. */
static int open_flags(const char *mode) {
    int flags;
    switch (*mode) {
    case 'r': flags = O_RDONLY; break;
    case 'w': flags = O_WRONLY | O_CREAT | O_TRUNC; break;
    case 'a': flags = O_WRONLY | O_CREAT | O_APPEND; break;
    default: return __fail(EINVAL);
    }
    if (strchr(mode, '+')) flags = (flags & ~O_ACCMODE) | O_RDWR;
    if (strchr(mode, 'x')) flags |= O_EXCL;
    if (strchr(mode, 'e')) flags |= O_CLOEXEC;
    return flags;
}

static void attach(FILE *stream, int fd, int flags) {
    int access = flags & O_ACCMODE;
    stream->fd = fd;
    stream->flags &= OWNS_BUFFER;
    stream->flags |= (access != O_WRONLY ? MAY_READ : 0) | (access != O_RDONLY ? MAY_WRITE : 0);
    stream->readable = stream->writable = stream->orientation = 0;
    if (flags & O_APPEND) {
        stream->flags |= APPENDS;
        if (fd >= 0) lseek(fd, 0, SEEK_END);
    }
}

static FILE *new_stream(int fd, int flags) {
    if (fd > SHRT_MAX) return errno = EMFILE, NULL;
    FILE *stream = calloc(1, sizeof *stream);
    if (!stream) return NULL;
    stream->lock = (pthread_mutex_t)RECURSIVE_LOCK;
    attach(stream, fd, flags);
    pthread_mutex_lock(&list_lock);
    if ((stream->older = newest)) newest->newer = stream;
    newest = stream;
    pthread_mutex_unlock(&list_lock);
    return stream;
}

FILE *fopen(const char *path, const char *mode) {
    int flags = open_flags(mode);
    int fd = flags < 0 ? -1 : open(path, flags, 0666);
    if (fd < 0) return NULL;
    FILE *stream = new_stream(fd, flags);
    if (!stream) close(fd);
    return stream;
}

FILE *fdopen(int fd, const char *mode) {
    int flags = open_flags(mode);
    int actual = flags < 0 ? -1 : fcntl(fd, F_GETFL);
    if (actual < 0) return NULL;
    if ((actual & O_ACCMODE) != O_RDWR && (actual & O_ACCMODE) != (flags & O_ACCMODE)) return errno = EINVAL, NULL;
    if (flags & O_APPEND & ~actual) fcntl(fd, F_SETFL, actual | O_APPEND);
    return new_stream(fd, flags);
}

FILE *__open_device(struct device *device, const char *mode) {
    int flags = open_flags(mode);
    FILE *stream = flags < 0 ? NULL : new_stream(-1, flags);
    if (!stream) return NULL;
    stream->device = device;
    stream->flags |= BUFFERING_CHOSEN;
    return stream;
}

static int close_device(FILE *stream) {
    int result = stream->device->functions.close(stream->device->cookie);
    free(stream->device);
    stream->device = NULL;
    return result ? EOF : 0;
}

/* The stream keeps its descriptor's number, so that a redirected stdout is still descriptor 1. */
static bool reopen(FILE *stream, const char *path, int flags) {
    __flush(stream);
    int fd = path ? open(path, flags, 0666) : stream->fd;
    if (fd < 0) return false;
    if (stream->device) close_device(stream);
    if (stream->fd >= 0 && fd != stream->fd && dup2(fd, stream->fd) >= 0) {
        __sys_close(fd);
        fd = stream->fd;
    }
    attach(stream, fd, flags);
    return true;
}

FILE *freopen(const char *path, const char *mode, FILE *stream) {
    int flags = open_flags(mode);
    lock_stream(stream);
    bool reopened = flags >= 0 && reopen(stream, path, flags);
    unlock_stream(stream);
    if (reopened) return stream;
    int error = errno;
    fclose(stream);
    return errno = error, NULL;
}

int fclose(FILE *stream) {
    lock_stream(stream);
    int result = __flush(stream);
    result |= stream->device ? close_device(stream) : __sys_close(stream->fd);
    if (stream->flags & OWNS_BUFFER) {
        free(stream->buffer - PUSHBACK);
        stream->buffer = NULL;
    }
    if (stream->line) free(stream->line);
    stream->line = NULL;
    stream->flags = stream->readable = stream->writable = 0;
    stream->fd = -1;
    unlock_stream(stream);
    if (stream >= standard && stream < standard + 3) return result;

    pthread_mutex_lock(&list_lock);
    *(stream->newer ? &stream->newer->older : &newest) = stream->older;
    if (stream->older) stream->older->newer = stream->newer;
    pthread_mutex_unlock(&list_lock);
    free(stream);
    return result;
}

int fileno(FILE *stream) { return stream->fd < 0 ? __fail(EBADF) : stream->fd; }

__strong_reference(fileno, fileno_unlocked);

void flockfile(FILE *stream) { pthread_mutex_lock(&stream->lock); }

int ftrylockfile(FILE *stream) { return pthread_mutex_trylock(&stream->lock); }

void funlockfile(FILE *stream) { pthread_mutex_unlock(&stream->lock); }
