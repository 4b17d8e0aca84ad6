/* The exec family. None of it allocates, so that the child of a threaded program may use it. */
#include "internal.h"
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_SEARCH_PATH "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"

/* The child has its own copy of memory, and its parent does not wait. */
pid_t vfork(void) SYSCALL(66);

int execv(const char *path, char *const *arguments) { return execve(path, arguments, environ); }

int fexecve(int fd, char *const *arguments, char *const *environment) {
    char path[sizeof "/dev/fd/-2147483648"];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    return execve(path, arguments, environment);
}

/* A file of no known format is taken for a shell script. */
static void execute_or_interpret(const char *path, char *const *arguments, char *const *environment) {
    execve(path, arguments, environment);
    if (errno != ENOEXEC) return;
    size_t count = 1;
    while (arguments[count]) count++;
    char *for_shell[count + 2];
    for_shell[0] = "sh";
    for_shell[1] = (char *)path;
    memcpy(for_shell + 2, arguments + 1, count * sizeof *arguments);
    execve("/bin/sh", for_shell, environment);
    errno = ENOEXEC;
}

static int search(const char *name, const char *folders, char *const *arguments, char *const *environment) {
    if (!*name) return __fail(ENOENT);
    if (strchr(name, '/')) return execute_or_interpret(name, arguments, environment), -1;
    int error = ENOENT;
    for (const char *folder = folders;; folder++) {
        char path[PATH_MAX];
        size_t length = strcspn(folder, ":");
        if (length + sizeof "/" + strlen(name) <= sizeof path) {
            memcpy(path, folder, length);
            /* An empty entry is the working directory. */
            strcpy(stpcpy(path + length, length ? "/" : ""), name);
            execute_or_interpret(path, arguments, environment);
            if (errno == EACCES) error = EACCES;
            else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG) return -1;
        }
        folder += length;
        if (!*folder) return __fail(error);
    }
}

int execvP(const char *name, const char *folders, char *const *arguments) {
    return search(name, folders, arguments, environ);
}

int execvpe(const char *name, char *const *arguments, char *const *environment) {
    const char *folders = getenv("PATH");
    return search(name, folders ? folders : DEFAULT_SEARCH_PATH, arguments, environment);
}

int execvp(const char *name, char *const *arguments) { return execvpe(name, arguments, environ); }

typedef int executor(const char *, char *const *, char *const *);

static int execute_list(executor *execute, const char *path, const char *first, va_list rest, bool has_environment) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *)) count++;
    va_end(counting);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(rest, char *);
    return execute(path, arguments, has_environment ? va_arg(rest, char *const *) : environ);
}

#define WITH_LIST(name, execute, has_environment)                               \
    int name(const char *path, const char *first, ...) {                        \
        va_list rest;                                                           \
        va_start(rest, first);                                                  \
        int result = execute_list(execute, path, first, rest, has_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }

WITH_LIST(execl, execve, false)
WITH_LIST(execle, execve, true)
WITH_LIST(execlp, execvpe, false)
