/* unwritten HOW: reads a part of a block that it has or has not written. */
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    volatile char *block = strstr(argv[1], "calloc") ? calloc(1, 100) : malloc(100);
    block[0] = 0;
    if (strstr(argv[1], "realloc")) block = realloc((char *)block, 1000);
    return block[strstr(argv[1], "unwritten") ? 64 : 0];
}
