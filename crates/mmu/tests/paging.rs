//! Address spaces and TLBs, through the accesses that a hart makes.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Target};
use capsweep_mmu::{
    Addr, AddressSpace, FaultKind, Guard, LoadGate, MapError, Mapping, Memory, MemoryFault, Mmu, PAGE_SIZE, Port,
    Protection, Pte, Sharing,
};

const PAGES: Range<Addr> = Addr(0x10000)..Addr(0x14000);
const AT: Addr = PAGES.start;
const POINTER: Capability = Capability::ROOT.with_address(0x5000).with_bounds(64);

fn space_with(sharing: Sharing) -> Arc<AddressSpace> {
    let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 20, None).unwrap()).unwrap();
    space.map(PAGES, Mapping::new(Protection::READ_WRITE, sharing)).unwrap();
    space
}

/// Makes an access as the OS would let a hart, resolving page faults.
fn access<T>(mmu: &mut Mmu, mut access: impl FnMut(&mut Mmu) -> Result<T, MemoryFault>) -> Result<T, FaultKind> {
    loop {
        mmu.enter();
        let result = access(mmu);
        mmu.leave();
        match result {
            Err(fault) if fault.kind == FaultKind::Page => {
                mmu.space().resolve(fault.addr, fault.access).map_err(|fault| fault.kind)?;
            }
            Err(fault) if fault.kind == FaultKind::FirstCapability => mmu.space().admit_tags(fault.addr.page()),
            Err(fault) if fault.kind == FaultKind::Held => mmu.take_page(fault.addr.page()),
            other => return other.map_err(|fault| fault.kind),
        }
    }
}

fn root() -> Capability {
    Capability::ROOT
}

fn load(mmu: &mut Mmu, addr: Addr) -> Result<Capability, FaultKind> {
    access(mmu, |mmu| mmu.load_cap::<false>(addr, root))
}

fn store(mmu: &mut Mmu, addr: Addr, value: Capability) -> Result<(), FaultKind> {
    access(mmu, |mmu| mmu.store_cap::<false>(addr, value, root))
}

#[test]
fn a_store_clears_exactly_the_tags_that_it_overlaps() {
    let mut mmu = Mmu::new(space_with(Sharing::Private));
    let granules = [-32, -16, 0, 16].map(|offset: i64| AT + PAGE_SIZE + offset as u64);
    for addr in (granules[0].0..granules[3].0).map(Addr) {
        granules.iter().for_each(|&granule| store(&mut mmu, granule, POINTER).unwrap());
        let same_bytes = access(&mut mmu, |mmu| mmu.load::<u64, false>(addr, root)).unwrap();
        access(&mut mmu, |mmu| mmu.store::<u64, false>(addr, same_bytes, root)).unwrap();
        for granule in granules {
            let overlaps = addr < granule + 16 && granule < addr + 8;
            assert_eq!(load(&mut mmu, granule), Ok(POINTER.tagged_if(!overlaps)), "a store at {addr}");
        }
    }
}

#[test]
fn a_stale_entry_passes_for_current_after_two_flips_until_it_is_shot_down() {
    let space = space_with(Sharing::Private);
    let mut mmu = Mmu::new(space.clone());
    store(&mut mmu, AT, POINTER).unwrap();

    mmu.set_generation(space.flip_generation());
    assert_eq!(load(&mut mmu, AT), Err(FaultKind::LoadBarrier));
    assert_eq!(load(&mut mmu, AT + 16), Ok(Capability::NULL), "only tagged loads fault");
    let swept = LoadGate::Generation(space.generation());
    space.entry(AT.page()).unwrap().update(|pte| Some(pte.with_load_gate(swept)));
    assert_eq!(load(&mut mmu, AT), Err(FaultKind::LoadBarrier), "the TLB is stale");

    mmu.set_generation(space.flip_generation());
    assert_eq!(load(&mut mmu, AT), Ok(POINTER), "the barrier is missed");
    space.shoot_down(AddressSpace::ALL);
    assert_eq!(load(&mut mmu, AT), Err(FaultKind::LoadBarrier));
}

#[test]
fn a_page_is_clean_only_while_it_holds_no_tag() {
    let space = space_with(Sharing::Private);
    let mut mmu = Mmu::new(space.clone());
    let may_hold_tags = || space.entry(AT.page()).unwrap().get().may_hold_tags();
    for (value, before, after) in
        [(Capability::NULL, false, false), (POINTER, true, true), (Capability::NULL, true, false)]
    {
        store(&mut mmu, AT, value).unwrap();
        assert_eq!(may_hold_tags(), before);
        space.mark_clean(&[AT.page()]);
        assert_eq!(may_hold_tags(), after);
    }
    store(&mut mmu, AT, POINTER).unwrap();
    assert!(may_hold_tags());
}

