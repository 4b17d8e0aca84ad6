/* Has variables of every kind for gdb to print, at each call of `probe`. */
#include <stdint.h>
#include <stdlib.h>

enum colour { RED, GREEN = 5, BLUE };
typedef struct node {
    int value;
    struct node *next;
    const char *name;
    enum colour colour;
    unsigned low : 3;
    int high : 7;
    union { float real; uint32_t bits; };
} node;
struct pair { int first; long second; };

const char *names[] = {"zero", "one", "two"};
short grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
uintptr_t handles[2] = {11, 22};
_Thread_local int own = 77;
volatile long sink;

__attribute__((noinline)) void probe(void) { sink += own + grid[1][1] + handles[1]; }

__attribute__((noinline)) long by_value(node copy, double scale, int count) {
    static int calls = 40;
    int lengths[count];
    for (int i = 0; i < count; i++) lengths[i] = i * i;
    calls++;
    probe();
    return copy.value * scale + lengths[count - 1] + count;
}

static inline int sum(const node *list, int start) {
    int total = start;
    for (const node *p = list; p; p = p->next) {
        int total_before = total;
        total += p->value;
        probe();
        sink = total_before;
    }
    return total;
}

int main(int argc, char **argv) {
    node *last = calloc(1, sizeof *last);
    node first = {3, last, names[argc], BLUE, 5, -9, {1.5f}};
    struct pair pair = {argc, 1L << 40};
    int shadowed = 1;
    last->value = 4;
    probe();
    {
        int shadowed = argc + 1;
        probe();
        sink = shadowed;
    }
    int result = sum(&first, 10 * argc);
    result += by_value(first, 2.5, argc + 2);
    free(last);
    probe();
    return result + pair.first + shadowed + !argv[argc];
}
