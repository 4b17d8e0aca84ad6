//! What a scenario is about. Most themes make one thing large and leave the rest small, which keeps them quick.

use capsweep_mmu::PAGE_SIZE;

use super::story::{Hideout, Victim};
use super::{GRANULES_IN_PAGE, Generator};
use crate::scenario::{Arena, Hoard, Map, Owner, Pass, Place, Plot, Pointer, Step};

type Theme = fn(&mut Generator) -> Vec<Step>;

/// With how many scenarios in a hundred have each.
const THEMES: [(u64, Theme); 18] = [
    (8, |g| g.script(40)),
    (10, Generator::races),
    (4, Generator::stores_during_sweeps),
    (10, Generator::steps_at_once),
    (3, Generator::faults_at_once),
    (7, Generator::stories),
    (11, Generator::arenas),
    (9, Generator::large_blocks),
    (5, Generator::far_blocks),
    (6, Generator::crowd),
    (6, Generator::full_pages),
    (3, Generator::many_pages),
    (3, Generator::far_places),
    (4, Generator::mappings),
    (3, Generator::many_threads),
    (4, Generator::long_life),
    (3, Generator::bad_frees),
    (1, Generator::recut_slabs),
];

/// Each is just beyond a round number: the largest size class, sixteen bits, a page of the bitmap, a page table.
const LARGE_SIZES: [u32; 10] =
    [16_400, 40_000, 66_000, 140_000, 270_000, 540_000, 1_100_000, 2_200_000, 4_300_000, 17_000_000];
/// Long enough for a small scenario's sweep to end.
const SWEEP_NANOSECONDS: u16 = 20_000;
const HUGE_SIZE: u32 = 68_000_000;
/// Pages of the far mapping, on both sides of the ends of page tables.
const FAR_PAGES: [u32; 8] = [0, 511, 512, 4097, 65_537, (1 << 18) - 1, (1 << 18) + 1, Place::FAR_PAGES - 1];

impl Generator {
    pub(super) fn themed_script(&mut self) -> Vec<Step> {
        let theme = self.random.weighted(THEMES.iter().map(|&(weight, _)| weight)).unwrap_or(0);
        THEMES[theme].1(self)
    }

    /// Many short epochs, each of which meets the same few steps at another point.
    fn races(&mut self) -> Vec<Step> {
        let pointer = self.pointer();
        let place = self.place();
        let mut round = vec![Step::Allocate(pointer, self.owner(), self.size()), Step::Store(place, pointer)];
        let load = Step::Load(self.pointer(), place);
        round.push(match self.random.below(4) {
            0 => load,
            1 => Step::Spawn(vec![load, Step::Receive(pointer)]),
            2 => Step::Spawn(vec![load]),
            _ => Step::Swap(self.pointer(), place),
        });
        self.bodies_left = 0;
        self.add_noise(&mut round, 3);
        let rounds = Step::Repeat(self.random.pick(&[3, 6, 12]), round);
        let rival = match self.random.below(4) {
            0 => vec![Step::Repeat(6, vec![Step::Flush])],
            1 => vec![Step::Repeat(12, self.script(6))],
            2 => vec![Step::Repeat(24, vec![Step::Load(pointer, place)])],
            _ => return vec![rounds],
        };
        vec![Step::Spawn(rival), rounds]
    }

    /// A dead pointer is stored once to each of several pages, while an epoch goes over them.
    fn stores_during_sweeps(&mut self) -> Vec<Step> {
        let pointer = self.pointer();
        let owner = self.owner();
        let stores = Step::Spread(Place::Far(0, 0), pointer, self.random.pick(&[4, 8, 16]), GRANULES_IN_PAGE);
        let allocate = Step::Allocate(pointer, owner, self.size());
        let round = vec![allocate, stores.clone(), Step::Free(owner), Step::Spawn(vec![Step::Flush]), stores];
        vec![Step::Repeat(self.random.pick(&[3, 6]), round)]
    }

