/* Reading folders, and walking trees of them. */
#include "internal.h"
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct _dirdesc {
    int fd;
    long next, end;
    /* Where the entry after the last one that was read begins. */
    off_t position;
    _Alignas(struct dirent) char entries[4096];
};

static DIR *attach(int fd) {
    DIR *directory = calloc(1, sizeof *directory);
    if (directory) directory->fd = fd;
    return directory;
}

DIR *fdopendir(int fd) {
    struct stat status;
    return fstat(fd, &status) != 0 ? NULL : S_ISDIR(status.st_mode) ? attach(fd) : (errno = ENOTDIR, NULL);
}

DIR *opendir(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return NULL;
    DIR *directory = attach(fd);
    if (!directory) close(fd);
    return directory;
}

struct dirent *readdir(DIR *directory) {
    if (directory->next >= directory->end) {
        directory->next = 0;
        directory->end = getdirentries(directory->fd, directory->entries, sizeof directory->entries, NULL);
        if (directory->end <= 0) return NULL;
    }
    struct dirent *entry = (struct dirent *)(directory->entries + directory->next);
    directory->next += entry->d_reclen;
    directory->position = entry->d_off;
    return entry;
}

int readdir_r(DIR *directory, struct dirent *space, struct dirent **result) {
    struct dirent *entry = readdir(directory);
    *result = entry ? memcpy(space, entry, entry->d_reclen) : NULL;
    return directory->end < 0 ? errno : 0;
}

long telldir(DIR *directory) { return directory->position; }

void seekdir(DIR *directory, long position) {
    lseek(directory->fd, directory->position = position, SEEK_SET);
    directory->end = 0;
}

void rewinddir(DIR *directory) { seekdir(directory, 0); }

int dirfd(DIR *directory) { return directory->fd; }

int fdclosedir(DIR *directory) {
    int fd = directory->fd;
    free(directory);
    return fd;
}

int closedir(DIR *directory) { return __sys_close(fdclosedir(directory)); }

int alphasort(const struct dirent **a, const struct dirent **b) { return strcoll((*a)->d_name, (*b)->d_name); }

int versionsort(const struct dirent **a, const struct dirent **b) { return strverscmp((*a)->d_name, (*b)->d_name); }

static void free_entries(struct dirent **entries, int count) {
    while (count > 0) free(entries[--count]);
    free(entries);
}

/* The array's capacity is a power of two. */
static bool append_copy(struct dirent ***entries, int count, const struct dirent *entry) {
    struct dirent **roomy = count & (count - 1) ? *entries : reallocarray(*entries, count ? 2 * count : 1, sizeof entry);
    if (!roomy) return false;
    *entries = roomy;
    return (roomy[count] = malloc(entry->d_reclen)) && memcpy(roomy[count], entry, entry->d_reclen);
}

int scandir(const char *path, struct dirent ***result, int (*is_wanted)(const struct dirent *),
            int (*compare)(const struct dirent **, const struct dirent **)) {
    DIR *directory = opendir(path);
    if (!directory) return -1;
    struct dirent **entries = NULL, *entry;
    int count = 0;
    while ((entry = readdir(directory))) {
        if (is_wanted && !is_wanted(entry)) continue;
        if (!append_copy(&entries, count, entry)) break;
        count++;
    }
    bool has_failed = entry || directory->end < 0;
    closedir(directory);
    if (has_failed) return free_entries(entries, count), -1;
    if (compare) qsort(entries, count, sizeof *entries, (int (*)(const void *, const void *))compare);
    *result = entries;
    return count;
}

/* A walk reads each folder whole, so it holds no descriptor for it. */
struct walk {
    int (*visit)(const char *, const struct stat *, int, struct FTW *);
    int flags;
    /* The folder that paths start from, whatever FTW_CHDIR has done since. */
    int origin;
    char path[PATH_MAX];
};

struct ancestor {
    const struct stat *status;
    const struct ancestor *parent;
};

static int enter_folder(struct walk *walk, size_t length) {
    char folder[length + 1];
    strlcpy(folder, walk->path, sizeof folder);
    return fchdir(walk->origin) == 0 && (length == 0 || chdir(folder) == 0) ? 0 : -1;
}

static int report(struct walk *walk, const struct stat *status, int kind, struct FTW place) {
    if (walk->flags & FTW_CHDIR && enter_folder(walk, place.base) != 0) return -1;
    int result = walk->visit(walk->path, status, kind, &place);
    return walk->flags & FTW_CHDIR && fchdir(walk->origin) != 0 ? -1 : result;
}

static int classify(const struct walk *walk, struct stat *status) {
    if (!(walk->flags & FTW_PHYS) && stat(walk->path, status) == 0) return S_ISDIR(status->st_mode) ? FTW_D : FTW_F;
    if (lstat(walk->path, status) != 0) return FTW_NS;
    if (S_ISLNK(status->st_mode)) return walk->flags & FTW_PHYS ? FTW_SL : FTW_SLN;
    return S_ISDIR(status->st_mode) ? FTW_D : FTW_F;
}

static int is_child(const struct dirent *entry) { return strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."); }

static int walk_from(struct walk *walk, struct FTW place, const struct ancestor *parent) {
    struct stat status;
    int kind = classify(walk, &status);
    if (kind == FTW_NS && !parent) return -1;
    if (kind != FTW_D) return report(walk, &status, kind, place);
    for (const struct ancestor *above = parent; above; above = above->parent) {
        if (above->status->st_ino == status.st_ino) return 0;
    }
    struct dirent **children;
    int count = scandir(walk->path, &children, is_child, NULL);
    if (count < 0) return errno == EACCES ? report(walk, &status, FTW_DNR, place) : -1;

    int result = walk->flags & FTW_DEPTH ? 0 : report(walk, &status, FTW_D, place);
    size_t length = strlen(walk->path), base = length + (walk->path[length - 1] != '/');
    for (int i = 0; i < count && result == 0; i++) {
        walk->path[base - 1] = '/';
        if (base + strlcpy(walk->path + base, children[i]->d_name, PATH_MAX - base) >= PATH_MAX) result = __fail(ENAMETOOLONG);
        else result = walk_from(walk, (struct FTW){base, place.level + 1}, &(struct ancestor){&status, parent});
    }
    walk->path[length] = 0;
    free_entries(children, count);
    return result == 0 && walk->flags & FTW_DEPTH ? report(walk, &status, FTW_DP, place) : result;
}

int nftw(const char *path, int (*visit)(const char *, const struct stat *, int, struct FTW *), int descriptors, int flags) {
    struct walk walk = {visit, flags};
    size_t base = strlcpy(walk.path, path, sizeof walk.path);
    if (base >= sizeof walk.path) return __fail(ENAMETOOLONG);
    while (base && path[base - 1] == '/') base--;
    while (base && path[base - 1] != '/') base--;
    if (flags & FTW_CHDIR && (walk.origin = open(".", O_RDONLY | O_CLOEXEC)) < 0) return -1;
    int result = walk_from(&walk, (struct FTW){base, 0}, NULL);
    if (flags & FTW_CHDIR) __sys_close(walk.origin);
    return result;
}

/* The calling convention lets the function ignore its place. */
int ftw(const char *path, int (*visit)(const char *, const struct stat *, int), int descriptors) {
    return nftw(path, (int (*)(const char *, const struct stat *, int, struct FTW *))visit, descriptors, 0);
}
