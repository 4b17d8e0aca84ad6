//! Register numbers and their ABI names.

use std::fmt;

/// One of the 32 registers of a file. The constants name the general registers, which hold capabilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u8);

macro_rules! registers {
    ($($number:literal $constant:ident $name:literal)*) => {
        impl Reg {
            $(#[doc = concat!("`x", $number, "`.")] pub const $constant: Self = Self($number);)*
        }
        const NAMES: [&str; 32] = [$($name),*];
    };
}

registers! {
    0 ZERO "zero"  1 RA "ra"   2 SP "sp"     3 GP "gp"     4 TP "tp"   5 T0 "t0"   6 T1 "t1"   7 T2 "t2"
    8 S0 "s0"      9 S1 "s1"   10 A0 "a0"    11 A1 "a1"    12 A2 "a2"  13 A3 "a3"  14 A4 "a4"  15 A5 "a5"
    16 A6 "a6"     17 A7 "a7"  18 S2 "s2"    19 S3 "s3"    20 S4 "s4"  21 S5 "s5"  22 S6 "s6"  23 S7 "s7"
    24 S8 "s8"     25 S9 "s9"  26 S10 "s10"  27 S11 "s11"  28 T3 "t3"  29 T4 "t4"  30 T5 "t5"  31 T6 "t6"
}

impl Reg {
    /// The register that the low five bits of `number` name.
    #[inline(always)]
    pub const fn new(number: u32) -> Self {
        Self((number % 32) as u8)
    }

    /// Its number, below 32.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize % 32
    }

    /// All 32, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..32).map(Self)
    }

    /// Its name as an integer register: `a0`.
    pub const fn name(self) -> &'static str {
        NAMES[self.index()]
    }

    /// Its name as a capability register: `ca0`.
    pub fn capability_name(self) -> impl fmt::Display {
        fmt::from_fn(move |f| write!(f, "c{}", if self == Self::ZERO { "null" } else { self.name() }))
    }

    /// The name of the floating-point register with this number: `fa0`.
    pub fn float_name(self) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.0 {
            n @ 0..8 => write!(f, "ft{n}"),
            n @ 28.. => write!(f, "ft{}", n - 20),
            _ => write!(f, "f{}", self.name()),
        })
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
