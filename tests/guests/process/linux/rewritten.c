/* Changes its code without a fence, and so goes on running the old code, which a replay has no way to know. */
#include <sys/mman.h>

enum { RETURN = 0x00008067, RESULT_IS_ONE = 0x00100513, RESULT_IS_TWO = 0x00200513 };

volatile int total;

__attribute__((noinline)) void mark(void) { __asm__ volatile("" ::: "memory"); }

int main(void) {
    volatile unsigned *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    code[0] = RESULT_IS_ONE;
    code[1] = RETURN;
    total = ((int (*)(void))code)();
    code[0] = RESULT_IS_TWO;
    for (volatile int i = 0; i < 1000000; i++) {
    }
    total += ((int (*)(void))code)();
    mark();
}
