//! Completes the references between sections, or leaves them to start-up code or to the loader.

use capsweep_elf::SymbolKind;
use capsweep_isa::{Opcode, Operand, low_part};
use object::elf;
use rustc_hash::FxHashMap;

use super::image::{Image, Part};
use super::resolve::{Area, Referent, SectionId};
use crate::Error;
use crate::object::{Relocation, RelocationKind, SectionKind};
use crate::register::Reg;
use crate::syntax::types::CAP_SIZE;
use crate::template;

pub const CAP_RELOC_SIZE: u64 = 40;
const INSTRUCTION_SIZE: u64 = 4;
pub const VENEER_SIZE: u64 = 2 * INSTRUCTION_SIZE;
pub const STUB_SIZE: u64 = 3 * INSTRUCTION_SIZE;
const FUNCTION_FLAG: u64 = 1 << 63;
const CONSTANT_FLAG: u64 = 1 << 62;
const R_RISCV_CHERI_CAPABILITY: u32 = 193;
const R_RISCV_CHERI_SIZE: u32 = 195;

/// What a place in the capability table or in data is to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Pointer(Referent),
    /// A pointer that only a stub uses.
    Callee(Referent),
    Address(Referent),
    ThreadOffset(Referent),
    Size(Referent),
}

/// Who completes a cell.
enum Filler {
    Linker,
    /// An entry of `__cap_relocs`.
    OwnCapability,
    /// A dynamic relocation of this type.
    Loader(u32),
}

/// A relocation for the loader.
pub struct Deferred {
    pub location: u64,
    pub kind: u32,
    /// An index into the program's dynamic symbols.
    pub symbol: Option<usize>,
    pub addend: i64,
}

/// The capability table, and what is left to be done when the image starts.
#[derive(Default)]
pub struct Cells {
    table: Vec<Cell>,
    table_indices: FxHashMap<Cell, u64>,
    stub_indices: FxHashMap<Referent, u64>,
    pub own_capability_count: u64,
    own_capabilities_written: u64,
    /// How many relocations the loader gets, besides the one for each stub.
    pub deferred_data_count: u64,
    pub deferred: Vec<Deferred>,
}

impl Cells {
    pub fn table_size(&self) -> u64 {
        self.table.len() as u64 * CAP_SIZE
    }

    pub fn stub_count(&self) -> u64 {
        self.stub_indices.len() as u64
    }

    pub fn has_thread_offsets(&self) -> bool {
        self.table.iter().any(|cell| matches!(cell, Cell::ThreadOffset(_)))
    }

    fn count(&mut self, filler: Filler) {
        match filler {
            Filler::Linker | Filler::Loader(elf::R_RISCV_JUMP_SLOT) => {}
            Filler::OwnCapability => self.own_capability_count += 1,
            Filler::Loader(_) => self.deferred_data_count += 1,
        }
    }
}

