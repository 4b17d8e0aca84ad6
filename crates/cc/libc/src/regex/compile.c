/* regcomp: from basic and extended expressions to programs. */
#include "program.h"
#include <ctype.h>
#include <limits.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_INSTRUCTIONS (1 << 18)
#define MOST_DEPTH 1000
#define UNBOUNDED (-1)

struct parser {
    struct re_guts *regex;
    const char *at, *end;
    bool is_extended;
    int depth;
    /* A bit for each of the first groups that has been closed, and so may be referred to. */
    unsigned closed;
    int node_count, child_count, set_count;
    /* The children of the nodes that are being read. */
    int *pending, pending_count;
    jmp_buf failure;
};

static _Noreturn void fail(struct parser *parser, int error) { _longjmp(parser->failure, error); }

/* Gives an array of `count` elements room for another. Capacities are powers of two. */
static void *with_room(struct parser *parser, void *array, int count, size_t size) {
    if (!powerof2(count)) return array;
    void *larger = count < MOST_INSTRUCTIONS ? reallocarray(array, count ? 2 * count : 1, size) : NULL;
    if (!larger) fail(parser, REG_ESPACE);
    return larger;
}

#define APPEND(parser, array, count, element) \
    ((array) = with_room(parser, array, count, sizeof *(array)), (array)[count] = (element), (count)++)

static void push(struct parser *parser, int child) { APPEND(parser, parser->pending, parser->pending_count, child); }

/* The instructions that a node has besides its children's. */
static int own_size(enum kind kind, int children) {
    switch (kind) {
    case SEQUENCE: return 0;
    case CHOICE: return 2 * (children - 1);
    case GROUP:
    case LOOP: return 2;
    default: return 1;
    }
}

/* Makes a node of the pending children from `first` on. */
static int gather(struct parser *parser, enum kind kind, int value, int first) {
    struct re_guts *regex = parser->regex;
    int count = parser->pending_count - first;
    parser->pending_count = first;
    if (count == 1 && (kind == SEQUENCE || kind == CHOICE)) return parser->pending[first];
    struct node node = {kind, value, parser->child_count, count, own_size(kind, count), 0, kind == GROUP ? value : 0};
    for (int i = first; i < first + count; i++) {
        const struct node *child = &regex->nodes[parser->pending[i]];
        node.size += child->size;
        node.height = MAX(node.height, child->height + 1);
        node.last_group = MAX(node.last_group, child->last_group);
        if (node.size > MOST_INSTRUCTIONS || node.height > MOST_DEPTH) fail(parser, REG_ESPACE);
        APPEND(parser, regex->children, parser->child_count, parser->pending[i]);
    }
    return APPEND(parser, regex->nodes, parser->node_count, node);
}

static int leaf(struct parser *parser, enum kind kind, int value) {
    return gather(parser, kind, value, parser->pending_count);
}

static int wrap(struct parser *parser, enum kind kind, int value, int child) {
    push(parser, child);
    return gather(parser, kind, value, parser->pending_count - 1);
}

static int repeat(struct parser *parser, int child, int least, int most) {
    int first = parser->pending_count;
    /* Repeating what has no instructions would cost time that no limit counts. */
    if (parser->regex->nodes[child].size == 0) return child;
    for (int i = most == UNBOUNDED; i < least; i++) push(parser, child);
    if (most == UNBOUNDED) {
        int loop = wrap(parser, LOOP, 0, child);
        push(parser, least ? loop : wrap(parser, OPTION, false, loop));
    }
    for (int i = least; i < most; i++) push(parser, wrap(parser, OPTION, i > 0, child));
    return gather(parser, SEQUENCE, 0, first);
}

int __regex_bracket_options(const struct re_guts *regex) {
    return (regex->flags & REG_ICASE ? BRACKET_IGNORES_CASE : 0) | (regex->is_utf8 ? BRACKET_IS_UTF8 : 0);
}

/* Reads a bracket expression, and moves `text` past it. */
static int set(struct parser *parser, const char **text, const char *end) {
    struct set set = {*text, end};
    for (wchar_t c = 0; c < CACHED_MEMBERS; c++) {
        *text = set.text;
        int result = __match_bracket(text, end, c, __regex_bracket_options(parser->regex));
        if (result > REG_NOMATCH) fail(parser, result);
        bool is_barred = c == '\n' && *set.text == '^' && parser->regex->flags & REG_NEWLINE;
        set.members[c / 64] |= (uint64_t)(result == 0 && !is_barred) << c % 64;
    }
    return leaf(parser, SET, APPEND(parser, parser->regex->sets, parser->set_count, set));
}

static int known_set(struct parser *parser, const char *text) { return set(parser, &text, strchr(text, 0)); }

static bool sees(const struct parser *parser, const char *text) {
    size_t length = strlen(text);
    return length <= (size_t)(parser->end - parser->at) && memcmp(parser->at, text, length) == 0;
}

static bool eat(struct parser *parser, const char *text) { return sees(parser, text) && (parser->at += strlen(text)); }

