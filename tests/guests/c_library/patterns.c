/* Regular expressions, fnmatch and glob. */
#include "common.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <locale.h>
#include <regex.h>
#include <sys/stat.h>
#include <unistd.h>

#define GROUPS 6

static const char *name_of(int error) {
#define NAMED(name) \
    if (error == name) return #name
    NAMED(REG_NOMATCH); NAMED(REG_EBRACK); NAMED(REG_EPAREN); NAMED(REG_EBRACE); NAMED(REG_BADBR);
    NAMED(REG_ERANGE); NAMED(REG_BADRPT); NAMED(REG_ECTYPE); NAMED(REG_EESCAPE); NAMED(REG_ESUBREG);
    return error ? "another error" : "ok";
}

static void show_match(const char *pattern, int syntax, const char *text, int flags, size_t groups) {
    regex_t regex;
    regmatch_t found[GROUPS];
    int error = regcomp(&regex, pattern, syntax);
    if (!error) error = regexec(&regex, text, groups, found, flags), regfree(&regex);
    printf("/%s/ on '%s': %s", pattern, text, name_of(error));
    for (size_t i = 0; !error && i < groups; i++) printf(" %ld-%ld", (long)found[i].rm_so, (long)found[i].rm_eo);
    puts("");
}

static void chosen_expressions(void) {
    static const char *const extended[][2] = {
        {"a|ab|abc", "xabcd"}, {"(a*)(b|abc)(c*)", "abc"}, {"^([a-z]+)=([0-9]*)$", "size=42"}, {"(a*)*", "b"},
        {"(a*)+", "aab"}, {"(a|b)*c", "ababc"}, {"x{2,3}", "xxxx"}, {"(ab){2}", "abababab"}, {"(a?){2}b", "ab"},
        {"[]a-]+", "b]-a"}, {"[^[:space:],]+", " ,word, "}, {"\\<in\\>", "tin in"}, {"\\w+\\s\\W", "a_1 +"},
        {"()", "a"}, {"a||b", "b"}, {"a)", "a)"}, {"(.*)/(.*)", "a/b/c"}, {"(.)(.)\\2\\1", "xabbay"}, {"$^", ""},
        {"[[.-.][=a=]]+", "b-a"}, {"a{,2}", "aaa"}, {"(a)|(b)", "b"}, {"a(", ""}, {"a[b", ""}, {"[b-a]", ""},
        {"a{2,1}", ""}, {"a{1", ""}, {"*a", ""}, {"[[:none:]]", ""}, {"a\\", ""}, {"(a)\\2", ""},
    };
    static const char *const basic[][2] = {
        {"a\\{2\\}", "aaa"}, {"\\(ab*\\)c\\1", "abbcabbb"}, {"*a", "b*a"}, {"^*", "*"}, {"a^b$c", "a^b$c"},
        {"a+?|(", "a+?|("}, {"a\\|b\\+", "cbb"}, {"\\(^a$\\)", "a"}, {"\\(a*\\)*b\\1", "aabaa"}, {"a\\)", ""},
    };
    EACH(i, extended) show_match(extended[i][0], REG_EXTENDED, extended[i][1], 0, 4);
    EACH(i, basic) show_match(basic[i][0], 0, basic[i][1], 0, 2);
    show_match("^b.*$", REG_NEWLINE, "a\nbc\nd", 0, 1);
    show_match("a[^x]b", REG_NEWLINE, "a\nb", 0, 1);
    show_match("^a", 0, "a", REG_NOTBOL, 1);
    show_match("a$", 0, "a", REG_NOTEOL, 1);
    show_match("h[a-e]L\\+", REG_ICASE, "HEllo", 0, 1);
    show_match("b+", REG_EXTENDED | REG_NOSUB, "abc", 0, 0);
}

