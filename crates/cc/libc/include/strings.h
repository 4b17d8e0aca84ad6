#pragma once
#include <sys/_types.h>

int bcmp(const void *, const void *, size_t);
void bcopy(const void *, void *, size_t);
void bzero(void *, size_t);
void explicit_bzero(void *, size_t);
int ffs(int);
int ffsl(long);
int fls(int);
int flsl(long);
int strcasecmp(const char *, const char *);
int strncasecmp(const char *, const char *, size_t);
int strcasecmp_l(const char *, const char *, locale_t);
int strncasecmp_l(const char *, const char *, size_t, locale_t);

#if __BSD_VISIBLE
int ffsll(long long);
int flsll(long long);
char *index(const char *, int);
char *rindex(const char *, int);
#endif
