/* UTF-8 locales, wide text and iconv. */
#include "common.h"
#include <iconv.h>
#include <langinfo.h>
#include <locale.h>
#include <time.h>
#include <uchar.h>
#include <wchar.h>
#include <wctype.h>

static void locales(void) {
    SHOW_TEXT(setlocale(LC_ALL, "xx_YY.none"));
    SHOW_TEXT(setlocale(LC_ALL, "de_XX.UTF-8"));
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0);
    SHOW(MB_CUR_MAX);
    SHOW(iswalpha(L'é') || !iswalpha_l(L'é', utf8));
    SHOW(uselocale(utf8) == LC_GLOBAL_LOCALE);
    SHOW(mblen("é", 2));
    freelocale(uselocale(LC_GLOBAL_LOCALE));

    SHOW_TEXT(setlocale(LC_CTYPE, "C.UTF-8"));
    char *saved = strdup(setlocale(LC_ALL, NULL));
    SHOW_TEXT(setlocale(LC_ALL, "C"));
    setlocale(LC_ALL, saved);
    SHOW_TEXT(setlocale(LC_TIME, NULL));
    static const nl_item items[] = {CODESET, D_T_FMT, DAY_1, ABDAY_7, MON_12, ABMON_1, RADIXCHAR, PM_STR};
    EACH(i, items) SHOW_TEXT(nl_langinfo(items[i]));
}

static void classes(void) {
    static const char *const names[] = {"alnum", "alpha", "blank", "cntrl", "digit", "graph",
                                        "lower", "print", "punct", "space", "upper", "xdigit"};
    static const wchar_t chosen[] = L"\x301ǅıİſΣςᾳᾀЖ٣\x2003\x2007\x2028\x200b€あ漢\x3000Ａ😀\x378";
    for (size_t i = 0; i < 0x180 + wcslen(chosen); i++) {
        wchar_t c = i < 0x180 ? (wchar_t)i : chosen[i - 0x180];
        printf("%x %x %x %d ", c, towlower(c), towupper(c), wcwidth(c));
        EACH(j, names) putchar(iswctype(c, wctype(names[j])) ? '+' : '-');
        puts("");
    }
    SHOW(wcswidth(L"a漢\x301", 9));
    SHOW(wcscasecmp(L"ÉTÉ", L"été"));
}

static void conversions(void) {
    static const char *const texts[] = {"é", "€", "𝄞", "\xc0\x80", "\xe0\x80\x80", "\xed\xa0\x80", "\x80", "\xe2\x82", "\xe2(", ""};
    EACH(i, texts) {
        wchar_t c = 0;
        long used = mbrtowc(&c, texts[i], strlen(texts[i]) + !*texts[i], &(mbstate_t){0});
        printf("%ld %x\n", used, used < 0 ? 0 : c);
    }
    mbstate_t state = {0};
    char16_t halves[2];
    char bytes[16] = "";
    SHOW(mbrtoc16(halves, "\xf0\x9d", 2, &state));
    SHOW(mbsinit(&state));
    SHOW(mbrtoc16(halves, "\x84\x9e", 2, &state));
    SHOW(mbrtoc16(halves + 1, "a", 1, &state));
    SHOW(c16rtomb(bytes, halves[0], &state));
    SHOW(c16rtomb(bytes, halves[1], &state));
    SHOW_TEXT(bytes);
    SHOW(wcrtomb(bytes, 0xd800, NULL));
    SHOW(wcstombs(bytes, L"a€€", 6));
    SHOW(mbstowcs(NULL, "a€𝄞", 0));
    SHOW(btowc(0xe9) == WEOF && wctob(L'é') == EOF);
    wchar_t wide[8];
    const char *text = "aé€b";
    SHOW(mbsnrtowcs(wide, &text, 3, 8, &state));
    SHOW_TEXT(text);
}

