#pragma once
#include <termios.h>
#include <sys/types.h>

int openpty(int *, int *, char *, struct termios *, struct winsize *);
int expand_number(const char *, uint64_t *);
