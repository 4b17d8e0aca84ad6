/* A stream's buffer: filling, flushing and moving it. */
#include "stream.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_SIZE 8192

static void flush_written_streams(void) { __flush_all(WRITING); }

static bool fail_stream(FILE *stream, int error) {
    stream->flags |= FAILED;
    errno = error;
    return false;
}

/* Makes a call on the stream's device, or else on its descriptor. */
#define TRANSFER(stream, function, system_call, ...)                                                \
    ((stream)->device ? (stream)->device->functions.function((stream)->device->cookie, __VA_ARGS__) \
                      : system_call((stream)->fd, __VA_ARGS__))

static off_t seek(FILE *stream, off_t offset, int whence) {
    if (!stream->device) return lseek(stream->fd, offset, whence);
    return stream->device->functions.seek(stream->device->cookie, &offset, whence) == 0 ? offset : -1;
}

static void ensure_buffer(FILE *stream) {
    int saved = errno;
    if (!(stream->flags & BUFFERING_CHOSEN))
        stream->flags |= BUFFERING_CHOSEN | (isatty(stream->fd) ? LINE_BUFFERED : 0);
    if (!stream->buffer) {
        unsigned char *space = stream->flags & UNBUFFERED ? NULL : malloc(PUSHBACK + BUFFER_SIZE);
        stream->flags |= space ? OWNS_BUFFER : UNBUFFERED;
        stream->buffer = (space ? space : stream->tiny_buffer) + PUSHBACK;
        stream->size = space ? BUFFER_SIZE : 1;
    }
    errno = saved;
}

/* Turns the stream to READING or WRITING. */
static bool turn(FILE *stream, int direction) {
    if (stream->flags & direction) return true;
    if (!(stream->flags & (direction == READING ? MAY_READ : MAY_WRITE))) return fail_stream(stream, EBADF);
    if (__flush(stream) != 0) return false;
    ensure_buffer(stream);
    stream->flags = (stream->flags & ~(READING | WRITING)) | direction;
    stream->next = stream->buffer;
    stream->readable = 0;
    if (direction == WRITING) __flush_at_exit = flush_written_streams;
    return true;
}

static size_t write_through(FILE *stream, const unsigned char *bytes, size_t count) {
    size_t done = 0;
    while (done < count) {
        ssize_t written = TRANSFER(stream, write, __sys_write, (const char *)bytes + done, count - done);
        if (written <= 0) {
            stream->flags |= FAILED;
            break;
        }
        done += written;
    }
    return done;
}

/* Writes what is pending, or gives back what was read ahead if the file can seek. */
int __flush(FILE *stream) {
    if (stream->flags & WRITING) {
        size_t pending = stream->next - stream->buffer;
        stream->next = stream->buffer;
        stream->writable = 0;
        stream->flags &= ~WRITING;
        return write_through(stream, stream->buffer, pending) == pending ? 0 : EOF;
    }
    int saved = errno;
    if (stream->readable > 0 && seek(stream, -stream->readable, SEEK_CUR) >= 0) stream->readable = 0;
    errno = saved;
    return 0;
}

size_t __write_bytes(FILE *stream, const void *bytes, size_t count) {
    if (count == 0) return 0;
    if ((long)count <= stream->writable) {
        stream->next = mempcpy(stream->next, bytes, count);
        stream->writable -= count;
        return count;
    }
    if (!turn(stream, WRITING)) return 0;
    if (stream->flags & UNBUFFERED || count >= (size_t)stream->size) {
        return __flush(stream) == 0 ? write_through(stream, bytes, count) : 0;
    }
    if (count > (size_t)(stream->buffer + stream->size - stream->next)) {
        if (__flush(stream) != 0) return 0;
        turn(stream, WRITING);
    }
    stream->next = mempcpy(stream->next, bytes, count);
    /* A line-buffered stream is never `writable`, so that every byte passes this test. */
    if (!(stream->flags & LINE_BUFFERED)) stream->writable = stream->buffer + stream->size - stream->next;
    else if (memchr(bytes, '\n', count) && __flush(stream) != 0) return 0;
    return count;
}

static size_t read_through(FILE *stream, void *bytes, size_t count) {
    if (stream->flags & AT_END || !turn(stream, READING)) return 0;
    /* Show the prompt before waiting for its answer. */
    if (stream->flags & (LINE_BUFFERED | UNBUFFERED) && stdout->flags & LINE_BUFFERED) fflush(stdout);
    ssize_t got = TRANSFER(stream, read, __sys_read, bytes ? bytes : stream->buffer, bytes ? count : (size_t)stream->size);
    if (got > 0) return got;
    stream->flags |= got == 0 ? AT_END : FAILED;
    return 0;
}

bool __refill(FILE *stream) {
    stream->readable = 0;
    size_t got = read_through(stream, NULL, 0);
    if (got) stream->next = stream->buffer;
    stream->readable = got;
    return got;
}