impl Image<'_> {
    /// The entry of the table that code goes through, if it cannot reach the referent by itself.
    fn table_cell(&self, kind: RelocationKind, referent: Referent) -> Option<Cell> {
        let is_dynamic = matches!(referent, Referent::Dynamic(_));
        match kind {
            RelocationKind::CapabilityTable => Some(Cell::Pointer(referent)),
            RelocationKind::Call if is_dynamic => Some(Cell::Callee(referent)),
            // Only the loader knows where a library's block lies.
            RelocationKind::ThreadOffset if is_dynamic || self.program.is_library() => {
                Some(Cell::ThreadOffset(referent))
            }
            RelocationKind::Size if is_dynamic => Some(Cell::Size(referent)),
            _ => None,
        }
    }

    fn filler(&self, cell: Cell) -> Filler {
        match cell {
            Cell::Pointer(Referent::Null) | Cell::Address(Referent::Null) => Filler::Linker,
            Cell::Pointer(Referent::Dynamic(_)) => Filler::Loader(R_RISCV_CHERI_CAPABILITY),
            Cell::Pointer(_) => Filler::OwnCapability,
            Cell::Callee(_) => Filler::Loader(elf::R_RISCV_JUMP_SLOT),
            Cell::Address(Referent::Dynamic(_)) => Filler::Loader(elf::R_RISCV_64),
            Cell::Address(_) if self.program.is_library() => Filler::Loader(elf::R_RISCV_RELATIVE),
            Cell::Address(_) => Filler::Linker,
            Cell::ThreadOffset(_) => Filler::Loader(elf::R_RISCV_TLS_TPREL64),
            Cell::Size(_) => Filler::Loader(R_RISCV_CHERI_SIZE),
        }
    }

    /// Works out the table, and the sizes of the lists of relocations, which the layout needs.
    pub fn count_cells(&self) -> Cells {
        let mut cells = Cells::default();
        self.program.hooks.iter().for_each(|&(_, function)| cells.count(self.filler(Cell::Pointer(function))));
        for (_, relocation, referent) in self.references() {
            if let Some(cell) = data_cell(relocation.kind, referent) {
                cells.count(self.filler(cell));
            } else if let Some(cell) = self.table_cell(relocation.kind, referent)
                && !cells.table_indices.contains_key(&cell)
            {
                cells.table_indices.insert(cell, cells.table.len() as u64);
                cells.table.push(cell);
                cells.count(self.filler(cell));
                if matches!(cell, Cell::Callee(_)) {
                    cells.stub_indices.insert(referent, cells.stub_count());
                }
            }
        }
        cells
    }

    /// Where a call of the referent goes first.
    pub fn call_target(&self, referent: Referent) -> u64 {
        match self.cells.stub_indices.get(&referent) {
            Some(index) => self.part(Part::Stubs).start + index * STUB_SIZE,
            None => self.address(referent),
        }
    }

    pub fn relocate(&mut self) -> Result<(), Error> {
        for part in [Part::Table, Part::Constructors, Part::Destructors] {
            let cells = if part == Part::Table {
                self.cells.table.clone()
            } else {
                self.hooks(part).map(Cell::Pointer).collect()
            };
            for (location, cell) in self.part(part).step_by(CAP_SIZE as usize).zip(cells) {
                self.fill(location, cell, 0);
                if let Cell::Callee(referent) = cell {
                    let too_far = || Error::Link("the capability table is too far away".to_owned());
                    self.write_stub(self.call_target(referent), location).ok_or_else(too_far)?;
                }
            }
        }
        for (id, relocation, referent) in self.references() {
            let name = self.program.name(id.object, relocation.symbol);
            let user = self.program.objects[id.object].name();
            let refuse = |problem| Error::Link(format!("'{name}', used in {user}, {problem}"));
            if relocation.kind.is_thread_local() != self.is_thread_local(referent) {
                return Err(refuse("is declared thread-local in some places but not in all"));
            }
            self.apply(id, relocation, referent).ok_or_else(|| refuse("is too far away"))?;
        }
        Ok(())
    }

    fn is_thread_local(&self, referent: Referent) -> bool {
        match referent {
            Referent::Dynamic(index) => self.program.dynamic.all[index].kind == SymbolKind::ThreadLocal,
            _ => self.kind(referent) == Some(SectionKind::ThreadLocal),
        }
    }

    fn kind(&self, referent: Referent) -> Option<SectionKind> {
        if let Referent::Section(id, _) = referent { Some(self.program.section(id).kind) } else { None }
    }

    /// The offset of a thread-local variable in the image's block.
    pub fn thread_offset(&self, referent: Referent) -> u64 {
        self.address(referent).wrapping_sub(self.part(Part::ThreadData).start)
    }

    fn fill(&mut self, location: u64, cell: Cell, addend: i64) {
        let (Cell::Pointer(referent)
        | Cell::Callee(referent)
        | Cell::Address(referent)
        | Cell::ThreadOffset(referent)
        | Cell::Size(referent)) = cell;
        let known =
            if matches!(cell, Cell::ThreadOffset(_)) { self.thread_offset(referent) } else { self.address(referent) };
        let known = known.wrapping_add_signed(addend);
        match (self.filler(cell), referent) {
            (Filler::Linker, _) => self.write(location, &known.to_le_bytes()),
            (Filler::OwnCapability, _) => self.own_capability(location, referent, addend),
            (Filler::Loader(kind), Referent::Dynamic(index)) => {
                self.cells.deferred.push(Deferred { location, kind, symbol: Some(index), addend });
            }
            (Filler::Loader(kind), _) => {
                self.cells.deferred.push(Deferred { location, kind, symbol: None, addend: known.cast_signed() });
            }
        }
    }

    fn is_writable_group(&self, referent: Referent) -> bool {
        let (Referent::Start(Area::Group(group)) | Referent::End(Area::Group(group))) = referent else { return false };
        self.program.groups[group].is_writable
    }

    /// Has a capability to `referent` stored at `location` when the image starts.
    fn own_capability(&mut self, location: u64, referent: Referent, addend: i64) {
        let bounds = self.bounds(referent);
        let flags = match self.kind(referent) {
            Some(SectionKind::Code) => FUNCTION_FLAG,
            Some(SectionKind::Variable) => 0,
            _ if self.is_writable_group(referent) => 0,
            _ => CONSTANT_FLAG,
        };
        let offset = (self.address(referent) - bounds.start).wrapping_add_signed(addend);
        let entry = [location, bounds.start, offset, bounds.end - bounds.start, flags];
        let place = self.part(Part::Relocations).start + self.cells.own_capabilities_written * CAP_RELOC_SIZE;
        self.write(place, entry.map(u64::to_le_bytes).as_flattened());
        self.cells.own_capabilities_written += 1;
    }

    /// Fails if the referent is out of reach.
    fn apply(&mut self, id: SectionId, relocation: Relocation, referent: Referent) -> Option<()> {
        let place = self.addresses[&id] + u64::from(relocation.offset);
        let address = self.address(referent);
        let entry = self.table_cell(relocation.kind, referent);
        let entry = entry.map(|cell| self.part(Part::Table).start + self.cells.table_indices[&cell] * CAP_SIZE);
        match (relocation.kind, entry) {
            (RelocationKind::Call, _) => self.call(id, place, referent),
            (RelocationKind::CapabilityTable, _) => self.patch_pair(place, distance(place, entry?)),
            (RelocationKind::PccRelative, _) if matches!(referent, Referent::Dynamic(_)) => None,
            (RelocationKind::PccRelative, _) => self.patch_pair(place, distance(place, address)),
            (RelocationKind::ThreadOffset | RelocationKind::Size, Some(entry)) => self.load_instead(place, entry),
            (RelocationKind::ThreadOffset, None) => self.patch_pair(place, self.thread_offset(referent).cast_signed()),
            (RelocationKind::Size, None) => self.patch_pair(place, distance(address, self.bounds(referent).end)),
            (RelocationKind::Capability | RelocationKind::Address, _) => {
                data_cell(relocation.kind, referent).map(|cell| self.fill(place, cell, relocation.addend))
            }
        }
    }

    fn call(&mut self, id: SectionId, place: u64, referent: Referent) -> Option<()> {
        if referent == Referent::Null {
            return self.write_code(place, &[(Opcode::Jalr, Reg::RA, Reg::ZERO)]);
        }
        let target = self.call_target(referent);
        let veneer = self.veneer(id, referent);
        if let Some(veneer) = veneer {
            self.write_code(veneer, &[(Opcode::Auipc, Reg::T6, Reg::ZERO), (Opcode::Jalr, Reg::ZERO, Reg::T6)])?;
            self.patch_pair(veneer, distance(veneer, target))?;
        }
        self.patch(place, Operand::Far.immediate_bits(distance(place, veneer.unwrap_or(target)))?);
        Some(())
    }

    fn write_stub(&mut self, stub: u64, entry: u64) -> Option<()> {
        let jump = (Opcode::Jalr, Reg::ZERO, Reg::T6);
        self.write_code(stub, &[(Opcode::Auipc, Reg::T6, Reg::ZERO), (Opcode::Lc, Reg::T6, Reg::T6), jump])?;
        self.patch_pair(stub, distance(stub, entry))
    }

    /// Turns the two instructions that would make a constant into two that load it from the table.
    fn load_instead(&mut self, place: u64, entry: u64) -> Option<()> {
        const DESTINATION_SHIFT: u32 = 7;
        const REGISTER_MASK: u32 = 0x1f;
        let first = u32::from_le_bytes(*self.bytes[(place - self.base) as usize..].first_chunk()?);
        let register = Reg(first >> DESTINATION_SHIFT & REGISTER_MASK);
        self.write_code(place, &[(Opcode::Auipc, register, Reg::ZERO), (Opcode::Ld, register, register)])?;
        self.patch_pair(place, distance(place, entry))
    }

    /// Writes instructions, each from its opcode, destination and source.
    fn write_code(&mut self, start: u64, code: &[(Opcode, Reg, Reg)]) -> Option<()> {
        for (address, &(opcode, rd, rs1)) in (start..).step_by(INSTRUCTION_SIZE as usize).zip(code) {
            let instruction = template::fill(opcode, rd, rs1, Reg::ZERO).respelt_for(self.target);
            self.write(address, &instruction.encode(self.target).ok()?.to_le_bytes());
        }
        Some(())
    }

    fn patch(&mut self, address: u64, bits: u32) {
        let bytes = &mut self.bytes[(address - self.base) as usize..];
        bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, more)| *byte |= more);
    }

    /// Completes two instructions that hold the upper and lower parts of `value`.
    fn patch_pair(&mut self, address: u64, value: i64) -> Option<()> {
        let low = i64::from(low_part(value));
        self.patch(address, Operand::Upper.immediate_bits(value - low)?);
        self.patch(address + INSTRUCTION_SIZE, Operand::Imm.immediate_bits(low)?);
        Some(())
    }
}

/// The cell that a relocation in data is.
fn data_cell(kind: RelocationKind, referent: Referent) -> Option<Cell> {
    match kind {
        RelocationKind::Capability => Some(Cell::Pointer(referent)),
        RelocationKind::Address => Some(Cell::Address(referent)),
        _ => None,
    }
}

fn distance(origin: u64, destination: u64) -> i64 {
    destination.wrapping_sub(origin).cast_signed()
}
