/* Files and folders with names that nothing else has. */
#include "internal.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Tries random names in place of the Xs before the template's suffix, until `create` finds one that is free. */
static int create_unique(char *template, int suffix_length, int (*create)(const char *, int), int flags) {
    if (suffix_length < 0 || (size_t)suffix_length > strlen(template)) return __fail(EINVAL);
    char *end = template + strlen(template) - suffix_length, *variable = end;
    while (variable > template && variable[-1] == 'X') variable--;
    if (variable == end) return __fail(EINVAL);
    for (int attempts = 100; attempts; attempts--) {
        for (char *at = variable; at < end; at++) *at = "0123456789abcdefghijklmnopqrstuvwxyz"[arc4random_uniform(36)];
        int result = create(template, flags);
        if (result >= 0 || errno != EEXIST) return result;
    }
    return -1;
}

static int create_file(const char *path, int flags) {
    return open(path, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
}

static int create_directory(const char *path, int flags) { return mkdir(path, 0700); }

static int check_absent(const char *path, int flags) { return access(path, F_OK) == 0 ? __fail(EEXIST) : 0; }

int mkostemps(char *template, int suffix_length, int flags) {
    return create_unique(template, suffix_length, create_file, flags);
}

int mkstemps(char *template, int suffix_length) { return mkostemps(template, suffix_length, 0); }
int mkostemp(char *template, int flags) { return mkostemps(template, 0, flags); }
int mkstemp(char *template) { return mkostemps(template, 0, 0); }
char *mkdtemp(char *template) { return create_unique(template, 0, create_directory, 0) == 0 ? template : NULL; }
char *mktemp(char *template) { return create_unique(template, 0, check_absent, 0) == 0 ? template : NULL; }

char *tempnam(const char *directory, const char *prefix) {
    char *path;
    if (getenv("TMPDIR")) directory = getenv("TMPDIR");
    if (asprintf(&path, "%s/%sXXXXXX", directory ? directory : "/tmp", prefix ? prefix : "tmp.") < 0) return NULL;
    return mktemp(path) ? path : (free(path), NULL);
}

static char *temporary_template(char *path) {
    const char *directory = getenv("TMPDIR");
    strlcpy(path, directory ? directory : "/tmp", L_tmpnam);
    strlcat(path, "/tmp.XXXXXXXX", L_tmpnam);
    return path;
}

char *tmpnam(char *path) {
    static char shared[L_tmpnam];
    return mktemp(temporary_template(path ? path : shared));
}

FILE *tmpfile(void) {
    char path[L_tmpnam];
    int fd = mkstemp(temporary_template(path));
    if (fd < 0) return NULL;
    unlink(path);
    FILE *stream = fdopen(fd, "w+");
    if (!stream) close(fd);
    return stream;
}
