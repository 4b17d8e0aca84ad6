/* Streams on memory, and on a program's own functions. */
#include "stream.h"
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static ssize_t read_nothing(void *cookie, char *bytes, size_t count) { return 0; }
static ssize_t write_nowhere(void *cookie, const char *bytes, size_t count) { return count; }
static int refuse_seek(void *cookie, off_t *offset, int whence) { return __fail(ESPIPE); }
static int close_nothing(void *cookie) { return 0; }

/* Opens a copy of `contents`, which begins with its device. With `is_own_cookie`, the copy is the cookie. */
static FILE *open_copy(const void *contents, size_t size, bool is_own_cookie, const char *mode) {
    struct device *device = malloc(size);
    if (!device) return NULL;
    memcpy(device, contents, size);
    if (is_own_cookie) device->cookie = device;
    FILE *stream = __open_device(device, mode);
    if (!stream) free(device);
    return stream;
}

FILE *fopencookie(void *cookie, const char *mode, cookie_io_functions_t functions) {
    if (!functions.read) functions.read = read_nothing;
    if (!functions.write) functions.write = write_nowhere;
    if (!functions.seek) functions.seek = refuse_seek;
    if (!functions.close) functions.close = close_nothing;
    return open_copy(&(struct device){functions, cookie}, sizeof(struct device), false, mode);
}

/* BSD's form of the same. */

struct functions {
    struct device device;
    void *cookie;
    int (*read)(void *, char *, int);
    int (*write)(void *, const char *, int);
    fpos_t (*seek)(void *, fpos_t, int);
    int (*close)(void *);
};

static ssize_t call_read(void *cookie, char *bytes, size_t count) {
    struct functions *own = cookie;
    return own->read(own->cookie, bytes, min_size(count, INT_MAX));
}

static ssize_t call_write(void *cookie, const char *bytes, size_t count) {
    struct functions *own = cookie;
    return own->write(own->cookie, bytes, min_size(count, INT_MAX));
}

static int call_seek(void *cookie, off_t *offset, int whence) {
    struct functions *own = cookie;
    *offset = own->seek ? own->seek(own->cookie, *offset, whence) : __fail(ESPIPE);
    return *offset < 0 ? -1 : 0;
}

static int call_close(void *cookie) {
    struct functions *own = cookie;
    return own->close ? own->close(own->cookie) : 0;
}

FILE *funopen(const void *cookie, int (*read)(void *, char *, int), int (*write)(void *, const char *, int),
              fpos_t (*seek)(void *, fpos_t, int), int (*close)(void *)) {
    if (!read && !write) return errno = EINVAL, NULL;
    struct functions own = {{{call_read, call_write, call_seek, call_close}}, (void *)cookie, read, write, seek, close};
    return open_copy(&own, sizeof own, true, !write ? "r" : !read ? "w" : "r+");
}

/* Memory */

struct memory {
    struct device device;
    char *bytes;
    size_t position, length, capacity;
    bool appends, is_owned, is_binary;
    /* Where open_memstream's caller is told of them. Only such memory grows. */
    char **shown_bytes;
    size_t *shown_length;
};

static void show(const struct memory *memory) {
    if (!memory->shown_bytes) return;
    *memory->shown_bytes = memory->bytes;
    *memory->shown_length = min_size(memory->position, memory->length);
}

static ssize_t read_memory(void *cookie, char *bytes, size_t count) {
    struct memory *memory = cookie;
    count = min_size(count, memory->length - min_size(memory->position, memory->length));
    memcpy(bytes, memory->bytes + memory->position, count);
    memory->position += count;
    return count;
}

static bool grow(struct memory *memory, size_t needed) {
    size_t capacity = needed + memory->capacity;
    char *larger = realloc(memory->bytes, capacity);
    if (!larger) return false;
    memset(larger + memory->length, 0, capacity - memory->length);
    memory->bytes = larger;
    memory->capacity = capacity;
    return true;
}

static ssize_t write_memory(void *cookie, const char *bytes, size_t count) {
    struct memory *memory = cookie;
    if (memory->appends) memory->position = memory->length;
    size_t needed = memory->position + count + 1;
    if (memory->shown_bytes && needed > memory->capacity && !grow(memory, needed)) return -1;
    if (memory->position == memory->capacity) return __fail(ENOSPC);
    count = min_size(count, memory->capacity - memory->position);
    memcpy(memory->bytes + memory->position, bytes, count);
    memory->position += count;
    if (memory->position > memory->length) {
        memory->length = memory->position;
        if (memory->length < memory->capacity && !memory->is_binary) memory->bytes[memory->length] = 0;
    }
    show(memory);
    return count;
}

static int seek_memory(void *cookie, off_t *offset, int whence) {
    struct memory *memory = cookie;
    if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END) return __fail(EINVAL);
    size_t position = *offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? memory->position : memory->length);
    if (position > (memory->shown_bytes ? OFF_MAX : memory->capacity)) return __fail(EINVAL);
    *offset = memory->position = position;
    show(memory);
    return 0;
}

static int close_memory(void *cookie) {
    struct memory *memory = cookie;
    show(memory);
    if (memory->is_owned) free(memory->bytes);
    return 0;
}

static FILE *open_memory(struct memory *memory, const char *mode) {
    memory->device.functions = (cookie_io_functions_t){read_memory, write_memory, seek_memory, close_memory};
    return memory->bytes ? open_copy(memory, sizeof *memory, true, mode) : NULL;
}

FILE *fmemopen(void *bytes, size_t size, const char *mode) {
    struct memory memory = {.bytes = bytes ? bytes : calloc(size, 1), .capacity = size, .is_owned = !bytes};
    memory.appends = *mode == 'a';
    memory.is_binary = strchr(mode, 'b');
    if (*mode == 'r') memory.length = size;
    if (*mode == 'a' && bytes) memory.position = memory.length = strnlen(bytes, size);
    if (*mode == 'w' && bytes && size && !memory.is_binary) *memory.bytes = 0;
    FILE *stream = open_memory(&memory, mode);
    if (!stream && !bytes) free(memory.bytes);
    /* As on FreeBSD, so that a write past the end fails at once. */
    if (stream && *mode != 'r') setvbuf(stream, NULL, _IONBF, 0);
    return stream;
}

FILE *open_memstream(char **bytes, size_t *length) {
    if (!bytes || !length) return errno = EINVAL, NULL;
    struct memory memory = {.bytes = calloc(1, 1), .capacity = 1, .shown_bytes = bytes, .shown_length = length};
    FILE *stream = open_memory(&memory, "w");
    if (stream) show(&memory);
    else free(memory.bytes);
    return stream;
}
