//! Gives every section an address, and completes the references between them.
//!
//! An image is two segments. The first holds the headers, code, constants and `__cap_relocs`. The second holds all that
//! start-up code writes to: the capability table, constants that contain pointers, and variables. Each
//! group follows the part that it is most like.

use std::ops::Range;

use capsweep_isa::{Opcode, Operand, low_part};
use rustc_hash::FxHashMap;

use super::resolve::{Area, Program, Referent, SectionId};
use crate::Error;
use crate::object::{Relocation, RelocationKind, Section, SectionKind, Stage};
use crate::register::Reg;
use crate::syntax::types::CAP_SIZE;
use crate::template;

pub const PAGE_SIZE: u64 = 4096;
/// Room for the ELF header and the program headers.
const HEADERS_SIZE: u64 = 256;
const RELOCATION_SIZE: u64 = 40;
const INSTRUCTION_SIZE: u64 = 4;
const VENEER_SIZE: u64 = 2 * INSTRUCTION_SIZE;
const FUNCTION_FLAG: u64 = 1 << 63;
const CONSTANT_FLAG: u64 = 1 << 62;
/// What is stored in the file must be within reach of `auipcc`; zeroed variables may lie beyond.
const MAX_FILE_SIZE: u64 = 1 << 30;
/// The end of user memory under Sv48.
const USER_ADDRESS_LIMIT: u64 = 1 << 47;
const MAX_IMAGE_SIZE: u64 = 1 << 36;

/// The parts of an image, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Text,
    Constants,
    Relocations,
    Table,
    Constructors,
    Destructors,
    ThreadData,
    Data,
    Zeroed,
}

