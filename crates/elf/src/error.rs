//! Why a file cannot be run.

/// Why a file cannot be run. Each message is one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file does not start as ELF files do.
    #[error("not an ELF file")]
    NotElf,
    /// The file is shorter than its headers say.
    #[error("truncated ELF file: it has {size} bytes, but {needed} are needed for {part}")]
    Truncated {
        /// What is cut short.
        part: &'static str,
        /// Where that part ends.
        needed: u64,
        /// The size of the file.
        size: u64,
    },
    /// The file is for another machine.
    #[error("built for {0}, not for RV64 with CHERI")]
    Foreign(Foreign),
    /// The file names a version of CHERI that no target implements.
    #[error("built for the CHERI extension `{0}`; capsweep runs ISAv9, and drafts 0.9.3 and 0.9.9 of the standard one")]
    UnknownVersion(String),
    /// The file uses capabilities, but its pointers are integers.
    #[error("a hybrid CHERI program; rebuild it as pure-capability (-mabi=l64pc128d)")]
    Hybrid,
    /// The file is for FreeBSD without capabilities.
    #[error("a hybrid or plain FreeBSD program; rebuild it as pure-capability (-mabi=l64pc128d)")]
    PlainFreeBsd,
    /// The file needs Linux's dynamic linker.
    #[error("a dynamically linked Linux program; link it with -static")]
    DynamicLinux,
    /// The file is an object, a library or a core dump.
    #[error("{0}, not an executable")]
    NotExecutable(&'static str),
    /// The file was wanted as a shared library, and is something else.
    #[error("{0}, not a pure-capability shared library")]
    NotLibrary(&'static str),
    /// The file needs something that is not implemented.
    #[error("unsupported ELF file: {0}")]
    Unsupported(String),
    /// The file contradicts itself.
    #[error("inconsistent ELF file: {0}")]
    Inconsistent(String),
}

/// A machine whose programs do not run here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Foreign {
    /// 32-bit x86.
    #[error("x86")]
    X86,
    /// 64-bit x86.
    #[error("x86-64")]
    X86_64,
    /// 64-bit Arm.
    #[error("AArch64")]
    AArch64,
    /// Arm's CHERI prototype.
    #[error("Morello")]
    Morello,
    /// 32-bit RISC-V.
    #[error("RV32")]
    Rv32,
    /// The 32-bit CHERI microcontroller.
    #[error("CHERIoT")]
    Cheriot,
    /// Big-endian RISC-V.
    #[error("big-endian RISC-V")]
    BigEndian,
    /// Any other machine, by its number in the header.
    #[error("{name} (ELF machine {0})", name = goblin::elf::header::machine_to_str(*.0))]
    Other(u16),
}

impl From<goblin::error::Error> for ElfError {
    fn from(error: goblin::error::Error) -> Self {
        Self::Inconsistent(error.to_string().lines().next().unwrap_or_default().to_owned())
    }
}

/// The `size` bytes at `offset` of the file, or an error that says which `part` is cut short.
pub(crate) fn file_range(
    bytes: &[u8],
    offset: u64,
    size: u64,
    part: &'static str,
) -> Result<std::ops::Range<usize>, ElfError> {
    let needed = offset.saturating_add(size);
    if needed > bytes.len() as u64 {
        return Err(ElfError::Truncated { part, needed, size: bytes.len() as u64 });
    }
    Ok(offset as usize..needed as usize)
}
