//! The smallest static CheriBSD executable: one segment of code, and one of zeroed data.

use capsweep_cap::Target;
use object::write::elf::{FileHeader, ProgramHeader, Writer};
use object::{Endianness, elf};

/// A file that names no target runs on this one.
pub(super) const TARGET: Target = Target::IsaV9;
/// Where the file, with its headers and code, is loaded.
const TEXT: u64 = 0x10_0000;
/// Where the zeroed data starts. It shares a leaf page table with the code, which keeps sweeps short.
pub(super) const DATA: u64 = 0x18_0000;

/// Pure-capability code, which starts in capability mode.
const CHERI_FLAGS: u32 = 0x3_0000;

/// An executable that starts at the first byte of `code`.
pub(super) fn link(code: &[u8], data_size: u64) -> Vec<u8> {
    let mut file = Vec::new();
    let mut out = Writer::new(Endianness::Little, true, &mut file);
    out.reserve_file_header();
    out.reserve_program_headers(2);
    let code_offset = out.reserve(code.len(), 1) as u64;
    let size = out.reserved_len() as u64;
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
    file
}
