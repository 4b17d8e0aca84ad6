// usual: 25
// Queues a read on each of many pipes, and completes them one by one. Ten times as many nearly fill the table.
#include <aio.h>
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 100

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int pipes[count][2];
    struct aiocb requests[count], *finished;
    char byte;
    for (long i = 0; i < count; i++) assert(pipe(pipes[i]) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) {
            requests[i] = (struct aiocb){.aio_fildes = pipes[i][0], .aio_buf = &byte, .aio_nbytes = 1};
            assert(aio_read(&requests[i]) == 0);
        }
        for (long i = count; i--;) {
            assert(write(pipes[i][1], "x", 1) == 1);
            assert(aio_waitcomplete(&finished, NULL) == 1 && finished == &requests[i]);
        }
    }
}
