/* The floating-point environment, which is the fcsr register. */
#include "rounding.h"
#include <float.h>

const fenv_t __fe_dfl_env = FE_TONEAREST;

static int replace_bits(unsigned long mask, unsigned long bits) {
    __builtin_csr_write(FCSR, (__builtin_csr_read(FCSR) & ~mask) | (bits & mask));
    return 0;
}

int fetestexcept(int flags) { return __builtin_csr_read(FCSR) & flags & FE_ALL_EXCEPT; }
int feclearexcept(int flags) { return replace_bits(flags & FE_ALL_EXCEPT, 0); }
int feraiseexcept(int flags) { return replace_bits(flags & FE_ALL_EXCEPT, flags); }
int fegetexceptflag(fexcept_t *saved, int flags) { return *saved = fetestexcept(flags), 0; }
int fesetexceptflag(const fexcept_t *saved, int flags) { return replace_bits(flags & FE_ALL_EXCEPT, *saved); }
int fegetround(void) { return rounding_mode(); }
int fesetround(int mode) { return mode & ~FE_UPWARD ? -1 : replace_bits(ROUNDING_MODE, mode); }
int fegetenv(fenv_t *saved) { return *saved = __builtin_csr_read(FCSR), 0; }
int fesetenv(const fenv_t *saved) { return replace_bits(ROUNDING_MODE | FE_ALL_EXCEPT, *saved); }
int feholdexcept(fenv_t *saved) { return fegetenv(saved), feclearexcept(FE_ALL_EXCEPT); }
int feupdateenv(const fenv_t *saved) { return replace_bits(ROUNDING_MODE, *saved), feraiseexcept(*saved); }

int __flt_rounds(void) {
    switch (fegetround()) {
    case FE_TOWARDZERO: return 0;
    case FE_UPWARD: return 2;
    case FE_DOWNWARD: return 3;
    default: return 1;
    }
}
