//! The shim on its own, with the test in the place of the OS.

use std::collections::BTreeMap;
use std::sync::Arc;

use capsweep_alloc_shim::{BadFree, Policy, Refusal, Request, Shim};
use capsweep_cap::{Capability, Perms, Target};
use capsweep_engine::{Engine, SimConfig};
use capsweep_mmu::{AddressSpace, Memory, Port};
use capsweep_revoke::strategies::{NoRevocation, Reloaded};
use capsweep_revoke::{Epoch, Revoker, Strategy, bitmap};
use proptest::prelude::{ProptestConfig, any, prop, proptest};
use proptest::test_runner::RngSeed;

const MIB: u64 = 1 << 20;

struct Heap {
    shim: Shim,
    port: Port,
    space: Arc<AddressSpace>,
}

impl Heap {
    fn new(strategy: impl Strategy, policy: Policy) -> Self {
        let space = AddressSpace::new(Memory::new(Target::IsaV9, 4 << 30, None).unwrap()).unwrap();
        let engine = Engine::sim(SimConfig::default());
        let revoker = Revoker::new(Box::new(strategy), space.clone(), engine, Default::default()).unwrap();
        Self { shim: Shim::new(policy, revoker), port: Port::new(space.clone()), space }
    }

    fn malloc(&mut self, size: u64) -> Capability {
        self.shim.allocate(Request::new(size), &mut self.port).unwrap().capability
    }

    fn free(&mut self, pointer: Capability) -> Result<(), BadFree> {
        self.shim.free(pointer, &mut self.port, drop).map(drop)
    }

    fn wants_epoch(&mut self) -> bool {
        self.shim.allocate(Request::new(16), &mut self.port).unwrap().wanted_epoch.is_some()
    }

    fn release(&mut self, now: Epoch) {
        for batch in self.shim.take_cleared(now, &mut self.port) {
            let mut blocks = batch.blocks();
            while self.shim.release(&mut blocks, &mut self.port).is_some() {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn live_blocks_are_aligned_bounded_and_apart(
        steps in prop::collection::vec((any::<u32>(), 0..24u32, 0..16u32, any::<bool>()), 1..600),
    ) {
        let (mut heap, mut live) = (Heap::new(NoRevocation::default(), Policy::default()), BTreeMap::new());
        for (number, size_bits, alignment_bits, frees) in steps {
            if let Some(&base) = live.keys().nth(number as usize % live.len().max(1)).filter(|_| frees) {
                heap.free(live.remove(&base).unwrap()).unwrap();
                continue;
            }
            let (size, alignment) = (u64::from(number) % (1 << size_bits), 1 << alignment_bits);
            let request = Request::new(size).aligned(alignment);
            let block: Capability = heap.shim.allocate(request, &mut heap.port).unwrap().capability;
            assert!(block.is_tagged() && !block.permits(Perms::VMEM) && block.address() == block.base());
            assert!(block.base().is_multiple_of(alignment.max(16)) && block.covers(block.base(), size));
            assert!(block.length() as u64 <= size.max(1) + size / 256);
            let before = live.range(..block.top() as u64).next_back();
            assert!(before.is_none_or(|(_, other): (_, &Capability)| other.top() <= block.base().into()));
            live.insert(block.base(), block);
        }
        live.into_values().for_each(|block| heap.free(block).unwrap());
        assert_eq!(heap.shim.statistics().allocated, 0);
    }
}

#[test]
fn an_epoch_is_due_above_a_quarter_of_the_heap_and_eight_mebibytes() {
    for (live, freed, is_due) in [(0, 8, false), (0, 9, true), (30, 10, false), (30, 11, true)] {
        let mut heap = Heap::new(Reloaded::default(), Policy::default());
        let blocks: Vec<_> = (0..live + freed).map(|_| heap.malloc(MIB)).collect();
        blocks[live..].iter().for_each(|&block| heap.free(block).unwrap());
        assert_eq!(heap.wants_epoch(), is_due, "{live} MiB live and {freed} MiB freed");
        assert!(!heap.wants_epoch(), "the buffers have been swapped");
    }
}

#[test]
fn a_block_is_painted_and_held_back_until_a_whole_epoch_has_passed() {
    let mut policy = Policy::default();
    policy.heap_limit = Some(MIB);
    let mut heap = Heap::new(Reloaded::default(), policy);
    let block = heap.malloc(MIB);
    assert_eq!(heap.shim.allocate(Request::new(1), &mut heap.port).err(), Some(Refusal::OutOfMemory));
    heap.free(block).unwrap();
    let edges = [block.base() - 1, block.base(), block.base() + MIB - 1, block.base() + MIB];
    heap.release(Epoch(1));
    assert_eq!(edges.map(|at| bitmap::is_painted(at, &mut heap.port)), [false, true, true, false]);
    assert_eq!(heap.shim.allocate(Request::new(1), &mut heap.port).err(), Some(Refusal::NeedsEpoch(Epoch(2))));
    heap.release(Epoch(2));
    assert_eq!(edges.map(|at| bitmap::is_painted(at, &mut heap.port)), [false; 4]);
    assert_eq!(heap.malloc(MIB), block);
}

#[test]
fn each_kind_of_bad_free_is_named() {
    let mut heap = Heap::new(Reloaded::default(), Policy::default());
    for size in [64, MIB] {
        let block = heap.malloc(size);
        assert_eq!(heap.free(block.offset_by(16)), Err(BadFree::Interior));
        assert_eq!(heap.free(block.with_bounds(32)), Err(BadFree::Interior));
        assert_eq!(heap.free(block.offset_by(16).with_bounds(16)), Err(BadFree::Interior));
        assert_eq!(heap.free(block.into_sentry()), Err(BadFree::Sealed));
        assert_eq!(heap.free(Capability::from_int(block.address())), Err(BadFree::Untagged));
        assert_eq!(heap.free(block), Ok(()));
        assert_eq!(heap.free(block), Err(BadFree::Double));
        assert_eq!(heap.free(block.without_tag()), Err(BadFree::Revoked));
    }
    assert_eq!(heap.free(Capability::ROOT.with_address(0x1000).with_bounds(64)), Err(BadFree::NotHeap));
}

#[test]
fn returned_pages_stop_counting_as_quarantine() {
    let mut policy = Policy::default();
    policy.return_pages = true;
    let mut heap = Heap::new(Reloaded::default(), policy);
    let blocks: Vec<_> = (0..16 * 1024).map(|_| heap.malloc(1024)).collect();
    blocks.iter().for_each(|block| heap.space.write(capsweep_mmu::Addr(block.base()), &[1]).unwrap());
    blocks.iter().for_each(|&block| heap.free(block).unwrap());
    assert!(heap.space.memory().resident_bytes() < MIB);
    assert!(!heap.wants_epoch());
}

#[test]
fn an_aligned_request_finds_the_one_run_that_fits_among_many_that_do_not() {
    const ALIGNMENT: u64 = 64 << 10;
    let mut policy = Policy::default();
    policy.heap_limit = Some(100 * ALIGNMENT);
    let mut heap = Heap::new(NoRevocation::default(), policy);
    let request = Request::new(16).aligned(ALIGNMENT);
    let blocks: Vec<_> = (0..100).map(|_| heap.shim.allocate(request, &mut heap.port).unwrap().capability).collect();
    assert_eq!(heap.shim.allocate(request, &mut heap.port).err(), Some(Refusal::OutOfMemory));
    heap.free(blocks[70]).unwrap();
    assert_eq!(heap.shim.allocate(request, &mut heap.port).unwrap().capability, blocks[70]);
}
