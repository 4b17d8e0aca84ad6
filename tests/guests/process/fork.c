/* fork and wait. */
#include "cases.h"

static void memory_is_copied_with_its_tags(void) {
    static char **global;
    pid_t parent = getpid();
    global = malloc(16);
    *global = strdup("parent");
    IN_CHILD(CHECK(getppid() == parent && getpid() != parent && strcmp(*global, "parent") == 0);
             strcpy(*global, "child"));
    CHECK(strcmp(*global, "parent") == 0);
}

static void wait_reports_each_end_once(void) {
    int status, gate[2];
    FAILS(wait(&status), ECHILD);
    CHECK(pipe(gate) == 0);
    pid_t exits = fork();
    if (exits == 0) _exit(read(gate[0], &status, 1) + 0x106);
    pid_t killed = fork();
    if (killed == 0) pause();
    CHECK(waitpid(-1, &status, WNOHANG) == 0 && kill(killed, SIGKILL) == 0);
    CHECK(wait(&status) == killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    CHECK(write(gate[1], "", 1) == 1 && wait(&status) == exits && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    FAILS(waitpid(exits, &status, 0), ECHILD);
}

static void the_parent_gets_sigchld(void) {
    sigset_t set = {0};
    siginfo_t info;
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    pid_t child = fork();
    if (child == 0) _exit(3);
    CHECK(sigwaitinfo(&set, &info) == SIGCHLD && info.si_code == CLD_EXITED && info.si_pid == child &&
          info.si_status == 3);

    CHECK(WEXITSTATUS(status_of(child)) == 3);
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0) _exit(0);
    FAILS(wait(NULL), ECHILD);
}

static void a_pipe_ends_when_the_child_does(void) {
    int channel[2];
    char text[8];
    CHECK(pipe(channel) == 0);
    if (fork() == 0) _exit(write(channel[1], "hello", 5));
    CHECK(close(channel[1]) == 0 && read(channel[0], text, 8) == 5 && read(channel[0], text, 8) == 0);
}

static void handlers_are_inherited(void) {
    catch_next(SIGUSR1);
    IN_CHILD(if (!sigsetjmp(after_signal, 1)) raise(SIGUSR1); CHECK(caught.si_signo == SIGUSR1));
}

static void inheritance_follows_minherit(void) {
    char *pages = map(3 * PAGE), *shared = mmap(NULL, PAGE, RW, MAP_ANON | MAP_SHARED, -1, 0);
    memset(pages, 1, 3 * PAGE);
    CHECK(minherit(pages, PAGE, INHERIT_ZERO) == 0 && minherit(pages + PAGE, PAGE, INHERIT_NONE) == 0);
    IN_CHILD(CHECK(pages[0] == 0 && pages[2 * PAGE] == 1); RAISES(pages[PAGE] = 2, SIGSEGV, SEGV_MAPERR); *shared = 2);
    CHECK(pages[0] == 1 && pages[PAGE] == 1 && *shared == 2);
}

static void shared_memory_holds_tags_until_a_child_has_it(void) {
    void *volatile *shared = mmap(NULL, PAGE, RW, MAP_ANON | MAP_SHARED, -1, 0);
    void *kept = malloc(16);
    shared[0] = kept;
    free(shared[1] = malloc(16));
    flush();
    LIVE(shared[0]);
    DEAD(shared[1]);
    IN_CHILD(DEAD(shared[0]); shared[2] = (void *)7);
    CHECK(shared[0] == kept && shared[2] == (void *)7);
    DEAD(shared[0]);
    free(kept);
    flush();
}

static void processes_wake_each_other_through_shared_memory(void) {
    enum { WAKE = 3, WAIT_UINT = 11 };
    volatile unsigned *word = mmap(NULL, PAGE, RW, MAP_ANON | MAP_SHARED, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        while (*word == 0) umtx(word, WAIT_UINT, 0, NULL, NULL);
        _exit(0);
    }
    usleep(2000);
    *word = 1;
    CHECK(umtx(word, WAKE, 1, NULL, NULL) == 0 && status_of(child) == 0);
}

static void each_side_has_its_own_quarantine(void) {
    void *volatile freed = malloc(32), *volatile kept = malloc(32);
    free(freed);
    IN_CHILD(free(kept); flush(); DEAD(freed); DEAD(kept));
    LIVE(kept);
    flush();
    DEAD(freed);
    LIVE(kept);
}

static atomic_int done;
static void *volatile *table;

static void *keep_revoking(void *unused) {
    for (size_t i = 0; !done; i = (i + 1) % 64) {
        free(table[i * PAGE / 16] = malloc(48));
        flush();
    }
    return NULL;
}

static void expect_no_pointer_to_what_is_reused(void) {
    flush();
    for (int round = 0; round < 8; round++) {
        void *block = malloc(48);
        for (size_t i = 0; i < 64; i++) CHECK(!cheri_tag_get(table[i * PAGE / 16]) || table[i * PAGE / 16] != block);
    }
}

static void forking_in_the_middle_of_epochs(void) {
    table = map(64 * PAGE);
    for (size_t i = 0; i < 64; i++) table[i * PAGE / 16 + 1] = (void *)table;
    pthread_t revoker = start(keep_revoking, NULL);
    for (int round = 0; round < 8; round++) IN_CHILD(expect_no_pointer_to_what_is_reused());
    done = 1;
    finish(revoker);
    expect_no_pointer_to_what_is_reused();
}

static void what_needs_job_control_is_refused(void) {
    pid_t child = fork();
    while (child == 0) pause();
    FAILS(kill(child, SIGSTOP), ENOSYS);
    FAILS(kill(-child, SIGKILL), ESRCH);
    FAILS(waitpid(-child, NULL, 0), ECHILD);
    CHECK(kill(child, SIGKILL) == 0 && WTERMSIG(status_of(child)) == SIGKILL);
}

CASES(CASE(memory_is_copied_with_its_tags), CASE(wait_reports_each_end_once), CASE(the_parent_gets_sigchld),
      CASE(a_pipe_ends_when_the_child_does), CASE(handlers_are_inherited), CASE(inheritance_follows_minherit),
      CASE(processes_wake_each_other_through_shared_memory), CASE(each_side_has_its_own_quarantine),
      CASE(shared_memory_holds_tags_until_a_child_has_it),
      CASE(forking_in_the_middle_of_epochs), CASE(what_needs_job_control_is_refused))