static void formats(void) {
    wchar_t wide[700], word[8];
    char bytes[16];
    int count;
    printf("[%6ls] [%.4ls] [%-4lc] [%c]\n", L"é€", L"é€", L'ß', 0xe9);
    SHOW(swprintf(wide, COUNT(wide), L"«%4ls|%-3s|%.1s|%2lc»%n", L"é€", "ß", "€€", L'𝄞', &count));
    printf("%ls %d\n", wide, count);
    SHOW(swprintf(wide, COUNT(wide), L"%600ls", L"€"));
    SHOW(swprintf(wide, 3, L"€€€"));
    SHOW(swscanf(L"«αβγ δé 7", L"«%l[α-ω] %s %d", word, bytes, &count));
    printf("%ls %s %d\n", word, bytes, count);
    SHOW(sscanf("é€x y", "%ls", word));
    SHOW(wcslen(word));
    SHOW(wcsftime(wide, COUNT(wide), L"%Y年", &(struct tm){.tm_year = 100}));

    FILE *file = fopen("wide", "w+");
    SHOW(fwprintf(file, L"%ls %d\n", L"漢字", 5));
    SHOW(fputwc(L'€', file));
    rewind(file);
    SHOW(ungetwc(fgetwc(file), file));
    SHOW(fwscanf(file, L"%ls %d ", word, &count));
    printf("%ls %d %ls\n", word, count, fgetws(wide, 9, file));
    fclose(file);
}

static size_t convert(const char *to, const char *from, const char *text, size_t length, char *output, size_t room) {
    iconv_t converter = iconv_open(to, from);
    char *in = (char *)text, *out = output;
    long result = iconv(converter, &in, &length, &out, &room);
    if (result >= 0) iconv(converter, NULL, NULL, &out, &room);
    const char *error = result >= 0 ? "" : errno == EILSEQ ? "illegal" : errno == E2BIG ? "full" : "cut short";
    printf("%s to %s: %ld %s, %zu left:", from, to, result, error, length);
    for (char *at = output; at < out && at < output + 64; at++) printf(" %02x", *at);
    printf(" (%td)\n", out - output);
    iconv_close(converter);
    return out - output;
}

static void encodings(void) {
    static const char *const samples[][2] = {
        {"UTF-16LE", "a€𝄞"}, {"UTF-16BE", "a€𝄞"}, {"UTF-32LE", "a𝄞"}, {"UCS-4", "a𝄞"}, {"UCS-2BE", "a𝄞"},
        {"WCHAR_T", "é"}, {"ascii", "aé"}, {"latin1", "é€"}, {"ISO-8859-15", "é€"}, {"ISO-8859-9", "ğ\xc2\x80€"},
        {"windows-1252", "€\xc2\x81"}, {"KOI8-R", "Жук"}, {"EUC-JP", "日本〜ｱé①"}, {"Shift_JIS", "日本¢ｱ①"},
        {"CP932", "①"}, {"ISO-2022-JP", "a日本¥語b"}, {"EUC-KR", "한글똠"}, {"GB2312", "中文丂"}, {"GB18030", "丂𝄞"},
        {"BIG5", "中文"}, {"IBM037", "<?xml[é"}, {"IBM1141", "Ä[€"}, {"ASCII//TRANSLIT", "a漢b"},
    };
    static char there[8192], back[8192], lengthy[3001];
    EACH(i, samples) {
        size_t length = convert(samples[i][0], "UTF-8", samples[i][1], strlen(samples[i][1]), there, sizeof there);
        convert("UTF-8", samples[i][0], there, length, back, sizeof back);
    }
    convert("UTF-8", "UTF-16", "\xff\xfe" "a\0", 4, there, 9);
    convert("UTF-8", "UTF-16", "\xfe\xff\0a\xd8\x34", 6, there, 9);
    convert("UTF-8", "UTF-16BE", "\xdc\0\0a", 4, there, 9);
    convert("UTF-16LE", "UTF-8", "a\xe2\x82", 3, there, 9);
    convert("UTF-16LE", "UTF-8", "a\xff", 2, there, 9);
    convert("UTF-16LE", "UTF-8", "abc", 3, there, 5);
    while (strlen(lengthy) < 3000) strcat(lengthy, "€");
    convert("UTF-32BE", "UTF-8", lengthy, 3000, there, sizeof there);
    convert("UTF-32BE", "UTF-8", lengthy, 3000, there, 2050);
    SHOW(iconv_open("none", "UTF-8") == (iconv_t)-1 && errno == EINVAL);
}

int main(void) {
    locales();
    classes();
    conversions();
    formats();
    encodings();
}
