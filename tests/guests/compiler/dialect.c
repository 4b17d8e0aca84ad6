/* Complex numbers, atomic structures, and the GNU forms that real projects use. */
#include <complex.h>
#include <stdatomic.h>
#include <stdio.h>

#define SHOW_COMPLEX(z) printf("%s = %.9g %.9g\n", #z, (double)creal(z), (double)cimag(z))

static double complex turned(double complex z, float complex by) { return z * by; }

static void complex_numbers(void) {
    volatile double three = 3;
    double complex a = three + 4 * I, b = CMPLX(-0.5, 2);
    static const float complex constant = 1.5f - 2.0if;
    long double complex wide = a;
    SHOW_COMPLEX(a + b);
    SHOW_COMPLEX(a * b);
    SHOW_COMPLEX(a / b);
    SHOW_COMPLEX(2 / a - constant);
    SHOW_COMPLEX(wide * wide / b);
    SHOW_COMPLEX(turned(-a, constant));
    SHOW_COMPLEX(conj(a));
    SHOW_COMPLEX(cexp(b));
    SHOW_COMPLEX(clog(b));
    SHOW_COMPLEX(csqrt(-a));
    SHOW_COMPLEX(cpow(a, b));
    SHOW_COMPLEX(csin(b));
    SHOW_COMPLEX(ctanh(b));
    SHOW_COMPLEX(cacos(b));
    SHOW_COMPLEX(CMPLX(1e300, 1e300) / CMPLX(three * 1e300, 1e300));
    a *= a;
    __imag__ a += 1;
    printf("%g %g %d %d %d %zu\n", cabs(a), carg(b), a == b, !a, (int)a, sizeof constant);
}

struct pair {
    int low, high;
};

static void atomic_structures(void) {
    static _Atomic struct pair shared;
    struct pair expected = {0, 1};
    atomic_store(&shared, ((struct pair){1, 2}));
    int swapped = atomic_compare_exchange_strong(&shared, &expected, ((struct pair){3, 4}));
    printf("%d %d %d\n", swapped, expected.low, expected.high);
    swapped = atomic_compare_exchange_strong(&shared, &expected, ((struct pair){3, 4}));
    struct pair old = atomic_exchange(&shared, ((struct pair){5, 6})), now = shared;
    printf("%d %d %d\n", swapped, old.high, now.low);
}

#pragma weak absent
extern int absent(void);
int present(void) { return 8; }
#pragma weak other_name = present
extern int other_name(void);

static void gnu_forms(void) {
    typedef int half __attribute__((mode(HI)));
    union number {
        int whole;
        double real;
    };
#ifdef __riscv
    __asm__ volatile("fence rw, rw; nop\n .insn 0x0100000F" ::: "memory");
#endif
    int runs[6] = {[0 ... 3] = 7, [2] = 1}, excess[2] = {1, 2, 3};
    printf("%d %d %d %d\n", runs[1], runs[2], runs[4], excess[1]);
    printf("%zu %g %d %d\n", sizeof(half), ((union number)2.5).real, !absent, other_name());
}

int main(void) {
    complex_numbers();
    atomic_structures();
    gnu_forms();
}
