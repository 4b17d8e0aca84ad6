//! What is said of a fault, as data and as text.

mod findings;

use std::fmt;

use capsweep_alloc_shim::BadFree;
use capsweep_cap::Capability;
use capsweep_elf::SourceLine;
use capsweep_emu::{CapabilityRegister, Trap};
use capsweep_link::LinkMap;

pub use self::findings::{Leak, StackObject, TagLoss};
use crate::signals::Signal;

/// Why a thread was killed, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultReport {
    /// What the program did wrong.
    pub bug: Bug,
    /// The signal that ended the process.
    pub signal: Signal,
    /// The process.
    pub process: u32,
    /// The thread.
    pub thread: u32,
    /// The exception, unless it was the allocator or the program itself that objected.
    pub trap: Option<Trap>,
    /// The instruction that raised it, disassembled.
    pub instruction: Option<String>,
    /// The capability at fault, and where it was.
    pub capability: Option<(CapabilityRegister, Capability)>,
    /// What the program tried to read or write, if that was the fault.
    pub access: Option<MemoryAccess>,
    /// The thread's frames, innermost first, up to `main`; at most 64, and those inlined into them.
    pub backtrace: Vec<Frame>,
    /// The heap object that the capability was made for, if it is recent enough to be remembered.
    pub object: Option<HeapObject>,
    /// The stack object that it was made for. Only a run that looks for bugs knows this and the next two.
    pub stack_object: Option<StackObject>,
    /// Where it lost its tag.
    pub tag_loss: Option<TagLoss>,
    /// The system call that was to make the access.
    pub system_call: Option<String>,
}

/// A read or a write that a program attempted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// Whether it writes, as an atomic operation does too.
    pub is_write: bool,
    /// Its first address.
    pub address: u64,
    /// How many bytes.
    pub size: u64,
}

impl MemoryAccess {
    #[doc(hidden)]
    pub fn new(is_write: bool, address: u64, size: u64) -> Self {
        Self { is_write, address, size }
    }
}

impl fmt::Display for MemoryAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_write { "write" } else { "read" };
        write!(f, "{kind} of {} byte{} at {:#x}", self.size, if self.size == 1 { "" } else { "s" }, self.address)
    }
}

/// What a program did wrong, in a C programmer's terms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Bug {
    /// It used a pointer to a heap object that had been freed.
    #[error("use after free")]
    UseAfterFree,
    /// It used a pointer to a stack object whose function had returned.
    #[error("use after return")]
    UseAfterReturn,
    /// It used a pointer to memory that had been unmapped.
    #[error("use after munmap")]
    UseAfterUnmap,
    /// It read a part of a heap object that it had never written. Only a strategy that keeps track can tell.
    #[error("read of uninitialised memory")]
    UninitialisedRead,
    /// It gave `free` or `realloc` something that is not a live allocation.
    #[error(transparent)]
    BadFree(BadFree),
    /// It went past the bounds of a pointer.
    #[error("out-of-bounds access")]
    OutOfBounds,
    /// It used up its stack.
    #[error("stack overflow")]
    StackOverflow,
    /// It used a null pointer.
    #[error("null pointer dereference")]
    NullPointer,
    /// It used an integer as a pointer, or a pointer that had lost its tag.
    #[error("use of an invalid pointer")]
    InvalidPointer,
    /// It kept a pointer in memory that a file or another process shares.
    #[error("pointer in memory that a file or another process shares, where it cannot be revoked and so has no tag")]
    SharedPointer,
    /// It used an import that no library defines.
    #[error("use of {0}, which neither capsweep's C library nor any other defines")]
    MissingImport(String),
    /// A signal handler could not be given its frame, or returned with a damaged one.
    #[error("no usable stack for the frame of a signal handler")]
    BadSignalFrame,
    /// It called `abort`.
    #[error("abort")]
    Abort,
    /// The [trap](FaultReport::trap) says all that is known.
    #[error("fault")]
    Other,
}

/// The life of a heap object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapObject {
    /// Its first address.
    pub base: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where it was allocated, innermost first. Empty if that is forgotten.
    pub allocated: Vec<Frame>,
    /// Where it was freed, if it was. Empty if that is forgotten.
    pub freed: Option<Vec<Frame>>,
    /// The first epoch that began after it was freed, counting from 1, if the pointer has lost its tag by then.
    pub revoked_by: Option<u64>,
    /// How many earlier objects had the same address and size. The pointer may be to one of those instead.
    pub namesakes: usize,
}

