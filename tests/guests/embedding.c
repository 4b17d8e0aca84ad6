/* A guest for the embedding tests. Its last argument says what main does. */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int status = 1000;

long reverse_on_host(char *bytes, size_t length) __attribute__((syscall(0x20000)));

char *shout(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    for (char *next = copy; (*next = toupper(*text)) != 0; next++)
        text++;
    return copy;
}

int discard(char *text) {
    free(text);
    return 0;
}

int insist(int condition) {
    if (!condition) abort();
    return condition;
}

int wait_for_ever(void) { return pause(); }

double scale(double value, int factor) {
    return value * factor;
}

void *spin(void *unused) {
    for (;;)
        free(malloc(4096));
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    if (strcmp(mode, "spin") == 0) {
        pthread_t thread;
        for (int i = 0; i < 3; i++)
            pthread_create(&thread, NULL, spin, NULL);
        spin(NULL);
    }
    if (strcmp(mode, "host") == 0) {
        char text[] = "abc";
        reverse_on_host(text, 3);
        fputs(text, stdout);
        return reverse_on_host(text, 5);
    }
    for (int next; (next = getchar()) != EOF;)
        putchar(next);
    return status;
}
