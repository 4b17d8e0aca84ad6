/* Command-line options. As on FreeBSD, getopt stops at the first operand, and getopt_long moves operands to the end. */
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

char *optarg;
int optind = 1, opterr = 1, optopt, optreset;

/* What to do with an argument that is not an option. */
enum ordering { STOP, PERMUTE, RETURN_IN_ORDER };

/* What is left of a group such as -abc. */
static char *group;

/*
 * The operands that have been passed over, in runs with options between them. Runs are merged as the digits of a
 * binary counter carry, so n arguments are put in order in n log n steps, without the heap.
 */
static struct run {
    int start, end, merges;
} runs[CHAR_BIT * sizeof(int)];
static int run_count;

static void reverse(char **argv, int start, int end) {
    for (end--; start < end; start++, end--) {
        char *first = argv[start];
        argv[start] = argv[end];
        argv[end] = first;
    }
}

/* Moves a run past the options that follow it, so that it ends at `end`. */
static void move_run(char *const *argv, struct run *run, int end) {
    if (run->end == end) return;
    reverse((char **)argv, run->start, run->end);
    reverse((char **)argv, run->end, end);
    reverse((char **)argv, run->start, end);
    run->start += end - run->end;
    run->end = end;
}

static void merge_last_runs(char *const *argv) {
    struct run *last = &runs[--run_count], *earlier = last - 1;
    move_run(argv, earlier, last->start);
    earlier->end = last->end;
    earlier->merges++;
}

static bool is_operand(const char *argument) { return argument[0] != '-' || !argument[1]; }

static void pass_operands(int argc, char *const *argv) {
    int start = optind;
    while (optind < argc && argv[optind] && is_operand(argv[optind])) optind++;
    if (optind == start) return;
    runs[run_count++] = (struct run){start, optind, 0};
    while (run_count > 1 && runs[run_count - 1].merges == runs[run_count - 2].merges) merge_last_runs(argv);
}

/* Ends the options, with `optind` at the first operand. */
static int finish(char *const *argv) {
    if (run_count == 0) return -1;
    while (run_count > 1) merge_last_runs(argv);
    move_run(argv, &runs[0], optind);
    optind = runs[0].start;
    run_count = 0;
    return -1;
}

static int complain(const char *letters, int result, const char *problem, const char *name, int length) {
    if (*letters == ':') return result;
    if (opterr) warnx("%s -- %.*s", problem, length, name);
    return '?';
}

static bool act_alike(const struct option *a, const struct option *b) {
    return a->has_arg == b->has_arg && a->flag == b->flag && a->val == b->val;
}

static int parse_long(int argc, char *const *argv, const char *letters, const struct option *options, int *index) {
    char *name = argv[optind++] + 2;
    size_t length = strcspn(name, "=");
    const struct option *found = NULL;
    int matches = 0;
    for (const struct option *option = options; option->name; option++) {
        if (strncmp(option->name, name, length) != 0) continue;
        if (!option->name[length]) {
            found = option;
            matches = 1;
            break;
        }
        matches += !found || !act_alike(found, option);
        if (!found) found = option;
    }
    optopt = matches == 1 && !found->flag ? found->val : 0;
    if (matches != 1) return complain(letters, '?', matches ? "ambiguous option" : "unrecognized option", name, length);
    if (name[length]) {
        if (found->has_arg == no_argument) return complain(letters, '?', "option takes no argument", name, length);
        optarg = name + length + 1;
    } else if (found->has_arg == required_argument) {
        if (optind >= argc) return complain(letters, ':', "option requires an argument", name, length);
        optarg = argv[optind++];
    }
    if (index) *index = found - options;
    if (!found->flag) return found->val;
    *found->flag = found->val;
    return 0;
}

static int next_option(int argc, char *const *argv, const char *letters, const struct option *options, int *index,
                       enum ordering ordering) {
    /* A program may also start again by setting `optind` back. */
    if (optind == 0 || optreset || (run_count && optind < runs[run_count - 1].end)) {
        optind += optind == 0;
        optreset = run_count = 0;
        group = NULL;
    }
    letters += *letters == '+' || *letters == '-';
    optarg = NULL;
    if (!group) {
        if (ordering == PERMUTE) pass_operands(argc, argv);
        char *argument = optind < argc ? argv[optind] : NULL;
        if (!argument) return finish(argv);
        if (is_operand(argument)) {
            if (ordering == STOP) return -1;
            optarg = argv[optind++];
            return 1;
        }
        if (strcmp(argument, "--") == 0) return optind++, finish(argv);
        if (argument[1] == '-' && options) return parse_long(argc, argv, letters, options, index);
        group = argument + 1;
    }

    char *letter = group++;
    const char *known = *letter == ':' ? NULL : strchr(letters, *letter);
    bool takes_argument = known && known[1] == ':';
    optopt = (unsigned char)*letter;
    if (takes_argument && *group) optarg = group;
    if (takes_argument || !*group) group = NULL, optind++;
    if (!known) return complain(letters, '?', "illegal option", letter, 1);
    if (takes_argument && !optarg && known[2] != ':') {
        if (optind >= argc) return complain(letters, ':', "option requires an argument", letter, 1);
        optarg = argv[optind++];
    }
    return optopt;
}

int getopt(int argc, char *const *argv, const char *letters) {
    return next_option(argc, argv, letters, NULL, NULL, STOP);
}

int getopt_long(int argc, char *const *argv, const char *letters, const struct option *options, int *index) {
    enum ordering ordering = PERMUTE;
    if (*letters == '-') ordering = RETURN_IN_ORDER;
    else if (*letters == '+' || getenv("POSIXLY_CORRECT")) ordering = STOP;
    return next_option(argc, argv, letters, options, index, ordering);
}
