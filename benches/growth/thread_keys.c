// usual: 25
// Makes many thread-specific keys, and deletes them. Ten times as many nearly fill the table.
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#define ROUNDS 4000

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    pthread_key_t keys[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) assert(!pthread_key_create(&keys[i], NULL) && !pthread_setspecific(keys[i], keys));
        for (long i = 0; i < count; i++) assert(pthread_key_delete(keys[i]) == 0);
    }
}
