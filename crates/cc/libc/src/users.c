/* Users and groups. Every process runs as the one ordinary user, and may not become another. */
#include "internal.h"
#include <grp.h>
#include <limits.h>
#include <paths.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define UNCHANGED ((uid_t)-1)
#define NOBODY 65534
#define OWN_NAME "user"

/* Each user has a group with the same number. */
enum account { ROOT, OWN, UNPRIVILEGED, NO_ACCOUNT };

static char *const user_names[] = {"root", OWN_NAME, "nobody"}, *const group_names[] = {"wheel", OWN_NAME, "nobody"};
static enum account next_user, next_group;

static uid_t number_of(enum account account) { return account == ROOT ? 0 : account == OWN ? getuid() : NOBODY; }

static enum account numbered(uid_t number) {
    enum account account = ROOT;
    while (account < NO_ACCOUNT && number_of(account) != number) account++;
    return account;
}

static enum account named(char *const *names, const char *name) {
    enum account account = ROOT;
    while (account < NO_ACCOUNT && strcmp(names[account], name) != 0) account++;
    return account;
}

static const char *home_of(enum account account) {
    const char *home = getenv("HOME");
    return account == ROOT ? "/root" : account != OWN ? "/nonexistent" : home && *home ? home : "/tmp";
}

static int describe_user(enum account account, struct passwd *user, char *space, size_t size, struct passwd **result) {
    *result = NULL;
    if (account == NO_ACCOUNT) return 0;
    *user = (struct passwd){user_names[account], "*", number_of(account), number_of(account), .pw_class = "",
                            .pw_gecos = user_names[account], .pw_dir = (char *)home_of(account), .pw_shell = _PATH_BSHELL};
    char **texts[] = {&user->pw_name, &user->pw_passwd, &user->pw_class, &user->pw_gecos, &user->pw_dir, &user->pw_shell};
    for (size_t i = 0, used = 0; i < nitems(texts); i++) {
        char *copy = space + used;
        if ((used += strlcpy(copy, *texts[i], size - used) + 1) > size) return ERANGE;
        *texts[i] = copy;
    }
    *result = user;
    return 0;
}

static int describe_group(enum account account, struct group *group, char *space, size_t size, struct group **result) {
    static char *no_members[1];
    *result = NULL;
    if (account == NO_ACCOUNT) return 0;
    if (strlcpy(space, group_names[account], size) >= size) return ERANGE;
    *group = (struct group){space, "*", number_of(account), no_members};
    *result = group;
    return 0;
}

static struct passwd *shared_user(enum account account) {
    static struct passwd user;
    static char space[2 * PATH_MAX];
    struct passwd *result;
    int error = describe_user(account, &user, space, sizeof space, &result);
    return error ? (errno = error, NULL) : result;
}

static struct group *shared_group(enum account account) {
    static struct group group;
    static char space[MAXLOGNAME];
    struct group *result;
    describe_group(account, &group, space, sizeof space, &result);
    return result;
}

int getpwnam_r(const char *name, struct passwd *user, char *space, size_t size, struct passwd **result) {
    return describe_user(named(user_names, name), user, space, size, result);
}

int getpwuid_r(uid_t number, struct passwd *user, char *space, size_t size, struct passwd **result) {
    return describe_user(numbered(number), user, space, size, result);
}

int getgrnam_r(const char *name, struct group *group, char *space, size_t size, struct group **result) {
    return describe_group(named(group_names, name), group, space, size, result);
}

int getgrgid_r(gid_t number, struct group *group, char *space, size_t size, struct group **result) {
    return describe_group(numbered(number), group, space, size, result);
}

struct passwd *getpwnam(const char *name) { return shared_user(named(user_names, name)); }
struct passwd *getpwuid(uid_t number) { return shared_user(numbered(number)); }
struct passwd *getpwent(void) { return next_user < NO_ACCOUNT ? shared_user(next_user++) : NULL; }
void setpwent(void) { next_user = ROOT; }
void endpwent(void) { next_user = ROOT; }

struct group *getgrnam(const char *name) { return shared_group(named(group_names, name)); }
struct group *getgrgid(gid_t number) { return shared_group(numbered(number)); }
struct group *getgrent(void) { return next_group < NO_ACCOUNT ? shared_group(next_group++) : NULL; }
void setgrent(void) { next_group = ROOT; }
void endgrent(void) { next_group = ROOT; }

static const char *name_or_number(char *const *names, uid_t number, bool only_name) {
    static char digits[sizeof "4294967295"];
    if (numbered(number) != NO_ACCOUNT) return names[numbered(number)];
    sprintf(digits, "%u", number);
    return only_name ? NULL : digits;
}

const char *user_from_uid(uid_t number, int only_name) { return name_or_number(user_names, number, only_name); }
const char *group_from_gid(gid_t number, int only_name) { return name_or_number(group_names, number, only_name); }

char *getlogin(void) { return OWN_NAME; }

int getlogin_r(char *name, size_t size) { return strlcpy(name, OWN_NAME, size) < size ? 0 : ERANGE; }

int getgroups(int room, gid_t *groups) {
    if (room < 0) return __fail(EINVAL);
    if (room) *groups = getgid();
    return 1;
}

int getgrouplist(const char *user, gid_t group, gid_t *groups, int *room) {
    bool fits = *room > 0;
    if (fits) *groups = group;
    *room = 1;
    return fits ? 0 : -1;
}

int getresuid(uid_t *real, uid_t *effective, uid_t *saved) { return *real = *effective = *saved = getuid(), 0; }
int getresgid(gid_t *real, gid_t *effective, gid_t *saved) { return *real = *effective = *saved = getgid(), 0; }

static int keep(uid_t own, uid_t real, uid_t effective, uid_t saved) {
    uid_t wanted[] = {real, effective, saved};
    for (size_t i = 0; i < nitems(wanted); i++) {
        if (wanted[i] != own && wanted[i] != UNCHANGED) return __fail(EPERM);
    }
    return 0;
}

int setresuid(uid_t real, uid_t effective, uid_t saved) { return keep(getuid(), real, effective, saved); }
int setresgid(gid_t real, gid_t effective, gid_t saved) { return keep(getgid(), real, effective, saved); }
int setreuid(uid_t real, uid_t effective) { return setresuid(real, effective, UNCHANGED); }
int setregid(gid_t real, gid_t effective) { return setresgid(real, effective, UNCHANGED); }
int setuid(uid_t user) { return user == getuid() ? 0 : __fail(EPERM); }
int setgid(gid_t group) { return group == getgid() ? 0 : __fail(EPERM); }
int seteuid(uid_t user) { return setuid(user); }
int setegid(gid_t group) { return setgid(group); }
int setgroups(int count, const gid_t *groups) { return __fail(EPERM); }
int initgroups(const char *user, gid_t group) { return setgroups(1, &group); }
