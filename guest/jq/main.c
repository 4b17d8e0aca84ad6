/*
 * Runs the jq program on the standard input, and prints each result on a line. Its input is the array of the numbers
 * that are given.
 *
 *     jq [NUMBER...]
 */
#include "../workload.h"
#include <jq.h>

#define LONGEST_PROGRAM 65536

int main(int argc, char **argv) {
    static char program[LONGEST_PROGRAM + 1];
    if (fread(program, 1, sizeof program, stdin) > LONGEST_PROGRAM) errx(USAGE_ERROR, "the program is too long");
    jv input = jv_array();
    for (int i = 1; i < argc; i++) input = jv_array_append(input, jv_number(parse_count("NUMBER", argv[i])));
    jq_state *jq = jq_init();
    if (!jq || !jq_compile(jq, program)) errx(EXIT_FAILURE, "the program does not compile");

    capsweep_region_begin();
    jq_start(jq, input, 0);
    jv result;
    while (jv_is_valid(result = jq_next(jq))) {
        jv_dumpf(result, stdout, 0);
        putchar('\n');
    }
    capsweep_region_end();

    if (jv_invalid_has_msg(result)) errx(EXIT_FAILURE, "the program raised an error");
    jq_teardown(&jq);
    return 0;
}
