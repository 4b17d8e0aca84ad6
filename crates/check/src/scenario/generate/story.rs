//! The life of a dangling pointer: it is made, changed and hidden, its object is freed, and it is used.

use super::{GRANULES_IN_PAGE, Generator, HOARDS};
use crate::scenario::{Arena, Callee, Map, Owner, Pass, Place, Pointer, Rights, Step};

/// It and its owner have a live object beside the victim, which must keep its pointers.
const BYSTANDER: Pointer = Pointer(Pointer::COUNT - 1);
/// It points at the last granule of the victim.
const TAIL: Pointer = Pointer(Pointer::COUNT - 2);

/// What a theme asks of the stories in its scenario.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    pub victim: Victim,
    pub hideout: Hideout,
    /// Epochs between hiding the pointer and freeing its object.
    pub idle_epochs: u16,
    /// How often blocks of its size come and go after that.
    pub reuses: u16,
    /// Whether there are hundreds of allocations.
    pub is_bulky: bool,
}

impl Plan {
    pub fn bystander_owner(self) -> Owner {
        Owner(Owner::COUNT - 1)
    }
}

/// What is freed.
#[derive(Clone, Copy, Default)]
pub(super) enum Victim {
    #[default]
    Block,
    Plot(Arena),
    /// A mapping of so many pages.
    Mapping(u16),
    /// One or more of a crowd of so many.
    Crowd(u16),
    /// Every other one of so many mappings.
    MappedCrowd(u16),
}

/// Where the pointer waits.
#[derive(Clone, Copy, Default)]
pub(super) enum Hideout {
    #[default]
    Anywhere,
    /// In a row of pointers, `stride` granules apart.
    AmongMany { count: u16, stride: u16 },
    /// In the registers of so many threads, or of the last of them.
    Threads(u16),
}

/// The steps that make a story's object, and those that free it.
struct Life {
    birth: Vec<Step>,
    death: Vec<Step>,
}

impl Generator {
    /// A story or two with other steps among theirs, perhaps told more than once.
    pub(super) fn stories(&mut self) -> Vec<Step> {
        let mut steps = self.story();
        if self.random.one_in(2) {
            steps.extend(self.story());
        }
        self.add_noise(&mut steps, 5);
        if self.random.one_in(3) { vec![Step::Repeat(self.random.pick(&[2, 4]), steps)] } else { steps }
    }

    /// Inserts fewer than `bound` steps of any kind.
    pub(super) fn add_noise(&mut self, steps: &mut Vec<Step>, bound: u64) {
        for _ in 0..self.random.below(bound) {
            let position = self.random.below(steps.len() as u64 + 1);
            steps.insert(position as usize, self.step());
        }
    }

    pub(super) fn story(&mut self) -> Vec<Step> {
        let pointer = Pointer(self.random.below(self.pointers.min(TAIL.0.into())) as u8);
        let Life { birth, death } = self.life(pointer);
        let mut steps = birth.clone();
        if self.random.one_in(2) {
            steps.extend([
                Step::Copy(TAIL, pointer),
                Step::Slice(TAIL, u8::MAX),
                Step::Store(Place::Through(TAIL, 0), TAIL),
            ]);
        }
        let position = if self.random.one_in(2) { 0 } else { steps.len() };
        let bystander = self.bystander();
        steps.splice(position..position, bystander);
        self.disguise(pointer, &mut steps);
        let place = self.hide(pointer, &mut steps);
        if self.random.one_in(2) {
            steps.push(Step::Forget(pointer));
        }
        match (self.plan.idle_epochs, self.random.pick(&[0, 0, 0, 1, 1, 2, 3, 5])) {
            (0, 0) => {}
            (0, epochs) | (epochs, _) => steps.push(Step::Repeat(epochs, vec![Step::Flush])),
        }
        if self.random.one_in(6) {
            steps.push(Step::Revoke(Pass::Open));
        }
        steps.extend(death);
        if self.plan.reuses > 0 {
            steps.push(Step::Churn(self.plan.reuses, self.size()));
        }
        for _ in 0..self.random.below(4) {
            self.misuse(pointer, place, &mut steps);
        }
        // Whatever the release left behind meets the next owner.
        if self.random.one_in(2) {
            steps.push(Step::Flush);
            steps.extend(birth);
            steps.extend([Step::Slice(pointer, self.part()), Step::Use(pointer)]);
        }
        steps
    }

