//! Source lines, from DWARF's line tables.

use std::fmt;
use std::sync::Arc;

use gimli::{Dwarf, EndianSlice, LittleEndian, Unit};

use crate::Image;
use crate::inlined::{InlinedCall, inlined_calls};
use crate::source::SourceFile;

pub(crate) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLine {
    /// The file, as the compiler was given it.
    pub file: Arc<str>,
    /// The line, counted from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One of the functions that an instruction belongs to, as the source has them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFrame {
    /// The function, if it has a name.
    pub function: Option<Arc<str>>,
    /// Whether it was inlined into the next.
    pub is_inlined: bool,
    /// The line in it.
    pub line: Option<SourceLine>,
    /// The text of that line, if its file is still where it was compiled.
    pub text: Option<String>,
}

/// Every line table of a program, as one list in order of address.
#[derive(Default)]
pub(crate) struct Lines {
    files: Vec<SourceFile>,
    rows: Vec<Row>,
    /// Each before those inside it, and with an index into `files`.
    calls: Vec<InlinedCall>,
}

/// Holds from its address up to the next row's. Line 0 stands for no line.
struct Row {
    address: u64,
    file: u32,
    line: u32,
}

impl Lines {
    pub(crate) fn read(image: &Image) -> Self {
        let section = |id: gimli::SectionId| {
            let bytes = image.section(id.name()).map_or(&[][..], |(_, bytes)| bytes);
            Ok::<_, std::convert::Infallible>(EndianSlice::new(bytes, LittleEndian))
        };
        let Ok(dwarf) = Dwarf::load(section);
        let mut lines = Self::default();
        let mut units = dwarf.units();
        while let Ok(Some(header)) = units.next() {
            if let Ok(unit) = dwarf.unit(header) {
                lines.add_unit(&dwarf, &unit);
            }
        }
        // Where one sequence ends and the next begins, the beginning has to come last.
        lines.rows.sort_by_key(|row| (row.address, row.line != 0));
        lines
    }

    fn add_unit(&mut self, dwarf: &Dwarf<Reader>, unit: &Unit<Reader>) {
        let Some(program) = unit.line_program.clone() else { return };
        let (header, first_file) = (program.header(), self.files.len() as u64);
        // DWARF 4 counts files from 1, and DWARF 5 from 0.
        let file_count = header.file_names().len() as u64 + 1;
        let directory = unit.comp_dir.map(|directory| directory.to_string_lossy()).unwrap_or_default();
        self.files.extend((0..file_count).map(|index| {
            let name = path(dwarf, unit, header, index).unwrap_or_default();
            SourceFile::new(name.into(), &directory, header.file(index).map_or(0, |file| file.size()))
        }));
        self.calls.extend(inlined_calls(dwarf, unit).into_iter().map(|call| match call.file < file_count {
            true => InlinedCall { file: first_file + call.file, ..call },
            false => InlinedCall { line: 0, ..call },
        }));

        let mut rows = program.rows();
        let mut sequence = Vec::new();
        while let Ok(Some((_, row))) = rows.next_row() {
            let is_known = !row.end_sequence() && row.file_index() < file_count;
            let line = row.line().filter(|_| is_known).and_then(|line| u32::try_from(line.get()).ok());
            let file = line.map_or(0, |_| first_file + row.file_index()) as u32;
            sequence.pop_if(|last: &mut Row| last.address == row.address());
            sequence.push(Row { address: row.address(), file, line: line.unwrap_or(0) });
            if row.end_sequence() {
                // Linkers move the tables of discarded functions to address 0.
                if sequence[0].address != 0 {
                    self.rows.append(&mut sequence);
                }
                sequence.clear();
            }
        }
    }

    pub(crate) fn at(&self, address: u64) -> Option<SourceLine> {
        let (file, line) = self.place_of(address)?;
        Some(SourceLine { file: Arc::clone(&file.name), line })
    }

    fn place_of(&self, address: u64) -> Option<(&SourceFile, u32)> {
        let row = self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?;
        (row.line != 0).then(|| (&self.files[row.file as usize], row.line))
    }

    /// The functions at `address`, innermost first. The last is `outermost`, the one that has a symbol.
    pub(crate) fn frames(&self, address: u64, outermost: Option<Arc<str>>) -> Vec<SourceFrame> {
        let frame = |function, is_inlined, place: Option<(&SourceFile, u32)>| SourceFrame {
            function,
            is_inlined,
            line: place.map(|(file, line)| SourceLine { file: Arc::clone(&file.name), line }),
            text: place.and_then(|(file, line)| file.line(line)),
        };
        let mut frames = Vec::new();
        let mut place = self.place_of(address);
        for call in self.calls.iter().rev().filter(|call| call.code.contains(&address)) {
            frames.push(frame(call.function.clone(), true, place));
            place = (call.line != 0).then(|| (&self.files[call.file as usize], call.line));
        }
        frames.push(frame(outermost, false, place));
        frames
    }
}

fn path(
    dwarf: &Dwarf<Reader>,
    unit: &Unit<Reader>,
    header: &gimli::LineProgramHeader<Reader>,
    index: u64,
) -> Option<String> {
    let text = |value| Some(dwarf.attr_string(unit, value).ok()?.to_string_lossy().into_owned());
    let file = header.file(index)?;
    let name = text(file.path_name())?;
    // Directory 0 is where the compiler ran, which its user did not type.
    if file.directory_index() == 0 || name.starts_with('/') {
        return Some(name);
    }
    Some(format!("{}/{name}", text(file.directory(header)?)?))
}
