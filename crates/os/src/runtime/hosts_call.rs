//! Running one guest function for the host, on a thread of its own.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::Perms;
use capsweep_emu::isa::Reg;
use capsweep_link::{capability, code_capability};
use capsweep_mmu::Protection;
use parking_lot::Mutex;

use crate::hoard::Hoarded;
use crate::mappings::Request;
use crate::report::FaultReport;
use crate::runtime::arguments::argument_register;
use crate::runtime::control::Halt;
use crate::runtime::process::{End, Process};
use crate::runtime::thread::Thread;
use crate::signals::SignalSet;

/// Nothing is mapped here, so returning to it traps.
const RETURN_ADDRESS: u64 = 8;
const STACK_SIZE: u64 = 8 << 20;
const FA0: usize = 10;
const ARGUMENT_REGISTERS: usize = 8;

/// `a0` and `fa0` if the function has returned, or else its fault.
type Outcome = Result<(Hoarded, u64), Arc<FaultReport>>;

/// The call that a thread runs for the host.
pub(crate) struct HostsCall {
    outcome: Arc<Mutex<Option<Outcome>>>,
    /// The thread whose thread-local storage it borrows.
    lender: u32,
}

/// Why a guest function could not be called.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The address is not in the program.
    #[error("{0:#x} is not in the program")]
    NotCode(u64),
    /// Some arguments would have to go on the stack.
    #[error("a call takes at most 8 integers or pointers and 8 doubles")]
    TooManyArguments,
    /// There is no room for its stack.
    #[error("there is no memory for the call's stack")]
    OutOfMemory,
    /// The process has no thread to lend its thread-local storage.
    #[error("the program has ended")]
    Ended,
}

impl Process {
    /// Makes a thread that will call `function` when it is [resumed](crate::System::resume), and halt the machine when
    /// that returns. It borrows the thread-local storage of the oldest thread, so the others must stay halted.
    ///
    /// Returns its id, and a function that takes its `a0` and `fa0`, or its fault, once it has ended. Dropping that
    /// abandons the call.
    pub async fn prepare_call(
        self: &Arc<Self>,
        function: u64,
        arguments: &[Arc<Hoarded>],
        floats: &[f64],
    ) -> Result<(u32, impl Fn() -> Option<Outcome> + use<>), CallError> {
        if arguments.len().max(floats.len()) > ARGUMENT_REGISTERS {
            return Err(CallError::TooManyArguments);
        }
        let link_map = self.link_map();
        let (module, _) = link_map.module_at(function).ok_or(CallError::NotCode(function))?;
        let stack = self.call_stack()?;
        let mut world = self.stop().await;
        let (lender_id, lender) = world.harts().find(|&(id, _)| id < Thread::FIRST_HELPER).ok_or(CallError::Ended)?;
        let mut hart = self.new_hart();
        [Reg::GP, Reg::TP].into_iter().for_each(|register| hart.set_reg(register, lender.reg(register)));
        hart.set_ddc(lender.ddc());
        if self.pointers().has_capabilities() {
            hart.set_pcc(code_capability(hart.target(), &module.reservation()).with_address(function));
            hart.set_reg(Reg::RA, code_capability(hart.target(), &(RETURN_ADDRESS..RETURN_ADDRESS + 4)).into_sentry());
            hart.set_reg(Reg::SP, capability(hart.target(), &stack, Perms::DATA).with_address(stack.end));
        } else {
            hart.set_pcc(lender.pcc().with_address(function));
            hart.set_int(Reg::RA, RETURN_ADDRESS);
            hart.set_int(Reg::SP, stack.end);
        }
        (0..).zip(arguments).for_each(|(index, value)| hart.set_reg(argument_register(index), value.get()));
        (FA0..).zip(floats).for_each(|(register, value)| hart.set_float(register, value.to_bits()));

        let id = self.system.next_id();
        let outcome = Arc::new(Mutex::new(None));
        let mut thread = Thread::new(self, id, hart, SignalSet::EMPTY);
        thread.call = Some(HostsCall { outcome: outcome.clone(), lender: lender_id });
        thread.spawn();
        Ok((id, move || outcome.lock().take()))
    }

    /// Calls run one at a time, so they share a stack.
    fn call_stack(&self) -> Result<Range<u64>, CallError> {
        let mut known = self.image.call_stack.lock();
        if let Some(stack) = &*known {
            return Ok(stack.clone());
        }
        let mut mappings = self.mappings();
        let stack = mappings.find_room(0, STACK_SIZE, STACK_SIZE).ok_or(CallError::OutOfMemory)?;
        let request = Request { is_stack: true, ..Request::private(Protection::READ_WRITE) };
        mappings.map_new(stack.clone(), STACK_SIZE, &request).map_err(|_| CallError::OutOfMemory)?;
        Ok(known.insert(stack).clone())
    }
}

impl Thread {
    /// Whether the host has given up waiting for this thread's call. It must not go on beside the other threads.
    pub(crate) fn is_abandoned_call(&self) -> bool {
        self.call.as_ref().is_some_and(|call| Arc::strong_count(&call.outcome) == 1)
    }

    /// The thread that this one means by `id`. In a call, the C library takes the lender's id for its own, so `abort`
    /// would signal a thread that is halted.
    pub fn thread_meant_by(&self, id: u32) -> u32 {
        if self.call.as_ref().is_some_and(|call| call.lender == id) { self.id } else { id }
    }

    /// If this thread's trap is the return from the host's call, hands over the result and ends the thread.
    pub(crate) fn finish_call(&mut self) -> bool {
        let has_returned = self.hart().pc() == RETURN_ADDRESS && !self.is_confined();
        let is_finished = has_returned && self.call.is_some();
        if is_finished {
            self.end_call(Ok((self.process.hoard().keep(self.hart().reg(Reg::A0)), self.hart().float(FA0))));
        }
        is_finished
    }

    /// Ends the process for this thread's fault. A call from the host ends alone, and leaves the process as it is.
    pub fn die_of(&mut self, report: Arc<FaultReport>) {
        match self.call {
            Some(_) => self.end_call(Err(report)),
            None => self.process.terminate(End::Killed(report.signal, Some(report))),
        }
    }

    fn end_call(&mut self, outcome: Outcome) {
        if let Some(call) = &self.call {
            *call.outcome.lock() = Some(outcome);
        }
        self.process.system.halt(Halt::Returned);
        self.exit();
    }
}
