//! What a run of the fuzzer has put a strategy through.

use std::fmt;

/// How far the scenarios went, which says what a pass is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The most epochs that one process ran.
    pub most_epochs: u64,
    /// The largest block that was freed, in bytes.
    pub largest_block: u64,
    /// The greatest distance of a freed block from the start of the heap, in bytes.
    pub farthest_block: u64,
    /// The most blocks that one epoch released.
    pub most_released: u64,
    /// The most threads that one process started, with its first.
    pub most_threads: u64,
    /// Steps that began while an epoch was under way, and so raced with it.
    pub racing_steps: u64,
    /// Steps that gave a pointer to the OS.
    pub hoarding_steps: u64,
    /// Capabilities that were revoked in a register, a hoard or a trusted stack.
    pub revoked_in_roots: u64,
    /// Capabilities outside the heap that were revoked: into the guest's own arenas, or into unmapped pages.
    pub revoked_outside_heap: u64,
    /// Blocks that were taken back into a pool.
    pub pool_blocks: u64,
    /// Accesses that the strategy's hardware refused, and capability loads that it filtered.
    pub refusals: u64,
    /// Instructions that faulted.
    pub faults: u64,
    /// The distinct states in which the revoker was seen.
    pub states: u64,
    /// The scenarios that reached a new one, and were kept to be mutated.
    pub kept: u64,
}

impl Reach {
    /// Adds what another scenario reached.
    pub(super) fn include(&mut self, other: Self) {
        self.most_epochs = self.most_epochs.max(other.most_epochs);
        self.largest_block = self.largest_block.max(other.largest_block);
        self.farthest_block = self.farthest_block.max(other.farthest_block);
        self.most_released = self.most_released.max(other.most_released);
        self.most_threads = self.most_threads.max(other.most_threads);
        self.racing_steps += other.racing_steps;
        self.hoarding_steps += other.hoarding_steps;
        self.revoked_in_roots += other.revoked_in_roots;
        self.revoked_outside_heap += other.revoked_outside_heap;
        self.pool_blocks += other.pool_blocks;
        self.refusals += other.refusals;
        self.faults += other.faults;
    }
}

/// A line for each subject.
impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { most_epochs, most_released, most_threads, racing_steps, hoarding_steps, .. } = self;
        let Self { revoked_in_roots, revoked_outside_heap, pool_blocks, refusals, faults, states, kept, .. } = self;
        let largest = self.largest_block >> 10;
        let farthest = self.farthest_block >> 20;
        writeln!(f, "  epochs  up to {most_epochs} in a process, and up to {most_released} blocks released by one")?;
        writeln!(f, "  sizes   blocks of up to {largest} KiB, up to {farthest} MiB into the heap")?;
        writeln!(f, "  races   {racing_steps} steps during epochs, and up to {most_threads} threads in a process")?;
        writeln!(f, "  hoards  {hoarding_steps} pointers given to the OS, {revoked_in_roots} revoked outside memory")?;
        writeln!(f, "  arenas  {pool_blocks} pool blocks, {revoked_outside_heap} revoked that point outside the heap")?;
        writeln!(f, "  faults  {faults} instructions faulted, {refusals} accesses refused or loads filtered")?;
        writeln!(f, "  search  {states} states of the revoker, first reached by {kept} scenarios")
    }
}
