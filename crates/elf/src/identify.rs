//! Tells the three kinds of program apart, and names those that are none of them.

use capsweep_isa::{Target, attributes};
use goblin::elf::header::{self, Header};
use goblin::elf::{Elf, program_header};

use crate::error::file_range;
use crate::{ElfError, Foreign, Symbols};

/// Marks pure-capability code in `e_flags`, on RISC-V and Morello alike.
const PURE_CAPABILITY: u32 = 0x1_0000;
const RISCV_EMBEDDED: u32 = 0x8;
const FEATURE_CONTROL_NOTE: u32 = 4;
const NOTE_ENABLES_REVOCATION: u32 = 0x8000_0000;
const NOTE_DISABLES_REVOCATION: u32 = 0x20;

/// The interface that a program expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Pure-capability code, with CheriBSD's system calls.
    CheriBsd,
    /// Plain RV64 code, with Linux's system calls.
    Linux,
    /// Machine-mode code with no operating system.
    BareMetal {
        /// The address to which the program stores its exit status.
        tohost: u64,
    },
}

/// How much of a file [`check_start`] needs.
pub const HEADER_SIZE: u64 = 64;

/// Refuses a file whose first bytes already show that it cannot run, so that the rest need not be read.
pub fn check_start(bytes: &[u8]) -> Result<(), ElfError> {
    if bytes.is_empty() {
        return Err(ElfError::Empty);
    }
    if bytes.iter().zip(header::ELFMAG).any(|(found, expected)| found != expected) {
        return Err(ElfError::NotElf);
    }
    let is_32_bit = bytes.get(header::EI_CLASS) == Some(&header::ELFCLASS32);
    file_range(bytes, 0, if is_32_bit { 52 } else { HEADER_SIZE }, "the header")?;
    let header = Elf::parse_header(bytes)?;
    if let Some(machine) = foreign(&header, is_32_bit) {
        return Err(ElfError::Foreign(machine));
    }
    match header.e_type {
        header::ET_EXEC | header::ET_DYN => Ok(()),
        header::ET_REL => Err(ElfError::NotExecutable("an object file")),
        header::ET_CORE => Err(ElfError::NotExecutable("a core dump")),
        other => Err(ElfError::Inconsistent(format!("unknown file type {other}"))),
    }
}

/// Checks the file header, and that the tables which it points to are inside the file.
pub(crate) fn check_header(bytes: &[u8]) -> Result<(), ElfError> {
    check_start(bytes)?;
    let header = Elf::parse_header(bytes)?;
    let tables = [
        ("the program headers", header.e_phoff, header.e_phnum, header.e_phentsize, 56),
        ("the section headers", header.e_shoff, header.e_shnum, header.e_shentsize, 64),
    ];
    for (part, offset, count, entry_size, expected) in tables.into_iter().filter(|table| table.2 != 0) {
        if entry_size != expected {
            return Err(ElfError::Inconsistent(format!("{part} have {entry_size} bytes each, not {expected}")));
        }
        file_range(bytes, offset, u64::from(count) * u64::from(entry_size), part)?;
    }
    Ok(())
}

fn foreign(header: &Header, is_32_bit: bool) -> Option<Foreign> {
    let has = |flags| header.e_flags & flags == flags;
    Some(match header.e_machine {
        header::EM_RISCV if is_32_bit && has(PURE_CAPABILITY | RISCV_EMBEDDED) => Foreign::Cheriot,
        header::EM_RISCV if is_32_bit => Foreign::Rv32,
        header::EM_RISCV if header.e_ident[header::EI_DATA] != header::ELFDATA2LSB => Foreign::BigEndian,
        header::EM_RISCV => return None,
        header::EM_386 => Foreign::X86,
        header::EM_X86_64 => Foreign::X86_64,
        header::EM_AARCH64 if has(PURE_CAPABILITY) => Foreign::Morello,
        header::EM_AARCH64 => Foreign::AArch64,
        other => Foreign::Other(other),
    })
}

/// The target that the file's attributes name. A file that names none runs on the default.
pub(crate) fn target(elf: &Elf, bytes: &[u8]) -> Result<Target, ElfError> {
    Ok(named_target(elf, bytes)?.unwrap_or_default())
}

fn named_target(elf: &Elf, bytes: &[u8]) -> Result<Option<Target>, ElfError> {
    let section = elf.section_headers.iter().find(|section| section.sh_type == attributes::SECTION_TYPE);
    let contents = section.and_then(|section| bytes.get(section.file_range()?));
    attributes::target_named_in(contents.unwrap_or_default()).map_err(ElfError::UnknownVersion)
}

pub(crate) fn kind(elf: &Elf, bytes: &[u8], symbols: &Symbols) -> Result<Kind, ElfError> {
    let is_dynamic = elf.program_headers.iter().any(|header| header.p_type == program_header::PT_INTERP);
    if elf.is_lib && !is_dynamic && (elf.soname.is_some() || elf.entry == 0 || !elf.libraries.is_empty()) {
        return Err(ElfError::NotExecutable("a shared library"));
    }
    let is_freebsd =
        elf.header.e_ident[header::EI_OSABI] == header::ELFOSABI_FREEBSD || freebsd_notes(elf, bytes).next().is_some();
    // An operating system's program may well have a variable of this name.
    let is_hosted = is_freebsd || is_dynamic || symbols.named("__libc_start_main").is_some();
    match symbols.named("tohost") {
        Some(tohost) if !is_hosted => Ok(Kind::BareMetal { tohost: tohost.address }),
        _ if elf.header.e_flags & PURE_CAPABILITY != 0 => Ok(Kind::CheriBsd),
        _ if named_target(elf, bytes)?.is_some() => Err(ElfError::Hybrid),
        _ if is_freebsd => Err(ElfError::PlainFreeBsd),
        _ if is_dynamic => Err(ElfError::DynamicLinux),
        _ => Ok(Kind::Linux),
    }
}

/// Checks that the file is a shared library for CheriBSD.
pub(crate) fn library_kind(elf: &Elf) -> Result<Kind, ElfError> {
    if elf.header.e_type != header::ET_DYN || elf.interpreter.is_some() || elf.dynamic.is_none() {
        Err(ElfError::NotLibrary("an executable"))
    } else if elf.header.e_flags & PURE_CAPABILITY == 0 {
        Err(ElfError::NotLibrary("hybrid or plain RV64 code"))
    } else {
        Ok(Kind::CheriBsd)
    }
}

/// Whether the program's feature-control note switches revocation on or off. Off wins, as in CheriBSD.
pub(crate) fn wants_revocation(elf: &Elf, bytes: &[u8]) -> Option<bool> {
    let (_, description) = freebsd_notes(elf, bytes).find(|&(kind, _)| kind == FEATURE_CONTROL_NOTE)?;
    let flags = u32::from_le_bytes(*description.first_chunk()?);
    (flags & (NOTE_ENABLES_REVOCATION | NOTE_DISABLES_REVOCATION) != 0).then_some(flags & NOTE_DISABLES_REVOCATION == 0)
}

pub(crate) fn freebsd_notes<'a>(elf: &Elf<'a>, bytes: &'a [u8]) -> impl Iterator<Item = (u32, &'a [u8])> {
    let notes = elf.iter_note_headers(bytes).into_iter().flatten().map_while(Result::ok);
    notes.filter(|note| note.name == "FreeBSD").map(|note| (note.n_type, note.desc))
}
