// usual: 10000
// Sets, reads and removes many environment variables.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static const char *name(long number) {
    static char text[32];
    sprintf(text, "V%ld", number);
    return text;
}

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    for (long i = 0; i < count; i++) assert(setenv(name(i), "value", 0) == 0);
    for (long i = 0; i < count; i++) assert(getenv(name(i)) && unsetenv(name(i)) == 0);
}
