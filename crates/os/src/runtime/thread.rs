//! A guest thread: the loop that runs its hart, and how it blocks.

use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use capsweep_alloc_shim::Allocation;
use capsweep_emu::{Exit, Hart, Trap};
use capsweep_engine::{Engine, Role};
use capsweep_io::{Descriptors, Errno, FileSystem};
use capsweep_mmu::{Event, FaultKind, MemoryFault, Mmu};
use futures_lite::future;
use parking_lot::Mutex;
use tracing::Instrument;

use crate::cpu_time::CpuMeter;
use crate::pointers::PointerModel;
use crate::runtime::attachments::{ThreadAttachment, ThreadAttachments};
use crate::runtime::checks::RefusedBuffer;
use crate::runtime::control::Halt;
use crate::runtime::delivery::{deliver, on_trap};
use crate::runtime::hosts_call::HostsCall;
use crate::runtime::process::{End, Process};
use crate::runtime::seams::{Personality, Warden};
use crate::runtime::watching::WatchCause;
use crate::signals::{SignalSet, ThreadSignals};

/// A thread of a guest process, as its own task sees it.
pub struct Thread {
    pub(crate) id: u32,
    pub(crate) process: Arc<Process>,
    /// The gate has it while the thread is blocked.
    hart: Option<Box<Hart>>,
    /// `None` for a helper.
    signals: Option<ThreadSignals>,
    pub(crate) attachments: ThreadAttachments,
    is_confined: bool,
    pub(crate) cpu: Arc<CpuMeter>,
    has_exited: bool,
    /// A block that `malloc` holds back for a monitor to inspect.
    pub(crate) held_back: Option<Allocation>,
    /// Those of the current call, if it is traced.
    pub(crate) traced_arguments: Option<Vec<String>>,
    /// Present if the thread runs one function for the host.
    pub(crate) call: Option<HostsCall>,
    /// The last that the current call could not use, if the machine looks for bugs.
    pub(crate) refused_buffer: Mutex<Option<RefusedBuffer>>,
}

impl Process {
    /// A hart with null registers, in the current load generation.
    pub fn new_hart(&self) -> Hart {
        let mut hart = Hart::new(Mmu::new(self.space().clone()), self.revoker().profile().format());
        self.connect_clock(&mut hart);
        hart
    }

    pub(crate) fn connect_clock(&self, hart: &mut Hart) {
        if !self.engine().is_parallel() {
            let engine = self.engine().clone();
            hart.set_clock(move || engine.now());
        }
    }
}

impl Thread {
    /// Helpers have ids from here up.
    pub const FIRST_HELPER: u32 = 1 << 31;

    /// A thread that will run `hart` once it is [spawned](Self::spawn). The caller must count as running, or have
    /// the only access to the process, so that no stop of the world comes between making the hart and this.
    pub fn new(process: &Arc<Process>, id: u32, mut hart: Hart, blocked: SignalSet) -> Self {
        if let Some(debugging) = &*process.debugging.lock() {
            debugging.breakpoints.iter().for_each(|&address| hart.add_breakpoint(address));
            hart.mmu_mut().set_triggers(debugging.watchpoints.triggers());
        }
        process.bug_checks().inspect(|checks| checks.equip(process, &mut hart));
        process.threads.fetch_add(1, AcqRel);
        process.system.threads.fetch_add(1, AcqRel);
        process.recorder.hart_changed(id, &hart);
        process.gate.admit(id, Box::new(hart));
        let signals = Some(process.signals.attach(id, blocked));
        Self {
            id,
            process: process.clone(),
            hart: None,
            signals,
            attachments: ThreadAttachments::default(),
            is_confined: false,
            cpu: CpuMeter::new(process.engine(), &process.lasting.cpu_time),
            has_exited: false,
            traced_arguments: None,
            held_back: None,
            call: None,
            refused_buffer: Mutex::default(),
        }
    }

