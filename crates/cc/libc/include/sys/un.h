#pragma once
#include <sys/_types.h>

#define SUNPATHLEN 104
#define SUN_LEN(address) (__offsetof(struct sockaddr_un, sun_path) + __builtin_strlen((address)->sun_path))

struct sockaddr_un {
    unsigned char sun_len;
    sa_family_t sun_family;
    char sun_path[SUNPATHLEN];
};