impl fmt::Display for FaultReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = self.trap.map(|trap| match trap {
            Trap::Capability(fault) => fault.cause.to_string(),
            other => other.to_string(),
        });
        match (&self.bug, cause) {
            (Bug::Other, Some(cause)) => write!(f, "{cause} ({})", self.signal)?,
            (bug, Some(cause)) => write!(f, "{bug}: {cause} ({})", self.signal)?,
            (bug, None) => write!(f, "{bug} ({})", self.signal)?,
        }
        if self.thread != self.process {
            write!(f, " in thread {}", self.thread)?;
        }
        if let (Some(instruction), Some(frame)) = (&self.instruction, self.backtrace.first()) {
            field(f, "instruction", format_args!("{:#x}: {instruction}", frame.address))?;
        }
        if let Some((register, capability)) = self.capability {
            field(f, "capability", format_args!("{register} = {capability}"))?;
        }
        if let Some(access) = self.access {
            field(f, "access", access)?;
            if let (Bug::OutOfBounds, Some((_, capability))) = (&self.bug, self.capability) {
                let offset = access.address.wrapping_sub(capability.base()).cast_signed();
                write!(f, ", at offset {offset} of {} bytes", self.object_size(capability))?;
            }
        }
        self.system_call.iter().try_for_each(|call| field(f, "system call", call))?;
        frames(f, "in", &self.backtrace)?;
        self.object.iter().try_for_each(|object| write!(f, "\n{object}"))?;
        self.write_findings(f)
    }
}

impl fmt::Display for HeapObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}-byte object at {:#x} was", self.size, self.base)?;
        frames(f, "allocated in", &self.allocated)?;
        if let Some(freed) = &self.freed {
            frames(f, "freed in", freed)?;
        }
        if let Some(epoch) = self.revoked_by {
            field(f, "revoked by", format_args!("epoch {epoch}"))?;
        }
        if self.namesakes > 0 && self.freed.is_some() {
            write!(
                f,
                "\nearlier objects of that address and size, which the pointer may be to instead: {}",
                self.namesakes
            )?;
        }
        Ok(())
    }
}

fn field(f: &mut fmt::Formatter<'_>, label: &str, value: impl fmt::Display) -> fmt::Result {
    write!(f, "\n  {label:<13} {value}")
}

/// One line for each frame, or for each run of equal frames. The first whose source can be read is quoted.
fn frames(f: &mut fmt::Formatter<'_>, label: &str, frames: &[Frame]) -> fmt::Result {
    if frames.is_empty() {
        return field(f, label, "a place that is no longer remembered");
    }
    let labels = std::iter::once(label).chain(std::iter::repeat("  called from"));
    let mut has_quoted = false;
    for (run, label) in frames.chunk_by(PartialEq::eq).zip(labels) {
        let frame = &run[0];
        field(f, label, format_args!("{frame}{}", if run.len() > 1 { " (repeatedly)" } else { "" }))?;
        if let Some(source) = frame.source.as_ref().filter(|_| !has_quoted) {
            field(f, "", format_args!("| {source}"))?;
            has_quoted = true;
        }
    }
    Ok(())
}

/// An instruction that was running, or a call that had not returned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// An address inside the instruction.
    pub address: u64,
    /// The function, if the program has symbols.
    pub function: Option<String>,
    /// The source line, if the program has debug information.
    pub line: Option<SourceLine>,
    /// The text of that line, if its file is still where it was compiled.
    pub source: Option<String>,
    /// Whether the function was inlined into that of the next frame, which has the same address.
    pub is_inlined: bool,
}

impl Frame {
    /// Looks `address` up in a process's images. If functions were inlined there, this is the innermost.
    pub fn at(images: &LinkMap, address: u64) -> Self {
        Self::all_at(images, address).swap_remove(0)
    }

    /// A frame for each function that was inlined at `address`, innermost first, and then one for its own.
    fn all_at(images: &LinkMap, address: u64) -> Vec<Self> {
        let Some((module, in_file)) = images.module_at(address) else {
            return vec![Self { address, function: None, line: None, source: None, is_inlined: false }];
        };
        let frames = module.image().source_frames(in_file).into_iter().map(|frame| Self {
            address,
            function: frame.function.as_deref().map(str::to_owned),
            line: frame.line,
            source: frame.text,
            is_inlined: frame.is_inlined,
        });
        frames.collect()
    }

    /// Looks up each of `addresses`, leaving out the start-up code that called `main`.
    #[doc(hidden)]
    pub fn up_to_main(images: &LinkMap, addresses: impl Iterator<Item = u64>) -> Vec<Self> {
        let mut frames: Vec<_> = addresses.flat_map(|address| Self::all_at(images, address)).collect();
        if let Some(main) = frames.iter().rposition(|frame| frame.function.as_deref() == Some("main")) {
            frames.truncate(main + 1);
        }
        frames
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.function, &self.line) {
            (Some(function), Some(line)) => write!(f, "{function} at {line}"),
            (Some(function), None) => write!(f, "{function} at {:#x}", self.address),
            (None, _) => write!(f, "{:#x}", self.address),
        }
    }
}

impl FaultReport {
    #[doc(hidden)]
    pub fn new(bug: Bug, signal: Signal, process: u32, thread: u32, backtrace: Vec<Frame>) -> Self {
        Self {
            bug,
            signal,
            process,
            thread,
            backtrace,
            trap: None,
            instruction: None,
            capability: None,
            access: None,
            object: None,
            stack_object: None,
            tag_loss: None,
            system_call: None,
        }
    }
}

impl HeapObject {
    #[doc(hidden)]
    pub fn new(base: u64, size: u64, allocated: Vec<Frame>) -> Self {
        Self { base, size, allocated, freed: None, revoked_by: None, namesakes: 0 }
    }
}