#[test]
fn fork_copies_private_pages_on_write_and_frees_them_with_the_child() {
    let space = space_with(Sharing::Private);
    let mut parent = Mmu::new(space.clone());
    store(&mut parent, AT, POINTER).unwrap();
    let before = space.memory().resident_bytes();
    let mut child = Mmu::new(space.fork().unwrap());
    store(&mut parent, AT + 16, POINTER).unwrap();
    assert_eq!([AT, AT + 16].map(|at| load(&mut child, at)), [Ok(POINTER), Ok(Capability::NULL)]);
    store(&mut child, AT, Capability::NULL).unwrap();
    assert_eq!(load(&mut parent, AT), Ok(POINTER));
    drop(child);
    assert_eq!(space.memory().resident_bytes(), before);
}

#[test]
fn shared_pages_are_shared_but_hold_no_tags() {
    let space = space_with(Sharing::Shared);
    let (mut child, mut parent) = (Mmu::new(space.fork().unwrap()), Mmu::new(space));
    assert_eq!(store(&mut child, AT, POINTER), Err(FaultKind::CapabilityStore));
    store(&mut child, AT, POINTER.without_tag()).unwrap();
    assert_eq!(load(&mut parent, AT), Ok(POINTER.without_tag()));
}

#[test]
fn protection_and_unmapping_reach_the_tlb_and_the_limit() {
    let space = space_with(Sharing::Private);
    let mut mmu = Mmu::new(space.clone());
    store(&mut mmu, AT, POINTER).unwrap();
    space.protect(AT.page().range(), Protection::empty()).unwrap();
    assert_eq!(load(&mut mmu, AT), Err(FaultKind::Protected));
    space.protect(AT.page().range(), Protection::READ).unwrap();
    assert_eq!((load(&mut mmu, AT), store(&mut mmu, AT, POINTER)), (Ok(POINTER), Err(FaultKind::Protected)));

    let whole_limit = || space.map(Addr(1 << 20)..Addr(2 << 20), Mapping::private(Protection::READ_WRITE));
    assert_eq!(whole_limit(), Err(MapError::OutOfMemory));
    space.unmap(PAGES).unwrap();
    assert_eq!((load(&mut mmu, AT), whole_limit()), (Err(FaultKind::Unmapped), Ok(())));
    assert_eq!(load(&mut mmu, Addr(1 << 20)), Ok(Capability::NULL), "a recycled frame is blank");
}

#[test]
fn host_threads_that_race_on_a_granule_forge_nothing() {
    const OTHER: Capability = Capability::ROOT.with_address(0x9000).with_bounds(16);
    let space = space_with(Sharing::Private);
    space.memory().share();
    space.write_cap(AT, POINTER).unwrap();
    let genuine = |loaded: Capability| assert!(!loaded.is_tagged() || [POINTER, OTHER].contains(&loaded), "{loaded}");
    type Racer<'a> = &'a (dyn Fn(&mut Mmu, u64) + Sync);
    let racers: [Racer<'_>; 5] = [
        &|mmu, turn| store(mmu, AT, if turn % 2 == 0 { POINTER } else { OTHER }).unwrap(),
        &|mmu, turn| access(mmu, |mmu| mmu.store::<u8, false>(AT + turn % 16, turn as u8, root)).unwrap(),
        &|mmu, _| genuine(access(mmu, |mmu| mmu.swap_cap(AT, OTHER, root())).unwrap()),
        &|mmu, _| {
            genuine(access(mmu, |mmu| mmu.load_reserved_cap(AT, root())).unwrap());
            access(mmu, |mmu| mmu.store_conditional_cap(AT, POINTER, root())).unwrap();
        },
        &|mmu, _| {
            let place = mmu.space().entry(AT.page()).unwrap().get().frame().at(0);
            mmu.space().claim().revoke_if(place, |capability| capability == OTHER);
        },
    ];
    std::thread::scope(|scope| {
        for racer in racers {
            let mut mmu = Mmu::new(space.clone());
            scope.spawn(move || {
                for turn in 0..200_000 {
                    racer(&mut mmu, turn);
                    genuine(load(&mut mmu, AT).unwrap());
                }
            });
        }
    });
}