    /// A thread takes the next step of an epoch while another task is just ready to act on a dead pointer. A narrow
    /// window in that step then needs no luck to be reached in time.
    fn steps_at_once(&mut self) -> Vec<Step> {
        const ROUNDS: u16 = 6;
        let pointer = self.pointer();
        let owner = self.owner();
        let (place, pages) = self.random.pick(&[(Place::Global(0, 0), Place::GLOBAL_PAGES), (Place::Far(0, 0), 4)]);
        let stores = Step::Spread(place, pointer, pages.into(), GRANULES_IN_PAGE);
        let mut round = vec![Step::Allocate(pointer, owner, self.size()), stores.clone(), Step::Free(owner)];
        let storer = Step::Spawn(vec![stores]);
        let loader = Step::Spawn(vec![Step::Load(pointer, place), Step::Use(pointer)]);
        // The OS reads on a task of its own.
        let reader = Step::Keep(Hoard::Aio, pointer);
        round.extend(match self.random.below(8) {
            0 => vec![loader, Step::Revoke(Pass::Open)],
            1 | 2 => vec![reader, Step::Revoke(Pass::Open)],
            3 => vec![Step::Revoke(Pass::Open), loader],
            4 | 5 => vec![Step::Revoke(Pass::Open), storer],
            _ => vec![Step::Revoke(Pass::Async), Step::Sleep(SWEEP_NANOSECONDS), storer],
        });
        round.push(Step::Revoke(Pass::Last));
        vec![Step::Repeat(ROUNDS, round)]
    }

    /// Threads fault on the same pages at once, and one of them stores a live pointer to each. A later epoch has to find
    /// those pointers, whatever was remembered about the pages.
    fn faults_at_once(&mut self) -> Vec<Step> {
        const PAGES: u16 = 64;
        const READERS: u16 = 6;
        let [resident, newcomer, loaded, cursor] = [0, 1, 2, 3].map(Pointer);
        let load = Step::Load(loaded, Place::Through(cursor, 0));
        let store = Step::Store(Place::Through(cursor, 1), newcomer);
        let advance = Step::Offset(cursor, PAGE_SIZE as i32);
        let reader = Step::Spawn(vec![Step::Repeat(PAGES, vec![load.clone(), advance.clone()])]);
        let writer = Step::Spawn(vec![Step::Repeat(PAGES, vec![load, store, advance])]);
        vec![
            Step::MapPages(Map(2), PAGES),
            Step::BorrowMap(cursor, Map(2)),
            Step::Allocate(resident, Owner(0), self.size()),
            Step::Allocate(newcomer, Owner(1), self.size()),
            Step::Spread(Place::Through(cursor, 0), resident, PAGES, GRANULES_IN_PAGE),
            Step::Revoke(Pass::Open),
            Step::Repeat(READERS, vec![reader]),
            writer,
            Step::Sleep(SWEEP_NANOSECONDS),
            Step::Revoke(Pass::Last),
            Step::Free(Owner(1)),
        ]
    }

    /// `free` is given a pointer that is changed or stale, whose memory may have a new owner.
    fn bad_frees(&mut self) -> Vec<Step> {
        let [fresh, old] = [0, 1].map(Pointer);
        let (owner, size) = (self.owner(), self.size());
        let mut steps = vec![Step::Allocate(old, owner, size)];
        match self.random.below(6) {
            0 => steps.push(self.derive_from(old)),
            1 => steps.push(Step::Slice(old, self.part())),
            2 => steps.push(Step::Seal(old)),
            // Sweeps pass over a pointer that can reach no memory.
            3 => steps.push(Step::Restrict(old, 0)),
            _ => {}
        }
        for step in [Step::Free(owner), Step::Flush, Step::Allocate(fresh, owner, size), Step::TryFree(old)] {
            if self.random.one_in(3) {
                steps.push(Step::TryFree(old));
            }
            if step != Step::Flush || self.random.one_in(2) {
                steps.push(step);
            }
        }
        steps
    }

    /// Memory goes to blocks of another size and back, while a pointer from its first life waits.
    fn recut_slabs(&mut self) -> Vec<Step> {
        const COUNT: u16 = 40;
        let pointer = self.pointer();
        let (size, other_size) = self.random.pick(&[(1000, 4000), (2000, 4000), (4000, 1000), (2000, 9000)]);
        self.plan.is_bulky = true;
        vec![
            Step::AllocateCrowd(COUNT, size),
            Step::Load(pointer, Place::Crowd(self.random.below(COUNT.into()) as u16)),
            Step::FreeCrowd(0, COUNT, 1),
            Step::AllocateCrowd(COUNT, other_size),
            Step::Use(pointer),
            Step::FreeCrowd(0, COUNT, 1),
            Step::AllocateCrowd(COUNT, size),
            Step::Use(pointer),
        ]
    }

    fn arenas(&mut self) -> Vec<Step> {
        let arena = self.random.pick(&[Arena::Painted, Arena::Painted, Arena::Pool, Arena::Pool, Arena::Nested]);
        self.plan.victim = Victim::Plot(arena);
        let mut steps = self.stories();
        if self.random.one_in(3) {
            let rival = vec![Step::HandOut(self.pointer(), arena, self.plot()), self.step(), self.step()];
            steps.insert(0, Step::Spawn(vec![Step::Repeat(3, rival)]));
        }
        steps
    }

