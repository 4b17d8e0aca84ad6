/* The inside of a FILE. */
#pragma once
#include "internal.h"
#include <stdio.h>

/* Every buffer has this much room in front of it for ungetc. */
#define PUSHBACK 8

/* The flags, and the fields down to `line_size`, are FreeBSD's, because its <stdio.h> inlines accesses to them. */
enum {
    LINE_BUFFERED = 0x1,
    UNBUFFERED = 0x2,
    READING = 0x4,
    WRITING = 0x8,
    AT_END = 0x20,
    FAILED = 0x40,
    OWNS_BUFFER = 0x80,
    APPENDS = 0x100,
    MAY_READ = 0x1000,
    MAY_WRITE = 0x2000,
    BUFFERING_CHOSEN = 0x4000,
};

/* What stands in for the system calls of a stream that has no descriptor. */
struct device {
    cookie_io_functions_t functions;
    void *cookie;
};

struct __sFILE {
    unsigned char *next;
    /* How many bytes may be taken from, or put at, `next` without further thought. */
    int readable, writable;
    short flags, fd;
    unsigned char *buffer;
    int size;
    _Alignas(16) int line_size;

    int orientation;
    /* Programs reset this after an error. The library keeps no state between characters. */
    __mbstate_t unused_state;
    pthread_mutex_t lock;
    FILE *newer, *older;
    struct device *device;
    /* What fgetln last returned. */
    char *line;
    size_t line_capacity;
    unsigned char tiny_buffer[PUSHBACK + 1];
};

static inline void lock_stream(FILE *stream) {
    if (__multithreaded) flockfile(stream);
}

static inline void unlock_stream(FILE *stream) {
    if (__multithreaded) funlockfile(stream);
}

/* These expect the stream to be locked. */
int __flush(FILE *stream);
bool __refill(FILE *stream);
size_t __write_bytes(FILE *stream, const void *bytes, size_t count);

/* Takes over `device`, which is a block of the heap, unless it fails. */
FILE *__open_device(struct device *device, const char *mode);

/* Flushes every open stream that has all of `flags`. */
int __flush_all(int flags);

/* The next byte, which stays unread, or EOF. */
static inline int peek_byte(FILE *stream) { return stream->readable > 0 || __refill(stream) ? *stream->next : EOF; }

static inline void skip_bytes(FILE *stream, int count) {
    stream->next += count;
    stream->readable -= count;
}
