/* posix_spawn, as a fork and an exec. The child tells its parent of a failure through a pipe that exec closes. */
#include "internal.h"
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALL_FLAGS (2 * POSIX_SPAWN_SETSIGMASK - 1)
#define COULD_NOT_EXECUTE 127

static int sys_fchdir(int) SYSCALL(13);
static int sys_setpgid(pid_t, pid_t) SYSCALL(82);
static int sys_sched_setparam(pid_t, const struct sched_param *) SYSCALL(327);
static int sys_sched_setscheduler(pid_t, int, const struct sched_param *) SYSCALL(329);
static int sys_close_range(unsigned, unsigned, int) SYSCALL(575);

struct __posix_spawnattr {
    short flags;
    pid_t group;
    int policy;
    struct sched_param scheduling;
    sigset_t defaults, mask;
};

struct action {
    struct action *next;
    enum { OPEN, DUPLICATE, CLOSE, CLOSE_FROM, ENTER, ENTER_OPEN } kind;
    int fd, source, flags;
    mode_t mode;
    char path[];
};

struct __posix_spawn_file_actions {
    struct action *first, **end;
    /* The highest descriptor that an action names. */
    int highest;
};

int posix_spawn_file_actions_init(posix_spawn_file_actions_t *actions) {
    if (!(*actions = calloc(1, sizeof **actions))) return ENOMEM;
    (*actions)->end = &(*actions)->first;
    return 0;
}

int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions) {
    for (struct action *action = (*actions)->first, *next; action; action = next) {
        next = action->next;
        free(action);
    }
    free(*actions);
    return 0;
}

static int add(posix_spawn_file_actions_t *actions, struct action wanted, const char *path) {
    int highest = wanted.fd > wanted.source ? wanted.fd : wanted.source;
    if (wanted.fd < 0 || wanted.source < 0 || highest >= sysconf(_SC_OPEN_MAX)) return EBADF;
    struct action *action = malloc(sizeof *action + strlen(path) + 1);
    if (!action) return ENOMEM;
    *action = wanted;
    strcpy(action->path, path);
    *(*actions)->end = action;
    (*actions)->end = &action->next;
    if (highest > (*actions)->highest) (*actions)->highest = highest;
    return 0;
}

int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t *actions, int fd, const char *path, int flags,
                                     mode_t mode) {
    return add(actions, (struct action){.kind = OPEN, .fd = fd, .flags = flags, .mode = mode}, path);
}

int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int source, int fd) {
    return add(actions, (struct action){.kind = DUPLICATE, .fd = fd, .source = source}, "");
}

int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct action){.kind = CLOSE, .fd = fd}, "");
}

int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct action){.kind = CLOSE_FROM, .fd = fd}, "");
}

int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path) {
    return add(actions, (struct action){.kind = ENTER}, path);
}

int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct action){.kind = ENTER_OPEN, .fd = fd}, "");
}

int posix_spawnattr_init(posix_spawnattr_t *attributes) {
    return (*attributes = calloc(1, sizeof **attributes)) ? 0 : ENOMEM;
}

int posix_spawnattr_destroy(posix_spawnattr_t *attributes) { return free(*attributes), 0; }

#define GETTER(name, type, field) \
    int posix_spawnattr_get##name(const posix_spawnattr_t *from, type *to) { return *to = (*from)->field, 0; }
#define SETTER(name, type, field, read) \
    int posix_spawnattr_set##name(posix_spawnattr_t *to, type value) { return (*to)->field = read value, 0; }

GETTER(flags, short, flags)
GETTER(pgroup, pid_t, group)
GETTER(schedpolicy, int, policy)
GETTER(schedparam, struct sched_param, scheduling)
GETTER(sigdefault, sigset_t, defaults)
GETTER(sigmask, sigset_t, mask)
SETTER(pgroup, pid_t, group, )
SETTER(schedpolicy, int, policy, )
SETTER(schedparam, const struct sched_param *, scheduling, *)
SETTER(sigdefault, const sigset_t *, defaults, *)
SETTER(sigmask, const sigset_t *, mask, *)

