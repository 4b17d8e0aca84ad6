//! The process as gdb controls it: threads, registers, memory and breakpoints.

use std::convert::Infallible;
use std::sync::Arc;

use capsweep_emu::Hart;
use capsweep_mmu::Addr;
use capsweep_os::{FaultReport, Process, StoppedProcess, System, Watchpoint};
use gdbstub::common::{Signal as GdbSignal, Tid};
use gdbstub::target::ext::base::{BaseOps, multithread as threads, reverse_exec};
use gdbstub::target::ext::{
    breakpoints, exec_file, host_io, libraries, monitor_cmd, section_offsets,
    target_description_xml_override as description,
};
use gdbstub::target::{Target, TargetError, TargetResult};

use crate::arch::{PlainRegisters, Rv64};
use crate::executable::copy_part;
use crate::reverse::Past;
use crate::{arch, signal};

pub(crate) struct Session {
    pub(crate) system: Arc<System>,
    pub(crate) process: Arc<Process>,
    pub(crate) plan: Plan,
    /// The threads that gdb has named in the resumption that it is putting together.
    named: Vec<u32>,
    /// The thread that stopped last, which monitor commands are about.
    pub(crate) current: u32,
    /// Why it stopped, if it faulted.
    pub(crate) fault: Option<Arc<FaultReport>>,
    pub(crate) watchpoints: Vec<Watchpoint>,
    pub(crate) past: Past,
    /// The thread that gdb has asked about last, since the last stop.
    pub(crate) selected: Option<u32>,
}

/// How the machine is to run next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Plan {
    pub(crate) only: Option<u32>,
    pub(crate) stepping: Option<u32>,
    pub(crate) is_backwards: bool,
}

impl Session {
    pub(crate) fn attach(system: &Arc<System>) -> Self {
        let process = system.first_process();
        process.attach_debugger();
        let current = process.id();
        let past = Past::record(system.engine().block_on(process.stop()).ok());
        Self {
            past,
            selected: None,
            system: system.clone(),
            process,
            plan: Plan::default(),
            named: Vec::new(),
            current,
            fault: None,
            watchpoints: Vec::new(),
        }
    }

    /// The current thread, or another if that one has ended.
    pub(crate) fn live_thread(&mut self) -> u32 {
        let threads = self.threads();
        if !threads.contains(&self.current) {
            self.current = threads.first().copied().unwrap_or(self.current);
        }
        self.current
    }

    /// Revokers run on while the machine is halted, so the harts have to be taken from them.
    pub(crate) fn stop(&self) -> Option<StoppedProcess> {
        self.process.end().is_none().then(|| self.system.engine().block_on(self.process.stop()).ok())?
    }

    pub(crate) fn with_hart<T>(&self, thread: u32, work: impl FnOnce(&mut Hart) -> T) -> Option<T> {
        self.stop()?.hart(thread).map(work)
    }

    /// Adds or removes a breakpoint, for the threads that there are and those to come. Says whether that was a change.
    fn set_breakpoint(&self, address: u64, is_set: bool) -> bool {
        for (_, hart) in self.stop().iter_mut().flat_map(StoppedProcess::harts) {
            if is_set { hart.add_breakpoint(address) } else { _ = hart.remove_breakpoint(address) }
        }
        self.process.note_breakpoint(address, is_set)
    }

    /// The past cannot be changed.
    fn check_writable(&self) -> TargetResult<(), Self> {
        if self.is_in_past() { Err(TargetError::NonFatal) } else { Ok(()) }
    }

    /// gdb hands a fault's signal back, but the thread is about to take that one anyway.
    fn name_thread(&mut self, thread: Tid, signal: Option<GdbSignal>) {
        let thread = thread.get() as u32;
        self.named.push(thread);
        let has_faulted = self.fault.as_ref().is_some_and(|fault| fault.thread == thread);
        if let Some(signal) =
            signal.filter(|_| !has_faulted).and_then(|named| signal::from_gdb(self.process.personality(), named))
        {
            self.process.pass_signal(thread, signal);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.process.set_recorder(None);
        self.watchpoints.clear();
        self.apply_watchpoints();
        self.process.detach_debugger().into_iter().for_each(|address| _ = self.set_breakpoint(address, false));
    }
}

impl Target for Session {
    type Arch = Rv64;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Rv64, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<breakpoints::BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_monitor_cmd(&mut self) -> Option<monitor_cmd::MonitorCmdOps<'_, Self>> {
        Some(self)
    }

