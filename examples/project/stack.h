/* A stack of strings, built as a shared library. */
#pragma once

struct stack;

/* Each returns the new top. A stack that is empty is a null pointer. */
struct stack *stack_push(struct stack *top, const char *text);
struct stack *stack_pop(struct stack *top);

/* It is valid until that entry is popped. */
const char *stack_text(const struct stack *top);
