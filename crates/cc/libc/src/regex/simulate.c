/*
 * Matching without back references. The automaton is in all its possible states at once, so finding the leftmost longest
 * match takes one pass. Its groups are then found from the root down: POSIX gives each part, from the left, as much as it
 * can take while the rest still matches, which a run forwards over the part and a run backwards over the rest decide.
 */
#include "program.h"
#include <stdlib.h>
#include <string.h>

#define NOWHERE (-1L)

/* An instruction that waits for a character, and where its match began. */
struct thread {
    int next;
    long origin;
};

struct automaton {
    const struct subject *subject;
    const struct instruction *program;
    /* Reaching this instruction is a match. */
    int goal;
    /* In the order of their origins. */
    struct thread *threads, *earlier;
    int count;
    /* The origin of the first thread that has reached the goal at this position. */
    long arrived;
    /* The step in which each instruction was last visited. */
    long *visited, step;
    int *stack;
    regmatch_t *groups;
    /* For each position of the match, whether the rest of a node can begin there. */
    bool *may_go_on;
};

/* Adds the threads that `first` leads to without reading. */
static void enter(struct automaton *automaton, int first, long origin, long at) {
    int *stack = automaton->stack, depth = 0;
    for (stack[depth++] = first; depth;) {
        int next = stack[--depth];
        if (automaton->visited[next] == automaton->step) continue;
        automaton->visited[next] = automaton->step;
        if (next == automaton->goal) {
            automaton->arrived = origin;
            continue;
        }
        struct instruction instruction = automaton->program[next];
        if (instruction.kind <= SET) automaton->threads[automaton->count++] = (struct thread){next, origin};
        else if (instruction.kind == JUMP) stack[depth++] = instruction.value;
        else if (instruction.kind != ASSERTION || __regex_holds(automaton->subject, instruction.value, at))
            stack[depth++] = next + 1;
        if (instruction.kind == SPLIT || instruction.kind == END_ROUND) stack[depth++] = instruction.value;
    }
}

static void clear(struct automaton *automaton) {
    automaton->count = 0;
    automaton->arrived = NOWHERE;
    automaton->step++;
}

static void begin(struct automaton *automaton, const struct instruction *program, int first, int goal, long at) {
    automaton->program = program;
    automaton->goal = goal;
    clear(automaton);
    enter(automaton, first, at, at);
}

/* Gives `c` to every thread. Reading it has led to `at`. */
static void advance(struct automaton *automaton, wchar_t c, long at) {
    struct thread *waiting = automaton->threads, *end = waiting + automaton->count;
    automaton->threads = automaton->earlier;
    automaton->earlier = waiting;
    clear(automaton);
    for (; waiting < end; waiting++) {
        if (__regex_accepts(automaton->subject->regex, &automaton->program[waiting->next], c))
            enter(automaton, waiting->next + 1, waiting->origin, at);
    }
}

/* Finds the leftmost longest match, or with `any` the one that ends first. */
static regmatch_t search(struct automaton *automaton, bool any) {
    const struct subject *subject = automaton->subject;
    regmatch_t best = UNMATCHED;
    long at = subject->start;
    begin(automaton, subject->regex->forwards, 0, subject->regex->nodes[subject->regex->root].size, at);
    for (;;) {
        if (automaton->arrived != NOWHERE) best = (regmatch_t){automaton->arrived, at};
        bool is_found = best.rm_so != NOWHERE;
        while (is_found && automaton->count && automaton->threads[automaton->count - 1].origin > best.rm_so) {
            automaton->count--;
        }
        if ((is_found && (any || !automaton->count)) || is_at_end(subject, at)) return best;
        wchar_t c = read_forwards(subject, &at);
        advance(automaton, c, at);
        if (!is_found) enter(automaton, 0, at, at);
    }
}

/* Where a node's instructions begin in each program, and the text that it matches. */
struct part {
    const struct node *node;
    int forwards, backwards;
    long start, end;
};

static const struct node *child_of(const struct automaton *automaton, const struct node *node, int index) {
    const struct re_guts *regex = automaton->subject->regex;
    return &regex->nodes[regex->children[node->first + index]];
}

static bool *may_go_on(struct automaton *automaton, long at) {
    return &automaton->may_go_on[at - automaton->groups[0].rm_so];
}

