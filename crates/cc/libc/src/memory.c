/* Copying, filling and comparing memory. Copies move whole capabilities wherever alignment allows, and so keep tags. */
#include <stddef.h>
#include <string.h>

#define CAP sizeof(void *)
#define WORD sizeof(long)
#define HALF sizeof(int)
#define ADDRESS(pointer) __builtin_cheri_address_get(pointer)

/* The hardware performs misaligned integer accesses. */
typedef long word;
typedef int half;
typedef void *capability;

void *memcpy(void *destination, const void *source, size_t size) {
    char *to = destination;
    const char *from = source;
    if (size >= CAP && (ADDRESS(to) ^ ADDRESS(from)) % CAP == 0) {
        for (; ADDRESS(to) % CAP; size--) *to++ = *from++;
        for (; size >= 4 * CAP; size -= 4 * CAP, to += 4 * CAP, from += 4 * CAP) {
            ((capability *)to)[0] = ((const capability *)from)[0];
            ((capability *)to)[1] = ((const capability *)from)[1];
            ((capability *)to)[2] = ((const capability *)from)[2];
            ((capability *)to)[3] = ((const capability *)from)[3];
        }
        for (; size >= CAP; size -= CAP, to += CAP, from += CAP) *(capability *)to = *(const capability *)from;
    }
    for (; size >= 4 * WORD; size -= 4 * WORD, to += 4 * WORD, from += 4 * WORD) {
        ((word *)to)[0] = ((const word *)from)[0];
        ((word *)to)[1] = ((const word *)from)[1];
        ((word *)to)[2] = ((const word *)from)[2];
        ((word *)to)[3] = ((const word *)from)[3];
    }
    for (; size >= WORD; size -= WORD, to += WORD, from += WORD) *(word *)to = *(const word *)from;
    if (size >= HALF) *(half *)to = *(const half *)from, size -= HALF, to += HALF, from += HALF;
    for (; size; size--) *to++ = *from++;
    return destination;
}

/* memcpy goes strictly upwards, so only a destination that starts inside the source needs more. */
void *memmove(void *destination, const void *source, size_t size) {
    if (ADDRESS(destination) - ADDRESS(source) >= size) return memcpy(destination, source, size);
    char *to = (char *)destination + size;
    const char *from = (const char *)source + size;
    if (size >= CAP && (ADDRESS(to) ^ ADDRESS(from)) % CAP == 0) {
        for (; ADDRESS(to) % CAP; size--) *--to = *--from;
        for (; size >= CAP; size -= CAP) *(capability *)(to -= CAP) = *(const capability *)(from -= CAP);
    }
    for (; size >= 4 * WORD; size -= 4 * WORD, to -= 4 * WORD, from -= 4 * WORD) {
        ((word *)to)[-1] = ((const word *)from)[-1];
        ((word *)to)[-2] = ((const word *)from)[-2];
        ((word *)to)[-3] = ((const word *)from)[-3];
        ((word *)to)[-4] = ((const word *)from)[-4];
    }
    for (; size >= WORD; size -= WORD) *(word *)(to -= WORD) = *(const word *)(from -= WORD);
    for (; size; size--) *--to = *--from;
    return destination;
}

void *memset(void *destination, int byte, size_t size) {
    char *to = destination;
    if (size >= WORD) {
        word pattern = (unsigned char)byte * 0x0101010101010101UL;
        for (; ADDRESS(to) % WORD; size--) *to++ = byte;
        if (pattern == 0 && size >= 4 * CAP) {
            if (ADDRESS(to) % CAP) *(word *)to = 0, to += WORD, size -= WORD;
            for (; size >= 4 * CAP; size -= 4 * CAP, to += 4 * CAP) {
                ((capability *)to)[0] = ((capability *)to)[1] = ((capability *)to)[2] = ((capability *)to)[3] = NULL;
            }
        }
        for (; size >= 4 * WORD; size -= 4 * WORD, to += 4 * WORD) {
            ((word *)to)[0] = ((word *)to)[1] = ((word *)to)[2] = ((word *)to)[3] = pattern;
        }
        for (; size >= WORD; size -= WORD, to += WORD) *(word *)to = pattern;
    }
    for (; size; size--) *to++ = byte;
    return destination;
}

int memcmp(const void *left, const void *right, size_t size) {
    const unsigned char *a = left, *b = right;
    for (; size >= WORD && *(const word *)a == *(const word *)b; size -= WORD) a += WORD, b += WORD;
    for (; size; size--, a++, b++) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}

void *memchr(const void *memory, int byte, size_t size) {
    unsigned char wanted = byte;
    for (const unsigned char *at = memory; size; size--, at++) {
        if (*at == wanted) return (void *)at;
    }
    return NULL;
}

void *memrchr(const void *memory, int byte, size_t size) {
    const unsigned char *bytes = memory;
    while (size--) {
        if (bytes[size] == (unsigned char)byte) return (void *)(bytes + size);
    }
    return NULL;
}

void *memmem(const void *haystack, size_t size, const void *needle, size_t needle_size) {
    for (const char *at = haystack; size >= needle_size; size--, at++) {
        if (memcmp(at, needle, needle_size) == 0) return (void *)at;
    }
    return NULL;
}

void *mempcpy(void *destination, const void *source, size_t size) {
    return (char *)memcpy(destination, source, size) + size;
}

void *memccpy(void *destination, const void *source, int last, size_t size) {
    const char *found = memchr(source, last, size);
    char *end = mempcpy(destination, source, found ? (size_t)(found + 1 - (const char *)source) : size);
    return found ? end : NULL;
}

int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

void bcopy(const void *source, void *destination, size_t size) { memmove(destination, source, size); }

void bzero(void *memory, size_t size) { memset(memory, 0, size); }

void explicit_bzero(void *memory, size_t size) { memset(memory, 0, size); }
