/* A program that is linked against base.c and middle.c. */
#include <pthread.h>
#include <stdio.h>

extern int counter;
extern const char *const words[];
extern char aligned[];
extern _Thread_local int base_local;
const char *calls_replaced(void), *calls_kept(void), *calls_secret(void), *relabel(const char *);
int count(void), middle(void), (*count_address(void))(void);

_Thread_local int program_local = 20;
static int *into_library = &counter;

const char *replaced(void) { return "program"; }
const char *kept(void) { return "program"; }
const char *secret(void) { return "program"; }
int from_program(void) { return 100; }

static void early(void) { puts("program is early"); }
__attribute__((section(".preinit_array"), used)) static void (*early_entry)(void) = early;
__attribute__((constructor)) static void start(void) { puts("program starts"); }
__attribute__((destructor)) static void finish(void) { puts("program finishes"); }

static void *show_locals(void *name) {
    const char *old = relabel(name);
    printf("%s: %s %d %d\n", (char *)name, old, base_local, middle());
    return NULL;
}

int main(void) {
    printf("%s %s %s\n", calls_replaced(), calls_kept(), calls_secret());
    count();
    char *volatile address = aligned;
    printf("%d %s %d %d\n", *into_library, words[1], count == count_address(), (int)((size_t)address % 8192));
    program_local++;
    show_locals("main");
    pthread_t thread;
    pthread_create(&thread, NULL, show_locals, "thread");
    pthread_join(thread, NULL);
    show_locals("again");
}
