/* Bracket expressions, such as [^a-f[:space:]]. Characters collate in the order of their values. */
#include "text.h"
#include <regex.h>
#include <string.h>

struct reader {
    const char *at, *end;
    int options;
};

/* A character, or a class. */
struct term {
    wchar_t c;
    wctype_t class;
    bool may_bound_range;
};

static bool eat(struct reader *reader, char c) { return reader->at < reader->end && *reader->at == c && ++reader->at; }

static wchar_t take(struct reader *reader) {
    return __next_character(&reader->at, reader->end - reader->at, reader->options & BRACKET_IS_UTF8);
}

/* Reads the rest of [:class:], [=c=] or [.c.]. */
static int read_named(struct reader *reader, char kind, struct term *term) {
    struct reader name = *reader;
    name.end = memmem(reader->at, reader->end - reader->at, (char[]){kind, ']'}, 2);
    if (!name.end) return REG_EBRACK;
    reader->at = name.end + 2;
    term->may_bound_range = kind == '.';
    if (kind != ':') return name.at < name.end && (term->c = take(&name), name.at == name.end) ? 0 : REG_ECOLLATE;
    char text[sizeof "xdigit" + 1] = {0};
    memcpy(text, name.at, min_size(name.end - name.at, sizeof text - 1));
    return (term->class = wctype(text)) ? 0 : REG_ECTYPE;
}

static int read_term(struct reader *reader, struct term *term) {
    *term = (struct term){.may_bound_range = true};
    if (reader->end - reader->at >= 2 && *reader->at == '[' && memchr(":=.", reader->at[1], 3)) {
        reader->at += 2;
        return read_named(reader, reader->at[-1], term);
    }
    if (reader->options & BRACKET_HAS_ESCAPES) eat(reader, '\\');
    if (reader->at == reader->end) return REG_EBRACK;
    term->c = take(reader);
    return 0;
}

static bool is_before_range_end(const struct reader *reader) {
    return reader->end - reader->at >= 2 && *reader->at == '-' && reader->at[1] != ']';
}

int __match_bracket(const char **pattern, const char *end, wchar_t c, int options) {
    struct reader reader = {*pattern, end, options};
    bool is_in_glob = options & BRACKET_IN_GLOB, ignores_case = options & BRACKET_IGNORES_CASE;
    bool is_negated = eat(&reader, '^') || (is_in_glob && eat(&reader, '!')), is_listed = false;
    wchar_t cases[] = {c, ignores_case ? towlower(c) : c, ignores_case ? towupper(c) : c};
    do {
        struct term first, last;
        int error = read_term(&reader, &first);
        last = first;
        if (!error && is_before_range_end(&reader) && (first.may_bound_range || !is_in_glob)) {
            reader.at++;
            error = read_term(&reader, &last);
            bool is_range = first.may_bound_range && last.may_bound_range && first.c <= last.c;
            if (!error && !is_in_glob && (!is_range || is_before_range_end(&reader))) error = REG_ERANGE;
        }
        if (error) return error;
        for (int i = 0; i < (ignores_case ? 3 : 1); i++) {
            is_listed |= first.class ? iswctype(cases[i], first.class) : first.c <= cases[i] && cases[i] <= last.c;
        }
    } while (!eat(&reader, ']'));
    *pattern = reader.at;
    return is_listed != is_negated ? 0 : REG_NOMATCH;
}
