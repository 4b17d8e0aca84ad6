//! How draft 0.9.3 of the standard extension spells its instructions.

use super::standard;
pub(crate) use super::standard::{HAS_OBJECT_TYPES, expand_compressed, write_mnemonic};
use crate::encoding::{Encoding, encoding};
use crate::{Instruction, Mode, Opcode, csr};

pub(crate) const NAME: &str = "zcheri-0.9.3";
pub(crate) const ARCHITECTURE: &str =
    "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zcherihybrid0p9_zcherilevels0p9_zcheripurecap0p9";
pub(crate) const RENAMES_REGISTERS: bool = true;

/// The toolchain leaves out the last part of the version.
pub(crate) fn implements(extension: &str) -> bool {
    extension.starts_with("zcheri") && extension.trim_start_matches(char::is_alphabetic) == "0p9"
}

pub(crate) fn csr_name(number: i32) -> Option<&'static str> {
    Some(match number {
        csr::DDC_CSR => "ddc",
        csr::UTID => "utid",
        csr::MTID => "mtid",
        csr::MTDC_CSR => "mtdc",
        csr::MTVAL2 => "mtval2",
        csr::MENVCFG => "menvcfg",
        csr::MSECCFG => "mseccfg",
        _ => return None,
    })
}

pub(crate) fn csr_holds_capability(number: i32, mode: Mode) -> bool {
    let is_widened = standard::is_widened_csr(number) || matches!(number, csr::UTID | csr::MTID);
    matches!(number, csr::DDC_CSR | csr::MTDC_CSR) || is_widened && mode == Mode::Capability
}

pub(crate) fn is_reserved(_: Instruction) -> bool {
    false
}

pub(crate) fn respell(instruction: Instruction) -> Instruction {
    standard::respell(instruction, Opcode::CSetBoundsScaled)
}

pub(crate) static ENCODING: Encoding = encoding! {
    // Inspection
    CGetTag          "gctag"       0x1000_0033;
    CGetPerm         "gcperm"      0x1010_0033;
    CGetType         "gctype"      0x1020_0033;
    CGetMode         "gcmode"      0x1030_0033;
    CGetHigh         "gchi"        0x1040_0033;
    CGetBase         "gcbase"      0x1050_0033;
    CGetLen          "gclen"       0x1060_0033;
    Cram             "cram"        0x1070_0033;
    CSeqx            "sceq"        0x0c00_4033;
    CTestSubset      "scss"        0x0c00_6033;

    // Derivation. `cmv` takes the place of `cadd` with `x0`
    CMove            "cmv"         0x0c00_0033;
    CIncOffset       "cadd"        0x0c00_0033;
    CIncOffsetImm    "caddi"       0x0000_201b;
    CSetAddr         "scaddr"      0x0c00_1033;
    CAndPerm         "acperm"      0x0c00_2033;
    CSetHigh         "schi"        0x0c00_3033;
    CBuildCap        "cbld"        0x0c00_5033;
    CSetMode         "scmode"      0x0c00_7033;
    CSetBoundsExact  "scbnds"      0x0e00_0033;
    CSetBounds       "scbndsr"     0x0e00_1033;
    CSetBoundsScaled "scbndsi"     0x0400_5013;
    CSealEntry       "sentry"      0x1080_0033;

    // The encoding mode
    ModeSwCap        "modesw.cap"  0x1200_1033;
    ModeSwInt        "modesw.int"  0x1400_1033;

    // Capabilities in memory
    Lc               "lc"          0x0000_400f;
    Sc               "sc"          0x0000_4023;
    LrC              "lr.c"        0x1000_402f;
    ScC              "sc.c"        0x1800_402f;
    AmoswapC         "amoswap.c"   0x0800_402f;
};
