//! Moving through a process's past as a debugger does.

use std::collections::BTreeSet;
use std::sync::Arc;

use capsweep_emu::{Hart, Outcome, Registers};
use capsweep_mmu::AddressSpace;
use capsweep_os::{Recorder, StoppedProcess, Thread, WatchKind, Watchpoint, Watchpoints};
use parking_lot::Mutex;

use crate::context::Context;
use crate::recorder::Recording;
use crate::replica::{Hardware, Lookout, Replica};
use crate::timeline::Timeline;
use crate::{Cause, Hit, Limit};

/// A process's past. It is looked at from one position, which starts as the present.
pub struct History(Mutex<Result<State, Limit>>);

struct State {
    recording: Recording,
    timeline: Timeline,
    /// Whether the position is the replica's. Otherwise it is the machine's, and the replica may be anywhere.
    is_in_past: bool,
}

/// What ends a move.
#[derive(Clone, Copy)]
pub struct Stops<'a> {
    /// The addresses of breakpoints.
    pub breakpoints: &'a BTreeSet<u64>,
    /// The watchpoints.
    pub watchpoints: &'a [Watchpoint],
    /// The only thread whose hits count, if there is one.
    pub only: Option<u32>,
    /// The thread that is to move by one instruction, if there is one.
    pub stepping: Option<u32>,
    /// Is asked now and then whether to give up.
    pub is_interrupted: &'a dyn Fn() -> bool,
}

/// Where a move has ended.
#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    /// At a hit. For a watchpoint on data, one more step in the same direction shows the change.
    Hit(Hit),
    /// After the step.
    Stepped,
    /// Wherever it had got to.
    Interrupted,
    /// Where it can go back no further. That is the start of the recording or of the thread, unless a limit is given.
    Start(Option<Limit>),
    /// At the present, with the rest of the move left to the machine.
    Present,
}

impl History {
    /// Records a process from now on.
    pub fn record(stopped: &mut StoppedProcess) -> Arc<Self> {
        let state = State::new(stopped);
        let is_recording = state.is_ok();
        let history = Arc::new(Self(Mutex::new(state)));
        stopped.process().set_recorder(is_recording.then(|| history.clone() as _));
        history
    }

    /// Whether the position is before the present.
    pub fn is_in_past(&self) -> bool {
        self.in_past(|_| ()).is_some()
    }

    /// The memory at the position, if that is in the past. It lacks the volatile pages that are not in use there.
    pub fn space(&self) -> Option<Arc<AddressSpace>> {
        self.in_past(|replica| replica.space().clone())
    }

    /// The threads at the position, if that is in the past.
    pub fn threads(&self) -> Option<Vec<u32>> {
        self.in_past(Replica::threads)
    }

    /// The thread that runs next, if the position is in the past.
    pub fn running(&self) -> Option<u32> {
        self.in_past(Replica::running)?
    }

    /// A thread's registers, if the position is in the past and has that thread.
    pub fn registers(&self, thread: u32) -> Option<Registers> {
        self.in_past(|replica| replica.registers(thread))?
    }

    /// Moves back.
    pub fn go_back(&self, stops: Stops<'_>) -> Arrival {
        self.attempt(|state| state.go_back(stops)).unwrap_or_else(|limit| Arrival::Start(Some(limit)))
    }

    /// Moves towards the present.
    pub fn go_forward(&self, stops: Stops<'_>) -> Arrival {
        if !self.is_in_past() {
            return Arrival::Present;
        }
        self.attempt(|state| state.go_forward(stops)).unwrap_or_else(|limit| Arrival::Start(Some(limit)))
    }

    fn in_past<T>(&self, look: impl FnOnce(&Replica) -> T) -> Option<T> {
        self.0.lock().as_ref().ok().filter(|state| state.is_in_past).map(|state| look(&state.timeline.replica))
    }

    /// After a failure the position is the present, and nothing before it is shown again.
    fn attempt<T>(&self, work: impl FnOnce(&mut State) -> Result<T, Limit>) -> Result<T, Limit> {
        let mut locked = self.0.lock();
        let state = locked.as_mut().map_err(|limit| *limit)?;
        let result = work(state);
        if let Err(limit) = result
            && let Err(limit) = state.start_afresh(limit)
        {
            *locked = Err(limit);
        }
        result
    }

    fn with_recording(&self, work: impl FnOnce(&mut Recording)) {
        if let Ok(state) = &mut *self.0.lock() {
            work(&mut state.recording);
        }
    }
}

impl Recorder for History {
    fn before_run(&self, thread: u32, hart: &mut Hart) {
        self.with_recording(|recording| recording.begin_stretch(thread, hart));
    }

    fn after_run(&self, thread: u32, hart: &Hart, outcome: Outcome) {
        // The debugger hears of a failure when it next goes back.
        let _ = self.attempt(|State { recording, timeline, .. }| {
            let stretch = recording.end_stretch(timeline.log.end(), thread, hart, outcome);
            stretch.map_or(Ok(()), |stretch| timeline.push(stretch))
        });
    }

    fn hart_changed(&self, thread: u32, hart: &Hart) {
        self.with_recording(|recording| recording.note(thread, Context::of(hart)));
    }

    fn thread_ended(&self, thread: u32) {
        self.with_recording(|recording| recording.note_end(thread));
    }
}