int posix_spawnattr_setflags(posix_spawnattr_t *attributes, short flags) {
    if (flags & ~ALL_FLAGS) return EINVAL;
    (*attributes)->flags = flags;
    return 0;
}

/* The descriptor `spared` stays open. */
static int perform(const struct action *action, int spared) {
    switch (action->kind) {
    case OPEN: {
        int fd = open(action->path, action->flags, action->mode);
        if (fd < 0 || fd == action->fd) return fd;
        return dup2(fd, action->fd) < 0 ? -1 : close(fd);
    }
    case DUPLICATE: return dup2(action->source, action->fd) < 0 ? -1 : fcntl(action->fd, F_SETFD, 0);
    case CLOSE: return close(action->fd), 0;
    case CLOSE_FROM: return sys_close_range(action->fd, spared - 1, 0) | sys_close_range(spared + 1, UINT_MAX, 0);
    case ENTER: return chdir(action->path);
    default: return sys_fchdir(action->fd);
    }
}

/* The parent's handlers must not run in the child, so they go before any signal is let in. */
static void reset_signals(const struct __posix_spawnattr *attributes, const sigset_t *parents_mask) {
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old;
        bool is_asked = attributes->flags & POSIX_SPAWN_SETSIGDEF && sigismember(&attributes->defaults, number) == 1;
        if (sigaction(number, NULL, &old) < 0 || old.sa_handler == SIG_DFL) continue;
        if (is_asked || old.sa_handler != SIG_IGN) signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, attributes->flags & POSIX_SPAWN_SETSIGMASK ? &attributes->mask : parents_mask, NULL);
}

/* Real and effective ids are always the same, so POSIX_SPAWN_RESETIDS has nothing to do. */
static int apply(const struct __posix_spawnattr *attributes) {
    if (attributes->flags & POSIX_SPAWN_SETPGROUP && sys_setpgid(0, attributes->group) < 0) return -1;
    if (attributes->flags & POSIX_SPAWN_SETSCHEDULER) {
        return sys_sched_setscheduler(0, attributes->policy, &attributes->scheduling);
    }
    return attributes->flags & POSIX_SPAWN_SETSCHEDPARAM ? sys_sched_setparam(0, &attributes->scheduling) : 0;
}

static int prepare_child(const struct __posix_spawn_file_actions *actions, const struct __posix_spawnattr *attributes,
                         int *report) {
    if (apply(attributes) < 0) return -1;
    if (!actions) return 0;
    if (*report <= actions->highest) {
        int out_of_the_way = fcntl(*report, F_DUPFD_CLOEXEC, actions->highest + 1);
        if (out_of_the_way < 0) return -1;
        close(*report);
        *report = out_of_the_way;
    }
    for (const struct action *action = actions->first; action; action = action->next) {
        if (perform(action, *report) < 0) return -1;
    }
    return 0;
}

static int spawn(int (*execute)(const char *, char *const *, char *const *), pid_t *id, const char *path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *asked, char *const *arguments,
                 char *const *environment) {
    static const struct __posix_spawnattr none;
    const struct __posix_spawnattr *attributes = asked ? *asked : &none;
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0) return errno;
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    pid_t child = vfork();
    if (child == 0) {
        close(report[0]);
        reset_signals(attributes, &mask);
        if (prepare_child(actions ? *actions : NULL, attributes, &report[1]) >= 0) {
            execute(path, arguments, environment ? environment : environ);
        }
        write(report[1], &errno, sizeof errno);
        _exit(COULD_NOT_EXECUTE);
    }
    int error = child < 0 ? errno : 0;
    close(report[1]);
    if (child > 0 && read(report[0], &error, sizeof error) > 0) waitpid(child, NULL, 0);
    close(report[0]);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!error && id) *id = child;
    return error;
}

int posix_spawn(pid_t *id, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) {
    return spawn(execve, id, path, actions, attributes, arguments, environment);
}

int posix_spawnp(pid_t *id, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) {
    return spawn(execvpe, id, name, actions, attributes, arguments, environment);
}
