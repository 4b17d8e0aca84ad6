//! The instruction table.

use crate::Operand;
use crate::action::{Action, Alu, Amo, Condition, CsrUpdate, Derivation, Fpu, Query, System as Sys};
use crate::encoding::Spelling;

struct Row {
    /// The bits that no operand occupies.
    mask: u32,
    operands: &'static [Operand],
    action: Action,
}

macro_rules! instructions {
    (
        standard:
        $($name:ident $mnemonic:literal $bits:literal [$($operand:ident)*] $action:expr;)*
        - spelt_by_each_target:
        $($own_name:ident [$($own_operand:ident)*] $own_action:expr;)*
    ) => {
        /// What an instruction means. Compressed instructions decode to the one that they abbreviate.
        ///
        /// Neither the target nor the encoding mode changes the opcode: `Ld` is `cld` in ISAv9's capability mode, and
        /// `Auipc` is `auipcc`. The capability instructions are named as in ISAv9 where it has them, and each target
        /// lacks some.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Opcode {
            $(#[doc = concat!("`", $mnemonic, $(" ", stringify!($operand),)* "`")] $name,)*
            $(#[doc = concat!("`", stringify!($own_name), $(" ", stringify!($own_operand),)* "`")] $own_name,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Self] = &[$(Self::$name,)* $(Self::$own_name,)*];
        }

        /// The instructions that every target spells alike.
        pub(crate) const STANDARD: &[Spelling] =
            &[$(Spelling { opcode: Opcode::$name, mnemonic: $mnemonic, bits: $bits }),*];

        const TABLE: &[Row] = {
            use crate::action::{Access::*, Action::*, Integer::*, Precision::*, Via::*, Width::*};
            &[
                $(Row::new(&[$(Operand::$operand),*], $action),)*
                $(Row::new(&[$(Operand::$own_operand),*], $own_action),)*
            ]
        };
    };
}

impl Row {
    const fn new(operands: &'static [Operand], action: Action) -> Self {
        let mut mask = u32::MAX;
        let mut rest = operands;
        while let [operand, others @ ..] = rest {
            mask &= !operand.mask();
            rest = others;
        }
        Self { mask, operands, action }
    }
}

impl Opcode {
    /// Its operands, in the assembler's order.
    #[inline]
    pub const fn operands(self) -> &'static [Operand] {
        TABLE[self as usize].operands
    }

    /// What it does.
    #[inline(always)]
    pub const fn action(self) -> Action {
        TABLE[self as usize].action
    }

    /// The first opcode that does this.
    pub fn doing(action: Action) -> Option<Self> {
        Self::ALL.iter().copied().find(|opcode| opcode.action() == action)
    }

    /// Whether it is one of CHERI's, and not of plain RISC-V.
    pub const fn is_cheri(self) -> bool {
        self as usize >= STANDARD.len()
    }

    /// The bits of its word that no operand occupies.
    pub(crate) const fn mask(self) -> u32 {
        TABLE[self as usize].mask
    }
}

