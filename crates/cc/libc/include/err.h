#pragma once
#include <stdarg.h>
#include <sys/_types.h>

void err(int, const char *, ...) __dead2;
void errc(int, int, const char *, ...) __dead2;
void errx(int, const char *, ...) __dead2;
void verr(int, const char *, va_list) __dead2;
void verrx(int, const char *, va_list) __dead2;
void warn(const char *, ...);
void warnx(const char *, ...);
void vwarn(const char *, va_list);
void vwarnc(int, const char *, va_list);
void vwarnx(const char *, va_list);
void verrc(int, int, const char *, va_list) __dead2;
void warnc(int, const char *, ...);
