//! The tables that the loader reads, as CHERI LLVM's linker writes them.

use std::ops::Range;

use capsweep_elf::SymbolKind;
use object::{LittleEndian as LE, U16, U32, U64, elf};

use super::exports::DynamicSymbol;
use super::image::{Image, Part};
use super::relocate::Deferred;
use super::resolve::{Program, Referent};
use super::{C_LIBRARY_NAME, c_string};
use crate::object::Stage;
use crate::syntax::types::CAP_SIZE;

const INTERPRETER: &[u8] = b"/libexec/ld-elf.so.1\0";
pub const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<LE>>() as u64;
pub const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<LE>>() as u64;
pub const ENTRY_SIZE: u64 = size_of::<elf::Dyn64<LE>>() as u64;
pub const HASH_WORD_SIZE: u64 = size_of::<u32>() as u64;
const DT_RISCV_CHERI_CAP_RELOCS: u32 = 0x7000_c000;
const DT_RISCV_CHERI_CAP_RELOCS_SIZE: u32 = 0x7000_c001;

/// The string table. No two names share bytes, since CMake edits the run path in place when it installs.
#[derive(Default)]
pub struct Names {
    bytes: Vec<u8>,
    /// The offset of each dynamic symbol's name.
    symbols: Vec<u32>,
    /// The entries of the dynamic section whose values are names.
    entries: Vec<(u32, u64)>,
}

impl Names {
    pub fn of(program: &Program) -> Self {
        let mut bytes = vec![0];
        let mut add = |name: &str| {
            let offset = bytes.len() as u32;
            bytes.extend([c_string(name), &[0]].concat());
            offset
        };
        let symbols = program.dynamic.all.iter().map(|symbol| add(symbol.name)).collect();
        let settings = program.settings;
        let needed = program.libraries.iter().map(|library| library.name.as_str());
        let needed = needed.chain(program.has_c_library.then_some(C_LIBRARY_NAME));
        let soname = settings.soname.as_deref().filter(|_| program.is_library());
        let run_path = settings.run_path.join(":");
        let run_path_tag = if settings.is_run_path_inherited { elf::DT_RPATH } else { elf::DT_RUNPATH };
        let entries = needed
            .map(|name| (elf::DT_NEEDED, name))
            .chain(soname.map(|name| (elf::DT_SONAME, name)))
            .chain((!run_path.is_empty()).then_some((run_path_tag, run_path.as_str())))
            .map(|(tag, name)| (tag, add(name).into()))
            .collect();
        Self { bytes, symbols, entries }
    }
}

/// The size of a part, if it is one of the loader's tables. It does not depend on the layout.
pub fn size(image: &Image, part: Part) -> u64 {
    match part {
        Part::Interpreter => INTERPRETER.len() as u64,
        Part::Symbols => (1 + image.program.dynamic.all.len() as u64) * SYMBOL_SIZE,
        Part::Hash => hash_table(image.program).len() as u64 * HASH_WORD_SIZE,
        Part::Names => image.names.bytes.len() as u64,
        Part::DataRelocations => image.cells.deferred_data_count * RELOCATION_SIZE,
        Part::CallRelocations => image.cells.stub_count() * RELOCATION_SIZE,
        Part::Dynamic => entries(image).len() as u64 * ENTRY_SIZE,
        _ => 0,
    }
}

pub fn write_tables(image: &mut Image) {
    let program = image.program;
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let relocations = |are_calls: bool| {
        let chosen = image.cells.deferred.iter().filter(|one| (one.kind == elf::R_RISCV_JUMP_SLOT) == are_calls);
        chosen.flat_map(|one| words(&relocation(one))).collect()
    };
    let symbols = program.dynamic.all.iter().zip(&image.names.symbols).map(|(one, &name)| symbol(image, one, name));
    let symbols: Vec<_> = std::iter::once(elf::Sym64::default()).chain(symbols).collect();
    let tables = [
        (Part::Interpreter, INTERPRETER.to_vec()),
        (Part::Symbols, object::bytes_of_slice(&symbols).to_vec()),
        (Part::Hash, hash_table(program).into_iter().flat_map(u32::to_le_bytes).collect()),
        (Part::Names, image.names.bytes.clone()),
        (Part::DataRelocations, relocations(false)),
        (Part::CallRelocations, relocations(true)),
        (Part::Dynamic, entries(image).into_iter().flat_map(|(tag, value)| words(&[tag.into(), value])).collect()),
    ];
    for (part, bytes) in tables.into_iter().filter(|(part, _)| Part::all(program).contains(part)) {
        image.write(image.part(part).start, &bytes);
    }
}

