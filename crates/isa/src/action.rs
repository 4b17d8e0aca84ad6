//! What instructions do, as data. The instruction table gives each opcode one [`Action`].
#![allow(missing_docs, reason = "most variants are named after the instructions that they stand for")]

/// The size of a data access, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    B = 1,
    H = 2,
    W = 4,
    D = 8,
}

impl Width {
    #[inline(always)]
    pub const fn bytes(self) -> u64 {
        self as u64
    }

    /// Sign-extends the low bytes of `value`.
    #[inline(always)]
    pub const fn sign_extend(self, value: u64) -> u64 {
        let unused = 64 - 8 * self.bytes();
        ((value << unused).cast_signed() >> unused).cast_unsigned()
    }
}

/// What authorises a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// `rs1` in capability mode, DDC in integer mode.
    Mode,
    Cap,
    Ddc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Sub,
    Sll,
    Slt,
    Sltu,
    Xor,
    Srl,
    Sra,
    Or,
    And,
    Addw,
    Subw,
    Sllw,
    Srlw,
    Sraw,
    Mul,
    Mulh,
    Mulhsu,
    Mulhu,
    Div,
    Divu,
    Rem,
    Remu,
    Mulw,
    Divw,
    Divuw,
    Remw,
    Remuw,
}

impl Alu {
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        let signed_a = a.cast_signed();
        let signed_b = b.cast_signed();
        let word_a = a as u32;
        let word_b = b as u32;
        let word = |value: u32| Width::W.sign_extend(value.into());
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Sll => a.wrapping_shl(word_b),
            Self::Slt => (signed_a < signed_b).into(),
            Self::Sltu => (a < b).into(),
            Self::Xor => a ^ b,
            Self::Srl => a.wrapping_shr(word_b),
            Self::Sra => signed_a.wrapping_shr(word_b).cast_unsigned(),
            Self::Or => a | b,
            Self::And => a & b,
            Self::Addw => word(word_a.wrapping_add(word_b)),
            Self::Subw => word(word_a.wrapping_sub(word_b)),
            Self::Sllw => word(word_a.wrapping_shl(word_b)),
            Self::Srlw => word(word_a.wrapping_shr(word_b)),
            Self::Sraw => word(word_a.cast_signed().wrapping_shr(word_b).cast_unsigned()),
            Self::Mul => a.wrapping_mul(b),
            Self::Mulh => ((i128::from(signed_a) * i128::from(signed_b)) >> 64) as u64,
            Self::Mulhsu => ((i128::from(signed_a) * i128::from(b)) >> 64) as u64,
            Self::Mulhu => ((u128::from(a) * u128::from(b)) >> 64) as u64,
            Self::Div if b == 0 => u64::MAX,
            Self::Div => signed_a.wrapping_div(signed_b).cast_unsigned(),
            Self::Divu => a.checked_div(b).unwrap_or(u64::MAX),
            Self::Rem if b == 0 => a,
            Self::Rem => signed_a.wrapping_rem(signed_b).cast_unsigned(),
            Self::Remu => a.checked_rem(b).unwrap_or(a),
            Self::Mulw => word(word_a.wrapping_mul(word_b)),
            Self::Divw if word_b == 0 => u64::MAX,
            Self::Divw => word(word_a.cast_signed().wrapping_div(word_b.cast_signed()).cast_unsigned()),
            Self::Divuw => word(word_a.checked_div(word_b).unwrap_or(u32::MAX)),
            Self::Remw if word_b == 0 => word(word_a),
            Self::Remw => word(word_a.cast_signed().wrapping_rem(word_b.cast_signed()).cast_unsigned()),
            Self::Remuw => word(word_a.checked_rem(word_b).unwrap_or(word_a)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Ltu,
    Geu,
}

impl Condition {
    #[inline(always)]
    pub fn holds(self, a: u64, b: u64) -> bool {
        match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Lt => a.cast_signed() < b.cast_signed(),
            Self::Ge => a.cast_signed() >= b.cast_signed(),
            Self::Ltu => a < b,
            Self::Geu => a >= b,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amo {
    Swap,
    Add,
    Xor,
    And,
    Or,
    Min,
    Max,
    Minu,
    Maxu,
}

impl Amo {
    /// Both operands are sign-extended, which keeps their unsigned order too.
    #[inline]
    pub fn apply(self, old: u64, operand: u64) -> u64 {
        match self {
            Self::Swap => operand,
            Self::Add => old.wrapping_add(operand),
            Self::Xor => old ^ operand,
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Min => old.cast_signed().min(operand.cast_signed()).cast_unsigned(),
            Self::Max => old.cast_signed().max(operand.cast_signed()).cast_unsigned(),
            Self::Minu => old.min(operand),
            Self::Maxu => old.max(operand),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load(Width),
    LoadUnsigned(Width),
    Store(Width),
    LoadFloat(Width),
    StoreFloat(Width),
    LoadCap,
    StoreCap,
    LoadTags,
    Reserve(Width),
    StoreIfReserved(Width),
    ReserveCap,
    StoreCapIfReserved,
    Modify(Amo, Width),
    SwapCap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

/// The integer side of a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    I32,
    U32,
    I64,
    U64,
}

impl Integer {
    /// The value that a register holds.
    #[inline(always)]
    pub fn read(self, register: u64) -> i128 {
        match self {
            Self::I32 => (register as i32).into(),
            Self::U32 => (register as u32).into(),
            Self::I64 => register.cast_signed().into(),
            Self::U64 => register.into(),
        }
    }

    /// The least and the greatest value.
    #[inline(always)]
    pub fn limits(self) -> (i128, i128) {
        match self {
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::U32 => (0, u32::MAX.into()),
            Self::I64 => (i64::MIN.into(), i64::MAX.into()),
            Self::U64 => (0, u64::MAX.into()),
        }
    }

    /// The register that holds a value.
    #[inline(always)]
    pub fn write(self, value: i128) -> u64 {
        if matches!(self, Self::I32 | Self::U32) { Width::W.sign_extend(value as u64) } else { value as u64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fpu {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    MulAdd,
    MulSub,
    NegMulSub,
    NegMulAdd,
    CopySign,
    CopyNegatedSign,
    XorSign,
    Min,
    Max,
    Eq,
    Lt,
    Le,
    Classify,
    ToInt(Integer),
    FromInt(Integer),
    /// From the other precision.
    Convert,
    ToBits,
    FromBits,
}

impl Fpu {
    /// Whether its first source is a general register.
    #[inline(always)]
    pub const fn reads_integer(self) -> bool {
        matches!(self, Self::FromInt(_) | Self::FromBits)
    }

    /// Whether its destination is a general register.
    #[inline(always)]
    pub const fn writes_integer(self) -> bool {
        matches!(self, Self::Eq | Self::Lt | Self::Le | Self::Classify | Self::ToInt(_) | Self::ToBits)
    }
}

/// Capability instructions with an integer result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Perms,
    Type,
    Base,
    Length,
    Tag,
    Sealed,
    Offset,
    Flags,
    /// 1 for integer mode, the opposite of `Flags`.
    Mode,
    Address,
    High,
    Top,
    RoundedLength,
    AlignmentMask,
    ToPointer,
    Subset,
    Identical,
}

/// Capability instructions with a capability result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivation {
    Move,
    ClearTag,
    SealEntry,
    Seal,
    SealIfTyped,
    Unseal,
    AndPerms,
    SetFlags,
    SetOffset,
    SetAddress,
    SetHigh,
    Offset,
    SetBounds,
    SetExactBounds,
    FromPointer,
    Build,
    CopyType,
    SetLabel,
    SetMode,
    ClearPerms,
    /// Makes a sentry of the second source.
    SealSecond,
    /// Unseals the second source, if the first is a superset of it.
    UnsealSubset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CsrUpdate {
    Write,
    Set,
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Ecall,
    Ebreak,
    Mret,
    Wfi,
    FenceI,
    Csr(CsrUpdate),
    CsrImm(CsrUpdate),
    SpecialRw,
    ClearRegisters,
    ClearFloats,
    EnterCapabilityMode,
    EnterIntegerMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Compute(Alu),
    ComputeImm(Alu),
    AddToPc,
    Branch(Condition),
    Jump,
    /// Through a capability (`Cap`), within PCC (`Ddc`), or as the encoding mode says.
    JumpTo(Via),
    Invoke,
    Memory(Access, Via),
    Fence,
    Float(Fpu, Precision),
    Inspect(Query),
    Derive(Derivation),
    DeriveImm(Derivation),
    System(System),
}