/* An operator, which has a backslash before it in a basic expression. */
#define OPERATOR(parser, text) ((parser)->is_extended ? text : "\\" text)

static int literal(struct parser *parser) {
    wchar_t c = __next_character(&parser->at, parser->end - parser->at, parser->regex->is_utf8);
    return leaf(parser, LITERAL, parser->regex->flags & REG_ICASE ? towlower(towupper(c)) : c);
}

static int escape(struct parser *parser) {
    if (parser->at == parser->end) fail(parser, REG_EESCAPE);
    char c = *parser->at++;
    switch (c) {
    case 'w': return known_set(parser, "[:alnum:]_]");
    case 'W': return known_set(parser, "^[:alnum:]_]");
    case 's': return known_set(parser, "[:space:]]");
    case 'S': return known_set(parser, "^[:space:]]");
    case 'b': return leaf(parser, ASSERTION, WORD_EDGE);
    case 'B': return leaf(parser, ASSERTION, NOT_WORD_EDGE);
    case '<': return leaf(parser, ASSERTION, WORD_START);
    case '>': return leaf(parser, ASSERTION, WORD_END);
    case '`': return leaf(parser, ASSERTION, TEXT_START);
    case '\'': return leaf(parser, ASSERTION, TEXT_END);
    }
    if (c < '1' || c > '9') return parser->at--, literal(parser);
    if (!(parser->closed >> (c - '0') & 1)) fail(parser, REG_ESUBREG);
    parser->regex->has_back_references = true;
    return leaf(parser, BACK_REFERENCE, c - '0');
}

static int alternatives(struct parser *parser);

static int group(struct parser *parser) {
    int number = ++parser->regex->groups;
    if (++parser->depth > MOST_DEPTH) fail(parser, REG_ESPACE);
    int inside = alternatives(parser);
    if (!eat(parser, OPERATOR(parser, ")"))) fail(parser, REG_EPAREN);
    parser->depth--;
    if (number <= 9) parser->closed |= 1 << number;
    return wrap(parser, GROUP, number, inside);
}

static bool is_at_branch_end(const struct parser *parser) {
    if (parser->at == parser->end || sees(parser, OPERATOR(parser, "|"))) return true;
    return sees(parser, OPERATOR(parser, ")")) && (parser->depth || !parser->is_extended);
}

/* As on FreeBSD, a brace that no number follows is an ordinary character of an extended expression. */
static bool sees_interval(const struct parser *parser) {
    if (!parser->is_extended) return sees(parser, "\\{");
    return sees(parser, "{") && parser->at + 1 < parser->end && (isdigit(parser->at[1]) || parser->at[1] == ',');
}

static int atom(struct parser *parser, bool is_first) {
    bool has_operator = sees(parser, "*") || sees(parser, "+") || sees(parser, "?");
    if (sees_interval(parser) || (parser->is_extended && has_operator)) fail(parser, REG_BADRPT);
    if (eat(parser, OPERATOR(parser, "("))) return group(parser);
    if (eat(parser, "[[:<:]]")) return leaf(parser, ASSERTION, WORD_START);
    if (eat(parser, "[[:>:]]")) return leaf(parser, ASSERTION, WORD_END);
    if (eat(parser, "[")) return set(parser, &parser->at, parser->end);
    if (eat(parser, ".")) return leaf(parser, ANY, 0);
    if (eat(parser, "\\")) return escape(parser);
    if ((is_first || parser->is_extended) && eat(parser, "^")) return leaf(parser, ASSERTION, LINE_START);
    if (!eat(parser, "$")) return literal(parser);
    return parser->is_extended || is_at_branch_end(parser) ? leaf(parser, ASSERTION, LINE_END) : leaf(parser, LITERAL, '$');
}

static int count_or(struct parser *parser, int otherwise) {
    if (parser->at == parser->end || !isdigit(*parser->at)) return otherwise;
    int count = 0;
    while (parser->at < parser->end && isdigit(*parser->at)) {
        if ((count = 10 * count + (*parser->at++ - '0')) > RE_DUP_MAX) fail(parser, REG_BADBR);
    }
    return count;
}

static int interval(struct parser *parser, int child) {
    eat(parser, OPERATOR(parser, "{"));
    const char *start = parser->at;
    int least = count_or(parser, 0), most = eat(parser, ",") ? count_or(parser, UNBOUNDED) : least;
    if (!memchr(parser->at, '}', parser->end - parser->at)) fail(parser, REG_EBRACE);
    if (parser->at == start || !eat(parser, OPERATOR(parser, "}"))) fail(parser, REG_BADBR);
    if (most != UNBOUNDED && most < least) fail(parser, REG_BADBR);
    return repeat(parser, child, least, most);
}

static int piece(struct parser *parser, bool is_first) {
    int node = atom(parser, is_first);
    /* An operator after an assertion has nothing to repeat. */
    if (parser->regex->nodes[node].kind == ASSERTION) return node;
    for (;;) {
        if (eat(parser, "*")) node = repeat(parser, node, 0, UNBOUNDED);
        else if (eat(parser, OPERATOR(parser, "+"))) node = repeat(parser, node, 1, UNBOUNDED);
        else if (eat(parser, OPERATOR(parser, "?"))) node = repeat(parser, node, 0, 1);
        else if (sees_interval(parser)) node = interval(parser, node);
        else return node;
    }
}

