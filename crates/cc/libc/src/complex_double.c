typedef double real;
#define NAME(name) name
#define RUNTIME(name) name##dc3
#include "complex_functions.h"
