//! What a run-time linker has to do for a pure-capability image.

use std::ops::Range;

use goblin::elf::dynamic as tag;
use goblin::elf::program_header::PT_GNU_RELRO;
use goblin::elf::{Elf, Reloc, reloc, sym};

use crate::exports::Versions;
use crate::segments::locate;
use crate::{ElfError, Exports, Segment, Symbol};

const CAP_RELOCS: u64 = 0x7000_c000;
const CAP_RELOCS_SIZE: u64 = 0x7000_c001;
const THREAD_GOT_RELOCATIONS: u64 = 0x6434_8450;
const R_RISCV_CHERI_CAPABILITY: u32 = 193;
const R_RISCV_CHERI_SIZE: u32 = 195;

/// The needs of a dynamically linked executable or of a shared library.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dynamic {
    /// Its `soname`: what the images that need it call it.
    pub name: Option<Box<str>>,
    /// The shared libraries that it names.
    pub libraries: Vec<Box<str>>,
    /// `DT_RUNPATH`: folders, with colons between, that are searched after those of the environment.
    pub run_path: Option<Box<str>>,
    /// `DT_RPATH`: the same, but searched first, and for the needs of its libraries too. A run path cancels it.
    pub inherited_path: Option<Box<str>>,
    /// The places that are filled from symbols.
    pub relocations: Vec<Relocation>,
    /// What it defines for other images.
    pub exports: Exports,
    /// The array of pointers to functions that run before any library's initialisers.
    pub early_initialisers: Range<u64>,
    /// The array of pointers to functions that run when it has been loaded.
    pub initialisers: Range<u64>,
    /// The array of pointers to functions that run when it is unloaded, or at exit.
    pub finalisers: Range<u64>,
    /// The part of a writable segment that only the loader should write to.
    pub relocated_constants: Range<u64>,
    /// Whether it wants its functions bound at once, whatever `dlopen` is told.
    pub binds_now: bool,
    /// Whether it stays after its last `dlclose`.
    pub is_permanent: bool,
}

/// A place that is filled from a symbol.
#[derive(Debug)]
#[non_exhaustive]
pub struct Relocation {
    /// The address of the place.
    pub location: u64,
    /// What it receives.
    pub kind: RelocationKind,
    /// The symbol's name; empty if there is none.
    pub name: Box<str>,
    /// The version of the symbol that it was linked against.
    pub version: Option<Box<str>>,
    /// The image's own definition of the symbol, if it has one.
    pub definition: Option<Symbol>,
    /// Whether another image's definition may take the place of that.
    pub is_preemptible: bool,
    /// Whether the image can do without the symbol.
    pub is_weak: bool,
    /// What is added to the symbol's address.
    pub addend: i64,
}

/// What a [`Relocation`] stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// A capability to the symbol.
    Capability,
    /// The same, for nothing but calls, so that the symbol need not exist until one is made.
    Callee,
    /// The symbol's address, as a 64-bit integer; without a symbol, the image's base.
    Address,
    /// The symbol's size.
    Size,
    /// What tells `__tls_get_addr` which block has the thread-local symbol.
    TlsModule,
    /// The thread-local symbol's offset in its block.
    TlsOffset,
    /// The thread-local symbol's offset from the thread pointer.
    ThreadOffset,
}

/// An entry of `__cap_relocs`: a capability to part of the image itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CapReloc {
    /// Where the capability is stored.
    pub location: u64,
    /// The start of the object.
    pub base: u64,
    /// The capability's address, from the start of the object.
    pub offset: u64,
    /// The size of the object; 0 leaves the bounds alone.
    pub length: u64,
    /// What the capability may do.
    pub kind: CapRelocKind,
}

/// What a [`CapReloc`] points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapRelocKind {
    /// Writable data.
    Data,
    /// Read-only data.
    Constant,
    /// Code, through a sealed entry.
    Function,
    /// Code, through a capability that is left unsealed.
    UnsealedCode,
}

impl CapReloc {
    const SIZE: usize = 40;

    pub(crate) fn read_table(bytes: &[u8]) -> Result<Vec<Self>, ElfError> {
        let (entries, []) = bytes.as_chunks::<{ Self::SIZE }>() else {
            return Err(ElfError::Inconsistent("__cap_relocs ends in the middle of an entry".into()));
        };
        entries.iter().map(Self::read).collect()
    }

    fn read(entry: &[u8; Self::SIZE]) -> Result<Self, ElfError> {
        let words = entry.as_chunks().0;
        let [location, base, offset, length, flags] = std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        // The flags are the top five bits: function, constant, indirect, code address, unsealed.
        let kind = match flags.rotate_left(5) {
            0b00000 => CapRelocKind::Data,
            0b01000 => CapRelocKind::Constant,
            0b10000 | 0b10010 => CapRelocKind::Function,
            0b10001 | 0b10011 => CapRelocKind::UnsealedCode,
            0b10100 => return Err(ElfError::Unsupported("it has indirect functions (ifunc)".into())),
            _ => return Err(ElfError::Unsupported(format!("a capability relocation has the flags {flags:#x}"))),
        };
        Ok(Self { location, base, offset, length, kind })
    }
}

fn value(elf: &Elf, wanted: u64) -> Option<u64> {
    elf.dynamic.as_ref()?.dyns.iter().find(|entry| entry.d_tag == wanted).map(|entry| entry.d_val)
}