impl State {
    fn new(stopped: &mut StoppedProcess) -> Result<Self, Limit> {
        let process = stopped.process().clone();
        if process.engine().is_parallel() {
            return Err(Limit::Engine);
        }
        if stopped.harts().any(|(_, hart)| hart.is_bare_metal()) {
            return Err(Limit::BareMetal);
        }
        let space = process.space();
        let strategy = process.revoker().strategy();
        let has_guards = strategy.guard().or_else(|| strategy.collector().barrier()).is_some();
        let hardware = Hardware { format: process.revoker().profile().format(), has_guards };
        let timeline = Timeline::new(space.memory().clone(), hardware)?;
        let mut recording = Recording::new(space.clone(), process.engine().clone());
        for (thread, hart) in stopped.harts().filter(|&(thread, _)| thread < Thread::FIRST_HELPER) {
            let mmu = hart.mmu_mut();
            let volatile: Vec<_> = mmu.cached_entries().filter(|&(_, entry)| space.is_volatile(entry)).collect();
            volatile.into_iter().for_each(|(page, _)| mmu.invalidate(page));
            recording.note(thread, Context::of(hart));
        }
        Ok(Self { recording, timeline, is_in_past: false })
    }

    fn start_afresh(&mut self, cause: Limit) -> Result<(), Limit> {
        if cause != Limit::Diverged {
            return Err(cause);
        }
        self.timeline = self.timeline.afresh(cause)?;
        self.recording.start_afresh();
        self.is_in_past = false;
        Ok(())
    }

    fn position(&self) -> u64 {
        if self.is_in_past { self.timeline.replica.position() } else { self.timeline.log.end() }
    }

    fn go_to(&mut self, position: u64) -> Result<(), Limit> {
        self.is_in_past = position < self.timeline.log.end();
        self.timeline.seek(position)
    }

    /// Replays from `start` towards `end`, and tells `stops_at` of each hit that counts.
    fn scan(
        &mut self,
        start: u64,
        end: u64,
        stops: Stops<'_>,
        mut stops_at: impl FnMut(Hit) -> bool,
    ) -> Result<(), Limit> {
        let timeline = &mut self.timeline;
        timeline.seek(start)?;
        let lookout = &mut Lookout {
            breakpoints: stops.breakpoints,
            watchpoints: Watchpoints::new(stops.watchpoints, timeline.replica.space()),
            stops_at: &mut |hit| stops.only.is_none_or(|thread| thread == hit.thread) && stops_at(hit),
            has_stopped: false,
        };
        timeline.advance(end, lookout, stops.is_interrupted)?;
        // What has changed since the last instruction is not in the log yet.
        let present = timeline.log.end();
        if let Some(last) = timeline.log.before(present).next().filter(|_| timeline.replica.position() == present) {
            lookout.look_for_changes(self.recording.space(), present - 1, last.thread);
        }
        Ok(())
    }

    fn go_back(&mut self, stops: Stops<'_>) -> Result<Arrival, Limit> {
        let mut end = self.position();
        if !self.is_in_past {
            // No part of the past is shown until all that follows it has been found to replay.
            self.timeline.seek(end)?;
        }
        let log = &self.timeline.log;
        let (goal, arrival) = match stops.stepping {
            None => (log.start(), Arrival::Start(self.timeline.cut)),
            Some(thread) => match log.before(end).find(|stretch| stretch.thread == thread) {
                Some(last) => (last.end().min(end) - 1, Arrival::Stepped),
                None => return Ok(Arrival::Start(self.timeline.cut)),
            },
        };
        while end > goal && !(stops.breakpoints.is_empty() && stops.watchpoints.is_empty()) {
            let start = self.timeline.checkpoint_at_or_before(end - 1).max(goal);
            let mut latest = None;
            self.scan(start, end, stops, |hit| {
                latest = Some(hit);
                false
            })?;
            if (stops.is_interrupted)() {
                return self.go_to(end).map(|()| Arrival::Interrupted);
            }
            if let Some(hit) = latest {
                return self.go_back_to(hit);
            }
            end = start;
        }
        self.go_to(goal).map(|()| arrival)
    }

    /// A watchpoint on data fires before the change, which going back is after the instruction.
    fn go_back_to(&mut self, hit: Hit) -> Result<Arrival, Limit> {
        let is_on_data = match hit.cause {
            Cause::Breakpoint | Cause::Store(..) => false,
            Cause::Access(watchpoint) | Cause::Host(watchpoint) => watchpoint.kind() != WatchKind::Tag,
        };
        self.go_to(hit.instruction + u64::from(is_on_data)).map(|()| Arrival::Hit(hit))
    }

    fn go_forward(&mut self, stops: Stops<'_>) -> Result<Arrival, Limit> {
        let start = self.position();
        let step_end = stops.stepping.and_then(|thread| self.end_of_step(thread));
        let goal = step_end.unwrap_or(self.timeline.log.end());
        let mut first = None;
        self.scan(start, goal, stops, |hit| first.replace(hit).is_none())?;
        let position = self.timeline.replica.position();
        self.is_in_past = position < self.timeline.log.end();
        Ok(match first {
            Some(hit) => Arrival::Hit(hit),
            None if position < goal => Arrival::Interrupted,
            None if step_end.is_some() => Arrival::Stepped,
            None => Arrival::Present,
        })
    }

    /// The position after a thread's next instruction, with the whole of any call. `None` if it has not run one.
    fn end_of_step(&self, thread: u32) -> Option<u64> {
        let position = self.position();
        let mut own = self.timeline.log.from(position).filter(|stretch| stretch.thread == thread);
        let next = own.next()?;
        let end = next.start.max(position) + 1;
        let is_call = next.ends_in_call && end == next.end();
        Some(is_call.then(|| own.next()).flatten().map_or(end, |after| after.start))
    }
}
