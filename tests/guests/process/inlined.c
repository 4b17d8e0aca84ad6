/* Allocates, frees and faults inside functions that an optimiser inlines. */
#include <stdlib.h>

static short *make(void) {
    return malloc(6); /* allocation */
}

static void drop(short *cell) {
    free(cell); /* free */
}

static int peek(const short *cell) {
    return cell[1]; /* read */
}

static void poke(short *cell) {
    *(long *)cell = 1; /* write */
}

static int use(short *cell, int writes) {
    if (writes) poke(cell); /* call of poke */
    drop(cell); /* call of drop */
    return peek(cell); /* call of peek */
}

int main(int argc, char **argv) {
    short *cell = make(); /* call of make */
    return use(cell, argc > 1); /* call of use */
}
