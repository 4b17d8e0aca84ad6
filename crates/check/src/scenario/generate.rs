//! Random scenarios.
//!
//! Bugs need several steps to meet at one object and one granule, which uniform choices rarely arrange. So each
//! scenario first draws a small world: a few pointers, owners and places, and some of the kinds of step. Its
//! [theme](themes) then makes one thing large, and [stories](story) take a pointer all the way from birth to misuse.

mod mutate;
mod story;
mod themes;

use capsweep_engine::Random;

use self::story::Plan;
use super::{Callee, GRANULES_IN_PAGE, Hoard, Map, Owner, Pass, Place, Pointer, Rights, Scenario, Step};

const SIZES: [u32; 13] = [1, 16, 16, 24, 32, 32, 48, 64, 256, 1024, 1500, 4096, 9000];
/// Parts of a block, in 255ths. Its end matters most.
const PARTS: [u8; 8] = [255, 255, 255, 255, 254, 128, 20, 0];
const HOARDS: [Hoard; 4] = [Hoard::SignalStack, Hoard::Kevent, Hoard::Timer, Hoard::Aio];
/// The first granules of a page, a neighbouring cache line, and the last granule.
const GRANULES: [u8; 5] = [0, 1, 2, 5, 255];
const DEEPEST_BODY: usize = 2;
/// `realloc` touches every page that it copies.
const LARGEST_COPY: u32 = 40_000;

/// A family of steps that make sense together.
struct Kind {
    /// Its share of the steps, in scenarios that have it.
    weight: u64,
    /// How many scenarios in eight have it.
    eighths: u64,
    make: fn(&mut Generator) -> Step,
}

const fn kind(weight: u64, eighths: u64, make: fn(&mut Generator) -> Step) -> Kind {
    Kind { weight, eighths, make }
}

/// To teach the fuzzer a step, add it to [`Step`], to this table and to `Compiler::step`.
const KINDS: &[Kind] = &[
    kind(8, 8, Generator::allocate),
    kind(4, 7, |g| Step::Free(g.owner())),
    kind(2, 2, |g| Step::Reallocate(g.pointer(), g.owner(), g.size().min(LARGEST_COPY))),
    kind(2, 3, |g| Step::Churn(g.random.pick(&[2, 3, 5, 16]), g.size().min(LARGEST_COPY))),
    kind(4, 6, |g| Step::Borrow(g.pointer(), g.owner())),
    kind(2, 3, |g| Step::Copy(g.pointer(), g.pointer())),
    kind(2, 3, |g| Step::Forget(g.pointer())),
    kind(10, 8, |g| Step::Store(g.place(), g.pointer())),
    kind(7, 7, |g| Step::Load(g.pointer(), g.place())),
    kind(3, 3, |g| Step::Swap(g.pointer(), g.place())),
    kind(2, 3, |g| Step::Scribble(g.place(), g.random.below(16) as u8)),
    kind(3, 4, |g| Step::Use(g.pointer())),
    kind(4, 4, Generator::derive),
    kind(3, 2, Generator::seal),
    kind(6, 3, Generator::mapping),
    kind(4, 3, Generator::hoard),
    kind(2, 3, |g| Step::Sleep(g.random.pick(&[1, 20, 200, 2000]))),
    kind(3, 2, |g| if g.random.one_in(2) { Step::Receive(g.pointer()) } else { Step::Send }),
    kind(2, 4, |_| Step::Flush),
    kind(3, 2, |g| Step::Revoke(g.random.pick(&[Pass::Open, Pass::Async, Pass::Last]))),
    kind(4, 2, |g| Step::Enter(g.pointer(), g.random.pick(&Callee::ALL), g.pointer())),
    kind(2, 6, |g| g.nested(Step::Spawn)),
    kind(5, 2, |g| Step::Spawn(vec![Step::Load(g.pointer(), g.place())])),
    kind(2, 1, |g| g.nested(Step::Fork)),
];

struct Generator {
    random: Random,
    weights: Vec<u64>,
    pointers: u64,
    owners: u64,
    maps: u64,
    sizes: Vec<u32>,
    /// The powers of two that blocks may be aligned to.
    alignments: &'static [u8],
    plan: Plan,
    places: Vec<Place>,
    hoard: Hoard,
    /// Threads and processes that may still be started.
    bodies_left: u64,
    depth: usize,
}

impl Scenario {
    /// The scenario of `seed`.
    pub fn generate(seed: u64) -> Self {
        let mut generator = Generator::new(Random::new(seed));
        let mut steps: Vec<_> = (0..generator.maps).map(|map| Step::Map(Map(map as u8))).collect();
        steps.push(generator.allocate());
        steps.extend(generator.themed_script());
        let random = &mut generator.random;
        let min_quarantine = random.pick(&[0, 0, 0, 32, 128, 1 << 20]);
        let mut scenario = Self { schedule: schedule(random), min_quarantine, ..Self::new(steps) };
        scenario.miniature = !random.one_in(if generator.plan.is_bulky { 2 } else { 4 });
        if generator.plan.is_bulky {
            // An epoch for every few blocks would be slow, and quarantine would never fill.
            scenario.min_quarantine = random.pick(&[64 << 10, 1 << 20, 1 << 30]);
        } else {
            scenario.revoke_on_free = random.one_in(10);
            scenario.eager = random.one_in(2);
        }
        scenario
    }
}

