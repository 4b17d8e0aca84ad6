/* Finding the paths that match a shell pattern. */
#include "internal.h"
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each level of braces keeps a copy of the pattern on the stack. */
#define MOST_BRACES 64

struct search {
    glob_t *found;
    size_t capacity;
    int flags;
    int (*on_error)(const char *, int);
    /* The path that has been matched so far. */
    char path[PATH_MAX];
};

/* Calls the program's own function for a file system's job, if it gave one. */
#define CALL(search, function, ...) \
    ((search)->flags & GLOB_ALTDIRFUNC ? (search)->found->gl_##function(__VA_ARGS__) : function(__VA_ARGS__))

static bool is_escape(const struct search *search, const char *at) {
    return *at == '\\' && at[1] && !(search->flags & GLOB_NOESCAPE);
}

/* The first of `wanted` that is not escaped, or the end. */
static const char *find(const struct search *search, const char *at, const char *wanted) {
    while (!strchr(wanted, *at)) at += 1 + (is_escape(search, at) && at[1] != '/');
    return at;
}

static int add(struct search *search, const char *path, const char *suffix) {
    glob_t *found = search->found;
    size_t used = found->gl_offs + found->gl_pathc;
    if (used + 1 >= search->capacity) {
        char **larger = reallocarray(found->gl_pathv, 2 * (used + 1), sizeof *larger);
        if (!larger) return GLOB_NOSPACE;
        found->gl_pathv = larger;
        search->capacity = 2 * (used + 1);
    }
    char *copy = malloc(strlen(path) + strlen(suffix) + 1);
    if (!copy) return GLOB_NOSPACE;
    strcpy(stpcpy(copy, path), suffix);
    found->gl_pathv[used] = copy;
    found->gl_pathv[used + 1] = NULL;
    found->gl_pathc++;
    return 0;
}

static int add_if_present(struct search *search, size_t length) {
    struct stat status;
    if (CALL(search, lstat, search->path, &status) != 0) return 0;
    bool has_slash = search->path[length - 1] == '/';
    bool is_folder = (has_slash || search->flags & GLOB_MARK) && CALL(search, stat, search->path, &status) == 0 &&
                     S_ISDIR(status.st_mode);
    if (has_slash && !is_folder) return 0;
    search->found->gl_matchc++;
    return add(search, search->path, is_folder && !has_slash ? "/" : "");
}

static int report_unreadable(struct search *search, size_t length) {
    if (errno == ENOENT || errno == ENOTDIR) return 0;
    bool has_slash = length > 1;
    if (has_slash) search->path[length - 1] = 0;
    bool stops = search->on_error && search->on_error(length ? search->path : ".", errno);
    if (has_slash) search->path[length - 1] = '/';
    return stops || search->flags & GLOB_ERR ? GLOB_ABORTED : 0;
}

static int descend(struct search *search, size_t length, const char *pattern);

/* Tries each name in the folder against the pattern's first component, which ends at `rest`. */
static int try_each_name(struct search *search, size_t length, const char *pattern, const char *rest) {
    char component[rest - pattern + 1];
    strlcpy(component, pattern, sizeof component);
    void *folder = CALL(search, opendir, length ? search->path : ".");
    if (!folder) return report_unreadable(search, length);
    int error = 0, flags = FNM_PERIOD | (search->flags & GLOB_NOESCAPE ? FNM_NOESCAPE : 0);
    for (struct dirent *entry; !error && (entry = CALL(search, readdir, folder));) {
        if (fnmatch(component, entry->d_name, flags) != 0) continue;
        size_t longer = length + strlcpy(search->path + length, entry->d_name, PATH_MAX - length);
        if (longer < PATH_MAX) error = descend(search, longer, rest);
    }
    if (search->flags & GLOB_ALTDIRFUNC) search->found->gl_closedir(folder);
    else closedir(folder);
    return error;
}

/* Goes on from the first `length` bytes of the path. */
static int descend(struct search *search, size_t length, const char *pattern) {
    while (*pattern) {
        const char *end = *pattern == '/' ? pattern + 1 : find(search, pattern, "/*?[");
        if (*pattern != '/' && *end && *end != '/') {
            search->path[length] = 0;
            return try_each_name(search, length, pattern, strchrnul(end, '/'));
        }
        for (; pattern < end; pattern++) {
            if (length + 1 == PATH_MAX) return 0;
            if (is_escape(search, pattern) && ++pattern == end) break;
            search->path[length++] = *pattern;
        }
    }
    search->path[length] = 0;
    return length ? add_if_present(search, length) : 0;
}

/* The folder that the `~` or `~user` at the start of a pattern stands for. */
static const char *home_of(const char *pattern, size_t length) {
    char name[length];
    strlcpy(name, pattern + 1, length);
    if (!*name && getenv("HOME")) return getenv("HOME");
    struct passwd *user = *name ? getpwnam(name) : getpwuid(getuid());
    return user ? user->pw_dir : NULL;
}

static int compare_paths(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int expand_plain(struct search *search, const char *pattern) {
    size_t length = strcspn(pattern, "/"), before = search->found->gl_pathc;
    const char *home = search->flags & GLOB_TILDE && *pattern == '~' ? home_of(pattern, length) : NULL;
    if (home && strlcpy(search->path, home, PATH_MAX) >= PATH_MAX) return GLOB_NOSPACE;
    int error = home ? descend(search, strlen(home), pattern + length) : descend(search, 0, pattern);
    char **added = search->found->gl_pathv + search->found->gl_offs + before;
    if (!(search->flags & GLOB_NOSORT)) qsort(added, search->found->gl_pathc - before, sizeof *added, compare_paths);
    return error;
}

/* The comma or the brace that ends an alternative, or the end of the pattern. */
static const char *end_of_alternative(const struct search *search, const char *at) {
    for (int depth = 0; *(at = find(search, at, "{,}")); at++) {
        if (*at != '{' && depth == 0) break;
        depth += (*at == '{') - (*at == '}');
    }
    return at;
}

static int expand_braces(struct search *search, const char *pattern, int depth) {
    const char *open = find(search, pattern, "{"), *close = open;
    while (*close && *close != '}') close = end_of_alternative(search, close + 1);
    if (!*close || strcmp(pattern, "{}") == 0) return expand_plain(search, pattern);
    if (depth == MOST_BRACES) return GLOB_NOSPACE;
    int error = 0;
    for (const char *at = open, *end; !error && at < close; at = end) {
        end = end_of_alternative(search, ++at);
        char one[strlen(pattern)];
        strcpy(mempcpy(mempcpy(one, pattern, open - pattern), at, end - at), close + 1);
        error = expand_braces(search, one, depth + 1);
    }
    return error;
}

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    if (!(flags & GLOB_APPEND)) {
        if (!(flags & GLOB_DOOFFS)) found->gl_offs = 0;
        found->gl_pathc = 0;
        if (!(found->gl_pathv = calloc(found->gl_offs + 1, sizeof(char *)))) return GLOB_NOSPACE;
    }
    struct search search = {found, found->gl_offs + found->gl_pathc + 1, flags, on_error};
    bool has_magic = *find(&search, pattern, "*?[");
    found->gl_flags = (flags & ~GLOB_MAGCHAR) | (has_magic ? GLOB_MAGCHAR : 0);
    found->gl_matchc = 0;
    if (strlen(pattern) >= PATH_MAX) return errno = E2BIG, GLOB_NOSPACE;
    int error = flags & GLOB_BRACE ? expand_braces(&search, pattern, 0) : expand_plain(&search, pattern);
    if (error || found->gl_matchc) return error;
    return flags & GLOB_NOCHECK || (flags & GLOB_NOMAGIC && !has_magic) ? add(&search, pattern, "") : GLOB_NOMATCH;
}

void globfree(glob_t *found) {
    for (size_t i = 0; found->gl_pathv && i < found->gl_pathc; i++) free(found->gl_pathv[found->gl_offs + i]);
    free(found->gl_pathv);
    found->gl_pathv = NULL;
    found->gl_pathc = 0;
}
