/* Starts programs in every way, and prints only what POSIX makes the same everywhere. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
static char *self;

static void show_status(const char *what, int status) {
    printf("%s: %s %d\n", what, WIFEXITED(status) ? "exit" : "signal", WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

static void reap(const char *what, pid_t child) {
    int status;
    if (waitpid(child, &status, 0) == child) show_status(what, status);
}

static void write_file(const char *path, int mode, const char *format) {
    FILE *file = fopen(path, "w");
    fprintf(file, format, self);
    fclose(file);
    chmod(path, mode);
}

static void refused(const char *path, char *argument, int expected) {
    pid_t child;
    int error = posix_spawn(&child, path, NULL, NULL, (char *[]){"name", argument, NULL}, environ);
    printf("refused: %d\n", error == expected);
}

static void handle(int number) {}

static void *spin(void *unused) {
    for (;;) sched_yield();
}

static void replace(void) {
    pthread_t other;
    pthread_create(&other, NULL, spin, NULL);
    dup2(1, 8);
    fcntl(1, F_DUPFD_CLOEXEC, 9);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, handle);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGTERM);
    alarm(1000);
    char id[32];
    sprintf(id, "ID=%d", getpid());
    execle(self, "renamed", "inherited", NULL, (char *[]){id, NULL});
}

static void inherited(const char *name) {
    sigset_t pending;
    sigpending(&pending);
    printf("%s %d %d\n", name, getpid() == atoi(getenv("ID")), !environ[1]);
    printf("descriptors %d %d\n", fcntl(8, F_GETFD), fcntl(9, F_GETFD));
    printf("signals %d %d", signal(SIGHUP, SIG_DFL) == SIG_IGN, signal(SIGINT, SIG_DFL) == SIG_DFL);
    printf(" %d %d\n", sigismember(&pending, SIGTERM), alarm(0) > 0);
    for (int i = 0; i < 4; i++) free(malloc(100));
}

static void guests(void) {
    void *kept = malloc(100);
    pid_t child = fork();
    if (child == 0) replace();
    reap("replaced", child);
    free(kept);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 4, "output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, 4, 1);
    posix_spawn_file_actions_addclose(&actions, 4);
    setenv("PATH", "missing:", 1);
    posix_spawnp(&child, self + strlen("./"), &actions, NULL, (char *[]){"name", "echo", "", "a b", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    reap("spawned", child);
    char line[64];
    printf("file: %s", fgets(line, sizeof line, fopen("output", "r")));

    write_file("script", 0700, "#! %s  echo \n");
    posix_spawn(&child, "script", NULL, NULL, (char *[]){"name", "last", NULL}, environ);
    reap("script", child);

    write_file("plain", 0600, "#!%s\n");
    write_file("text", 0700, "text\n");
    write_file("loop", 0700, "#!loop\n");
    refused("missing", "", ENOENT);
    refused(".", "", EACCES);
    refused("plain", "", EACCES);
    refused("text", "", ENOEXEC);
    refused("loop", "", ELOOP);
    enum { HUGE = 3 << 20 };
    char *huge = memset(calloc(1, HUGE + 1), 'x', HUGE);
    refused(self, huge, E2BIG);
    free(huge);
    printf("no child is left: %d\n", wait(NULL) < 0);
}

static void through_pipes(void) {
    enum { LINES = 20000 };
    FILE *stream = popen("wc -l", "w");
    for (int i = 0; i < LINES; i++) fputs("a line\n", stream);
    show_status("written", pclose(stream));

    char line[64];
    stream = popen("echo one; echo two; exit 4", "r");
    while (fgets(line, sizeof line, stream)) printf("read %s", line);
    show_status("read", pclose(stream));

    /* What a host program does not read stays in the pipe. */
    int ends[2];
    pipe(ends);
    write(ends[1], "first\nsecond\n", 13);
    sprintf(line, "read line <&%d; echo $line; echo third >&%d", ends[0], ends[1]);
    system(line);
    close(ends[1]);
    for (char byte; read(ends[0], &byte, 1) == 1;) putchar(byte);
    close(ends[0]);
}

static void through_a_socket(void) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
    write(ends[0], "early ", 6);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], 0);
        dup2(ends[1], 1);
        execlp("tr", "tr", "a-z", "A-Z", NULL);
    }
    close(ends[1]);
    write(ends[0], "late\n", 5);
    shutdown(ends[0], SHUT_WR);
    for (char byte; read(ends[0], &byte, 1) == 1;) putchar(byte);
    reap("socket", child);
}

static void hosts(void) {
    printf("shell: %d\n", system(NULL) != 0);
    setenv("WORD", "set", 1);
    mkdir("inner", 0700);
    chdir("inner");
    show_status("system", system("echo $WORD ${PWD##*/}; exit 3"));
    show_status("killed", system("kill -TERM $$"));
    through_pipes();
    through_a_socket();

    pid_t child;
    posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "1000", NULL}, environ);
    kill(child, SIGTERM);
    reap("signalled", child);

    umask(077);
    signal(SIGTERM, SIG_IGN);
    system("kill -TERM $$; umask");
    write_file("text", 0700, "echo $1\n");
    execlp("./text", "text", "done", NULL);
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IONBF, 0);
    self = arguments[0];
    if (!strcmp(arguments[1], "guests")) guests();
    if (!strcmp(arguments[1], "hosts")) hosts();
    if (!strcmp(arguments[1], "replace")) replace();
    if (!strcmp(arguments[1], "inherited")) inherited(arguments[0]);
    if (!strcmp(arguments[1], "echo")) return printf("[%s][%s]\n", arguments[2], arguments[3]), 5;
    puts("done");
}
