/* A program that loads and unloads plugin.c and lazy.c. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(condition) printf("%s: %d\n", #condition, !!(condition))

static int (*work)(void);
static sem_t is_loaded;

int from_program(void) { return 100; }

static void *wait_and_work(void *unused) {
    sem_wait(&is_loaded);
    work();
    return NULL;
}

static int is_plugin(struct dl_phdr_info *image, size_t size, void *unused) {
    return strstr(image->dlpi_name, "libplugin.so") && image->dlpi_phnum > 0;
}

static void failures(void) {
    SHOW(dlopen("libabsent.so", RTLD_NOW));
    SHOW(strstr(dlerror(), "libabsent.so"));
    SHOW(dlerror());
    SHOW(dlopen("./opening.c", RTLD_NOW));
    SHOW(dlopen("libplugin.so", RTLD_NOW | RTLD_NOLOAD));
    SHOW(dlopen("liblazy.so", RTLD_NOW));
    SHOW(strstr(dlerror(), "work"));
}

static void one_life(void) {
    pthread_t older;
    pthread_create(&older, NULL, wait_and_work, NULL);
    void *plugin = dlopen("libplugin.so", RTLD_NOW);
    SHOW(plugin == dlopen("./lib/../lib/libplugin.so", RTLD_LAZY));
    work = (int (*)(void))dlsym(plugin, "work");
    work();
    work();
    sem_post(&is_loaded);
    pthread_join(older, NULL);
    printf("%d %d\n", *(int *)dlsym(plugin, "plugin_local"), *(int *)dlsym(plugin, "counter"));
    SHOW(dlsym(plugin, "secret"));
    SHOW(dlsym(RTLD_DEFAULT, "work"));
    Dl_info info;
    SHOW(dladdr((void *)work, &info) && info.dli_saddr == (void *)work);
    printf("%s in %s\n", info.dli_sname, strrchr(info.dli_fname, '/'));
    SHOW(dlclose(plugin));
    SHOW(dl_iterate_phdr(is_plugin, NULL));
    SHOW(dlclose(plugin));
    SHOW(dl_iterate_phdr(is_plugin, NULL));
}

static void binding_late(void) {
    void *lazy = dlopen("liblazy.so", RTLD_LAZY);
    void *plugin = dlopen("libplugin.so", RTLD_NOW | RTLD_GLOBAL);
    SHOW(dlsym(RTLD_DEFAULT, "work") == dlsym(plugin, "work"));
    ((int (*)(void))dlsym(lazy, "lazy"))();
    dlclose(plugin);
    puts("the plugin is still in use");
    ((int (*)(void))dlsym(lazy, "lazy"))();
}

int main(void) {
    sem_init(&is_loaded, 0, 0);
    SHOW(dlsym(dlopen(NULL, RTLD_NOW), "from_program") == (void *)from_program);
    SHOW(dlsym(RTLD_NEXT, "from_program"));
    SHOW(dlsym(RTLD_NEXT, "puts") == (void *)puts);
    failures();
    one_life();
    one_life();
    fflush(stdout);
    if (fork() == 0) {
        binding_late();
    } else {
        wait(NULL);
    }
}
