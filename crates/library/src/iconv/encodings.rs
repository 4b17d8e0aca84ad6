//! The encodings, and how each reads and writes one character.
//!
//! The tables are `encoding_rs`'s. That follows the web, which reads several names as Microsoft's larger code pages, so
//! those are cut back here to what their names say.

use std::ops::RangeInclusive;

use encoding_rs::{self as web, DecoderResult, EncoderResult};

use super::{ebcdic, japanese};

const BYTE_ORDER_MARK: u32 = 0xfeff;
const C1_CONTROLS: RangeInclusive<u8> = 0x80..=0x9f;
/// The bytes of the two-byte characters of EUC.
pub(super) const EUC_BYTES: RangeInclusive<u8> = 0xa1..=0xfe;
const LONGEST_CHARACTER: usize = 4;

pub(super) type Table = &'static web::Encoding;

/// What some input begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decoded {
    /// A character of so many bytes.
    Character(char, usize),
    /// So many bytes that only change the state.
    Shift(usize),
    CutShort,
    Illegal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Big,
    Little,
    /// Begins with a mark. Without one it is big-endian.
    Marked,
}

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// The first characters of Unicode, up to this one.
    Bytes(u8),
    Ucs2(Order),
    Utf16(Order),
    Utf32(Order),
    Web(Table),
    /// A Windows code page, whose holes the web fills with control characters.
    Windows(Table),
    /// A part of ISO 8859, which has control characters where a Windows code page has more letters.
    WithControls(Table),
    /// The part of a larger encoding that has EUC's form.
    Euc(Table),
    EucJp,
    ShiftJis,
    Iso2022Jp,
    Ebcdic(ebcdic::Page),
}

/// Names are compared without their punctuation.
#[rustfmt::skip]
static ENCODINGS: &[(&str, Encoding)] = &[
    ("UTF8", Encoding::Web(web::UTF_8)),
    ("ASCII USASCII ANSIX341968 ISO646US 646 US", Encoding::Bytes(0x7f)),
    ("UTF16", Encoding::Utf16(Order::Marked)),
    ("UTF16BE", Encoding::Utf16(Order::Big)),
    ("UTF16LE", Encoding::Utf16(Order::Little)),
    ("UTF32", Encoding::Utf32(Order::Marked)),
    ("UTF32BE UCS4 UCS4BE ISO10646UCS4", Encoding::Utf32(Order::Big)),
    ("UTF32LE UCS4LE UCS4INTERNAL WCHART", Encoding::Utf32(Order::Little)),
    ("UCS2 UCS2BE ISO10646UCS2", Encoding::Ucs2(Order::Big)),
    ("UCS2LE UCS2INTERNAL", Encoding::Ucs2(Order::Little)),
    ("ISO88591 LATIN1 L1 CP819", Encoding::Bytes(0xff)),
    ("ISO88592 LATIN2 L2", Encoding::Web(web::ISO_8859_2)),
    ("ISO88593 LATIN3 L3", Encoding::Web(web::ISO_8859_3)),
    ("ISO88594 LATIN4 L4", Encoding::Web(web::ISO_8859_4)),
    ("ISO88595 CYRILLIC", Encoding::Web(web::ISO_8859_5)),
    ("ISO88596 ARABIC", Encoding::Web(web::ISO_8859_6)),
    ("ISO88597 GREEK", Encoding::Web(web::ISO_8859_7)),
    ("ISO88598 HEBREW", Encoding::Web(web::ISO_8859_8)),
    ("ISO88599 LATIN5 L5", Encoding::WithControls(web::WINDOWS_1254)),
    ("ISO885910 LATIN6 L6", Encoding::Web(web::ISO_8859_10)),
    ("ISO885911", Encoding::WithControls(web::WINDOWS_874)),
    ("ISO885913 LATIN7 L7", Encoding::Web(web::ISO_8859_13)),
    ("ISO885914 LATIN8 L8", Encoding::Web(web::ISO_8859_14)),
    ("ISO885915 LATIN9", Encoding::Web(web::ISO_8859_15)),
    ("ISO885916 LATIN10 L10", Encoding::Web(web::ISO_8859_16)),
    ("WINDOWS874 CP874", Encoding::Windows(web::WINDOWS_874)),
    ("WINDOWS1250 CP1250", Encoding::Windows(web::WINDOWS_1250)),
    ("WINDOWS1251 CP1251", Encoding::Windows(web::WINDOWS_1251)),
    ("WINDOWS1252 CP1252", Encoding::Windows(web::WINDOWS_1252)),
    ("WINDOWS1253 CP1253", Encoding::Windows(web::WINDOWS_1253)),
    ("WINDOWS1254 CP1254", Encoding::Windows(web::WINDOWS_1254)),
    ("WINDOWS1255 CP1255", Encoding::Windows(web::WINDOWS_1255)),
    ("WINDOWS1256 CP1256", Encoding::Windows(web::WINDOWS_1256)),
    ("WINDOWS1257 CP1257", Encoding::Windows(web::WINDOWS_1257)),
    ("WINDOWS1258 CP1258", Encoding::Windows(web::WINDOWS_1258)),
    ("KOI8R", Encoding::Web(web::KOI8_R)),
    ("IBM866 CP866", Encoding::Web(web::IBM866)),
    ("MACINTOSH MACROMAN MAC", Encoding::Web(web::MACINTOSH)),
    ("EUCJP", Encoding::EucJp),
    ("SHIFTJIS SJIS", Encoding::ShiftJis),
    ("ISO2022JP", Encoding::Iso2022Jp),
    ("CP932 WINDOWS31J", Encoding::Web(web::SHIFT_JIS)),
    ("EUCKR", Encoding::Euc(web::EUC_KR)),
    ("CP949 UHC", Encoding::Web(web::EUC_KR)),
    ("GB2312 EUCCN", Encoding::Euc(web::GBK)),
    ("GBK CP936", Encoding::Web(web::GBK)),
    ("GB18030", Encoding::Web(web::GB18030)),
    ("BIG5 CP950", Encoding::Web(web::BIG5)),
    ("IBM037 CP037 EBCDICCPUS", Encoding::Ebcdic(ebcdic::AMERICAN)),
    ("IBM1140 CP1140", Encoding::Ebcdic(ebcdic::AMERICAN.with_euro())),
    ("IBM273 CP273", Encoding::Ebcdic(ebcdic::GERMAN)),
    ("IBM1141 CP1141", Encoding::Ebcdic(ebcdic::GERMAN.with_euro())),
];

