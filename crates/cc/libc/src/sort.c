/* Sorting and searching. Every sort keeps tags and takes O(n log n) time on any input, and qsort works in place. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>

#define INSERTION_LIMIT 8

struct order {
    size_t size;
    /* The widest unit that the elements' size and alignment allow. */
    size_t unit;
    int (*compare)(const void *, const void *, void *);
    void *context;
};

#define SWAP_BY(type)                                                                  \
    for (char *end = a + order->size; a < end; a += sizeof(type), b += sizeof(type)) { \
        type held = *(type *)a;                                                        \
        *(type *)a = *(type *)b;                                                       \
        *(type *)b = held;                                                             \
    }

static void swap(const struct order *order, char *a, char *b) {
    if (order->unit >= sizeof(void *)) SWAP_BY(void *)
    else if (order->unit == sizeof(long)) SWAP_BY(long)
    else if (order->unit == sizeof(int)) SWAP_BY(int)
    else SWAP_BY(char)
}

#define PRECEDES(a, b) (order->compare(a, b, order->context) < 0)

static void insertion_sort(const struct order *order, char *first, size_t count) {
    size_t size = order->size;
    for (size_t i = 1; i < count; i++) {
        for (char *at = first + i * size; at > first && PRECEDES(at, at - size); at -= size) swap(order, at, at - size);
    }
}

static void sift_down(const struct order *order, char *first, size_t parent, size_t count) {
    size_t size = order->size;
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && PRECEDES(first + child * size, first + (child + 1) * size)) child++;
        if (!PRECEDES(first + parent * size, first + child * size)) return;
        swap(order, first + parent * size, first + child * size);
    }
}

static void heap_sort(const struct order *order, char *first, size_t count) {
    for (size_t parent = count / 2; parent--;) sift_down(order, first, parent, count);
    while (--count) {
        swap(order, first, first + count * order->size);
        sift_down(order, first, 0, count);
    }
}

/* Partitions around the median of three, and returns its final index. */
static size_t partition(const struct order *order, char *first, size_t count) {
    size_t size = order->size;
    char *low = first + size, *middle = first + count / 2 * size, *high = first + (count - 1) * size;
    if (PRECEDES(middle, low)) swap(order, middle, low);
    if (PRECEDES(high, middle)) swap(order, high, middle);
    if (PRECEDES(middle, low)) swap(order, middle, low);
    swap(order, first, middle);
    for (;; low += size, high -= size) {
        while (low <= high && PRECEDES(low, first)) low += size;
        while (low <= high && PRECEDES(first, high)) high -= size;
        if (low >= high) break;
        swap(order, low, high);
    }
    swap(order, first, high);
    return (high - first) / size;
}

static void sort(const struct order *order, char *first, size_t count, int depth_left) {
    while (count > INSERTION_LIMIT && depth_left--) {
        size_t pivot = partition(order, first, count);
        sort(order, first + (pivot + 1) * order->size, count - pivot - 1, depth_left);
        count = pivot;
    }
    if (count > INSERTION_LIMIT) heap_sort(order, first, count);
    else insertion_sort(order, first, count);
}

void qsort_r(void *first, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
             void *context) {
    if (count < 2 || size == 0) return;
    size_t alignment = size | __builtin_cheri_address_get(first);
    struct order order = {size, alignment & -alignment, compare, context};
    sort(&order, first, count, 2 * (64 - __builtin_clzl(count)));
}

/* The calling convention lets a comparison ignore the context. */
void qsort(void *first, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    qsort_r(first, count, size, (int (*)(const void *, const void *, void *))compare, NULL);
}

int heapsort(void *first, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (size == 0) return __fail(EINVAL);
    size_t alignment = size | __builtin_cheri_address_get(first);
    struct order order = {size, alignment & -alignment, (int (*)(const void *, const void *, void *))compare};
    if (count > 1) heap_sort(&order, first, count);
    return 0;
}

/* `spare` has room for half of the elements. */
static void merge_sort(const struct order *order, char *first, size_t count, char *spare) {
    if (count <= INSERTION_LIMIT) return insertion_sort(order, first, count);
    size_t size = order->size;
    char *right = first + count / 2 * size, *end = first + count * size;
    merge_sort(order, first, count / 2, spare);
    merge_sort(order, right, count - count / 2, spare);
    for (char *left = spare, *left_end = mempcpy(spare, first, right - first); left < left_end; first += size) {
        char **next = right < end && PRECEDES(right, left) ? &right : &left;
        memcpy(first, *next, size);
        *next += size;
    }
}

static int sort_stably(void *first, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
                       void *context) {
    if (size == 0) return __fail(EINVAL);
    size_t alignment = size | __builtin_cheri_address_get(first);
    char *spare = reallocarray(NULL, count / 2, size);
    if (!spare) return -1;
    merge_sort(&(struct order){size, alignment & -alignment, compare, context}, first, count, spare);
    free(spare);
    return 0;
}

int mergesort(void *first, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    return sort_stably(first, count, size, (int (*)(const void *, const void *, void *))compare, NULL);
}

/* The weight of each byte, if they are not their own, and the byte that ends a string. */
struct alphabet {
    const unsigned char *weights;
    unsigned end;
};

static int compare_strings(const void *first, const void *second, void *context) {
    const struct alphabet *alphabet = context;
    const unsigned char *a = *(const unsigned char **)first, *b = *(const unsigned char **)second, *weights = alphabet->weights;
    for (;; a++, b++) {
        int x = weights ? weights[*a] : *a == alphabet->end ? -1 : *a;
        int y = weights ? weights[*b] : *b == alphabet->end ? -1 : *b;
        if (x != y || x == (weights ? weights[alphabet->end] : -1)) return x - y;
    }
}

int sradixsort(const unsigned char **strings, int count, const unsigned char *weights, unsigned end) {
    if (weights && weights[end] != 0 && weights[end] != UCHAR_MAX) return __fail(EINVAL);
    return sort_stably(strings, count, sizeof *strings, compare_strings, &(struct alphabet){weights, end});
}

__strong_reference(sradixsort, radixsort);

void *bsearch(const void *key, const void *first, size_t count, size_t size,
              int (*compare)(const void *, const void *)) {
    while (count) {
        const char *middle = (const char *)first + count / 2 * size;
        int side = compare(key, middle);
        if (side == 0) return (void *)middle;
        if (side > 0) first = middle + size, count--;
        count /= 2;
    }
    return NULL;
}