size_t fread(void *destination, size_t size, size_t count, FILE *stream) {
    size_t total, done = 0;
    if (__builtin_mul_overflow(size, count, &total)) return fail_stream(stream, EINVAL);
    if (total == 0) return 0;
    lock_stream(stream);
    for (size_t got = 1; got && done < total; done += got) {
        char *to = (char *)destination + done;
        if (stream->readable <= 0 && (total - done >= BUFFER_SIZE || stream->flags & UNBUFFERED)) {
            got = read_through(stream, to, total - done);
        } else {
            got = peek_byte(stream) == EOF ? 0 : min_size(stream->readable, total - done);
            memcpy(to, stream->next, got);
            skip_bytes(stream, got);
        }
    }
    unlock_stream(stream);
    return done / size;
}

size_t fwrite(const void *source, size_t size, size_t count, FILE *stream) {
    size_t total;
    if (__builtin_mul_overflow(size, count, &total)) return fail_stream(stream, EINVAL);
    if (total == 0) return 0;
    lock_stream(stream);
    size_t done = __write_bytes(stream, source, total);
    unlock_stream(stream);
    return done / size;
}

int ungetc(int c, FILE *stream) {
    lock_stream(stream);
    bool fits = c != EOF && turn(stream, READING) && stream->next > stream->buffer - PUSHBACK;
    if (fits) {
        skip_bytes(stream, -1);
        *stream->next = c;
        stream->flags &= ~AT_END;
    }
    unlock_stream(stream);
    return fits ? (unsigned char)c : EOF;
}

int fflush(FILE *stream) {
    if (!stream) return __flush_all(WRITING);
    lock_stream(stream);
    int result = __flush(stream);
    unlock_stream(stream);
    return result;
}

/* The caller's buffer is never used, as the standard allows. */
int setvbuf(FILE *stream, char *buffer, int mode, size_t size) {
    if (mode != _IOFBF && mode != _IOLBF && mode != _IONBF) return __fail(EINVAL);
    lock_stream(stream);
    __flush(stream);
    stream->flags &= ~(LINE_BUFFERED | UNBUFFERED);
    stream->flags |= BUFFERING_CHOSEN | (mode == _IOLBF ? LINE_BUFFERED : mode == _IONBF ? UNBUFFERED : 0);
    if (stream->readable <= 0 && (mode == _IONBF || stream->size == 1)) {
        if (stream->flags & OWNS_BUFFER) free(stream->buffer - PUSHBACK);
        stream->flags &= ~(OWNS_BUFFER | READING);
        stream->buffer = NULL;
    }
    unlock_stream(stream);
    return 0;
}

void setbuf(FILE *stream, char *buffer) { setvbuf(stream, buffer, buffer ? _IOFBF : _IONBF, BUFSIZ); }

void setbuffer(FILE *stream, char *buffer, int size) { setbuf(stream, buffer); }

int setlinebuf(FILE *stream) { return setvbuf(stream, NULL, _IOLBF, 0); }

int fseeko(FILE *stream, off_t offset, int whence) {
    lock_stream(stream);
    if (whence == SEEK_CUR) offset -= stream->readable;
    bool moved = (!(stream->flags & WRITING) || __flush(stream) == 0) && seek(stream, offset, whence) >= 0;
    if (moved) {
        stream->readable = 0;
        stream->flags &= ~(AT_END | READING);
    }
    unlock_stream(stream);
    return moved ? 0 : -1;
}

off_t ftello(FILE *stream) {
    lock_stream(stream);
    bool writing = stream->flags & WRITING;
    off_t offset = seek(stream, 0, writing && stream->flags & APPENDS ? SEEK_END : SEEK_CUR);
    if (offset >= 0) offset += writing ? stream->next - stream->buffer : -stream->readable;
    unlock_stream(stream);
    return offset;
}

int fseek(FILE *stream, long offset, int whence) { return fseeko(stream, offset, whence); }

long ftell(FILE *stream) { return ftello(stream); }

int fgetpos(FILE *stream, fpos_t *position) { return (*position = ftello(stream)) < 0 ? -1 : 0; }

int fsetpos(FILE *stream, const fpos_t *position) { return fseeko(stream, *position, SEEK_SET); }

void rewind(FILE *stream) {
    fseeko(stream, 0, SEEK_SET);
    clearerr(stream);
}

int feof(FILE *stream) { return (stream->flags & AT_END) != 0; }

int ferror(FILE *stream) { return (stream->flags & FAILED) != 0; }

void clearerr(FILE *stream) {
    lock_stream(stream);
    stream->flags &= ~(AT_END | FAILED);
    unlock_stream(stream);
}

int fpurge(FILE *stream) {
    lock_stream(stream);
    stream->flags &= ~(READING | WRITING);
    stream->readable = stream->writable = 0;
    unlock_stream(stream);
    return 0;
}

/* Locks are recursive, so the forms that may do without one can take it all the same. */
__strong_reference(clearerr, clearerr_unlocked);
__strong_reference(feof, feof_unlocked);
__strong_reference(ferror, ferror_unlocked);
__strong_reference(fflush, fflush_unlocked);
__strong_reference(fread, fread_unlocked);
__strong_reference(fwrite, fwrite_unlocked);
