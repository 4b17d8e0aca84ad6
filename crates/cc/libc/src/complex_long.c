typedef long double real;
#define NAME(name) name##l
#define RUNTIME(name) name##tc3
#include "complex_functions.h"