    /// A running thread that runs no guest code, for a task that uses guest pointers beside the guest's own threads.
    /// It takes no signals and ignores halts. It must [block](Self::block) whenever it waits.
    pub async fn helper(process: &Arc<Process>) -> Self {
        process.gate.opened.wait_until(|| process.gate.try_enter()).await;
        let id = Self::FIRST_HELPER | process.system.next_id();
        let hart = Some(Box::new(process.new_hart()));
        Self {
            id,
            process: process.clone(),
            hart,
            signals: None,
            attachments: ThreadAttachments::default(),
            is_confined: false,
            cpu: CpuMeter::new(process.engine(), &process.lasting.cpu_time),
            has_exited: false,
            traced_arguments: None,
            held_back: None,
            call: None,
            refused_buffer: Mutex::default(),
        }
    }

    /// Shares the memory, if another task is about to write to it in parallel with this one.
    pub fn share_memory(&self) {
        if self.engine().is_parallel() {
            self.process.space().memory().share();
        }
    }

    /// Gives it a task. Unless it is the machine's first, [share the memory](Self::share_memory) before.
    pub fn spawn(mut self) {
        self.begin_rest();
        let engine = self.engine().clone();
        let name = format!("thread {}", self.id);
        let span = tracing::debug_span!(parent: &self.process.span, "thread", id = self.id);
        let is_in_child = self.process.id != self.process.system.first_id();
        let task = self.cpu.clone().measure(self.run()).instrument(span);
        if is_in_child {
            engine.spawn_in_child(name, task);
        } else {
            engine.spawn(name, Role::Application, task);
        }
    }

    /// Its thread id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its process.
    #[inline]
    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    /// The machine's engine.
    #[inline]
    pub fn engine(&self) -> &Engine {
        self.process.engine()
    }

    /// Its hart.
    #[inline]
    pub fn hart(&self) -> &Hart {
        self.hart.as_ref().expect("a thread has its hart unless it is borrowed by `wait`")
    }

    /// Its hart.
    #[inline]
    pub fn hart_mut(&mut self) -> &mut Hart {
        self.parts().1
    }

    #[inline]
    pub fn parts(&mut self) -> (&Arc<Process>, &mut Hart) {
        (&self.process, self.hart.as_mut().expect("a thread has its hart unless it is borrowed by `wait`"))
    }

    /// Its state of type `T`, which is made on first use.
    pub fn attachment<T: ThreadAttachment + Default>(&mut self) -> &mut T {
        self.attachments.get()
    }

    /// The same, with its process and its hart.
    pub fn parts_with<T: ThreadAttachment + Default>(&mut self) -> (&Arc<Process>, &mut Hart, &mut T) {
        let hart = self.hart.as_mut().expect("a thread has its hart unless it is borrowed by `wait`");
        (&self.process, hart, self.attachments.get())
    }

    pub fn signals(&mut self) -> &mut ThreadSignals {
        self.signals.as_mut().expect("helpers make no system calls")
    }

    /// Ends this thread when the current system call returns. The last one to go ends the process, with status 0.
    pub fn exit(&mut self) {
        self.process.bug_checks().inspect(|checks| checks.abandon_frames(self, u64::MAX));
        self.has_exited = true;
    }

    /// Tells the cost model.
    #[inline]
    pub fn charge(&mut self, event: Event) {
        let port = self.hart_mut().mmu_mut().port();
        port.log(event);
        port.flush();
    }

    /// Awaits `future` while counting as stopped. A signal or the end of the process cuts it short, with `EINTR`.
    ///
    /// Any capability that was read before may have been revoked by the time this returns.
    pub async fn block<T>(&mut self, why: &'static str, future: impl Future<Output = T>) -> Result<T, Errno> {
        let process = self.process.clone();
        let signal = self.signals.as_ref().map(ThreadSignals::arrival);
        let signalled = async {
            match signal {
                Some(arrival) => arrival.await,
                None => future::pending().await,
            }
        };
        let interrupted = async {
            future::or(signalled, async { _ = process.ended().await }).await;
            Err(Errno::EINTR)
        };
        self.wait(why, future::or(async { Ok(future.await) }, interrupted)).await
    }

