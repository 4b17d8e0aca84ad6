//! A process: its image, and what its threads share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use capsweep_alloc_shim::Shim;
use capsweep_engine::{Condition, Engine};
use capsweep_io::Descriptors;
use capsweep_link::Program;
use capsweep_mmu::{AddressSpace, Port};
use capsweep_revoke::{Epoch, Revoker, Roots, World};
use parking_lot::Mutex;

use crate::cpu_time::CpuTime;
use crate::gate::Gate;
use crate::hoard::Hoard;
use crate::mappings::Mappings;
use crate::pointers::PointerModel;
use crate::report::FaultReport;
use crate::runtime::debugging::Debugging;
use crate::runtime::image::ProcessImage;
use crate::runtime::recorder::RecorderSlot;
use crate::runtime::rest::Rest;
use crate::runtime::seams::{Diagnosis, Personality, Warden};
use crate::runtime::system::System;
use crate::signals::{Signal, Signals};

/// How a process ended.
#[derive(Clone, Debug)]
pub enum End {
    /// It exited, with this whole status.
    Exited(i64),
    /// A signal killed it. There is a report if one of its own instructions or a bad `free` was the cause.
    Killed(Signal, Option<Arc<FaultReport>>),
}

/// A guest process, with one image.
pub struct Process {
    pub(crate) id: u32,
    pub(crate) system: Arc<System>,
    pub(crate) image: ProcessImage,
    pub(crate) lasting: Arc<Lasting>,
    pub(crate) signals: Arc<Signals>,
    /// Present while a debugger is attached.
    pub(crate) debugging: Mutex<Option<Debugging>>,
    pub(crate) recorder: RecorderSlot,
    pub(crate) gate: Gate,
    pub(crate) resting: Mutex<BTreeMap<u32, Rest>>,
    /// How many threads run guest code.
    pub(crate) threads: AtomicU32,
    pub(crate) span: tracing::Span,
    is_replaced: AtomicBool,
    end: OnceLock<End>,
    ended: Condition,
    this: Weak<Self>,
}

/// What a process keeps when its image is replaced.
pub(crate) struct Lasting {
    pub(crate) descriptors: Descriptors,
    pub(crate) cpu_time: Arc<CpuTime>,
    /// That of the children that it has waited for.
    pub(crate) children_cpu_time: CpuTime,
    pub(crate) child_finished: Condition,
    /// Held while the image is replaced, which two threads may try at once.
    pub(crate) replacing: Mutex<()>,
}

impl Lasting {
    pub(crate) fn new(descriptors: Descriptors) -> Arc<Self> {
        Arc::new(Self {
            descriptors,
            cpu_time: Arc::default(),
            children_cpu_time: CpuTime::default(),
            child_finished: Condition::new(),
            replacing: Mutex::default(),
        })
    }
}

impl Process {
    /// Adds a process without threads to `system`.
    pub(crate) fn new(
        system: &Arc<System>,
        id: u32,
        image: ProcessImage,
        signals: Signals,
        lasting: Arc<Lasting>,
    ) -> Arc<Self> {
        let process = Arc::new_cyclic(|this| Self {
            id,
            system: system.clone(),
            image,
            lasting,
            signals: Arc::new(signals),
            debugging: Mutex::default(),
            recorder: RecorderSlot::default(),
            gate: Gate::default(),
            resting: Mutex::default(),
            threads: 0.into(),
            span: tracing::debug_span!(parent: &system.span, "process", id),
            is_replaced: false.into(),
            end: OnceLock::new(),
            ended: Condition::new(),
            this: this.clone(),
        });
        tracing::debug!(parent: &process.span, "started");
        if let Some(filter) = process.revoker().load_filter() {
            for hoard in [process.hoard(), process.trusted_stacks()] {
                hoard.filter_with(filter.clone(), process.space().clone());
            }
        }
        process.image.monitors.iter().for_each(|monitor| monitor.clone().attach(&process));
        system.add_process(&process);
        process
    }

    #[inline]
    pub fn program(&self) -> &Program {
        &self.image.program
    }

