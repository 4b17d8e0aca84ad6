/* Environment variables. Replaced strings and arrays are not freed, since the program may still point at them. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NONE (-1)

/* The array that the library made when the environment was first changed, with a hash table of its entries. */
static struct {
    char **entries;
    int count, capacity;
    /* The first entry of each bucket, and each entry's successor in its bucket. */
    int *first, *next;
} table;

/* A program may point `environ` at an array of its own, or empty it. */
static bool is_indexed(void) { return environ && environ == table.entries && (environ[0] || table.count == 0); }

static bool is_named(const char *entry, const char *name, size_t length) {
    return entry && strncmp(entry, name, length) == 0 && entry[length] == '=';
}

static int *bucket_of(const char *name) {
    enum { FNV_PRIME = 16777619 };
    unsigned hash = 0;
    for (; *name && *name != '='; name++) hash = (hash ^ *name) * FNV_PRIME;
    return &table.first[hash % table.capacity];
}

static char **find(const char *name, size_t length) {
    if (is_indexed()) {
        int index = *bucket_of(name);
        while (index != NONE && !is_named(environ[index], name, length)) index = table.next[index];
        return index == NONE ? NULL : &environ[index];
    }
    for (char **entry = environ; entry && *entry; entry++) {
        if (is_named(*entry, name, length)) return entry;
    }
    return NULL;
}

static void link_entry(int index) {
    int *bucket = bucket_of(environ[index]);
    table.next[index] = *bucket;
    *bucket = index;
}

static void unlink_entry(int index) {
    int *link = bucket_of(environ[index]);
    while (*link != index && *link != NONE) link = &table.next[*link];
    if (*link == index) *link = table.next[index];
}

static void append(char *assignment) {
    environ[table.count] = assignment;
    link_entry(table.count++);
}

/* Makes `environ` an indexed array with room for another entry. Of two entries with one name, the first stays. */
static bool make_room(void) {
    if (is_indexed() && table.count + 1 < table.capacity) return true;
    int count = 0;
    while (environ && environ[count]) count++;
    int capacity = 2 * count + 3;
    char **entries = calloc(capacity, sizeof *entries + sizeof *table.first + sizeof *table.next);
    if (!entries) return false;
    char **old = environ;
    environ = table.entries = entries;
    table.count = 0;
    table.capacity = capacity;
    table.first = (int *)(entries + capacity);
    table.next = table.first + capacity;
    for (int i = 0; i < capacity; i++) table.first[i] = NONE;
    for (int i = 0; i < count; i++) {
        if (!find(old[i], strcspn(old[i], "="))) append(old[i]);
    }
    return true;
}

static bool is_name(const char *name) { return name && *name && !strchr(name, '='); }

char *getenv(const char *name) {
    char **entry = find(name, strlen(name));
    return entry ? *entry + strlen(name) + 1 : NULL;
}

int putenv(char *assignment) {
    size_t length = strcspn(assignment, "=");
    if (length == 0 || !assignment[length]) return __fail(EINVAL);
    if (!make_room()) return -1;
    char **entry = find(assignment, length);
    if (entry) *entry = assignment;
    else append(assignment);
    return 0;
}

int setenv(const char *name, const char *value, int overwrite) {
    if (!is_name(name)) return __fail(EINVAL);
    if (!overwrite && getenv(name)) return 0;
    char *assignment = malloc(strlen(name) + strlen(value) + 2);
    if (!assignment) return -1;
    strcpy(stpcpy(stpcpy(assignment, name), "="), value);
    return putenv(assignment);
}

/* The last entry takes the place of the one that goes. */
int unsetenv(const char *name) {
    if (!is_name(name)) return __fail(EINVAL);
    if (!getenv(name)) return 0;
    if (!make_room()) return -1;
    int index = find(name, strlen(name)) - environ;
    int last = --table.count;
    unlink_entry(index);
    if (index != last) {
        unlink_entry(last);
        environ[index] = environ[last];
        link_entry(index);
    }
    environ[last] = NULL;
    return 0;
}

int clearenv(void) {
    static char *nothing[1];
    environ = nothing;
    return 0;
}

char *secure_getenv(const char *name) { return issetugid() ? NULL : getenv(name); }