/// Short enough to read in a replay file.
fn schedule(random: &mut Random) -> u64 {
    random.bits() >> u32::BITS
}

impl Generator {
    fn new(mut random: Random) -> Self {
        let weight = |kind: &Kind| if random.below(8) < kind.eighths { kind.weight * random.pick(&[1, 2]) } else { 0 };
        let mut generator = Self {
            weights: KINDS.iter().map(weight).collect(),
            pointers: random.pick(&[1, 2, 2, 3, Pointer::COUNT.into()]),
            owners: random.pick(&[1, 2, 2, 3, Owner::COUNT.into()]),
            maps: random.pick(&[0, 0, 1, 1, Map::COUNT.into()]),
            sizes: (0..random.pick(&[1, 1, 2, 4])).map(|_| random.pick(&SIZES)).collect(),
            alignments: &[],
            plan: Plan::default(),
            places: Vec::new(),
            hoard: random.pick(&HOARDS),
            bodies_left: random.pick(&[1, 2, 4]),
            depth: 0,
            random,
        };
        generator.places = (0..generator.random.pick(&[1, 2, 3, 6])).map(|_| generator.fresh_place()).collect();
        generator
    }

    fn script(&mut self, longest: u64) -> Vec<Step> {
        (0..longest / 4 + self.random.below(longest * 3 / 4)).map(|_| self.step()).collect()
    }

    fn step(&mut self) -> Step {
        let kind = self.random.weighted(self.weights.iter().copied()).unwrap_or(0);
        (KINDS[kind].make)(self)
    }

    fn nested(&mut self, make: fn(Vec<Step>) -> Step) -> Step {
        if self.bodies_left == 0 || self.depth == DEEPEST_BODY {
            return self.allocate();
        }
        self.bodies_left -= 1;
        self.depth += 1;
        let body = self.script(20);
        self.depth -= 1;
        make(body)
    }

    fn allocate(&mut self) -> Step {
        let pointer = self.pointer();
        let owner = self.owner();
        self.allocate_to(pointer, owner)
    }

    fn allocate_to(&mut self, pointer: Pointer, owner: Owner) -> Step {
        if self.alignments.is_empty() || self.random.one_in(3) {
            Step::Allocate(pointer, owner, self.size())
        } else {
            Step::AllocateAligned(pointer, owner, self.size(), self.random.pick(self.alignments))
        }
    }

    fn derive(&mut self) -> Step {
        let pointer = self.pointer();
        self.derive_from(pointer)
    }

    fn derive_from(&mut self, pointer: Pointer) -> Step {
        let size = self.size().next_multiple_of(16).cast_signed();
        match self.random.below(6) {
            2 | 3 => Step::Slice(pointer, self.part()),
            0 => Step::Narrow(pointer, self.random.pick(&[0, 1, 16])),
            1 => Step::Restrict(pointer, self.random.bits() as u8),
            _ => Step::Offset(pointer, self.random.pick(&[size, size - 16, size - 1, 16, -16])),
        }
    }

    fn seal(&mut self) -> Step {
        self.random.pick(&[Step::Seal, Step::Seal, Step::SealEntry, Step::Unseal])(self.pointer())
    }

    fn mapping(&mut self) -> Step {
        let map = self.map();
        match self.random.below(8) {
            0 => Step::Unmap(map),
            1 | 2 => Step::Map(map),
            3 => Step::BorrowMap(self.pointer(), map),
            _ => Step::Protect(map, self.random.pick(&[Rights::None, Rights::Read, Rights::Read, Rights::ReadWrite])),
        }
    }

    fn hoard(&mut self) -> Step {
        let hoard = if self.random.one_in(4) { self.random.pick(&HOARDS) } else { self.hoard };
        if self.random.one_in(3) { Step::Fetch(self.pointer(), hoard) } else { Step::Keep(hoard, self.pointer()) }
    }

    fn pointer(&mut self) -> Pointer {
        Pointer(self.random.below(self.pointers) as u8)
    }

    fn owner(&mut self) -> Owner {
        Owner(self.random.below(self.owners) as u8)
    }

    fn map(&mut self) -> Map {
        Map(self.random.below(self.maps) as u8)
    }

    fn part(&mut self) -> u8 {
        if self.random.one_in(6) { self.random.bits() as u8 } else { self.random.pick(&PARTS) }
    }

    fn size(&mut self) -> u32 {
        self.random.pick(&self.sizes)
    }

    fn place(&mut self) -> Place {
        self.random.pick(&self.places)
    }

    fn fresh_place(&mut self) -> Place {
        let granule = self.random.pick(&GRANULES);
        match self.random.below(10) {
            8 | 9 => Place::Inside(self.owner(), self.part()),
            0 => Place::Stack(self.random.below(2) as u8),
            1 | 2 => Place::Through(self.pointer(), self.random.below(2) as u8),
            3..=5 if self.maps > 0 => Place::Mapped(self.map(), granule),
            _ => Place::Global(self.random.below(Place::GLOBAL_PAGES.into()) as u8, granule),
        }
    }
}
