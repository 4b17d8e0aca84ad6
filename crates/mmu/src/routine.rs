//! The routines of an allocator, a revoker and a kernel that host code stands in for.

/// Host code whose length in guest instructions is a setting of the cost model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Routine {
    /// The fast path of `malloc`.
    Allocate,
    /// The fast path of `free`.
    Free,
    /// Adding a block to the quarantine list.
    Quarantine,
    /// Taking a block off that list, and making it available.
    Release,
    /// Filling one granule, as clearing does.
    Fill,
    /// Zeroing one granule of a compartment's stack.
    ZeroStack,
    /// Copying one granule into or out of the kernel.
    KernelCopy,
    /// Copying one granule for `realloc`.
    ReallocCopy,
    /// Working out the mask for one word of the bitmap, and applying it.
    PaintWord,
    /// Testing one saved register or hoard entry for a tag.
    Root,
    /// Decoding a tagged root's base, and finding its bit.
    TaggedRoot,
    /// Looking at a page-table entry, and going on to the next.
    ReadEntry,
    /// Locking a page-table entry, and changing it.
    UpdateEntry,
    /// Finding a page's frame, and holding it for a sweep.
    HoldPage,
    /// Loading and storing every granule of a page.
    RewritePage,
    /// Taking a colour and setting it, or reading one and retiring it.
    Colour,
    /// Finding a block's ID, and stepping it or putting it in the capability.
    InlineId,
    /// Setting the versions in one word of their table.
    VersionWord,
    /// Loading a word of a page's summary, and testing it against the bitmap.
    SummaryTest,
    /// Adding one capability to a page's summary.
    SummaryAddition,
}
