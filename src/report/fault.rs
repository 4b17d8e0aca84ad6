//! A [`FaultReport`] as plain data, for the JSON.

use serde::{Deserialize, Serialize};

use crate::{BadFree, Bug, FaultReport, Frame, HeapObject, HowLost, MemoryAccess, StackObject, TagLoss, Trap};

/// The fault that killed a guest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// The kind of [`Bug`], in kebab case, such as `use-after-free`.
    pub bug: String,
    /// What the hardware objected to, if it did.
    pub cause: Option<String>,
    /// The name of the signal.
    pub signal: String,
    /// The process.
    pub process: u32,
    /// The thread.
    pub thread: u32,
    /// The faulting instruction, disassembled.
    pub instruction: Option<String>,
    /// What the program tried to read or write.
    pub access: Option<FaultAccess>,
    /// The capability at fault.
    pub capability: Option<FaultCapability>,
    /// The thread's frames, innermost first.
    pub backtrace: Vec<FaultFrame>,
    /// The heap object that the capability was made for.
    pub object: Option<FaultObject>,
    /// The stack object that it was made for.
    pub stack_object: Option<FaultStackObject>,
    /// Where it lost its tag.
    pub tag_loss: Option<FaultTagLoss>,
    /// The system call that was to make the access.
    pub system_call: Option<String>,
    /// The whole report, as it is printed.
    pub text: String,
}

/// A read or a write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultAccess {
    /// `read` or `write`.
    pub kind: String,
    /// Its first address.
    pub address: u64,
    /// How many bytes.
    pub size: u64,
}

/// A capability in a register.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultCapability {
    /// The register's name.
    pub register: String,
    /// Whether it is valid.
    pub tagged: bool,
    /// Where it points.
    pub address: u64,
    /// The start of its bounds.
    pub base: u64,
    /// Their length, or 2^64 - 1 for all of memory.
    pub length: u64,
}

/// A function that was running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultFrame {
    /// An address inside the instruction.
    pub address: u64,
    /// The function's name.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in it.
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// Whether the function was inlined into that of the next frame.
    pub inlined: bool,
}

/// The life of a heap object, as in [`HeapObject`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultObject {
    /// Its first address.
    pub base: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where it was allocated.
    pub allocated: Vec<FaultFrame>,
    /// Where it was freed, if it was.
    pub freed: Option<Vec<FaultFrame>>,
    /// The epoch that revoked the pointer.
    pub revoked_by: Option<u64>,
    /// How many earlier objects had the same address and size.
    pub namesakes: usize,
}

/// The life of a stack object, as in [`StackObject`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultStackObject {
    /// Its first address.
    pub base: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where its address was first taken.
    pub made: Vec<FaultFrame>,
    /// Where it ended, if it has.
    pub ended: Option<Vec<FaultFrame>>,
}

/// The loss of a tag, as in [`TagLoss`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultTagLoss {
    /// The [`HowLost`], in kebab case, such as `copied-as-bytes`.
    pub how: String,
    /// Where.
    pub place: Vec<FaultFrame>,
}

/// Blocks that were leaked from one place, as in [`crate::Leak`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leak {
    /// The process.
    pub process: u32,
    /// How many blocks.
    pub blocks: u64,
    /// Their size in all.
    pub bytes: u64,
    /// Where they were allocated.
    pub allocated: Vec<FaultFrame>,
}

impl Leak {
    pub(crate) fn of(leak: &crate::Leak) -> Self {
        Self { process: leak.process, blocks: leak.blocks, bytes: leak.bytes, allocated: frames(&leak.allocated) }
    }
}

impl Fault {
    pub(crate) fn of(report: &FaultReport) -> Self {
        let capability = report.capability.map(|(register, capability)| FaultCapability {
            register: register.to_string(),
            tagged: capability.is_tagged(),
            address: capability.address(),
            base: capability.base(),
            length: capability.length().try_into().unwrap_or(u64::MAX),
        });
        Self {
            bug: name_of(&report.bug).to_owned(),
            cause: report.trap.map(|trap| match trap {
                Trap::Capability(fault) => fault.cause.to_string(),
                Trap::Memory(fault) => fault.kind.to_string(),
                other => other.to_string(),
            }),
            signal: report.signal.to_string(),
            process: report.process,
            thread: report.thread,
            instruction: report.instruction.clone(),
            access: report.access.map(access),
            capability,
            backtrace: frames(&report.backtrace),
            object: report.object.as_ref().map(object),
            stack_object: report.stack_object.as_ref().map(stack_object),
            tag_loss: report.tag_loss.as_ref().map(tag_loss),
            system_call: report.system_call.clone(),
            text: report.to_string(),
        }
    }
}

fn name_of(bug: &Bug) -> &'static str {
    match bug {
        Bug::UseAfterFree => "use-after-free",
        Bug::UseAfterReturn => "use-after-return",
        Bug::UseAfterUnmap => "use-after-unmap",
        Bug::UninitialisedRead => "uninitialised-read",
        Bug::BadFree(BadFree::Double | BadFree::Revoked) => "double-free",
        Bug::BadFree(_) => "invalid-free",
        Bug::OutOfBounds => "out-of-bounds",
        Bug::StackOverflow => "stack-overflow",
        Bug::NullPointer => "null-pointer",
        Bug::InvalidPointer => "invalid-pointer",
        Bug::SharedPointer => "shared-pointer",
        Bug::MissingImport(_) => "missing-import",
        Bug::BadSignalFrame => "bad-signal-frame",
        Bug::Abort => "abort",
        _ => "other",
    }
}

fn stack_object(object: &StackObject) -> FaultStackObject {
    let ended = object.ended.as_deref().map(frames);
    FaultStackObject { base: object.base, size: object.size, made: frames(&object.made), ended }
}

fn tag_loss(loss: &TagLoss) -> FaultTagLoss {
    let how = match loss.how {
        HowLost::Strayed => "strayed",
        HowLost::PartlyOverwritten => "partly-overwritten",
        HowLost::Overwritten => "overwritten",
        HowLost::CopiedAsBytes => "copied-as-bytes",
        HowLost::CopiedToMisalignedPlace => "copied-to-misaligned-place",
        HowLost::MadeFromInteger => "made-from-integer",
        HowLost::StoredAsInteger => "stored-as-integer",
        _ => "cleared",
    };
    FaultTagLoss { how: how.to_owned(), place: frames(&loss.place) }
}

fn access(access: MemoryAccess) -> FaultAccess {
    let kind = if access.is_write { "write" } else { "read" };
    FaultAccess { kind: kind.to_owned(), address: access.address, size: access.size }
}

fn object(object: &HeapObject) -> FaultObject {
    FaultObject {
        base: object.base,
        size: object.size,
        allocated: frames(&object.allocated),
        freed: object.freed.as_deref().map(frames),
        revoked_by: object.revoked_by,
        namesakes: object.namesakes,
    }
}

pub(crate) fn frames(frames: &[Frame]) -> Vec<FaultFrame> {
    let plain = |frame: &Frame| FaultFrame {
        address: frame.address,
        function: frame.function.clone(),
        file: frame.line.as_ref().map(|line| line.file.to_string()),
        line: frame.line.as_ref().map(|line| line.line),
        source: frame.source.clone(),
        inlined: frame.is_inlined,
    };
    frames.iter().map(plain).collect()
}
