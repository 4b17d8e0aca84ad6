//! Wraps an image in a CheriBSD executable or shared library, with symbols and debugging information.

use std::ops::Range;

use capsweep_isa::{Target, attributes};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use super::image::{Image, PAGE_SIZE, Part};
use super::resolve::{Area, Program, Referent, SectionId};
use super::{c_string, dwarf, dynamic};
use crate::Error;
use crate::object::{Binding, SymbolId};

const EF_RISCV_CHERIABI: u32 = 0x1_0000;
const EF_RISCV_CAP_MODE: u32 = 0x2_0000;

struct Symbol<'a> {
    name: &'a str,
    binding: u8,
    kind: u8,
    section: SectionIndex,
    value: u64,
    size: u64,
}

pub fn write(program: &Program, image: &Image, target: Target) -> Result<Vec<u8>, Error> {
    let (symbols, names) = symbols(program, image);
    let debugging = debugging_sections(program, image, &names)?;
    // A file that names no target is for the default.
    let attributes = (target != Target::default()).then(|| attributes::naming(target));
    let segments = segments(image);
    let mut file = Vec::new();
    let mut out = Writer::new(Endianness::Little, true, &mut file);

    // The writer wants to hear of everything first, in the order in which it is then written.
    out.reserve_file_header();
    out.reserve_program_headers(segments.len() as u32);
    // The image starts with room for these headers.
    let loaded = &image.bytes[out.reserved_len()..];
    out.reserve(loaded.len(), 1);
    let mut sections = loaded_sections(program, image);
    for (name, bytes) in &debugging {
        let offset = out.reserve(bytes.len(), 1);
        sections.push((name, section_header(offset as u64, bytes.len() as u64)));
    }
    if let Some(bytes) = &attributes {
        let header = section_header(out.reserve(bytes.len(), 1) as u64, bytes.len() as u64);
        sections.push((".riscv.attributes", SectionHeader { sh_type: attributes::SECTION_TYPE, ..header }));
    }
    for (name, header) in &mut sections {
        out.reserve_section_index();
        header.name = Some(out.add_section_name(c_string(name)));
    }
    let mut symbol_names = Vec::new();
    for symbol in &symbols {
        out.reserve_symbol_index(Some(symbol.section));
        symbol_names.push(Some(c_string(symbol.name)).filter(|name| !name.is_empty()).map(|name| out.add_string(name)));
    }
    out.reserve_symtab_section_index();
    out.reserve_strtab_section_index();
    out.reserve_shstrtab_section_index();
    out.reserve_symtab();
    out.reserve_strtab();
    out.reserve_shstrtab();
    out.reserve_section_headers();

    let header = FileHeader {
        os_abi: elf::ELFOSABI_FREEBSD,
        abi_version: 0,
        e_type: if program.is_library() { elf::ET_DYN } else { elf::ET_EXEC },
        e_machine: elf::EM_RISCV,
        e_entry: image.address(program.entry),
        e_flags: EF_RISCV_CHERIABI | EF_RISCV_CAP_MODE | elf::EF_RISCV_FLOAT_ABI_DOUBLE,
    };
    out.write_file_header(&header).map_err(|error| Error::Link(error.to_string()))?;
    out.write_align_program_headers();
    segments.iter().for_each(|segment| out.write_program_header(segment));
    out.write(loaded);
    debugging.iter().for_each(|(_, bytes)| out.write(bytes));
    attributes.iter().for_each(|bytes| out.write(bytes));
    out.write_null_symbol();
    for (symbol, name) in symbols.iter().zip(symbol_names) {
        out.write_symbol(&Sym {
            name,
            section: Some(symbol.section),
            st_info: symbol.binding << 4 | symbol.kind,
            st_other: elf::STV_DEFAULT,
            st_shndx: 0,
            st_value: symbol.value,
            st_size: symbol.size,
        });
    }
    out.write_strtab();
    out.write_shstrtab();
    out.write_null_section_header();
    sections.iter().for_each(|(_, header)| out.write_section_header(header));
    let local_count = symbols.partition_point(|symbol| symbol.binding == elf::STB_LOCAL);
    out.write_symtab_section_header(1 + local_count as u32);
    out.write_strtab_section_header();
    out.write_shstrtab_section_header();
    Ok(file)
}

fn section_header(offset: u64, size: u64) -> SectionHeader {
    SectionHeader {
        name: None,
        sh_type: elf::SHT_PROGBITS,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: offset,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    }
}

