//! Gives every section an address.
//!
//! An image is two segments. The first holds the headers, the loader's tables, code, constants and `__cap_relocs`. The
//! second holds all that start-up code or the loader writes to: the capability table, constants that contain pointers,
//! and variables. Each group follows the part that it is most like.

use std::ops::Range;

use capsweep_isa::{Operand, Target};
use rustc_hash::FxHashMap;

use super::dynamic::{self, Names};
use super::relocate::{CAP_RELOC_SIZE, Cells, STUB_SIZE, VENEER_SIZE};
use super::resolve::{Area, Program, Referent, SectionId};
use crate::Error;
use crate::object::{Relocation, RelocationKind, Section, SectionKind, Stage};
use crate::syntax::types::CAP_SIZE;

pub const PAGE_SIZE: u64 = 4096;
/// Room for the ELF header and the program headers.
const STATIC_HEADERS_SIZE: u64 = 256;
const DYNAMIC_HEADERS_SIZE: u64 = 512;
/// What is stored in the file must be within reach of `auipcc`; zeroed variables may lie beyond.
const MAX_FILE_SIZE: u64 = 1 << 30;
/// The end of user memory under Sv48.
const USER_ADDRESS_LIMIT: u64 = 1 << 47;
const MAX_IMAGE_SIZE: u64 = 1 << 36;

/// The parts of an image, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Interpreter,
    Symbols,
    Hash,
    Names,
    DataRelocations,
    CallRelocations,
    Text,
    /// For each function that the loader finds, a jump through its entry in the table.
    Stubs,
    Constants,
    Relocations,
    Table,
    Constructors,
    Destructors,
    Dynamic,
    /// Constants that contain pointers. Another image's pointer to one must not permit stores, so they are kept apart.
    RelocatedConstants,
    ThreadData,
    Data,
    Zeroed,
}

impl Part {
    const COUNT: usize = Part::Zeroed as usize + 1;

    /// The parts that a program has.
    pub fn all(program: &Program) -> &'static [Part] {
        use Part::*;
        #[rustfmt::skip]
        const DYNAMIC: [Part; Part::COUNT] = [
            Interpreter, Symbols, Hash, Names, DataRelocations, CallRelocations, Text, Stubs, Constants, Relocations,
            Table, Constructors, Destructors, Dynamic, RelocatedConstants, ThreadData, Data, Zeroed,
        ];
        match program.is_dynamic {
            true if program.is_library() => &DYNAMIC[Symbols as usize..],
            true => &DYNAMIC,
            false => &[Text, Constants, Relocations, Table, Constructors, Destructors, ThreadData, Data, Zeroed],
        }
    }

    pub fn of(section: &Section) -> Part {
        match section.kind {
            SectionKind::Code => Part::Text,
            SectionKind::ThreadLocal => Part::ThreadData,
            SectionKind::Constant if section.relocations.is_empty() => Part::Constants,
            _ if section.bytes.is_empty() => Part::Zeroed,
            _ => Part::Data,
        }
    }
}

pub struct Image<'a> {
    pub program: &'a Program<'a>,
    pub target: Target,
    pub base: u64,
    /// The contents from `base` up to the zeroed variables.
    pub bytes: Vec<u8>,
    parts: [Range<u64>; Part::COUNT],
    /// From the start of each group's first member to the end of its last.
    pub groups: Vec<Range<u64>>,
    /// The end of all but the zeroed variables.
    stored_end: u64,
    /// The most that anything in it is aligned to.
    pub align: u64,
    pub thread_data_align: u64,
    pub addresses: FxHashMap<SectionId, u64>,
    /// For each function, the referents of its calls that are too far for `cjal`. A jump to each follows the function.
    veneers: FxHashMap<SectionId, Vec<Referent>>,
    pub cells: Cells,
    pub names: Names,
}

/// The size and alignment that a section takes. Even an empty object needs an address of its own.
fn extent(section: &Section) -> (u64, u64) {
    if section.kind == SectionKind::Code {
        (section.size, section.align)
    } else {
        Section::representable(section.size.max(1), section.align)
    }
}

