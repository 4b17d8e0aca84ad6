//! Call tables, and serving a call from one.

use std::pin::Pin;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_host_calls::FIRST_LIBRARY_CALL;
use capsweep_io::Errno;
use capsweep_mmu::Event;
use tracing::Instrument;

use crate::runtime::delivery::interrupt_call;
use crate::runtime::process::Process;
use crate::runtime::thread::Thread;

/// The size of `ecall`.
const CALL_SIZE: u64 = 4;

/// What a system call gives back.
#[derive(Clone, Copy, Debug)]
pub enum Return {
    /// An integer.
    Int(u64),
    /// Two integers, as from CheriBSD's `fork`.
    Pair(u64, u64),
    /// A pointer. A plain RV64 guest gets its address.
    Pointer(Capability),
    /// Nothing: the handler has set the registers itself, or the thread is ending.
    Untouched,
}

/// A system call that the embedder serves.
pub type HostCall = Arc<dyn Fn(&mut Thread) -> Result<Return, Errno> + Send + Sync>;

pub type CallHandler = for<'a> fn(&'a mut Thread) -> Pin<Box<dyn Future<Output = Result<Return, Errno>> + Send + 'a>>;

macro_rules! returns {
    ($($type:ty: |$value:pat_param| $result:expr;)*) => {$(
        impl From<$type> for Return {
            fn from($value: $type) -> Self {
                $result
            }
        }
    )*};
}

returns! {
    (): |()| Self::Int(0);
    i32: |value| Self::Int(value as u64);
    u32: |value| Self::Int(value.into());
    u64: |value| Self::Int(value);
    usize: |value| Self::Int(value as u64);
    Capability: |pointer| Self::Pointer(pointer);
}

/// What a row may allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    /// `SA_RESTART` makes the call again. Others have a timeout that would start afresh, or exist to be woken.
    Restart,
    /// A compartment may make it. It must not leave the caller's code running or a lent pointer in the OS's hands after
    /// it has returned, change where its thread runs, or give it a pointer that is not its own.
    Confined,
}

/// A row of a table.
pub struct Call {
    pub number: u64,
    pub name: &'static str,
    pub allowances: &'static [Allowance],
    pub handler: CallHandler,
}

/// A table for a personality, from rows of `number name(arguments) => function [allowances];`.
///
/// The function takes the thread and then the arguments, whose types say how they are decoded. A row may
/// give it other values, as in `=> function(CWD, path)`.
#[macro_export]
macro_rules! calls {
    (@call $thread:ident $function:tt ($($argument:ident),*) ($($value:expr),*)) => { $function($thread, $($value),*) };
    (@call $thread:ident $function:tt ($($argument:ident),*)) => { $function($thread, $($argument),*) };
    (@take $personality:ty, $thread:ident) => {};
    (@take $personality:ty, $thread:ident $($argument:ident)+) => {
        let mut arguments = $crate::Arguments::default();
        $(let $argument = arguments.take::<$personality, _>($thread);)+
        $(let $argument = $argument?;)+
    };
    ($personality:ty: $(
        $number:tt $name:ident($($argument:ident),*) => $($segment:ident)::+ $(<$abi:ty>)? $(($($value:expr),*))?
        $([$($allowance:ident),*])?;
    )*) => {
        &[$($crate::Call {
            number: $number,
            name: stringify!($name),
            allowances: &[$($($crate::Allowance::$allowance),*)?],
            handler: |thread| Box::pin(async move {
                $crate::calls!(@take $personality, thread $($argument)*);
                let function = $($segment)::+ $(::<$abi>)?;
                $crate::calls!(@call thread function ($($argument),*) $(($($value),*))?).await.map($crate::Return::from)
            }),
        }),*]
    };
}

/// Every name of a system's calls in order of number, with `-` for a number that is unused.
pub struct CallNames(pub &'static str);

impl CallNames {
    pub fn of(&self, number: u64) -> Option<&'static str> {
        self.0.split(' ').nth(number.try_into().ok()?).filter(|&name| name != "-")
    }
}

impl Process {
    /// Says by name which system call the guest wanted and did not get.
    pub fn report_unserved(&self, number: u64) {
        let call = match self.personality().call_name(number) {
            _ if self.personality().is_optional(number) => return,
            Some(name) => format!("{name} ({number})"),
            None => number.to_string(),
        };
        self.system.warn(format!("system call {call} is not served, and returned ENOSYS"));
    }
}

