#pragma once

#define complex _Complex
#define _Complex_I 1.0iF
#define I _Complex_I

#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#define CMPLXF(real, imaginary) __builtin_complex((float)(real), (float)(imaginary))
#define CMPLXL(real, imaginary) __builtin_complex((long double)(real), (long double)(imaginary))

#define __TO_REAL(name) \
    double name(double complex); float name##f(float complex); long double name##l(long double complex);
#define __TO_COMPLEX(name)                                                \
    double complex name(double complex); float complex name##f(float complex); \
    long double complex name##l(long double complex);

__TO_REAL(cabs) __TO_REAL(carg) __TO_REAL(cimag) __TO_REAL(creal)
__TO_COMPLEX(conj) __TO_COMPLEX(cproj) __TO_COMPLEX(cexp) __TO_COMPLEX(clog) __TO_COMPLEX(csqrt)
__TO_COMPLEX(csin) __TO_COMPLEX(ccos) __TO_COMPLEX(ctan) __TO_COMPLEX(casin) __TO_COMPLEX(cacos) __TO_COMPLEX(catan)
__TO_COMPLEX(csinh) __TO_COMPLEX(ccosh) __TO_COMPLEX(ctanh)
__TO_COMPLEX(casinh) __TO_COMPLEX(cacosh) __TO_COMPLEX(catanh)

double complex cpow(double complex, double complex);
float complex cpowf(float complex, float complex);
long double complex cpowl(long double complex, long double complex);

#undef __TO_REAL
#undef __TO_COMPLEX
