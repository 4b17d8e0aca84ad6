/* The program's way to the run-time linker. */
#include "rtld.h"
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define MESSAGE_SIZE 1024
#define CALLER cheri_address_get(__builtin_return_address(0))

static long refuse(int error);
static void *refuse_with_null(int error);

static long host_open(const char *name, int mode, size_t caller, char *message)
    __attribute__((syscall(HOST_RTLD_OPEN, refuse)));
static int host_close(size_t id, char *message) __attribute__((syscall(HOST_RTLD_CLOSE, refuse)));
static void *host_symbol(long handle, const char *name, const char *version, size_t caller, char *message)
    __attribute__((syscall(HOST_RTLD_SYMBOL, refuse_with_null)));
static void *host_symbol_at(size_t address, size_t *name_address)
    __attribute__((syscall(HOST_RTLD_ADDRESS, refuse_with_null)));

static _Thread_local char message[MESSAGE_SIZE];
static _Thread_local bool has_message;

static void fail(const char *text) {
    strlcpy(message, text, sizeof message);
    has_message = true;
}

/* With ENOEXEC, the host has written the message. */
static long refuse(int error) {
    has_message = true;
    if (error != ENOEXEC) fail(error == ENOSYS ? "a static executable cannot load libraries" : strerror(error));
    return -1;
}

static void *refuse_with_null(int error) {
    refuse(error);
    return NULL;
}

char *dlerror(void) {
    if (!has_message) return NULL;
    has_message = false;
    return message;
}

/* A handle is the image's number, so that one which has been closed is refused and never followed. */
static void *handle_of(size_t id) { return (void *)(uintptr_t)id; }

static void *open_locked(const char *name, int mode, size_t caller) {
    long id = host_open(name, mode, caller, message);
    if (id <= 0) return NULL;
    if (!__rtld_adopt()) {
        host_close(id, message);
        __rtld_collect();
        return refuse_with_null(ENOMEM);
    }
    __rtld_initialise(id);
    return handle_of(id);
}

void *dlopen(const char *name, int mode) {
    if (!__rtld_objects) return refuse_with_null(ENOSYS);
    if (!name || !*name) return handle_of(EXECUTABLE_ID);
    __rtld_lock();
    void *handle = open_locked(name, mode, CALLER);
    __rtld_unlock();
    return handle;
}

int dlclose(void *handle) {
    __rtld_lock();
    int result = host_close(cheri_address_get(handle), message);
    if (result == 0) __rtld_collect();
    __rtld_unlock();
    return result;
}

static void *look_up(void *handle, const char *name, const char *version, size_t caller) {
    return host_symbol(cheri_address_get(handle ? handle : RTLD_DEFAULT), name, version, caller, message);
}

void *dlsym(void *handle, const char *name) { return look_up(handle, name, NULL, CALLER); }

void *dlvsym(void *handle, const char *name, const char *version) { return look_up(handle, name, version, CALLER); }

dlfunc_t dlfunc(void *handle, const char *name) { return (dlfunc_t)look_up(handle, name, NULL, CALLER); }

static const char *path_of(const struct object *object) {
    const char *path = cheri_bounds_set((const char *)object->is.path, sizeof object->is.path);
    return cheri_perms_clear(path, CHERI_PERM_SW_VMEM);
}

int dladdr(const void *address, Dl_info *info) {
    pthread_mutex_lock(&__rtld_list_lock);
    const struct object *object = __rtld_objects;
    while (object && !lies_in(address, object->image)) object = object->next;
    if (object) {
        size_t name_address;
        void *symbol = host_symbol_at(cheri_address_get(address), &name_address);
        const char *name = symbol ? rtld_pointer(object, name_address) : NULL;
        *info = (Dl_info){path_of(object), (void *)object->image, name, symbol};
    } else {
        fail("no image is loaded at that address");
    }
    pthread_mutex_unlock(&__rtld_list_lock);
    return object != NULL;
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    int result = 0;
    __rtld_lock();
    for (const struct object *object = __rtld_objects; object && !result; object = object->next) {
        char *block = current_thread()->tls + object->is.thread_offset;
        struct dl_phdr_info info = {
            .dlpi_addr = (uintptr_t)rtld_pointer(object, object->is.bias),
            .dlpi_name = path_of(object),
            .dlpi_phdr = cheri_bounds_set(rtld_pointer(object, object->is.headers.address), object->is.headers.size),
            .dlpi_phnum = object->is.headers.size / sizeof(Elf_Phdr),
            .dlpi_adds = __rtld_added,
            .dlpi_subs = __rtld_removed,
            .dlpi_tls_modid = object->is.thread_size ? object->is.id : 0,
            .dlpi_tls_data = object->is.thread_size ? cheri_bounds_set(block, object->is.thread_size) : NULL,
        };
        result = visit(&info, sizeof info, data);
    }
    __rtld_unlock();
    return result;
}
