/* Intrusive search trees, with the names of tree(3). In both kinds, side 0 is the left and side 1 the right. */
#pragma once
#include <sys/queue.h>

/* Splay trees */

#define SPLAY_HEAD(name, type) struct name { struct type *sph_root; }
#define SPLAY_INITIALIZER(head) {NULL}
#define SPLAY_ENTRY(type) struct { struct type *spe_child[2]; }
#define SPLAY_ROOT(head) ((head)->sph_root)
#define SPLAY_LEFT(item, field) ((item)->field.spe_child[0])
#define SPLAY_RIGHT(item, field) ((item)->field.spe_child[1])
#define SPLAY_EMPTY(head) (SPLAY_ROOT(head) == NULL)
#define SPLAY_INIT(head) ((void)(SPLAY_ROOT(head) = NULL))
#define SPLAY_INSERT(name, head, item) name##_SPLAY_INSERT(head, item)
#define SPLAY_REMOVE(name, head, item) name##_SPLAY_REMOVE(head, item)
#define SPLAY_FIND(name, head, key) name##_SPLAY_FIND(head, key)
#define SPLAY_NEXT(name, head, item) name##_SPLAY_NEXT(head, item)
#define SPLAY_MIN(name, head) name##_SPLAY_END(head, 0)
#define SPLAY_MAX(name, head) name##_SPLAY_END(head, 1)
#define SPLAY_FOREACH(item, name, head) __QUEUE_WALK(item, SPLAY_MIN(name, head), SPLAY_NEXT(name, head, item))

#define SPLAY_PROTOTYPE(name, type, field, compare)                 \
    struct type *name##_SPLAY_INSERT(struct name *, struct type *); \
    struct type *name##_SPLAY_REMOVE(struct name *, struct type *); \
    struct type *name##_SPLAY_FIND(struct name *, struct type *);   \
    struct type *name##_SPLAY_NEXT(struct name *, struct type *);   \
    struct type *name##_SPLAY_END(struct name *, int);

#define SPLAY_GENERATE(name, type, field, compare)                                                                   \
    /* Brings `key` or a neighbour of it to the root, and says how `key` compares with that. */                      \
    static long name##_SPLAY(struct name *__head, struct type *__key) {                                              \
        struct type *__at = __head->sph_root, *__passed[2] = {NULL, NULL};                                           \
        struct type **__ends[2] = {&__passed[0], &__passed[1]};                                                      \
        long __order;                                                                                                \
        while ((__order = compare(__key, __at)) != 0 && __at->field.spe_child[__order > 0]) {                        \
            int __side = __order > 0;                                                                                \
            struct type *__next = __at->field.spe_child[__side];                                                     \
            long __then = compare(__key, __next);                                                                    \
            if (__then != 0 && (__then > 0) == __side) {                                                             \
                __at->field.spe_child[__side] = __next->field.spe_child[!__side];                                    \
                __next->field.spe_child[!__side] = __at;                                                             \
                __at = __next;                                                                                       \
                if (!(__next = __at->field.spe_child[__side])) break;                                                \
            }                                                                                                        \
            *__ends[!__side] = __at;                                                                                 \
            __ends[!__side] = &__at->field.spe_child[__side];                                                        \
            __at = __next;                                                                                           \
        }                                                                                                            \
        *__ends[0] = SPLAY_LEFT(__at, field);                                                                        \
        *__ends[1] = SPLAY_RIGHT(__at, field);                                                                       \
        SPLAY_LEFT(__at, field) = __passed[0];                                                                       \
        SPLAY_RIGHT(__at, field) = __passed[1];                                                                      \
        __head->sph_root = __at;                                                                                     \
        return __order;                                                                                              \
    }                                                                                                                \
    struct type *name##_SPLAY_FIND(struct name *__head, struct type *__key) {                                        \
        return __head->sph_root && name##_SPLAY(__head, __key) == 0 ? __head->sph_root : NULL;                       \
    }                                                                                                                \
    struct type *name##_SPLAY_INSERT(struct name *__head, struct type *__new) {                                      \
        long __order = __head->sph_root ? name##_SPLAY(__head, __new) : 1;                                           \
        struct type *__root = __head->sph_root;                                                                      \
        if (__order == 0) return __root;                                                                             \
        __new->field.spe_child[__order < 0] = __root;                                                                \
        __new->field.spe_child[__order > 0] = __root ? __root->field.spe_child[__order > 0] : NULL;                  \
        if (__root) __root->field.spe_child[__order > 0] = NULL;                                                     \
        __head->sph_root = __new;                                                                                    \
        return NULL;                                                                                                 \
    }                                                                                                                \
    struct type *name##_SPLAY_REMOVE(struct name *__head, struct type *__key) {                                      \
        struct type *__old = name##_SPLAY_FIND(__head, __key);                                                       \
        if (!__old) return NULL;                                                                                     \
        if ((__head->sph_root = SPLAY_LEFT(__old, field))) name##_SPLAY(__head, __key);                              \
        *(__head->sph_root ? &SPLAY_RIGHT(__head->sph_root, field) : &__head->sph_root) = SPLAY_RIGHT(__old, field); \
        return __key;                                                                                                \
    }                                                                                                                \
    struct type *name##_SPLAY_NEXT(struct name *__head, struct type *__at) {                                         \
        name##_SPLAY(__head, __at);                                                                                  \
        __at = SPLAY_RIGHT(__at, field);                                                                             \
        while (__at && SPLAY_LEFT(__at, field)) __at = SPLAY_LEFT(__at, field);                                      \
        return __at;                                                                                                 \
    }                                                                                                                \
    struct type *name##_SPLAY_END(struct name *__head, int __side) {                                                 \
        struct type *__at = __head->sph_root;                                                                        \
        while (__at && __at->field.spe_child[__side]) __at = __at->field.spe_child[__side];                          \
        return __at ? name##_SPLAY_FIND(__head, __at) : NULL;                                                        \
    }

