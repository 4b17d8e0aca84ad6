//! A debugger's watchpoints.
//!
//! The accesses of a hart and of its system calls meet the MMU's triggers. The allocator and the revoker reach memory
//! in other ways, so what they have changed is found by comparing, whenever a hart is about to run.

use std::ops::Range;

use capsweep_emu::{Exit, Outcome, Trap};
use capsweep_mmu::{Access, Addr, AddressSpace, FaultKind, GRANULE_SIZE, MemoryFault, Mmu, Trigger};

use crate::runtime::control::Halt;
use crate::runtime::stop::StoppedProcess;
use crate::runtime::thread::Thread;

/// What a watchpoint waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WatchKind {
    Write,
    Read,
    /// A read or a write.
    Access,
    /// The clearing of a tag, by an overwrite or by revocation.
    Tag,
}

/// Memory that a debugger watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watchpoint {
    kind: WatchKind,
    address: u64,
    length: u64,
}

impl Watchpoint {
    /// A watchpoint's bytes are copied and compared often.
    const LONGEST: u64 = 1 << 20;

    /// `None` if the bytes are none, too many or outside the address space, or for a tag are not one granule.
    pub fn new(kind: WatchKind, address: u64, length: u64) -> Option<Self> {
        let is_granule = address.is_multiple_of(GRANULE_SIZE) && length == GRANULE_SIZE;
        let fits = (1..=Self::LONGEST).contains(&length) && address.checked_add(length)? <= AddressSpace::ALL.end.0;
        (fits && (kind != WatchKind::Tag || is_granule)).then_some(Self { kind, address, length })
    }

    pub fn kind(self) -> WatchKind {
        self.kind
    }

    pub fn address(self) -> u64 {
        self.address
    }

    fn range(self) -> Range<Addr> {
        Addr(self.address)..Addr(self.address + self.length)
    }

    fn accesses(self) -> &'static [Access] {
        match self.kind {
            WatchKind::Write | WatchKind::Tag => &[Access::Write],
            WatchKind::Read => &[Access::Read],
            WatchKind::Access => &[Access::Write, Access::Read],
        }
    }

    fn look(self, space: &AddressSpace) -> Seen {
        match self.kind {
            WatchKind::Read => Seen::Nothing,
            WatchKind::Tag => Seen::Tag(space.read_cap(Addr(self.address)).is_ok_and(|held| held.is_tagged())),
            WatchKind::Write | WatchKind::Access => {
                let mut bytes = vec![0; self.length as usize];
                space.read(Addr(self.address), &mut bytes).map_or(Seen::Nothing, |()| Seen::Bytes(bytes))
            }
        }
    }
}

/// A watchpoint that has fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchHit {
    /// The thread that made the access, or that noticed the change.
    pub thread: u32,
    pub watchpoint: Watchpoint,
    pub cause: WatchCause,
}

/// What made a watchpoint fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchCause {
    /// The thread's next instruction, which has not run. It fires again unless the watchpoint is taken away.
    NextInstruction,
    /// The instruction at this address, which the thread has just run. Only a watchpoint on a tag fires so.
    Store(u64),
    /// The system call or library call that the thread is in, or has just made.
    Call,
    /// The allocator, the revoker or a change of mappings, since the thread last ran.
    Host,
}

#[derive(PartialEq)]
enum Seen {
    Nothing,
    Bytes(Vec<u8>),
    Tag(bool),
}

/// A process's watchpoints, each with what it last saw. Those on tags come last.
#[derive(Default)]
pub struct Watchpoints(Vec<(Watchpoint, Seen)>);

impl Watchpoints {
    /// Watchpoints that count changes to `space` from now on.
    pub fn new(watchpoints: &[Watchpoint], space: &AddressSpace) -> Self {
        Self::seeing(watchpoints, |point| point.look(space))
    }

    fn seeing(watchpoints: &[Watchpoint], mut seen_by: impl FnMut(Watchpoint) -> Seen) -> Self {
        let mut all: Vec<_> = watchpoints.iter().map(|&point| (point, seen_by(point))).collect();
        all.sort_by_key(|(point, _)| point.kind);
        Self(all)
    }

    pub fn triggers(&self) -> Vec<Trigger> {
        let of =
            |point: Watchpoint| point.accesses().iter().map(move |&access| Trigger { range: point.range(), access });
        self.0.iter().flat_map(|&(point, _)| of(point)).collect()
    }

