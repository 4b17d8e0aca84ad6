//! Finding the blocks that no capability reaches. Tags tell pointers from integers, so none is kept by a look-alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use capsweep_cap::{Capability, Format};
use capsweep_emu::Reg;
use capsweep_mmu::{Addr, AddressSpace, GRANULE_SIZE};
use capsweep_os::{Frame, Leak, StoppedProcess};
use capsweep_revoke::{RootKind, Roots, layout};
use rustc_hash::FxHashSet;

use super::blocks::{Blocks, ByBase, LiveBlock};
use super::sites::library_file;
use super::{Checks, span};

/// The parts of the C library that keep what they allocate for good, because they cannot know when it is done with.
const KEEPERS: [&str; 2] = ["environment.c", "exit.c"];
/// The registers that a call preserves: `sp`, `gp`, `tp` and `s0` to `s11`. At `exit` the others hold only leftovers.
const PRESERVED: [Range<usize>; 3] = [2..5, 8..10, 18..28];

struct Search<'a> {
    checks: &'a Checks,
    blocks: &'a Blocks,
    space: &'a AddressSpace,
    format: Format,
    /// What lies below each thread's stack pointer, by its start.
    unused_stacks: BTreeMap<u64, u64>,
    /// The bases of the blocks that have been reached.
    in_heap: FxHashSet<u64>,
    in_pools: FxHashSet<u64>,
    unread: Vec<Range<u64>>,
}

pub(super) fn find(checks: &Checks, world: &mut StoppedProcess, exiting: u32) -> Vec<Leak> {
    let process = world.process().clone();
    let blocks = checks.blocks.lock();
    let mut search = Search {
        checks,
        blocks: &blocks,
        space: process.space(),
        format: process.revoker().profile().format(),
        unused_stacks: BTreeMap::new(),
        in_heap: FxHashSet::default(),
        in_pools: FxHashSet::default(),
        unread: vec![0..layout::HEAP.start.0, layout::TABLES.end.0..layout::ALL.end.0],
    };
    for (thread, hart) in world.harts() {
        let stack = hart.reg(Reg::SP);
        search.unused_stacks.extend(stack.is_tagged().then(|| (stack.base(), stack.address())));
        let is_live = |register: &Reg| thread != exiting || PRESERVED.iter().any(|run| run.contains(&register.index()));
        Reg::all().filter(is_live).for_each(|register| search.reach(hart.reg(register)));
    }
    for kind in [RootKind::Hoard, RootKind::TrustedStacks] {
        world.visit(kind, &mut |held| search.reach(*held));
    }
    while let Some(range) = search.unread.pop() {
        search.read(range);
    }

    let heap = blocks.heap.iter().filter(|(base, _)| !search.in_heap.contains(base));
    // A pool's blocks go with its arena, if that is unmapped.
    let pooled = blocks.pools.iter().filter(|(base, _)| !search.in_pools.contains(base));
    let pooled = pooled.filter(|&(&base, _)| process.heap().pools().is_live(Addr(base)));
    let mut by_site: BTreeMap<&[u64], (u64, u64)> = BTreeMap::new();
    for (_, block) in heap.chain(pooled).filter(|(_, block)| block.process == process.id()) {
        let (count, bytes) = by_site.entry(&block.site).or_default();
        *count += 1;
        *bytes += block.size;
    }
    let images = process.link_map();
    let describe = |(site, (count, bytes)): (&[u64], _)| {
        Leak::new(process.id(), count, bytes, Frame::up_to_main(&images, site.iter().copied()))
    };
    let is_kept = |&address: &u64| library_file(&images, address).is_some_and(|file| KEEPERS.contains(&&*file));
    by_site.retain(|site, _| !site.first().is_some_and(is_kept));
    let mut leaks: Vec<_> = by_site.into_iter().map(describe).collect();
    leaks.sort_by_key(|leak| Reverse(leak.bytes));
    leaks
}

impl<'a> Search<'a> {
    fn reach(&mut self, pointer: Capability) {
        if !pointer.is_tagged() {
            return;
        }
        let blocks = self.blocks;
        if let Some(block) = self.block_of(&blocks.pools, pointer) {
            self.in_pools.insert(block.pointer.base());
        } else if let Some(block) = self.block_of(&blocks.heap, pointer)
            && self.in_heap.insert(block.pointer.base())
        {
            self.unread.push(span(block.pointer));
        }
    }

    /// A dangling pointer to an earlier block in the same place has another label.
    fn block_of(&self, blocks: &'a ByBase, pointer: Capability) -> Option<&'a LiveBlock> {
        let (_, block) = blocks.range(..=pointer.base()).next_back()?;
        let is_same_life = self.format.label(block.pointer) == self.format.label(pointer);
        (is_same_life && pointer.top() <= block.pointer.top()).then_some(block)
    }

    fn read(&mut self, range: Range<u64>) {
        let space = self.space;
        for entry in space.pages(Addr(range.start).page().start()..Addr(range.end - 1).page().range().end) {
            let Some(pinned) = entry.pin() else { continue };
            for index in pinned.tags() {
                let address = entry.page().start().0 + index as u64 * GRANULE_SIZE;
                if range.contains(&address) && !self.is_unused(address) {
                    self.reach(space.memory().read_cap(pinned.frame().granule(index)));
                }
            }
        }
    }

    fn is_unused(&self, address: u64) -> bool {
        let is_below_stack = self.unused_stacks.range(..=address).next_back().is_some_and(|(_, &end)| address < end);
        is_below_stack || self.checks.has_ended(address)
    }
}
