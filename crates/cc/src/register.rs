//! Physical and virtual registers.

use std::ops::Range;

/// A register: 0 to 31 are the capability registers, 32 to 63 the floating-point ones, and the rest are virtual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u32);

impl Reg {
    pub const ZERO: Reg = Reg(0);
    pub const RA: Reg = Reg(1);
    pub const SP: Reg = Reg(2);
    pub const TP: Reg = Reg(4);
    pub const T0: Reg = Reg(5);
    pub const T2: Reg = Reg(7);
    pub const FP: Reg = Reg(8);
    pub const A0: Reg = Reg(10);
    pub const A1: Reg = Reg(11);
    pub const T4: Reg = Reg(29);
    pub const T5: Reg = Reg(30);
    pub const T6: Reg = Reg(31);
    pub const FA0: Reg = Reg(42);
    pub const PHYSICAL_COUNT: usize = 64;
    const FLOATS: Range<u32> = 32..64;

    pub const fn plus(self, count: u32) -> Reg {
        Reg(self.0 + count)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// DWARF numbers the physical registers as we do.
    pub fn dwarf_number(self) -> u8 {
        self.0 as u8
    }

    /// A physical register as an instruction names it: by its number within its file.
    pub const fn field(self) -> capsweep_isa::Reg {
        capsweep_isa::Reg::new(self.0)
    }

    pub fn is_virtual(self) -> bool {
        self.index() >= Reg::PHYSICAL_COUNT
    }

    /// Whether this is a physical floating-point register.
    pub fn is_float(self) -> bool {
        Reg::FLOATS.contains(&self.0)
    }

    /// Whether this is one of `s0` to `s11`, or `fs0` to `fs11`.
    pub fn is_callee_saved(self) -> bool {
        !self.is_virtual() && matches!(self.field().index(), 8 | 9 | 18..=27)
    }
}
