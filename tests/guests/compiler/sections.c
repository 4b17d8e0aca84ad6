/* The section attribute. Nothing here depends on the order within a section, which gcc does not promise. */
#include "show.h"

struct command {
    const char *name;
    int (*run)(int);
};
#define COMMAND(function) \
    static const struct command command_##function __attribute__((used, section("commands"), aligned(16))) = {#function, function}
extern const struct command __start_commands[], __stop_commands[];

static int twice(int x) { return 2 * x; }
COMMAND(twice);
int between = 1;
static int square(int x) { return x * x; }
COMMAND(square);

/* The array is too long for exact bounds, and must not be padded for them. */
int first __attribute__((section("counters"))) = 5;
int many[4097] __attribute__((section("counters"), aligned(4))) = {[4096] = 7};
int zero __attribute__((section("counters")));
extern int __start_counters[], __stop_counters[];
extern char __start_absent[] __attribute__((weak));

__attribute__((section("cold_code"), noinline)) int rarely(int x) { return x + 1; }
__attribute__((section(".text.hot"))) int often(int x) { return x + 2; }
extern const char __start_cold_code[], __stop_cold_code[];
#define IS_COLD(f) ((unsigned long)f >= (unsigned long)__start_cold_code && (unsigned long)f < (unsigned long)__stop_cold_code)

int usual __attribute__((section(".data.usual"))) = 3;
_Thread_local int own __attribute__((section(".tdata.own"))) = 4;

#define HOOK(name, place) \
    static void name(void) { puts(#name); } \
    static void (*name##_entry)(void) __attribute__((used, section(place))) = name
HOOK(plain, ".init_array");
HOOK(at_300, ".init_array.00300");
HOOK(early, ".preinit_array");
HOOK(last, ".fini_array.00200");
HOOK(leaving, ".fini_array");
__attribute__((constructor(200))) static void at_200(void) { puts("at_200"); }
static void one(void) { puts("one"); }
static void two(void) { puts("two"); }
static void (*pair[])(void) __attribute__((used, section(".init_array.00400"), aligned(sizeof(void *)))) = {[1] = two, [0] = one};

int main(void) {
    static int inner __attribute__((used, section("counters"))) = 100;
    int total = 0;
    for (const struct command *command = __start_commands; command < __stop_commands; command++)
        total += command->run(5) * command->name[0];
    SHOW(total), SHOW(__stop_commands - __start_commands), SHOW(__stop_commands[-1].run != 0);

    total = 0;
    for (int *counter = __start_counters; counter < __stop_counters; counter++) total += (*counter)++;
    SHOW(total), SHOW(__stop_counters - __start_counters);
    SHOW(*(volatile int *)&first), SHOW(*(volatile int *)&zero), SHOW(((volatile int *)many)[4096]);
    SHOW(__start_absent == 0);

    SHOW(IS_COLD(rarely)), SHOW(IS_COLD(often)), SHOW(rarely(usual) + often(own));
}