impl Encoding {
    /// `name` is in upper case.
    pub fn number_of(name: &str) -> Option<u32> {
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        (0..).zip(ENCODINGS).find(|(_, (names, _))| names.split(' ').any(|known| known == name)).map(|found| found.0)
    }

    pub fn numbered(number: u32) -> Option<Self> {
        ENCODINGS.get(number as usize).map(|row| row.1)
    }

    /// The size of which every character's is a multiple.
    pub fn unit(self) -> usize {
        match self {
            Self::Ucs2(_) | Self::Utf16(_) => size_of::<u16>(),
            Self::Utf32(_) => size_of::<u32>(),
            _ => 1,
        }
    }

    /// `input` is not empty.
    pub fn decode(self, input: &[u8], state: &mut u32) -> Decoded {
        let first = input[0];
        match self {
            Self::Ucs2(order) | Self::Utf16(order) | Self::Utf32(order) => self.decode_units(order, input, state),
            Self::Bytes(last) if first > last => Decoded::Illegal,
            Self::Bytes(_) => Decoded::Character(first.into(), 1),
            Self::WithControls(_) if C1_CONTROLS.contains(&first) => Decoded::Character(first.into(), 1),
            Self::Euc(_) if !has_euc_form(input) => Decoded::Illegal,
            Self::Web(table) | Self::WithControls(table) | Self::Euc(table) => decode_with(table, input),
            Self::Windows(table) => match decode_with(table, input) {
                Decoded::Character(c, _) if is_c1_control(c) => Decoded::Illegal,
                other => other,
            },
            Self::EucJp => japanese::decode_euc(input),
            Self::ShiftJis => japanese::decode_shift_jis(input),
            Self::Iso2022Jp => japanese::decode_iso_2022(input, state),
            Self::Ebcdic(page) => Decoded::Character(page.decode(first), 1),
        }
    }

    /// Fails if the encoding lacks `c`.
    pub fn encode(self, c: char, state: &mut u32, output: &mut Vec<u8>) -> Option<()> {
        let start = output.len();
        match self {
            Self::Ucs2(order) | Self::Utf16(order) | Self::Utf32(order) => {
                self.encode_units(order, c, state, output)?
            }
            Self::Bytes(_) => output.push(c.try_into().ok()?),
            Self::WithControls(_) if is_c1_control(c) => output.push(c as u8),
            Self::Web(table) | Self::Windows(table) | Self::WithControls(table) | Self::Euc(table) => {
                encode_with(table, c, output)?
            }
            Self::EucJp => japanese::encode_euc(c, output)?,
            Self::ShiftJis => japanese::encode_shift_jis(c, output)?,
            Self::Iso2022Jp => return japanese::encode_iso_2022(c, state, output),
            Self::Ebcdic(page) => output.push(page.encode(c)?),
        }
        // This refuses what has been cut from a table, and the web's near misses.
        let written = &output[start..];
        (self.unit() > 1 || self.decode(written, &mut 0) == Decoded::Character(c, written.len())).then_some(())
    }

