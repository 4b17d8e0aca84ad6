/* With KEEP_TEXT in the environment this test uses a string after it is freed, which --find-bugs stops. */
#include "stack.h"
#include <stdlib.h>
#include <string.h>

_Static_assert(POINTER_BYTES == sizeof(void *), "the build system measured a pointer wrongly");

int main(void) {
    struct stack *top = stack_push(stack_push(NULL, "first"), "second");
    const char *text = stack_text(top);
    top = stack_pop(top);
    if (getenv("KEEP_TEXT")) return strcmp(text, "second") != 0;
    return strcmp(stack_text(top), "first") != 0 || stack_pop(top) != NULL;
}
