#pragma once

#define SYS_NMLN 256

struct utsname {
    char sysname[SYS_NMLN], nodename[SYS_NMLN], release[SYS_NMLN], version[SYS_NMLN], machine[SYS_NMLN];
};

int uname(struct utsname *);