impl Part {
    pub const ALL: [Part; 9] = {
        use Part::*;
        [Text, Constants, Relocations, Table, Constructors, Destructors, ThreadData, Data, Zeroed]
    };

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
    program: &'a Program<'a>,
    pub base: u64,
    /// The contents from `base` up to the zeroed variables.
    pub bytes: Vec<u8>,
    parts: [Range<u64>; Part::ALL.len()],
    /// From the start of each group's first member to the end of its last.
    pub groups: Vec<Range<u64>>,
    /// The end of all but the zeroed variables.
    stored_end: u64,
    pub thread_data_align: u64,
    pub addresses: FxHashMap<SectionId, u64>,
    /// For each function, the referents of its calls that are too far for `cjal`. A jump to each follows the function.
    veneers: FxHashMap<SectionId, Vec<Referent>>,
    /// The index of each referent in the capability table.
    table: FxHashMap<Referent, u64>,
    /// How many entries of `__cap_relocs` have been written.
    capabilities_written: u64,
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
    pub fn build(program: &'a Program<'a>, base: u64) -> Result<Image<'a>, Error> {
        if base == 0 || !base.is_multiple_of(PAGE_SIZE) || base >= USER_ADDRESS_LIMIT {
            return Err(Error::Link(format!("the base address {base:#x} is not that of a page of user memory")));
        }
        let mut image = Image {
            program,
            base,
            bytes: Vec::new(),
            parts: Default::default(),
            groups: vec![0..0; program.groups.len()],
            stored_end: base,
            thread_data_align: CAP_SIZE,
            addresses: FxHashMap::default(),
            veneers: FxHashMap::default(),
            table: FxHashMap::default(),
            capabilities_written: 0,
        };
        let mut table = Vec::new();
        let mut capability_count = program.hooks.len() as u64;
        for (_, relocation, referent) in image.references() {
            match relocation.kind {
                RelocationKind::CapabilityTable if !image.table.contains_key(&referent) => {
                    image.table.insert(referent, table.len() as u64);
                    table.push(referent);
                }
                RelocationKind::Capability => {}
                _ => continue,
            }
            capability_count += u64::from(referent != Referent::Null);
        }
        image.lay_out(capability_count)?;
        while image.add_veneers() {
            image.lay_out(capability_count)?;
        }
        image.fill(&table)?;
        Ok(image)
    }

    pub fn part(&self, part: Part) -> Range<u64> {
        self.parts[part as usize].clone()
    }

    fn references(&self) -> impl Iterator<Item = (SectionId, Relocation, Referent)> + use<'a> {
        let program = self.program;
        program.sections.iter().flat_map(move |&id| {
            program.section(id).relocations.iter().map(move |&relocation| {
                (id, relocation, program.referent(id.object, relocation.symbol).unwrap_or(Referent::Null))
            })
        })
    }

    fn hooks(&self, part: Part) -> impl Iterator<Item = Referent> + use<'a> {
        self.program
            .hooks
            .iter()
            .filter(move |(hook, _)| (hook.stage == Stage::Exit) == (part == Part::Destructors))
            .map(|hook| hook.1)
    }

    fn lay_out(&mut self, capability_count: u64) -> Result<(), Error> {
        let program = self.program;
        let mut end = self.base + HEADERS_SIZE;
        for part in Part::ALL {
            let sections = program.sections.iter().map(|&id| (id, program.section(id)));
            let members = sections.filter(|(_, section)| section.group.is_none() && Part::of(section) == part);
            let own_size = match part {
                Part::Relocations => capability_count * RELOCATION_SIZE,
                Part::Table => self.table.len() as u64 * CAP_SIZE,
                Part::Constructors | Part::Destructors => self.hooks(part).count() as u64 * CAP_SIZE,
                _ => 0,
            };
            let align = match part {
                Part::Table => PAGE_SIZE,
                Part::ThreadData => {
                    self.thread_data_align =
                        members.clone().map(|(_, section)| extent(section).1).fold(CAP_SIZE, u64::max);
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
            let distance = self.address(referent) as i64 - (self.addresses[&id] + u64::from(relocation.offset)) as i64;
            if !Operand::Far.holds(distance) && self.veneer(id, referent).is_none() {
                self.veneers.entry(id).or_default().push(referent);
                added = true;
            }
        }
        added
    }

    fn veneer(&self, id: SectionId, referent: Referent) -> Option<u64> {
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

    fn bounds(&self, referent: Referent) -> Range<u64> {
        let whole_group = |group: usize| {
            let Range { start, end } = self.groups[group];
            start..end.max(start + 1)
        };
        match referent {
            Referent::Null => 0..0,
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
            Referent::Null => 0,
            Referent::Section(id, offset) => self.addresses[&id] + u64::from(offset),
            Referent::Start(area) => self.area(area).start,
            Referent::End(area) => self.area(area).end,
        }
    }

    fn is_writable_group(&self, referent: Referent) -> bool {
        let (Referent::Start(Area::Group(group)) | Referent::End(Area::Group(group))) = referent else { return false };
        self.program.groups[group].is_writable
    }

    fn kind(&self, referent: Referent) -> Option<SectionKind> {
        if let Referent::Section(id, _) = referent { Some(self.program.section(id).kind) } else { None }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.base) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn patch(&mut self, address: u64, bits: u32) {
        self.bytes[(address - self.base) as usize..]
            .iter_mut()
            .zip(bits.to_le_bytes())
            .for_each(|(byte, more)| *byte |= more);
    }

    /// Completes two instructions that hold the upper and lower parts of `value`.
    fn patch_pair(&mut self, address: u64, value: i64) -> Option<()> {
        let low = i64::from(low_part(value));
        self.patch(address, Operand::Upper.immediate_bits(value - low)?);
        self.patch(address + INSTRUCTION_SIZE, Operand::Imm.immediate_bits(low)?);
        Some(())
    }

    /// Has start-up code store a capability to `referent` at `location`.
    fn capability(&mut self, location: u64, referent: Referent, addend: i64) {
        if referent == Referent::Null {
            return self.write(location, &addend.to_le_bytes());
        }
        let bounds = self.bounds(referent);
        let flags = match self.kind(referent) {
            Some(SectionKind::Code) => FUNCTION_FLAG,
            Some(SectionKind::Variable) => 0,
            _ if self.is_writable_group(referent) => 0,
            _ => CONSTANT_FLAG,
        };
        let entry = [
            location,
            bounds.start,
            (self.address(referent) - bounds.start).wrapping_add_signed(addend),
            bounds.end - bounds.start,
            flags,
        ];
        self.write(
            self.part(Part::Relocations).start + self.capabilities_written * RELOCATION_SIZE,
            entry.map(u64::to_le_bytes).as_flattened(),
        );
        self.capabilities_written += 1;
    }

    fn fill(&mut self, table: &[Referent]) -> Result<(), Error> {
        self.bytes = vec![0; (self.stored_end - self.base) as usize];
        for &id in self.program.sections.iter().filter(|&&id| !self.program.section(id).bytes.is_empty()) {
            self.write(self.addresses[&id], &self.program.section(id).bytes);
        }
        for part in [Part::Table, Part::Constructors, Part::Destructors] {
            let referents = if part == Part::Table { table.to_vec() } else { self.hooks(part).collect() };
            self.part(part)
                .step_by(CAP_SIZE as usize)
                .zip(referents)
                .for_each(|(location, referent)| self.capability(location, referent, 0));
        }
        for (id, relocation, referent) in self.references() {
            let object = self.program.objects[id.object];
            let refuse = |problem| {
                Error::Link(format!(
                    "'{}', used in {}, {problem}",
                    object.symbols[relocation.symbol.index()].name,
                    object.name()
                ))
            };
            let wants_thread_local = matches!(relocation.kind, RelocationKind::ThreadOffset | RelocationKind::Size);
            if wants_thread_local != (self.kind(referent) == Some(SectionKind::ThreadLocal)) {
                return Err(refuse("is declared thread-local in some places but not in all"));
            }
            self.apply(id, relocation, referent).ok_or_else(|| refuse("is too far away"))?;
        }
        Ok(())
    }

    /// Fails if the referent is out of reach.
    fn apply(&mut self, id: SectionId, relocation: Relocation, referent: Referent) -> Option<()> {
        let place = self.addresses[&id] + u64::from(relocation.offset);
        let address = self.address(referent);
        let target = self.program.objects[id.object].target;
        let encode = |opcode: Opcode, rd, rs1| template::fill(opcode, rd, rs1, Reg::ZERO).encode(target).ok();
        let from = |origin: u64, destination: u64| destination as i64 - origin as i64;
        match relocation.kind {
            RelocationKind::Call if referent == Referent::Null => {
                self.write(place, &encode(Opcode::Jalr, Reg::RA, Reg::ZERO)?.to_le_bytes())
            }
            RelocationKind::Call => {
                let veneer = self.veneer(id, referent);
                if let Some(veneer) = veneer {
                    self.patch(veneer, encode(Opcode::Auipc, Reg::T6, Reg::ZERO)?);
                    self.patch(veneer + INSTRUCTION_SIZE, encode(Opcode::Jalr, Reg::ZERO, Reg::T6)?);
                    self.patch_pair(veneer, from(veneer, address))?;
                }
                self.patch(place, Operand::Far.immediate_bits(from(place, veneer.unwrap_or(address)))?);
            }
            RelocationKind::CapabilityTable => {
                self.patch_pair(place, from(place, self.part(Part::Table).start + self.table[&referent] * CAP_SIZE))?
            }
            RelocationKind::PccRelative => self.patch_pair(place, from(place, address))?,
            RelocationKind::ThreadOffset => self.patch_pair(place, from(self.part(Part::ThreadData).start, address))?,
            RelocationKind::Size => self.patch_pair(place, from(address, self.bounds(referent).end))?,
            RelocationKind::Capability => self.capability(place, referent, relocation.addend),
            RelocationKind::Address => self.write(place, &address.wrapping_add_signed(relocation.addend).to_le_bytes()),
        }
        Some(())
    }
}
