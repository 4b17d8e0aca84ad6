#include "lending.h"
#include <errno.h>
#include <sys/uio.h>

static struct node *kept;

static uintptr_t serve(long method, uintptr_t first, uintptr_t second, uintptr_t c, uintptr_t d, uintptr_t e) {
    if (method == READ_KEPT) return kept->value;
    if (method == WRITE_BY_SYSTEM_CALL) return readv(second, (struct iovec *)first, 1) < 0 ? errno : 0;
    if (method == CALL) return compartment_call((compartment_t *)first, &c, READ, second) ? -1 : c;

    struct node *last = (struct node *)first;
    while (last->next) last = last->next;
    if (method == WRITE) last->value++;
    if (method == KEEP) kept = last;
    return method == RETURN ? (uintptr_t)last : last->value;
}

COMPARTMENT_ENTRY(serve)
