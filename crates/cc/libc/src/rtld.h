/* What the C library's half of the run-time linker shares. The host finds, maps and binds the images. */
#pragma once
#include "host_calls.h"
#include "internal.h"
#include <cheri/cherireg.h>

#define EXECUTABLE_ID 1
#define RTLD_PATH_SIZE 1024

struct span {
    size_t address, size;
};

/* What the host says of an image. */
struct description {
    size_t id, bias;
    struct span headers, early_initialisers, initialisers, finalisers, thread_template;
    size_t thread_offset, thread_size;
    /* These two are the same for all images. */
    size_t thread_area_size, thread_area_alignment;
    char path[RTLD_PATH_SIZE];
};

/* An image. Each record is a mapping of its own, which leaves the program's heap alone. */
struct object {
    /* All of the image, without permission to store. */
    const char *image;
    struct object *next;
    struct description is;
};

/* The images in the order of loading, with the executable first. A static executable has none. */
extern struct object *__rtld_objects;
/* Guards that list and the threads' areas. No code of the program's runs under it. */
extern pthread_mutex_t __rtld_list_lock;
extern unsigned long long __rtld_added, __rtld_removed;

static inline const void *rtld_pointer(const struct object *object, size_t address) {
    return cheri_address_set(object->image, address);
}

/* Held while images are loaded or unloaded. Their initialisers and finalisers may take it again. */
void __rtld_lock(void);
void __rtld_unlock(void);

struct object *__rtld_object(size_t id);
/* Records the images that the host has just loaded. Fails only for want of memory. */
bool __rtld_adopt(void);
/* Runs the initialisers of an image and of all that it needs, unless they have run. */
void __rtld_initialise(size_t id);
/* Runs the finalisers of the libraries that are no longer used, and unloads them. */
void __rtld_collect(void);