    /// The watchpoint on data, if any, that `fault` stands for.
    pub fn met_by(&self, fault: MemoryFault) -> Option<Watchpoint> {
        let is_met =
            |point: &Watchpoint| point.range().contains(&fault.addr) && point.accesses().contains(&fault.access);
        self.0.iter().map(|&(point, _)| point).find(|point| point.kind != WatchKind::Tag && is_met(point))
    }

    /// Looks at every watchpoint again, and returns those whose bytes have changed or whose tag has gone.
    pub fn changed(&mut self, space: &AddressSpace) -> Vec<Watchpoint> {
        let look_again = |(point, seen): &mut (Watchpoint, Seen)| {
            let before = std::mem::replace(seen, point.look(space));
            (before != *seen && *seen != Seen::Tag(true)).then_some(*point)
        };
        self.0.iter_mut().filter_map(look_again).collect()
    }
}

impl StoppedProcess {
    /// Replaces the watchpoints, for the threads that there are and those to come. A new one counts changes from now on.
    pub fn set_watchpoints(&mut self, watchpoints: &[Watchpoint]) {
        let process = self.process().clone();
        let mut old =
            process.debugging.lock().as_mut().map(|it| std::mem::take(&mut it.watchpoints)).unwrap_or_default();
        let seen_by = |point: Watchpoint| match old.0.iter().position(|&(kept, _)| kept == point) {
            Some(index) => old.0.swap_remove(index).1,
            None => point.look(process.space()),
        };
        let new = Watchpoints::seeing(watchpoints, seen_by);
        let guests = self.harts().filter(|&(thread, _)| thread < Thread::FIRST_HELPER);
        guests.for_each(|(_, hart)| hart.mmu_mut().set_triggers(new.triggers()));
        if let Some(debugging) = &mut *process.debugging.lock() {
            debugging.watchpoints = new;
        }
    }
}

impl Thread {
    /// Runs a hart that has triggers. If a watchpoint fires, the machine halts and the budget counts as spent.
    #[cold]
    pub(crate) fn run_watched(&mut self, budget: u64) -> Outcome {
        let mut retired = 0;
        let mut has_fired = self.report_changes(WatchCause::Host);
        while !has_fired && retired < budget {
            let outcome = self.run_unwatched(budget - retired);
            retired += outcome.retired;
            let Exit::Trap(Trap::Memory(fault @ MemoryFault { kind: FaultKind::Trigger, .. })) = outcome.exit else {
                return Outcome { retired, ..outcome };
            };
            if self.report_access(fault, WatchCause::NextInstruction) {
                break;
            }
            // Only the store itself can tell whether a tag goes.
            let store = self.hart().pc();
            self.hart_mut().mmu_mut().pass_triggers(true);
            let outcome = self.run_unwatched(1);
            self.hart_mut().mmu_mut().pass_triggers(false);
            retired += outcome.retired;
            if outcome.exit != Exit::BudgetSpent {
                return Outcome { retired, ..outcome };
            }
            has_fired = self.report_changes(WatchCause::Store(store));
        }
        Outcome { retired, exit: Exit::BudgetSpent }
    }

    /// Makes a call's access that has met a trigger. A call cannot stop halfway, so the machine halts after it.
    #[cold]
    pub(crate) fn pass_trigger<T>(&mut self, fault: MemoryFault, access: impl FnOnce(&mut Mmu) -> T) -> T {
        self.report_access(fault, WatchCause::Call);
        let mmu = self.hart_mut().mmu_mut();
        mmu.pass_triggers(true);
        mmu.enter();
        let result = access(mmu);
        mmu.leave();
        mmu.pass_triggers(false);
        self.report_changes(WatchCause::Call);
        result
    }

    fn report_access(&self, fault: MemoryFault, cause: WatchCause) -> bool {
        let met = self.process.debugging.lock().as_ref().and_then(|debugging| debugging.watchpoints.met_by(fault));
        met.inspect(|&watchpoint| self.report(watchpoint, cause)).is_some()
    }

    /// Fires the watchpoints whose memory has changed, and says whether there were any.
    pub(crate) fn report_changes(&self, cause: WatchCause) -> bool {
        let space = self.process.space();
        let changed = self.process.debugging.lock().as_mut().map(|debugging| debugging.watchpoints.changed(space));
        changed.into_iter().flatten().inspect(|&watchpoint| self.report(watchpoint, cause)).count() > 0
    }

    fn report(&self, watchpoint: Watchpoint, cause: WatchCause) {
        self.process.system.halt(Halt::Watchpoint(WatchHit { thread: self.id, watchpoint, cause }));
    }
}
