/* regexec, and the tests that both ways of matching make. */
#include "program.h"
#include <limits.h>
#include <stdlib.h>

bool __regex_accepts(const struct re_guts *regex, const struct instruction *instruction, wchar_t c) {
    if (instruction->kind == LITERAL) {
        return c == instruction->value || (regex->flags & REG_ICASE && towlower(towupper(c)) == instruction->value);
    }
    if (c >= STRAY(0)) return false;
    if (instruction->kind == ANY) return c != '\n' || !(regex->flags & REG_NEWLINE);
    const struct set *set = &regex->sets[instruction->value];
    if (c < CACHED_MEMBERS) return set->members[c / 64] >> c % 64 & 1;
    return __match_bracket(&(const char *){set->text}, set->end, c, __regex_bracket_options(regex)) == 0;
}

wchar_t __regex_read_backwards(const struct subject *subject, long *at) {
    long first = *at - 1;
    while (subject->regex->is_utf8 && first > subject->start && first > *at - LONGEST_UTF8 &&
           is_continuation(subject->text[first])) {
        first--;
    }
    long end = first;
    wchar_t c = read_forwards(subject, &end);
    if (end != *at) return STRAY((unsigned char)subject->text[--*at]);
    *at = first;
    return c;
}

static bool is_in_word(wchar_t c) { return c == '_' || iswalnum(c); }

bool __regex_holds(const struct subject *subject, enum assertion assertion, long at) {
    bool has_lines = subject->regex->flags & REG_NEWLINE, is_at_start = at == subject->start;
    /* With REG_NOTBOL, what lies before a start that REG_STARTEND gave is looked at. */
    bool has_previous = at > (subject->flags & REG_NOTBOL ? 0 : subject->start);
    switch (assertion) {
    case TEXT_START: return is_at_start;
    case TEXT_END: return is_at_end(subject, at);
    case LINE_START:
        return has_previous ? has_lines && subject->text[at - 1] == '\n' : !(subject->flags & REG_NOTBOL);
    case LINE_END: return is_at_end(subject, at) ? !(subject->flags & REG_NOTEOL) : has_lines && subject->text[at] == '\n';
    }
    bool before = has_previous && is_in_word(__regex_read_backwards(subject, &(long){at}));
    bool after = !is_at_end(subject, at) && is_in_word(read_forwards(subject, &at));
    if (before == after) return assertion == NOT_WORD_EDGE;
    return assertion == WORD_EDGE || assertion == (after ? WORD_START : WORD_END);
}

int regexec(const regex_t *compiled, const char *text, size_t count, regmatch_t *matches, int flags) {
    const struct re_guts *regex = compiled->re_g;
    if (!regex) return REG_BADPAT;
    struct subject subject = {regex, text, 0, LONG_MAX, flags};
    if (flags & REG_STARTEND) subject.start = matches->rm_so, subject.end = matches->rm_eo;
    if (subject.start < 0 || subject.start > subject.end) return REG_INVARG;
    if (regex->flags & REG_NOSUB) count = 0;

    regmatch_t *groups = calloc(regex->groups + 1, sizeof *groups);
    if (!groups) return REG_ESPACE;
    for (int i = 0; i <= regex->groups; i++) groups[i] = UNMATCHED;
    int error = regex->has_back_references ? __regex_backtrack(&subject, groups) : __regex_simulate(&subject, groups, count);
    for (size_t i = 0; !error && i < count; i++) matches[i] = i <= (size_t)regex->groups ? groups[i] : UNMATCHED;
    free(groups);
    return error;
}