    /// The same, but nothing cuts it short: for waits on the revoker.
    pub async fn wait<T>(&mut self, why: &'static str, future: impl Future<Output = T>) -> T {
        self.hart_mut().mmu_mut().port().flush();
        self.process.gate.park(self.id, self.hart.take());
        let result = self.process.engine().describe_wait(why, future).await;
        self.resume().await;
        result
    }

    pub(crate) async fn resume(&mut self) {
        let process = &self.process;
        let id = self.id;
        let attempt = || self.may_run().then(|| process.gate.try_resume(id)).flatten();
        let hart = process.engine().describe_wait("the world to go on", process.gate.opened.wait_for(attempt)).await;
        self.hart = Some(hart);
    }

    #[inline]
    fn may_run(&self) -> bool {
        self.process.system.control.may_run(self.id) || self.signals.is_none() || self.process.end().is_some()
    }

    async fn run(mut self) {
        self.resume().await;
        self.end_rest();
        while !self.has_exited && self.process.end().is_none() && !self.is_abandoned_call() {
            if self.process.gate.is_shut() || !self.may_run() {
                self.begin_rest();
                self.wait("the world to go on", future::ready(())).await;
                self.end_rest();
            } else if self.signals().is_pending() {
                deliver(&mut self).await;
                self.process.recorder.hart_changed(self.id, self.hart());
            } else if self.is_stepping() {
                self.step().await;
            } else {
                let exit = self.run_slice(self.engine().slice());
                self.serve(exit).await;
                self.engine().yield_point().await;
            }
        }
        // Before the parent hears of the end.
        self.cpu.settle();
    }

    #[inline]
    fn is_stepping(&self) -> bool {
        self.process.system.control.is_stepping(self.id)
    }

    /// Runs one instruction for a debugger, with the whole of any system call, and halts the machine.
    async fn step(&mut self) {
        self.give_head_start().await;
        let pc = self.hart().pc();
        let mut has_moved = false;
        // While this thread waits, another may stop, and the debugger may change its mind.
        while !has_moved && self.is_stepping() && self.may_run() && self.process.end().is_none() {
            let exit = self.run_slice(1);
            let has_retired = matches!(exit, Some(Exit::BudgetSpent | Exit::Ecall));
            self.serve(exit).await;
            has_moved = has_retired || self.hart().pc() != pc;
        }
        self.report_changes(WatchCause::Host);
        // The debugger takes a watchpoint's stop for the end of the step.
        let has_fired = self.process.system.control.has_watchpoint_fired(self.id);
        if has_moved && !has_fired && self.is_stepping() && self.process.end().is_none() {
            self.process.system.halt(Halt::Stepped);
        }
    }

    /// Runs up to `instructions`, serving on the way the heap calls that need not wait. `None` if there was no fuel.
    fn run_slice(&mut self, instructions: u64) -> Option<Exit> {
        let taken = self.process.system.fuel.take(instructions);
        if taken == 0 {
            return None;
        }
        let mut left = taken;
        let exit = loop {
            let outcome = self.run_hart(left);
            left -= outcome.retired;
            if outcome.exit != Exit::Ecall || !(self.process.image.interface.serve_at_once)(self) {
                break outcome.exit;
            }
            if left == 0 || self.process.gate.is_shut() {
                break Exit::BudgetSpent;
            }
        };
        self.hart_mut().mmu_mut().port().flush();
        self.hart_mut().mmu_mut().count_fast_forwarded(taken - left);
        self.process.system.fuel.settle(taken, taken - left);
        self.process.system.sample_heap_if_due();
        self.cpu.end_slice();
        Some(exit)
    }

    async fn serve(&mut self, exit: Option<Exit>) {
        match exit {
            Some(Exit::BudgetSpent) => {}
            Some(Exit::Ecall) => self.serve_call().await,
            Some(Exit::Trap(trap)) => self.handle_trap(trap).await,
            Some(Exit::ToHost(value)) => self.process.terminate(End::Exited(value as i64 >> 1)),
            Some(Exit::Breakpoint) => {
                self.process.system.halt(Halt::Breakpoint { process: self.process.id, thread: self.id });
            }
            // Another hart holds the last of the fuel, and may give some back.
            None if !self.process.system.fuel.is_spent() => self.engine().yield_now().await,
            None => {}
        }
        self.process.recorder.hart_changed(self.id, self.hart());
        // Checked here too, because every thread may block with the last instruction.
        if self.process.system.fuel.is_spent() && self.process.end().is_none() {
            self.process.system.halt(Halt::BudgetSpent);
        }
    }

