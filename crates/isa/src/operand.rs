//! Operands: where each lies in an instruction word.

use crate::{Instruction, Reg};

/// A kind of operand. Each fills some fields of an [`Instruction`] from some bits of its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// An integer result in `rd`.
    Rd,
    /// An integer in `rs1`.
    Rs1,
    /// An integer in `rs2`.
    Rs2,
    /// A capability result in `rd`.
    Cd,
    /// A capability in `rs1`.
    Cs1,
    /// A capability in `rs2`.
    Cs2,
    /// A result in `rd` that is a capability in capability mode and an integer otherwise.
    Pd,
    /// A floating-point result in `rd`.
    Fd,
    /// A floating-point value in `rs1`.
    Fs1,
    /// A floating-point value in `rs2`.
    Fs2,
    /// A floating-point value in `rs3`.
    Fs3,
    /// A rounding mode, in `modifier`.
    Rounding,
    /// A signed 12-bit `imm`.
    Imm,
    /// An unsigned 12-bit `imm`.
    Uimm,
    /// A shift below 64, in `imm`.
    Shift,
    /// A shift below 32, in `imm`.
    ShiftW,
    /// A multiple of 4096, in `imm`.
    Upper,
    /// An offset from the instruction within 4 KiB, in `imm`.
    Near,
    /// An offset from the instruction within 1 MiB, in `imm`.
    Far,
    /// `imm(rs1)`, for loads and `jalr`.
    Source,
    /// `imm(rs1)`, for stores.
    Target,
    /// `(rs1)`, with the acquire and release bits in `modifier`.
    Atomic,
    /// `(rs1)`, always a capability.
    ViaCap,
    /// `(rs1)`, always an integer that DDC authorises.
    ViaDdc,
    /// The number of a control and status register, in `imm`.
    Csr,
    /// A 5-bit constant in the place of `rs1`.
    Zimm,
    /// The number of a special capability register, in `imm`.
    Scr,
    /// What a fence orders, in `imm`. Its register fields are ignored.
    Ordering,
    /// A quarter of a register file in bits 9:8 of `imm`, and a mask within it in bits 7:0.
    RegisterSet,
    /// A length in `imm`: below 32, or a multiple of 16 below 512.
    ScaledLength,
    /// A length in `imm`: from 1 to 255, a multiple of 8 below 512, or a multiple of 16 up to 4096.
    PackedLength,
}

fn scaled_length(code: i32) -> i32 {
    const SCALED: i32 = 1 << 5;
    if code < SCALED { code } else { (code - SCALED) * 16 }
}

fn packed_length(code: i32) -> i32 {
    match code {
        0 => 4096,
        1..256 => code,
        256..272 => 256 + (code - 256) * 16,
        272..288 => 264 + (code - 272) * 16,
        _ => (code - 256) * 16,
    }
}

/// The low 12 bits of `value`, sign-extended: what is left for an [`Operand::Imm`] after an [`Operand::Upper`].
pub const fn low_part(value: i64) -> i32 {
    const UNUSED: u32 = i64::BITS - 12;
    (value << UNUSED >> UNUSED) as i32
}

/// A run of bits of an immediate: `(position in the word, width, position in the value)`.
pub(crate) type Piece = (u32, u32, u32);

pub(crate) const fn gather(word: u32, pieces: &[Piece]) -> i32 {
    let mut value = 0;
    let mut i = 0;
    while i < pieces.len() {
        let (from, width, to) = pieces[i];
        value |= (word >> from & ((1 << width) - 1)) << to;
        i += 1;
    }
    value.cast_signed()
}

/// As [`gather`], with the first piece as the most significant and signed.
pub(crate) const fn gather_signed(word: u32, pieces: &[Piece]) -> i32 {
    let unused = 32 - pieces[0].1 - pieces[0].2;
    gather(word, pieces) << unused >> unused
}

const fn scatter(value: i32, pieces: &[Piece]) -> u32 {
    let mut word = 0;
    let mut i = 0;
    while i < pieces.len() {
        let (to, width, from) = pieces[i];
        word |= (value.cast_unsigned() >> from & ((1 << width) - 1)) << to;
        i += 1;
    }
    word
}

