/* Intrusive lists, with the names and fields of queue(3). */
#pragma once
#include <sys/_types.h>

/* Walks from `first`, by `next`. The safe form finds each successor before the body runs. */
#define __QUEUE_WALK(item, first, next) for ((item) = (first); (item); (item) = (next))
#define __QUEUE_WALK_SAFE(item, first, next, saved) for ((item) = (first); (item) && ((saved) = (next), 1); (item) = (saved))
#define __QUEUE_OR(item, otherwise) ((item) ? (item) : (otherwise))
#define __QUEUE_SWAP(a, b)          \
    do {                            \
        __typeof__(a) __held = (a); \
        (a) = (b);                  \
        (b) = __held;               \
    } while (0)
/* The element whose field `member` is at `link`. */
#define __QUEUE_OWNER(link, type, member) __containerof(link, struct type, member)

/* Singly linked lists */

#define SLIST_HEAD(name, type) struct name { struct type *slh_first; }
#define SLIST_HEAD_INITIALIZER(head) {NULL}
#define SLIST_ENTRY(type) struct { struct type *sle_next; }
#define SLIST_FIRST(head) ((head)->slh_first)
#define SLIST_NEXT(item, field) ((item)->field.sle_next)
#define SLIST_END(head) NULL
#define SLIST_EMPTY(head) (SLIST_FIRST(head) == NULL)
#define SLIST_INIT(head) ((void)(SLIST_FIRST(head) = NULL))
#define SLIST_FOREACH(item, head, field) __QUEUE_WALK(item, SLIST_FIRST(head), SLIST_NEXT(item, field))
#define SLIST_FOREACH_FROM(item, head, field) \
    __QUEUE_WALK(item, __QUEUE_OR(item, SLIST_FIRST(head)), SLIST_NEXT(item, field))
#define SLIST_FOREACH_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, SLIST_FIRST(head), SLIST_NEXT(item, field), saved)
#define SLIST_FOREACH_FROM_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, __QUEUE_OR(item, SLIST_FIRST(head)), SLIST_NEXT(item, field), saved)
#define SLIST_FOREACH_PREVPTR(item, link, head, field) \
    for ((link) = &SLIST_FIRST(head); ((item) = *(link)); (link) = &SLIST_NEXT(item, field))
#define __SLIST_INSERT_AT(link, item, field) \
    do {                                     \
        __typeof__(link) __link = (link);    \
        __typeof__(*__link) __new = (item);  \
        SLIST_NEXT(__new, field) = *__link;  \
        *__link = __new;                     \
    } while (0)
#define SLIST_INSERT_HEAD(head, item, field) __SLIST_INSERT_AT(&SLIST_FIRST(head), item, field)
#define SLIST_INSERT_AFTER(before, item, field) __SLIST_INSERT_AT(&SLIST_NEXT(before, field), item, field)
#define SLIST_REMOVE_PREVPTR(link, item, field) ((void)(*(link) = SLIST_NEXT(item, field)))
#define SLIST_REMOVE_HEAD(head, field) SLIST_REMOVE_PREVPTR(&SLIST_FIRST(head), SLIST_FIRST(head), field)
#define SLIST_REMOVE_AFTER(before, field) \
    SLIST_REMOVE_PREVPTR(&SLIST_NEXT(before, field), SLIST_NEXT(before, field), field)
#define SLIST_REMOVE(head, item, type, field)                           \
    do {                                                                \
        struct type **__link = &SLIST_FIRST(head);                      \
        while (*__link != (item)) __link = &SLIST_NEXT(*__link, field); \
        *__link = SLIST_NEXT(*__link, field);                           \
    } while (0)
#define SLIST_CONCAT(head, other, type, field)                \
    do {                                                      \
        struct type **__link = &SLIST_FIRST(head);            \
        while (*__link) __link = &SLIST_NEXT(*__link, field); \
        *__link = SLIST_FIRST(other);                         \
        SLIST_INIT(other);                                    \
    } while (0)
#define SLIST_SWAP(a, b, type) __QUEUE_SWAP(SLIST_FIRST(a), SLIST_FIRST(b))

/* Singly linked tail queues */

