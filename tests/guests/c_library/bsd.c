/* What glibc lacks or does otherwise, against what the manual pages and POSIX say. */
#include "common.h"
#include <assert.h>
#include <cheri/cheric.h>
#include <iconv.h>
#include <ifaddrs.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <regex.h>
#include <sys/endian.h>
#include <sys/queue.h>
#include <sys/tree.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#define ITEMS 64

__FBSDID("none");

static struct item {
    int key;
    SLIST_ENTRY(item) in_slist;
    STAILQ_ENTRY(item) in_stailq;
    LIST_ENTRY(item) in_list;
    TAILQ_ENTRY(item) in_tailq;
    RB_ENTRY(item) in_rb;
    SPLAY_ENTRY(item) in_splay;
} items[ITEMS];

static int compare_items(struct item *a, struct item *b) { return a->key - b->key; }

RB_HEAD(rb, item);
RB_GENERATE_STATIC(rb, item, in_rb, compare_items)
SPLAY_HEAD(splay, item);
SPLAY_PROTOTYPE(splay, item, in_splay, compare_items)
SPLAY_GENERATE(splay, item, in_splay, compare_items)

static int height_if_balanced(struct item *item) {
    if (!item) return 0;
    int left = height_if_balanced(RB_LEFT(item, in_rb)), right = height_if_balanced(RB_RIGHT(item, in_rb));
    assert(abs(left - right) <= 1);
    return 1 + (left > right ? left : right);
}

/* Every container is kept in order of keys, and has to agree with an array of flags. */
static void containers(void) {
    SLIST_HEAD(, item) slist = SLIST_HEAD_INITIALIZER(slist);
    STAILQ_HEAD(, item) stailq = STAILQ_HEAD_INITIALIZER(stailq), other_stailq = STAILQ_HEAD_INITIALIZER(other_stailq);
    LIST_HEAD(, item) list = LIST_HEAD_INITIALIZER(list), other_list = LIST_HEAD_INITIALIZER(other_list);
    TAILQ_HEAD(tailq, item) tailq = TAILQ_HEAD_INITIALIZER(tailq), other_tailq = TAILQ_HEAD_INITIALIZER(other_tailq);
    struct rb rb = RB_INITIALIZER(&rb);
    struct splay splay = SPLAY_INITIALIZER(&splay);
    _Bool is_in[ITEMS] = {0};
    EACH(i, items) items[i].key = i;
    for (int round = 0; round < 400; round++) {
        struct item *item = &items[random_bits() % ITEMS], *after = RB_NFIND(rb, &rb, item), *before;
        if ((is_in[item->key] ^= 1)) {
            assert(!RB_INSERT(rb, &rb, item) && !SPLAY_INSERT(splay, &splay, item) && RB_INSERT(rb, &rb, item) == item);
            if ((before = RB_PREV(rb, &rb, item))) {
                SLIST_INSERT_AFTER(before, item, in_slist);
                STAILQ_INSERT_AFTER(&stailq, before, item, in_stailq);
                LIST_INSERT_AFTER(before, item, in_list);
            } else {
                SLIST_INSERT_HEAD(&slist, item, in_slist);
                STAILQ_INSERT_HEAD(&stailq, item, in_stailq);
                LIST_INSERT_HEAD(&list, item, in_list);
            }
            if (after) TAILQ_INSERT_BEFORE(after, item, in_tailq);
            else TAILQ_INSERT_TAIL(&tailq, item, in_tailq);
        } else {
            assert(RB_REMOVE(rb, &rb, item) == item && SPLAY_REMOVE(splay, &splay, item) == item);
            SLIST_REMOVE(&slist, item, item, in_slist);
            STAILQ_REMOVE(&stailq, item, item, in_stailq);
            LIST_REMOVE(item, in_list);
            TAILQ_REMOVE(&tailq, item, in_tailq);
        }
        STAILQ_SWAP(&stailq, &other_stailq, item);
        STAILQ_CONCAT(&stailq, &other_stailq);
        LIST_SWAP(&list, &other_list, item, in_list);
        LIST_CONCAT(&list, &other_list, item, in_list);
        TAILQ_SWAP(&tailq, &other_tailq, item, in_tailq);
        TAILQ_CONCAT(&tailq, &other_tailq, in_tailq);

        uint64_t expected = 0, seen[6] = {0};
        EACH(i, items) expected = is_in[i] ? 31 * expected + i + 1 : expected;
#define NOTE(index) seen[index] = 31 * seen[index] + item->key + 1
        SLIST_FOREACH(item, &slist, in_slist) NOTE(0);
        STAILQ_FOREACH_SAFE(item, &stailq, in_stailq, after) NOTE(1);
        LIST_FOREACH(item, &list, in_list) NOTE(2);
        TAILQ_FOREACH(item, &tailq, in_tailq) NOTE(3);
        RB_FOREACH(item, rb, &rb) NOTE(4);
        SPLAY_FOREACH(item, splay, &splay) NOTE(5);
        EACH(i, seen) assert(seen[i] == expected);
        TAILQ_FOREACH_REVERSE(item, &tailq, tailq, in_tailq) {
            assert(TAILQ_PREV(item, tailq, in_tailq) == LIST_PREV(item, &list, item, in_list));
        }
        assert(STAILQ_LAST(&stailq, item, in_stailq) == RB_MAX(rb, &rb));
        height_if_balanced(RB_ROOT(&rb));
    }
}

