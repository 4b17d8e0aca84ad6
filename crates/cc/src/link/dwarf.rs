//! The DWARF 4 that fault reports and debuggers need: a unit for each object, its line table, and call frame rules.

mod scopes;
mod types;

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, Dwarf, EndianVec, Error, FileId, FileInfo,
    FrameDescriptionEntry, FrameTable, LineProgram, LineString, Range, RangeList, Sections, Unit, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding, LittleEndian, Register, RiscV};
use rustc_hash::FxHashMap;

use super::c_string;
use super::image::Image;
use crate::object::{Object, Section, UnwindRule};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
const INSTRUCTION_SIZE: u8 = 4;
/// Saved registers lie at multiples of this from the frame address.
const SAVE_UNIT: i8 = -8;

/// A function in its final place.
pub struct Function<'a> {
    pub name: &'a str,
    pub address: u64,
    pub section: &'a Section,
    /// The index of its object.
    pub object: usize,
}

/// The debugging sections, by name, for functions in order of address.
pub fn sections(image: &Image, functions: &[Function]) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let mut by_object: Vec<Vec<&Function>> = vec![Vec::new(); image.program.objects.len()];
    functions.iter().for_each(|function| by_object[function.object].push(function));
    let mut dwarf = Dwarf::new();
    for (index, own) in by_object.iter().enumerate() {
        if !own.is_empty() || !image.program.objects[index].debug.variables.is_empty() {
            dwarf.units.add(UnitWriter::new(image, index).write(own));
        }
    }
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections)?;
    frames(functions).write_debug_frame(&mut sections.debug_frame)?;
    let mut written = Vec::new();
    sections.for_each_mut(|id, contents| {
        if !contents.slice().is_empty() {
            written.push((id.name(), contents.take()));
        }
        Ok(())
    })?;
    Ok(written)
}

/// Writes the compilation unit of one object.
struct UnitWriter<'a> {
    image: &'a Image<'a>,
    index: usize,
    object: &'a Object,
    unit: Unit,
    /// The entry of each type but `void`.
    types: Vec<Option<UnitEntryId>>,
    /// The abstract entry of each function that has been inlined.
    inlined: FxHashMap<&'a str, UnitEntryId>,
}

impl<'a> UnitWriter<'a> {
    fn new(image: &'a Image<'a>, index: usize) -> Self {
        let object = image.program.objects[index];
        let directory = line_string(directory_of(object));
        let lines =
            LineProgram::new(ENCODING, LineEncoding::default(), directory, None, line_string(object.name()), None);
        let unit = Unit::new(ENCODING, lines);
        UnitWriter { image, index, object, unit, types: Vec::new(), inlined: FxHashMap::default() }
    }

    fn write(mut self, functions: &[&Function<'a>]) -> Unit {
        let root = self.unit.root();
        self.set(root, gimli::DW_AT_name, text(self.object.name()));
        self.set(root, gimli::DW_AT_comp_dir, text(directory_of(self.object)));
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
        // Lists of ranges and of locations count from this.
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        self.set_ranges(root, functions.iter().map(|function| (function.address, function.section.size)));
        self.add_types();
        self.add_globals();
        for function in functions {
            self.add_function(function);
            self.add_lines(function);
        }
        self.unit
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    fn add(&mut self, parent: UnitEntryId, tag: DwTag, name: Option<&str>) -> UnitEntryId {
        let entry = self.unit.add(parent, tag);
        name.into_iter().for_each(|name| self.set(entry, gimli::DW_AT_name, text(name)));
        entry
    }

    /// Gives an entry the code at these addresses and of these lengths.
    fn set_ranges(&mut self, entry: UnitEntryId, ranges: impl Iterator<Item = (u64, u64)>) {
        let range = |(start, length)| Range::StartLength { begin: Address::Constant(start), length };
        let ranges: Vec<_> = ranges.filter(|&(_, length)| length > 0).map(range).collect();
        if !ranges.is_empty() {
            let list = self.unit.ranges.add(RangeList(ranges));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    fn file(&mut self, index: u32) -> FileId {
        let size = self.object.debug.file_sizes.get(index as usize).copied().unwrap_or(0);
        let program = &mut self.unit.line_program;
        let name = line_string(&self.object.files[index as usize]);
        program.add_file(name, program.default_directory(), Some(FileInfo { size, ..FileInfo::default() }))
    }

    fn add_lines(&mut self, function: &Function) {
        let mut rows = function.section.lines.clone();
        if rows.is_empty() {
            return;
        }
        let prologue_end = function.section.debug.prologue_end;
        if let Some(offset) = prologue_end
            && let Err(next @ 1..) = rows.binary_search_by_key(&offset, |row| row.0)
        {
            rows.insert(next, (offset, rows[next - 1].1));
        }
        self.unit.line_program.begin_sequence(Some(Address::Constant(function.address)));
        for run in rows.chunk_by(|(_, a), (_, b)| a.file == b.file) {
            let file = self.file(run[0].1.file);
            let program = &mut self.unit.line_program;
            program.row().file = file;
            for &(offset, loc) in run {
                program.row().address_offset = offset.into();
                program.row().line = loc.line.into();
                program.row().prologue_end = prologue_end == Some(offset);
                program.generate_row();
            }
        }
        self.unit.line_program.end_sequence(function.section.size);
    }
}

fn directory_of(object: &Object) -> &str {
    if object.debug.directory.is_empty() { "." } else { &object.debug.directory }
}

fn text(text: &str) -> AttributeValue {
    AttributeValue::String(c_string(text).to_vec())
}

/// An empty name, which `#line` can give, would end the table of files.
fn line_string(name: &str) -> LineString {
    LineString::String(match c_string(name) {
        [] => b"?".to_vec(),
        name => name.to_vec(),
    })
}

fn frames(functions: &[Function]) -> FrameTable {
    let mut common = CommonInformationEntry::new(ENCODING, INSTRUCTION_SIZE, SAVE_UNIT, RiscV::RA);
    common.add_instruction(CallFrameInstruction::Cfa(RiscV::SP, 0));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for entry in functions.iter().filter_map(frame) {
        table.add_fde(common, entry);
    }
    table
}

/// Gives nothing for a frame of 2 GiB or more, which gimli cannot describe.
fn frame(function: &Function) -> Option<FrameDescriptionEntry> {
    let size = function.section.size.try_into().ok()?;
    let mut entry = FrameDescriptionEntry::new(Address::Constant(function.address), size);
    let named = |number: u8| Register(number.into());
    for &(start, rule) in &function.section.unwind {
        let instruction = match rule {
            UnwindRule::FrameAddress { base, offset } => {
                CallFrameInstruction::Cfa(named(base), offset.try_into().ok()?)
            }
            UnwindRule::Saved { register, depth } => {
                CallFrameInstruction::Offset(named(register), -i32::try_from(depth).ok()?)
            }
            UnwindRule::Restored { register } => CallFrameInstruction::Restore(named(register)),
        };
        entry.add_instruction(start, instruction);
    }
    Some(entry)
}