#define STAILQ_HEAD(name, type) struct name { struct type *stqh_first, **stqh_last; }
#define STAILQ_HEAD_INITIALIZER(head) {NULL, &(head).stqh_first}
#define STAILQ_ENTRY(type) struct { struct type *stqe_next __no_subobject_bounds; } __no_subobject_bounds
#define STAILQ_FIRST(head) ((head)->stqh_first)
#define STAILQ_NEXT(item, field) ((item)->field.stqe_next)
#define STAILQ_END(head) NULL
#define STAILQ_EMPTY(head) (STAILQ_FIRST(head) == NULL)
#define STAILQ_LAST(head, type, field) \
    (STAILQ_EMPTY(head) ? NULL : __QUEUE_OWNER((head)->stqh_last, type, field.stqe_next))
#define STAILQ_INIT(head) ((void)(*((head)->stqh_last = &STAILQ_FIRST(head)) = NULL))
#define STAILQ_FOREACH(item, head, field) __QUEUE_WALK(item, STAILQ_FIRST(head), STAILQ_NEXT(item, field))
#define STAILQ_FOREACH_FROM(item, head, field) \
    __QUEUE_WALK(item, __QUEUE_OR(item, STAILQ_FIRST(head)), STAILQ_NEXT(item, field))
#define STAILQ_FOREACH_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, STAILQ_FIRST(head), STAILQ_NEXT(item, field), saved)
#define STAILQ_FOREACH_FROM_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, __QUEUE_OR(item, STAILQ_FIRST(head)), STAILQ_NEXT(item, field), saved)
#define __STAILQ_INSERT_AT(head, link, item, field)                                                 \
    do {                                                                                            \
        __typeof__(link) __link = (link);                                                           \
        __typeof__(*__link) __new = (item);                                                         \
        if (!(STAILQ_NEXT(__new, field) = *__link)) (head)->stqh_last = &STAILQ_NEXT(__new, field); \
        *__link = __new;                                                                            \
    } while (0)
#define STAILQ_INSERT_HEAD(head, item, field) __STAILQ_INSERT_AT(head, &STAILQ_FIRST(head), item, field)
#define STAILQ_INSERT_TAIL(head, item, field) __STAILQ_INSERT_AT(head, (head)->stqh_last, item, field)
#define STAILQ_INSERT_AFTER(head, before, item, field) __STAILQ_INSERT_AT(head, &STAILQ_NEXT(before, field), item, field)
#define __STAILQ_REMOVE_AT(head, link, field)                                     \
    do {                                                                          \
        __typeof__(link) __link = (link);                                         \
        if (!(*__link = STAILQ_NEXT(*__link, field))) (head)->stqh_last = __link; \
    } while (0)
#define STAILQ_REMOVE_HEAD(head, field) __STAILQ_REMOVE_AT(head, &STAILQ_FIRST(head), field)
#define STAILQ_REMOVE_AFTER(head, before, field) __STAILQ_REMOVE_AT(head, &STAILQ_NEXT(before, field), field)
#define STAILQ_REMOVE(head, item, type, field)                              \
    do {                                                                    \
        struct type **__found = &STAILQ_FIRST(head);                        \
        while (*__found != (item)) __found = &STAILQ_NEXT(*__found, field); \
        __STAILQ_REMOVE_AT(head, __found, field);                           \
    } while (0)
#define STAILQ_CONCAT(head, other)                \
    do {                                          \
        if (STAILQ_EMPTY(other)) break;           \
        *(head)->stqh_last = STAILQ_FIRST(other); \
        (head)->stqh_last = (other)->stqh_last;   \
        STAILQ_INIT(other);                       \
    } while (0)
#define STAILQ_SWAP(a, b, type)                         \
    do {                                                \
        __QUEUE_SWAP(STAILQ_FIRST(a), STAILQ_FIRST(b)); \
        __QUEUE_SWAP((a)->stqh_last, (b)->stqh_last);   \
        if (STAILQ_EMPTY(a)) STAILQ_INIT(a);            \
        if (STAILQ_EMPTY(b)) STAILQ_INIT(b);            \
    } while (0)

/* Doubly linked lists. An element points back at the link that leads to it. */

#define LIST_HEAD(name, type) struct name { struct type *lh_first; }
#define LIST_HEAD_INITIALIZER(head) {NULL}
#define LIST_ENTRY(type) struct { struct type *le_next __no_subobject_bounds, **le_prev; } __no_subobject_bounds
#define LIST_FIRST(head) ((head)->lh_first)
#define LIST_NEXT(item, field) ((item)->field.le_next)
#define LIST_PREV(item, head, type, field) \
    ((item)->field.le_prev == &LIST_FIRST(head) ? NULL : __QUEUE_OWNER((item)->field.le_prev, type, field.le_next))
