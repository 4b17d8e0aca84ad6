/* Matching with back references, by trying every path. Of the longest matches, the greediest gives the groups. */
#include "program.h"
#include <stdlib.h>

/* Paths can be exponentially many, so a search may take this many steps, and more for each place where it starts. */
#define STEPS 4000000L
#define STEPS_PER_START 10000L
#define NO_SLOT (-1)

/* Either a path to try, or the value to give back to a slot. */
struct entry {
    int slot, next;
    long value;
};

struct search {
    const struct subject *subject;
    /* The two ends of each group, and then for each loop's first instruction, where its round began. */
    long *slots;
    int first_round_slot;
    struct entry *trail;
    size_t depth, capacity;
    /* Negative once steps or memory have run out. */
    long steps_left;
};

static void remember(struct search *search, struct entry entry) {
    if (search->depth == search->capacity) {
        struct entry *larger = reallocarray(search->trail, 2 * search->capacity + 64, sizeof entry);
        if (!larger) {
            search->steps_left = -1;
            return;
        }
        search->trail = larger;
        search->capacity = 2 * search->capacity + 64;
    }
    search->trail[search->depth++] = entry;
}

static void store(struct search *search, int slot, long value) {
    remember(search, (struct entry){slot, .value = search->slots[slot]});
    search->slots[slot] = value;
}

static bool read_again(struct search *search, int group, long *at) {
    const struct subject *subject = search->subject;
    long from = search->slots[2 * group], end = search->slots[2 * group + 1];
    for (; from < end && !is_at_end(subject, *at); search->steps_left--) {
        wchar_t earlier = read_forwards(subject, &from), c = read_forwards(subject, at);
        if (c != earlier && !(subject->regex->flags & REG_ICASE && towlower(c) == towlower(earlier))) return false;
    }
    return end >= 0 && from == end;
}

/* Follows one path, and notes those that branch from it. Returns where it matched up to, or -1. */
static long follow(struct search *search, int next, long at) {
    const struct subject *subject = search->subject;
    const struct re_guts *regex = subject->regex;
    for (int goal = regex->nodes[regex->root].size; next < goal; search->steps_left--) {
        const struct instruction *instruction = &regex->forwards[next++];
        int value = instruction->value;
        bool goes_on = search->steps_left >= 0;
        switch (instruction->kind) {
        case ASSERTION: goes_on &= __regex_holds(subject, value, at); break;
        case BACK_REFERENCE: goes_on &= read_again(search, value, &at); break;
        case SAVE: store(search, value, at); break;
        case SPLIT: remember(search, (struct entry){NO_SLOT, value, at}); break;
        case JUMP: next = value; break;
        case BEGIN_ROUND: store(search, search->first_round_slot + next - 1, at); break;
        case END_ROUND:
            if (search->slots[search->first_round_slot + value] == at) break;
            remember(search, (struct entry){NO_SLOT, next, at});
            next = value;
            break;
        default: goes_on &= !is_at_end(subject, at) && __regex_accepts(regex, instruction, read_forwards(subject, &at));
        }
        if (!goes_on) return -1;
    }
    return at;
}

static void try_from(struct search *search, long start, regmatch_t *groups) {
    search->steps_left += STEPS_PER_START;
    remember(search, (struct entry){NO_SLOT, 0, start});
    while (search->depth && search->steps_left >= 0) {
        struct entry entry = search->trail[--search->depth];
        if (entry.slot != NO_SLOT) search->slots[entry.slot] = entry.value;
        long end = entry.slot == NO_SLOT ? follow(search, entry.next, entry.value) : -1;
        if (end <= groups[0].rm_eo) continue;
        groups[0] = (regmatch_t){start, end};
        for (int i = 1; i <= search->subject->regex->groups; i++) {
            groups[i] = (regmatch_t){search->slots[2 * i], search->slots[2 * i + 1]};
        }
        if (is_at_end(search->subject, end)) return;
    }
}

int __regex_backtrack(const struct subject *subject, regmatch_t *groups) {
    const struct re_guts *regex = subject->regex;
    struct search search = {subject, .first_round_slot = 2 * (regex->groups + 1), .steps_left = STEPS};
    if (!(search.slots = calloc(search.first_round_slot + regex->nodes[regex->root].size, sizeof(long)))) return REG_ESPACE;
    for (int i = 0; i < search.first_round_slot; i++) search.slots[i] = -1;
    for (long start = subject->start;; read_forwards(subject, &start)) {
        try_from(&search, start, groups);
        if (groups[0].rm_so >= 0 || search.steps_left < 0 || is_at_end(subject, start)) break;
    }
    free(search.slots);
    free(search.trail);
    return search.steps_left < 0 ? REG_ESPACE : groups[0].rm_so < 0 ? REG_NOMATCH : 0;
}
