// usual: 50000
// Parses a command line in which options and operands alternate.
#include <assert.h>
#include <getopt.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    char **arguments = calloc(2 * count + 1, sizeof *arguments);
    for (long i = 0; i < 2 * count; i++) arguments[i] = i % 2 ? "-v" : "file";
    while (getopt_long(2 * count, arguments, "v", (struct option[]){{0}}, NULL) == 'v') continue;
    assert(optind == count + 1);
}
