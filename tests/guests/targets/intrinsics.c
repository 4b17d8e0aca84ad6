/* The intrinsics that the standard extension has no single instruction for, or numbers differently. */
#include <assert.h>
#include <cheri/cheric.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"read-only data can still hold pointers"};

static int ends_with(const void *pointer, const char *before, const char *ending) {
    char text[128];
    int length = snprintf(text, sizeof text, "%#p", pointer);
    return strstr(text, before) && !strcmp(text + length - strlen(ending), ending);
}

int main(int argc, char **argv) {
    char *block = malloc(100), *volatile inside = block + 10;
    assert(cheri_offset_get(inside) == 10 && cheri_offset_set(inside, 99) == block + 99);
    assert(cheri_tag_get(cheri_offset_set(inside, 99)));
    assert(!cheri_tag_get(cheri_tag_clear(inside)) && cheri_length_get(cheri_tag_clear(inside)) == 100);
    assert(cheri_is_equal_exact(cheri_cap_build(block, cheri_tag_clear(inside)), inside));

    volatile size_t length = 0x1001;
    assert(cheri_representable_length(length) == 0x1008 && cheri_representable_length(length - 2) == 0xfff);

    char *sealed = cheri_sentry_create(block);
    assert(cheri_tag_get(sealed) && cheri_is_sealed(sealed) && cheri_is_sentry(sealed));
    assert(cheri_is_unsealed(block) && cheri_type_get(block) == CHERI_OTYPE_UNSEALED);

    unsigned perms = cheri_perms_get(cheri_perms_clear(block, CHERI_PERM_STORE));
    assert(perms & CHERI_PERM_LOAD && !(perms & (CHERI_PERM_STORE | CHERI_PERM_EXECUTE | CHERI_PERM_SW_VMEM)));
    assert(cheri_perms_get(cheri_pcc_get()) & CHERI_PERM_SYSCALL && !cheri_tag_get(cheri_ddc_get()));

    assert(ends_with(block, " [rwRW,", "]") && ends_with(main, " [rxR,", "(sentry,capmode)"));
    assert(names[argc - 1][0] == 'r');

    char odd[37], long_odd[1001], variable[length];
    assert(cheri_length_get(odd) == 37 && cheri_length_get(long_odd) == 1001 && cheri_length_get(variable) == 0x1008);
    return 0;
}
