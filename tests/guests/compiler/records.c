/* Layout, bit-fields, initialisers and copies. Nothing measured here holds a pointer, so the host agrees on sizes. */
#include "show.h"
#include <stddef.h>
#include <string.h>

static void dump(const char *name, const void *object, size_t size) {
    printf("%s:", name);
    for (size_t i = 0; i < size; i++) printf(" %02x", ((const unsigned char *)object)[i]);
    putchar('\n');
}

/* The same initialiser must give the same bytes in static and in automatic storage. */
#define BOTH(declaration, ...)                                                       \
    { static declaration = __VA_ARGS__; dump(#declaration, &it, sizeof it); }        \
    { declaration = __VA_ARGS__; dump(#declaration, &it, sizeof it); }

struct point { int x, y; };
struct shape { struct point corners[2]; char name[4]; union { int code; struct { short low, high; }; }; };
struct flags { unsigned a : 3; int b : 7; unsigned c : 22; long d : 40; unsigned long e : 24; };
struct gaps { char a; int b : 20; int : 0; _Bool c : 1; short : 3; unsigned d : 32; };
struct __attribute__((packed)) tight { char a; int b; unsigned c : 19; long d : 45; };
#pragma pack(push, 2)
struct loose { char a; long b; };
#pragma pack(pop)
struct spaced { char a; _Alignas(32) char b; short c __attribute__((aligned(8))); };
static struct { int count; short rest[]; } flexible = {3, {4, 5, 6}};
enum __attribute__((packed)) small { TINY = 200 };
enum large { NEGATIVE = -1, HUGE = 1ll << 40, NEXT };

static int numbers[] = {10, 20, 30};
static struct { int *element; const char *text; struct point *literal; } addresses = {numbers + 2, "hello" + 1, &(struct point){.y = 9}};

__attribute__((aligned(256))) static void aligned_function(void) {}

int main(void) {
    SHOW(sizeof(struct gaps)), SHOW(sizeof(struct tight)), SHOW(sizeof(struct loose)), SHOW(sizeof(struct spaced));
    SHOW(offsetof(struct spaced, c)), SHOW(offsetof(struct shape, corners[1].y)), SHOW(offsetof(struct shape, high));
    SHOW(sizeof(enum small)), SHOW(sizeof(enum large)), SHOW(NEXT), SHOW(flexible.rest[2]);
    SHOW(*addresses.element), SHOW(*addresses.text), SHOW(addresses.literal->y);

    BOTH(int it[], {1, [4] = 5, 6, [1 ... 2] = 9})
    BOTH(char it[][3], {"ab", "cde", {'f'}, 'g', 'h'})
    BOTH(unsigned short it[6], {u"wide"})
    BOTH(struct shape it, {1, 2, 3, 4, "abc", 5})
    BOTH(struct shape it, {.corners[0].y = 1, 2, .high = 3, .name = {"z"}})
    BOTH(struct shape it[], {[1].corners = {{1, 2}, {3, 4}}, [1].corners[1] = {7}, [0].low = -1, 8, 9})
    BOTH(struct flags it, {9, -3, .d = -2, 0xabcdef})
    BOTH(struct tight it, {1, 2, 0x7ffff, -5})

    struct flags f = {0};
    for (int i = 0; i < 300; i += 37) {
        mix(f.a += i), mix(f.b = i), mix(f.c--), mix(f.d = f.d * 3 - i), mix(f.e ^= i << 17), mix(f.a - 8 < 0);
        struct gaps g = {.c = i, .d = -i};
        mix(g.c), mix(g.d), mix(++g.b);
    }
    SHOW_HASH("bit-fields");

    struct point a = {1, 2}, b = {3, 4};
    for (int i = 0; i < 3; i++) {
        struct point old = a;
        a = (struct point){b.y, b.x + i};
        b = i & 1 ? old : a;
    }
    SHOW(a.x), SHOW(a.y), SHOW((a = b).y);

    union { double real; unsigned long bits; unsigned halves[2]; signed char first; } pun = {1.5};
    pun.halves[0] = 0x80;
    SHOW(pun.bits), SHOW(pun.first), SHOW_REAL(pun.real);

    struct { char bytes[5000]; int last; } big = {"big", 7}, copy;
    copy = big;
    _Alignas(256) char aligned[3] = {1, 2, 3};
    SHOW(copy.last), SHOW(strlen(copy.bytes)), SHOW((size_t)aligned % 256), SHOW(aligned[2]);

    struct { char first; int loose __attribute__((packed)); struct { _Alignas(32) char strict; }; } members;
    SHOW(__alignof__(members.loose)), SHOW(__alignof__(members.strict)), SHOW((size_t)aligned_function % 256);
}
