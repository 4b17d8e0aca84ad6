/* Random file, mapping, lock and fork operations, from the seed in its argument. It prints all that it sees, which must
 * be the same wherever it runs.
 *
 * Where FreeBSD and Linux differ it takes no side, by giving each file its own part. */
#include "../process/cases.h"
#include <sys/file.h>
#include <sys/stat.h>

enum { SLOTS = 6, STEPS = 600, CHILD_STEPS = 25, PAGES = 4, SPAN = PAGES * PAGE };

/* The first two are one file, which shrinks and takes record locks. Only the third is mapped privately, since Linux
 * drops private pages when a file shrinks. The last takes flocks, and is never mapped. */
enum file { SHRINKING, TWIN, GROWING, FLOCKED, FILES };
static const char *const names[FILES] = {"shrinking", "twin", "growing", "flocked"};

static struct descriptor {
    int fd;
    enum file file;
} descriptors[SLOTS];

static struct mapping {
    volatile unsigned char *start;
    size_t length, offset;
    int is_writable;
    enum file file;
} mappings[SLOTS];

static uint64_t state;
static int is_child;

static unsigned below(unsigned bound) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % bound;
}

/* Few enough places that operations meet, on both sides of each page boundary. */
static size_t place(size_t span) {
    size_t page = below(span / PAGE), step = below(6);
    return page * PAGE + (below(2) ? step : PAGE - 1 - step);
}

static long report(const char *what, long result) {
    const char *error = errno == EBADF    ? "EBADF"
                        : errno == EAGAIN ? "EAGAIN"
                        : errno == EACCES ? "EACCES"
                        : errno == EINVAL ? "EINVAL"
                                          : "another error";
    result < 0 ? printf("%s: %s\n", what, error) : printf("%s: %ld\n", what, result);
    return result;
}

static long digest(const unsigned char *bytes, long count) {
    unsigned long sum = count;
    for (long i = 0; i < count; i++) sum = (sum * 31 + bytes[i]) % 1000000007;
    return count < 0 ? -1 : (long)sum;
}

static void reopen(struct descriptor *it) {
    static const int modes[] = {O_RDONLY, O_RDONLY, O_RDWR, O_RDWR, O_RDWR | O_APPEND, O_WRONLY, O_RDWR | O_TRUNC};
    close(it->fd);
    it->file = below(FILES);
    int mode = modes[below(sizeof modes / sizeof *modes)];
    it->fd = open(names[it->file], it->file == GROWING ? mode & ~O_TRUNC : mode);
    printf("open %s: %d\n", names[it->file], it->fd >= 0);
}

static void duplicate(struct descriptor *it) {
    struct descriptor *other = &descriptors[below(SLOTS)];
    report("dup", dup2(it->fd, other->fd) == other->fd);
    other->file = it->file;
}

static void transfer(struct descriptor *it) {
    unsigned char bytes[12];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = below(256);
    switch (below(5)) {
    case 0: report("write", write(it->fd, bytes, sizeof bytes)); break;
    case 1: report("pwrite", pwrite(it->fd, bytes, sizeof bytes, place(SPAN))); break;
    case 2: report("read", digest(bytes, read(it->fd, bytes, sizeof bytes))); break;
    case 3: report("pread", digest(bytes, pread(it->fd, bytes, sizeof bytes, place(SPAN)))); break;
    case 4: report("lseek", below(2) ? lseek(it->fd, place(SPAN), SEEK_SET) : lseek(it->fd, 0, SEEK_CUR)); break;
    }
}

static void resize(struct descriptor *it) {
    if (it->file != GROWING) report("ftruncate", ftruncate(it->fd, place(SPAN)));
}

static void remap(struct descriptor *from) {
    struct mapping *it = &mappings[below(SLOTS)];
    if (from->file == FLOCKED) return;
    if (it->start && below(2)) report("msync", msync((void *)it->start, it->length, MS_ASYNC));
    if (it->start) report("munmap", munmap((void *)it->start, it->length));
    it->file = from->file;
    it->offset = below(2) * PAGE;
    it->length = (1 + below(PAGES - 1)) * PAGE;
    it->is_writable = below(4);
    int sharing = from->file == GROWING && below(2) ? MAP_PRIVATE : MAP_SHARED;
    void *start = mmap(NULL, it->length, it->is_writable ? RW : PROT_READ, sharing, from->fd, it->offset);
    it->start = report("mmap", start == MAP_FAILED ? -1 : 0) ? NULL : start;
}

static void touch(struct descriptor *unused) {
    struct mapping *it = &mappings[below(SLOTS)];
    if (!it->start) return;
    struct stat status;
    CHECK(stat(names[it->file], &status) == 0);
    size_t at = place(it->length), size = status.st_size, offset = it->offset + at;
    /* What is stored past the end, in the last page, lasts as long as the kernel likes. */
    int stores = it->is_writable && below(2) && (offset < size || offset / PAGE * PAGE >= size);
    catch_next(SIGBUS);
    if (sigsetjmp(after_signal, 1))
        report("SIGBUS", (unsigned char *)caught.si_addr - it->start);
    else if (stores)
        it->start[at] = below(256);
    else
        report("load", it->start[at]);
}

static void lock(struct descriptor *it) {
    if (it->file == FLOCKED) {
        static const int operations[] = {LOCK_SH, LOCK_EX, LOCK_UN};
        /* Only FreeBSD keeps the old lock when a new one fails. */
        if (report("flock", flock(it->fd, operations[below(3)] | LOCK_NB))) flock(it->fd, LOCK_UN);
        return;
    }
    static const short kinds[] = {F_RDLCK, F_WRLCK, F_UNLCK};
    struct flock range = {.l_whence = SEEK_SET};
    range.l_type = kinds[below(3)];
    range.l_start = below(8) ? below(12) : INT64_MAX - 7;
    range.l_len = (long)below(12) - 3;
    if (range.l_type == F_UNLCK || !is_child || below(2)) {
        report("F_SETLK", fcntl(it->fd, F_SETLK, &range));
    } else if (report("F_GETLK", fcntl(it->fd, F_GETLK, &range)) == 0 && range.l_type != F_UNLCK) {
        printf("held: %d %ld %ld %d\n", range.l_type == F_WRLCK, (long)range.l_start, (long)range.l_len,
               range.l_pid == getppid());
    }
}

static void take_steps(int count);

static void branch(struct descriptor *unused) {
    if (is_child) return;
    fflush(stdout);
    IN_CHILD(is_child = 1; state ^= 1; take_steps(CHILD_STEPS); fflush(stdout));
}

static void take_steps(int count) {
    static void (*const operations[])(struct descriptor *) = {
        reopen, duplicate, transfer, transfer, transfer, resize, remap, touch, touch, touch, touch, lock, lock, lock, branch};
    while (count--) {
        struct descriptor *it = &descriptors[below(SLOTS)];
        operations[below(sizeof operations / sizeof *operations)](it);
    }
}

int main(int argc, char **argv) {
    state = atol(argv[1]);
    /* Each file starts out only read and mapped, so that a scratch copy is made in mid-use. */
    for (int slot = 0; slot < SLOTS; slot++) {
        descriptors[slot] = (struct descriptor){open(names[slot % FILES], O_RDONLY), slot % FILES};
        for (int tries = 0; tries < 4; tries++) remap(&descriptors[slot]);
    }
    take_steps(STEPS);
    for (int file = 0; file < FILES; file++) {
        static unsigned char contents[4 * SPAN];
        report(names[file], digest(contents, read(open(names[file], O_RDONLY), contents, sizeof contents)));
    }
}
