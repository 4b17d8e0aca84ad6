// usual: 100
// Children that all exist at once, and are then killed and waited for one by one.
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    pid_t *children = calloc(count, sizeof *children);
    int made = 0;
    for (; made < count && (children[made] = fork()) >= 0; made++) {
        while (children[made] == 0) pause();
    }
    for (int i = 0; i < made; i++) {
        if (kill(children[i], SIGTERM) != 0 || wait(NULL) != children[i]) return 1;
    }
    return made != count;
}