/// The name, type and flags of a part's section.
fn describe(part: Part) -> (&'static str, u32, u32) {
    use elf::{SHF_EXECINSTR, SHF_WRITE, SHT_PROGBITS};
    match part {
        Part::Interpreter => (".interp", SHT_PROGBITS, 0),
        Part::Symbols => (".dynsym", elf::SHT_DYNSYM, 0),
        Part::Hash => (".hash", elf::SHT_HASH, 0),
        Part::Names => (".dynstr", elf::SHT_STRTAB, 0),
        Part::DataRelocations => (".rela.dyn", elf::SHT_RELA, 0),
        Part::CallRelocations => (".rela.plt", elf::SHT_RELA, 0),
        Part::Text => (".text", SHT_PROGBITS, SHF_EXECINSTR),
        Part::Stubs => (".plt", SHT_PROGBITS, SHF_EXECINSTR),
        Part::Constants => (".rodata", SHT_PROGBITS, 0),
        Part::Relocations => ("__cap_relocs", SHT_PROGBITS, 0),
        Part::Table => (".captable", SHT_PROGBITS, SHF_WRITE),
        Part::Constructors => (".init_array", SHT_PROGBITS, SHF_WRITE),
        Part::Destructors => (".fini_array", SHT_PROGBITS, SHF_WRITE),
        Part::Dynamic => (".dynamic", elf::SHT_DYNAMIC, SHF_WRITE),
        Part::RelocatedConstants => (".data.rel.ro", SHT_PROGBITS, SHF_WRITE),
        Part::ThreadData => (".tdata", SHT_PROGBITS, SHF_WRITE | elf::SHF_TLS),
        Part::Data => (".data", SHT_PROGBITS, SHF_WRITE),
        Part::Zeroed => (".bss", elf::SHT_NOBITS, SHF_WRITE),
    }
}

/// For a table of the loader's, the table that its entries refer to, and their size.
fn entries_of(part: Part) -> Option<(Part, u64)> {
    match part {
        Part::Symbols => Some((Part::Names, dynamic::SYMBOL_SIZE)),
        Part::Hash => Some((Part::Symbols, dynamic::HASH_WORD_SIZE)),
        Part::DataRelocations | Part::CallRelocations => Some((Part::Symbols, dynamic::RELOCATION_SIZE)),
        Part::Dynamic => Some((Part::Names, dynamic::ENTRY_SIZE)),
        _ => None,
    }
}

/// A header for each part of the image, and then for each group.
fn loaded_sections<'a>(program: &Program<'a>, image: &Image) -> Vec<(&'a str, SectionHeader)> {
    let parts = Part::all(program).iter().map(|&part| (describe(part).0, part, image.part(part)));
    let groups = program.groups.iter().zip(&image.groups).map(|(group, range)| (group.name, group.part, range.clone()));
    let header = |(name, part, range): (&'a str, Part, Range<u64>)| {
        let (_, kind, flags) = describe(part);
        let header = SectionHeader {
            sh_type: kind,
            sh_flags: (flags | elf::SHF_ALLOC).into(),
            sh_addr: range.start,
            sh_link: entries_of(part).map_or(0, |(table, _)| index_of_part(program, table).0),
            // How many symbols are local: only the null one.
            sh_info: (part == Part::Symbols).into(),
            sh_entsize: entries_of(part).map_or(0, |(_, size)| size),
            ..section_header(range.start - image.base, range.end - range.start)
        };
        (name, header)
    };
    parts.chain(groups).map(header).collect()
}

/// The place of a part among [`loaded_sections`], which follow the null section.
fn index_of_part(program: &Program, part: Part) -> SectionIndex {
    SectionIndex(1 + Part::all(program).partition_point(|&earlier| earlier < part) as u32)
}

fn index_of_group(program: &Program, group: usize) -> SectionIndex {
    SectionIndex((1 + Part::all(program).len() + group) as u32)
}

pub fn index_of_section(image: &Image, id: SectionId) -> SectionIndex {
    match image.program.group_of(id) {
        Some(group) => index_of_group(image.program, group),
        None => index_of_part(image.program, image.part_of(image.program.section(id))),
    }
}