    /// Writes what returns the output to its first state.
    pub fn finish(self, state: &mut u32, output: &mut Vec<u8>) -> Option<()> {
        if let Self::Iso2022Jp = self {
            japanese::shift(japanese::ASCII, state, output);
        }
        Some(())
    }

    fn decode_units(self, order: Order, input: &[u8], state: &mut u32) -> Decoded {
        const UNKNOWN: u32 = 0;
        const BIG: u32 = 1;
        const LITTLE: u32 = 2;
        let size = self.unit();
        let Some(first) = input.get(..size) else { return Decoded::CutShort };
        if order == Order::Marked && *state == UNKNOWN {
            *state = if value_of(first, true) == BYTE_ORDER_MARK { LITTLE } else { BIG };
            if value_of(first, *state == LITTLE) == BYTE_ORDER_MARK {
                return Decoded::Shift(size);
            }
        }
        let mut units = input.chunks_exact(size).map(|unit| value_of(unit, order == Order::Little || *state == LITTLE));
        let first = units.next().unwrap_or_default();
        if let Some(c) = char::from_u32(first) {
            return Decoded::Character(c, size);
        }
        const SOME_LOW_SURROGATE: u32 = 0xdc00;
        let second = units.next();
        let pair = [first, second.unwrap_or(SOME_LOW_SURROGATE)].map(|unit| unit as u16);
        match (self, char::decode_utf16(pair).next()) {
            (Self::Utf16(_), Some(Ok(_))) if second.is_none() => Decoded::CutShort,
            (Self::Utf16(_), Some(Ok(c))) => Decoded::Character(c, 2 * size),
            _ => Decoded::Illegal,
        }
    }

    fn encode_units(self, order: Order, c: char, has_begun: &mut u32, output: &mut Vec<u8>) -> Option<()> {
        let size = self.unit();
        let mut put = |unit: u32| match order {
            Order::Little => output.extend(&unit.to_le_bytes()[..size]),
            _ => output.extend(&unit.to_be_bytes()[size_of::<u32>() - size..]),
        };
        if order == Order::Marked && std::mem::replace(has_begun, 1) == 0 {
            put(BYTE_ORDER_MARK);
        }
        match self {
            Self::Ucs2(_) => put(u16::try_from(c).ok()?.into()),
            Self::Utf16(_) => c.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| put(unit.into())),
            _ => put(c.into()),
        }
        Some(())
    }
}

fn value_of(unit: &[u8], is_little_endian: bool) -> u32 {
    let append = |value, &byte| value << u8::BITS | u32::from(byte);
    if is_little_endian { unit.iter().rev().fold(0, append) } else { unit.iter().fold(0, append) }
}

fn is_c1_control(c: char) -> bool {
    u8::try_from(c).is_ok_and(|byte| C1_CONTROLS.contains(&byte))
}

fn has_euc_form(input: &[u8]) -> bool {
    input[0].is_ascii() || input.iter().take(2).all(|byte| EUC_BYTES.contains(byte))
}

/// Gives a decoder a byte at a time, until it has a character. Big5's few pairs of characters count as illegal.
pub(super) fn decode_with(table: Table, input: &[u8]) -> Decoded {
    let mut decoder = table.new_decoder_without_bom_handling();
    let mut text = [0; 4 * LONGEST_CHARACTER];
    for (length, byte) in (1..).zip(input) {
        match decoder.decode_to_utf8_without_replacement(&[*byte], &mut text, false) {
            (DecoderResult::InputEmpty, _, 0) => {}
            (DecoderResult::InputEmpty, _, size) => {
                let c = str::from_utf8(&text[..size]).ok().and_then(|text| text.parse().ok());
                return c.map_or(Decoded::Illegal, |c| Decoded::Character(c, length));
            }
            _ => return Decoded::Illegal,
        }
    }
    Decoded::CutShort
}

pub(super) fn encode_with(table: Table, c: char, output: &mut Vec<u8>) -> Option<()> {
    let (mut text, mut bytes) = ([0; LONGEST_CHARACTER], [0; 2 * LONGEST_CHARACTER]);
    let (result, _, size) =
        table.new_encoder().encode_from_utf8_without_replacement(c.encode_utf8(&mut text), &mut bytes, true);
    (result == EncoderResult::InputEmpty).then(|| output.extend(&bytes[..size]))
}
