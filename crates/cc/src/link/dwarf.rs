//! The DWARF 4 that fault reports and debuggers need: line tables, function ranges and call frame rules.

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, DebuggingInformationEntry, DwarfUnit,
    EndianVec, Error, FrameDescriptionEntry, FrameTable, LineProgram, LineString, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, Register, RiscV};

use super::c_string;
use crate::object::{Section, UnwindRule};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
const INSTRUCTION_SIZE: u8 = 4;
/// Saved registers lie at multiples of this from the frame address.
const SAVE_UNIT: i8 = -8;

/// A function in its final place.
pub struct Function<'a> {
    pub name: &'a str,
    pub address: u64,
    pub section: &'a Section,
    /// The file names of its object.
    pub files: &'a [String],
}

/// The debugging sections, by name, for functions in order of address.
pub fn sections(functions: &[Function]) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    unit(functions).write(&mut sections)?;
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

/// One compilation unit with an entry for each function.
fn unit(functions: &[Function]) -> DwarfUnit {
    let mut dwarf = DwarfUnit::new(ENCODING);
    let unit = &mut dwarf.unit;
    let (Some(first), Some(last)) = (functions.first(), functions.last()) else { return dwarf };
    let root = unit.root();
    describe(unit.get_mut(root), &first.files[0], first.address, last.address + last.section.size - first.address);
    unit.get_mut(root).set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
    unit.line_program =
        LineProgram::new(ENCODING, LineEncoding::default(), file_name("."), None, file_name(&first.files[0]), None);
    for function in functions {
        let entry = unit.add(root, gimli::DW_TAG_subprogram);
        describe(unit.get_mut(entry), function.name, function.address, function.section.size);
        add_lines(&mut unit.line_program, function);
    }
    dwarf
}

fn describe(entry: &mut DebuggingInformationEntry, name: &str, address: u64, size: u64) {
    entry.set(gimli::DW_AT_name, AttributeValue::String(c_string(name).to_vec()));
    entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(address)));
    entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(size));
}

/// An empty name, which `#line` can give, would end the table of files.
fn file_name(name: &str) -> LineString {
    LineString::String(match c_string(name) {
        [] => b"?".to_vec(),
        name => name.to_vec(),
    })
}

fn add_lines(program: &mut LineProgram, function: &Function) {
    if function.section.lines.is_empty() {
        return;
    }
    program.begin_sequence(Some(Address::Constant(function.address)));
    for run in function.section.lines.chunk_by(|(_, a), (_, b)| a.file == b.file) {
        let name = file_name(&function.files[run[0].1.file as usize]);
        program.row().file = program.add_file(name, program.default_directory(), None);
        for &(offset, loc) in run {
            program.row().address_offset = offset.into();
            program.row().line = loc.line.into();
            program.generate_row();
        }
    }
    program.end_sequence(function.section.size);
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
