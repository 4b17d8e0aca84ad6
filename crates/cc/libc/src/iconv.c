/* Converting between encodings. The host converts a piece at a time, and the state between pieces is kept here. */
#include "host_calls.h"
#include "internal.h"
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#define PIECE 1024
/* The most input that can give no output: an escape sequence or a byte order mark, and then a character. */
#define LONGEST_SEQUENCE 8

/* The host's `Converter`. */
struct __tag_iconv_t {
    uint32_t opaque[5];
};

/* The host's `Progress`. */
struct progress {
    uint32_t consumed, produced, substituted;
    enum { FINISHED, OUTPUT_IS_FULL, INPUT_IS_CUT_SHORT, INPUT_IS_ILLEGAL } outcome;
};

static int open_converter(iconv_t, const char *to, const char *from) SYSCALL(HOST_ICONV_OPEN);
/* Without input, it returns the converter to its first state. */
static int convert(iconv_t, const char *, size_t, char *, size_t, struct progress *) SYSCALL(HOST_ICONV);

static const char *or_locale_s(const char *encoding) {
    if (*encoding && strcasecmp(encoding, "char") != 0) return encoding;
    return MB_CUR_MAX > 1 ? "UTF-8" : "US-ASCII";
}

iconv_t iconv_open(const char *to, const char *from) {
    struct __tag_iconv_t opened;
    iconv_t converter = open_converter(&opened, or_locale_s(to), or_locale_s(from)) == 0 ? malloc(sizeof opened) : NULL;
    return converter ? memcpy(converter, &opened, sizeof opened) : (iconv_t)-1;
}

int iconv_close(iconv_t converter) {
    if (converter == (iconv_t)-1) return __fail(EBADF);
    free(converter);
    return 0;
}

/* The caller's memory is copied here, so that a bad pointer faults as it would in any other function. */
size_t iconv(iconv_t converter, char **input, size_t *input_left, char **output, size_t *output_left) {
    if (converter == (iconv_t)-1) return __fail(EBADF);
    bool has_input = input && *input, has_output = output && *output;
    char from[PIECE], to[PIECE];
    for (size_t substituted = 0;;) {
        size_t room = has_output ? min_size(*output_left, PIECE) : has_input ? 0 : PIECE;
        size_t count = has_input ? min_size(*input_left, min_size(room + LONGEST_SEQUENCE, PIECE)) : 0;
        bool has_more_input = has_input && count < *input_left, has_more_room = has_output && room < *output_left;
        struct __tag_iconv_t state = *converter;
        struct progress progress;
        if (convert(&state, has_input ? memcpy(from, *input, count) : NULL, count, to, room, &progress) != 0) return -1;
        *converter = state;
        if (has_input) *input += progress.consumed, *input_left -= progress.consumed;
        if (has_output) *output = mempcpy(*output, to, progress.produced), *output_left -= progress.produced;
        substituted += progress.substituted;
        if (progress.outcome == INPUT_IS_ILLEGAL) return __fail(EILSEQ);
        if (progress.outcome == OUTPUT_IS_FULL && !has_more_room) return __fail(E2BIG);
        if (progress.outcome == INPUT_IS_CUT_SHORT && !has_more_input) return __fail(EINVAL);
        if (progress.outcome == FINISHED && !has_more_input) return substituted;
    }
}