    fn life(&mut self, pointer: Pointer) -> Life {
        match self.plan.victim {
            Victim::Block => {
                let owner = self.owner();
                Life { birth: vec![self.allocate_to(pointer, owner)], death: vec![Step::Free(owner)] }
            }
            Victim::Plot(arena) => {
                let plot = self.plot();
                Life { birth: vec![Step::HandOut(pointer, arena, plot)], death: vec![Step::TakeBack(arena, plot)] }
            }
            Victim::Mapping(pages) => {
                let map = Map(1);
                Life {
                    birth: vec![Step::MapPages(map, pages), Step::BorrowMap(pointer, map)],
                    death: vec![Step::Unmap(map)],
                }
            }
            Victim::Crowd(count) => {
                let member = self.one_of(count);
                let mut birth =
                    vec![Step::AllocateCrowd(count, self.size()), Step::Load(pointer, Place::Crowd(member))];
                let death = match self.random.pick(&[0, 0, 1, 1, 1, 1, 2, 3]) {
                    0 => vec![Step::FreeCrowd(member, 1, 1)],
                    1 if !self.random.one_in(4) => {
                        // One stays alive among the dead, and holds a pointer.
                        let survivor = 1 + self.random.below((count / 2).into()) as u16;
                        birth.push(Step::Load(TAIL, Place::Crowd(survivor)));
                        birth.push(Step::Store(Place::Through(TAIL, 0), TAIL));
                        vec![Step::FreeCrowd(0, survivor, 1), Step::FreeCrowd(survivor + 1, count - survivor - 1, 1)]
                    }
                    stride => vec![Step::FreeCrowd(member % stride, count.div_ceil(stride), stride as u8)],
                };
                Life { birth, death }
            }
            Victim::MappedCrowd(count) => {
                let member = self.one_of(count);
                let birth = vec![Step::MapCrowd(count), Step::Load(pointer, Place::Crowd(member))];
                Life { birth, death: vec![Step::UnmapCrowd(member % 2, count.div_ceil(2), 2)] }
            }
        }
    }

    /// An index below `count`, which is often the last.
    fn one_of(&mut self, count: u16) -> u16 {
        if self.random.one_in(2) { count - 1 } else { self.random.below(count.into()) as u16 }
    }

    fn bystander(&mut self) -> Vec<Step> {
        let birth = match self.plan.victim {
            Victim::Plot(arena) if self.random.one_in(2) => Step::HandOut(BYSTANDER, arena, self.plot()),
            _ => self.allocate_to(BYSTANDER, self.plan.bystander_owner()),
        };
        if self.random.one_in(2) { vec![birth, Step::Slice(BYSTANDER, self.part())] } else { vec![birth] }
    }

    /// Leaves data in the object, and changes its pointer.
    fn disguise(&mut self, pointer: Pointer, steps: &mut Vec<Step>) {
        if self.random.one_in(2) {
            steps.push(Step::Slice(pointer, self.part()));
        }
        if self.random.one_in(2) {
            steps.push(Step::Store(Place::Through(pointer, 0), self.random.pick(&[pointer, BYSTANDER, BYSTANDER])));
        }
        match self.random.below(12) {
            0 | 1 => steps.push(self.derive_from(pointer)),
            2 => steps.push(self.random.pick(&[Step::Seal, Step::SealEntry])(pointer)),
            _ => {}
        }
    }

    /// Gives a place where the pointer may be found again.
    fn hide(&mut self, pointer: Pointer, steps: &mut Vec<Step>) -> Place {
        let place = self.place();
        match self.plan.hideout {
            Hideout::AmongMany { count, stride } => {
                let filler = self.random.pick(&[pointer, BYSTANDER]);
                let granule = u32::from(self.one_of(count)) * u32::from(stride);
                let place = Place::Far(granule / u32::from(GRANULES_IN_PAGE), granule as u8);
                steps.extend([Step::Spread(Place::Far(0, 0), filler, count, stride), Step::Store(place, pointer)]);
                return place;
            }
            Hideout::Threads(count) => {
                let holder = Step::Spawn(vec![Step::Receive(BYSTANDER)]);
                let position = if self.random.one_in(2) { 0 } else { steps.len() };
                steps.insert(position, Step::Repeat(count, vec![holder]));
                // The last wakes when the scenario ends.
                steps.push(Step::Spawn(vec![Step::Receive(BYSTANDER), Step::Use(pointer), Step::Load(pointer, place)]));
            }
            Hideout::Anywhere => match (self.random.below(12), place) {
                (0, _) => steps.push(Step::Keep(self.random.pick(&HOARDS), pointer)),
                (1, _) => steps.push(Step::Spawn(vec![Step::Receive(pointer)])),
                (2, _) => steps.push(Step::Enter(self.pointer(), Callee::Swap, pointer)),
                (3..=6, Place::Mapped(map, _)) => {
                    let rights = self.random.pick(&[Rights::None, Rights::Read]);
                    steps.extend([Step::Store(place, pointer), Step::Protect(map, rights)]);
                }
                (7, _) => steps.extend([Step::Store(place, pointer), self.nested(Step::Fork)]),
                _ => steps.push(Step::Store(place, pointer)),
            },
        }
        place
    }

    fn misuse(&mut self, pointer: Pointer, place: Place, steps: &mut Vec<Step>) {
        let load = Step::Load(pointer, place);
        match self.random.below(8) {
            0 => steps.push(Step::Use(pointer)),
            1 => steps.push(Step::Store(Place::Through(pointer, 0), BYSTANDER)),
            2 => steps.extend([load, Step::Use(pointer)]),
            3 => steps.extend([Step::Revoke(self.random.pick(&[Pass::Open, Pass::Async])), load]),
            4 => steps.extend([load, Step::Store(self.place(), pointer), Step::Scribble(place, 0)]),
            5 => steps.push(self.allocate()),
            6 => steps.push(Step::Enter(pointer, self.random.pick(&Callee::ALL), pointer)),
            _ => steps.push(self.step()),
        }
    }
}
