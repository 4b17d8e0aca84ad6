/*
 * Times gzip on the first so many bytes of the standard input, with zlib as a library, in a compartment, and in
 * another process behind a pair of pipes. IMAGE is a build of ../zlib/callee.c. Under the sim engine the figures are
 * cycles.
 *
 *     gzip IMAGE BYTES...
 */
#include "../zlib/protocol.h"
#include "clock.h"
#include <compartment.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <zlib.h>

#define LARGEST (1 << 20)
#define CHUNK 16384
#define HEAP_QUOTA (512 << 10)
#define GZIP_WINDOW (16 + MAX_WBITS)
#define MEMORY_LEVEL 8

typedef int route_t(long method, z_stream *stream, int argument);

static compartment_t compartment;
static int requests[2], replies[2];
static unsigned char text[LARGEST], output[CHUNK];

static int by_function(long method, z_stream *stream, int argument) {
    if (method == DEFLATE) return deflate(stream, argument);
    if (method == DEFLATE_END) return deflateEnd(stream);
    return deflateInit2(stream, argument, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
}

static int by_compartment(long method, z_stream *stream, int argument) {
    uintptr_t status;
    if (compartment_call(&compartment, &status, method, stream, argument) != 0) err(EXIT_FAILURE, "zlib crashed");
    return status;
}

/* A request is followed by its input, and a reply by its output. */
struct header {
    int method, argument_or_status;
    unsigned avail_in, avail_out;
};

static void send_all(int fd, const void *bytes, size_t size) {
    if (size && write(fd, bytes, size) != (ssize_t)size) err(EXIT_FAILURE, "write");
}

/* False at the end of the stream. */
static int receive_all(int fd, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, (char *)bytes + done, size - done);
        if (got < 0) err(EXIT_FAILURE, "read");
        if (got == 0) return 0;
        done += got;
    }
    return 1;
}

static int by_process(long method, z_stream *stream, int argument) {
    struct header header = {method, argument, stream->avail_in, stream->avail_out};
    send_all(requests[1], &header, sizeof header);
    send_all(requests[1], stream->next_in, stream->avail_in);
    if (!receive_all(replies[0], &header, sizeof header)) errx(EXIT_FAILURE, "the other process has gone");
    receive_all(replies[0], stream->next_out, stream->avail_out - header.avail_out);
    stream->next_in += stream->avail_in - header.avail_in;
    stream->avail_in = header.avail_in;
    stream->avail_out = header.avail_out;
    return header.argument_or_status;
}

static void serve(void) {
    static z_stream stream;
    for (struct header request; receive_all(requests[0], &request, sizeof request);) {
        receive_all(requests[0], text, request.avail_in);
        stream.next_in = text;
        stream.avail_in = request.avail_in;
        stream.next_out = output;
        stream.avail_out = request.avail_out;
        int status = by_function(request.method, &stream, request.argument_or_status);
        struct header reply = {request.method, status, stream.avail_in, stream.avail_out};
        send_all(replies[1], &reply, sizeof reply);
        send_all(replies[1], output, request.avail_out - stream.avail_out);
    }
}

static void start_process(void) {
    if (pipe(requests) != 0 || pipe(replies) != 0) err(EXIT_FAILURE, "pipe");
    pid_t child = fork();
    if (child < 0) err(EXIT_FAILURE, "fork");
    close(requests[child == 0]);
    close(replies[child != 0]);
    if (child) return;
    serve();
    _exit(0);
}

/* Gives a checksum of the compressed bytes. */
static unsigned long compress_by(route_t *call, size_t size) {
    /* zlib keeps a pointer to the stream between calls, so the stream cannot merely be lent. */
    static z_stream stream;
    memset(&stream, 0, sizeof stream);
    if (call(DEFLATE_INIT, &stream, Z_DEFAULT_COMPRESSION) != Z_OK) errx(EXIT_FAILURE, "zlib did not start");
    unsigned long checksum = adler32(0, NULL, 0);
    for (size_t given = 0, is_done = 0; !is_done;) {
        if (stream.avail_in == 0) {
            stream.next_in = text + given;
            stream.avail_in = size - given < CHUNK ? size - given : CHUNK;
            given += stream.avail_in;
        }
        stream.next_out = output;
        stream.avail_out = CHUNK;
        int status = call(DEFLATE, &stream, given == size ? Z_FINISH : Z_NO_FLUSH);
        if (status < 0) errx(EXIT_FAILURE, "zlib failed with status %d", status);
        checksum = adler32(checksum, output, CHUNK - stream.avail_out);
        is_done = status == Z_STREAM_END;
    }
    call(DEFLATE_END, &stream, 0);
    return checksum;
}

/* The second of two runs. */
static unsigned long measure(route_t *call, size_t size, unsigned long expected) {
    compress_by(call, size);
    unsigned long start = now();
    if (compress_by(call, size) != expected) errx(EXIT_FAILURE, "the output is wrong");
    return now() - start;
}

int main(int argc, char **argv) {
    if (argc < 3) errx(2, "usage: %s IMAGE BYTES...", argv[0]);
    if (compartment_load(&compartment, argv[1], HEAP_QUOTA, 0) != 0) err(EXIT_FAILURE, "%s", argv[1]);
    size_t length = fread(text, 1, LARGEST, stdin);
    start_process();
    printf("%8s %12s %12s %12s\n", "bytes", "library", "compartment", "process");
    for (int i = 2; i < argc; i++) {
        size_t size = strtoul(argv[i], NULL, 0);
        if (size > length) errx(2, "there are only %zu bytes of input", length);
        unsigned long expected = compress_by(by_function, size);
        unsigned long library = measure(by_function, size, expected), crossing = measure(by_compartment, size, expected);
        printf("%8zu %12lu %12lu %12lu\n", size, library, crossing, measure(by_process, size, expected));
    }
    close(requests[1]);
    wait(NULL);
    return 0;
}