    #[inline]
    pub fn personality(&self) -> &'static dyn Personality {
        self.image.interface.personality
    }

    #[inline]
    pub fn pointers(&self) -> PointerModel {
        self.image.pointers
    }

    #[inline]
    pub fn space(&self) -> &Arc<AddressSpace> {
        self.image.revoker.space()
    }

    #[inline]
    pub fn revoker(&self) -> &Arc<Revoker> {
        &self.image.revoker
    }

    #[inline]
    pub fn heap(&self) -> &Shim {
        &self.image.heap
    }

    #[inline]
    pub fn mappings(&self) -> parking_lot::MutexGuard<'_, Mappings> {
        self.image.mappings.lock()
    }

    #[inline]
    pub fn hoard(&self) -> &Hoard {
        &self.image.hoard
    }

    #[inline]
    pub fn trusted_stacks(&self) -> &Hoard {
        &self.image.trusted_stacks
    }

    #[inline]
    pub fn diagnosis(&self) -> &dyn Diagnosis {
        &*self.image.diagnosis
    }

    #[inline]
    pub fn warden(&self) -> Option<&'static dyn Warden> {
        self.image.warden.get().copied()
    }

    #[inline]
    pub fn descriptors(&self) -> &Descriptors {
        &self.lasting.descriptors
    }

    #[inline]
    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    #[inline]
    pub fn parent_id(&self) -> u32 {
        let ids = self.system.options.ids;
        if self.id == ids.first { ids.parent_of_first } else { self.system.families.parent_of(self.id) }
    }

    /// The processor time of the children that it has waited for.
    #[inline]
    pub fn children_time(&self) -> Duration {
        self.engine().to_duration(self.lasting.children_cpu_time.ticks())
    }

    /// Names who answers for its confined threads, unless somebody does.
    pub fn appoint(&self, warden: &'static dyn Warden) {
        self.image.warden.get_or_init(|| warden);
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its machine.
    #[inline]
    pub fn system(&self) -> &Arc<System> {
        &self.system
    }

    /// Its machine's engine.
    #[inline]
    pub fn engine(&self) -> &Engine {
        self.system.engine()
    }

    /// How it ended, if it has.
    #[inline]
    pub fn end(&self) -> Option<&End> {
        self.end.get()
    }

    /// Waits until it has ended. Its threads may still be on their way out.
    pub async fn ended(&self) -> &End {
        self.ended.wait_for(|| self.end.get()).await
    }

    /// Runs epochs on the calling task until all that has been freed so far is revoked. A thread of the process must
    /// do this while it is blocked.
    pub async fn revoke_now(self: &Arc<Self>) {
        if self.revoker().profile().runs_epochs {
            self.revoker().run_until(self.revoker().epoch().cleared_at(), self.clone()).await;
        }
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a process is only ever borrowed from its `Arc`")
    }

    /// Ends it, unless it has ended. Each thread goes at its next checkpoint, and those that are blocked wake up.
    pub fn terminate(&self, end: End) {
        if self.end_threads(end.clone()) {
            tracing::debug!(parent: &self.span, ?end, "ended");
            self.system.process_ended(self, &end);
        }
    }

    /// Ends its threads because a new image has taken its place. False if it had ended already.
    pub(crate) fn give_way(&self) -> bool {
        self.is_replaced.store(true, SeqCst);
        self.end_threads(End::Killed(Signal::KILL, None))
    }

    fn end_threads(&self, end: End) -> bool {
        let is_first = self.end.set(end).is_ok();
        if is_first {
            self.revoker().retire();
            self.ended.notify_all();
            self.gate.opened.notify_all();
        }
        is_first
    }

    /// Runs once its last thread has gone.
    pub(crate) fn tear_down(&self) {
        self.mappings().close_files();
        let attachments = self.image.attachments.lock().clone();
        attachments.iter().for_each(|state| state.close());
        if !self.is_replaced.load(SeqCst) {
            self.descriptors().close_all();
            self.system.process_finished(self);
            self.system.families.process_finished(self);
        }
    }
}

#[async_trait]
impl World for Process {
    fn span(&self) -> &tracing::Span {
        &self.span
    }

    async fn stop(&self) -> Box<dyn Roots> {
        Box::new(Process::stop(&self.shared()).await)
    }

    async fn begin_epoch(&self, epoch: Epoch, memory: &mut Port) -> Vec<Range<u64>> {
        let unmapped = self.mappings().begin_epoch();
        self.heap().pools().condemn_unmapped(&unmapped, memory);
        for monitor in &self.image.monitors {
            monitor.epoch_begins(&self.shared(), epoch, &unmapped).await;
        }
        unmapped
    }

    async fn epoch_opened(&self, epoch: Epoch) {
        for monitor in &self.image.monitors {
            monitor.epoch_opened(&self.shared(), epoch).await;
        }
    }

    async fn end_epoch(&self, epoch: Epoch, memory: &mut Port) -> u64 {
        self.system.sample_heap();
        let batches = self.heap().take_cleared(epoch, memory);
        for monitor in &self.image.monitors {
            monitor.epoch_closed(&self.shared(), epoch, &batches).await;
        }
        self.heap().pools().release_cleared(epoch, memory);
        self.mappings().end_epoch();
        let mut bytes = 0;
        for batch in &batches {
            let mut blocks = batch.blocks();
            while let Some(released) = self.heap().release(&mut blocks, memory) {
                bytes += released.bytes;
                if let Some(fault) = released.failure {
                    let cause = fault.kind;
                    self.system
                        .warn(format!("the strategy's `on_release` failed, so a block stays in quarantine: {cause}"));
                }
                memory.flush();
                self.engine().yield_point().await;
            }
        }
        self.system.sample_heap();
        bytes
    }
}
