#include "stack.h"
#include <stdlib.h>
#include <string.h>

struct stack {
    struct stack *below;
    char text[];
};

struct stack *stack_push(struct stack *top, const char *text) {
    struct stack *entry = malloc(sizeof *entry + strlen(text) + 1);
    if (!entry) abort();
    entry->below = top;
    strcpy(entry->text, text);
    return entry;
}

struct stack *stack_pop(struct stack *top) {
    struct stack *below = top->below;
    free(top);
    return below;
}

const char *stack_text(const struct stack *top) { return top->text; }