/* Marks where in `whole` the first `size` of its backward instructions can begin, if they are to reach its end. */
static void mark_rest(struct automaton *automaton, struct part whole, int size) {
    long at = whole.end;
    memset(may_go_on(automaton, whole.start), false, whole.end - whole.start + 1);
    begin(automaton, automaton->subject->regex->backwards, whole.backwards, whole.backwards + size, at);
    for (;;) {
        *may_go_on(automaton, at) = automaton->arrived != NOWHERE;
        if (at == whole.start || !automaton->count) return;
        wchar_t c = __regex_read_backwards(automaton->subject, &at);
        advance(automaton, c, at);
    }
}

/* The last position up to its end at which a part can stop, among the marked ones if `is_followed`. */
static long longest(struct automaton *automaton, struct part part, bool is_followed) {
    long at = part.start, best = NOWHERE;
    begin(automaton, automaton->subject->regex->forwards, part.forwards, part.forwards + part.node->size, at);
    for (;;) {
        if (automaton->arrived != NOWHERE && (!is_followed || *may_go_on(automaton, at))) best = at;
        if (at == part.end || !automaton->count) return best;
        wchar_t c = read_forwards(automaton->subject, &at);
        advance(automaton, c, at);
    }
}

static void dissect(struct automaton *automaton, struct part part);

static void dissect_sequence(struct automaton *automaton, struct part whole) {
    int rest = whole.node->size;
    for (int i = 0; i < whole.node->count; i++) {
        struct part part = whole;
        part.node = child_of(automaton, whole.node, i);
        rest -= part.node->size;
        part.backwards += rest;
        bool has_choice = rest && part.node->size > 1;
        if (has_choice) mark_rest(automaton, whole, rest);
        if (rest) part.end = longest(automaton, part, has_choice);
        dissect(automaton, part);
        whole.start = part.end;
        whole.forwards += part.node->size;
    }
}

static void dissect_choice(struct automaton *automaton, struct part part) {
    const struct node *choice = part.node;
    for (int i = 0;; i++) {
        bool is_last = i == choice->count - 1;
        part.node = child_of(automaton, choice, i);
        part.forwards += !is_last;
        part.backwards += !is_last;
        if (is_last || longest(automaton, part, false) == part.end) return dissect(automaton, part);
        part.forwards += part.node->size + 1;
        part.backwards += part.node->size + 1;
    }
}

/* Where the last round of a loop begins. Only its groups are reported. */
static long last_round(struct automaton *automaton, struct part loop, struct part round) {
    mark_rest(automaton, loop, loop.node->size);
    *may_go_on(automaton, loop.end) = true;
    for (long end; (end = longest(automaton, round, true)) < loop.end;) round.start = end;
    return round.start;
}

static void dissect(struct automaton *automaton, struct part part) {
    const struct node *node = part.node;
    if (!node->last_group) return;
    if (node->kind == SEQUENCE) return dissect_sequence(automaton, part);
    if (node->kind == CHOICE) return dissect_choice(automaton, part);
    struct part inside = {child_of(automaton, node, 0), part.forwards + 1, part.backwards + 1, part.start, part.end};
    if (node->kind == GROUP) {
        for (int group = node->value; group <= node->last_group; group++) automaton->groups[group] = UNMATCHED;
        automaton->groups[node->value] = (regmatch_t){part.start, part.end};
    }
    if (node->kind == LOOP) inside.start = last_round(automaton, part, inside);
    /* Only a first iteration may be empty without need. */
    bool is_empty_option = node->kind == OPTION && part.start == part.end;
    if (is_empty_option && (node->value || longest(automaton, inside, false) == NOWHERE)) return;
    dissect(automaton, inside);
}

int __regex_simulate(const struct subject *subject, regmatch_t *groups, size_t wanted) {
    const struct node *root = &subject->regex->nodes[subject->regex->root];
    size_t states = root->size + 1;
    struct automaton automaton = {subject, .groups = groups};
    struct thread *memory = calloc(states, 2 * sizeof(struct thread) + sizeof(long) + 2 * sizeof(int));
    if (!memory) return REG_ESPACE;
    automaton.threads = memory;
    automaton.earlier = memory + states;
    automaton.visited = (long *)(memory + 2 * states);
    automaton.stack = (int *)(automaton.visited + states);

    regmatch_t match = groups[0] = search(&automaton, wanted == 0);
    int error = match.rm_so == NOWHERE ? REG_NOMATCH : 0;
    if (!error && wanted > 1 && root->last_group) {
        if (!(automaton.may_go_on = malloc(match.rm_eo - match.rm_so + 1))) error = REG_ESPACE;
        else dissect(&automaton, (struct part){root, 0, 0, match.rm_so, match.rm_eo});
        free(automaton.may_go_on);
    }
    free(memory);
    return error;
}
