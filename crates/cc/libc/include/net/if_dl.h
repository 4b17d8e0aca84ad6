#pragma once
#include <sys/_types.h>

#define LLADDR(address) ((address)->sdl_data + (address)->sdl_nlen)

struct sockaddr_dl {
    unsigned char sdl_len, sdl_family;
    unsigned short sdl_index;
    unsigned char sdl_type, sdl_nlen, sdl_alen, sdl_slen;
    char sdl_data[46];
};