static int alternatives(struct parser *parser) {
    int first_branch = parser->pending_count;
    do {
        int first = parser->pending_count;
        while (!is_at_branch_end(parser)) push(parser, piece(parser, parser->pending_count == first));
        push(parser, gather(parser, SEQUENCE, 0, first));
    } while (eat(parser, OPERATOR(parser, "|")));
    return gather(parser, CHOICE, 0, first_branch);
}

static int plain_text(struct parser *parser) {
    while (parser->at < parser->end) push(parser, literal(parser));
    return gather(parser, SEQUENCE, 0, 0);
}

/* Writes a node's instructions from `at` on, and returns their end. */
static int lay_out(const struct re_guts *regex, struct instruction *program, int index, int at) {
    const struct node *node = &regex->nodes[index];
    const int *children = regex->children + node->first;
    int end = at + node->size;
    switch (node->kind) {
    case SEQUENCE:
        for (int i = 0; i < node->count; i++) {
            at = lay_out(regex, program, children[program == regex->backwards ? node->count - 1 - i : i], at);
        }
        return end;
    case CHOICE:
        for (int i = 0; i < node->count - 1; i++) {
            int after = lay_out(regex, program, children[i], at + 1);
            program[at] = (struct instruction){SPLIT, after + 1};
            program[after] = (struct instruction){JUMP, end};
            at = after + 1;
        }
        return lay_out(regex, program, children[node->count - 1], at);
    case OPTION: program[at] = (struct instruction){SPLIT, end}; break;
    case GROUP:
        program[at] = (struct instruction){SAVE, 2 * node->value};
        program[end - 1] = (struct instruction){SAVE, 2 * node->value + 1};
        break;
    case LOOP:
        program[at] = (struct instruction){BEGIN_ROUND};
        program[end - 1] = (struct instruction){END_ROUND, at};
        break;
    default: program[at] = (struct instruction){node->kind, node->value}; return end;
    }
    lay_out(regex, program, children[0], at + 1);
    return end;
}

static int compile(struct parser *parser) {
    struct re_guts *regex = parser->regex;
    int error = _setjmp(parser->failure);
    if (error) return error;
    regex->root = regex->flags & REG_NOSPEC ? plain_text(parser) : alternatives(parser);
    if (parser->at < parser->end) return REG_EPAREN;
    int size = regex->nodes[regex->root].size;
    if (!(regex->forwards = calloc(2 * size + 1, sizeof *regex->forwards))) return REG_ESPACE;
    regex->backwards = regex->forwards + size;
    lay_out(regex, regex->forwards, regex->root, 0);
    lay_out(regex, regex->backwards, regex->root, 0);
    return 0;
}

int regcomp(regex_t *result, const char *pattern, int flags) {
    if (flags & REG_EXTENDED && flags & REG_NOSPEC) return REG_INVARG;
    size_t length = flags & REG_PEND ? (size_t)(result->re_endp - pattern) : strlen(pattern);
    struct re_guts *regex = result->re_g = calloc(1, sizeof *regex + length);
    if (!regex) return REG_ESPACE;
    *regex = (struct re_guts){flags, current_locale()->is_utf8, .pattern = memcpy(regex + 1, pattern, length)};
    struct parser parser = {regex, regex->pattern, regex->pattern + length, flags & REG_EXTENDED};
    int error = compile(&parser);
    free(parser.pending);
    result->re_nsub = regex->groups;
    if (error) regfree(result);
    return error;
}

void regfree(regex_t *compiled) {
    struct re_guts *regex = compiled->re_g;
    if (!regex) return;
    free(regex->nodes);
    free(regex->children);
    free(regex->sets);
    free(regex->forwards);
    free(regex);
    compiled->re_g = NULL;
}

size_t regerror(int error, const regex_t *compiled, char *text, size_t size) {
    static const char *const messages[] = {
        [0] = "success",
        [REG_NOMATCH] = "the text does not match",
        [REG_BADPAT] = "invalid regular expression",
        [REG_ECOLLATE] = "invalid collating element",
        [REG_ECTYPE] = "invalid character class",
        [REG_EESCAPE] = "trailing backslash",
        [REG_ESUBREG] = "reference to a group that has not been closed",
        [REG_EBRACK] = "brackets are not balanced",
        [REG_EPAREN] = "parentheses are not balanced",
        [REG_EBRACE] = "braces are not balanced",
        [REG_BADBR] = "invalid repetition count",
        [REG_ERANGE] = "invalid character range",
        [REG_ESPACE] = "the expression is too large, or its back references need too many steps",
        [REG_BADRPT] = "nothing to repeat",
        [REG_INVARG] = "invalid argument",
    };
    bool is_known = (unsigned)error < nitems(messages) && messages[error];
    return strlcpy(text, is_known ? messages[error] : "unknown error", size) + 1;
}
