//! What only a run that looks for bugs can tell.

use std::fmt;

use capsweep_cap::Capability;
use capsweep_emu::HowLost;

use super::{Bug, FaultReport, Frame, frames};

/// Where and how a pointer lost its tag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TagLoss {
    /// What happened to it.
    pub how: HowLost,
    /// Where, innermost first, as far as the program's own line. Empty if that is forgotten.
    pub place: Vec<Frame>,
}

/// A local variable or array, or a result of `alloca`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackObject {
    /// Its first address.
    pub base: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Where its function first takes its address.
    pub made: Vec<Frame>,
    /// Where its function returned, or where a jump out of that was noticed. `None` while it lives.
    pub ended: Option<Vec<Frame>>,
}

/// The blocks from one place that no capability reached when their process exited.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// The process.
    pub process: u32,
    /// How many blocks.
    pub blocks: u64,
    /// The sum of the sizes that were asked for.
    pub bytes: u64,
    /// Where they were allocated, innermost first.
    pub allocated: Vec<Frame>,
}

impl TagLoss {
    #[doc(hidden)]
    pub fn new(how: HowLost, place: Vec<Frame>) -> Self {
        Self { how, place }
    }
}

impl StackObject {
    #[doc(hidden)]
    pub fn new(base: u64, size: u64, made: Vec<Frame>, ended: Option<Vec<Frame>>) -> Self {
        Self { base, size, made, ended }
    }
}

impl Leak {
    #[doc(hidden)]
    pub fn new(process: u32, blocks: u64, bytes: u64, allocated: Vec<Frame>) -> Self {
        Self { process, blocks, bytes, allocated }
    }
}

impl FaultReport {
    /// The size of the object that `pointer` was made for. Its bounds may have been rounded up from that.
    pub(super) fn object_size(&self, pointer: Capability) -> u128 {
        let heap = self.object.as_ref().map(|object| (object.base, object.size));
        let stack = self.stack_object.as_ref().map(|object| (object.base, object.size));
        let object = heap.or(stack).filter(|&(base, _)| base == pointer.base());
        object.map_or(pointer.length(), |(_, size)| pointer.length().min(size.into()))
    }

    /// The paragraphs that end a report.
    pub(super) fn write_findings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stack_object.iter().try_for_each(|object| write!(f, "\n{object}"))?;
        match &self.tag_loss {
            Some(loss) => write!(f, "\n{loss}"),
            None if self.bug == Bug::InvalidPointer => f.write_str(
                "\nit was never set, was made from an integer, was copied as bytes, or strayed far out of bounds\n  \
                 --find-bugs names the line; for an integer or a copy it may need code built with -fsanitize=address",
            ),
            None => Ok(()),
        }
    }
}

impl fmt::Display for TagLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.how {
            HowLost::Strayed => "lost its tag when it strayed far out of its bounds",
            HowLost::PartlyOverwritten => "lost its tag when it was partly overwritten",
            HowLost::Overwritten => "lost its tag when it was overwritten with data",
            HowLost::CopiedAsBytes => "lost its tag when it was copied as bytes",
            HowLost::CopiedToMisalignedPlace => "lost its tag when it was copied to a misaligned place",
            HowLost::MadeFromInteger => "has no tag because it was made from an integer",
            HowLost::StoredAsInteger => "has no tag because it was made from an integer, and then stored",
            _ => "lost its tag when its bounds, its seal or the tag itself was changed",
        };
        write!(f, "the pointer {what}")?;
        frames(f, "in", &self.place)
    }
}

impl fmt::Display for StackObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {}-byte stack object at {:#x} was", self.size, self.base)?;
        frames(f, "made in", &self.made)?;
        self.ended.iter().try_for_each(|ended| frames(f, "ended in", ended))
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "leak: {} in {} that no pointer reaches",
            counted(self.bytes, "byte"),
            counted(self.blocks, "block")
        )?;
        frames(f, "allocated in", &self.allocated)
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
