/*
 * A regular expression is parsed into a tree, and laid out as two programs for an automaton: one that reads the text
 * forwards and one that reads it backwards. In both, each node is a run of instructions that is entered at its first and
 * left after its last, so that any part of the expression can be run alone.
 */
#pragma once
#include "../text.h"
#include <regex.h>

enum kind {
    /* These read a character. */
    LITERAL,
    ANY,
    SET,
    /* These read none. */
    ASSERTION,
    BACK_REFERENCE,
    /* These are only nodes. A loop matches once or more, so a star is an optional loop. */
    GROUP,
    SEQUENCE,
    CHOICE,
    OPTION,
    LOOP,
    /* These are only instructions. */
    SAVE,
    SPLIT,
    JUMP,
    BEGIN_ROUND,
    END_ROUND,
};

enum assertion { LINE_START, LINE_END, TEXT_START, TEXT_END, WORD_START, WORD_END, WORD_EDGE, NOT_WORD_EDGE };

/* The nodes of a repetition share the one that is repeated. */
struct node {
    enum kind kind;
    /* A character, a set, an assertion or a group. For an option, whether it is an iteration after the first. */
    int value;
    /* Where in `children` its own are. */
    int first, count;
    /* How many instructions it has, and how many nodes lie below it at most. */
    int size, height;
    /* The highest group within it, or 0. */
    int last_group;
};

struct instruction {
    enum kind kind;
    /* As for a node. A split or a jump has its target, and a save has twice its group, plus one at the end. */
    int value;
};

#define UNMATCHED ((regmatch_t){-1, -1})
#define CACHED_MEMBERS 128

struct set {
    /* The bracket expression, from after its `[`. */
    const char *text, *end;
    uint64_t members[CACHED_MEMBERS / 64];
};

struct re_guts {
    int flags;
    bool is_utf8, has_back_references;
    char *pattern;
    struct node *nodes;
    int *children;
    struct set *sets;
    int root, groups;
    struct instruction *forwards, *backwards;
};

/* One call of regexec. Positions count from `text`. */
struct subject {
    const struct re_guts *regex;
    const char *text;
    /* Without REG_STARTEND the end is LONG_MAX, and the text is never measured. */
    long start, end;
    int flags;
};

static inline bool is_at_end(const struct subject *subject, long at) {
    return subject->flags & REG_STARTEND ? at == subject->end : !subject->text[at];
}

static inline wchar_t read_forwards(const struct subject *subject, long *at) {
    const char *next = subject->text + *at;
    if ((unsigned char)*next < ASCII_END) return ++*at, *next;
    wchar_t c = __next_character(&next, subject->end - *at, subject->regex->is_utf8);
    *at = next - subject->text;
    return c;
}

wchar_t __regex_read_backwards(const struct subject *subject, long *at);
int __regex_bracket_options(const struct re_guts *regex);
bool __regex_accepts(const struct re_guts *regex, const struct instruction *instruction, wchar_t c);
bool __regex_holds(const struct subject *subject, enum assertion assertion, long at);
/* Each fills `groups`, whose first is the whole match, and returns 0 or an error. */
int __regex_simulate(const struct subject *subject, regmatch_t *groups, size_t wanted);
int __regex_backtrack(const struct subject *subject, regmatch_t *groups);