    fn large_blocks(&mut self) -> Vec<Step> {
        let size = if self.random.one_in(30) { HUGE_SIZE } else { self.random.pick(&LARGE_SIZES) };
        self.sizes = vec![size];
        self.places.push(Place::Inside(self.plan.bystander_owner(), 255));
        if size > 1 << 20 { self.story() } else { self.stories() }
    }

    fn far_blocks(&mut self) -> Vec<Step> {
        self.alignments =
            self.random.pick(&[&[19][..], &[21], &[28], &[32], &[32], &[32], &[32], &[19, 26, 31], &[33]]);
        self.stories()
    }

    fn crowd(&mut self) -> Vec<Step> {
        let (count, size) = self.random.pick(&[
            (32, 1024),
            (33, 1024),
            (40, 1024),
            (40, 9000),
            (70, 16),
            (70, 48),
            (70, 600),
            (140, 4096),
            (300, 16),
            (300, 48),
            (300, 2000),
            (1100, 16),
        ]);
        self.sizes = vec![size];
        self.plan.victim = Victim::Crowd(count);
        self.plan.is_bulky = true;
        self.story()
    }

    fn full_pages(&mut self) -> Vec<Step> {
        let (count, stride) = self.random.pick(&[(20, 1), (40, 4), (70, 1), (130, 2), (256, 1), (256, 1), (700, 1)]);
        self.plan.hideout = Hideout::AmongMany { count, stride };
        self.story()
    }

    fn many_pages(&mut self) -> Vec<Step> {
        let (count, pages) = self.random.pick(&[(20, 1), (70, 1), (70, 1), (140, 1), (280, 1), (530, 1), (20, 255)]);
        self.plan.hideout = Hideout::AmongMany { count, stride: pages * GRANULES_IN_PAGE };
        self.story()
    }

    fn far_places(&mut self) -> Vec<Step> {
        let mut place = || Place::Far(self.random.pick(&FAR_PAGES), self.random.pick(&super::GRANULES));
        self.places = vec![place(), place()];
        self.stories()
    }

    fn mappings(&mut self) -> Vec<Step> {
        self.plan.victim = if self.random.one_in(3) {
            Victim::Mapping(self.random.pick(&[1, 2, 20, 600]))
        } else {
            Victim::MappedCrowd(self.random.pick(&[20, 40, 70, 140]))
        };
        self.story()
    }

    fn many_threads(&mut self) -> Vec<Step> {
        self.plan.hideout = Hideout::Threads(self.random.pick(&[9, 17, 17, 33, 70]));
        self.story()
    }

    fn long_life(&mut self) -> Vec<Step> {
        self.bodies_left = 0;
        match self.random.below(3) {
            0 => {
                self.plan.idle_epochs = self.random.pick(&[7, 8, 15, 16, 31, 63, 64, 127, 128, 254, 255, 256]);
                self.story()
            }
            1 => {
                self.plan.reuses = self.random.pick(&[20, 70, 300, 300, 600]);
                self.plan.is_bulky = true;
                self.story()
            }
            _ => self.every_epoch_alike(),
        }
    }

    /// Each epoch has a block that is freed before it and one during it, and meets an old page and a new one.
    fn every_epoch_alike(&mut self) -> Vec<Step> {
        let [early, late, cursor] = [0, 1, 2].map(Pointer);
        let rounds = self.random.pick(&[70, 270, 270, 270, 270, 530]);
        self.plan.is_bulky = true;
        self.sizes = vec![self.random.pick(&[16, 48])];
        let round = vec![
            Step::Allocate(early, Owner(0), self.size()),
            Step::Allocate(late, Owner(1), self.size()),
            Step::Store(self.place(), early),
            Step::Store(Place::Through(cursor, 0), early),
            Step::Offset(cursor, PAGE_SIZE as i32),
            Step::Free(Owner(0)),
            Step::Revoke(Pass::Open),
            Step::Free(Owner(1)),
            Step::Revoke(Pass::Last),
        ];
        vec![Step::MapPages(Map(2), rounds), Step::BorrowMap(cursor, Map(2)), Step::Repeat(rounds, round)]
    }

    pub(super) fn plot(&mut self) -> Plot {
        Plot(self.random.below(Plot::COUNT.into()) as u8)
    }
}