static int compare_tens(const void *a, const void *b) { return (*(struct item **)a)->key / 10 - (*(struct item **)b)->key / 10; }

static void sorts(void) {
    struct item *stable[ITEMS], *heaped[ITEMS];
    EACH(i, items) items[i].key = random_bits() % 50, stable[i] = heaped[i] = &items[i];
    assert(mergesort(stable, ITEMS, sizeof *stable, compare_tens) == 0 && heapsort(heaped, ITEMS, sizeof *heaped, compare_tens) == 0);
    for (int i = 1; i < ITEMS; i++) {
        int order = compare_tens(&stable[i - 1], &stable[i]);
        assert((order < 0 || (order == 0 && stable[i - 1] < stable[i])) && compare_tens(&stable[i], &heaped[i]) == 0);
    }
    const char *words[] = {"b,a", "ab,", "a,z", "a,b"};
    assert(sradixsort((const unsigned char **)words, 4, NULL, ',') == 0);
    assert(strcmp(words[0], "a,z") == 0 && strcmp(words[1], "a,b") == 0 && strcmp(words[3], "b,a") == 0);
}

static void check_groups(const char *pattern, const char *text, const char *expected) {
    regex_t regex;
    regmatch_t found[5];
    char shown[80] = "";
    assert(regcomp(&regex, pattern, REG_EXTENDED) == 0 && regexec(&regex, text, COUNT(found), found, 0) == 0);
    for (size_t i = 0; i <= regex.re_nsub; i++) sprintf(strchr(shown, 0), "(%ld,%ld)", found[i].rm_so, found[i].rm_eo);
    assert(strcmp(shown, expected) == 0);
    regfree(&regex);
}

static void regular_expressions(void) {
    /* The examples of POSIX's chapter 9, and cases in which taking the first alternative is wrong. */
    check_groups("(wee|week)(knights|night)", "weeknights", "(0,10)(0,3)(3,10)");
    check_groups("(.*).*", "abcdef", "(0,6)(0,6)");
    check_groups("(a*)*", "bc", "(0,0)(0,0)");
    check_groups("(a|ab)(c|bcd)(d*)", "abcd", "(0,4)(0,2)(2,3)(3,4)");
    check_groups("(a|(b))*", "ba", "(0,2)(1,2)(-1,-1)");
    check_groups("(a|ab|c|bcd){2,}(d*)", "ababcd", "(0,6)(3,6)(6,6)");

    regex_t regex;
    static char text[3001];
    memset(text, 'a', sizeof text - 1);
    assert(regcomp(&regex, "(a|aa)*(a*)*b", REG_EXTENDED) == 0 && regexec(&regex, text, 0, NULL, 0) == REG_NOMATCH);
    assert(regcomp(&regex, "((a{255}){255}){255}", REG_EXTENDED) == REG_ESPACE);
    assert(regcomp(&regex, memset(text, '(', sizeof text - 1), REG_EXTENDED) == REG_ESPACE);
    regmatch_t part = {2, 5};
    assert(regcomp(&regex, "^b.c$", 0) == 0 && regexec(&regex, "aab\0cd", 1, &part, REG_STARTEND) == 0 && part.rm_eo == 5);
}