/* Rank-balanced trees. These keep the stricter balance of AVL trees. */

#define RB_HEAD(name, type) struct name { struct type *rbh_root; }
#define RB_INITIALIZER(head) {NULL}
#define RB_ENTRY(type) struct { struct type *rbe_child[2], *rbe_parent; int rbe_height; }
#define RB_ROOT(head) ((head)->rbh_root)
#define RB_LEFT(item, field) ((item)->field.rbe_child[0])
#define RB_RIGHT(item, field) ((item)->field.rbe_child[1])
#define RB_PARENT(item, field) ((item)->field.rbe_parent)
#define RB_EMPTY(head) (RB_ROOT(head) == NULL)
#define RB_INIT(head) ((void)(RB_ROOT(head) = NULL))
#define RB_INSERT(name, head, item) name##_RB_INSERT(head, item)
#define RB_INSERT_NEXT(name, head, at, item) name##_RB_INSERT_BESIDE(head, at, 1, item)
#define RB_INSERT_PREV(name, head, at, item) name##_RB_INSERT_BESIDE(head, at, 0, item)
#define RB_REMOVE(name, head, item) name##_RB_REMOVE(head, item)
#define RB_REINSERT(name, head, item) RB_INSERT(name, head, RB_REMOVE(name, head, item))
#define RB_FIND(name, head, key) name##_RB_SEARCH(head, key, 0)
#define RB_NFIND(name, head, key) name##_RB_SEARCH(head, key, 1)
#define RB_NEXT(name, head, item) name##_RB_STEP(item, 1)
#define RB_PREV(name, head, item) name##_RB_STEP(item, 0)
#define RB_MIN(name, head) name##_RB_END(RB_ROOT(head), 0)
#define RB_MAX(name, head) name##_RB_END(RB_ROOT(head), 1)
#define RB_FOREACH(item, name, head) __QUEUE_WALK(item, RB_MIN(name, head), name##_RB_STEP(item, 1))
#define RB_FOREACH_FROM(item, name, from) __QUEUE_WALK_SAFE(item, from, name##_RB_STEP(item, 1), from)
#define RB_FOREACH_SAFE(item, name, head, saved) \
    __QUEUE_WALK_SAFE(item, RB_MIN(name, head), name##_RB_STEP(item, 1), saved)
#define RB_FOREACH_REVERSE(item, name, head) __QUEUE_WALK(item, RB_MAX(name, head), name##_RB_STEP(item, 0))
#define RB_FOREACH_REVERSE_FROM(item, name, from) __QUEUE_WALK_SAFE(item, from, name##_RB_STEP(item, 0), from)
#define RB_FOREACH_REVERSE_SAFE(item, name, head, saved) \
    __QUEUE_WALK_SAFE(item, RB_MAX(name, head), name##_RB_STEP(item, 0), saved)

/* A program may define either, to hear of each element whose subtree has changed, from the bottom up. */
#if defined(RB_AUGMENT_CHECK) && !defined(RB_AUGMENT)
#define RB_AUGMENT(item) (void)RB_AUGMENT_CHECK(item)
#elif !defined(RB_AUGMENT)
#define RB_AUGMENT(item) (void)0
#endif

#define RB_PROTOTYPE(name, type, field, compare) __RB_PROTOTYPE(name, type, )
#define RB_PROTOTYPE_STATIC(name, type, field, compare) __RB_PROTOTYPE(name, type, static __unused)
#define RB_GENERATE(name, type, field, compare) __RB_GENERATE(name, type, field, compare, )
#define RB_GENERATE_STATIC(name, type, field, compare) __RB_GENERATE(name, type, field, compare, static __unused)

#define __RB_PROTOTYPE(name, type, linkage)                                                         \
    linkage struct type *name##_RB_END(struct type *, int);                                         \
    linkage struct type *name##_RB_STEP(struct type *, int);                                        \
    linkage struct type *name##_RB_SEARCH(struct name *, struct type *, int);                       \
    linkage struct type *name##_RB_INSERT_BESIDE(struct name *, struct type *, int, struct type *); \
    linkage struct type *name##_RB_INSERT(struct name *, struct type *);                            \
    linkage struct type *name##_RB_REMOVE(struct name *, struct type *);

#define __RB_HEIGHT(item, field) ((item) ? (item)->field.rbe_height : 0)
/* How much taller the right subtree is. */
#define __RB_TILT(item, field) (__RB_HEIGHT(RB_RIGHT(item, field), field) - __RB_HEIGHT(RB_LEFT(item, field), field))

#define __RB_GENERATE(name, type, field, compare, linkage)                                                        \
    static void name##_RB_ADOPT(struct type *__parent, int __side, struct type *__child) {                        \
        if ((__parent->field.rbe_child[__side] = __child)) RB_PARENT(__child, field) = __parent;                  \
    }                                                                                                             \
    /* Hangs `new`, which may be null, where `old` hangs. */                                                      \
    static void name##_RB_SUPPLANT(struct name *__head, struct type *__old, struct type *__new) {                 \
        struct type *__parent = RB_PARENT(__old, field);                                                          \
        if (__parent) name##_RB_ADOPT(__parent, RB_RIGHT(__parent, field) == __old, __new);                       \
        else if ((__head->rbh_root = __new)) RB_PARENT(__new, field) = NULL;                                      \
    }                                                                                                             \
    static void name##_RB_MEASURE(struct type *__at) {                                                            \
        __at->field.rbe_height = 1 + __RB_HEIGHT(__at->field.rbe_child[__RB_TILT(__at, field) > 0], field);       \
        RB_AUGMENT(__at);                                                                                         \
    }                                                                                                             \
    /* Puts the child on `side` in its parent's place, and returns it. */                                         \
    static struct type *name##_RB_RAISE(struct name *__head, struct type *__at, int __side) {                     \
        struct type *__child = __at->field.rbe_child[__side];                                                     \
        name##_RB_SUPPLANT(__head, __at, __child);                                                                \
        name##_RB_ADOPT(__at, __side, __child->field.rbe_child[!__side]);                                         \
        name##_RB_ADOPT(__child, !__side, __at);                                                                  \
        name##_RB_MEASURE(__at);                                                                                  \
        name##_RB_MEASURE(__child);                                                                               \
        return __child;                                                                                           \
    }                                                                                                             \
    static void name##_RB_BALANCE(struct name *__head, struct type *__at) {                                       \
        for (; __at; __at = RB_PARENT(__at, field)) {                                                             \
            int __tilt = __RB_TILT(__at, field), __side = __tilt > 0;                                             \
            struct type *__taller = __at->field.rbe_child[__side];                                                \
            if (__tilt >= -1 && __tilt <= 1) {                                                                    \
                name##_RB_MEASURE(__at);                                                                          \
                continue;                                                                                         \
            }                                                                                                     \
            if (__RB_TILT(__taller, field) * __tilt < 0) name##_RB_RAISE(__head, __taller, !__side);              \
            __at = name##_RB_RAISE(__head, __at, __side);                                                         \
        }                                                                                                         \
    }                                                                                                             \
    linkage struct type *name##_RB_END(struct type *__at, int __side) {                                           \
        while (__at && __at->field.rbe_child[__side]) __at = __at->field.rbe_child[__side];                       \
        return __at;                                                                                              \
    }                                                                                                             \
    linkage struct type *name##_RB_STEP(struct type *__at, int __side) {                                          \
        struct type *__parent;                                                                                    \
        if (__at->field.rbe_child[__side]) return name##_RB_END(__at->field.rbe_child[__side], !__side);          \
        while ((__parent = RB_PARENT(__at, field)) && __parent->field.rbe_child[__side] == __at) __at = __parent; \
        return __parent;                                                                                          \
    }                                                                                                             \
    linkage struct type *name##_RB_SEARCH(struct name *__head, struct type *__key, int __or_greater) {            \
        struct type *__at = __head->rbh_root, *__greater = NULL;                                                  \
        long __order;                                                                                             \
        for (; __at && (__order = compare(__key, __at)) != 0; __at = __at->field.rbe_child[__order > 0]) {        \
            if (__order < 0 && __or_greater) __greater = __at;                                                    \
        }                                                                                                         \
        return __at ? __at : __greater;                                                                           \
    }                                                                                                             \
    linkage struct type *name##_RB_INSERT_BESIDE(struct name *__head, struct type *__at, int __side,              \
                                                 struct type *__new) {                                            \
        RB_LEFT(__new, field) = RB_RIGHT(__new, field) = RB_PARENT(__new, field) = NULL;                          \
        if (!__at) __head->rbh_root = __new;                                                                      \
        else if (!__at->field.rbe_child[__side]) name##_RB_ADOPT(__at, __side, __new);                            \
        else name##_RB_ADOPT(name##_RB_STEP(__at, __side), !__side, __new);                                       \
        name##_RB_BALANCE(__head, __new);                                                                         \
        return NULL;                                                                                              \
    }                                                                                                             \
    linkage struct type *name##_RB_INSERT(struct name *__head, struct type *__new) {                              \
        struct type *__at, *__parent = NULL;                                                                      \
        long __order = 0;                                                                                         \
        for (__at = __head->rbh_root; __at; __at = __at->field.rbe_child[__order > 0]) {                          \
            if ((__order = compare(__new, __at)) == 0) return __at;                                               \
            __parent = __at;                                                                                      \
        }                                                                                                         \
        return name##_RB_INSERT_BESIDE(__head, __parent, __order > 0, __new);                                     \
    }                                                                                                             \
    linkage struct type *name##_RB_REMOVE(struct name *__head, struct type *__old) {                              \
        /* An element with two children gives its place to its successor, which has one at most. */               \
        struct type *__heir = RB_LEFT(__old, field) && RB_RIGHT(__old, field) ? name##_RB_STEP(__old, 1) : __old; \
        struct type *__lowest = RB_PARENT(__heir, field);                                                         \
        name##_RB_SUPPLANT(__head, __heir, __heir->field.rbe_child[!RB_LEFT(__heir, field)]);                     \
        if (__heir != __old) {                                                                                    \
            name##_RB_SUPPLANT(__head, __old, __heir);                                                            \
            name##_RB_ADOPT(__heir, 0, RB_LEFT(__old, field));                                                    \
            name##_RB_ADOPT(__heir, 1, RB_RIGHT(__old, field));                                                   \
        }                                                                                                         \
        name##_RB_BALANCE(__head, __lowest == __old ? __heir : __lowest);                                         \
        return __old;                                                                                             \
    }
