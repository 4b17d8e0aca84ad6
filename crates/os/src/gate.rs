//! Stopping the world.
//!
//! A running thread owns its hart. To block, it leaves the hart at the gate; to go on, it takes it back. The world is
//! stopped when the gate is shut and has every hart, so whoever stopped it owns them all.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_emu::Hart;
use capsweep_engine::Condition;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    /// Mirrors [`State::shut`], for threads to poll.
    shut: AtomicBool,
    /// For whoever waits to stop the world.
    pub(crate) quieter: Condition,
    /// For threads that wait to go on.
    pub(crate) opened: Condition,
}

#[derive(Default)]
struct State {
    parked: BTreeMap<u32, Box<Hart>>,
    running: usize,
    shut: bool,
}

impl Gate {
    /// Whether running threads should come to the gate.
    #[inline]
    pub(crate) fn is_shut(&self) -> bool {
        self.shut.load(Acquire)
    }

    /// Adds a hart that has not run yet. Its maker is running, or owns the stopped world, or is the loader.
    pub(crate) fn admit(&self, thread: u32, hart: Box<Hart>) {
        self.state.lock().parked.insert(thread, hart);
    }

    /// A running thread leaves its hart here, or with `None` has ended.
    pub(crate) fn park(&self, thread: u32, hart: Option<Box<Hart>>) {
        let mut state = self.state.lock();
        state.parked.extend(hart.map(|hart| (thread, hart)));
        state.running -= 1;
        let is_last = state.shut && state.running == 0;
        drop(state);
        if is_last {
            self.quieter.notify_all();
        }
    }

    /// Takes a thread's hart back, unless the gate is shut.
    pub(crate) fn try_resume(&self, thread: u32) -> Option<Box<Hart>> {
        let mut state = self.state.lock();
        let hart = if state.shut { None } else { state.parked.remove(&thread) }?;
        state.running += 1;
        Some(hart)
    }

    /// Looks at a hart that is here, without stopping the world.
    pub(crate) fn with_parked<T>(&self, thread: u32, look: impl FnOnce(&Hart) -> T) -> Option<T> {
        self.state.lock().parked.get(&thread).map(|hart| look(hart))
    }

    /// Counts a thread with a new hart as running, unless the gate is shut.
    pub(crate) fn try_enter(&self) -> bool {
        let mut state = self.state.lock();
        state.running += usize::from(!state.shut);
        !state.shut
    }

    /// Every hart, once no thread runs.
    pub(crate) fn try_take_harts(&self) -> Option<BTreeMap<u32, Box<Hart>>> {
        let mut state = self.state.lock();
        (state.running == 0).then(|| std::mem::take(&mut state.parked))
    }

    /// Takes the harts back, and lets their threads go on.
    pub(crate) fn open(&self, harts: &mut BTreeMap<u32, Box<Hart>>) {
        let mut state = self.state.lock();
        state.parked.append(harts);
        state.shut = false;
        self.shut.store(false, Release);
        drop(state);
        self.opened.notify_all();
        self.quieter.notify_all();
    }

    /// Shuts the gate unless someone else has, and says how many threads still run.
    pub(crate) fn try_shut(&self) -> Option<usize> {
        let mut state = self.state.lock();
        let was_shut = std::mem::replace(&mut state.shut, true);
        self.shut.store(true, Release);
        (!was_shut).then_some(state.running)
    }
}
