//! Running stretches again, on one hart that takes each thread's part in turn.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_emu::{Exit, Hart, Outcome, Registers, Trap};
use capsweep_mmu::{Access, AddressSpace, Attempt, FaultKind, Guard, Hooks, MemoryFault, Mmu, Page, Port, Verdict};
use capsweep_os::{WatchKind, Watchpoint, Watchpoints};
use parking_lot::Mutex;

use crate::Limit;
use crate::context::Context;
use crate::log::{Event, Stretch};

/// Something that a debugger wants to stop for.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// The number of the instruction.
    pub(crate) instruction: u64,
    /// The thread that ran it.
    pub thread: u32,
    /// What it met.
    pub cause: Cause,
}

/// What an instruction met.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// A breakpoint.
    Breakpoint,
    /// A watchpoint on data, which it accesses.
    Access(Watchpoint),
    /// A watchpoint on a tag, which the store at this address clears.
    Store(Watchpoint, u64),
    /// A watchpoint whose memory a call, the allocator or the revoker changed before the next instruction.
    Host(Watchpoint),
}

/// What a replay looks out for.
pub(crate) struct Lookout<'a> {
    pub breakpoints: &'a BTreeSet<u64>,
    pub watchpoints: Watchpoints,
    /// Is told of each hit, and says whether to stop. That is before the instruction for a breakpoint or an access,
    /// and otherwise after it.
    pub stops_at: &'a mut dyn FnMut(Hit) -> bool,
    pub has_stopped: bool,
}

impl Lookout<'_> {
    fn tell(&mut self, instruction: u64, thread: u32, cause: Cause) {
        self.has_stopped = self.has_stopped || (self.stops_at)(Hit { instruction, thread, cause });
    }

    /// Tells of what has changed in `space` since `instruction` ran.
    pub fn look_for_changes(&mut self, space: &AddressSpace, instruction: u64, thread: u32) {
        for watchpoint in self.watchpoints.changed(space) {
            self.tell(instruction, thread, Cause::Host(watchpoint));
        }
    }
}

/// What the recorded harts were like.
#[derive(Clone, Copy)]
pub(crate) struct Hardware {
    pub format: Format,
    pub has_guards: bool,
}

/// The state between two stretches, before the events of the second.
pub(crate) struct Checkpoint {
    pub position: u64,
    pub space: Arc<AddressSpace>,
    pub contexts: BTreeMap<u32, Context>,
}

/// The answers that the present stretch got from the strategy's guards and from the clock.
#[derive(Default)]
struct Answers {
    verdicts: Mutex<Vec<Verdict>>,
    readings: Mutex<VecDeque<u64>>,
}

impl Guard for Answers {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES | Hooks::LOADS
    }

    /// Any refusal but that of a discarded store was a fault, and so is not in the stretch.
    fn permits(&self, attempt: &Attempt, _: &mut Port) -> bool {
        attempt.access != Access::Write || !self.verdicts.lock().contains(&Verdict::refusing(attempt))
    }

    fn discards_stores(&self) -> bool {
        true
    }

    fn has_retired(&self, capability: Capability, _: &mut Port) -> bool {
        self.verdicts.lock().contains(&Verdict::Retired(capability))
    }

    fn keeps_tag(&self, loaded: Capability, _: &mut Port) -> bool {
        !self.verdicts.lock().contains(&Verdict::Filtered(loaded))
    }
}

pub(crate) struct Replica {
    space: Arc<AddressSpace>,
    hart: Hart,
    answers: Arc<Answers>,
    /// That of the running thread is out of date.
    contexts: BTreeMap<u32, Context>,
    position: u64,
    /// The thread whose stretch has been entered, and not finished.
    running: Option<u32>,
    /// The pages that are mapped for this stretch alone.
    volatile: Vec<Page>,
}

impl Replica {
    pub fn at(checkpoint: &Checkpoint, hardware: Hardware) -> Result<Self, Limit> {
        let space = checkpoint.space.fork()?;
        let answers = Arc::<Answers>::default();
        if hardware.has_guards {
            space.add_guard(answers.clone());
        }
        let mut hart = Hart::new(Mmu::new(space.clone()), hardware.format);
        let clock = answers.clone();
        hart.set_clock(move || clock.readings.lock().pop_front().unwrap_or_default());
        let contexts = checkpoint.contexts.clone();
        Ok(Self { space, hart, answers, contexts, position: checkpoint.position, running: None, volatile: Vec::new() })
    }

