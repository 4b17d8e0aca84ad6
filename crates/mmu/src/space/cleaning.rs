//! Retiring pages that have lost their tags, and under Zcheripte taking them back into use.
//!
//! There the bit that marks a page as clean also makes loads from it drop their tags. So no TLB may have the page as
//! clean while any hart can store a capability to it. Both changes therefore forbid stores until a shootdown has ended.
//! They hold the lock on the regions, for which a hart that faults meanwhile waits.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::AddressSpace;
use crate::regions::Regions;
use crate::{Access, Addr, LoadGate, Page, PageEntry, has_dirty_bit};

impl AddressSpace {
    /// Marks as capability-clean, and not dirty, those of `pages` that hold no tag, while harts run. The others keep
    /// their CD bits.
    pub fn mark_clean(&self, pages: &[Page]) {
        if !has_dirty_bit(self.target()) {
            return self.mark_clean_without_dirty_bit(pages);
        }
        let is_tag_free = |entry: &PageEntry<'_>| self.memory.tags(entry.get().frame()).is_empty();
        let entries: Vec<_> = pages.iter().filter_map(|&page| self.entry(page)).filter(is_tag_free).collect();
        let Some(range) = span(&entries) else { return };
        for entry in &entries {
            entry.rewrite(|pte| Some(pte.without_capability_dirty()));
        }
        // From here a capability store sets CD first, so one that the tags below do not show still stops the update.
        self.shoot_down_dirty_bits(range);
        for entry in &entries {
            let frame = entry.get().frame();
            if self.memory.tags(frame).is_empty() {
                entry.rewrite(|pte| (pte.frame() == frame && !pte.is_capability_dirty()).then(|| pte.cleaned()));
            } else {
                // The store came between the first look and the shootdown.
                entry.rewrite(|pte| pte.permits_tags().then(|| pte.dirtied()));
            }
        }
        self.count_updates(2 * entries.len());
    }

    fn mark_clean_without_dirty_bit(&self, pages: &[Page]) {
        let _regions = self.regions.lock();
        let is_tag_free = |entry: &PageEntry<'_>| self.memory.tags(entry.get().frame()).is_empty();
        let is_candidate = |entry: &PageEntry<'_>| entry.get().is_capability_dirty() && is_tag_free(entry);
        let entries: Vec<_> = pages.iter().filter_map(|&page| self.entry(page)).filter(is_candidate).collect();
        let Some(range) = span(&entries) else { return };
        // A page may be listed twice, so every entry is read before any is changed.
        let were_writable: Vec<_> = entries.iter().map(|entry| entry.get().allows(Access::Write)).collect();
        for entry in &entries {
            entry.rewrite(|pte| Some(pte.with_stores_allowed(false)));
        }
        self.shoot_down(range);
        for entry in entries.iter().filter(|entry| is_tag_free(entry)) {
            entry.rewrite(|pte| pte.permits_tags().then(|| pte.with_capability_dirty(false).cleaned()));
        }
        for (entry, was_writable) in entries.iter().zip(were_writable) {
            entry.rewrite(|pte| Some(pte.with_stores_allowed(was_writable)));
        }
        self.count_updates(2 * entries.len());
    }

    /// Handles a fault on the first capability store to a clean page. Afterwards the store can be tried again.
    pub fn admit_tags(&self, page: Page) {
        self.memory.counts.store_faults.fetch_add(1, Relaxed);
        self.admit_tags_under(&self.regions.lock(), page);
    }

    /// The page holds no tag yet, so it joins the current generation even during an epoch.
    pub(super) fn admit_tags_under(&self, _locked: &Regions, page: Page) {
        let Some(entry) = self.entry(page) else { return };
        let gate = LoadGate::Generation(self.generation());
        let admitted = entry.rewrite(|pte| {
            pte.awaits_first_tag().then(|| pte.dirtied().with_load_gate(gate).with_stores_allowed(false))
        });
        let Some(before) = admitted else { return };
        self.shoot_down(page.range());
        entry.rewrite(|pte| Some(pte.with_stores_allowed(before.allows(Access::Write))));
        self.count_updates(2);
    }

    fn count_updates(&self, count: usize) {
        self.memory.counts.entry_updates.fetch_add(count as u64, Relaxed);
    }
}

/// The addresses from the first of these pages to the last.
fn span(entries: &[PageEntry<'_>]) -> Option<Range<Addr>> {
    let pages = || entries.iter().map(|entry| entry.page());
    Some(pages().min()?.start()..pages().max()?.range().end)
}
