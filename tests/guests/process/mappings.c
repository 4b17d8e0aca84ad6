/* mmap and its relatives, by CheriBSD's rules. */
#include "shadow.h"

#define ANON (MAP_ANON | MAP_PRIVATE)

static void results_are_bounded_and_carry_vmem(void) {
    char *pages = map(PAGE + 1);
    CHECK(cheri_length_get(pages) == 2 * PAGE && cheri_offset_get(pages) == 0 && cheri_perms_get(pages) == 0x7817d);
    CHECK(pages[0] == 0 && pages[2 * PAGE - 1] == 0);
    RAISES(pages[2 * PAGE] = 1, SIGPROT, PROT_CHERI_BOUNDS);
    char *constant = mmap(NULL, PAGE, PROT_READ, ANON, -1, 0);
    RAISES(*constant = 1, SIGPROT, PROT_CHERI_PERM);
    CHECK(cheri_address_get(mmap(NULL, PAGE, RW, ANON | MAP_ALIGNED(21), -1, 0)) % (1 << 21) == 0);
}

static void padding_is_a_guard(void) {
    size_t length = (64 << 20) + PAGE;
    char *pages = map(length);
    CHECK(cheri_length_get(pages) == cheri_representable_length(length) && cheri_length_get(pages) > length);
    pages[length - 1] = 1;
    RAISES(pages[length] = 1, SIGSEGV, SEGV_MAPERR);
    FAILS(mmap((void *)(cheri_address_get(pages) + length), PAGE, RW, ANON | MAP_FIXED, -1, 0), ENOMEM);
}

static void bad_requests_are_refused(void) {
    char *pages = map(2 * PAGE);
    FAILS(mmap(NULL, 0, RW, ANON, -1, 0), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, ANON, 1, 0), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, ANON, -1, PAGE), EINVAL);
    FAILS(mmap(NULL, PAGE, RW, MAP_PRIVATE, 99, 0), EBADF);
    FAILS(mmap(NULL, -1, RW, ANON, -1, 0), ENOMEM);
    FAILS(mmap(NULL, 1ul << 40, RW, ANON, -1, 0), ENOMEM);
    FAILS(mmap(NULL, PAGE, RW | PROT_MAX(PROT_READ), ANON, -1, 0), ENOTSUP);
    FAILS(mmap(cheri_tag_clear(pages), PAGE, RW, ANON, -1, 0), EINVAL);
    FAILS(mmap(pages, PAGE, RW, ANON, -1, 0), EPROT);
    FAILS(mmap(pages, PAGE, RW, ANON | MAP_FIXED | MAP_STACK, -1, 0), ENOMEM);
    FAILS(mmap(pages, 3 * PAGE, RW, ANON | MAP_FIXED, -1, 0), EPROT);
    FAILS(mmap(pages, PAGE, RW | PROT_EXEC, ANON | MAP_FIXED, -1, 0), EPROT);
    FAILS(mmap(revocable(pages, PAGE), PAGE, RW, ANON | MAP_FIXED, -1, 0), EACCES);
    FAILS(munmap(revocable(pages, PAGE), PAGE), EPROT);
    FAILS(munmap(cheri_bounds_set(pages, 100), 100), EPROT);
    FAILS(munmap(aligned_alloc(PAGE, PAGE), PAGE), EPROT);
    FAILS(mprotect(cheri_tag_clear(pages), PAGE, PROT_READ), EPROT);
    FAILS(madvise(revocable(pages, PAGE), PAGE, MADV_FREE), EPROT);
    CHECK(madvise(revocable(pages, PAGE), PAGE, MADV_WILLNEED) == 0);
    CHECK(mprotect(NULL, 0, 0) == -1);
}

static void protection_cannot_pass_its_maximum(void) {
    FAILS(mprotect(mmap(NULL, PAGE, PROT_NONE, ANON, -1, 0), PAGE, PROT_READ), EACCES);
    void *volatile *page = mmap(NULL, PAGE, PROT_NONE | PROT_MAX(RW), ANON, -1, 0);
    RAISES(*page = NULL, SIGSEGV, SEGV_ACCERR);
    CHECK(mprotect((void *)page, PAGE, RW) == 0);
    *page = (void *)page;
    CHECK(mprotect((void *)page, PAGE, PROT_READ) == 0);
    LIVE(*page);
    RAISES(*page = NULL, SIGSEGV, SEGV_ACCERR);
}