    /// Call it only between stretches.
    pub fn checkpoint(&self) -> Result<Checkpoint, Limit> {
        Ok(Checkpoint { position: self.position, space: self.space.fork()?, contexts: self.contexts.clone() })
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    pub fn running(&self) -> Option<u32> {
        self.running
    }

    pub fn threads(&self) -> Vec<u32> {
        self.contexts.keys().copied().collect()
    }

    pub fn registers(&self, thread: u32) -> Option<Registers> {
        if self.running == Some(thread) {
            return Some(self.hart.registers());
        }
        self.contexts.get(&thread).map(|context| context.registers.clone())
    }

    /// Has the hart stop for `lookout`, or with `is_wanted` false no longer.
    pub fn arm(&mut self, lookout: &Lookout<'_>, is_wanted: bool) {
        for &address in lookout.breakpoints {
            if is_wanted { self.hart.add_breakpoint(address) } else { _ = self.hart.remove_breakpoint(address) }
        }
        self.hart.mmu_mut().set_triggers(if is_wanted { lookout.watchpoints.triggers() } else { Vec::new() });
    }

    /// Does all that happened before `stretch`, and says whether that changed memory.
    pub fn enter(&mut self, stretch: &Stretch) -> Result<bool, Limit> {
        let mut has_changed = false;
        for event in &stretch.events {
            match event {
                Event::Memory(change) => self.space.apply(change)?,
                Event::Context(thread, edit) => self.contexts.entry(*thread).or_default().apply(edit),
                Event::ThreadEnded(thread) => _ = self.contexts.remove(thread),
                Event::CodeChanged => self.space.invalidate_code(),
                Event::Volatile(contents) => {
                    self.space.restore(contents)?;
                    self.volatile.push(contents.page());
                }
                Event::Verdict(verdict) => self.answers.verdicts.lock().push(*verdict),
                Event::ClockRead(time) => self.answers.readings.lock().push_back(*time),
            }
            has_changed |= matches!(event, Event::Memory(_));
        }
        self.contexts.get(&stretch.thread).ok_or(Limit::Diverged)?.load_into(&mut self.hart);
        self.running = Some(stretch.thread);
        Ok(has_changed)
    }

    /// Runs the stretch that has been entered, up to `until` or its end, or until `lookout` stops.
    pub fn run(&mut self, stretch: &Stretch, until: u64, lookout: &mut Lookout<'_>) -> Result<(), Limit> {
        let until = until.min(stretch.end());
        while self.position < until && !lookout.has_stopped {
            let mut exit = self.execute(|hart, position| hart.run(until - position))?;
            if exit == Exit::Breakpoint {
                lookout.tell(self.position, stretch.thread, Cause::Breakpoint);
                if lookout.has_stopped {
                    break;
                }
                exit = self.execute(|hart, _| hart.step())?;
            }
            if let Exit::Trap(Trap::Memory(fault @ MemoryFault { kind: FaultKind::Trigger, .. })) = exit {
                exit = self.pass_trigger(fault, stretch.thread, lookout)?;
            }
            if exit != Exit::BudgetSpent && !(exit == Exit::Ecall && self.position == stretch.end()) {
                return Err(Limit::Diverged);
            }
        }
        if self.position == stretch.end() { self.finish(stretch) } else { Ok(()) }
    }

    fn pass_trigger(&mut self, fault: MemoryFault, thread: u32, lookout: &mut Lookout<'_>) -> Result<Exit, Limit> {
        let instruction = self.position;
        let pc = self.hart.pc();
        if let Some(watchpoint) = lookout.watchpoints.met_by(fault) {
            lookout.tell(instruction, thread, Cause::Access(watchpoint));
        }
        if lookout.has_stopped {
            return Ok(Exit::BudgetSpent);
        }
        self.hart.mmu_mut().pass_triggers(true);
        let exit = self.execute(|hart, _| hart.step());
        self.hart.mmu_mut().pass_triggers(false);
        let changed = lookout.watchpoints.changed(&self.space);
        for watchpoint in changed.into_iter().filter(|watchpoint| watchpoint.kind() == WatchKind::Tag) {
            lookout.tell(instruction, thread, Cause::Store(watchpoint, pc));
        }
        exit
    }

    /// Gives `run` the hart and the position, again after each page fault of the replica's own.
    fn execute(&mut self, run: impl Fn(&mut Hart, u64) -> Outcome) -> Result<Exit, Limit> {
        loop {
            let outcome = run(&mut self.hart, self.position);
            self.position += outcome.retired;
            let Exit::Trap(Trap::Memory(fault)) = outcome.exit else { return Ok(outcome.exit) };
            match fault.kind {
                FaultKind::Page => self.space.resolve(fault.addr, fault.access).map_err(|fault| match fault.kind {
                    FaultKind::OutOfMemory => Limit::Memory,
                    _ => Limit::Diverged,
                })?,
                FaultKind::FirstCapability => self.space.admit_tags(fault.addr.page()),
                _ => return Ok(outcome.exit),
            }
        }
    }

    fn finish(&mut self, stretch: &Stretch) -> Result<(), Limit> {
        let context = Context::of(&self.hart);
        if context.digest() != stretch.digest {
            return Err(Limit::Diverged);
        }
        self.contexts.insert(stretch.thread, context);
        self.running = None;
        self.answers.verdicts.lock().clear();
        self.answers.readings.lock().clear();
        Ok(self.volatile.drain(..).try_for_each(|page| self.space.unmap(page.range()))?)
    }
}
