//! A heap's counts.

/// What a heap has been through. Sizes include padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapStatistics {
    /// Blocks handed out.
    pub allocations: u64,
    /// Blocks taken back.
    pub frees: u64,
    /// Their size.
    pub bytes_freed: u64,
    /// Bytes that are live now.
    pub allocated: u64,
    /// Bytes in quarantine now.
    pub quarantined: u64,
    /// The most bytes that were live at once.
    pub peak_allocated: u64,
    /// The most bytes that were in quarantine at once.
    pub peak_quarantine: u64,
}

impl HeapStatistics {
    /// Two heaps together: amounts are added, and each peak is the larger.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        Self {
            allocations: self.allocations + other.allocations,
            frees: self.frees + other.frees,
            bytes_freed: self.bytes_freed + other.bytes_freed,
            allocated: self.allocated + other.allocated,
            quarantined: self.quarantined + other.quarantined,
            peak_allocated: self.peak_allocated.max(other.peak_allocated),
            peak_quarantine: self.peak_quarantine.max(other.peak_quarantine),
        }
    }
}
