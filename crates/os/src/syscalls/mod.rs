//! System calls: the two calling conventions, and the tables that lead to each handler.
//!
//! A handler is `async fn(&mut Thread) -> Result<Return, Errno>`. It reads its arguments from the thread.

#[cfg(test)]
mod documented;
mod futex;
pub(crate) mod heap;
mod indirect;
mod information;
pub(crate) mod io;
mod lifecycle;
pub(crate) mod math;
mod memory;
mod memory_linux;
mod revoke;
mod signal;
mod sysctl;
mod threads;
mod umtx;
mod unserved;

use std::pin::Pin;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::isa::Reg;
use capsweep_io::Errno;
use capsweep_mmu::Event;

pub(crate) use self::revoke::GuestRevocation;
use crate::{Thread, signals};

/// Numbers from here up are calls from capsweep's C library to host code that stands in for guest code. They need no
/// permission, and cost no trap.
pub(crate) const FIRST_LIBRARY_CALL: u64 = 0x10000;

/// The calls of a pure-capability guest.
const CHERIBSD: &[&[Call]] = &[
    heap::CALLS,
    crate::compartments::CALLS,
    io::CHERIBSD,
    io::MARKS,
    indirect::CHERIBSD,
    information::CHERIBSD,
    lifecycle::CHERIBSD,
    memory::CHERIBSD,
    revoke::CHERIBSD,
    signal::CHERIBSD,
    sysctl::CHERIBSD,
    threads::CHERIBSD,
    umtx::CHERIBSD,
];
/// The calls of a plain RV64 guest.
const LINUX: &[&[Call]] = &[
    futex::LINUX,
    io::LINUX,
    io::MARKS,
    information::LINUX,
    lifecycle::LINUX,
    memory_linux::LINUX,
    signal::LINUX,
    threads::LINUX,
];

/// The calls that `SA_RESTART` makes again. The rest have a timeout that would start afresh, or exist to be woken.
const RESTARTABLE: &[&str] = &[
    "read", "readv", "write", "writev", "recvfrom", "recvmsg", "sendto", "sendmsg", "accept", "accept4", "flock",
    "fcntl", "wait4",
];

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

impl Return {
    pub(crate) const ZERO: Self = Self::Int(0);
}

/// A system call that the embedder serves.
pub type HostCall = Arc<dyn Fn(&mut Thread) -> Result<Return, Errno> + Send + Sync>;

pub(crate) type Handler =
    for<'a> fn(&'a mut Thread) -> Pin<Box<dyn Future<Output = Result<Return, Errno>> + Send + 'a>>;

/// A row of a table.
pub(crate) struct Call {
    pub(crate) number: u64,
    pub(crate) name: &'static str,
    pub(crate) handler: Handler,
}

/// A table, from rows of `number name => handler`.
macro_rules! calls {
    ($($number:literal $name:ident => $handler:expr,)*) => {
        &[$($crate::syscalls::Call {
            number: $number,
            name: stringify!($name),
            handler: |thread| Box::pin($handler(thread)),
        }),*]
    };
}
pub(crate) use calls;

fn find(tables: &[&'static [Call]], number: u64) -> Option<&'static Call> {
    tables.iter().copied().flatten().find(|call| call.number == number)
}

/// Serves the `ecall` that the thread has just made.
pub(crate) async fn serve(thread: &mut Thread) {
    let is_cheribsd = thread.process.is_pure_capability();
    let number = thread.hart().int(if is_cheribsd { Reg::T0 } else { Reg::A7 });
    if number < FIRST_LIBRARY_CALL {
        thread.charge(Event::Syscall);
    }
    let call = find(if is_cheribsd { CHERIBSD } else { LINUX }, number);
    let result = if is_cheribsd && !is_permitted(thread, number, call) {
        Err(Errno::ECAPMODE)
    } else if let Some(handler) = thread.process.system.options.host_calls.get(&number).cloned() {
        handler(thread)
    } else if let Some(call) = call {
        (call.handler)(thread).await
    } else {
        unserved::report(&thread.process, number);
        Err(Errno::ENOSYS)
    };
    if let Some(refusal) = thread.process.system.io.take_refusal() {
        thread.process.system.warn(refusal.to_string());
    }
    match result {
        Err(Errno::EINTR) => {
            signals::interrupt_call(thread, call.is_some_and(|call| RESTARTABLE.contains(&call.name))).await
        }
        result => complete(thread, result),
    }
    thread.signals().end_call();
    thread.hart_mut().mmu_mut().port().flush();
}

/// The embedder's own calls reach outside the guest whatever their numbers, so they need the permission too.
fn is_permitted(thread: &Thread, number: u64, call: Option<&Call>) -> bool {
    if thread.hart().pcc().permits(Perms::SYSCALL) {
        !call.is_some_and(|call| thread.trusted_stack.forbids(call))
    } else {
        number >= FIRST_LIBRARY_CALL && !thread.process.system.options.host_calls.contains_key(&number)
    }
}

/// Puts a result in the registers.
#[inline]
pub(crate) fn complete(thread: &mut Thread, result: Result<Return, Errno>) {
    let is_cheribsd = thread.process.is_pure_capability();
    let hart = thread.hart_mut();
    let (first, second) = match result {
        Ok(Return::Untouched) => return,
        Ok(Return::Int(value)) => (Capability::from_int(value), 0),
        Ok(Return::Pair(first, second)) => (Capability::from_int(first), second),
        Ok(Return::Pointer(pointer)) => (pointer, 0),
        Err(errno) if is_cheribsd => (Capability::from_int(errno.freebsd().into()), 0),
        Err(errno) => (Capability::from_int(u64::from(errno.linux()).wrapping_neg()), 0),
    };
    if is_cheribsd {
        hart.set_reg(Reg::A0, first);
        hart.set_int(Reg::T0, result.is_err().into());
        if result.is_ok() {
            hart.set_int(Reg::A1, second);
        }
    } else {
        hart.set_int(Reg::A0, first.address());
    }
}