    fn support_target_description_xml_override(
        &mut self,
    ) -> Option<description::TargetDescriptionXmlOverrideOps<'_, Self>> {
        Some(self)
    }

    fn support_section_offsets(&mut self) -> Option<section_offsets::SectionOffsetsOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<exec_file::ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_libraries(&mut self) -> Option<libraries::LibrariesOps<'_, Self>> {
        Some(self)
    }

    fn support_host_io(&mut self) -> Option<host_io::HostIoOps<'_, Self>> {
        Some(self)
    }
}

impl description::TargetDescriptionXmlOverride for Session {
    fn target_description_xml(&self, _: &[u8], offset: u64, length: usize, to: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(copy_part(arch::description().as_bytes(), offset, length, to))
    }
}

impl threads::MultiThreadBase for Session {
    fn read_registers(&mut self, registers: &mut PlainRegisters, thread: Tid) -> TargetResult<(), Self> {
        self.selected = Some(thread.get() as u32);
        *registers = PlainRegisters::of(&self.registers_of(thread.get() as u32).ok_or(())?);
        Ok(())
    }

    fn write_registers(&mut self, new: &PlainRegisters, thread: Tid) -> TargetResult<(), Self> {
        self.check_writable()?;
        let write = |hart: &mut Hart| {
            let mut registers = hart.registers();
            new.apply_to(&mut registers);
            hart.set_registers(&registers);
        };
        self.with_hart(thread.get() as u32, write).ok_or(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, buffer: &mut [u8], thread: Tid) -> TargetResult<usize, Self> {
        self.selected = Some(thread.get() as u32);
        let space = self.space();
        let pieces = Addr(address).pieces(buffer.len());
        let readable = pieces.take_while(|(at, part)| space.read(*at, &mut buffer[part.clone()]).is_ok());
        readable.last().map(|(_, part)| part.end).ok_or(TargetError::NonFatal)
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], _: Tid) -> TargetResult<(), Self> {
        self.check_writable()?;
        self.process.space().write(Addr(address), bytes).map_err(|_| TargetError::NonFatal)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        self.threads().into_iter().filter_map(|id| Tid::new(id as usize)).for_each(list);
        Ok(())
    }

    /// gdb asks this when the user selects a thread.
    fn is_thread_alive(&mut self, thread: Tid) -> Result<bool, Infallible> {
        let is_alive = self.threads().contains(&(thread.get() as u32));
        if is_alive {
            self.selected = Some(thread.get() as u32);
        }
        Ok(is_alive)
    }

    fn support_resume(&mut self) -> Option<threads::MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl threads::MultiThreadResume for Session {
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.plan = Plan::default();
        self.named.clear();
        Ok(())
    }

    fn set_resume_action_continue(&mut self, thread: Tid, signal: Option<GdbSignal>) -> Result<(), Infallible> {
        self.name_thread(thread, signal);
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<threads::MultiThreadSingleStepOps<'_, Self>> {
        Some(self)
    }

    fn support_reverse_cont(&mut self) -> Option<reverse_exec::ReverseContOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_reverse_step(&mut self) -> Option<reverse_exec::ReverseStepOps<'_, Tid, Self>> {
        Some(self)
    }

    fn support_scheduler_locking(&mut self) -> Option<threads::MultiThreadSchedulerLockingOps<'_, Self>> {
        Some(self)
    }
}

impl threads::MultiThreadSingleStep for Session {
    fn set_resume_action_step(&mut self, thread: Tid, signal: Option<GdbSignal>) -> Result<(), Infallible> {
        self.name_thread(thread, signal);
        self.current = thread.get() as u32;
        self.plan.stepping = Some(self.current);
        Ok(())
    }
}

impl threads::MultiThreadSchedulerLocking for Session {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        if let [thread] = self.named[..] {
            self.plan.only = Some(thread);
        }
        Ok(())
    }
}

impl breakpoints::Breakpoints for Session {
    fn support_sw_breakpoint(&mut self) -> Option<breakpoints::SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<breakpoints::HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl breakpoints::SwBreakpoint for Session {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.set_breakpoint(address, true);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        Ok(self.set_breakpoint(address, false))
    }
}
