/* Starts and finishes the images of a dynamic executable, and gives each thread their thread-local variables. */
#include "rtld.h"
#include "start.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *describe(size_t first_id, struct description *) __attribute__((syscall(HOST_RTLD_DESCRIBE)));
static long next_to_start(size_t root) SYSCALL(HOST_RTLD_NEXT_TO_START);
static long next_to_finish(bool is_exiting) SYSCALL(HOST_RTLD_NEXT_TO_FINISH);
static int unload_unused(void) SYSCALL(HOST_RTLD_UNLOAD);

struct object *__rtld_objects;
pthread_mutex_t __rtld_list_lock;
unsigned long long __rtld_added, __rtld_removed;

static struct pthread *threads;
static struct {
    pthread_mutex_t mutex;
    struct pthread *owner;
    unsigned depth;
} loading;
/* While finalisers run, a dlclose of theirs must not take their code away. */
static bool is_finishing;
static int argument_count;
static char **arguments;

void __rtld_lock(void) {
    if (__atomic_load_n(&loading.owner, __ATOMIC_RELAXED) != current_thread()) {
        pthread_mutex_lock(&loading.mutex);
        __atomic_store_n(&loading.owner, current_thread(), __ATOMIC_RELAXED);
    }
    loading.depth++;
}

void __rtld_unlock(void) {
    if (--loading.depth) return;
    __atomic_store_n(&loading.owner, NULL, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&loading.mutex);
}

/* The child has none of the threads that may have held the locks. */
static void after_fork(void) {
    memset(&__rtld_list_lock, 0, sizeof __rtld_list_lock);
    if (loading.owner != current_thread()) memset(&loading, 0, sizeof loading);
}

struct object *__rtld_object(size_t id) {
    pthread_mutex_lock(&__rtld_list_lock);
    struct object *object = __rtld_objects;
    while (object && object->is.id != id) object = object->next;
    pthread_mutex_unlock(&__rtld_list_lock);
    return object;
}

static void copy_template(const struct object *object, struct pthread *thread) {
    struct span template = object->is.thread_template;
    memcpy(thread->tls + object->is.thread_offset, rtld_pointer(object, template.address), template.size);
}

static void add_thread(struct pthread *thread) {
    pthread_mutex_lock(&__rtld_list_lock);
    for (struct object *object = __rtld_objects; object; object = object->next) copy_template(object, thread);
    thread->next_with_tls = threads;
    threads = thread;
    pthread_mutex_unlock(&__rtld_list_lock);
}

static void remove_thread(struct pthread *thread) {
    pthread_mutex_lock(&__rtld_list_lock);
    struct pthread **link = &threads;
    while (*link != thread) link = &(*link)->next_with_tls;
    *link = thread->next_with_tls;
    pthread_mutex_unlock(&__rtld_list_lock);
}

static bool adopt_unlocked(void) {
    struct object **end = &__rtld_objects;
    size_t last_id = 0;
    for (; *end; end = &(*end)->next) last_id = (*end)->is.id;
    for (struct object found = {0}; (found.image = describe(last_id + 1, &found.is)); last_id = found.is.id) {
        struct object *object = mmap(NULL, sizeof *object, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (object == MAP_FAILED) return false;
        *object = found;
        for (struct pthread *thread = threads; thread; thread = thread->next_with_tls) {
            /* An earlier library may have had the place. */
            memset(thread->tls + object->is.thread_offset, 0, object->is.thread_size);
            copy_template(object, thread);
        }
        *end = object;
        end = &object->next;
        __rtld_added++;
    }
    return true;
}

bool __rtld_adopt(void) {
    pthread_mutex_lock(&__rtld_list_lock);
    bool has_all = adopt_unlocked();
    pthread_mutex_unlock(&__rtld_list_lock);
    return has_all;
}

static void run_initialisers(const struct object *object, struct span array) {
    initialiser *const *functions = rtld_pointer(object, array.address);
    for (size_t i = 0; i < array.size / sizeof *functions; i++) functions[i](argument_count, arguments, environ);
}

static void run_finalisers(const struct object *object) {
    finaliser *const *functions = rtld_pointer(object, object->is.finalisers.address);
    for (size_t left = object->is.finalisers.size / sizeof *functions; left; left--) functions[left - 1]();
}

void __rtld_initialise(size_t root) {
    for (long id; (id = next_to_start(root)) > 0;) {
        const struct object *object = __rtld_object(id);
        /* The executable's start-up code sees to its own. */
        if (id != EXECUTABLE_ID) run_initialisers(object, object->is.initialisers);
    }
}

static void forget_unloaded(void) {
    pthread_mutex_lock(&__rtld_list_lock);
    for (struct object **link = &__rtld_objects, *object; (object = *link);) {
        struct description next;
        if (describe(object->is.id, &next) && next.id == object->is.id) {
            link = &object->next;
        } else {
            *link = object->next;
            munmap(object, sizeof *object);
            __rtld_removed++;
        }
    }
    pthread_mutex_unlock(&__rtld_list_lock);
}

void __rtld_collect(void) {
    if (is_finishing) return;
    is_finishing = true;
    for (long id; (id = next_to_finish(false)) > 0;) {
        const struct object *object = __rtld_object(id);
        run_finalisers(object);
        __run_exit_handlers_in(object->image);
        __forget_fork_handlers_in(object->image);
    }
    unload_unused();
    forget_unloaded();
    is_finishing = false;
}

static void finish_all(void) {
    is_finishing = true;
    for (long id; (id = next_to_finish(true)) > 0;) run_finalisers(__rtld_object(id));
}

static const struct rtld_hooks hooks = {add_thread, remove_thread, after_fork, finish_all};

/* Where the loader enters the C library, once it has relocated every image. */
void __rtld_start(Elf_Auxinfo *auxv) {
    __init_bare_thread();
    if (!__rtld_adopt()) abort();
    const struct object *executable = __rtld_objects;
    __rtld_hooks = &hooks;
    __tls_template.size = executable->is.thread_area_size;
    __tls_template.align = executable->is.thread_area_alignment;
    __init_process(auxv);
    __init_rune_locale();
    argument_count = find_aux(auxv, AT_ARGC)->a_un.a_val;
    arguments = find_aux(auxv, AT_ARGV)->a_un.a_ptr;

    run_initialisers(executable, executable->is.early_initialisers);
    __rtld_lock();
    __rtld_initialise(EXECUTABLE_ID);
    __rtld_unlock();
    __executable.init = rtld_pointer(executable, executable->is.initialisers.address);
    __executable.init_count = executable->is.initialisers.size / sizeof *__executable.init;
    void (*entry)(Elf_Auxinfo *, finaliser *cleanup, const void *object) = find_aux(auxv, AT_ENTRY)->a_un.a_ptr;
    entry(auxv, __run_finalisers, executable);
}

struct tls_index {
    unsigned long block_offset;
    long offset;
};

/* For the SDK's code. The loader numbers each block of thread-local variables by its offset. */
void *__tls_get_addr(const struct tls_index *index) {
    return (char *)__builtin_thread_pointer() + index->block_offset + index->offset;
}