static void a_hole_stays_reserved(void) {
    char *pages = map(3 * PAGE);
    memset(pages, 7, 3 * PAGE);
    CHECK(munmap(pages + PAGE, PAGE) == 0);
    RAISES(pages[PAGE] = 1, SIGSEGV, SEGV_MAPERR);
    last_pass();
    LIVE(pages);
    FAILS(mmap((void *)cheri_address_get(pages + PAGE), PAGE, RW, ANON | MAP_FIXED, -1, 0), ENOMEM);
    CHECK(cheri_address_get(map(PAGE)) != cheri_address_get(pages + PAGE));
    CHECK(cheri_is_equal_exact(mmap(pages + PAGE, 2 * PAGE, RW, ANON | MAP_FIXED, -1, 0), pages + PAGE));
    CHECK(pages[0] == 7 && pages[PAGE] == 0 && pages[2 * PAGE] == 0);
}

static void an_unmapped_reservation_waits_for_an_epoch(void) {
    static char *volatile global;
    char *volatile pages = global = map(2 * PAGE);
    void *address = (void *)cheri_address_get(pages);
    CHECK(munmap(pages, PAGE) == 0 && munmap(pages + PAGE, PAGE) == 0);
    FAILS(mmap(pages, PAGE, RW, ANON, -1, 0), EPROT);
    FAILS(mmap(pages, PAGE, RW, ANON | MAP_FIXED, -1, 0), ENOMEM);
    FAILS(mmap(address, PAGE, RW, ANON | MAP_FIXED, -1, 0), ENOMEM);
    last_pass();
    DEAD(pages);
    DEAD(global);
    CHECK(mmap(address, PAGE, RW, ANON | MAP_FIXED, -1, 0) == address);
}

static void unmapping_during_an_epoch_waits_for_the_next(void) {
    char *volatile pages = map(PAGE);
    void *address = (void *)cheri_address_get(pages);
    open_epoch();
    CHECK(munmap(pages, PAGE) == 0);
    last_pass();
    FAILS(mmap(address, PAGE, RW, ANON | MAP_FIXED, -1, 0), ENOMEM);
    last_pass();
    DEAD(pages);
}

static void one_epoch_takes_reservations_large_and_small(void) {
    size_t lengths[] = {4ul << 30, PAGE, 16 * PAGE, PAGE};
    void *volatile reservations[4];
    for (int i = 0; i < 4; i++) LIVE(reservations[i] = mmap(NULL, lengths[i], PROT_READ, MAP_ANON, -1, 0));
    for (int i = 0; i < 4; i++) CHECK(i == 2 || munmap(reservations[i], lengths[i]) == 0);
    last_pass();
    for (int i = 0; i < 4; i++) CHECK(cheri_tag_get(reservations[i]) == (i == 2));
}

static void quarantine_is_drained_before_addresses_run_out(void) {
    void *volatile first = NULL;
    for (int i = 0; i < 40; i++) {
        void *reservation = mmap(NULL, 16ul << 30, PROT_NONE | PROT_MAX(RW), ANON, -1, 0);
        CHECK(reservation != MAP_FAILED && munmap(reservation, 16ul << 30) == 0);
        if (i == 0) first = reservation;
    }
    DEAD(first);
}

static int file_with(const void *contents, size_t size) {
    int file = open("mapped", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file >= 0 && write(file, contents, size) == (ssize_t)size);
    return file;
}

static void shared_files_never_carry_tags(void) {
    void *pointer = &pointer;
    void *volatile *page = mmap(NULL, PAGE, RW, MAP_SHARED, file_with(&pointer, sizeof pointer), 0);
    CHECK(page[0] == pointer && page[1] == NULL);
    DEAD(page[0]);
    RAISES(page[0] = pointer, SIGPROT, PROT_CHERI_PERM);
}