/// Where the file holds the `__cap_relocs` that its dynamic section points to.
pub(crate) fn cap_relocs(elf: &Elf, segments: &[Segment]) -> Result<Option<Range<usize>>, ElfError> {
    let (Some(address), Some(size @ 1..)) = (value(elf, CAP_RELOCS), value(elf, CAP_RELOCS_SIZE)) else {
        return Ok(None);
    };
    let outside = || ElfError::Inconsistent("__cap_relocs is outside the loaded segments".into());
    locate(segments, address, size).map(Some).ok_or_else(outside)
}

impl Dynamic {
    pub(crate) fn read(elf: &Elf) -> Result<Self, ElfError> {
        if value(elf, THREAD_GOT_RELOCATIONS).is_some() {
            return Err(ElfError::Unsupported("its thread-local variables use the TGOT convention".into()));
        }
        if elf.interpreter.is_none() && value(elf, tag::DT_INIT).or(value(elf, tag::DT_FINI)).is_some() {
            return Err(ElfError::Unsupported("it has an _init or _fini function; use a constructor instead".into()));
        }
        let range = |start: u64, size| start..start.saturating_add(size);
        let array = |address, size| range(value(elf, address).unwrap_or(0), value(elf, size).unwrap_or(0));
        let has_flag = |flags, flag| value(elf, flags).is_some_and(|flags| flags & flag != 0);
        if elf.dynsyms.iter().any(|symbol| symbol.st_type() == sym::STT_GNU_IFUNC && symbol.st_shndx != 0) {
            return Err(ElfError::Unsupported("it has indirect functions (ifunc)".into()));
        }
        let is_symbolic = value(elf, tag::DT_SYMBOLIC).is_some() || has_flag(tag::DT_FLAGS, tag::DF_SYMBOLIC);
        let relocated = elf.program_headers.iter().find(|header| header.p_type == PT_GNU_RELRO);
        let versions = Versions::read(elf);
        let entries = elf.dynrelas.iter().chain(&elf.pltrelocs).filter(|entry| entry.r_type != reloc::R_RISCV_NONE);
        let relocations = entries.map(|entry| Relocation::read(elf, &entry, &versions, is_symbolic));
        Ok(Self {
            name: elf.soname.map(Box::from),
            libraries: elf.libraries.iter().map(|&name| name.into()).collect(),
            run_path: elf.runpaths.first().map(|&path| path.into()),
            inherited_path: elf.rpaths.first().filter(|_| elf.runpaths.is_empty()).map(|&path| path.into()),
            relocations: relocations.collect::<Result<_, _>>()?,
            exports: Exports::read(elf, &versions, value(elf, tag::DT_STRTAB).unwrap_or(0)),
            early_initialisers: array(tag::DT_PREINIT_ARRAY, tag::DT_PREINIT_ARRAYSZ),
            initialisers: array(tag::DT_INIT_ARRAY, tag::DT_INIT_ARRAYSZ),
            finalisers: array(tag::DT_FINI_ARRAY, tag::DT_FINI_ARRAYSZ),
            relocated_constants: relocated.map_or(0..0, |header| range(header.p_vaddr, header.p_memsz)),
            binds_now: has_flag(tag::DT_FLAGS, tag::DF_BIND_NOW) || has_flag(tag::DT_FLAGS_1, tag::DF_1_NOW),
            is_permanent: has_flag(tag::DT_FLAGS_1, tag::DF_1_NODELETE),
        })
    }

    /// The references to symbols that it does not define.
    pub fn imports(&self) -> impl Iterator<Item = &Relocation> {
        self.relocations.iter().filter(|relocation| relocation.definition.is_none() && !relocation.name.is_empty())
    }
}

impl Relocation {
    fn read(elf: &Elf, entry: &Reloc, versions: &Versions, is_symbolic: bool) -> Result<Self, ElfError> {
        let kind = match entry.r_type {
            R_RISCV_CHERI_CAPABILITY => RelocationKind::Capability,
            reloc::R_RISCV_JUMP_SLOT => RelocationKind::Callee,
            reloc::R_RISCV_64 | reloc::R_RISCV_RELATIVE => RelocationKind::Address,
            R_RISCV_CHERI_SIZE => RelocationKind::Size,
            reloc::R_RISCV_TLS_DTPMOD64 => RelocationKind::TlsModule,
            reloc::R_RISCV_TLS_DTPREL64 => RelocationKind::TlsOffset,
            reloc::R_RISCV_TLS_TPREL64 => RelocationKind::ThreadOffset,
            other => return Err(ElfError::Unsupported(format!("it has a dynamic relocation of type {other}"))),
        };
        let missing = || ElfError::Inconsistent(format!("the relocation at {:#x} has no symbol", entry.r_offset));
        let symbol =
            if entry.r_sym == 0 { sym::Sym::default() } else { elf.dynsyms.get(entry.r_sym).ok_or_else(missing)? };
        let is_open = symbol.st_bind() != sym::STB_LOCAL && symbol.st_visibility() == sym::STV_DEFAULT;
        Ok(Self {
            location: entry.r_offset,
            kind,
            name: elf.dynstrtab.get_at(symbol.st_name).ok_or_else(missing)?.into(),
            version: versions.of(entry.r_sym),
            definition: Symbol::defined_by(&symbol, &elf.dynstrtab),
            is_preemptible: is_open && !is_symbolic,
            is_weak: symbol.st_bind() == sym::STB_WEAK,
            addend: entry.r_addend.unwrap_or(0),
        })
    }
}
