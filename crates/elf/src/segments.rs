//! The parts of a file that are loaded into memory.

use std::ops::Range;

use goblin::elf::ProgramHeader;
use goblin::elf::program_header::{PT_LOAD, PT_TLS};

use crate::ElfError;
use crate::error::file_range;

/// A piece of the program's memory. What the file does not fill is zero.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The addresses that it covers; never empty.
    pub memory: Range<u64>,
    /// Where its first bytes are in [`Image::bytes`](crate::Image::bytes).
    pub file: Range<usize>,
    /// Whether the program may store to it.
    pub writable: bool,
    /// Whether it holds code.
    pub executable: bool,
    /// The image may be moved only by a multiple of this, which is a power of two.
    pub alignment: u64,
}

/// The template from which each thread's own variables start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tls {
    /// Where the initialised part is.
    pub address: u64,
    /// The size of the initialised part.
    pub file_size: u64,
    /// The size of the whole.
    pub size: u64,
    /// The alignment that the whole needs.
    pub alignment: u64,
}

/// The loadable segments in order of address; there is at least one.
pub(crate) fn read(headers: &[ProgramHeader], bytes: &[u8]) -> Result<Vec<Segment>, ElfError> {
    let loadable = headers.iter().filter(|header| header.p_type == PT_LOAD && header.p_memsz | header.p_filesz != 0);
    let mut segments = loadable.map(|header| segment(header, bytes)).collect::<Result<Vec<_>, _>>()?;
    segments.sort_by_key(|segment| segment.memory.start);
    if let Some([first, second]) = segments.array_windows().find(|[a, b]| a.memory.end > b.memory.start) {
        let (first, second) = (first.memory.start, second.memory.start);
        return Err(ElfError::Inconsistent(format!("the segments at {first:#x} and {second:#x} overlap")));
    }
    if segments.is_empty() {
        return Err(ElfError::Inconsistent("it has nothing to load".into()));
    }
    Ok(segments)
}

fn segment(header: &ProgramHeader, bytes: &[u8]) -> Result<Segment, ElfError> {
    let start = header.p_vaddr;
    let problem = |what| ElfError::Inconsistent(format!("the segment at {start:#x} {what}"));
    if header.p_filesz > header.p_memsz {
        return Err(problem("is larger in the file than in memory"));
    }
    Ok(Segment {
        memory: start..start.checked_add(header.p_memsz).ok_or_else(|| problem("wraps around the address space"))?,
        file: if header.p_filesz == 0 {
            0..0
        } else {
            file_range(bytes, header.p_offset, header.p_filesz, "a segment")?
        },
        writable: header.is_write(),
        executable: header.is_executable(),
        alignment: if header.p_align.is_power_of_two() { header.p_align } else { 1 },
    })
}

pub(crate) fn tls(headers: &[ProgramHeader]) -> Result<Option<Tls>, ElfError> {
    let Some(header) = headers.iter().find(|header| header.p_type == PT_TLS) else { return Ok(None) };
    if header.p_filesz > header.p_memsz {
        return Err(ElfError::Inconsistent("thread-local storage is larger in the file than in memory".into()));
    }
    Ok(Some(Tls {
        address: header.p_vaddr,
        file_size: header.p_filesz,
        size: header.p_memsz,
        alignment: header.p_align,
    }))
}

/// Where the file holds the `size` bytes that are loaded at `address`.
pub(crate) fn locate(segments: &[Segment], address: u64, size: u64) -> Option<Range<usize>> {
    let segment = segments.iter().find(|segment| segment.memory.contains(&address))?;
    let start = segment.file.start.checked_add(usize::try_from(address - segment.memory.start).ok()?)?;
    let end = start.checked_add(usize::try_from(size).ok()?)?;
    (end <= segment.file.end).then_some(start..end)
}
