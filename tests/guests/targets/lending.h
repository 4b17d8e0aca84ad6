#pragma once
#include <compartment.h>

struct node {
    struct node *next;
    long value;
};

/* Each works on the last node of the list that it is given. */
enum method { READ, WRITE, KEEP, RETURN, READ_KEPT, WRITE_BY_SYSTEM_CALL, CALL };
