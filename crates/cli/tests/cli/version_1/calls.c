/* Makes each of capsweep's own library calls, whose numbers are in the executable. */
#include <assert.h>
#include <capsweep.h>
#include <compartment.h>
#include <malloc_np.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNARY(function, x) printf(#function " %.12g\n", function(x))
#define BINARY(function) printf(#function " %.12g\n", function(small, large))

static volatile double small = 0.3, large = 1.7;

static void heap(void) {
    char *text = strcpy(malloc(6), "hello");
    text = realloc(text, 4000);
    long *zeroes = calloc(8, sizeof *zeroes);
    char *page = aligned_alloc(4096, 4096);
    printf("%s %ld %zu %zu\n", text, zeroes[7], malloc_usable_size(zeroes), (size_t)page % 4096);
    free(text);
    assert(malloc_revoke_quarantine_force_flush() == 0 && !__builtin_cheri_tag_get(text));
}

static void compartments(void) {
    compartment_t callee;
    uintptr_t result;
    assert(compartment_load(&callee, "callee", 4096, 0) == 0);
    assert(compartment_call(&callee, &result, 6, 7) == 0 && compartment_destroy(&callee) == 0);
    printf("%d\n", (int)result);
}

static void maths(void) {
    UNARY(sin, small);
    UNARY(cos, small);
    UNARY(tan, small);
    UNARY(asin, small);
    UNARY(acos, small);
    UNARY(atan, small);
    UNARY(sinh, small);
    UNARY(cosh, small);
    UNARY(tanh, small);
    UNARY(asinh, small);
    UNARY(acosh, large);
    UNARY(atanh, small);
    UNARY(exp, small);
    UNARY(exp2, small);
    UNARY(expm1, small);
    UNARY(log, small);
    UNARY(log2, small);
    UNARY(log10, small);
    UNARY(log1p, small);
    UNARY(cbrt, small);
    UNARY(erf, small);
    UNARY(erfc, small);
    UNARY(lgamma, small);
    UNARY(tgamma, small);
    BINARY(atan2);
    BINARY(pow);
    BINARY(hypot);
    BINARY(fmod);
    BINARY(remainder);
}

int main(void) {
    capsweep_region_begin();
    capsweep_request_t request = capsweep_request_begin(0);
    heap();
    capsweep_request_end(request);
    capsweep_region_end();
    compartments();
    maths();
}
