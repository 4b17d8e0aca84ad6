/* Frees a chain that a dangling pointer still reaches, and a cycle that nothing does. */
#include <assert.h>
#include <cheriintrin.h>
#include <stdlib.h>

struct node {
    struct node *next;
};

static struct node *volatile dangling;
static ptraddr_t kept[2], garbage[2];

__attribute__((noinline)) static struct node *free_a_pair(ptraddr_t addresses[2]) {
    struct node *first = malloc(sizeof *first), *second = malloc(sizeof *second);
    first->next = second;
    second->next = first;
    addresses[0] = cheri_address_get(first);
    addresses[1] = cheri_address_get(second);
    free(first);
    free(second);
    return first;
}

/* Overwrites the copies that the calls before it have left on the stack and in registers. */
__attribute__((noinline)) static void scrub(void) {
    volatile char bytes[1024];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = 0;
}

int main(void) {
    free_a_pair(garbage);
    dangling = free_a_pair(kept);
    scrub();
    malloc_revoke_quarantine_force_flush();

    int reused = 0;
    for (int i = 0; i < 100; i++) {
        ptraddr_t address = cheri_address_get(malloc(sizeof(struct node)));
        assert(address != kept[0] && address != kept[1]);
        reused += address == garbage[0] || address == garbage[1];
    }
    assert(reused == 2);
    assert(cheri_address_get(dangling->next) == kept[1]);
}
