//! How ISAv9 spells its instructions.

use std::fmt;

use crate::action::{Action, Via};
pub(crate) use crate::compressed::expand as expand_compressed;
use crate::encoding::{Encoding, encoding};
use crate::{Instruction, Mode, Opcode, Reg, csr};

pub(crate) const NAME: &str = "isav9";
pub(crate) const ARCHITECTURE: &str = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_xcheri0p0";
pub(crate) const HAS_OBJECT_TYPES: bool = true;
/// Whether a register has another name when it holds a capability: `ca0`.
pub(crate) const RENAMES_REGISTERS: bool = true;

/// Whether this is the target for an extension of an architecture string, with its version.
pub(crate) fn implements(extension: &str) -> bool {
    extension.starts_with("xcheri")
}

pub(crate) fn is_reserved(_: Instruction) -> bool {
    false
}

/// See [`Instruction::respelt_for`].
pub(crate) fn respell(instruction: Instruction) -> Instruction {
    instruction
}

/// Whether a CSR instruction reads a whole capability from this register.
pub(crate) fn csr_holds_capability(_number: i32, _mode: Mode) -> bool {
    false
}

/// The name of a control and status register that is not standard.
pub(crate) fn csr_name(number: i32) -> Option<&'static str> {
    (number == csr::MCCSR).then_some("mccsr")
}

/// CHERI LLVM marks the instructions whose meaning capability mode changes.
pub(crate) fn write_mnemonic(
    f: &mut fmt::Formatter<'_>,
    mnemonic: &str,
    instruction: Instruction,
    mode: Mode,
) -> fmt::Result {
    match (mode, instruction.opcode.action()) {
        (Mode::Capability, Action::Memory(_, Via::Mode) | Action::JumpTo(Via::Mode)) => write!(f, "c{mnemonic}"),
        (Mode::Capability, Action::Jump) if instruction.rd != Reg::ZERO => write!(f, "c{mnemonic}"),
        (Mode::Capability, Action::AddToPc) => f.write_str("auipcc"),
        _ => f.write_str(mnemonic),
    }
}

