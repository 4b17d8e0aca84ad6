// usual: 100
// Binds many sockets to names, and closes them.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define ROUNDS 100

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int sockets[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) {
            struct sockaddr name = {.sa_family = AF_UNIX};
            sprintf(name.sa_data, "%ld", round * count + i);
            sockets[i] = socket(AF_UNIX, SOCK_STREAM, 0);
            assert(bind(sockets[i], &name, sizeof name) == 0);
        }
        for (long i = 0; i < count; i++) assert(close(sockets[i]) == 0);
    }
}