fn debugging_sections(
    program: &Program,
    image: &Image,
    names: &FxHashMap<SectionId, &str>,
) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let code = program.sections.iter().filter(|&&id| Part::of(program.section(id)) == Part::Text);
    let describe = |id: &SectionId| dwarf::Function {
        name: names.get(id).copied().unwrap_or_default(),
        address: image.addresses[id],
        section: program.section(*id),
        object: id.object,
    };
    let mut functions: Vec<_> = code.map(describe).collect();
    functions.sort_by_key(|function| function.address);
    dwarf::sections(image, &functions)
        .map_err(|error| Error::Link(format!("the debugging information is damaged: {error}")))
}

/// The symbols, local ones first, and the first name of each section.
fn symbols<'a>(program: &Program<'a>, image: &Image) -> (Vec<Symbol<'a>>, FxHashMap<SectionId, &'a str>) {
    let mut symbols = Vec::new();
    let mut names = FxHashMap::default();
    for (object, contents) in program.objects.iter().enumerate() {
        for (number, found) in contents.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.name.is_empty()) {
            let Some(id) = found.definition.map(|(index, _)| SectionId { object, index }) else { continue };
            let Some(&address) = image.addresses.get(&id) else { continue };
            let section = program.section(id);
            let part = Part::of(section);
            let (kind, value) = match part {
                Part::Text => (elf::STT_FUNC, address),
                Part::ThreadData => (elf::STT_TLS, address - image.part(Part::ThreadData).start),
                _ => (elf::STT_OBJECT, address),
            };
            let is_global = found.binding != Binding::Local
                && program.definition(object, SymbolId(number as u32)) == Some(Referent::Section(id, 0))
                && (!program.is_library() || program.dynamic.is_exported(&found.name));
            symbols.push(Symbol {
                name: &found.name,
                binding: if is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL },
                kind,
                section: index_of_section(image, id),
                value,
                size: section.size,
            });
            names.entry(id).or_insert(found.name.as_str());
        }
    }
    for &(name, edge) in &program.edges {
        let value = image.address(edge);
        let section = match edge {
            Referent::Start(Area::Group(group)) | Referent::End(Area::Group(group)) => index_of_group(program, group),
            _ => {
                let part = Part::all(program).iter().find(|&&part| value <= image.part(part).end);
                index_of_part(program, part.copied().unwrap_or(Part::Zeroed))
            }
        };
        let binding = if program.is_library() { elf::STB_LOCAL } else { elf::STB_GLOBAL };
        symbols.push(Symbol { name, binding, kind: elf::STT_NOTYPE, section, value, size: 0 });
    }
    symbols.sort_by_key(|symbol| symbol.binding);
    (symbols, names)
}

fn segments(image: &Image) -> Vec<ProgramHeader> {
    let segment = |kind, flags, stored: Range<u64>, end: u64, align| ProgramHeader {
        p_type: kind,
        p_flags: elf::PF_R | flags,
        p_offset: stored.start - image.base,
        p_vaddr: stored.start,
        p_paddr: stored.start,
        p_filesz: stored.end - stored.start,
        p_memsz: end - stored.start,
        p_align: align,
    };
    let text_end = image.part(Part::Relocations).end;
    let data = image.part(Part::Table).start..image.base + image.bytes.len() as u64;
    // An empty segment would be refused.
    let data_end = image.part(Part::Zeroed).end.max(data.start + 1);
    let whole = |kind, flags, part, align| segment(kind, flags, image.part(part), image.part(part).end, align);
    let has = |part| !image.part(part).is_empty();
    // Only a library is moved, and the loader has to keep its objects aligned.
    let align = if image.program.is_library() { image.align } else { PAGE_SIZE };
    let segments = [
        has(Part::Interpreter).then(|| whole(elf::PT_INTERP, 0, Part::Interpreter, 1)),
        Some(segment(elf::PT_LOAD, elf::PF_X, image.base..text_end, text_end, align)),
        Some(segment(elf::PT_LOAD, elf::PF_W, data, data_end, align)),
        has(Part::Dynamic).then(|| whole(elf::PT_DYNAMIC, elf::PF_W, Part::Dynamic, dynamic::ENTRY_SIZE)),
        has(Part::RelocatedConstants).then(|| whole(elf::PT_GNU_RELRO, 0, Part::RelocatedConstants, 1)),
        has(Part::ThreadData).then(|| whole(elf::PT_TLS, 0, Part::ThreadData, image.thread_data_align)),
    ];
    segments.into_iter().flatten().collect()
}
