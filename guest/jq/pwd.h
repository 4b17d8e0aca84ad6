/* jq looks for modules in the user's home folder. A guest has no users. */
#pragma once
#include <stddef.h>

struct passwd {
    char *pw_dir;
};

#define getpwuid(user) ((struct passwd *)NULL)
