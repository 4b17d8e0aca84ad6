//! The smallest static CheriBSD executable: one segment of code, and one of zeroed data.

use capsweep_emu::isa::{Target, attributes};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Writer};
use object::{Endianness, elf};

/// Where the file, with its headers and code, is loaded.
const TEXT: u64 = 0x10_0000;
/// Where the zeroed data starts. It shares a leaf page table with the code, which keeps sweeps short.
pub(super) const DATA: u64 = 0x18_0000;

/// Pure-capability code, which starts in capability mode.
const CHERI_FLAGS: u32 = 0x3_0000;

/// An executable that starts at the first byte of `code`.
pub(super) fn link(code: &[u8], data_size: u64, target: Target) -> Vec<u8> {
    let mut file = Vec::new();
    let mut out = Writer::new(Endianness::Little, true, &mut file);
    out.reserve_file_header();
    out.reserve_program_headers(2);
    let code_offset = out.reserve(code.len(), 1) as u64;
    let size = out.reserved_len() as u64;
    // A file that names no target is for the default.
    let attributes = (target != Target::default()).then(|| attributes::naming(target));
    let section = attributes.as_ref().map(|bytes| reserve_attributes(&mut out, bytes.len()));
    let header = FileHeader {
        os_abi: elf::ELFOSABI_FREEBSD,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_RISCV,
        e_entry: TEXT + code_offset,
        e_flags: CHERI_FLAGS | elf::EF_RISCV_FLOAT_ABI_DOUBLE | elf::EF_RISCV_RVC,
    };
    out.write_file_header(&header).expect("a vector has room for the file");
    for (flags, address, in_file, in_memory) in [(elf::PF_X, TEXT, size, size), (elf::PF_W, DATA, 0, data_size)] {
        out.write_program_header(&ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | flags,
            p_offset: 0,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: in_file,
            p_memsz: in_memory,
            p_align: capsweep_mmu::PAGE_SIZE,
        });
    }
    out.write(code);
    if let Some((bytes, section)) = attributes.zip(section) {
        out.write(&bytes);
        out.write_shstrtab();
        out.write_null_section_header();
        out.write_section_header(&section);
        out.write_shstrtab_section_header();
    }
    file
}

fn reserve_attributes(out: &mut Writer<'_>, size: usize) -> SectionHeader {
    out.reserve_section_index();
    let header = SectionHeader {
        name: Some(out.add_section_name(b".riscv.attributes")),
        sh_type: attributes::SECTION_TYPE,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: out.reserve(size, 1) as u64,
        sh_size: size as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    };
    out.reserve_shstrtab_section_index();
    out.reserve_shstrtab();
    out.reserve_section_headers();
    header
}
