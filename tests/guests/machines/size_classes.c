#include <cheriintrin.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    size_t sizes[] = {0, 100, 257, 16385};
    for (int i = 0; i < 4; i++) printf("%zu ", cheri_length_get(malloc(sizes[i])));
    char *block = malloc(257);
    size_t address = cheri_address_get(block);
    puts(cheri_address_get(realloc(block, 320)) == address ? "stays" : "moves");
}