impl Thread {
    /// Serves the `ecall` that the thread has just made.
    pub(crate) async fn serve_call(&mut self) {
        let number = self.personality().call_number(self.hart());
        if number < FIRST_LIBRARY_CALL {
            self.charge(Event::Syscall);
        }
        let call = self.process.image.interface.tables.iter().copied().flatten().find(|call| call.number == number);
        let is_watched = self.process.system.options.call_tracer.is_some() || tracing::enabled!(tracing::Level::DEBUG);
        *self.refused_buffer.get_mut() = None;
        let result = if is_watched && (number < FIRST_LIBRARY_CALL || call.is_none()) {
            Box::pin(self.perform_traced(number, call)).await
        } else {
            self.perform(number, call).await
        };
        if let Some(refusal) = self.process.system.io.take_refusal() {
            self.process.system.warn(refusal.to_string());
        }
        if let (Err(Errno::EFAULT), Some(call)) = (result, call) {
            Box::pin(self.stop_for_refused_buffer(call.name)).await;
        }
        match result {
            Err(Errno::EINTR) => {
                interrupt_call(self, call.is_some_and(|call| call.allowances.contains(&Allowance::Restart))).await
            }
            result => self.complete(result),
        }
        self.signals().end_call();
        self.hart_mut().mmu_mut().port().flush();
    }

    async fn perform(&mut self, number: u64, call: Option<&Call>) -> Result<Return, Errno> {
        if self.pointers().has_capabilities() && !self.is_permitted(number, call) {
            Err(Errno::ECAPMODE)
        } else if let Some(handler) = self.process.system.options.host_calls.get(&number).cloned() {
            handler(self)
        } else if let Some(call) = call {
            (call.handler)(self).await
        } else {
            self.process.report_unserved(number);
            Err(Errno::ENOSYS)
        }
    }

    async fn perform_traced(&mut self, number: u64, call: Option<&Call>) -> Result<Return, Errno> {
        let name = self.personality().call_name(number).map_or_else(|| format!("syscall_{number}"), str::to_owned);
        let span = tracing::debug_span!("call", name);
        self.traced_arguments = Some(Vec::new());
        let result = self.perform(number, call).instrument(span.clone()).await;
        let arguments = self.traced_arguments.take().unwrap_or_default().join(",");
        let outcome = match result {
            Ok(Return::Int(value) | Return::Pair(value, _)) => format!(" = {}", value.cast_signed()),
            Ok(Return::Pointer(pointer)) => format!(" = {:#x}", pointer.address()),
            Ok(Return::Untouched) => String::new(),
            Err(errno) => format!(" = -1 errno={} ({errno})", self.personality().error_number(errno)),
        };
        tracing::debug!(parent: &span, "{name}({arguments}){outcome}");
        if let Some(sink) = &self.process.system.options.call_tracer {
            sink(&format!("{} {name}({arguments}){outcome}", self.id));
        }
        result
    }

    /// The embedder's own calls reach outside the guest whatever their numbers, so they need the permission too.
    fn is_permitted(&self, number: u64, call: Option<&Call>) -> bool {
        if self.hart().pcc().permits(Perms::SYSCALL) {
            !self.is_confined() || call.is_none_or(|call| call.allowances.contains(&Allowance::Confined))
        } else {
            number >= FIRST_LIBRARY_CALL && !self.process.system.options.host_calls.contains_key(&number)
        }
    }

    /// Puts a call's result in the registers.
    #[inline]
    pub fn complete(&mut self, result: Result<Return, Errno>) {
        let int = Capability::from_int;
        let values = match result {
            Ok(Return::Untouched) => return,
            Ok(Return::Int(value)) => Ok([int(value), int(0)]),
            Ok(Return::Pair(first, second)) => Ok([int(first), int(second)]),
            Ok(Return::Pointer(pointer)) => Ok([pointer, int(0)]),
            Err(errno) => Err(errno),
        };
        self.personality().complete(self.hart_mut(), values);
    }

    /// Moves the pc back to the `ecall` that the thread has just made.
    pub fn repeat_call(&mut self) {
        let hart = self.hart_mut();
        hart.set_pc(hart.pc().wrapping_sub(CALL_SIZE));
    }
}
