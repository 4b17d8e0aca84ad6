//! Turning what a process does into stretches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capsweep_emu::{Exit, Hart, Outcome};
use capsweep_engine::Engine;
use capsweep_mmu::AddressSpace;
use parking_lot::Mutex;

use crate::context::{Context, Edit};
use crate::log::{Event, Stretch};

pub(crate) struct Recording {
    space: Arc<AddressSpace>,
    engine: Engine,
    /// Each thread as a replay would have it.
    contexts: BTreeMap<u32, Context>,
    /// What has happened since the last stretch.
    events: Vec<Event>,
    code_version: u64,
    /// What the running hart has read from its clock. `None` between stretches, when a child process may run.
    readings: Arc<Mutex<Option<Vec<u64>>>>,
    /// The threads whose clocks tell of their readings.
    tapped: BTreeSet<u32>,
}

impl Recording {
    pub fn new(space: Arc<AddressSpace>, engine: Engine) -> Self {
        space.keep_journal(true);
        Self {
            space,
            engine,
            contexts: BTreeMap::new(),
            events: Vec::new(),
            code_version: 0,
            readings: Arc::default(),
            tapped: BTreeSet::new(),
        }
    }

    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// Has the next stretch begin with the whole state, so that it needs none before it.
    pub fn start_afresh(&mut self) {
        self.space.keep_journal(true);
        self.events.clear();
        std::mem::take(&mut self.contexts).into_iter().for_each(|(thread, context)| self.note(thread, context));
    }

    pub fn note(&mut self, thread: u32, context: Context) {
        let known = self.contexts.entry(thread).or_insert_with(|| {
            self.events.push(Event::Context(thread, Edit::Retired(0)));
            Context::default()
        });
        self.events.extend(known.edits_to(&context).map(|edit| Event::Context(thread, edit)));
        *known = context;
    }

    pub fn note_end(&mut self, thread: u32) {
        self.tapped.remove(&thread);
        if self.contexts.remove(&thread).is_some() {
            self.events.push(Event::ThreadEnded(thread));
        }
    }

    pub fn begin_stretch(&mut self, thread: u32, hart: &mut Hart) {
        // What the OS has met since the last stretch is in the results of its calls.
        self.events.extend(self.space.take_journal().changes.into_iter().map(Event::Memory));
        self.note(thread, Context::of(hart));
        let code_version = hart.mmu().code_version();
        if std::mem::replace(&mut self.code_version, code_version) != code_version {
            self.events.push(Event::CodeChanged);
        }
        if self.tapped.insert(thread) {
            self.tap_clock(hart);
        }
        *self.readings.lock() = Some(Vec::new());
    }

    fn tap_clock(&self, hart: &mut Hart) {
        let engine = self.engine.clone();
        let readings = self.readings.clone();
        hart.set_clock(move || {
            let now = engine.now();
            readings.lock().iter_mut().for_each(|readings| readings.push(now));
            now
        });
    }

    /// The stretch that began at `start`, unless no instruction has run.
    pub fn end_stretch(&mut self, start: u64, thread: u32, hart: &Hart, outcome: Outcome) -> Option<Stretch> {
        let journal = self.space.take_journal();
        let readings = self.readings.lock().take().unwrap_or_default();
        let stretch = (outcome.retired > 0).then(|| {
            let events = (self.events.drain(..))
                .chain(journal.volatile.into_iter().map(Event::Volatile))
                .chain(journal.verdicts.into_iter().map(Event::Verdict))
                .chain(readings.into_iter().map(Event::ClockRead));
            let context = Context::of(hart);
            let digest = context.digest();
            self.contexts.insert(thread, context);
            let ends_in_call = outcome.exit == Exit::Ecall;
            Stretch { start, length: outcome.retired as u32, thread, ends_in_call, digest, events: events.collect() }
        });
        self.events.extend(journal.changes.into_iter().map(Event::Memory));
        stretch
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.space.keep_journal(false);
    }
}
