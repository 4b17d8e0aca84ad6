//! How draft 0.9.9 of the standard extension spells its instructions.

use super::standard;
pub(crate) use super::standard::{HAS_OBJECT_TYPES, expand_compressed, write_mnemonic};
use crate::encoding::{Encoding, encoding};
use crate::{Instruction, Mode, Opcode, Reg, csr};

pub(crate) const NAME: &str = "rvy";
pub(crate) const ARCHITECTURE: &str = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_y0p99_zicsr2p0";
pub(crate) const RENAMES_REGISTERS: bool = false;

pub(crate) fn implements(extension: &str) -> bool {
    extension == "y0p99"
}

pub(crate) fn csr_name(number: i32) -> Option<&'static str> {
    Some(match number {
        csr::DDC_CSR => "ddc",
        csr::UTID => "utidc",
        csr::MTID => "mtidc",
        csr::MENVCFG => "menvcfg",
        _ => return None,
    })
}

pub(crate) fn csr_holds_capability(number: i32, mode: Mode) -> bool {
    matches!(number, csr::DDC_CSR | csr::UTID | csr::MTID)
        || standard::is_widened_csr(number) && mode == Mode::Capability
}

pub(crate) fn is_reserved(instruction: Instruction) -> bool {
    instruction.opcode == Opcode::CSetMode && instruction.rd == Reg::ZERO
}

/// The draft reserves the tests for equality whose first register is not the higher.
pub(crate) fn respell(instruction: Instruction) -> Instruction {
    let Instruction { opcode, rd, rs1, rs2, imm, .. } = instruction;
    match opcode {
        Opcode::Beq | Opcode::Bne if rs1 < rs2 => Instruction::s(opcode, rs2, rs1, imm),
        Opcode::Beq if rs1 == rs2 => Instruction::i(Opcode::Jal, Reg::ZERO, Reg::ZERO, imm),
        Opcode::Bne if rs1 == rs2 => Instruction::new(Opcode::Addi),
        Opcode::CSealEntry => Instruction::r(Opcode::CSealSecond, rd, Reg::ZERO, rs1),
        _ => standard::respell(instruction, Opcode::CSetBoundsPacked),
    }
}

pub(crate) static ENCODING: Encoding = encoding! {
    // Inspection
    CGetBase         "ybaser"      0xf400_007b;
    CGetPerm         "ypermr"      0xf410_007b;
    CGetTop          "ytopr"       0xf420_007b;
    CGetLen          "ylenr"       0xf430_007b;
    CGetTag          "ytagr"       0xf440_007b;
    CGetType         "ytyper"      0xf450_007b;
    CGetMode         "ymoder"      0xf460_007b;
    CGetHigh         "yhir"        0x0400_507b;
    Cram             "yamask"      0xf000_007b;
    CSeqx            "yeq"         0x0c00_007b;
    CTestSubset      "yss"         0x1c00_007b;

    // The encoding mode. These take the place of `ymodew` into `x0`
    ModeSwCap        "ymodeswy"    0x5600_007b;
    ModeSwInt        "ymodeswi"    0x5610_007b;

    // Derivation. `ymv` takes the place of `yadd` with `x0`
    CMove            "ymv"         0x0600_007b;
    CIncOffset       "yadd"        0x0600_007b;
    CIncOffsetImm    "yaddi"       0x0000_407b;
    CSetAddr         "yaddrw"      0x1600_007b;
    CClearPerm       "ypermc"      0x2600_007b;
    CSetHigh         "yhiw"        0x0200_007b;
    CBuildCap        "ybld"        0x1e00_007b;
    CSetMode         "ymodew"      0x5600_007b;
    CSetBoundsExact  "ybndsw"      0x3600_007b;
    CSetBounds       "ybndsrw"     0x4600_007b;
    CSetBoundsPacked "ybndswi"     0xe000_507b;
    CSealSecond      "ysentry"     0x2e00_007b;
    CUnsealSubset    "ysunseal"    0x0e00_007b;

    // Capabilities in memory
    Lc               "ly"          0x0000_107b;
    Sc               "sy"          0x0000_207b;
    LrC              "lr.y"        0x1000_307b;
    ScC              "sc.y"        0x1800_307b;
    AmoswapC         "amoswap.y"   0x0800_307b;
};
