//! The tag protocol: how sixteen bytes and their tag move as one unit. `tests/protocol.rs` model-checks this file.
//!
//! A tag byte is 0 when clear, 1 when set, and 2 to 255 when set and claimed by that sweeper.
//!
//! - A writer stores the data and then the tag. On a page that several harts use, each holds the sequence lock, and
//!   capability loads validate against it. Data loads never look at either.
//! - A sweeper never locks and never writes data. It claims the tag, judges the capability, and swaps its claim for
//!   the verdict. A newer store overwrites the claim, so that swap fails and the store stands.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use capsweep_cap::{Capability, Target};

use crate::sync::{AtomicU8, AtomicU64, back_off, fence};

const CLEAR: u8 = 0;
const SET: u8 = 1;

/// One capability's worth of memory.
#[derive(Clone, Copy)]
pub struct Granule<'a> {
    /// The address, then the metadata.
    pub words: &'a [AtomicU64; 2],
    pub tag: &'a AtomicU8,
    /// Odd while a writer is at work. Neighbouring granules share it.
    pub sequence: &'a AtomicU64,
    pub target: Target,
}

impl Granule<'_> {
    /// Reads the capability. It may be torn if a writer is at work.
    #[inline(always)]
    pub fn read(self) -> Capability {
        self.contents(self.is_tagged())
    }

    #[inline(always)]
    pub fn is_tagged(self) -> bool {
        self.tag.load(Acquire) != CLEAR
    }

    #[inline(always)]
    pub fn contents(self, tagged: bool) -> Capability {
        Capability::from_parts(tagged, self.words[1].load(Relaxed), self.words[0].load(Relaxed)).in_target(self.target)
    }

    /// Reads a capability that was stored whole, whatever the writers do.
    #[inline(always)]
    pub fn read_validated(self) -> Capability {
        let mut attempts = 0;
        loop {
            match self.try_read_validated() {
                Some(capability) => return capability,
                None => back_off(&mut attempts),
            }
        }
    }

    /// The same, unless a writer is in the way.
    #[inline(always)]
    pub fn try_read_validated(self) -> Option<Capability> {
        let before = self.sequence.load(Acquire);
        let capability = self.read();
        fence(Acquire);
        (before & 1 == 0 && self.sequence.load(Relaxed) == before).then_some(capability)
    }

    /// Writes the capability. The caller is the only writer, or holds the lock.
    #[inline(always)]
    pub fn write(self, capability: Capability) {
        self.words[0].store(capability.address(), Relaxed);
        self.words[1].store(capability.metadata(), Relaxed);
        self.tag.store(if capability.is_tagged() { SET } else { CLEAR }, Release);
    }

    /// Follows every data store. Leaving a clear tag alone keeps its host cache line, and its host page, clean.
    #[inline(always)]
    pub fn clear_tag(self) {
        if self.tag.load(Relaxed) != CLEAR {
            self.tag.store(CLEAR, Release);
        }
    }

    /// Runs `write` as the only writer.
    #[inline(always)]
    pub fn locked<R>(self, write: impl FnOnce() -> R) -> R {
        let mut attempts = 0;
        loop {
            match self.try_lock() {
                Some(before) => return self.write_and_unlock(before, write),
                None => back_off(&mut attempts),
            }
        }
    }

    /// The same, unless another writer is in the way.
    #[inline(always)]
    pub fn try_locked<R>(self, write: impl FnOnce() -> R) -> Option<R> {
        let before = self.try_lock()?;
        Some(self.write_and_unlock(before, write))
    }

    #[inline(always)]
    fn try_lock(self) -> Option<u64> {
        let even = self.sequence.load(Relaxed) & !1;
        self.sequence.compare_exchange(even, even + 1, Acquire, Relaxed).ok()
    }

    #[inline(always)]
    fn write_and_unlock<R>(self, before: u64, write: impl FnOnce() -> R) -> R {
        fence(Release);
        let result = write();
        self.sequence.store(before.wrapping_add(2), Release);
        result
    }

    /// Clears the tag if the granule holds a capability that `is_dead`, and says whether it did. No other sweeper may
    /// be using `claim`.
    pub fn revoke_if(self, claim: u8, is_dead: impl FnOnce(Capability) -> bool) -> bool {
        let mut attempts = 0;
        loop {
            match self.tag.compare_exchange(SET, claim, AcqRel, Acquire) {
                Ok(_) => break,
                Err(CLEAR) => return false,
                // Another sweeper's verdict must land before this one may call the page swept.
                Err(_) => back_off(&mut attempts),
            }
        }
        // A torn value means that a writer is about to overwrite the tag, so any verdict on it is harmless.
        let dead = is_dead(self.contents(true));
        fence(Acquire);
        let verdict = if dead { CLEAR } else { SET };
        self.tag.compare_exchange(claim, verdict, AcqRel, Relaxed).is_ok() && dead
    }
}