impl<'a> Image<'a> {
    /// A library starts at address 0, whatever `base` is, since the loader moves it.
    pub fn build(program: &'a Program<'a>, target: Target, base: u64) -> Result<Image<'a>, Error> {
        if base == 0 || !base.is_multiple_of(PAGE_SIZE) || base >= USER_ADDRESS_LIMIT {
            return Err(Error::Link(format!("the base address {base:#x} is not that of a page of user memory")));
        }
        let mut image = Image {
            program,
            target,
            base: if program.is_library() { 0 } else { base },
            bytes: Vec::new(),
            parts: Default::default(),
            groups: vec![0..0; program.groups.len()],
            stored_end: 0,
            align: PAGE_SIZE,
            thread_data_align: CAP_SIZE,
            addresses: FxHashMap::default(),
            veneers: FxHashMap::default(),
            cells: Cells::default(),
            names: Names::of(program),
        };
        image.cells = image.count_cells();
        image.lay_out()?;
        while image.add_veneers() {
            image.lay_out()?;
        }
        image.bytes = vec![0; (image.stored_end - image.base) as usize];
        for &id in program.sections.iter().filter(|&&id| !program.section(id).bytes.is_empty()) {
            image.write(image.addresses[&id], &program.section(id).bytes);
        }
        image.relocate()?;
        if program.is_dynamic {
            dynamic::write_tables(&mut image);
        }
        Ok(image)
    }

    /// The part that a section goes into, unless it belongs to a group.
    pub fn part_of(&self, section: &Section) -> Part {
        match Part::of(section) {
            Part::Data if self.program.is_dynamic && section.kind == SectionKind::Constant => Part::RelocatedConstants,
            part => part,
        }
    }

    pub fn part(&self, part: Part) -> Range<u64> {
        self.parts[part as usize].clone()
    }

    pub fn references(&self) -> impl Iterator<Item = (SectionId, Relocation, Referent)> + use<'a> {
        let program = self.program;
        program.sections.iter().flat_map(move |&id| {
            program.section(id).relocations.iter().map(move |&relocation| {
                (id, relocation, program.referent(id.object, relocation.symbol).unwrap_or(Referent::Null))
            })
        })
    }

    pub fn hooks(&self, part: Part) -> impl Iterator<Item = Referent> + use<'a> {
        self.program
            .hooks
            .iter()
            .filter(move |(hook, _)| (hook.stage == Stage::Exit) == (part == Part::Destructors))
            .map(|hook| hook.1)
    }

    fn lay_out(&mut self) -> Result<(), Error> {
        let program = self.program;
        let mut end = self.base + if program.is_dynamic { DYNAMIC_HEADERS_SIZE } else { STATIC_HEADERS_SIZE };
        for &part in Part::all(program) {
            let sections = program.sections.iter().map(|&id| (id, program.section(id)));
            let members = sections.filter(|(_, section)| section.group.is_none() && self.part_of(section) == part);
            let members: Vec<_> = members.collect();
            let own_size = match part {
                Part::Relocations => self.cells.own_capability_count * CAP_RELOC_SIZE,
                Part::Table => self.cells.table_size(),
                Part::Stubs => self.cells.stub_count() * STUB_SIZE,
                Part::Constructors | Part::Destructors => self.hooks(part).count() as u64 * CAP_SIZE,
                _ => dynamic::size(self, part),
            };
            let align = match part {
                Part::Table => PAGE_SIZE,
                Part::ThreadData => {
                    self.thread_data_align =
                        members.iter().map(|(_, section)| extent(section).1).fold(CAP_SIZE, u64::max);
                    self.thread_data_align
                }
                _ => Section::representable(own_size, CAP_SIZE).1,
            };
            let start = end.next_multiple_of(align);
            end = start + own_size;
            for (id, section) in members {
                end = self.place(id, extent(section), end, part)?;
            }
            self.parts[part as usize] = start..end;
            for group in (0..program.groups.len()).filter(|&group| program.groups[group].part == part) {
                end = self.lay_out_group(group, end)?;
            }
            if part == Part::Data {
                self.stored_end = end;
            }
        }
        Ok(())
    }

    /// Programs walk a group as an array, so it is padded for exact bounds as a whole, and its members are not.
    fn lay_out_group(&mut self, index: usize, from: u64) -> Result<u64, Error> {
        let program = self.program;
        let group = &program.groups[index];
        let mut size = 0u64;
        let mut align = 1;
        for &id in &group.members {
            let section = program.section(id);
            size = size.next_multiple_of(section.align) + section.size + self.veneers_size(id);
            align = align.max(section.align);
        }
        let (padded_size, align) = Section::representable(size.max(1), align);
        self.align = self.align.max(align);
        let start = from.next_multiple_of(align);
        let mut end = start;
        for &id in &group.members {
            let section = program.section(id);
            end = self.place(id, (section.size, section.align), end, group.part)?;
        }
        self.groups[index] = start..end;
        Ok(start + padded_size)
    }

    /// Puts a section at the first suitable address after `from`, and gives its end.
    fn place(&mut self, id: SectionId, (size, align): (u64, u64), from: u64, part: Part) -> Result<u64, Error> {
        let address = from.next_multiple_of(align);
        self.align = self.align.max(align);
        self.addresses.insert(id, address);
        let end = address + size + self.veneers_size(id);
        let limit = if part == Part::Zeroed { MAX_IMAGE_SIZE } else { MAX_FILE_SIZE };
        if end - self.base > limit {
            let file = self.program.objects[id.object].name();
            return Err(Error::Link(format!("the data of {file} make the program too large")));
        }
        Ok(end)
    }

    fn veneers_size(&self, id: SectionId) -> u64 {
        self.veneers.get(&id).map_or(0, |veneers| veneers.len() as u64 * VENEER_SIZE)
    }

    /// Returns whether any more were needed.
    fn add_veneers(&mut self) -> bool {
        let mut added = false;
        for (id, relocation, referent) in self
            .references()
            .filter(|reference| reference.1.kind == RelocationKind::Call && reference.2 != Referent::Null)
        {
            let distance =
                self.call_target(referent) as i64 - (self.addresses[&id] + u64::from(relocation.offset)) as i64;
            if !Operand::Far.holds(distance) && self.veneer(id, referent).is_none() {
                self.veneers.entry(id).or_default().push(referent);
                added = true;
            }
        }
        added
    }

    pub fn veneer(&self, id: SectionId, referent: Referent) -> Option<u64> {
        let index = self.veneers.get(&id)?.iter().position(|&known| known == referent)?;
        Some(self.addresses[&id] + self.program.section(id).size + index as u64 * VENEER_SIZE)
    }

    fn area(&self, area: Area) -> Range<u64> {
        match area {
            Area::Image => self.base..self.part(Part::Zeroed).end,
            Area::Relocations => self.part(Part::Relocations),
            Area::Constructors => self.part(Part::Constructors),
            Area::Destructors => self.part(Part::Destructors),
            Area::Group(group) => self.groups[group].clone(),
        }
    }

    pub fn bounds(&self, referent: Referent) -> Range<u64> {
        let whole_group = |group: usize| {
            let Range { start, end } = self.groups[group];
            start..end.max(start + 1)
        };
        match referent {
            Referent::Null | Referent::Dynamic(_) => 0..0,
            Referent::Section(id, _) => {
                let start = self.addresses[&id];
                let section = self.program.section(id);
                match self.program.group_of(id) {
                    None => start..start + extent(section).0,
                    // An empty member can only be meant to mark a place among the others.
                    Some(group) if section.size == 0 => whole_group(group),
                    Some(_) => start..start + section.size,
                }
            }
            Referent::Start(Area::Group(group)) | Referent::End(Area::Group(group)) => whole_group(group),
            Referent::Start(area) | Referent::End(area) => self.area(area),
        }
    }

    pub fn address(&self, referent: Referent) -> u64 {
        match referent {
            Referent::Null | Referent::Dynamic(_) => 0,
            Referent::Section(id, offset) => self.addresses[&id] + u64::from(offset),
            Referent::Start(area) => self.area(area).start,
            Referent::End(area) => self.area(area).end,
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.base) as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}