static char *random_expression(char *to, int depth) {
    for (int pieces = 1 + random_bits() % 3; pieces--;) {
        static const char *const atoms[] = {"a", "b", "c", ".", "[ab]", "[^a]"};
        static const char *const repeats[] = {"", "", "", "*", "+", "?", "{2}", "{1,2}"};
        if (depth && random_bits() % 3 == 0) to = stpcpy(random_expression(stpcpy(to, "("), depth - 1), ")");
        else to = stpcpy(to, atoms[random_bits() % COUNT(atoms)]);
        to = stpcpy(to, repeats[random_bits() % COUNT(repeats)]);
    }
    return random_bits() % 4 ? to : random_expression(stpcpy(to, "|"), depth);
}

static void random_text(char *text, size_t most, const char *alphabet) {
    for (size_t length = random_bits() % most; length--;) *text++ = alphabet[random_bits() % strlen(alphabet)];
    *text = 0;
}

/* glibc's groups are not always POSIX's, so only the whole match is compared. */
static void random_expressions(void) {
    for (int i = 0; i < 400; i++) {
        char pattern[4096], text[12];
        random_expression(pattern, 2);
        random_text(text, sizeof text, "abc");
        show_match(pattern, REG_EXTENDED, text, 0, 1);
    }
}

static void names(void) {
    static const char *const parts[] = {"a", "b", "*", "*", "?", "/", ".", "[ab]", "[!a]", "\\*", "[[:upper:]]", "[a-c]"};
    static const int flags[] = {0, FNM_PATHNAME, FNM_PATHNAME | FNM_PERIOD, FNM_NOESCAPE, FNM_PATHNAME | FNM_LEADING_DIR};
    for (int i = 0; i < 1500; i++) {
        char pattern[64] = "", name[5];
        for (int count = random_bits() % 5; count--;) strcat(pattern, parts[random_bits() % COUNT(parts)]);
        random_text(name, sizeof name, "aabB/.*");
        printf("%s %s ", pattern, name);
        EACH(j, flags) putchar(fnmatch(pattern, name, flags[j]) ? '-' : '+');
        puts("");
    }
    SHOW(fnmatch("[a", "[a", 0));
    SHOW(fnmatch("*.[c-h]", "A.C", FNM_CASEFOLD));
    SHOW(fnmatch("*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 0) != 0);
}

static void show_paths(const char *pattern, int flags) {
    glob_t found;
    int error = glob(pattern, flags, NULL, &found);
    printf("%s:%s", pattern, error == GLOB_NOMATCH ? " none" : error ? " error" : "");
    for (size_t i = 0; !error && i < found.gl_pathc; i++) printf(" %s", found.gl_pathv[i]);
    puts("");
    if (!error) globfree(&found);
}

static void paths(void) {
    static const char *const files[] = {"b.c", "a.c", "a.h", ".hidden", "st*r", "one/x.c", "two/x.c", "two/y.c"};
    static const char *const patterns[] = {"*", "*.c", "?.[ch]", "*/*.c", "*/x.c", "*/", ".h*", "st\\*r", "a.c",
                                           "none",  "none/*", "a.c/*", "./two/../one/*", "t*//y.c"};
    mkdir("one", 0777);
    mkdir("two", 0777);
    EACH(i, files) close(creat(files[i], 0666));
    symlink("nowhere", "dangling");
    EACH(i, patterns) show_paths(patterns[i], 0);
    show_paths("[ot]*", GLOB_MARK);
    show_paths("*.none", GLOB_NOCHECK);
    show_paths("{two,o{n,x}e}/*.c", GLOB_BRACE);
    setenv("HOME", "two", 1);
    show_paths("~/x*", GLOB_TILDE);

    glob_t found = {.gl_offs = 2};
    glob("*.h", GLOB_DOOFFS, NULL, &found);
    glob("*.c", GLOB_DOOFFS | GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i <= found.gl_offs + found.gl_pathc; i++) SHOW_TEXT(found.gl_pathv[i]);
    globfree(&found);
}

int main(void) {
    chosen_expressions();
    random_expressions();
    names();
    paths();
    setlocale(LC_ALL, "C.UTF-8");
    show_match("(.)([[:upper:]é]+)(.)", REG_EXTENDED, "aßÉé€", 0, 4);
    show_match("ÉTÉ\\>", REG_ICASE, "étés été", 0, 1);
    SHOW(fnmatch("?[éa]?", "€é𝄞", 0));
}