static int fill(void *cookie, char *bytes, int count) { return *(int *)cookie ? (*(int *)cookie = 0, memcpy(bytes, "a\nbc", 4), 4) : 0; }

static void strings(void) {
    const char *complaint;
    char text[12];
    size_t length;
    assert(strtonum("12", 1, 12, &complaint) == 12 && !complaint);
    assert(strtonum("13", 1, 12, &complaint) == 0 && strcmp(complaint, "too large") == 0);
    assert(strnstr("abcd", "cd", 3) == NULL && timingsafe_memcmp("az", "ba", 2) < 0);
    assert((strmode(041754, text), strcmp(text, "drwxr-xr-T ") == 0));
    assert((be32enc(text + 1, 0x01020304), le16dec(text + 1) == 0x0201));
    FILE *stream = fropen(&(int){1}, fill);
    assert(fgetln(stream, &length) && length == 2 && *fgetln(stream, &length) == 'b' && !fgetln(stream, &length));
    assert(fclose(stream) == 0);

    /* RFC 2781: a mark, and then the high byte first. */
    char *in = "a", *out = text;
    assert(iconv(iconv_open("UTF-16", "ASCII"), &in, &(size_t){1}, &out, &(size_t){4}) == 0);
    assert(memcmp(text, "\xfe\xff\0a", 4) == 0);
    setenv("LANG", "en_GB.UTF-8", 1);
    assert(strcmp(setlocale(LC_ALL, ""), "C/en_GB.UTF-8/C/C/C/C") == 0 && MB_CUR_MAX == 4);
}

static void the_machine(void) {
    struct utsname names;
    struct addrinfo *list;
    struct ifaddrs *interfaces;
    assert(uname(&names) == 0 && strcmp(names.sysname, "FreeBSD") == 0);
    assert(getaddrinfo(names.nodename, "http", NULL, &list) == 0);
    struct sockaddr_in *address = (struct sockaddr_in *)list->ai_addr;
    assert(address->sin_port == htons(80) && address->sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    assert(strcmp(gethostbyaddr(&address->sin_addr, 4, AF_INET)->h_name, "localhost") == 0);
    assert(getaddrinfo("elsewhere.invalid", NULL, NULL, &list) == EAI_NONAME);
    assert(getifaddrs(&interfaces) == 0 && strcmp(interfaces->ifa_name, "lo0") == 0);
    assert(strcmp(getpwuid(getuid())->pw_name, getlogin()) == 0 && setuid(0) == -1 && errno == EPERM);
    assert(sizeof(struct sockaddr_un) == 106 && malloc_revoke_enabled());
}

static void store(int *place, int value) { *place = value; }

static void capabilities(void) {
    char bytes[8];
    assert(cheri_getlength(bytes) == 8 && cheri_bytes_remaining(bytes + 3) == 5 && !cheri_cap_to_typed_ptr(bytes + 5, int));
    assert(!cheri_is_address_inbounds(bytes, cheri_gettop(bytes)) && cheri_is_null_derived(cheri_fromint(4)));
    assert(__containerof(&items[1].in_rb, struct item, in_rb) == &items[1]);

    ucontext_t caller, callee;
    int stored = 0;
    getcontext(&callee);
    callee.uc_stack = (stack_t){malloc(8192), 8192};
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))store, 2, &stored, 7);
    assert(swapcontext(&caller, &callee) == 0 && stored == 7);
}

int main(void) {
    containers();
    sorts();
    regular_expressions();
    strings();
    the_machine();
    capabilities();
}
