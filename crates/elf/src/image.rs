//! A checked program.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use capsweep_isa::Target;
use goblin::elf::section_header::{SHF_COMPRESSED, SHT_NOBITS, SHT_NULL};
use goblin::elf::{Elf, SectionHeader, header};

use crate::error::file_range;
use crate::lines::Lines;
use crate::unwind::UnwindTable;
use crate::{CapReloc, Dynamic, ElfError, FrameState, Kind, Segment, SourceFrame, SourceLine, Symbols, Tls};
use crate::{dynamic, identify, segments};

const CAPABILITY_MODE: u32 = 0x2_0000;

/// An executable or a shared library that has been read and checked. Clones share everything.
#[derive(Clone)]
pub struct Image(Arc<Parsed>);

struct Parsed {
    bytes: Arc<[u8]>,
    target: Target,
    kind: Kind,
    entry: u64,
    flags: u32,
    is_position_independent: bool,
    has_freebsd_notes: bool,
    wants_revocation: Option<bool>,
    program_headers: ProgramHeaders,
    segments: Vec<Segment>,
    sections: Vec<Section>,
    tls: Option<Tls>,
    symbols: Symbols,
    dynamic: Option<Dynamic>,
    cap_relocs: Option<Range<usize>>,
    lines: OnceLock<Lines>,
    unwind_table: OnceLock<UnwindTable>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Executable,
    Library,
}

struct Section {
    name: Box<str>,
    address: u64,
    file: Range<usize>,
    is_code: bool,
}

/// The program headers, which start-up code reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProgramHeaders {
    /// Where they are loaded, if they are.
    pub address: Option<u64>,
    /// How many there are.
    pub count: u64,
}

impl ProgramHeaders {
    /// The size of each.
    pub const ENTRY_SIZE: u64 = 56;
}

impl Image {
    /// Reads and checks an executable.
    pub fn parse(bytes: impl Into<Arc<[u8]>>) -> Result<Self, ElfError> {
        Self::read(bytes.into(), Role::Executable)
    }

    /// Reads and checks a shared library.
    pub fn parse_library(bytes: impl Into<Arc<[u8]>>) -> Result<Self, ElfError> {
        Self::read(bytes.into(), Role::Library).map_err(|error| match error {
            ElfError::NotExecutable(what) => ElfError::NotLibrary(what),
            other => other,
        })
    }

