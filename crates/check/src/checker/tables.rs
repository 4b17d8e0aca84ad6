//! The invariants of page tables and TLBs, which hold when an epoch has ended.

use capsweep_mmu::{AddressSpace, Generation, LoadGate, Pte};
use capsweep_os::StoppedProcess;

/// Describes a page that sweeps would skip although it holds a tag. No hart or sweeper may be at work.
pub(super) fn find_tagged_clean_page(space: &AddressSpace) -> Option<String> {
    space.pages(AddressSpace::ALL).filter(|entry| !entry.get().may_hold_tags()).find_map(|entry| {
        let granule = space.memory().tags(entry.get().frame()).next()?;
        Some(format!("the page at {} counts as clean, but its granule {granule} is tagged", entry.page().start()))
    })
}

/// Describes a page, TLB entry or hart that is in the old generation.
pub(super) fn find_old_generation(world: &mut StoppedProcess) -> Option<String> {
    let space = world.process().space();
    let current = space.generation();
    if let Some(entry) = space.pages(AddressSpace::ALL).find(|entry| is_old(entry.get(), current)) {
        return Some(format!("the page at {} is in the old generation", entry.page().start()));
    }
    world.harts().find_map(|(thread, hart)| {
        if hart.mmu().generation() != current {
            return Some(format!("thread {thread} is in the old generation"));
        }
        let (page, _) = hart.mmu_mut().cached_entries().find(|&(_, pte)| is_old(pte, current))?;
        Some(format!("the TLB of thread {thread} has the old generation for the page at {}", page.start()))
    })
}

/// An entry that always traps is in no generation, so it cannot be mistaken for a current one.
fn is_old(pte: Pte, current: Generation) -> bool {
    pte.permits_tags() && pte.load_gate() == LoadGate::Generation(current.flipped())
}
