/* Memory streams, folders, names on the network, users, contexts, tables and lists. */
#include "common.h"
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <ucontext.h>
#include <unistd.h>

static ssize_t shout(void *cookie, const char *bytes, size_t count) { return printf("%s%.*s", (char *)cookie, (int)count, bytes), count; }

static void memory_streams(void) {
    char fixed[16] = "12 ab\ncd", line[16], *grown;
    size_t size;
    FILE *stream = fmemopen(fixed, 8, "r");
    SHOW_TEXT(fgets(line, sizeof line, stream));
    SHOW(ftell(stream));
    SHOW(fread(line, 1, sizeof line, stream));
    SHOW(feof(stream));
    SHOW(fseek(stream, -2, SEEK_END) + getc(stream));
    SHOW(fileno(stream));
    fclose(stream);
    stream = fmemopen(fixed, sizeof fixed, "a");
    fputs("+ef", stream);
    fclose(stream);
    SHOW_TEXT(fixed);
    stream = fmemopen(NULL, 8, "w+");
    fputs("abc", stream);
    rewind(stream);
    SHOW_TEXT(fgets(line, sizeof line, stream));
    fclose(stream);

    stream = open_memstream(&grown, &size);
    for (int i = 0; i < 3000; i++) fprintf(stream, "%d,", i);
    fflush(stream);
    printf("%zu %s\n", size, grown + size - 10);
    fseek(stream, 2, SEEK_SET);
    fputs("X", stream);
    fclose(stream);
    printf("%zu %.3s\n", size, grown);
    free(grown);

    stream = fopencookie("> ", "w", (cookie_io_functions_t){.write = shout});
    fprintf(stream, "%d\n", 7);
    SHOW(fclose(stream));
}

static int seen[2];

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    seen[kind == FTW_DP] += place->level + 10 * place->base;
    return remove(path);
}

static void files(void) {
    static const char *const names[] = {"tree/a10", "tree/a9", "tree/a09", "tree/b/c"};
    mkdir("tree", 0777);
    mkdir("tree/b", 0777);
    EACH(i, names) close(creat(names[i], 0666));
    symlink("none", "tree/link");
    SHOW(chown("tree/a9", -1, getgid()));
    SHOW(chown("tree/link", -1, -1));
    SHOW(lchown("tree/link", -1, -1));
    struct dirent **entries;
    for (int i = 0, count = scandir("tree", &entries, NULL, versionsort); i < count; i++) puts(entries[i]->d_name);
    DIR *folder = opendir("tree");
    readdir(folder);
    long place = telldir(folder);
    char *second = strdup(readdir(folder)->d_name);
    seekdir(folder, place);
    SHOW(strcmp(second, readdir(folder)->d_name));
    closedir(folder);
    SHOW(nftw("tree", count_entry, 4, FTW_DEPTH | FTW_PHYS));
    printf("%d %d %d\n", seen[0], seen[1], access("tree", F_OK));

    char name[] = "copyXXXXXX.txt", bytes[8] = "";
    int from = mkstemps(name, 4), to = open("to", O_RDWR | O_CREAT, 0666);
    SHOW(pwritev(from, (struct iovec[]){{"abc", 3}, {"def", 3}}, 2, 0));
    SHOW(copy_file_range(from, &(off_t){2}, to, NULL, 100, 0));
    SHOW(pread(to, bytes, sizeof bytes, 0));
    SHOW_TEXT(bytes);
    SHOW(posix_fallocate(to, 0, 10000) + lseek(to, 0, SEEK_END));
    SHOW(lockf(to, F_TLOCK, 0) + lockf(to, F_TEST, 0));
    SHOW(dup3(to, 40, O_CLOEXEC) + fcntl(40, F_GETFD));
    closefrom(40);
    SHOW(fcntl(40, F_GETFD));
    SHOW(tcgetattr(to, &(struct termios){0}) == -1 && errno == ENOTTY && !ttyname(to));
    SHOW(syscall(SYS_lseek, to, 5L, SEEK_SET));
}

static void addresses(void) {
    static const char *const texts[] = {
        "::", "::1", "1::", "1:0:0:2:0:0:0:3", "1:0:2:3:4:5:6:7", "::ffff:1.2.3.4", "::1.2.3.4", "FE80::00a:1", ":1", "1:",
        "1:::2", "1::2::3", "1:2:3:4:5:6:7", "1:2:3:4:5:6:7::", "1:2:3:4::5:6:7:8", "12345::", "1.2.3.4", "1.2.3.04", "1.2.3",
        "0x7f.1", "256.1.1.1", "1.2.3.4.", "",
    };
    EACH(i, texts) {
        struct in6_addr address;
        char text[INET6_ADDRSTRLEN] = "-";
        if (inet_pton(AF_INET6, texts[i], &address)) inet_ntop(AF_INET6, &address, text, sizeof text);
        printf("%s: %s %d %x\n", texts[i], text, inet_pton(AF_INET, texts[i], &address), inet_addr(texts[i]));
    }
}

