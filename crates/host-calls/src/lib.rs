//! The numbers by which capsweep's C library calls host code. Compiled guests hold them, so they never change.

#![allow(missing_docs, reason = "each number is named after its C function")]

/// Numbers from here up stand in for guest code. They need no permission, and cost no trap.
pub const FIRST_LIBRARY_CALL: u64 = 0x10000;

macro_rules! numbers {
    ($($name:ident = $number:literal,)*) => {
        $(pub const $name: u64 = $number;)*

        /// The C library's header, which defines each number as `HOST_NAME`.
        pub const C_HEADER: &str = concat!($("#define HOST_", stringify!($name), " ", stringify!($number), "\n",)*);
    };
}

numbers! {
    MALLOC = 0x10000,
    FREE = 0x10001,
    CALLOC = 0x10002,
    REALLOC = 0x10003,
    ALIGNED_ALLOC = 0x10004,
    USABLE_SIZE = 0x10005,
    FORCE_FLUSH = 0x10006,
    POOL_HAND_OUT = 0x10007,
    POOL_TAKE_BACK = 0x10008,
    STACK_BEGIN = 0x10010,
    STACK_END = 0x10011,
    STACK_UNWOUND = 0x10012,
    REGION_BEGIN = 0x10100,
    REGION_END = 0x10101,
    REQUEST_BEGIN = 0x10102,
    REQUEST_END = 0x10103,
    COMPARTMENT_CREATE = 0x10200,
    COMPARTMENT_DESTROY = 0x10201,
    COMPARTMENT_CALL = 0x10202,
    COMPARTMENT_RETURN = 0x10203,
    RTLD_DESCRIBE = 0x10310,
    RTLD_OPEN = 0x10311,
    RTLD_CLOSE = 0x10312,
    RTLD_NEXT_TO_START = 0x10313,
    RTLD_NEXT_TO_FINISH = 0x10314,
    RTLD_UNLOAD = 0x10315,
    RTLD_SYMBOL = 0x10316,
    RTLD_ADDRESS = 0x10317,
    UNICODE_CLASSES = 0x10400,
    UNICODE_LOWER = 0x10401,
    UNICODE_UPPER = 0x10402,
    UNICODE_WIDTH = 0x10403,
    ICONV_OPEN = 0x10410,
    ICONV = 0x10411,
    TIME_ZONE = 0x10420,
    SIN = 0x11000,
    COS = 0x11001,
    TAN = 0x11002,
    ASIN = 0x11003,
    ACOS = 0x11004,
    ATAN = 0x11005,
    SINH = 0x11006,
    COSH = 0x11007,
    TANH = 0x11008,
    ASINH = 0x11009,
    ACOSH = 0x1100a,
    ATANH = 0x1100b,
    EXP = 0x1100c,
    EXP2 = 0x1100d,
    EXPM1 = 0x1100e,
    LOG = 0x1100f,
    LOG2 = 0x11010,
    LOG10 = 0x11011,
    LOG1P = 0x11012,
    CBRT = 0x11013,
    ERF = 0x11014,
    ERFC = 0x11015,
    LGAMMA = 0x11016,
    TGAMMA = 0x11017,
    ATAN2 = 0x11100,
    POW = 0x11101,
    HYPOT = 0x11102,
    FMOD = 0x11103,
    REMAINDER = 0x11104,
    SQRTL = 0x11400,
    FMAL = 0x11401,
    // What is added to the number of a `double` function for its `long double` form.
    LONG_DOUBLE = 0x200,
}
