/* Matching a name against a shell pattern, in time that is at most the product of their lengths. */
#include "text.h"
#include <fnmatch.h>
#include <regex.h>
#include <string.h>

struct span {
    const char *at, *end;
};

static wchar_t take(struct span *span) {
    return __next_character(&span->at, span->end - span->at, current_locale()->is_utf8);
}

/* Takes one character from each, and says whether they match. The pattern's is not a star. */
static bool match_character(struct span *pattern, struct span *name, int flags) {
    wchar_t wanted = take(pattern), c = take(name);
    if (wanted == '?') return true;
    if (wanted == '[') {
        int options = BRACKET_IN_GLOB | (flags & FNM_CASEFOLD ? BRACKET_IGNORES_CASE : 0) |
                      (flags & FNM_NOESCAPE ? 0 : BRACKET_HAS_ESCAPES) | (current_locale()->is_utf8 ? BRACKET_IS_UTF8 : 0);
        int result = __match_bracket(&pattern->at, pattern->end, c, options);
        /* A bracket that nothing closes stands for itself. */
        if (result != REG_EBRACK) return result == 0;
    }
    if (wanted == '\\' && !(flags & FNM_NOESCAPE)) {
        if (pattern->at == pattern->end) return false;
        wanted = take(pattern);
    }
    return wanted == c || (flags & FNM_CASEFOLD && towlower(wanted) == towlower(c));
}

static bool begins_with_period(struct span pattern, int flags) {
    if (pattern.at < pattern.end && *pattern.at == '\\' && !(flags & FNM_NOESCAPE)) pattern.at++;
    return pattern.at < pattern.end && *pattern.at == '.';
}

/* Only the latest star ever needs to take more. */
static bool match(struct span pattern, struct span name, int flags) {
    if (flags & FNM_PERIOD && name.at < name.end && *name.at == '.' && !begins_with_period(pattern, flags)) return false;
    struct span after_star = {0}, not_taken;
    for (;;) {
        bool has_pattern = pattern.at < pattern.end, has_name = name.at < name.end;
        if (!has_pattern && (!has_name || (flags & FNM_LEADING_DIR && *name.at == '/'))) return true;
        if (has_pattern && *pattern.at == '*') {
            pattern.at++;
            after_star = pattern;
            not_taken = name;
        } else if (!has_pattern || !has_name || !match_character(&pattern, &name, flags)) {
            if (!after_star.at || not_taken.at == not_taken.end) return false;
            take(&not_taken);
            pattern = after_star;
            name = not_taken;
        }
    }
}

/* The part of a pattern before its first slash, and before any backslash that escapes that. */
static struct span first_component(const char *pattern, int flags) {
    const char *at = pattern;
    for (; *at && *at != '/'; at++) {
        if (*at != '\\' || flags & FNM_NOESCAPE || !at[1]) continue;
        if (at[1] == '/') break;
        at++;
    }
    return (struct span){pattern, at};
}

int fnmatch(const char *pattern, const char *name, int flags) {
    if (!(flags & FNM_PATHNAME)) {
        struct span whole_pattern = {pattern, strchr(pattern, 0)}, whole_name = {name, strchr(name, 0)};
        return match(whole_pattern, whole_name, flags) ? 0 : FNM_NOMATCH;
    }
    for (;;) {
        struct span wanted = first_component(pattern, flags), part = {name, strchrnul(name, '/')};
        if (!match(wanted, part, flags)) return FNM_NOMATCH;
        if (!*wanted.end) return !*part.end || flags & FNM_LEADING_DIR ? 0 : FNM_NOMATCH;
        if (!*part.end) return FNM_NOMATCH;
        pattern = strchr(wanted.end, '/') + 1;
        name = part.end + 1;
    }
}