#define LIST_END(head) NULL
#define LIST_EMPTY(head) (LIST_FIRST(head) == NULL)
#define LIST_INIT(head) ((void)(LIST_FIRST(head) = NULL))
#define LIST_FOREACH(item, head, field) __QUEUE_WALK(item, LIST_FIRST(head), LIST_NEXT(item, field))
#define LIST_FOREACH_FROM(item, head, field) \
    __QUEUE_WALK(item, __QUEUE_OR(item, LIST_FIRST(head)), LIST_NEXT(item, field))
#define LIST_FOREACH_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, LIST_FIRST(head), LIST_NEXT(item, field), saved)
#define LIST_FOREACH_FROM_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, __QUEUE_OR(item, LIST_FIRST(head)), LIST_NEXT(item, field), saved)
/* Makes `link` lead to `item`, which may be null. */
#define __LIST_JOIN(link, item, field) ((void)((*(link) = (item)) && ((*(link))->field.le_prev = (link))))
#define __LIST_INSERT_AT(link, item, field)                    \
    do {                                                       \
        __typeof__(link) __link = (link);                      \
        __typeof__(*__link) __new = (item);                    \
        __LIST_JOIN(&LIST_NEXT(__new, field), *__link, field); \
        __LIST_JOIN(__link, __new, field);                     \
    } while (0)
#define LIST_INSERT_HEAD(head, item, field) __LIST_INSERT_AT(&LIST_FIRST(head), item, field)
#define LIST_INSERT_AFTER(before, item, field) __LIST_INSERT_AT(&LIST_NEXT(before, field), item, field)
#define LIST_INSERT_BEFORE(after, item, field) __LIST_INSERT_AT((after)->field.le_prev, item, field)
#define LIST_REMOVE(item, field)                                           \
    do {                                                                   \
        __typeof__(&*(item)) __old = (item);                               \
        __LIST_JOIN(__old->field.le_prev, LIST_NEXT(__old, field), field); \
    } while (0)
#define LIST_REMOVE_HEAD(head, field) LIST_REMOVE(LIST_FIRST(head), field)
#define LIST_REPLACE(old, item, field)       \
    do {                                     \
        LIST_INSERT_AFTER(old, item, field); \
        LIST_REMOVE(old, field);             \
    } while (0)
#define LIST_CONCAT(head, other, type, field)                \
    do {                                                     \
        struct type **__link = &LIST_FIRST(head);            \
        while (*__link) __link = &LIST_NEXT(*__link, field); \
        __LIST_JOIN(__link, LIST_FIRST(other), field);       \
        LIST_INIT(other);                                    \
    } while (0)
#define LIST_SWAP(a, b, type, field)                       \
    do {                                                   \
        struct type *__held = LIST_FIRST(a);               \
        __LIST_JOIN(&LIST_FIRST(a), LIST_FIRST(b), field); \
        __LIST_JOIN(&LIST_FIRST(b), __held, field);        \
    } while (0)

/* Tail queues. The head is laid out as an entry is, so that a walk backwards can treat it as one. */

#define TAILQ_HEAD(name, type) struct name { struct type *tqh_first __no_subobject_bounds, **tqh_last; }
#define TAILQ_HEAD_INITIALIZER(head) {NULL, &(head).tqh_first}
#define TAILQ_ENTRY(type) struct { struct type *tqe_next __no_subobject_bounds, **tqe_prev; } __no_subobject_bounds
#define TAILQ_FIRST(head) ((head)->tqh_first)
#define TAILQ_NEXT(item, field) ((item)->field.tqe_next)
#define TAILQ_LAST(head, name) (*((struct name *)(head)->tqh_last)->tqh_last)
#define TAILQ_PREV(item, name, field) (*((struct name *)(item)->field.tqe_prev)->tqh_last)
#define TAILQ_LAST_FAST(head, type, field) \
    (TAILQ_EMPTY(head) ? NULL : __QUEUE_OWNER((head)->tqh_last, type, field.tqe_next))
#define TAILQ_PREV_FAST(item, head, type, field) \
    ((item) == TAILQ_FIRST(head) ? NULL : __QUEUE_OWNER((item)->field.tqe_prev, type, field.tqe_next))
#define TAILQ_END(head) NULL
#define TAILQ_EMPTY(head) (TAILQ_FIRST(head) == NULL)
#define TAILQ_INIT(head) ((void)(*((head)->tqh_last = &TAILQ_FIRST(head)) = NULL))
#define TAILQ_FOREACH(item, head, field) __QUEUE_WALK(item, TAILQ_FIRST(head), TAILQ_NEXT(item, field))
#define TAILQ_FOREACH_FROM(item, head, field) \
    __QUEUE_WALK(item, __QUEUE_OR(item, TAILQ_FIRST(head)), TAILQ_NEXT(item, field))
