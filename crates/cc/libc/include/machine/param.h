#pragma once
#include <sys/param.h>