pub(crate) static ENCODING: Encoding = encoding! {
    // Inspection
    CGetPerm        "cgetperm"        0xfe00_005b;
    CGetType        "cgettype"        0xfe10_005b;
    CGetBase        "cgetbase"        0xfe20_005b;
    CGetLen         "cgetlen"         0xfe30_005b;
    CGetTag         "cgettag"         0xfe40_005b;
    CGetSealed      "cgetsealed"      0xfe50_005b;
    CGetOffset      "cgetoffset"      0xfe60_005b;
    CGetFlags       "cgetflags"       0xfe70_005b;
    CGetAddr        "cgetaddr"        0xfef0_005b;
    CGetHigh        "cgethigh"        0xff70_005b;
    CGetTop         "cgettop"         0xff80_005b;
    Crrl            "crrl"            0xfe80_005b;
    Cram            "cram"            0xfe90_005b;
    CToPtr          "ctoptr"          0x2400_005b;
    CSub            "csub"            0x2800_005b;
    CTestSubset     "ctestsubset"     0x4000_005b;
    CSeqx           "cseqx"           0x4200_005b;

    // Derivation. The encoding of `ccsettype` is capsweep's own
    CMove           "cmove"           0xfea0_005b;
    CClearTag       "ccleartag"       0xfeb0_005b;
    CSealEntry      "csealentry"      0xff10_005b;
    CSetBounds      "csetbounds"      0x1000_005b;
    CSetBoundsExact "csetboundsexact" 0x1200_005b;
    CSeal           "cseal"           0x1600_005b;
    CUnseal         "cunseal"         0x1800_005b;
    CAndPerm        "candperm"        0x1a00_005b;
    CSetFlags       "csetflags"       0x1c00_005b;
    CSetOffset      "csetoffset"      0x1e00_005b;
    CSetAddr        "csetaddr"        0x2000_005b;
    CIncOffset      "cincoffset"      0x2200_005b;
    CFromPtr        "cfromptr"        0x2600_005b;
    CSetHigh        "csethigh"        0x2c00_005b;
    CBuildCap       "cbuildcap"       0x3a00_005b;
    CCopyType       "ccopytype"       0x3c00_005b;
    CCSeal          "ccseal"          0x3e00_005b;
    CCSetType       "ccsettype"       0x4400_005b;
    CIncOffsetImm   "cincoffsetimm"   0x0000_105b;
    CSetBoundsImm   "csetboundsimm"   0x0000_205b;

    // Control flow and special registers
    JalrCap         "jalr.cap"        0xfec0_005b;
    JalrPcc         "jalr.pcc"        0xff40_005b;
    CInvoke         "cinvoke"         0xfc00_00db;
    CSpecialRw      "cspecialrw"      0x0200_005b;
    CClear          "cclear"          0xfee0_005b;
    FpClear         "fpclear"         0xff00_005b;

    // Capabilities in memory
    Lc              "lc"              0x0000_200f;
    Sc              "sc"              0x0000_4023;
    LrC             "lr.c"            0x1000_402f;
    ScC             "sc.c"            0x1800_402f;
    AmoswapC        "amoswap.c"       0x0800_402f;
    CLoadTags       "cloadtags"       0xff20_005b;

    // Accesses through DDC in either mode
    LbDdc           "lb.ddc"          0xfa00_005b;
    LhDdc           "lh.ddc"          0xfa10_005b;
    LwDdc           "lw.ddc"          0xfa20_005b;
    LdDdc           "ld.ddc"          0xfa30_005b;
    LbuDdc          "lbu.ddc"         0xfa40_005b;
    LhuDdc          "lhu.ddc"         0xfa50_005b;
    LwuDdc          "lwu.ddc"         0xfa60_005b;
    LcDdc           "lc.ddc"          0xfb70_005b;
    SbDdc           "sb.ddc"          0xf800_005b;
    ShDdc           "sh.ddc"          0xf800_00db;
    SwDdc           "sw.ddc"          0xf800_015b;
    SdDdc           "sd.ddc"          0xf800_01db;
    ScDdc           "sc.ddc"          0xf800_025b;
    LrBDdc          "lr.b.ddc"        0xfb00_005b;
    LrHDdc          "lr.h.ddc"        0xfb10_005b;
    LrWDdc          "lr.w.ddc"        0xfb20_005b;
    LrDDdc          "lr.d.ddc"        0xfb30_005b;
    LrCDdc          "lr.c.ddc"        0xfb40_005b;
    ScBDdc          "sc.b.ddc"        0xf800_085b;
    ScHDdc          "sc.h.ddc"        0xf800_08db;
    ScWDdc          "sc.w.ddc"        0xf800_095b;
    ScDDdc          "sc.d.ddc"        0xf800_09db;
    ScCDdc          "sc.c.ddc"        0xf800_0a5b;

    // Accesses through a capability in either mode
    LbCap           "lb.cap"          0xfa80_005b;
    LhCap           "lh.cap"          0xfa90_005b;
    LwCap           "lw.cap"          0xfaa0_005b;
    LdCap           "ld.cap"          0xfab0_005b;
    LbuCap          "lbu.cap"         0xfac0_005b;
    LhuCap          "lhu.cap"         0xfad0_005b;
    LwuCap          "lwu.cap"         0xfae0_005b;
    LcCap           "lc.cap"          0xfbf0_005b;
    SbCap           "sb.cap"          0xf800_045b;
    ShCap           "sh.cap"          0xf800_04db;
    SwCap           "sw.cap"          0xf800_055b;
    SdCap           "sd.cap"          0xf800_05db;
    ScCap           "sc.cap"          0xf800_065b;
    LrBCap          "lr.b.cap"        0xfb80_005b;
    LrHCap          "lr.h.cap"        0xfb90_005b;
    LrWCap          "lr.w.cap"        0xfba0_005b;
    LrDCap          "lr.d.cap"        0xfbb0_005b;
    LrCCap          "lr.c.cap"        0xfbc0_005b;
    ScBCap          "sc.b.cap"        0xf800_0c5b;
    ScHCap          "sc.h.cap"        0xf800_0cdb;
    ScWCap          "sc.w.cap"        0xf800_0d5b;
    ScDCap          "sc.d.cap"        0xf800_0ddb;
    ScCCap          "sc.c.cap"        0xf800_0e5b;
};
