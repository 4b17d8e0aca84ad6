/* From the kernel's or the loader's first instruction to main. */
#include "start.h"
#include <cheri/cherireg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct cap_reloc {
    uint64_t location, base, offset, length, flags;
};
#define RELOC_FUNCTION (1UL << 63)
#define RELOC_READ_ONLY (1UL << 62)

struct program_header {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_size, size, align;
};
#define PT_TLS 7

extern char __start___cap_relocs[], __stop___cap_relocs[];
extern initialiser *__init_array_start[], *__init_array_end[];
extern finaliser *__fini_array_start[], *__fini_array_end[];
main_function main;

char **environ;
const char *__progname = "";
Elf_Auxinfo *__auxargs;
struct tls_template __tls_template;
const struct rtld_hooks *__rtld_hooks;
struct executable __executable;

int elf_aux_info(int type, void *buffer, int size) {
    Elf_Auxinfo *entry = find_aux(__auxargs, type);
    if (entry->a_type == AT_NULL) return ENOENT;
    if (size != sizeof(int) && size != sizeof(long)) return EINVAL;
    memcpy(buffer, &entry->a_un.a_val, size);
    return 0;
}

/* Builds the image's capabilities. Until this returns, no global, string literal or function pointer is usable. */
static void relocate(char *data, const char *code) {
#ifdef __riscv_xcheri
    const size_t stores = CHERI_PERM_STORE | CHERI_PERM_STORE_CAP | CHERI_PERM_STORE_LOCAL_CAP;
#else
    const size_t stores = CHERI_PERM_WRITE | CHERI_PERM_STORE_LOCAL;
#endif
    const struct cap_reloc *reloc = __builtin_pcc_relative(__start___cap_relocs);
    const struct cap_reloc *end = __builtin_pcc_relative(__stop___cap_relocs);
    data = cheri_perms_clear(data, CHERI_PERM_EXECUTE | CHERI_PERM_SW_VMEM);
    for (; reloc < end; reloc++) {
        const char *target;
        if (reloc->flags & RELOC_FUNCTION) {
            target = cheri_sentry_create(cheri_address_set(code, reloc->base + reloc->offset));
        } else {
            target = cheri_address_set(data, reloc->base);
            if (reloc->length) target = cheri_bounds_set(target, reloc->length);
            if (reloc->flags & RELOC_READ_ONLY) target = cheri_perms_clear(target, stores);
            target += reloc->offset;
        }
        *(const char **)cheri_address_set(data, reloc->location) = target;
    }
}

size_t __tls_area_size(void) { return sizeof(struct tcb) + __tls_template.align + __tls_template.size; }

/* Lays out a control block and thread-local variables in `area`, which must be zeroed. */
struct tcb *__init_tls_area(void *area, struct pthread *thread) {
    char *block = (char *)area + sizeof(struct tcb);
    if (__tls_template.align > 1) block += -cheri_address_get(block) & (__tls_template.align - 1);
    memcpy(block, __tls_template.image, __tls_template.file_size);
    struct tcb *tcb = (struct tcb *)block - 1;
    tcb->thread = thread;
    thread->tls = block;
    if (__rtld_hooks) __rtld_hooks->add_thread(thread);
    return tcb;
}

static struct pthread main_thread = {.id = 1};

void __init_bare_thread(void) {
    static struct tcb bare_tcb = {.thread = &main_thread};
    __builtin_set_thread_pointer(&bare_tcb + 1);
}

static void init_main_thread(void) {
    __init_bare_thread();
    if (__tls_template.size) {
        void *area = mmap(NULL, __tls_area_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (area == MAP_FAILED) abort();
        __builtin_set_thread_pointer(__init_tls_area(cheri_perms_clear(area, CHERI_PERM_SW_VMEM), &main_thread) + 1);
    }
}

void __init_process(Elf_Auxinfo *auxv) {
    __auxargs = auxv;
    environ = find_aux(auxv, AT_ENVV)->a_un.a_ptr;
    const char *path = *(char **)find_aux(auxv, AT_ARGV)->a_un.a_ptr;
    if (path) {
        const char *slash = strrchr(path, '/');
        __progname = slash ? slash + 1 : path;
    }
    init_main_thread();
    thr_self(&current_thread()->tid);
}

void __run_finalisers(void) {
    if (__rtld_hooks) __rtld_hooks->finish_all();
    while (__executable.fini_count) __executable.fini[--__executable.fini_count]();
}

/* `cleanup` can only be __run_finalisers, which exit calls anyway. */
void __libc_start1(int argc, char **argv, char **env, finaliser *cleanup, main_function *entry) {
    for (size_t i = 0; i < __executable.init_count; i++) __executable.init[i](argc, argv, env);
    exit(entry(argc, argv, env));
}

/* Older executables call this, and run their initialisers themselves. */
void _init_tls(void) {}

__attribute__((noinline)) static void start_relocated(Elf_Auxinfo *auxv) {
    const struct program_header *header = find_aux(auxv, AT_PHDR)->a_un.a_ptr;
    for (long left = find_aux(auxv, AT_PHNUM)->a_un.a_val; left; left--, header++) {
        if (header->type != PT_TLS) continue;
        const void *image = cheri_address_set(header, header->address);
        __tls_template = (struct tls_template){image, header->file_size, header->size, header->align};
    }
    __executable.init = __init_array_start;
    __executable.init_count = __init_array_end - __init_array_start;
    __executable.fini = __fini_array_start;
    __executable.fini_count = __fini_array_end - __fini_array_start;
    __init_process(auxv);
    __libc_start1(find_aux(auxv, AT_ARGC)->a_un.a_val, find_aux(auxv, AT_ARGV)->a_un.a_ptr, environ, NULL, main);
}

/* The entry of a static executable. */
void _start(Elf_Auxinfo *auxv) {
    relocate(find_aux(auxv, AT_PHDR)->a_un.a_ptr, cheri_pcc_get());
    start_relocated(auxv);
}

const char *getprogname(void) { return __progname; }
