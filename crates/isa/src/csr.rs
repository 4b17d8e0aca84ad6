//! Numbers and names of the control and status registers, and of the special capability registers.

use crate::{Mode, Target, by_target};

macro_rules! named {
    ($(#[$doc:meta])* $visibility:vis fn $lookup:ident: $($constant:ident = $number:literal $name:literal,)*) => {
        $(#[doc = concat!("`", $name, "`.")] pub const $constant: i32 = $number;)*

        $(#[$doc])*
        $visibility fn $lookup(number: i32) -> Option<&'static str> {
            match number {
                $($constant => Some($name),)*
                _ => None,
            }
        }
    };
}

/// The name of a control and status register, if the target has it.
pub fn name(number: i32, target: Target) -> Option<&'static str> {
    standard_name(number).or_else(|| by_target!(target, csr_name(number)))
}

/// Whether a CSR instruction reads a whole capability from this register, and `csrrw` writes one.
pub fn holds_capability(number: i32, target: Target, mode: Mode) -> bool {
    by_target!(target, csr_holds_capability(number, mode))
}

/// ISAv9's `mccsr`.
pub const MCCSR: i32 = 0xbc0;
/// The standard extension's `ddc`.
pub const DDC_CSR: i32 = 0x416;
/// Its thread identifier for user mode.
pub const UTID: i32 = 0x480;
/// Its thread identifier for machine mode.
pub const MTID: i32 = 0x780;
/// `menvcfg`, in which it is switched on for user mode.
pub const MENVCFG: i32 = 0x30a;
/// `mseccfg`, in which draft 0.9.3 is switched on.
pub const MSECCFG: i32 = 0x747;
/// `mtval2`, in which draft 0.9.3 says which check failed.
pub const MTVAL2: i32 = 0x34b;
/// The `mtdc` of draft 0.9.3.
pub const MTDC_CSR: i32 = 0x74c;

named! {
    fn standard_name:
    FFLAGS = 0x001 "fflags",
    FRM = 0x002 "frm",
    FCSR = 0x003 "fcsr",
    MSTATUS = 0x300 "mstatus",
    MISA = 0x301 "misa",
    MEDELEG = 0x302 "medeleg",
    MIDELEG = 0x303 "mideleg",
    MIE = 0x304 "mie",
    MTVEC = 0x305 "mtvec",
    MCOUNTEREN = 0x306 "mcounteren",
    MSCRATCH = 0x340 "mscratch",
    MEPC = 0x341 "mepc",
    MCAUSE = 0x342 "mcause",
    MTVAL = 0x343 "mtval",
    MIP = 0x344 "mip",
    MCYCLE = 0xb00 "mcycle",
    MINSTRET = 0xb02 "minstret",
    CYCLE = 0xc00 "cycle",
    TIME = 0xc01 "time",
    INSTRET = 0xc02 "instret",
    MVENDORID = 0xf11 "mvendorid",
    MARCHID = 0xf12 "marchid",
    MIMPID = 0xf13 "mimpid",
    MHARTID = 0xf14 "mhartid",
}

named! {
    /// The name of a special capability register.
    pub fn special_name:
    PCC = 0 "pcc",
    DDC = 1 "ddc",
    MTCC = 28 "mtcc",
    MTDC = 29 "mtdc",
    MSCRATCHC = 30 "mscratchc",
    MEPCC = 31 "mepcc",
}