/// Symbols are numbered from 1, after the null symbol.
fn number_of(index: usize) -> u32 {
    index as u32 + 1
}

fn relocation(deferred: &Deferred) -> [u64; 3] {
    let symbol = u64::from(deferred.symbol.map_or(0, number_of));
    [deferred.location, symbol << u32::BITS | u64::from(deferred.kind), deferred.addend.cast_unsigned()]
}

fn symbol(image: &Image, symbol: &DynamicSymbol, name: u32) -> elf::Sym64<LE> {
    let (section, value, size) = match symbol.definition {
        Some(referent @ Referent::Section(id, _)) => {
            let is_thread_local = symbol.kind == SymbolKind::ThreadLocal;
            let value = if is_thread_local { image.thread_offset(referent) } else { image.address(referent) };
            (super::elf::index_of_section(image, id).0 as u16, value, image.program.section(id).size.max(1))
        }
        _ => (elf::SHN_UNDEF, 0, 0),
    };
    let kind = match symbol.kind {
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Object => elf::STT_OBJECT,
        SymbolKind::ThreadLocal => elf::STT_TLS,
        _ => elf::STT_NOTYPE,
    };
    let mut entry = elf::Sym64 {
        st_name: U32::new(LE, name),
        st_shndx: U16::new(LE, section),
        st_value: U64::new(LE, value),
        st_size: U64::new(LE, size),
        ..elf::Sym64::default()
    };
    entry.set_st_info(if symbol.is_weak { elf::STB_WEAK } else { elf::STB_GLOBAL }, kind);
    entry
}

/// The System V hash table: the two counts, the first symbol of each bucket, and the symbol after each symbol.
fn hash_table(program: &Program) -> Vec<u32> {
    let count = 1 + program.dynamic.all.len();
    let mut buckets = vec![0; count];
    let mut chains = vec![0];
    for (index, symbol) in program.dynamic.all.iter().enumerate() {
        let bucket = &mut buckets[elf::hash(c_string(symbol.name)) as usize % count];
        chains.push(std::mem::replace(bucket, number_of(index)));
    }
    [vec![count as u32; 2], buckets, chains].concat()
}

/// The dynamic section.
fn entries(image: &Image) -> Vec<(u32, u64)> {
    let program = image.program;
    let mut entries = image.names.entries.clone();
    let mut add = |start_tag, size_tag, range: Range<u64>| {
        entries.extend([(start_tag, range.start), (size_tag, range.end.saturating_sub(range.start))]);
    };
    add(elf::DT_STRTAB, elf::DT_STRSZ, image.part(Part::Names));
    add(elf::DT_RELA, elf::DT_RELASZ, image.part(Part::DataRelocations));
    add(elf::DT_JMPREL, elf::DT_PLTRELSZ, image.part(Part::CallRelocations));
    add(DT_RISCV_CHERI_CAP_RELOCS, DT_RISCV_CHERI_CAP_RELOCS_SIZE, image.part(Part::Relocations));
    let mut constructors = image.part(Part::Constructors);
    let early_count = program.hooks.iter().filter(|(hook, _)| hook.stage == Stage::Early).count() as u64;
    if early_count > 0 && !program.is_library() {
        let early = constructors.start..constructors.start + early_count * CAP_SIZE;
        constructors.start = early.end;
        add(elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ, early);
    }
    add(elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ, constructors);
    add(elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ, image.part(Part::Destructors));

    let flag = |is_set: bool, flag: u32| if is_set { u64::from(flag) } else { 0 };
    let has_thread_locals = image.cells.has_thread_offsets() && program.is_library();
    let settings = program.settings;
    let flags = [
        (elf::DT_FLAGS, flag(settings.binds_now, elf::DF_BIND_NOW) | flag(has_thread_locals, elf::DF_STATIC_TLS)),
        (elf::DT_FLAGS_1, flag(settings.binds_now, elf::DF_1_NOW) | flag(settings.is_permanent, elf::DF_1_NODELETE)),
    ];
    entries.extend(flags.into_iter().filter(|&(_, flags)| flags != 0));
    entries.extend([
        (elf::DT_SYMTAB, image.part(Part::Symbols).start),
        (elf::DT_SYMENT, SYMBOL_SIZE),
        (elf::DT_HASH, image.part(Part::Hash).start),
        (elf::DT_RELAENT, RELOCATION_SIZE),
        (elf::DT_PLTREL, elf::DT_RELA.into()),
        (elf::DT_NULL, 0),
    ]);
    entries
}
