typedef float real;
#define NAME(name) name##f
#define RUNTIME(name) name##sc3
#include "complex_functions.h"
