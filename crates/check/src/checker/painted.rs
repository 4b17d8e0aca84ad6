//! What a guest's own allocator paints in the bitmap before an epoch begins must be unreachable when it ends.
//!
//! Paint alone does not say what the epoch owes. An allocator may take a block that the last epoch cleared, and
//! unpaint, hand out and paint it again while this one is open. So the epoch is held only to the paint that some
//! capability still reaches as it begins, which no allocator may touch until it has ended.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, AddressSpace, GRANULE_SIZE};
use capsweep_os::Process;
use capsweep_revoke::{Auditor, Epoch, Invariant, async_trait, bitmap, layout};

use super::scan::{Stale, visit_all};
use super::{Checker, is_usable};

impl Checker {
    /// An epoch is about to open.
    pub(super) async fn note_painted(&self, process: &Arc<Process>) {
        if !self.checks(Invariant::NoStaleAtReuse) || !has_ever_painted(process.space()) {
            return;
        }
        let mut world = process.stop().await;
        let space = process.space();
        let books = &mut *self.books.lock();
        visit_all(&mut world, |capability, _| {
            // A pool's block may be painted by the strategy, which then decides when it is released.
            if is_painted_by_guest(capability, space) && self.pool_object(&books.ledger, capability).is_none() {
                let top = u64::try_from(capability.top()).unwrap_or(u64::MAX);
                let bounds = capability.base()..top;
                if books.painted.gaps(&bounds).next().is_some() {
                    books.painted.insert(painted_start(bounds, space));
                }
            }
        });
    }

    /// An allocator learns from the published counters when it may reuse what it has painted.
    pub(super) fn check_published(&self, space: &AddressSpace, epoch: Epoch) {
        const COUNTERS: Addr = Addr(layout::INFO.0 + 16);
        let (Some(enqueue), Some(dequeue)) = (read_word(COUNTERS, space), read_word(COUNTERS + 8, space)) else {
            return;
        };
        if (enqueue, dequeue) != (epoch.0, epoch.0 - epoch.0 % 2) {
            let detail =
                format!("the counter is {epoch}, but guests see {enqueue} to enqueue and {dequeue} to dequeue");
            self.report(Invariant::EpochOrder, detail);
        }
    }
}

#[async_trait]
impl Auditor for Checker {
    async fn epoch_closing(&self) {
        let painted = std::mem::take(&mut self.books.lock().painted);
        let Some(process) = self.subject().process.upgrade().filter(|_| !painted.is_empty()) else { return };
        let mut world = process.stop().await;
        let space = process.space();
        let mut survivor = None;
        visit_all(&mut world, |capability, place| {
            if is_painted_by_guest(capability, space) && painted.contains(&capability.base()) {
                survivor.get_or_insert(Stale(capability, place));
            }
        });
        if let Some(stale) = survivor {
            let what = format!("the guest painted {} before the epoch that is ending", Addr(stale.0.base()));
            self.report(Invariant::NoStaleAtReuse, format!("{what}, but {stale}"));
        }
    }
}

/// Whether the bitmap has any page for addresses outside the heap.
fn has_ever_painted(space: &AddressSpace) -> bool {
    let byte_for = |addr: Addr| layout::BITMAP.start + addr.0 / GRANULE_SIZE / u64::from(u8::BITS);
    let outside = [layout::BITMAP.start..byte_for(layout::HEAP.start), byte_for(layout::HEAP.end)..layout::BITMAP.end];
    outside.into_iter().any(|range| space.pages(range).next().is_some())
}

/// Unlike a strategy's test, this costs no modelled time.
pub(super) fn is_painted(address: u64, space: &AddressSpace) -> bool {
    bitmap::TABLE.get(Addr(address), |word| read_word(word, space).unwrap_or(0)) == 1
}

fn read_word(addr: Addr, space: &AddressSpace) -> Option<u64> {
    let mut bytes = [0; 8];
    let is_read =
        space.entry(addr.page()).is_some_and(|entry| entry.get().is_present()) && space.read(addr, &mut bytes).is_ok();
    is_read.then(|| u64::from_le_bytes(bytes))
}

fn is_painted_by_guest(capability: Capability, space: &AddressSpace) -> bool {
    is_usable(capability)
        && !capability.permits(Perms::VMEM)
        && !layout::HEAP.contains(&Addr(capability.base()))
        && is_painted(capability.base(), space)
}

/// As much of the start of `range` as is painted.
fn painted_start(range: Range<u64>, space: &AddressSpace) -> Range<u64> {
    let mut end = Addr(range.start).align_down(GRANULE_SIZE).0;
    while end < range.end && is_painted(end, space) {
        end += GRANULE_SIZE;
    }
    range.start..end.min(range.end)
}
