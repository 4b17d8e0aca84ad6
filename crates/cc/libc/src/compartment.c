/* Both sides of a call to a compartment. The switcher between them is the host's. */
#include "host_calls.h"
#include "internal.h"
#include <compartment.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern void (*__init_array_start[])(void), (*__init_array_end[])(void);

int compartment_create(compartment_t *, const void *, size_t, size_t, unsigned) SYSCALL(HOST_COMPARTMENT_CREATE);
static int destroy(void *code, void *data) SYSCALL(HOST_COMPARTMENT_DESTROY);
static uintptr_t enter(void *code, void *data, long, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t)
    SYSCALL(HOST_COMPARTMENT_CALL);
static void leave(uintptr_t result) SYSCALL(HOST_COMPARTMENT_RETURN);

int compartment_load(compartment_t *compartment, const char *path, size_t heap_quota, unsigned flags) {
    int fd = open(path, O_RDONLY | O_CLOEXEC), result = -1;
    if (fd < 0) return -1;
    struct stat status;
    if (fstat(fd, &status) == 0) {
        void *image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (image != MAP_FAILED) {
            result = compartment_create(compartment, image, status.st_size, heap_quota, flags);
            munmap(image, status.st_size);
        }
    }
    close(fd);
    return result;
}

int compartment_destroy(const compartment_t *compartment) { return destroy(compartment->code, compartment->data); }

int __compartment_call(const compartment_t *compartment, uintptr_t *result, long method, uintptr_t a, uintptr_t b,
                       uintptr_t c, uintptr_t d, uintptr_t e) {
    /* Any value may be a result, so only errno can tell of a failure. */
    int *error = &current_thread()->error, saved = *error;
    *error = 0;
    uintptr_t value = enter(compartment->code, compartment->data, method, a, b, c, d, e);
    if (*error) return -1;
    *error = saved;
    if (result) *result = value;
    return 0;
}

static void initialise(void) {
    __multithreaded = true;
    for (long i = 0; i < __init_array_end - __init_array_start; i++) __init_array_start[i]();
}

/* The callee starts without a thread pointer, so each call makes its own record of the thread, on the stack. */
void __compartment_serve(long method, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, unsigned thread,
                         compartment_entry_t *entry) {
    static pthread_once_t initialised;
    struct pthread self = {.id = thread};
    struct tcb tcb = {.thread = &self};
    __builtin_set_thread_pointer(&tcb + 1);
    pthread_once(&initialised, initialise);
    leave(entry(method, a, b, c, d, e));
}
