// usual: 20000
// Reads many numbers from one text, and from one wide text.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

int main(int argc, char **argv) {
    long length = 2 * atol(argv[1]);
    char *text = calloc(length + 1, sizeof *text);
    wchar_t *wide = calloc(length + 1, sizeof *wide);
    for (long i = 0; i < length; i++) wide[i] = text[i] = i % 2 ? '7' : ' ';
    for (int value, used; *text; text += used) assert(sscanf(text, "%d%n", &value, &used) == 1);
    while (*wide) assert(wcstol(wide, &wide, 10) == 7);
}
