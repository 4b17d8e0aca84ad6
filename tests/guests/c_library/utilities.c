#include "common.h"
#include <arpa/inet.h>
#include <getopt.h>
#include <locale.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

static void dates(void) {
    for (int i = 0; i < 300; i++) {
        /* Half are near a new year, where week numbers are tricky. */
        time_t time =
            i % 2 ? (long)(random_bits() % 20000000000) - 8000000000 : i * 15778476L + i % 9 * 86400L - 345600;
        char text[256];
        struct tm date = *gmtime(&time);
        strftime(text, sizeof text, "%a %A %b %B %c %C %D %e %F %g %G %I %j %p %r %R %u %U %V %w %W %Ey %z %%", &date);
        date.tm_mon -= i % 40;
        date.tm_mday += i;
        date.tm_sec -= i * 1000;
        time = timegm(&date);
        printf("%s %ld %d %s", text, (long)time, date.tm_yday, asctime(&date));
    }
    SHOW(strftime((char[4]){0}, 4, "%Y", gmtime(&(time_t){0})));
}

static void time_zones(void) {
    static const char *const rules[] = {"CET-1CEST,M3.5.0,M10.5.0/3", "<+0545>-5:45", "NZST-12NZDT,M9.5.0,M4.1.0/3",
                                        "AAA3:30BBB1,J60/1:30,300/-2", "UTC"};
    EACH(i, rules) {
        setenv("TZ", rules[i], 1);
        for (time_t time = 1700000000; time < 1770000000; time += 7 * 3600) {
            char text[64];
            struct tm date = *localtime(&time);
            strftime(text, sizeof text, "%F %T %z %Z %s %-d %_m %0e", &date);
            if (date.tm_isdst != localtime(&(time_t){time + 7 * 3600})->tm_isdst || time % 1000 == 0 && time % 97 == 0) {
                date.tm_mday += 2;
                date.tm_isdst = -1;
                printf("%s %ld %s", text, (long)mktime(&date), ctime(&time));
            }
        }
    }
}

static void generators(void) {
    SHOW(rand());
    static const unsigned seeds[] = {0, 42, 4000000000};
    EACH(i, seeds) {
        unsigned seed = seeds[i];
        srand(seed);
        srand48(seed);
        for (int j = 0; j < 40; j++) printf("%d ", rand());
        SHOW(rand_r(&seed));
        SHOW(lrand48());
        SHOW(mrand48());
        printf("%a\n", drand48());
    }
}

static void options(void) {
    static const struct option long_options[] = {{"size", required_argument, NULL, 's'},
                                                 {"silent", no_argument, NULL, 'q'},
                                                 {"colour", optional_argument, NULL, 'c'},
                                                 {0}};
    char *arguments[] = {"program", "-ab1",  "-b",   "2",        "-za",          "--size=3", "--siz",
                         "4",       "--sil", "--si", "--colour", "--colour=red", "--",       "-a"};
    for (int option; (option = getopt_long(COUNT(arguments), arguments, "+:ab:", long_options, NULL)) != -1;) {
        printf("%c %s %d\n", option, optarg ? optarg : "-", optind);
    }
    SHOW(optind);
}

static void parse_and_show(int count, char **arguments, const char *letters) {
    static const struct option long_options[] = {
        {"verbose", no_argument, NULL, 'v'}, {"verbosely", no_argument, NULL, 'v'}, {"size", required_argument, NULL, 's'}, {0}};
    optind = 0;
    for (int option; (option = getopt_long(count, arguments, letters, long_options, NULL)) != -1;) {
        printf("%d=%s ", option, optarg ? optarg : "");
    }
    printf("%d:", optind);
    for (int i = 0; i < count; i++) printf(" %s", arguments[i]);
    puts("");
}

static void operands_among_options(void) {
    static char *const words[] = {"one", "two", "three", "-", "-a", "-ab", "-b", "-c", "--verb", "--size", "--size=1"};
    static const char *const letters[] = {":ab:c::", ":ab:c::", "-:ab:c::", "+:ab:c::"};
    for (int round = 0; round < 200; round++) {
        char *arguments[64] = {"program"};
        int count = 1 + round % 60;
        for (int i = 1; i < count; i++) arguments[i] = random_bits() % 80 ? words[random_bits() % COUNT(words)] : "--";
        parse_and_show(count, arguments, letters[round % COUNT(letters)]);
    }
    setenv("POSIXLY_CORRECT", "1", 1);
    parse_and_show(3, (char *[]){"program", "file", "-a", NULL}, "a");
}

static void changing_environment(void) {
    extern char **environ;
    environ = (char *[]){"V1=first", "V2=kept", "V1=second", NULL};
    SHOW(unsetenv("V1"));
    for (int i = 0; i < 2000; i++) {
        char name[8], value[8];
        sprintf(name, "V%d", (int)(random_bits() % 150));
        sprintf(value, "%d", i);
        printf("%s ", getenv(name) ? getenv(name) : "-");
        if (i % 3) setenv(name, value, i % 2);
        else unsetenv(name);
    }
    int count = 0;
    while (environ[count]) count++;
    SHOW(count);
}

static void environment(void) {
    for (int i = 0; i < 20; i++) setenv((char[]){'V', 'A' + i, 0}, "first", 0);
    SHOW(setenv("VA", "second", 0) | setenv("VB", "third", 1) | unsetenv("VC") | putenv("VD=fourth"));
    SHOW(setenv("A=B", "", 1));
    for (int i = 0; i < 5; i++) SHOW_TEXT(getenv((char[]){'V', 'A' + i, 0}));
    SHOW_TEXT(setlocale(LC_ALL, NULL));
    SHOW_TEXT(localeconv()->decimal_point);
}

static void addresses(void) {
    static const char *const texts[] = {"127.0.0.1", "255.255.255.255", "1.2.3", "1.2.3.4.", "1.2.3.256", ""};
    EACH(i, texts) {
        struct in_addr address = {0};
        SHOW(inet_pton(AF_INET, texts[i], &address));
        printf("%x %s\n", ntohl(address.s_addr), inet_ntoa(address));
    }
}

static sigjmp_buf escape;

static void leave(int signal) { siglongjmp(escape, 7); }

static void jumps(void) {
    signal(SIGUSR1, leave);
    for (volatile int save_mask = 1; save_mask >= 0; save_mask--) {
        if (sigsetjmp(escape, save_mask) == 0) raise(SIGUSR1);
        sigset_t blocked;
        sigprocmask(SIG_BLOCK, NULL, &blocked);
        SHOW(sigismember(&blocked, SIGUSR1));
    }
}

static void count_down(void) {
    static int calls;
    printf("%d ", ++calls);
    if (calls == 5) atexit(count_down);
}

int main(void) {
    dates();
    time_zones();
    generators();
    options();
    operands_among_options();
    environment();
    changing_environment();
    addresses();
    jumps();
    for (int i = 0; i < 70; i++) atexit(count_down);
    return 0;
}
