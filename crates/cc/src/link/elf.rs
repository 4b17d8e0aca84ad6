//! Wraps an image in a static CheriBSD executable, with symbols and debugging information.

use std::ops::Range;

use capsweep_isa::{Target, attributes};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use super::image::{Image, PAGE_SIZE, Part};
use super::resolve::{Area, Program, Referent, SectionId};
use super::{c_string, dwarf};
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
        e_type: elf::ET_EXEC,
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

fn name_and_flags(part: Part) -> (&'static str, u32) {
    match part {
        Part::Text => (".text", elf::SHF_EXECINSTR),
        Part::Constants => (".rodata", 0),
        Part::Relocations => ("__cap_relocs", 0),
        Part::Table => (".captable", elf::SHF_WRITE),
        Part::Constructors => (".init_array", elf::SHF_WRITE),
        Part::Destructors => (".fini_array", elf::SHF_WRITE),
        Part::ThreadData => (".tdata", elf::SHF_WRITE | elf::SHF_TLS),
        Part::Data => (".data", elf::SHF_WRITE),
        Part::Zeroed => (".bss", elf::SHF_WRITE),
    }
}

/// A header for each part of the image, and then for each group.
fn loaded_sections<'a>(program: &Program<'a>, image: &Image) -> Vec<(&'a str, SectionHeader)> {
    let parts = Part::ALL.map(|part| (name_and_flags(part).0, part, image.part(part)));
    let groups = program.groups.iter().zip(&image.groups).map(|(group, range)| (group.name, group.part, range.clone()));
    let describe = |(name, part, range): (&'a str, Part, Range<u64>)| {
        let header = SectionHeader {
            sh_type: if part == Part::Zeroed { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
            sh_flags: (name_and_flags(part).1 | elf::SHF_ALLOC).into(),
            sh_addr: range.start,
            ..section_header(range.start - image.base, range.end - range.start)
        };
        (name, header)
    };
    parts.into_iter().chain(groups).map(describe).collect()
}

/// The place of a part among [`loaded_sections`], which follow the null section.
fn index_of_part(part: Part) -> SectionIndex {
    SectionIndex(1 + part as u32)
}

fn index_of_group(group: usize) -> SectionIndex {
    SectionIndex((1 + Part::ALL.len() + group) as u32)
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
        files: &program.objects[id.object].files,
    };
    let mut functions: Vec<_> = code.map(describe).collect();
    functions.sort_by_key(|function| function.address);
    dwarf::sections(&functions).map_err(|error| Error::Link(format!("the debugging information is damaged: {error}")))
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
                && program.referent(object, SymbolId(number as u32)) == Some(Referent::Section(id, 0));
            symbols.push(Symbol {
                name: &found.name,
                binding: if is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL },
                kind,
                section: program.group_of(id).map_or(index_of_part(part), index_of_group),
                value,
                size: section.size,
            });
            names.entry(id).or_insert(found.name.as_str());
        }
    }
    for &(name, edge) in &program.edges {
        let value = image.address(edge);
        let section = match edge {
            Referent::Start(Area::Group(group)) | Referent::End(Area::Group(group)) => index_of_group(group),
            _ => {
                index_of_part(Part::ALL.into_iter().find(|&part| value <= image.part(part).end).unwrap_or(Part::Zeroed))
            }
        };
        symbols.push(Symbol { name, binding: elf::STB_GLOBAL, kind: elf::STT_NOTYPE, section, value, size: 0 });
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
    let mut segments = vec![
        segment(elf::PT_LOAD, elf::PF_X, image.base..text_end, text_end, PAGE_SIZE),
        segment(elf::PT_LOAD, elf::PF_W, data, data_end, PAGE_SIZE),
    ];
    let thread_data = image.part(Part::ThreadData);
    if !thread_data.is_empty() {
        segments.push(segment(elf::PT_TLS, 0, thread_data.clone(), thread_data.end, image.thread_data_align));
    }
    segments
}