instructions! {
    standard:

    // RV64I
    Lui             "lui"             0x0000_0037 [Rd Upper]                 ComputeImm(Alu::Add);
    Auipc           "auipc"           0x0000_0017 [Pd Upper]                 AddToPc;
    Jal             "jal"             0x0000_006f [Pd Far]                   Jump;
    Jalr            "jalr"            0x0000_0067 [Pd Source]                JumpTo(Mode);
    Beq             "beq"             0x0000_0063 [Rs1 Rs2 Near]             Branch(Condition::Eq);
    Bne             "bne"             0x0000_1063 [Rs1 Rs2 Near]             Branch(Condition::Ne);
    Blt             "blt"             0x0000_4063 [Rs1 Rs2 Near]             Branch(Condition::Lt);
    Bge             "bge"             0x0000_5063 [Rs1 Rs2 Near]             Branch(Condition::Ge);
    Bltu            "bltu"            0x0000_6063 [Rs1 Rs2 Near]             Branch(Condition::Ltu);
    Bgeu            "bgeu"            0x0000_7063 [Rs1 Rs2 Near]             Branch(Condition::Geu);
    Lb              "lb"              0x0000_0003 [Rd Source]                Memory(Load(B), Mode);
    Lh              "lh"              0x0000_1003 [Rd Source]                Memory(Load(H), Mode);
    Lw              "lw"              0x0000_2003 [Rd Source]                Memory(Load(W), Mode);
    Ld              "ld"              0x0000_3003 [Rd Source]                Memory(Load(D), Mode);
    Lbu             "lbu"             0x0000_4003 [Rd Source]                Memory(LoadUnsigned(B), Mode);
    Lhu             "lhu"             0x0000_5003 [Rd Source]                Memory(LoadUnsigned(H), Mode);
    Lwu             "lwu"             0x0000_6003 [Rd Source]                Memory(LoadUnsigned(W), Mode);
    Sb              "sb"              0x0000_0023 [Rs2 Target]               Memory(Store(B), Mode);
    Sh              "sh"              0x0000_1023 [Rs2 Target]               Memory(Store(H), Mode);
    Sw              "sw"              0x0000_2023 [Rs2 Target]               Memory(Store(W), Mode);
    Sd              "sd"              0x0000_3023 [Rs2 Target]               Memory(Store(D), Mode);
    Addi            "addi"            0x0000_0013 [Rd Rs1 Imm]               ComputeImm(Alu::Add);
    Slti            "slti"            0x0000_2013 [Rd Rs1 Imm]               ComputeImm(Alu::Slt);
    Sltiu           "sltiu"           0x0000_3013 [Rd Rs1 Imm]               ComputeImm(Alu::Sltu);
    Xori            "xori"            0x0000_4013 [Rd Rs1 Imm]               ComputeImm(Alu::Xor);
    Ori             "ori"             0x0000_6013 [Rd Rs1 Imm]               ComputeImm(Alu::Or);
    Andi            "andi"            0x0000_7013 [Rd Rs1 Imm]               ComputeImm(Alu::And);
    Addiw           "addiw"           0x0000_001b [Rd Rs1 Imm]               ComputeImm(Alu::Addw);
    Slli            "slli"            0x0000_1013 [Rd Rs1 Shift]             ComputeImm(Alu::Sll);
    Srli            "srli"            0x0000_5013 [Rd Rs1 Shift]             ComputeImm(Alu::Srl);
    Srai            "srai"            0x4000_5013 [Rd Rs1 Shift]             ComputeImm(Alu::Sra);
    Slliw           "slliw"           0x0000_101b [Rd Rs1 ShiftW]            ComputeImm(Alu::Sllw);
    Srliw           "srliw"           0x0000_501b [Rd Rs1 ShiftW]            ComputeImm(Alu::Srlw);
    Sraiw           "sraiw"           0x4000_501b [Rd Rs1 ShiftW]            ComputeImm(Alu::Sraw);
    Add             "add"             0x0000_0033 [Rd Rs1 Rs2]               Compute(Alu::Add);
    Sub             "sub"             0x4000_0033 [Rd Rs1 Rs2]               Compute(Alu::Sub);
    Sll             "sll"             0x0000_1033 [Rd Rs1 Rs2]               Compute(Alu::Sll);
    Slt             "slt"             0x0000_2033 [Rd Rs1 Rs2]               Compute(Alu::Slt);
    Sltu            "sltu"            0x0000_3033 [Rd Rs1 Rs2]               Compute(Alu::Sltu);
    Xor             "xor"             0x0000_4033 [Rd Rs1 Rs2]               Compute(Alu::Xor);
    Srl             "srl"             0x0000_5033 [Rd Rs1 Rs2]               Compute(Alu::Srl);
    Sra             "sra"             0x4000_5033 [Rd Rs1 Rs2]               Compute(Alu::Sra);
    Or              "or"              0x0000_6033 [Rd Rs1 Rs2]               Compute(Alu::Or);
    And             "and"             0x0000_7033 [Rd Rs1 Rs2]               Compute(Alu::And);
    Addw            "addw"            0x0000_003b [Rd Rs1 Rs2]               Compute(Alu::Addw);
    Subw            "subw"            0x4000_003b [Rd Rs1 Rs2]               Compute(Alu::Subw);
    Sllw            "sllw"            0x0000_103b [Rd Rs1 Rs2]               Compute(Alu::Sllw);
    Srlw            "srlw"            0x0000_503b [Rd Rs1 Rs2]               Compute(Alu::Srlw);
    Sraw            "sraw"            0x4000_503b [Rd Rs1 Rs2]               Compute(Alu::Sraw);
    Fence           "fence"           0x0000_000f [Ordering]                 Fence;

    // Zifencei, Zicsr and the privileged instructions
    FenceI          "fence.i"         0x0000_100f [Ordering]                 System(Sys::FenceI);
    Ecall           "ecall"           0x0000_0073 []                         System(Sys::Ecall);
    Ebreak          "ebreak"          0x0010_0073 []                         System(Sys::Ebreak);
    Mret            "mret"            0x3020_0073 []                         System(Sys::Mret);
    Wfi             "wfi"             0x1050_0073 []                         System(Sys::Wfi);
    Csrrw           "csrrw"           0x0000_1073 [Rd Csr Rs1]               System(Sys::Csr(CsrUpdate::Write));
    Csrrs           "csrrs"           0x0000_2073 [Rd Csr Rs1]               System(Sys::Csr(CsrUpdate::Set));
    Csrrc           "csrrc"           0x0000_3073 [Rd Csr Rs1]               System(Sys::Csr(CsrUpdate::Clear));
    Csrrwi          "csrrwi"          0x0000_5073 [Rd Csr Zimm]              System(Sys::CsrImm(CsrUpdate::Write));
    Csrrsi          "csrrsi"          0x0000_6073 [Rd Csr Zimm]              System(Sys::CsrImm(CsrUpdate::Set));
    Csrrci          "csrrci"          0x0000_7073 [Rd Csr Zimm]              System(Sys::CsrImm(CsrUpdate::Clear));

    // M
    Mul             "mul"             0x0200_0033 [Rd Rs1 Rs2]               Compute(Alu::Mul);
    Mulh            "mulh"            0x0200_1033 [Rd Rs1 Rs2]               Compute(Alu::Mulh);
    Mulhsu          "mulhsu"          0x0200_2033 [Rd Rs1 Rs2]               Compute(Alu::Mulhsu);
    Mulhu           "mulhu"           0x0200_3033 [Rd Rs1 Rs2]               Compute(Alu::Mulhu);
    Div             "div"             0x0200_4033 [Rd Rs1 Rs2]               Compute(Alu::Div);
    Divu            "divu"            0x0200_5033 [Rd Rs1 Rs2]               Compute(Alu::Divu);
    Rem             "rem"             0x0200_6033 [Rd Rs1 Rs2]               Compute(Alu::Rem);
    Remu            "remu"            0x0200_7033 [Rd Rs1 Rs2]               Compute(Alu::Remu);
    Mulw            "mulw"            0x0200_003b [Rd Rs1 Rs2]               Compute(Alu::Mulw);
    Divw            "divw"            0x0200_403b [Rd Rs1 Rs2]               Compute(Alu::Divw);
    Divuw           "divuw"           0x0200_503b [Rd Rs1 Rs2]               Compute(Alu::Divuw);
    Remw            "remw"            0x0200_603b [Rd Rs1 Rs2]               Compute(Alu::Remw);
    Remuw           "remuw"           0x0200_703b [Rd Rs1 Rs2]               Compute(Alu::Remuw);

    // A, with CHERI's byte and halfword reservations
    LrB             "lr.b"            0x1000_002f [Rd Atomic]                Memory(Reserve(B), Mode);
    LrH             "lr.h"            0x1000_102f [Rd Atomic]                Memory(Reserve(H), Mode);
    LrW             "lr.w"            0x1000_202f [Rd Atomic]                Memory(Reserve(W), Mode);
    LrD             "lr.d"            0x1000_302f [Rd Atomic]                Memory(Reserve(D), Mode);
    ScB             "sc.b"            0x1800_002f [Rd Rs2 Atomic]            Memory(StoreIfReserved(B), Mode);
    ScH             "sc.h"            0x1800_102f [Rd Rs2 Atomic]            Memory(StoreIfReserved(H), Mode);
    ScW             "sc.w"            0x1800_202f [Rd Rs2 Atomic]            Memory(StoreIfReserved(W), Mode);
    ScD             "sc.d"            0x1800_302f [Rd Rs2 Atomic]            Memory(StoreIfReserved(D), Mode);
    AmoswapW        "amoswap.w"       0x0800_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Swap, W), Mode);
    AmoaddW         "amoadd.w"        0x0000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Add, W), Mode);
    AmoxorW         "amoxor.w"        0x2000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Xor, W), Mode);
    AmoandW         "amoand.w"        0x6000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::And, W), Mode);
    AmoorW          "amoor.w"         0x4000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Or, W), Mode);
    AmominW         "amomin.w"        0x8000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Min, W), Mode);
    AmomaxW         "amomax.w"        0xa000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Max, W), Mode);
    AmominuW        "amominu.w"       0xc000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Minu, W), Mode);
    AmomaxuW        "amomaxu.w"       0xe000_202f [Rd Rs2 Atomic]            Memory(Modify(Amo::Maxu, W), Mode);
    AmoswapD        "amoswap.d"       0x0800_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Swap, D), Mode);
    AmoaddD         "amoadd.d"        0x0000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Add, D), Mode);
    AmoxorD         "amoxor.d"        0x2000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Xor, D), Mode);
    AmoandD         "amoand.d"        0x6000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::And, D), Mode);
    AmoorD          "amoor.d"         0x4000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Or, D), Mode);
    AmominD         "amomin.d"        0x8000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Min, D), Mode);
    AmomaxD         "amomax.d"        0xa000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Max, D), Mode);
    AmominuD        "amominu.d"       0xc000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Minu, D), Mode);
    AmomaxuD        "amomaxu.d"       0xe000_302f [Rd Rs2 Atomic]            Memory(Modify(Amo::Maxu, D), Mode);

    // F
    Flw             "flw"             0x0000_2007 [Fd Source]                Memory(LoadFloat(W), Mode);
    Fsw             "fsw"             0x0000_2027 [Fs2 Target]               Memory(StoreFloat(W), Mode);
    FmaddS          "fmadd.s"         0x0000_0043 [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::MulAdd, Single);
    FmsubS          "fmsub.s"         0x0000_0047 [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::MulSub, Single);
    FnmsubS         "fnmsub.s"        0x0000_004b [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::NegMulSub, Single);
    FnmaddS         "fnmadd.s"        0x0000_004f [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::NegMulAdd, Single);
    FaddS           "fadd.s"          0x0000_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Add, Single);
    FsubS           "fsub.s"          0x0800_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Sub, Single);
    FmulS           "fmul.s"          0x1000_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Mul, Single);
    FdivS           "fdiv.s"          0x1800_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Div, Single);
    FsqrtS          "fsqrt.s"         0x5800_0053 [Fd Fs1 Rounding]          Float(Fpu::Sqrt, Single);
    FsgnjS          "fsgnj.s"         0x2000_0053 [Fd Fs1 Fs2]               Float(Fpu::CopySign, Single);
    FsgnjnS         "fsgnjn.s"        0x2000_1053 [Fd Fs1 Fs2]               Float(Fpu::CopyNegatedSign, Single);
    FsgnjxS         "fsgnjx.s"        0x2000_2053 [Fd Fs1 Fs2]               Float(Fpu::XorSign, Single);
    FminS           "fmin.s"          0x2800_0053 [Fd Fs1 Fs2]               Float(Fpu::Min, Single);
    FmaxS           "fmax.s"          0x2800_1053 [Fd Fs1 Fs2]               Float(Fpu::Max, Single);
    FleS            "fle.s"           0xa000_0053 [Rd Fs1 Fs2]               Float(Fpu::Le, Single);
    FltS            "flt.s"           0xa000_1053 [Rd Fs1 Fs2]               Float(Fpu::Lt, Single);
    FeqS            "feq.s"           0xa000_2053 [Rd Fs1 Fs2]               Float(Fpu::Eq, Single);
    FclassS         "fclass.s"        0xe000_1053 [Rd Fs1]                   Float(Fpu::Classify, Single);
    FcvtWS          "fcvt.w.s"        0xc000_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(I32), Single);
    FcvtWuS         "fcvt.wu.s"       0xc010_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(U32), Single);
    FcvtLS          "fcvt.l.s"        0xc020_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(I64), Single);
    FcvtLuS         "fcvt.lu.s"       0xc030_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(U64), Single);
    FcvtSW          "fcvt.s.w"        0xd000_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(I32), Single);
    FcvtSWu         "fcvt.s.wu"       0xd010_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(U32), Single);
    FcvtSL          "fcvt.s.l"        0xd020_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(I64), Single);
    FcvtSLu         "fcvt.s.lu"       0xd030_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(U64), Single);
    FcvtSD          "fcvt.s.d"        0x4010_0053 [Fd Fs1 Rounding]          Float(Fpu::Convert, Single);
    FmvXW           "fmv.x.w"         0xe000_0053 [Rd Fs1]                   Float(Fpu::ToBits, Single);
    FmvWX           "fmv.w.x"         0xf000_0053 [Fd Rs1]                   Float(Fpu::FromBits, Single);

    // D
    Fld             "fld"             0x0000_3007 [Fd Source]                Memory(LoadFloat(D), Mode);
    Fsd             "fsd"             0x0000_3027 [Fs2 Target]               Memory(StoreFloat(D), Mode);
    FmaddD          "fmadd.d"         0x0200_0043 [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::MulAdd, Double);
    FmsubD          "fmsub.d"         0x0200_0047 [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::MulSub, Double);
    FnmsubD         "fnmsub.d"        0x0200_004b [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::NegMulSub, Double);
    FnmaddD         "fnmadd.d"        0x0200_004f [Fd Fs1 Fs2 Fs3 Rounding]  Float(Fpu::NegMulAdd, Double);
    FaddD           "fadd.d"          0x0200_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Add, Double);
    FsubD           "fsub.d"          0x0a00_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Sub, Double);
    FmulD           "fmul.d"          0x1200_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Mul, Double);
    FdivD           "fdiv.d"          0x1a00_0053 [Fd Fs1 Fs2 Rounding]      Float(Fpu::Div, Double);
    FsqrtD          "fsqrt.d"         0x5a00_0053 [Fd Fs1 Rounding]          Float(Fpu::Sqrt, Double);
    FsgnjD          "fsgnj.d"         0x2200_0053 [Fd Fs1 Fs2]               Float(Fpu::CopySign, Double);
    FsgnjnD         "fsgnjn.d"        0x2200_1053 [Fd Fs1 Fs2]               Float(Fpu::CopyNegatedSign, Double);
    FsgnjxD         "fsgnjx.d"        0x2200_2053 [Fd Fs1 Fs2]               Float(Fpu::XorSign, Double);
    FminD           "fmin.d"          0x2a00_0053 [Fd Fs1 Fs2]               Float(Fpu::Min, Double);
    FmaxD           "fmax.d"          0x2a00_1053 [Fd Fs1 Fs2]               Float(Fpu::Max, Double);
    FleD            "fle.d"           0xa200_0053 [Rd Fs1 Fs2]               Float(Fpu::Le, Double);
    FltD            "flt.d"           0xa200_1053 [Rd Fs1 Fs2]               Float(Fpu::Lt, Double);
    FeqD            "feq.d"           0xa200_2053 [Rd Fs1 Fs2]               Float(Fpu::Eq, Double);
    FclassD         "fclass.d"        0xe200_1053 [Rd Fs1]                   Float(Fpu::Classify, Double);
    FcvtWD          "fcvt.w.d"        0xc200_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(I32), Double);
    FcvtWuD         "fcvt.wu.d"       0xc210_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(U32), Double);
    FcvtLD          "fcvt.l.d"        0xc220_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(I64), Double);
    FcvtLuD         "fcvt.lu.d"       0xc230_0053 [Rd Fs1 Rounding]          Float(Fpu::ToInt(U64), Double);
    FcvtDW          "fcvt.d.w"        0xd200_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(I32), Double);
    FcvtDWu         "fcvt.d.wu"       0xd210_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(U32), Double);
    FcvtDL          "fcvt.d.l"        0xd220_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(I64), Double);
    FcvtDLu         "fcvt.d.lu"       0xd230_0053 [Fd Rs1 Rounding]          Float(Fpu::FromInt(U64), Double);
    FcvtDS          "fcvt.d.s"        0x4200_0053 [Fd Fs1 Rounding]          Float(Fpu::Convert, Double);
    FmvXD           "fmv.x.d"         0xe200_0053 [Rd Fs1]                   Float(Fpu::ToBits, Double);
    FmvDX           "fmv.d.x"         0xf200_0053 [Fd Rs1]                   Float(Fpu::FromBits, Double);

    - spelt_by_each_target:

    // Inspection
    CGetPerm        [Rd Cs1]                   Inspect(Query::Perms);
    CGetType        [Rd Cs1]                   Inspect(Query::Type);
    CGetBase        [Rd Cs1]                   Inspect(Query::Base);
    CGetLen         [Rd Cs1]                   Inspect(Query::Length);
    CGetTag         [Rd Cs1]                   Inspect(Query::Tag);
    CGetSealed      [Rd Cs1]                   Inspect(Query::Sealed);
    CGetOffset      [Rd Cs1]                   Inspect(Query::Offset);
    CGetFlags       [Rd Cs1]                   Inspect(Query::Flags);
    CGetAddr        [Rd Cs1]                   Inspect(Query::Address);
    CGetHigh        [Rd Cs1]                   Inspect(Query::High);
    CGetTop         [Rd Cs1]                   Inspect(Query::Top);
    Crrl            [Rd Rs1]                   Inspect(Query::RoundedLength);
    Cram            [Rd Rs1]                   Inspect(Query::AlignmentMask);
    CToPtr          [Rd Cs1 Cs2]               Inspect(Query::ToPointer);
    CSub            [Rd Cs1 Cs2]               Compute(Alu::Sub);
    CTestSubset     [Rd Cs1 Cs2]               Inspect(Query::Subset);
    CSeqx           [Rd Cs1 Cs2]               Inspect(Query::Identical);

    // Derivation. `CCSetType` is PICASSO's, and exists only in formats with labels
    CMove           [Cd Cs1]                   Derive(Derivation::Move);
    CClearTag       [Cd Cs1]                   Derive(Derivation::ClearTag);
    CSealEntry      [Cd Cs1]                   Derive(Derivation::SealEntry);
    CSetBounds      [Cd Cs1 Rs2]               Derive(Derivation::SetBounds);
    CSetBoundsExact [Cd Cs1 Rs2]               Derive(Derivation::SetExactBounds);
    CSeal           [Cd Cs1 Cs2]               Derive(Derivation::Seal);
    CUnseal         [Cd Cs1 Cs2]               Derive(Derivation::Unseal);
    CAndPerm        [Cd Cs1 Rs2]               Derive(Derivation::AndPerms);
    CSetFlags       [Cd Cs1 Rs2]               Derive(Derivation::SetFlags);
    CSetOffset      [Cd Cs1 Rs2]               Derive(Derivation::SetOffset);
    CSetAddr        [Cd Cs1 Rs2]               Derive(Derivation::SetAddress);
    CIncOffset      [Cd Cs1 Rs2]               Derive(Derivation::Offset);
    CFromPtr        [Cd Cs1 Rs2]               Derive(Derivation::FromPointer);
    CSetHigh        [Cd Cs1 Rs2]               Derive(Derivation::SetHigh);
    CBuildCap       [Cd Cs1 Cs2]               Derive(Derivation::Build);
    CCopyType       [Cd Cs1 Cs2]               Derive(Derivation::CopyType);
    CCSeal          [Cd Cs1 Cs2]               Derive(Derivation::SealIfTyped);
    CCSetType       [Cd Cs1 Rs2]               Derive(Derivation::SetLabel);
    CIncOffsetImm   [Cd Cs1 Imm]               DeriveImm(Derivation::Offset);
    CSetBoundsImm   [Cd Cs1 Uimm]              DeriveImm(Derivation::SetBounds);

    // The standard extension's own
    CGetMode         [Rd Cs1]                  Inspect(Query::Mode);
    CSetMode         [Cd Cs1 Rs2]              Derive(Derivation::SetMode);
    CClearPerm       [Cd Cs1 Rs2]              Derive(Derivation::ClearPerms);
    CSealSecond      [Cd Cs2]                  Derive(Derivation::SealSecond);
    CUnsealSubset    [Cd Cs1 Cs2]              Derive(Derivation::UnsealSubset);
    CSetBoundsScaled [Cd Cs1 ScaledLength]     DeriveImm(Derivation::SetExactBounds);
    CSetBoundsPacked [Cd Cs1 PackedLength]     DeriveImm(Derivation::SetExactBounds);
    ModeSwCap        []                        System(Sys::EnterCapabilityMode);
    ModeSwInt        []                        System(Sys::EnterIntegerMode);

    // Control flow and special registers
    JalrCap         [Cd Cs1]                   JumpTo(Cap);
    JalrPcc         [Rd Rs1]                   JumpTo(Ddc);
    CInvoke         [Cs1 Cs2]                  Invoke;
    CSpecialRw      [Cd Scr Cs1]               System(Sys::SpecialRw);
    CClear          [RegisterSet]              System(Sys::ClearRegisters);
    FpClear         [RegisterSet]              System(Sys::ClearFloats);

    // Capabilities in memory
    Lc              [Cd Source]                Memory(LoadCap, Mode);
    Sc              [Cs2 Target]               Memory(StoreCap, Mode);
    LrC             [Cd Atomic]                Memory(ReserveCap, Mode);
    ScC             [Rd Cs2 Atomic]            Memory(StoreCapIfReserved, Mode);
    AmoswapC        [Cd Cs2 Atomic]            Memory(SwapCap, Mode);
    CLoadTags       [Rd ViaCap]                Memory(LoadTags, Cap);

    // Accesses through DDC in either mode
    LbDdc           [Rd ViaDdc]                Memory(Load(B), Ddc);
    LhDdc           [Rd ViaDdc]                Memory(Load(H), Ddc);
    LwDdc           [Rd ViaDdc]                Memory(Load(W), Ddc);
    LdDdc           [Rd ViaDdc]                Memory(Load(D), Ddc);
    LbuDdc          [Rd ViaDdc]                Memory(LoadUnsigned(B), Ddc);
    LhuDdc          [Rd ViaDdc]                Memory(LoadUnsigned(H), Ddc);
    LwuDdc          [Rd ViaDdc]                Memory(LoadUnsigned(W), Ddc);
    LcDdc           [Cd ViaDdc]                Memory(LoadCap, Ddc);
    SbDdc           [Rs2 ViaDdc]               Memory(Store(B), Ddc);
    ShDdc           [Rs2 ViaDdc]               Memory(Store(H), Ddc);
    SwDdc           [Rs2 ViaDdc]               Memory(Store(W), Ddc);
    SdDdc           [Rs2 ViaDdc]               Memory(Store(D), Ddc);
    ScDdc           [Cs2 ViaDdc]               Memory(StoreCap, Ddc);
    LrBDdc          [Rd ViaDdc]                Memory(Reserve(B), Ddc);
    LrHDdc          [Rd ViaDdc]                Memory(Reserve(H), Ddc);
    LrWDdc          [Rd ViaDdc]                Memory(Reserve(W), Ddc);
    LrDDdc          [Rd ViaDdc]                Memory(Reserve(D), Ddc);
    LrCDdc          [Cd ViaDdc]                Memory(ReserveCap, Ddc);
    ScBDdc          [Rs2 ViaDdc]               Memory(StoreIfReserved(B), Ddc);
    ScHDdc          [Rs2 ViaDdc]               Memory(StoreIfReserved(H), Ddc);
    ScWDdc          [Rs2 ViaDdc]               Memory(StoreIfReserved(W), Ddc);
    ScDDdc          [Rs2 ViaDdc]               Memory(StoreIfReserved(D), Ddc);
    ScCDdc          [Cs2 ViaDdc]               Memory(StoreCapIfReserved, Ddc);

    // Accesses through a capability in either mode
    LbCap           [Rd ViaCap]                Memory(Load(B), Cap);
    LhCap           [Rd ViaCap]                Memory(Load(H), Cap);
    LwCap           [Rd ViaCap]                Memory(Load(W), Cap);
    LdCap           [Rd ViaCap]                Memory(Load(D), Cap);
    LbuCap          [Rd ViaCap]                Memory(LoadUnsigned(B), Cap);
    LhuCap          [Rd ViaCap]                Memory(LoadUnsigned(H), Cap);
    LwuCap          [Rd ViaCap]                Memory(LoadUnsigned(W), Cap);
    LcCap           [Cd ViaCap]                Memory(LoadCap, Cap);
    SbCap           [Rs2 ViaCap]               Memory(Store(B), Cap);
    ShCap           [Rs2 ViaCap]               Memory(Store(H), Cap);
    SwCap           [Rs2 ViaCap]               Memory(Store(W), Cap);
    SdCap           [Rs2 ViaCap]               Memory(Store(D), Cap);
    ScCap           [Cs2 ViaCap]               Memory(StoreCap, Cap);
    LrBCap          [Rd ViaCap]                Memory(Reserve(B), Cap);
    LrHCap          [Rd ViaCap]                Memory(Reserve(H), Cap);
    LrWCap          [Rd ViaCap]                Memory(Reserve(W), Cap);
    LrDCap          [Rd ViaCap]                Memory(Reserve(D), Cap);
    LrCCap          [Cd ViaCap]                Memory(ReserveCap, Cap);
    ScBCap          [Rs2 ViaCap]               Memory(StoreIfReserved(B), Cap);
    ScHCap          [Rs2 ViaCap]               Memory(StoreIfReserved(H), Cap);
    ScWCap          [Rs2 ViaCap]               Memory(StoreIfReserved(W), Cap);
    ScDCap          [Rs2 ViaCap]               Memory(StoreIfReserved(D), Cap);
    ScCCap          [Cs2 ViaCap]               Memory(StoreCapIfReserved, Cap);
}