    async fn handle_trap(&mut self, trap: Trap) {
        if self.finish_call() {
            return;
        }
        let trap = match trap {
            Trap::Memory(fault) => match self.mend(fault).await {
                Ok(()) => return,
                Err(fault) => Trap::Memory(fault),
            },
            other => other,
        };
        if !self.hart_mut().deliver(trap) {
            self.announce(trap);
            match self.warden() {
                Some(warden) => warden.unwind(self, &|thread| {
                    let (signal, _) = thread.personality().signal_for(trap);
                    thread.process.clone().diagnosis().explain_trap(thread, signal, trap)
                }),
                None => on_trap(self, trap).await,
            }
        }
    }

    fn announce(&mut self, trap: Trap) {
        self.charge(Event::Trap);
        self.process.image.monitors.iter().for_each(|monitor| monitor.trapped(&self.process, self.hart().pc(), trap));
    }

    /// Mends a page fault or a load-barrier fault, after which the access can be tried again.
    pub async fn mend(&mut self, fault: MemoryFault) -> Result<(), MemoryFault> {
        if fault.kind != FaultKind::LoadBarrier {
            return self.mend_page(fault);
        }
        self.announce(Trap::Memory(fault));
        self.process.revoker().load_fault(fault.addr.page(), self.process.clone()).await;
        self.hart_mut().mmu_mut().invalidate(fault.addr.page());
        Ok(())
    }

    pub(crate) fn mend_page(&mut self, fault: MemoryFault) -> Result<(), MemoryFault> {
        if fault.kind == FaultKind::Held {
            self.hart_mut().mmu_mut().take_page(fault.addr.page());
            return Ok(());
        }
        if !matches!(fault.kind, FaultKind::Page | FaultKind::FirstCapability) {
            return Err(fault);
        }
        self.charge(Event::PageFault);
        if fault.kind == FaultKind::FirstCapability {
            self.process.space().admit_tags(fault.addr.page());
            return Ok(());
        }
        self.process.space().resolve(fault.addr, fault.access)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.end_rest();
        self.attachments = ThreadAttachments::default();
        // Whoever has stopped the world must not find it among the threads.
        let is_helper = self.signals.take().is_none();
        if self.hart.take().is_some() {
            self.process.gate.park(self.id, None);
        }
        if is_helper {
            return;
        }
        self.process.recorder.get().inspect(|recorder| recorder.thread_ended(self.id));
        self.process.system.threads.fetch_sub(1, AcqRel);
        if self.process.threads.fetch_sub(1, AcqRel) == 1 {
            self.process.terminate(End::Exited(0));
            self.process.tear_down();
        }
    }
}

impl Thread {
    #[inline]
    pub fn personality(&self) -> &'static dyn Personality {
        self.process.personality()
    }

    #[inline]
    pub fn pointers(&self) -> PointerModel {
        self.process.pointers()
    }

    #[inline]
    pub fn descriptors(&self) -> &Descriptors {
        self.process.descriptors()
    }

    #[inline]
    pub fn files(&self) -> &FileSystem {
        self.descriptors().io().files()
    }

    #[inline]
    pub fn cpu(&self) -> &CpuMeter {
        &self.cpu
    }

    #[inline]
    pub fn is_confined(&self) -> bool {
        self.is_confined
    }

    /// While a thread is confined it makes only the calls that allow that, its signal handlers wait, and its process's
    /// [`Warden`] answers for its heap and its faults.
    pub fn set_confined(&mut self, is_confined: bool) {
        self.is_confined = is_confined;
    }

    /// Its process's warden, if it is confined.
    #[inline]
    pub fn warden(&self) -> Option<&'static dyn Warden> {
        if self.is_confined { self.process.warden() } else { None }
    }
}