static void a_private_file_holds_tags_that_are_revoked(void) {
    void *pointer = &pointer;
    int file = file_with(&pointer, sizeof pointer);
    void *volatile *page = mmap(NULL, PAGE, RW, MAP_PRIVATE, file, 0);
    DEAD(page[0]);
    page[0] = malloc(1);
    page[1] = pointer;
    free(page[0]);
    flush();
    DEAD(page[0]);
    LIVE(page[1]);
    void *volatile *other = mmap(NULL, PAGE, RW, MAP_PRIVATE, file, 0);
    CHECK(other[1] == NULL && minherit((void *)other, PAGE, INHERIT_ZERO) == 0);
    IN_CHILD(LIVE(page[1]); CHECK(other[0] == NULL));
}

static void only_shared_mappings_change_their_file(void) {
    char text[8] = "";
    int file = file_with("before", 6);
    char *private = mmap(NULL, PAGE, RW, MAP_PRIVATE, file, 0), *shared = mmap(NULL, PAGE, RW, MAP_SHARED, file, 0);
    private[0] = 'P';
    shared[1] = 'S';
    CHECK(msync(shared, PAGE, MS_SYNC) == 0 && munmap(private, PAGE) == 0);
    CHECK(pread(file, text, 8, 0) == 6 && strcmp(text, "bSfore") == 0);
    shared[2] = 'U';
    CHECK(pwrite(file, "W", 1, 5) == 1 && munmap(shared, PAGE) == 0);
    CHECK(pread(file, text, 8, 0) == 6 && strcmp(text, "bSUorW") == 0);
    IN_CHILD(*(char *)mmap(NULL, PAGE, RW, MAP_SHARED, file, 0) = 'X');
    CHECK(pread(file, text, 8, 0) == 6 && strcmp(text, "XSUorW") == 0);
    FAILS(mmap(NULL, PAGE, RW, MAP_SHARED, open("mapped", O_RDONLY), 0), EACCES);
}

static void mapped_code_runs(void) {
    uint32_t *code = mmap(NULL, PAGE, RW | PROT_EXEC, ANON, -1, 0);
    int (*function)(void) = (int (*)(void))cheri_flags_set(code, 1);
    for (int result = 1; result < 3; result++) {
        CHECK(mprotect(code, PAGE, RW) == 0);
        code[0] = 0x513 | result << 20; /* li a0, result */
        code[1] = 0x8067;               /* ret */
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0 && function() == result);
    }
}

static void mincore_knows_which_pages_hold_capabilities(void) {
    void **pages = map(3 * PAGE);
    char state[3];
    pages[0] = (void *)1;
    pages[PAGE / 16] = pages;
    CHECK(mincore(pages, 3 * PAGE, state) == 0);
    CHECK(state[0] == MINCORE_INCORE && state[1] == (MINCORE_INCORE | MINCORE_CAPSTORE) && state[2] == 0);
}

static void bad_pointers_give_efault(void) {
    sigset_t set = {0};
    void *bad[] = {
        cheri_tag_clear(&set),     cheri_bounds_set(&set, 15), cheri_perms_clear(&set, CHERI_PERM_STORE),
        cheri_sentry_create(&set), (char *)&set - 1,           mmap(NULL, PAGE, PROT_READ | PROT_MAX(RW), ANON, -1, 0)};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        FAILS(sigprocmask(SIG_BLOCK, NULL, bad[i]), EFAULT);
        FAILS(sigpending(bad[i]), EFAULT);
        FAILS(cheri_revoke_get_shadow(CHERI_REVOKE_SHADOW_INFO_STRUCT, NULL, bad[i]), EFAULT);
    }
    void *overwritten = &set;
    CHECK(sigpending((sigset_t *)&overwritten) == 0);
    DEAD(overwritten);
}

CASES(CASE(results_are_bounded_and_carry_vmem), CASE(padding_is_a_guard), CASE(bad_requests_are_refused),
      CASE(protection_cannot_pass_its_maximum), CASE(a_hole_stays_reserved),
      CASE(an_unmapped_reservation_waits_for_an_epoch), CASE(unmapping_during_an_epoch_waits_for_the_next),
      CASE(one_epoch_takes_reservations_large_and_small), CASE(quarantine_is_drained_before_addresses_run_out),
      CASE(shared_files_never_carry_tags), CASE(a_private_file_holds_tags_that_are_revoked),
      CASE(only_shared_mappings_change_their_file), CASE(mapped_code_runs),
      CASE(mincore_knows_which_pages_hold_capabilities), CASE(bad_pointers_give_efault))
