/* Thread-specific data. */
#include "internal.h"
#include <stdlib.h>

/* A key's generation is odd while it exists. Values stored under an earlier generation read as NULL. */
static struct {
    unsigned generation;
    void (*destructor)(void *);
} keys[PTHREAD_KEYS_MAX];
static pthread_mutex_t keys_lock;
/* Every key below this exists. */
static pthread_key_t search_from;

static bool exists(pthread_key_t key) { return (unsigned)key < PTHREAD_KEYS_MAX && keys[key].generation % 2; }

int pthread_key_create(pthread_key_t *result, void (*destructor)(void *)) {
    pthread_mutex_lock(&keys_lock);
    while (exists(search_from)) search_from++;
    pthread_key_t key = search_from;
    if (key < PTHREAD_KEYS_MAX) {
        keys[key].destructor = destructor;
        keys[key].generation++;
        *result = key;
    }
    pthread_mutex_unlock(&keys_lock);
    return key < PTHREAD_KEYS_MAX ? 0 : EAGAIN;
}

int pthread_key_delete(pthread_key_t key) {
    pthread_mutex_lock(&keys_lock);
    bool existed = exists(key);
    if (existed) {
        keys[key].generation++;
        search_from = min_size(search_from, key);
    }
    pthread_mutex_unlock(&keys_lock);
    return existed ? 0 : EINVAL;
}

void *pthread_getspecific(pthread_key_t key) {
    struct specific *specifics = current_thread()->specifics;
    bool is_set = specifics && exists(key) && specifics[key].generation == keys[key].generation;
    return is_set ? (void *)specifics[key].value : NULL;
}

int pthread_setspecific(pthread_key_t key, const void *value) {
    struct pthread *self = current_thread();
    if (!exists(key)) return EINVAL;
    if (!self->specifics && !(self->specifics = calloc(PTHREAD_KEYS_MAX, sizeof(struct specific)))) return ENOMEM;
    self->specifics[key] = (struct specific){value, keys[key].generation};
    return 0;
}

void __run_key_destructors(void) {
    struct pthread *self = current_thread();
    if (!self->specifics) return;
    bool any_ran = true;
    for (int round = 0; any_ran && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        any_ran = false;
        for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
            void *value = pthread_getspecific(key);
            if (!value || !keys[key].destructor) continue;
            self->specifics[key].value = NULL;
            keys[key].destructor(value);
            any_ran = true;
        }
    }
    free(self->specifics);
    self->specifics = NULL;
}
