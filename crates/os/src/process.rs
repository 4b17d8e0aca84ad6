//! A process: an address space with its heap and revoker, and what its threads share.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use capsweep_alloc_shim::Shim;
use capsweep_elf::Kind;
use capsweep_engine::{Condition, Engine};
use capsweep_io::Descriptors;
use capsweep_mmu::{AddressSpace, Port};
use capsweep_revoke::{Epoch, Revoker, Roots, World};
use parking_lot::Mutex;

use crate::compartments::Compartments;
use crate::cpu_time::CpuTime;
use crate::debug::Debugging;
use crate::fault::{FaultReport, History};
use crate::gate::Gate;
use crate::mappings::Mappings;
use crate::signals::Signals;
use crate::syscalls::GuestRevocation;
use crate::syscalls::io::{AioRequests, Timers};
use crate::{Hoard, Monitor, Program, Signal, System};

/// How a process ended.
#[derive(Clone, Debug)]
pub enum End {
    /// It exited, with this whole status.
    Exited(i64),
    /// A signal killed it. There is a report if one of its own instructions or a bad `free` was the cause.
    Killed(Signal, Option<Arc<FaultReport>>),
}

/// A guest process.
pub struct Process {
    pub(crate) id: u32,
    pub(crate) system: Arc<System>,
    pub(crate) revoker: Arc<Revoker>,
    pub(crate) heap: Shim,
    pub(crate) hoard: Hoard,
    /// A hoard of its own, so that a strategy can treat it apart.
    pub(crate) trusted_stacks: Hoard,
    pub(crate) compartments: Compartments,
    pub(crate) mappings: Mutex<Mappings>,
    pub(crate) descriptors: Descriptors,
    pub(crate) aio: AioRequests,
    pub(crate) timers: Timers,
    pub(crate) cpu_time: Arc<CpuTime>,
    /// That of the children that it has waited for.
    pub(crate) children_cpu_time: CpuTime,
    pub(crate) signals: Arc<Signals>,
    pub(crate) history: Mutex<History>,
    pub(crate) monitors: Vec<Arc<dyn Monitor>>,
    /// The stack for functions that the host calls.
    pub(crate) call_stack: Mutex<Option<Range<u64>>>,
    pub(crate) guest_revocation: GuestRevocation,
    /// Present while a debugger is attached.
    pub(crate) debugging: Mutex<Option<Debugging>>,
    pub(crate) gate: Gate,
    /// How many threads run guest code.
    pub(crate) threads: AtomicU32,
    pub(crate) child_finished: Condition,
    end: OnceLock<End>,
    ended: Condition,
    this: Weak<Self>,
}

/// What a new process is made of, whether it is loaded or forked.
pub(crate) struct Parts {
    pub(crate) revoker: Arc<Revoker>,
    pub(crate) heap: Shim,
    pub(crate) hoard: Hoard,
    pub(crate) mappings: Mappings,
    pub(crate) descriptors: Descriptors,
    pub(crate) signals: Signals,
    pub(crate) history: History,
    pub(crate) monitors: Vec<Arc<dyn Monitor>>,
}

impl Process {
    /// Adds a process without threads to `system`.
    pub(crate) fn new(system: &Arc<System>, parts: Parts) -> Arc<Self> {
        let process = Arc::new_cyclic(|this| Self {
            id: system.next_id(),
            system: system.clone(),
            revoker: parts.revoker,
            heap: parts.heap,
            hoard: parts.hoard,
            trusted_stacks: Hoard::default(),
            compartments: Compartments::default(),
            mappings: Mutex::new(parts.mappings),
            descriptors: parts.descriptors,
            aio: AioRequests::default(),
            timers: Timers::default(),
            cpu_time: Arc::default(),
            children_cpu_time: CpuTime::default(),
            signals: Arc::new(parts.signals),
            history: Mutex::new(parts.history),
            monitors: parts.monitors,
            call_stack: Mutex::default(),
            guest_revocation: GuestRevocation::default(),
            debugging: Mutex::default(),
            gate: Gate::default(),
            threads: 0.into(),
            child_finished: Condition::new(),
            end: OnceLock::new(),
            ended: Condition::new(),
            this: this.clone(),
        });
        if let Some(filter) = process.revoker.load_filter() {
            for hoard in [&process.hoard, &process.trusted_stacks] {
                hoard.filter_with(filter.clone(), process.space().clone());
            }
        }
        process.monitors.iter().for_each(|monitor| monitor.clone().attach(&process));
        system.add_process(&process);
        process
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

    /// What it runs.
    #[inline]
    pub fn program(&self) -> &Program {
        self.system.program()
    }

    /// Whether its pointers are capabilities, and its system calls CheriBSD's.
    #[inline]
    pub fn is_pure_capability(&self) -> bool {
        self.program().kind() == Kind::CheriBsd
    }

    /// Its address space.
    #[inline]
    pub fn space(&self) -> &Arc<AddressSpace> {
        self.revoker.space()
    }

    /// Its revoker.
    #[inline]
    pub fn revoker(&self) -> &Arc<Revoker> {
        &self.revoker
    }

    /// Its heap.
    pub fn heap(&self) -> &Shim {
        &self.heap
    }

    /// Where the OS keeps its pointers.
    pub fn hoard(&self) -> &Hoard {
        &self.hoard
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

    /// Ends it, unless it has ended. Each thread goes at its next checkpoint, and those that are blocked wake up.
    pub fn terminate(&self, end: End) {
        if self.end.set(end.clone()).is_ok() {
            self.revoker.retire();
            self.ended.notify_all();
            self.gate.opened.notify_all();
            self.system.process_ended(self, &end);
        }
    }

    /// Runs once its last thread has gone.
    pub(crate) fn tear_down(&self) {
        self.mappings.lock().close_files();
        self.aio.clear();
        self.descriptors.close_all();
        self.system.process_finished(self);
        self.system.families.process_finished(self);
    }

    /// Runs epochs on the calling task until all that has been freed so far is revoked. A thread of the process must
    /// do this while it is blocked.
    pub async fn revoke_now(self: &Arc<Self>) {
        if self.revoker.profile().runs_epochs {
            self.revoker.run_until(self.revoker.epoch().cleared_at(), self.clone()).await;
        }
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a process is only ever borrowed from its `Arc`")
    }
}

#[async_trait]
impl World for Process {
    async fn stop(&self) -> Box<dyn Roots> {
        Box::new(Process::stop(&self.shared()).await)
    }

    async fn begin_epoch(&self, epoch: Epoch, memory: &mut Port) -> Vec<Range<u64>> {
        let unmapped = self.mappings.lock().begin_epoch();
        self.heap.pools().condemn_unmapped(&unmapped, memory);
        for monitor in &self.monitors {
            monitor.epoch_begins(&self.shared(), epoch, &unmapped).await;
        }
        unmapped
    }

    async fn epoch_opened(&self, epoch: Epoch) {
        for monitor in &self.monitors {
            monitor.epoch_opened(&self.shared(), epoch).await;
        }
    }

    async fn end_epoch(&self, epoch: Epoch, memory: &mut Port) -> u64 {
        self.system.sample_heap();
        let batches = self.heap.take_cleared(epoch, memory);
        for monitor in &self.monitors {
            monitor.epoch_closed(&self.shared(), epoch, &batches).await;
        }
        self.heap.pools().release_cleared(epoch, memory);
        self.mappings.lock().end_epoch();
        let mut bytes = 0;
        for batch in &batches {
            let mut blocks = batch.blocks();
            while let Some(released) = self.heap.release(&mut blocks, memory) {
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