#define TAILQ_FOREACH_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, TAILQ_FIRST(head), TAILQ_NEXT(item, field), saved)
#define TAILQ_FOREACH_FROM_SAFE(item, head, field, saved) \
    __QUEUE_WALK_SAFE(item, __QUEUE_OR(item, TAILQ_FIRST(head)), TAILQ_NEXT(item, field), saved)
#define TAILQ_FOREACH_REVERSE(item, head, name, field) \
    __QUEUE_WALK(item, TAILQ_LAST(head, name), TAILQ_PREV(item, name, field))
#define TAILQ_FOREACH_REVERSE_FROM(item, head, name, field) \
    __QUEUE_WALK(item, __QUEUE_OR(item, TAILQ_LAST(head, name)), TAILQ_PREV(item, name, field))
#define TAILQ_FOREACH_REVERSE_SAFE(item, head, name, field, saved) \
    __QUEUE_WALK_SAFE(item, TAILQ_LAST(head, name), TAILQ_PREV(item, name, field), saved)
#define TAILQ_FOREACH_REVERSE_FROM_SAFE(item, head, name, field, saved) \
    __QUEUE_WALK_SAFE(item, __QUEUE_OR(item, TAILQ_LAST(head, name)), TAILQ_PREV(item, name, field), saved)
/* Makes `link` lead to `item`, or be the queue's last if that is null. */
#define __TAILQ_JOIN(head, link, item, field) \
    ((void)(*((*(link) = (item)) ? &(*(link))->field.tqe_prev : &(head)->tqh_last) = (link)))
#define __TAILQ_INSERT_AT(head, link, item, field)                     \
    do {                                                               \
        __typeof__(link) __link = (link);                              \
        __typeof__(*__link) __new = (item);                            \
        __TAILQ_JOIN(head, &TAILQ_NEXT(__new, field), *__link, field); \
        (*__link = __new)->field.tqe_prev = __link;                    \
    } while (0)
#define TAILQ_INSERT_HEAD(head, item, field) __TAILQ_INSERT_AT(head, &TAILQ_FIRST(head), item, field)
#define TAILQ_INSERT_TAIL(head, item, field) __TAILQ_INSERT_AT(head, (head)->tqh_last, item, field)
#define TAILQ_INSERT_AFTER(head, before, item, field) __TAILQ_INSERT_AT(head, &TAILQ_NEXT(before, field), item, field)
#define TAILQ_INSERT_BEFORE(after, item, field)                           \
    do {                                                                  \
        __typeof__(&*(item)) __new = (item), __after = (after);           \
        *(__new->field.tqe_prev = __after->field.tqe_prev) = __new;       \
        *(__after->field.tqe_prev = &TAILQ_NEXT(__new, field)) = __after; \
    } while (0)
#define TAILQ_REMOVE(head, item, field)                                             \
    do {                                                                            \
        __typeof__(&*(item)) __old = (item);                                        \
        __TAILQ_JOIN(head, __old->field.tqe_prev, TAILQ_NEXT(__old, field), field); \
    } while (0)
#define TAILQ_REMOVE_HEAD(head, field) TAILQ_REMOVE(head, TAILQ_FIRST(head), field)
#define TAILQ_REPLACE(head, old, item, field)       \
    do {                                            \
        TAILQ_INSERT_AFTER(head, old, item, field); \
        TAILQ_REMOVE(head, old, field);             \
    } while (0)
#define TAILQ_CONCAT(head, other, field)                                             \
    do {                                                                             \
        if (TAILQ_EMPTY(other)) break;                                               \
        (*(head)->tqh_last = TAILQ_FIRST(other))->field.tqe_prev = (head)->tqh_last; \
        (head)->tqh_last = (other)->tqh_last;                                        \
        TAILQ_INIT(other);                                                           \
    } while (0)
#define TAILQ_SWAP(a, b, type, field)                            \
    do {                                                         \
        struct type *__first = TAILQ_FIRST(a);                   \
        __QUEUE_SWAP((a)->tqh_last, (b)->tqh_last);              \
        __TAILQ_JOIN(a, &TAILQ_FIRST(a), TAILQ_FIRST(b), field); \
        __TAILQ_JOIN(b, &TAILQ_FIRST(b), __first, field);        \
    } while (0)
