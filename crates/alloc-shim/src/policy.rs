//! The user's settings for the heap.

use capsweep_revoke::parts::PolicyKind;

/// The shim's settings. The default is the Reloaded paper's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    /// Whose allocator it imitates.
    pub kind: PolicyKind,
    /// No epoch starts until quarantine exceeds this many bytes.
    pub min_quarantine: u64,
    /// Nor until it exceeds this fraction of the heap, which is what is live plus what is in quarantine.
    pub quarantine_ratio: f64,
    /// Whether every `free` runs an epoch before it returns.
    pub revoke_on_free: bool,
    /// Whether wholly quarantined pages go back to the OS, and stop counting as quarantine.
    pub return_pages: bool,
    /// Whether the strategy clears a block before it is used again.
    pub clear_on_reuse: bool,
    /// Whether `realloc` moves a block even where it could stay.
    pub realloc_always_moves: bool,
    /// Whether a pool may lie in a block from `malloc` or in a global under any strategy that has colours.
    pub colours_nested_pools: bool,
    /// The most address space that the heap may take, quarantine included.
    pub heap_limit: Option<u64>,
}

impl Policy {
    /// Whether `realloc` may lengthen a block's bounds. CheriBSD's never does.
    pub fn grows_blocks_in_place(&self) -> bool {
        self.kind == PolicyKind::Paper && !self.realloc_always_moves && !self.revoke_on_free
    }

    /// Whether a block's bounds are those of its size class, and not of the request.
    #[inline]
    pub(crate) fn rounds_bounds(&self) -> bool {
        self.kind == PolicyKind::CheriBsd
    }

    /// Whether blocks stay in quarantine after their epoch. CheriBSD's allocator is not told that an epoch has ended,
    /// and looks only when the next one is due.
    pub(crate) fn releases_late(&self) -> bool {
        self.kind == PolicyKind::CheriBsd && !self.revoke_on_free
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            kind: PolicyKind::Paper,
            min_quarantine: 8 << 20,
            quarantine_ratio: 0.25,
            revoke_on_free: false,
            return_pages: false,
            clear_on_reuse: true,
            realloc_always_moves: false,
            colours_nested_pools: false,
            heap_limit: None,
        }
    }
}
