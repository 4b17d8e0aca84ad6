//! A target's spellings, arranged for finding one by its opcode or by its word.

use crate::table::STANDARD;
use crate::{Opcode, Target, by_target};

/// How a target writes an opcode.
#[derive(Clone, Copy)]
pub(crate) struct Spelling {
    pub(crate) opcode: Opcode,
    /// Its name in integer mode.
    pub(crate) mnemonic: &'static str,
    /// The word with every operand zero.
    pub(crate) bits: u32,
}

/// The [`Encoding`] of the standard instructions and these. Where two rows match a word, the earlier wins.
macro_rules! encoding {
    ($($name:ident $mnemonic:literal $bits:literal;)*) => {
        Encoding::new(&[$($crate::encoding::Spelling { opcode: Opcode::$name, mnemonic: $mnemonic, bits: $bits }),*])
    };
}
pub(crate) use encoding;

const MAJOR_OPCODE: u32 = 0x7f;
const FUNCT3_SHIFT: u32 = 12;
const FUNCT3_VALUES: u32 = 8;
/// One for each major opcode and `funct3`. Most then hold a few rows; ISAv9's fullest needs nearly all of its room.
const BUCKETS: usize = 32 * FUNCT3_VALUES as usize;
const BUCKET_ROOM: usize = 96;

const fn bucket(word: u32) -> usize {
    // The low two bits are ones in every 32-bit instruction.
    let major = (word & MAJOR_OPCODE) >> 2;
    (major * FUNCT3_VALUES + (word >> FUNCT3_SHIFT) % FUNCT3_VALUES) as usize
}

pub(crate) struct Encoding {
    by_opcode: [Option<Spelling>; Opcode::ALL.len()],
    buckets: [[Option<Opcode>; BUCKET_ROOM]; BUCKETS],
}

impl Encoding {
    pub(crate) const fn new(own: &[Spelling]) -> Self {
        let mut encoding = Self { by_opcode: [None; _], buckets: [[None; _]; _] };
        encoding.add(STANDARD);
        encoding.add(own);
        encoding
    }

    const fn add(&mut self, mut spellings: &[Spelling]) {
        while let [spelling, rest @ ..] = spellings {
            self.by_opcode[spelling.opcode as usize] = Some(*spelling);
            // Where `funct3` holds an operand, the opcode belongs in several buckets.
            let fixed = spelling.opcode.mask() & (FUNCT3_VALUES - 1) << FUNCT3_SHIFT;
            let mut funct3 = 0;
            while funct3 < FUNCT3_VALUES {
                let word = spelling.bits & MAJOR_OPCODE | funct3 << FUNCT3_SHIFT;
                if (word ^ spelling.bits) & fixed == 0 {
                    self.add_to_bucket(bucket(word), spelling.opcode);
                }
                funct3 += 1;
            }
            spellings = rest;
        }
    }

    const fn add_to_bucket(&mut self, bucket: usize, opcode: Opcode) {
        let mut place = 0;
        while self.buckets[bucket][place].is_some() {
            place += 1;
        }
        self.buckets[bucket][place] = Some(opcode);
    }
}

impl Opcode {
    pub(crate) fn spelling(self, target: Target) -> Option<Spelling> {
        by_target!(target, ENCODING.by_opcode[self as usize])
    }

    /// Its name in integer mode, if the target has it.
    pub fn mnemonic(self, target: Target) -> Option<&'static str> {
        self.spelling(target).map(|spelling| spelling.mnemonic)
    }

    /// The opcode of a 32-bit instruction.
    pub(crate) fn of_word(word: u32, target: Target) -> Option<Self> {
        let matches = |opcode: &Self| opcode.spelling(target).is_some_and(|found| word & opcode.mask() == found.bits);
        by_target!(target, ENCODING.buckets[bucket(word)].iter()).map_while(|&candidate| candidate).find(matches)
    }
}