/* Every host is a number, so the host's library asks no name server. */
static void show_lookup(const char *host, const char *service, int family, int flags) {
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICHOST, .ai_family = family, .ai_socktype = SOCK_STREAM}, *list;
    char name[NI_MAXHOST], port[NI_MAXSERV];
    int error = getaddrinfo(host, service, &hints, &list);
    if (error) return (void)puts(error == EAI_NONAME ? "no name" : error == EAI_SERVICE ? "no service" : "another error");
    getnameinfo(list->ai_addr, list->ai_addrlen, name, sizeof name, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    printf("%s %s %d %d\n", name, port, list->ai_protocol, list->ai_next != NULL);
    freeaddrinfo(list);
}

static void names(void) {
    show_lookup("127.0.0.1", "80", AF_UNSPEC, 0);
    show_lookup("::1", NULL, AF_UNSPEC, 0);
    show_lookup("127.0.0.1", "1", AF_INET6, AI_V4MAPPED);
    show_lookup(NULL, "8080", AF_INET, AI_PASSIVE);
    show_lookup(NULL, "8080", AF_INET6, 0);
    show_lookup("localhost", "80", AF_INET, 0);
    show_lookup("127.0.0.1", "none-such", AF_INET, 0);

    struct passwd user, *found;
    char space[1024];
    SHOW(getpwnam_r("root", &user, space, sizeof space, &found) + user.pw_uid);
    SHOW(getpwuid_r(0, &user, space, 4, &found) == ERANGE && !found);
    SHOW(getpwnam("none-such") || getgrgid(54321));
    SHOW(setuid(getuid()) + setegid(getgid()));
}

static ucontext_t caller, callee;

static void count_up(int from, int step) {
    for (double value = from; value < 10; value += step) {
        printf("callee %g\n", value);
        swapcontext(&callee, &caller);
    }
    puts("callee ends");
}

static void contexts(void) {
    callee.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    getcontext(&callee);
    callee.uc_link = &caller;
    makecontext(&callee, (void (*)(void))count_up, 2, -2, 5);
    for (int i = 0; i < 4; i++) SHOW(swapcontext(&caller, &callee));
    free(callee.uc_stack.ss_sp);
}

static int compare_numbers(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void show_node(const void *node, VISIT visit, int depth) {
    if (visit == postorder || visit == leaf) printf("%d ", **(int *const *)node);
}

static void tables(void) {
    static int numbers[200];
    void *root = NULL;
    EACH(i, numbers) numbers[i] = i;
    for (int i = 0; i < 1000; i++) {
        int *key = &numbers[random_bits() % COUNT(numbers)];
        putchar('0' + (random_bits() % 3 ? *(int **)tsearch(key, &root, compare_numbers) == key : !tdelete(key, &root, compare_numbers)));
    }
    twalk(root, show_node);
    hcreate(300);
    EACH(i, numbers) hsearch((ENTRY){strdup(l64a(i * 977 + 1)), &numbers[i]}, ENTER);
    SHOW(*(int *)hsearch((ENTRY){l64a(150 * 977 + 1)}, FIND)->data);
    SHOW(hsearch((ENTRY){"none"}, FIND) == NULL);
    hdestroy();
    SHOW(a64l(l64a(123456789)));
    unsigned short state[3] = {1, 2, 3};
    SHOW(nrand48(state));
    SHOW(jrand48(state));
    static const char *const versions[] = {"000", "00", "01", "010", "09", "0", "1", "9", "10", "a", "1.10", "1.9", "19a", "1a"};
    EACH(i, versions) EACH(j, versions) putchar("<=>"[1 + sign_of(strverscmp(versions[i], versions[j]))]);
    char text[] = "ro,size=4,odd=1", *options = text, *value;
    while (*options) {
        int index = getsubopt(&options, (char *[]){"ro", "size", NULL}, &value);
        printf(" %d %s\n", index, value ? value : "-");
    }
}

int main(void) {
    memory_streams();
    files();
    addresses();
    names();
    contexts();
    tables();
}
