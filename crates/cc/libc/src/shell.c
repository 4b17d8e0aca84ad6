/* system and popen. The shell is the host's, so they work only where the guest may start host programs. */
#include "internal.h"
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* What wait gives for a shell that exits with 127, which POSIX asks for when there is none. */
#define NO_SHELL (127 << 8)

struct piped_child {
    struct piped_child *next;
    FILE *stream;
    int fd;
    pid_t id;
};

static struct piped_child *piped_children;
static pthread_mutex_t children_lock;

static int start_shell(pid_t *id, const char *command, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes) {
    return posix_spawn(id, "/bin/sh", actions, attributes, (char *[]){"sh", "-c", "--", (char *)command, NULL}, environ);
}

static int wait_for(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) return -1;
    }
    return status;
}

int system(const char *command) {
    if (!command) return system("exit 0") == 0;
    posix_spawnattr_t attributes;
    if (posix_spawnattr_init(&attributes)) return __fail(ENOMEM);

    /* While it waits, the terminal's signals are the child's alone, and no handler may reap the child. */
    struct sigaction ignore = {.sa_handler = SIG_IGN}, on_interrupt, on_quit;
    sigaction(SIGINT, &ignore, &on_interrupt);
    sigaction(SIGQUIT, &ignore, &on_quit);
    sigset_t child_only, mask, defaults;
    sigemptyset(&child_only);
    sigaddset(&child_only, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_only, &mask);

    sigemptyset(&defaults);
    if (on_interrupt.sa_handler != SIG_IGN) sigaddset(&defaults, SIGINT);
    if (on_quit.sa_handler != SIG_IGN) sigaddset(&defaults, SIGQUIT);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = start_shell(&child, command, NULL, &attributes);
    posix_spawnattr_destroy(&attributes);
    if (error) errno = error;
    int status = !error ? wait_for(child) : error == EAGAIN || error == ENOMEM ? -1 : NO_SHELL;

    sigaction(SIGINT, &on_interrupt, NULL);
    sigaction(SIGQUIT, &on_quit, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return status;
}

/* Starts the shell with `fd` as its input, its output or both, and without the streams of earlier calls. */
static int start_piped(pid_t *id, const char *command, int fd, bool is_input, bool is_output) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    for (struct piped_child *other = piped_children; other && !error; other = other->next) {
        error = posix_spawn_file_actions_addclose(&actions, other->fd);
    }
    if (is_input && !error) error = posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    if (is_output && !error) error = posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    if (!error) error = start_shell(id, command, &actions, NULL);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

FILE *popen(const char *command, const char *mode) {
    bool is_two_way = strchr(mode, '+'), reads = *mode == 'r';
    if ((!reads && *mode != 'w') || mode[1 + strspn(mode + 1, "+e")]) return errno = EINVAL, NULL;
    int ends[2];
    if ((is_two_way ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) : pipe2(ends, O_CLOEXEC)) < 0) return NULL;
    int ours = ends[!reads], theirs = ends[reads];
    struct piped_child *child = malloc(sizeof *child);
    FILE *stream = child ? fdopen(ours, is_two_way ? "r+" : reads ? "r" : "w") : NULL;

    pthread_mutex_lock(&children_lock);
    int error = stream ? start_piped(&child->id, command, theirs, is_two_way || !reads, is_two_way || reads) : ENOMEM;
    if (!error) {
        *child = (struct piped_child){piped_children, stream, ours, child->id};
        piped_children = child;
        if (!strchr(mode, 'e')) fcntl(ours, F_SETFD, 0);
    }
    pthread_mutex_unlock(&children_lock);

    close(theirs);
    if (!error) return stream;
    if (stream) fclose(stream);
    else close(ours);
    free(child);
    return errno = error, NULL;
}

int pclose(FILE *stream) {
    pthread_mutex_lock(&children_lock);
    struct piped_child **link = &piped_children;
    while (*link && (*link)->stream != stream) link = &(*link)->next;
    struct piped_child *child = *link;
    if (child) *link = child->next;
    pthread_mutex_unlock(&children_lock);
    if (!child) return __fail(ECHILD);
    pid_t id = child->id;
    free(child);
    fclose(stream);
    return wait_for(id);
}
