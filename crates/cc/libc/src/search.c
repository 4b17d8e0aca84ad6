/* The tables, lists and trees of <search.h>. */
#include "internal.h"
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef int comparison(const void *, const void *);

/* Hash tables. They grow as needed, and an entry never moves. */

struct chained {
    ENTRY entry;
    struct chained *next;
};

struct __hsearch {
    struct chained **buckets;
    size_t count, capacity;
};

static struct hsearch_data shared_table;

static struct chained **bucket_of(const struct __hsearch *table, const char *key) {
    enum { FNV_PRIME = 16777619 };
    unsigned hash = 0;
    while (*key) hash = (hash ^ *key++) * FNV_PRIME;
    return &table->buckets[hash % table->capacity];
}

static void link_entry(struct __hsearch *table, struct chained *entry) {
    struct chained **bucket = bucket_of(table, entry->entry.key);
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(struct __hsearch *table) {
    struct __hsearch larger = {calloc(2 * table->capacity + 1, sizeof(void *)), table->count, 2 * table->capacity + 1};
    if (!larger.buckets) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        for (struct chained *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&larger, entry);
        }
    }
    free(table->buckets);
    *table = larger;
    return true;
}

int hcreate_r(size_t expected, struct hsearch_data *data) { return (data->__hsearch = calloc(1, sizeof(struct __hsearch))) != NULL; }

int hsearch_r(ENTRY wanted, ACTION action, ENTRY **result, struct hsearch_data *data) {
    struct __hsearch *table = data->__hsearch;
    struct chained *entry = table->count ? *bucket_of(table, wanted.key) : NULL;
    while (entry && strcmp(entry->entry.key, wanted.key) != 0) entry = entry->next;
    if (!entry && action == FIND) errno = ESRCH;
    if (!entry && action == ENTER && (table->count < table->capacity || grow(table)) && (entry = malloc(sizeof *entry))) {
        entry->entry = wanted;
        link_entry(table, entry);
        table->count++;
    }
    *result = (ENTRY *)entry;
    return entry != NULL;
}

void hdestroy_r(struct hsearch_data *data) {
    struct __hsearch *table = data->__hsearch;
    if (!table) return;
    for (size_t i = 0; i < table->capacity; i++) {
        for (struct chained *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(table->buckets);
    free(table);
    data->__hsearch = NULL;
}

int hcreate(size_t expected) { return shared_table.__hsearch || hcreate_r(expected, &shared_table); }

void hdestroy(void) { hdestroy_r(&shared_table); }

ENTRY *hsearch(ENTRY wanted, ACTION action) {
    ENTRY *result;
    return hcreate(0) && hsearch_r(wanted, action, &result, &shared_table) ? result : NULL;
}

/* Arrays and queues */

void *lfind(const void *key, const void *first, size_t *count, size_t size, comparison *compare) {
    for (char *at = (char *)first, *end = at + *count * size; at < end; at += size) {
        if (compare(key, at) == 0) return at;
    }
    return NULL;
}

void *lsearch(const void *key, void *first, size_t *count, size_t size, comparison *compare) {
    void *found = lfind(key, first, count, size, compare);
    return found ? found : memcpy((char *)first + (*count)++ * size, key, size);
}

struct queued {
    struct queued *next, *previous;
};

void insque(void *element, void *after) {
    struct queued *new = element, *previous = after;
    *new = (struct queued){previous ? previous->next : NULL, previous};
    if (new->next) new->next->previous = new;
    if (previous) previous->next = new;
}

void remque(void *element) {
    struct queued *old = element;
    if (old->next) old->next->previous = old->previous;
    if (old->previous) old->previous->next = old->next;
}

/* Trees, balanced as AVL trees are. A caller reads the key through a pointer to its node. */

struct node {
    const void *key;
    struct node *children[2];
    int height;
};

static int height(const struct node *node) { return node ? node->height : 0; }

static int tilt(const struct node *node) { return height(node->children[1]) - height(node->children[0]); }

static void measure(struct node *node) { node->height = 1 + height(node->children[tilt(node) > 0]); }

static void raise_child(struct node **link, int side) {
    struct node *parent = *link, *child = *link = parent->children[side];
    parent->children[side] = child->children[!side];
    child->children[!side] = parent;
    measure(parent);
    measure(child);
}

static void balance(struct node **link) {
    int lean = tilt(*link), side = lean > 0;
    if (abs(lean) <= 1) return measure(*link);
    if (tilt((*link)->children[side]) * lean < 0) raise_child(&(*link)->children[side], !side);
    raise_child(link, side);
}

void *tfind(const void *key, void *const *root, comparison *compare) {
    struct node *node = root ? *root : NULL;
    for (int order; node && (order = compare(key, node->key)) != 0;) node = node->children[order > 0];
    return node;
}

void *tsearch(const void *key, void **root, comparison *compare) {
    if (!root) return NULL;
    struct node *node = *root;
    if (!node) {
        if ((node = malloc(sizeof *node))) *node = (struct node){key, .height = 1};
        return *root = node;
    }
    int order = compare(key, node->key);
    if (order == 0) return node;
    node = tsearch(key, (void **)&node->children[order > 0], compare);
    balance((struct node **)root);
    return node;
}

static struct node *take_first(struct node **link) {
    struct node *first = *link;
    if (!first->children[0]) return *link = first->children[1], first;
    first = take_first(&first->children[0]);
    balance(link);
    return first;
}

/* Returns `parent` if the node at `link` is the one to go. */
static void *delete(const void *key, struct node **link, void *parent, comparison *compare) {
    struct node *node = *link;
    if (!node) return NULL;
    int order = compare(key, node->key);
    if (order != 0) {
        parent = delete(key, &node->children[order > 0], node, compare);
    } else {
        *link = node->children[1] ? take_first(&node->children[1]) : node->children[0];
        if (*link != node->children[0]) memcpy((*link)->children, node->children, sizeof node->children);
        free(node);
    }
    if (*link) balance(link);
    return parent;
}

void *tdelete(const void *key, void **root, comparison *compare) {
    return root ? delete(key, (struct node **)root, root, compare) : NULL;
}

static void walk(const struct node *node, void (*visit)(const void *, VISIT, int), int depth) {
    if (!node) return;
    if (node->height == 1) return visit(node, leaf, depth);
    visit(node, preorder, depth);
    walk(node->children[0], visit, depth + 1);
    visit(node, postorder, depth);
    walk(node->children[1], visit, depth + 1);
    visit(node, endorder, depth);
}

void twalk(const void *root, void (*visit)(const void *, VISIT, int)) { walk(root, visit, 0); }

void tdestroy(void *root, void (*free_key)(void *)) {
    struct node *node = root;
    if (!node) return;
    tdestroy(node->children[0], free_key);
    tdestroy(node->children[1], free_key);
    free_key((void *)node->key);
    free(node);
}
