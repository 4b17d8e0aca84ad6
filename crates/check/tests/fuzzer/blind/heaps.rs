//! Broken heap policies and guards.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Addr, Attempt, GRANULE_SIZE, Guard, Hooks, MemoryFault, PAGE_SIZE, Port};
use capsweep_revoke::parts::{HeapPolicy, Part, Quarantine, Terms, Versions};
use capsweep_revoke::{Block, Disposal, Epoch, Shortage, bitmap, layout};

const KIB: u64 = 1 << 10;
const GIB: u64 = 1 << 30;
/// The memory that one word of the bitmap stands for.
const BITMAP_WORD_SPAN: u64 = u64::BITS as u64 * GRANULE_SIZE;
/// The memory that one page of the bitmap stands for.
const BITMAP_PAGE_SPAN: u64 = PAGE_SIZE * u8::BITS as u64 * GRANULE_SIZE;

/// [`Quarantine`], but for one flaw. Each says what program it fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BrokenQuarantine {
    /// A pointer that is bounded to a part of a freed block, more than 64 KiB in, survives.
    PaintsAtMost64Kib,
    /// It takes a block of 128 KiB or more to be fresh from the OS, so the next owner reads the last one's data.
    LeavesLargeBlocksUncleared,
    /// A block that is freed during an epoch loses its paint when a neighbour is released, and keeps its pointers.
    UnpaintsWholeWords,
    /// If a block crosses a multiple of 512 KiB, a pointer that is bounded to a part beyond that survives.
    PaintsOneBitmapPage,
    /// It takes the heap to be 4 GiB long, so pointers to blocks beyond that survive.
    TestsOnlyTheFirst4Gib,
    /// It compares epochs as bytes, so a block that is freed during the 127th is released when that one closes.
    ComparesEpochsAsBytes,
    /// Pointers to what a guest's own allocator has painted in an `mmap` arena survive.
    TestsOnlyTheHeap,
    /// It takes the last granule's address for the end, so a pointer that is bounded to a block's last field survives.
    LeavesTheLastGranuleUnpainted,
}

impl Part for BrokenQuarantine {
    fn terms(&self) -> Terms {
        Quarantine.terms()
    }
}

impl HeapPolicy for BrokenQuarantine {
    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        match self {
            Self::LeavesLargeBlocksUncleared if block.size >= 128 * KIB => Ok(()),
            _ => Quarantine.clear(block, memory),
        }
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        let size = match self {
            Self::PaintsAtMost64Kib => block.size.min(64 * KIB),
            Self::PaintsOneBitmapPage => block.size.min(BITMAP_PAGE_SPAN - block.start.0 % BITMAP_PAGE_SPAN),
            Self::LeavesTheLastGranuleUnpainted => (block.size - GRANULE_SIZE).max(GRANULE_SIZE),
            _ => block.size,
        };
        Quarantine.on_free(Block { size, ..block }, capability, memory)
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        let tested = match self {
            Self::TestsOnlyTheFirst4Gib => layout::ALL.start..layout::HEAP.start + 4 * GIB,
            Self::TestsOnlyTheHeap => layout::HEAP,
            _ => layout::ALL,
        };
        tested.contains(&Addr(capability.base())) && Quarantine.is_dead(capability, memory)
    }

    fn may_release(&self, freed: Epoch, now: Epoch) -> bool {
        match self {
            Self::ComparesEpochsAsBytes => now.0 as u8 >= freed.cleared_at().0 as u8,
            _ => Quarantine.may_release(freed, now),
        }
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        if *self != Self::UnpaintsWholeWords {
            return Quarantine.on_release(block, memory);
        }
        let start = Addr(block.start.0 / BITMAP_WORD_SPAN * BITMAP_WORD_SPAN);
        let end = Addr(block.end().0.next_multiple_of(BITMAP_WORD_SPAN));
        bitmap::unpaint(Block { start, size: end - start }, memory)
    }
}

/// [`Versions`] whose check is switched on by a mask with a bit for each of eight harts. A ninth thread can use a
/// pointer after it has been freed.
#[derive(Clone, Default)]
pub struct VersionsForEightHarts(Versions);

struct MaskedCheck(Arc<dyn Guard>);

impl Guard for MaskedCheck {
    fn hooks(&self) -> Hooks {
        self.0.hooks()
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        attempt.hart.0 >= u8::BITS.into() || self.0.permits(attempt, memory)
    }
}

impl Part for VersionsForEightHarts {
    fn terms(&self) -> Terms {
        self.0.terms()
    }
}

impl HeapPolicy for VersionsForEightHarts {
    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        self.0.on_allocate(block, memory)
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        self.0.is_outdated(capability, memory)
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        self.0.on_free(block, capability, memory)
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        self.0.is_dead(capability, memory)
    }

    fn on_release(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        self.0.on_release(block, memory)
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(MaskedCheck(self.0.guard()?)))
    }

    fn is_prompt(&self) -> bool {
        self.0.is_prompt()
    }
}
