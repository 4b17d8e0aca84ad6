//! Finds a token's column in the source, and shows its line.
//!
//! The preprocessor keeps only line numbers. The column comes from laying its line beside the source's.

use std::fs;

use rustc_hash::FxHashMap;

use super::Loc;
use crate::preprocess::MOST_SOURCE_MIB;

/// How many characters are shown on each side of the column.
const MARGIN: usize = 100;

/// What preprocessed text was made from.
pub enum Origin {
    /// It is its own source, and no file is read.
    Itself,
    Files,
    /// This text, and the files that it includes.
    Text(Vec<u8>),
}

pub struct Excerpt {
    /// In bytes, from one.
    pub column: u32,
    /// The line, and below it a mark at the column.
    pub text: String,
}

pub struct Excerpts<'a> {
    preprocessed: &'a [u8],
    origin: &'a Origin,
    files: &'a [String],
    lines: FxHashMap<u32, Vec<Vec<u8>>>,
}

impl<'a> Excerpts<'a> {
    pub fn new(preprocessed: &'a [u8], origin: &'a Origin, files: &'a [String]) -> Self {
        Self { preprocessed, origin, files, lines: FxHashMap::default() }
    }

    pub fn at(&mut self, loc: Loc) -> Excerpt {
        let (before, after) = self.preprocessed.split_at(self.preprocessed.len().min(loc.offset as usize));
        let before = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let after = after.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let (before, after) = match self.source_line(loc) {
            Some(line) => line.split_at(place_in(line, before, after)),
            None => (before, after),
        };
        Excerpt { column: before.len() as u32 + 1, text: show(loc.line, before, after) }
    }

    fn source_line(&mut self, loc: Loc) -> Option<&[u8]> {
        let lines = self.lines.entry(loc.file).or_insert_with(|| {
            let text = match self.origin {
                Origin::Itself => return Vec::new(),
                Origin::Text(text) if loc.file == 0 => text.clone(),
                _ => read_source(&self.files[loc.file as usize]).unwrap_or_default(),
            };
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
            text.split(|&byte| byte == b'\n').map(Vec::from).collect()
        });
        lines.get((loc.line as usize).checked_sub(1)?).map(|line| line.trim_ascii_end()).filter(|line| !line.is_empty())
    }
}

/// `#line` can name anything, and a pipe cannot be read again.
fn read_source(name: &str) -> Option<Vec<u8>> {
    fs::metadata(name).ok().filter(|file| file.is_file() && file.len() <= MOST_SOURCE_MIB << 20)?;
    fs::read(name).ok()
}

/// The bytes of a line that are neither space nor comment, with their places.
fn significant(line: &[u8]) -> Vec<(usize, u8)> {
    let mut found = Vec::new();
    let mut place = 0;
    while let Some(&byte) = line.get(place) {
        match line[place..] {
            [b'/', b'/', ..] => break,
            [b'/', b'*', ref rest @ ..] => {
                let length = rest.windows(2).position(|pair| pair == b"*/").unwrap_or(rest.len());
                place += length + b"/**/".len();
            }
            _ => {
                found.extend((!byte.is_ascii_whitespace()).then_some((place, byte)));
                place += 1;
            }
        }
    }
    found
}

/// Where in the source's `line` the preprocessed text `after` begins. Within a macro's expansion, that is where the line's
/// first macro is.
fn place_in(line: &[u8], before: &[u8], after: &[u8]) -> usize {
    let [source, before, after] = [line, before, after].map(significant);
    let agree = |(a, b): &(&(usize, u8), &(usize, u8))| a.1 == b.1;
    let from_the_start = source.iter().zip(&before).take_while(agree).count();
    let from_the_end = source.iter().rev().zip(after.iter().rev()).take_while(agree).count();
    let follows_a_macro = from_the_start < before.len() && from_the_end == after.len();
    let index = if follows_a_macro { source.len() - from_the_end } else { from_the_start };
    source.get(index).map_or(line.len(), |&(place, _)| place)
}

fn show(number: u32, before: &[u8], after: &[u8]) -> String {
    // A control character would act on the terminal.
    let printable = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', " ");
    let before = printable(&before[before.len().saturating_sub(MARGIN)..]);
    let after = printable(&after[..after.len().min(MARGIN)]);
    let indent = before.replace(|c| c != '\t', " ");
    format!("{number:5} | {before}{after}\n      | {indent}^")
}
