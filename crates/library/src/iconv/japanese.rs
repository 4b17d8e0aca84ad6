//! The three encodings of JIS X 0208, as the standard has it: without the rows that vendors added, and with its own
//! characters where Microsoft chose look-alikes.

use std::collections::HashMap;
use std::sync::LazyLock;

use encoding_rs::{EUC_JP, SHIFT_JIS};

use super::encodings::{Decoded, EUC_BYTES, decode_with, encode_with};

/// The standard's character, and Microsoft's.
const LOOK_ALIKES: [(char, char); 6] = [('〜', '～'), ('‖', '∥'), ('−', '－'), ('¢', '￠'), ('£', '￡'), ('¬', '￢')];
/// In EUC, what comes before a character of JIS X 0212.
const SUPPLEMENT: u8 = 0x8f;
const HIGH_BIT: u8 = 0x80;
const ESCAPE: u8 = 0x1b;

/// The states of ISO-2022-JP.
pub(super) const ASCII: u32 = 0;
const ROMAN: u32 = 1;
const KANJI: u32 = 2;
/// The first sequence for each state is the one that is written.
const SHIFTS: [(&[u8; 3], u32); 4] = [(b"\x1b(B", ASCII), (b"\x1b(J", ROMAN), (b"\x1b$B", KANJI), (b"\x1b$@", KANJI)];
/// Where the Roman half of JIS X 0201 is not ASCII.
const ROMAN_CHARACTERS: [(u8, char); 2] = [(b'\\', '¥'), (b'~', '‾')];

/// The web only reads JIS X 0212.
static SUPPLEMENTARY: LazyLock<HashMap<char, [u8; 3]>> = LazyLock::new(|| {
    let all = EUC_BYTES.flat_map(|row| EUC_BYTES.map(move |cell| [SUPPLEMENT, row, cell]));
    let entry = |bytes: [u8; 3]| match decode_with(EUC_JP, &bytes) {
        Decoded::Character(c, _) => Some((c, bytes)),
        _ => None,
    };
    all.filter_map(entry).collect()
});

fn to_standard(decoded: Decoded) -> Decoded {
    let Decoded::Character(c, length) = decoded else { return decoded };
    Decoded::Character(LOOK_ALIKES.iter().find(|pair| pair.1 == c).map_or(c, |pair| pair.0), length)
}

fn to_microsoft(c: char) -> char {
    LOOK_ALIKES.iter().find(|pair| pair.0 == c).map_or(c, |pair| pair.1)
}

pub(super) fn decode_euc(input: &[u8]) -> Decoded {
    match input[0] {
        // Row 13, and the rows from 89.
        0xad | 0xf9.. => Decoded::Illegal,
        SUPPLEMENT => decode_with(EUC_JP, input),
        _ => to_standard(decode_with(EUC_JP, input)),
    }
}

/// The two bytes of a character of JIS X 0208, or those of ASCII or of a half-width kana.
fn basic_euc(c: char) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    encode_with(EUC_JP, to_microsoft(c), &mut bytes)?;
    (decode_euc(&bytes) == Decoded::Character(c, bytes.len())).then_some(bytes)
}

pub(super) fn encode_euc(c: char, output: &mut Vec<u8>) -> Option<()> {
    output.extend(basic_euc(c).or_else(|| SUPPLEMENTARY.get(&c).map(Vec::from))?);
    Some(())
}

pub(super) fn decode_shift_jis(input: &[u8]) -> Decoded {
    match input[0] {
        0x80 | 0x87 | 0xeb.. => Decoded::Illegal,
        _ => to_standard(decode_with(SHIFT_JIS, input)),
    }
}

pub(super) fn encode_shift_jis(c: char, output: &mut Vec<u8>) -> Option<()> {
    encode_with(SHIFT_JIS, to_microsoft(c), output)
}

pub(super) fn decode_iso_2022(input: &[u8], state: &mut u32) -> Decoded {
    match (input, *state) {
        ([ESCAPE] | [ESCAPE, _], _) => Decoded::CutShort,
        ([ESCAPE, ..], _) => match SHIFTS.iter().find(|shift| input.starts_with(shift.0)) {
            Some(&(sequence, shifted)) => {
                *state = shifted;
                Decoded::Shift(sequence.len())
            }
            None => Decoded::Illegal,
        },
        ([b'!'..=b'~'], KANJI) => Decoded::CutShort,
        (&[row @ b'!'..=b'~', cell @ b'!'..=b'~', ..], KANJI) => decode_euc(&[row | HIGH_BIT, cell | HIGH_BIT]),
        ([b'!'..=b'~', ..], KANJI) => Decoded::Illegal,
        (&[byte @ ..HIGH_BIT, ..], _) => {
            let roman = ROMAN_CHARACTERS.iter().find(|pair| *state == ROMAN && pair.0 == byte);
            Decoded::Character(roman.map_or(byte.into(), |pair| pair.1), 1)
        }
        _ => Decoded::Illegal,
    }
}

pub(super) fn encode_iso_2022(c: char, state: &mut u32, output: &mut Vec<u8>) -> Option<()> {
    let (wanted, bytes) = match ROMAN_CHARACTERS.iter().find(|pair| pair.1 == c) {
        Some(&(byte, _)) => (ROMAN, vec![byte]),
        None if c.is_ascii() => (ASCII, vec![c as u8]),
        None => (KANJI, basic_euc(c).filter(|bytes| EUC_BYTES.contains(&bytes[0]))?),
    };
    shift(wanted, state, output);
    output.extend(bytes.iter().map(|byte| byte & !HIGH_BIT));
    Some(())
}

pub(super) fn shift(wanted: u32, state: &mut u32, output: &mut Vec<u8>) {
    if std::mem::replace(state, wanted) != wanted {
        output.extend(SHIFTS.iter().find(|shift| shift.1 == wanted).into_iter().flat_map(|shift| shift.0));
    }
}