#[derive(Clone, Copy)]
enum Field {
    Rd,
    Rs1,
    Rs2,
    Rs3,
    Modifier(&'static [Piece]),
    Signed(&'static [Piece]),
    Unsigned(&'static [Piece]),
    /// A code, and the immediate that each code stands for.
    Coded(&'static [Piece], fn(i32) -> i32),
}

impl Field {
    const fn pieces(self) -> &'static [Piece] {
        match self {
            Self::Rd => &[(7, 5, 0)],
            Self::Rs1 => &[(15, 5, 0)],
            Self::Rs2 => &[(20, 5, 0)],
            Self::Rs3 => &[(27, 5, 0)],
            Self::Modifier(pieces) | Self::Signed(pieces) | Self::Unsigned(pieces) | Self::Coded(pieces, _) => pieces,
        }
    }

    /// What the field holds for an immediate. It reads back as another if there is nothing that fits.
    fn code_for(self, imm: i32) -> i32 {
        let Self::Coded(pieces, meaning) = self else { return imm };
        (0..=gather(u32::MAX, pieces)).find(|&code| meaning(code) == imm).unwrap_or(0)
    }
}

impl Operand {
    const fn fields(self) -> &'static [Field] {
        use Field::{Coded, Modifier, Signed, Unsigned};
        match self {
            Self::Rd | Self::Cd | Self::Pd | Self::Fd => &[Field::Rd],
            Self::Rs1 | Self::Cs1 | Self::Fs1 | Self::ViaCap | Self::ViaDdc | Self::Zimm => &[Field::Rs1],
            Self::Rs2 | Self::Cs2 | Self::Fs2 => &[Field::Rs2],
            Self::Fs3 => &[Field::Rs3],
            Self::Rounding => &[Modifier(&[(12, 3, 0)])],
            Self::Imm => &[Signed(&[(20, 12, 0)])],
            Self::Uimm | Self::Csr => &[Unsigned(&[(20, 12, 0)])],
            Self::Shift => &[Unsigned(&[(20, 6, 0)])],
            Self::ShiftW | Self::Scr => &[Unsigned(&[(20, 5, 0)])],
            Self::Upper => &[Signed(&[(12, 20, 12)])],
            Self::Near => &[Signed(&[(31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1)])],
            Self::Far => &[Signed(&[(31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1)])],
            Self::Source => &[Field::Rs1, Signed(&[(20, 12, 0)])],
            Self::Target => &[Field::Rs1, Signed(&[(25, 7, 5), (7, 5, 0)])],
            Self::Atomic => &[Field::Rs1, Modifier(&[(25, 2, 0)])],
            Self::Ordering => &[Field::Rd, Field::Rs1, Unsigned(&[(20, 12, 0)])],
            Self::RegisterSet => &[Unsigned(&[(15, 5, 5), (7, 5, 0)])],
            Self::ScaledLength => &[Coded(&[(20, 6, 0)], scaled_length)],
            Self::PackedLength => &[Coded(&[(20, 9, 0)], packed_length)],
        }
    }

    /// The bits of the word that it occupies.
    pub(crate) const fn mask(self) -> u32 {
        let fields = self.fields();
        let mut mask = 0;
        let mut i = 0;
        while i < fields.len() {
            mask |= scatter(-1, fields[i].pieces());
            i += 1;
        }
        mask
    }

    pub(crate) fn decode(self, word: u32, into: &mut Instruction) {
        for &field in self.fields() {
            // Each arm names its field, so that a register's bits are known at compile time.
            let register = |field: Field| Reg::new(gather(word, field.pieces()).cast_unsigned());
            match field {
                Field::Rd => into.rd = register(Field::Rd),
                Field::Rs1 => into.rs1 = register(Field::Rs1),
                Field::Rs2 => into.rs2 = register(Field::Rs2),
                Field::Rs3 => into.rs3 = register(Field::Rs3),
                Field::Modifier(pieces) => into.modifier = gather(word, pieces) as u8,
                Field::Signed(pieces) => into.imm = gather_signed(word, pieces),
                Field::Unsigned(pieces) => into.imm = gather(word, pieces),
                Field::Coded(pieces, meaning) => into.imm = meaning(gather(word, pieces)),
            }
        }
    }

    /// The bits of the word that hold `value` as its immediate. `None` if that is out of range or misaligned.
    pub fn immediate_bits(self, value: i64) -> Option<u32> {
        let value = i32::try_from(value).ok()?;
        self.fields().iter().find_map(|&field| {
            let bits = scatter(field.code_for(value), field.pieces());
            let read_back = match field {
                Field::Signed(pieces) => gather_signed(bits, pieces),
                Field::Unsigned(pieces) => gather(bits, pieces),
                Field::Coded(pieces, meaning) => meaning(gather(bits, pieces)),
                _ => return None,
            };
            (read_back == value).then_some(bits)
        })
    }

    /// Whether its immediate can be `value`.
    pub fn holds(self, value: i64) -> bool {
        self.immediate_bits(value).is_some()
    }

    /// Its bits of the word. What does not fit is dropped.
    pub(crate) fn encode(self, from: &Instruction) -> u32 {
        let value = |field: Field| match field {
            Field::Rd => from.rd.index() as i32,
            Field::Rs1 => from.rs1.index() as i32,
            Field::Rs2 => from.rs2.index() as i32,
            Field::Rs3 => from.rs3.index() as i32,
            Field::Modifier(_) => i32::from(from.modifier),
            Field::Signed(_) | Field::Unsigned(_) | Field::Coded(..) => field.code_for(from.imm),
        };
        self.fields().iter().fold(0, |word, &field| word | scatter(value(field), field.pieces()))
    }
}
