#pragma once
#include <sys/resource.h>

#define VM_LOADAVG 2