#[test]
fn a_page_needs_locks_only_once_harts_keep_taking_it_from_each_other() {
    let space = space_with(Sharing::Private);
    let mut harts = [(); 2].map(|()| Mmu::new(space.clone()));
    store(&mut harts[0], AT, POINTER).unwrap();
    space.memory().share();
    let stores_freely =
        |mmu: &mut Mmu, addr| access(mmu, |mmu| Ok(mmu.try_store::<u8, false>(addr, 0))).unwrap().is_some();
    assert!(!stores_freely(&mut harts[0], AT), "what it had before is not its own yet");
    let mut turns = (0..100).map(|turn| {
        store(&mut harts[turn % 2], AT, POINTER).unwrap();
        [turn % 2, 1 - turn % 2].map(|hart| stores_freely(&mut harts[hart], AT))
    });
    assert_eq!(turns.by_ref().take(3).collect::<Vec<_>>(), [[true, false]; 3]);
    assert_eq!(turns.last(), Some([false, false]));

    store(&mut harts[0], AT + PAGE_SIZE, POINTER).unwrap();
    harts[0].port().fill(AT + PAGE_SIZE, 16, 0).unwrap();
    assert!(stores_freely(&mut harts[0], AT + PAGE_SIZE), "its own port takes nothing from it");
    harts[1].port().fill(AT + PAGE_SIZE, 16, 0).unwrap();
    assert!(!stores_freely(&mut harts[0], AT + PAGE_SIZE));
}

#[test]
fn a_fill_does_not_wait_for_a_hart_that_may_be_waiting_in_a_guard() {
    struct Lenient;
    impl Guard for Lenient {}

    let space = space_with(Sharing::Private);
    space.add_guard(Arc::new(Lenient));
    space.memory().share();
    let [mut in_section, mut filler] = [(); 2].map(|()| Mmu::new(space.clone()));
    store(&mut in_section, AT, POINTER).unwrap();
    assert!(in_section.needs_locks(AT));
    in_section.enter();
    filler.port().fill(AT, 16, 0).unwrap();
    in_section.leave();
    assert_eq!(load(&mut in_section, AT), Ok(Capability::NULL));
}

#[test]
fn a_shared_mapping_always_needs_locks() {
    let space = space_with(Sharing::Shared);
    space.memory().share();
    let mut mmu = Mmu::new(space);
    store(&mut mmu, AT, Capability::NULL).unwrap();
    assert!(mmu.needs_locks(AT));
}

/// Each page changes hands under the racers, who use the accessors that fast handlers do. Later pages are in an estate
/// that has been opened to everybody.
#[test]
fn host_threads_that_take_pages_from_each_other_forge_nothing() {
    const OTHER: Capability = Capability::ROOT.with_address(0x9000).with_bounds(16);
    const TURNS: u64 = 300;
    let pages = (0..40).flat_map(|estate| (0..20).map(move |page| Addr((estate * 512 + page + 256) * PAGE_SIZE)));
    let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 30, None).unwrap()).unwrap();
    space.map(AT..Addr(1 << 28), Mapping::private(Protection::READ_WRITE)).unwrap();
    space.memory().share();
    let genuine = |loaded: Capability| assert!(!loaded.is_tagged() || [POINTER, OTHER].contains(&loaded), "{loaded}");
    let race = |mmu: &mut Mmu, at: Addr, value: Capability| {
        for _ in 0..TURNS {
            mmu.try_store_cap::<false>(at, value).map_or_else(|| mmu.store_cap::<false>(at, value, root), Ok)?;
            genuine(mmu.try_load_cap::<false>(at).map_or_else(|| mmu.load_cap::<false>(at, root), Ok)?);
        }
        Ok(())
    };
    let at_the_same_page = std::sync::Barrier::new(2);
    std::thread::scope(|scope| {
        for value in [POINTER, OTHER] {
            let mut mmu = Mmu::new(space.clone());
            let (pages, at_the_same_page, space) = (pages.clone(), &at_the_same_page, &space);
            scope.spawn(move || {
                for at in pages {
                    at_the_same_page.wait();
                    for _ in 0..3 {
                        access(&mut mmu, |mmu| race(mmu, at, value)).unwrap();
                        if value == POINTER { mmu.port().fill(at, 8, 7) } else { space.write(at + 8, &[7]) }.unwrap();
                    }
                }
            });
        }
    });
}

#[test]
fn replacing_a_hart_s_port_leaves_the_hart_in_its_own_memory() {
    let space = space_with(Sharing::Private);
    let mut mmu = Mmu::new(space.clone());
    store(&mut mmu, AT, POINTER).unwrap();
    let other = space_with(Sharing::Private);
    *mmu.port() = Port::new(other.clone());
    drop(space);

    assert_eq!(load(&mut mmu, AT), Ok(POINTER));
    store(&mut mmu, AT + PAGE_SIZE, POINTER).unwrap();
    assert_eq!(mmu.space().read_cap(AT + PAGE_SIZE), Ok(POINTER));
    assert_eq!(other.first_used(PAGES), None);
}

