/* Wide strings. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

wchar_t *wmemcpy(wchar_t *to, const wchar_t *from, size_t count) { return memcpy(to, from, count * sizeof(wchar_t)); }

wchar_t *wmemmove(wchar_t *to, const wchar_t *from, size_t count) { return memmove(to, from, count * sizeof(wchar_t)); }

wchar_t *wmemset(wchar_t *to, wchar_t c, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] = c;
    return to;
}

wchar_t *wmemchr(const wchar_t *text, wchar_t c, size_t count) {
    for (; count; count--, text++) {
        if (*text == c) return (wchar_t *)text;
    }
    return NULL;
}

int wmemcmp(const wchar_t *a, const wchar_t *b, size_t count) {
    for (; count; count--, a++, b++) {
        if (*a != *b) return *a < *b ? -1 : 1;
    }
    return 0;
}

size_t wcsnlen(const wchar_t *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length]) length++;
    return length;
}

size_t wcslen(const wchar_t *text) { return wcsnlen(text, SIZE_MAX); }

wchar_t *wcscpy(wchar_t *to, const wchar_t *from) { return wmemcpy(to, from, wcslen(from) + 1); }

wchar_t *wcsncpy(wchar_t *to, const wchar_t *from, size_t count) {
    size_t length = wcsnlen(from, count);
    wmemset(to + length, 0, count - length);
    return wmemcpy(to, from, length);
}

wchar_t *wcsncat(wchar_t *to, const wchar_t *from, size_t limit) {
    size_t length = wcsnlen(from, limit);
    wmemcpy(to + wcslen(to), from, length)[length] = 0;
    return to;
}

wchar_t *wcscat(wchar_t *to, const wchar_t *from) { return wcsncat(to, from, SIZE_MAX); }

wchar_t *wcsdup(const wchar_t *text) {
    wchar_t *copy = calloc(wcslen(text) + 1, sizeof(wchar_t));
    return copy ? wcscpy(copy, text) : NULL;
}

int wcsncmp(const wchar_t *a, const wchar_t *b, size_t limit) {
    for (; limit; limit--, a++, b++) {
        if (*a != *b) return *a < *b ? -1 : 1;
        if (!*a) break;
    }
    return 0;
}

int wcscmp(const wchar_t *a, const wchar_t *b) { return wcsncmp(a, b, SIZE_MAX); }

int wcscoll(const wchar_t *a, const wchar_t *b) { return wcscmp(a, b); }

size_t wcsxfrm(wchar_t *to, const wchar_t *from, size_t size) {
    size_t length = wcslen(from);
    if (length < size) wcscpy(to, from);
    return length;
}

wchar_t *wcschr(const wchar_t *text, wchar_t c) {
    while (*text && *text != c) text++;
    return *text == c ? (wchar_t *)text : NULL;
}

wchar_t *wcsrchr(const wchar_t *text, wchar_t c) {
    for (size_t i = wcslen(text) + 1; i--;) {
        if (text[i] == c) return (wchar_t *)text + i;
    }
    return NULL;
}

wchar_t *wcsstr(const wchar_t *text, const wchar_t *needle) {
    size_t length = wcslen(needle);
    do {
        if (wcsncmp(text, needle, length) == 0) return (wchar_t *)text;
    } while (*text++);
    return NULL;
}

size_t wcsspn(const wchar_t *text, const wchar_t *accepted) {
    size_t length = 0;
    while (text[length] && wcschr(accepted, text[length])) length++;
    return length;
}

size_t wcscspn(const wchar_t *text, const wchar_t *rejected) {
    size_t length = 0;
    while (!wcschr(rejected, text[length])) length++;
    return length;
}

wchar_t *wcspbrk(const wchar_t *text, const wchar_t *wanted) {
    text += wcscspn(text, wanted);
    return *text ? (wchar_t *)text : NULL;
}

wchar_t *wcstok(wchar_t *text, const wchar_t *separators, wchar_t **rest) {
    if (!text && !(text = *rest)) return NULL;
    text += wcsspn(text, separators);
    if ((*rest = wcspbrk(text, separators))) *(*rest)++ = 0;
    return *text ? text : NULL;
}

wchar_t *wcpcpy(wchar_t *to, const wchar_t *from) { return wcscpy(to, from) + wcslen(from); }

wchar_t *wcpncpy(wchar_t *to, const wchar_t *from, size_t count) { return wcsncpy(to, from, count) + wcsnlen(from, count); }

size_t wcslcpy(wchar_t *to, const wchar_t *from, size_t size) {
    if (size) *to = 0, wcsncat(to, from, size - 1);
    return wcslen(from);
}

size_t wcslcat(wchar_t *to, const wchar_t *from, size_t size) {
    size_t length = wcsnlen(to, size);
    return length + wcslcpy(to + length, from, size - length);
}

int wcsncasecmp(const wchar_t *a, const wchar_t *b, size_t limit) {
    for (; limit; limit--, a++, b++) {
        wint_t x = towlower(*a), y = towlower(*b);
        if (x != y) return x < y ? -1 : 1;
        if (!x) break;
    }
    return 0;
}

int wcscasecmp(const wchar_t *a, const wchar_t *b) { return wcsncasecmp(a, b, SIZE_MAX); }
