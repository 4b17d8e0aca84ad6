/* Characters and lines on streams. */
#include "stream.h"
#include <stdlib.h>
#include <string.h>

/* The slow paths of getc and putc, under the names that FreeBSD's <stdio.h> calls. */
int __srget(FILE *stream) {
    if (!__refill(stream)) return EOF;
    stream->readable--;
    return *stream->next++;
}

int __swbuf(int c, FILE *stream) {
    unsigned char byte = c;
    stream->writable = 0;
    return __write_bytes(stream, &byte, 1) ? byte : EOF;
}

int getc_unlocked(FILE *stream) { return --stream->readable >= 0 ? *stream->next++ : __srget(stream); }

int putc_unlocked(int c, FILE *stream) { return --stream->writable >= 0 ? (*stream->next++ = c) : __swbuf(c, stream); }

int fgetc(FILE *stream) {
    if (!__multithreaded) return getc_unlocked(stream);
    flockfile(stream);
    int c = getc_unlocked(stream);
    funlockfile(stream);
    return c;
}

int fputc(int c, FILE *stream) {
    if (!__multithreaded) return putc_unlocked(c, stream);
    flockfile(stream);
    c = putc_unlocked(c, stream);
    funlockfile(stream);
    return c;
}

int getc(FILE *) __attribute__((alias("fgetc")));
int putc(int, FILE *) __attribute__((alias("fputc")));

int getchar(void) { return fgetc(stdin); }

int getchar_unlocked(void) { return getc_unlocked(stdin); }

int putchar(int c) { return fputc(c, stdout); }

int putchar_unlocked(int c) { return putc_unlocked(c, stdout); }

int fputs(const char *text, FILE *stream) {
    size_t length = strlen(text);
    return fwrite(text, 1, length, stream) == length ? 0 : EOF;
}

int puts(const char *text) {
    lock_stream(stdout);
    int result = fputs(text, stdout) == EOF ? EOF : putc_unlocked('\n', stdout);
    unlock_stream(stdout);
    return result;
}

/* Reads up to `limit` bytes, stopping after `delimiter`. */
static size_t read_until(FILE *stream, char *to, size_t limit, int delimiter) {
    size_t done = 0;
    for (unsigned char *found = NULL; !found && done < limit && peek_byte(stream) != EOF;) {
        size_t count = min_size(stream->readable, limit - done);
        if ((found = memchr(stream->next, delimiter, count))) count = found + 1 - stream->next;
        memcpy(to + done, stream->next, count);
        skip_bytes(stream, count);
        done += count;
    }
    return done;
}

char *fgets(char *line, int size, FILE *stream) {
    if (size <= 0) return errno = EINVAL, NULL;
    lock_stream(stream);
    size_t length = read_until(stream, line, size - 1, '\n');
    unlock_stream(stream);
    if (length == 0 && size > 1) return NULL;
    line[length] = 0;
    return line;
}

static ssize_t read_growing(char **line, size_t *capacity, int delimiter, FILE *stream) {
    if (!*line) *capacity = 0;
    for (size_t length = 0;;) {
        if (*capacity < length + 2) {
            char *larger = realloc(*line, 2 * length + 128);
            if (!larger) return stream->flags |= FAILED, -1;
            *line = larger;
            *capacity = 2 * length + 128;
        }
        size_t got = read_until(stream, *line + length, *capacity - length - 1, delimiter);
        length += got;
        (*line)[length] = 0;
        if (got == 0 || (*line)[length - 1] == (char)delimiter) return length ? (ssize_t)length : -1;
    }
}

ssize_t getdelim(char **line, size_t *capacity, int delimiter, FILE *stream) {
    lock_stream(stream);
    ssize_t length = read_growing(line, capacity, delimiter, stream);
    unlock_stream(stream);
    return length;
}

ssize_t getline(char **line, size_t *capacity, FILE *stream) { return getdelim(line, capacity, '\n', stream); }

char *fgetln(FILE *stream, size_t *length) {
    ssize_t got = getline(&stream->line, &stream->line_capacity, stream);
    *length = got < 0 ? 0 : got;
    return got < 0 ? NULL : stream->line;
}

__strong_reference(fputs, fputs_unlocked);
__strong_reference(putc_unlocked, fputc_unlocked);