#[test]
fn an_entry_takes_only_its_load_gate_and_a_clean_bit_from_another() {
    let space = space_with(Sharing::Private);
    space.write_cap(AT, POINTER).unwrap();
    space.write(AT + PAGE_SIZE, &[1]).unwrap();
    space.protect((AT + PAGE_SIZE).page().range(), Protection::READ).unwrap();
    let entry = space.entry(AT.page()).unwrap();
    let before = entry.get();
    let foreign = space.entry((AT + PAGE_SIZE).page()).unwrap().get().with_load_gate(LoadGate::AlwaysTrap);

    entry.update(|_| Some(foreign));
    assert_eq!(entry.get(), before.with_load_gate(LoadGate::AlwaysTrap).without_capability_dirty());
    entry.update(|_| Some(Pte::default()));
    assert_eq!(entry.get().frame(), before.frame());
    assert_eq!(space.read_cap(AT), Ok(POINTER));
}

#[test]
fn a_port_changes_single_words_only_in_the_revoker_s_tables() {
    let space = space_with(Sharing::Private);
    space.write_cap(AT, POINTER).unwrap();
    let refused = Port::new(space.clone()).update(AT + 8, |_| u64::MAX);
    assert_eq!(refused.map_err(|fault| fault.kind), Err(FaultKind::Protected));
    assert_eq!(space.read_cap(AT), Ok(POINTER));

    let mut port = Port::new(space_with(Sharing::Metadata));
    assert_eq!(port.update(AT + 8, |_| 7), Ok(0));
    assert_eq!(port.peek(AT + 8), 7);
}

#[test]
fn filling_clears_tags_and_spares_the_other_process() {
    for (offset, len) in [(0, 16), (0, 3 * PAGE_SIZE), (3, 5), (15, 600)] {
        let parent = space_with(Sharing::Private);
        parent.write_cap(AT, POINTER).unwrap();
        let child = parent.fork().unwrap();
        Port::new(child.clone()).fill(AT + offset, len, u64::MAX).unwrap();

        let mut bytes = vec![0; len as usize];
        child.read(AT + offset, &mut bytes).unwrap();
        assert!(bytes.iter().all(|&byte| byte == 0xff));
        assert!(!child.read_cap(AT).unwrap().is_tagged());
        assert_eq!(child.first_used((AT + offset + len).align_up(16)..PAGES.end), None);
        assert_eq!(parent.read_cap(AT), Ok(POINTER));
    }
}

/// A space of `target`, and a pointer to store in it.
fn space_of(target: Target) -> (Arc<AddressSpace>, Capability) {
    let space = AddressSpace::new(Memory::new(target, 1 << 20, None).unwrap()).unwrap();
    space.map(PAGES, Mapping::private(Protection::READ_WRITE)).unwrap();
    (space, Capability::root(target).with_address(0x5000).with_bounds(64))
}

#[test]
fn a_hart_that_knew_a_page_as_clean_sees_its_first_tag() {
    for &target in Target::ALL {
        let (space, pointer) = space_of(target);
        let [mut reader, mut writer] = [(); 2].map(|()| Mmu::new(space.clone()));
        for _ in 0..2 {
            assert!(!access(&mut reader, |mmu| mmu.load_cap::<true>(AT, root)).unwrap().is_tagged());
            access(&mut writer, |mmu| mmu.store_cap::<true>(AT, pointer, root)).unwrap();
            assert_eq!(access(&mut reader, |mmu| mmu.load_cap::<true>(AT, root)), Ok(pointer), "{target}");

            access(&mut writer, |mmu| mmu.store_cap::<true>(AT, Capability::NULL, root)).unwrap();
            space.mark_clean(&[AT.page(), AT.page()]);
            assert!(!space.entry(AT.page()).unwrap().get().may_hold_tags());
        }
    }
}

#[test]
fn cleaning_pages_never_costs_a_running_hart_a_tag() {
    for &target in Target::ALL {
        let (space, pointer) = space_of(target);
        std::thread::scope(|scope| {
            let hart = scope.spawn(|| {
                let mut mmu = Mmu::new(space.clone());
                for value in [pointer, Capability::NULL].into_iter().cycle().take(10_000) {
                    access(&mut mmu, |mmu| mmu.store_cap::<true>(AT, value, root)).unwrap();
                    assert_eq!(access(&mut mmu, |mmu| mmu.load_cap::<true>(AT, root)), Ok(value), "{target}");
                }
            });
            while !hart.is_finished() {
                space.mark_clean(&[AT.page()]);
            }
        });
    }
}