    fn read(bytes: Arc<[u8]>, role: Role) -> Result<Self, ElfError> {
        identify::check_header(&bytes)?;
        let elf = Elf::parse(&bytes)?;
        let sections = sections(&elf, &bytes)?;
        let segments = segments::read(&elf.program_headers, &bytes)?;
        let symbols = match elf.syms.is_empty() {
            true => Symbols::read(&elf.dynsyms, &elf.dynstrtab),
            false => Symbols::read(&elf.syms, &elf.strtab),
        };
        let target = identify::target(&elf, &bytes)?;
        let kind = match role {
            Role::Executable => identify::kind(&elf, &bytes, &symbols)?,
            Role::Library => identify::library_kind(&elf)?,
        };
        // Bare metal has no protection, so its linker scripts often leave the flags out.
        let is_code = |segment: &Segment| segment.executable || matches!(kind, Kind::BareMetal { .. });
        let can_start = segments.iter().any(|segment| is_code(segment) && segment.memory.contains(&elf.entry));
        if role == Role::Executable && !can_start {
            return Err(ElfError::Inconsistent(format!("the entry point {:#x} is not in any code", elf.entry)));
        }
        let cap_relocs = dynamic::cap_relocs(&elf, &segments)?
            .or_else(|| sections.iter().find(|section| &*section.name == "__cap_relocs").map(|s| s.file.clone()));
        Ok(Self(Arc::new(Parsed {
            target,
            kind,
            entry: elf.entry,
            flags: elf.header.e_flags,
            is_position_independent: elf.header.e_type == header::ET_DYN,
            has_freebsd_notes: identify::freebsd_notes(&elf, &bytes).next().is_some(),
            wants_revocation: identify::wants_revocation(&elf, &bytes),
            program_headers: program_headers(&elf, &segments),
            tls: segments::tls(&elf.program_headers)?,
            dynamic: (role == Role::Library || elf.interpreter.is_some()).then(|| Dynamic::read(&elf)).transpose()?,
            segments,
            sections,
            symbols,
            cap_relocs,
            lines: OnceLock::new(),
            unwind_table: OnceLock::new(),
            bytes: Arc::clone(&bytes),
        })))
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The version of CHERI that it was compiled for.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The interface that the program expects.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The address of the first instruction.
    pub fn entry(&self) -> u64 {
        self.0.entry
    }

    /// The header's `e_flags`.
    pub fn flags(&self) -> u32 {
        self.0.flags
    }

    /// Whether the code is meant to run in capability encoding mode.
    pub fn is_capability_mode(&self) -> bool {
        self.0.flags & CAPABILITY_MODE != 0
    }

    /// Whether the program may be loaded at any address.
    pub fn is_position_independent(&self) -> bool {
        self.0.is_position_independent
    }

    /// Whether the program has the notes that FreeBSD's start-up code brings, and so was built with the SDK.
    pub fn has_freebsd_notes(&self) -> bool {
        self.0.has_freebsd_notes
    }

    /// Whether the program's notes ask for revocation to be on or off.
    pub fn wants_revocation(&self) -> Option<bool> {
        self.0.wants_revocation
    }

    /// Where start-up code finds the program headers.
    pub fn program_headers(&self) -> ProgramHeaders {
        self.0.program_headers
    }

    /// What is loaded, in order of address. There is at least one segment.
    pub fn segments(&self) -> &[Segment] {
        &self.0.segments
    }

    /// The addresses from the start of the first segment to the end of the last.
    pub fn extent(&self) -> Range<u64> {
        let segments = self.segments();
        segments[0].memory.start..segments[segments.len() - 1].memory.end
    }

    /// The `size` bytes that the file puts at `address`.
    pub fn bytes_at(&self, address: u64, size: u64) -> Option<&[u8]> {
        segments::locate(self.segments(), address, size).map(|range| &self.bytes()[range])
    }

    /// The address and contents of the section of this name, unless it is compressed.
    pub fn section(&self, name: &str) -> Option<(u64, &[u8])> {
        let section = self.0.sections.iter().find(|section| *section.name == *name)?;
        Some((section.address, &self.bytes()[section.file.clone()]))
    }

    /// The addresses of the sections that hold instructions or, in a file without sections, of the segments.
    pub fn code(&self) -> Vec<Range<u64>> {
        let extent = |start: u64, file: &Range<usize>| start..start.saturating_add(file.len() as u64);
        match &self.0.sections[..] {
            [] => self.segments().iter().filter(|s| s.executable).map(|s| extent(s.memory.start, &s.file)).collect(),
            sections => sections.iter().filter(|s| s.is_code).map(|s| extent(s.address, &s.file)).collect(),
        }
    }

    /// The template for thread-local variables.
    pub fn tls(&self) -> Option<Tls> {
        self.0.tls
    }

    /// The names that the program defines.
    pub fn symbols(&self) -> &Symbols {
        &self.0.symbols
    }

    /// What it needs from a run-time linker, unless it is a static executable.
    pub fn dynamic(&self) -> Option<&Dynamic> {
        self.0.dynamic.as_ref()
    }

    /// The capabilities that the image holds to its own parts. A static program makes them itself.
    pub fn cap_relocs(&self) -> Result<Vec<CapReloc>, ElfError> {
        CapReloc::read_table(&self.bytes()[self.0.cap_relocs.clone().unwrap_or_default()])
    }

    /// The line that the instruction at `address` was compiled from.
    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        self.0.lines.get_or_init(|| Lines::read(self)).at(address)
    }

    /// The functions that the instruction at `address` belongs to: the inlined ones, innermost first, and its own.
    pub fn source_frames(&self, address: u64) -> Vec<SourceFrame> {
        let function = self.symbols().covering(address).map(|symbol| Arc::from(&*symbol.name));
        self.0.lines.get_or_init(|| Lines::read(self)).frames(address, function)
    }

    /// Steps from a function's frame to its caller's, by the program's call-frame information.
    ///
    /// `bias` is what was added to the image's addresses, and `read` fetches a word of the stack.
    pub fn caller(&self, frame: &FrameState, bias: u64, read: impl FnMut(u64) -> Option<u64>) -> Option<FrameState> {
        self.0.unwind_table.get_or_init(|| UnwindTable::read(self)).caller(frame, bias, read)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("kind", &self.kind()).field("segments", &self.segments()).finish_non_exhaustive()
    }
}

fn sections(elf: &Elf, bytes: &[u8]) -> Result<Vec<Section>, ElfError> {
    let is_readable = |header: &&SectionHeader| {
        !matches!(header.sh_type, SHT_NULL | SHT_NOBITS) && header.sh_flags & u64::from(SHF_COMPRESSED) == 0
    };
    let section = |header: &SectionHeader| {
        Ok(Section {
            name: elf.shdr_strtab.get_at(header.sh_name).unwrap_or_default().into(),
            address: header.sh_addr,
            file: file_range(bytes, header.sh_offset, header.sh_size, "a section")?,
            is_code: header.is_executable(),
        })
    };
    elf.section_headers.iter().filter(is_readable).map(section).collect()
}

fn program_headers(elf: &Elf, segments: &[Segment]) -> ProgramHeaders {
    let offset = elf.header.e_phoff as usize;
    let holder = segments.iter().find(|segment| segment.file.contains(&offset));
    ProgramHeaders {
        address: holder.map(|segment| segment.memory.start + (offset - segment.file.start) as u64),
        count: elf.header.e_phnum.into(),
    }
}
