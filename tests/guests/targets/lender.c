/* Lends a list of three nodes to the compartment whose image is on standard input. */
#include "lending.h"
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static char image[1 << 20];
static compartment_t borrower;
static uintptr_t result;

/* Gives 0 or the error. */
static int call(long method, const void *argument, uintptr_t second) {
    return compartment_call(&borrower, &result, method, argument, second) ? errno : 0;
}

int main(void) {
    size_t size = fread(image, 1, sizeof image, stdin);
    assert(!compartment_create(&borrower, image, size, 0, COMPARTMENT_SYSCALLS));
    struct node *last = calloc(1, sizeof *last), middle = {last}, list = {&middle};
    last->value = 7;

    /* A loan can be used all the way down, and none of it can be kept. */
    assert(!call(WRITE, compartment_lend(&list), 0) && last->value == 8);
    assert(call(RETURN, compartment_lend(&list), 0) == EPERM);
    assert(!call(KEEP, compartment_lend(&list), 0) && call(READ_KEPT, NULL, 0) == EFAULT);

    /* A gift can. */
    assert(!call(RETURN, &list, 0) && (struct node *)result == last);
    assert(!call(KEEP, &list, 0) && !call(READ_KEPT, NULL, 0) && result == 8);

    /* Nothing that a read-only loan leads to can be written, even by the kernel. */
    assert(!call(READ, compartment_lend_read_only(&list), 0) && result == 8);
    assert(call(WRITE, compartment_lend_read_only(&list), 0) == EFAULT && last->value == 8);
    int ends[2];
    assert(!pipe(ends) && write(ends[1], "ab", 2) == 2);
    struct iovec vector = {&last->value, 1};
    assert(!call(WRITE_BY_SYSTEM_CALL, compartment_lend_read_only(&vector), ends[0]) && result == EFAULT);
    assert(last->value == 8);
    assert(!call(WRITE_BY_SYSTEM_CALL, compartment_lend(&vector), ends[0]) && result == 0 && last->value == 'a');

    /* A lent pair can be called. One that is made of other capabilities cannot. */
    assert(!call(CALL, compartment_lend(&borrower), (uintptr_t)&list) && result == 'a');
    void *moved = cheri_sentry_create(cheri_address_set(cheri_pcc_get(), cheri_address_get(borrower.code)));
    compartment_t forged[] = {{moved, borrower.data}, {borrower.data, borrower.code}, {borrower.code, borrower.code}};
    for (int i = 0; i < 3; i++) assert(compartment_call(&forged[i], NULL, READ, &list) && errno == EINVAL);
    assert(!(cheri_perms_get(borrower.code) & (CHERI_PERM_EXECUTE | CHERI_PERM_READ)));

    assert(!compartment_destroy(&borrower) && call(READ, &list, 0) == EINVAL);
    return 0;
}
