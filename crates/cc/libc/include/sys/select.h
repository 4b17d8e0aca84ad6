#pragma once
#include <sys/types.h>

#define FD_SETSIZE 1024
#define NFDBITS 64

typedef unsigned long fd_mask;

struct timeval {
    time_t tv_sec;
    suseconds_t tv_usec;
};

typedef struct fd_set {
    unsigned long __fds_bits[FD_SETSIZE / 64];
} fd_set;

#define FD_SET(fd, set) ((set)->__fds_bits[(fd) / 64] |= 1UL << (fd) % 64)
#define FD_CLR(fd, set) ((set)->__fds_bits[(fd) / 64] &= ~(1UL << (fd) % 64))
#define FD_ISSET(fd, set) ((int)((set)->__fds_bits[(fd) / 64] >> (fd) % 64 & 1))
#define FD_ZERO(set) ((void)(*(set) = (fd_set){{0}}))
#define FD_COPY(from, to) ((void)(*(to) = *(from)))
#define fds_bits __fds_bits

int select(int, fd_set *, fd_set *, fd_set *, struct timeval *);
int pselect(int, fd_set *, fd_set *, fd_set *, const struct timespec *, const sigset_t *);
