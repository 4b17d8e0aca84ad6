//! How control passes from one handler to the next.
//!
//! An [`Ip`] always points into the cache's ops, because:
//!
//! - a chain starts at a checked index, and the ops neither move nor change until it ends;
//! - only an op that has a successor steps forward, since every trace ends with one that does not;
//! - links and recent traces name ops of the same cache, which is only ever cleared whole.
#![allow(unsafe_code)]

use capsweep_cap::Capability;

use super::cache::{Entry, Head, Running};
use super::op::Op;
use super::runs::Run;
use crate::Exit;
use crate::cpu::Cpu;
use crate::reference::Flow;
use crate::targets::KnownTarget;

/// The arguments stay in host registers all along a chain. The last is the latest integer result, forwarded so that a
/// dependent instruction need not wait for it to pass through memory.
///
/// The handler that ends a chain brings PCC and the instruction count up to date, and leaves any exit in the hart.
pub(super) type Handler = fn(&mut Cpu, Ip, Fuel, u64);

/// The instructions that a chain may still run once the present trace has run to its end.
pub(super) type Fuel = i64;

pub(super) const UNLINKED: Op = Op::bare(unlinked);

/// The op being run.
#[derive(Clone, Copy)]
pub(super) struct Ip(*const Op);

impl std::ops::Deref for Ip {
    type Target = Op;

    #[inline(always)]
    fn deref(&self) -> &Op {
        // SAFETY: an `Ip` points at an op that nothing changes while it exists; see the module's documentation.
        unsafe { &*self.0 }
    }
}

impl Ip {
    #[inline(always)]
    fn at(cpu: &Cpu, index: usize) -> Self {
        Self(cpu.code.ops.as_ptr().wrapping_add(index))
    }

    #[inline(always)]
    fn index(self, cpu: &Cpu) -> usize {
        (self.0.addr() - cpu.code.ops.as_ptr().addr()) / size_of::<Op>()
    }

    #[inline(always)]
    pub(super) fn next(self) -> Self {
        self.ahead(1)
    }

    /// Only within a trace.
    #[inline(always)]
    pub(super) fn ahead(self, ops: usize) -> Self {
        Self(self.0.wrapping_add(ops))
    }

    #[inline(always)]
    fn call(self, cpu: &mut Cpu, fuel: Fuel, forwarded: u64) {
        (self.handler)(cpu, self, fuel, forwarded)
    }
}

/// What an op did.
pub(super) enum Step {
    /// Go on to the next op, forwarding this.
    Next(u64),
    /// The same, once this handler has finished the op.
    Finish(Handler, u64),
    /// Follow the op's link.
    Branch,
    /// Go to this trace.
    Enter(Head),
    /// Nothing has changed: ask the reference interpreter.
    Decline,
    /// Nothing has changed: let this handler try.
    Try(Handler),
    /// The MMU refused, and the hart holds its reason.
    Fault,
}

/// The common case of a kind of instruction.
pub(super) trait Kind: 'static {
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step;
}

/// Runs an op, and `then` if control falls through.
#[inline(always)]
fn run<K: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, forwarded: u64, then: impl FnOnce(&mut Cpu, Ip, u64)) {
    match K::run(cpu, ip, forwarded) {
        Step::Next(result) => then(cpu, ip.next(), result),
        Step::Branch => {
            let target = Ip(ip.0.wrapping_byte_offset(ip.branch_distance()));
            // A trace expects nothing forwarded, so this can tell `unlinked` who came.
            arrive(cpu, target, fuel - ip.branch_cost(), ip.0.addr() as u64)
        }
        Step::Enter(head) => {
            // A jump ends its trace, so it has no fuel to give back.
            let target = Ip(cpu.code.ops.as_ptr().wrapping_byte_add(head.offset as usize));
            arrive(cpu, target, fuel - Fuel::from(head.length), forwarded)
        }
        Step::Finish(handler, result) => handler(cpu, ip, fuel, result),
        Step::Decline => decline(cpu, ip, fuel, 0),
        Step::Try(handler) => handler(cpu, ip, fuel, 0),
        Step::Fault => pause(cpu, ip, fuel, 0),
    }
}

pub(super) fn single<K: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, forwarded: u64) {
    run::<K>(
        cpu,
        ip,
        fuel,
        forwarded,
        #[inline(always)]
        |cpu, next, result| next.call(cpu, fuel, result),
    )
}

/// Runs this op and the next, which keeps a handler of its own for when it must run alone.
pub(super) fn pair<A: Kind, B: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, forwarded: u64) {
    run_pair::<A, B>(cpu, ip, fuel, forwarded);
}

#[inline(always)]
fn run_pair<A: Kind, B: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, forwarded: u64) {
    run::<A>(
        cpu,
        ip,
        fuel,
        forwarded,
        #[inline(always)]
        |cpu, ip, forwarded| {
            run::<B>(
                cpu,
                ip,
                fuel,
                forwarded,
                #[inline(always)]
                |cpu, next, result| next.call(cpu, fuel, result),
            );
        },
    );
}

/// The same for three.
pub(super) fn triple<A: Kind, B: Kind, C: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, forwarded: u64) {
    run::<A>(
        cpu,
        ip,
        fuel,
        forwarded,
        #[inline(always)]
        |cpu, ip, forwarded| run_pair::<B, C>(cpu, ip, fuel, forwarded),
    );
}

/// Runs this op and those of its run, which also keep their own handlers.
pub(super) fn several<R: Run>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    match R::run(cpu, ip) {
        Some(result) => ip.ahead(R::LENGTH).call(cpu, fuel, result),
        None => second_try::<R::One>(cpu, ip, fuel, 0),
    }
}

/// As [`single`], for a kind that takes nothing forwarded and is kept out of the first try's way.
#[cold]
#[inline(never)]
pub(super) fn second_try<K: Kind>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    run::<K>(cpu, ip, fuel, 0, |cpu, next, result| next.call(cpu, fuel, result));
}

#[inline(always)]
fn arrive(cpu: &mut Cpu, head: Ip, fuel: Fuel, forwarded: u64) {
    if fuel < 0 { pause(cpu, head, fuel, forwarded) } else { head.call(cpu, fuel, forwarded) }
}

/// Ends the chain before this op.
#[cold]
#[inline(never)]
fn pause(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    cpu.settle(ip, fuel);
}

fn unlinked(cpu: &mut Cpu, ip: Ip, fuel: Fuel, branch: u64) {
    cpu.code.last = Ip(ip.0.with_addr(branch as usize)).index(cpu);
    let site = &cpu.code.sites[cpu.code.last];
    cpu.pcc =
        Capability::from_parts(true, site.pcc_metadata, site.destination.unwrap_or_default()).in_target(cpu.target());
    cpu.retired = cpu.horizon.wrapping_add_signed(-fuel);
    cpu.code.unlinked = Some(cpu.code.last);
}

/// Decodes the destination, and goes on.
#[inline(never)]
pub(super) fn decode_result<T: KnownTarget>(cpu: &mut Cpu, ip: Ip, fuel: Fuel, result: u64) {
    cpu.file.decode(ip.destination(), T::TARGET);
    ip.next().call(cpu, fuel, result);
}

/// Tries the op again if all that it lacked was a decoded source.
#[cold]
#[inline(never)]
fn decline(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    if cpu.file.is_undecoded(ip.rs1) && cpu.admit(ip.rs1) {
        // Keeping the forwarded value would cost every handler a host register.
        let forwarded = cpu.code.sites.get(ip.index(cpu)).map_or(0, |site| cpu.file.int(site.forwarded));
        ip.call(cpu, fuel, forwarded);
    } else {
        interpret(cpu, ip, fuel, 0);
    }
}

/// Has the reference interpreter run this op's instruction.
#[cold]
#[inline(never)]
pub(super) fn interpret(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    if let Some(forwarded) = cpu.interpret(ip, fuel) {
        ip.next().call(cpu, fuel, forwarded);
    }
}

/// `ecall` from a guest that has no trap handler. The heap is behind it, so it skips the reference interpreter.
pub(super) fn ecall(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    const ECALL_LENGTH: u64 = 4;
    cpu.settle(ip, fuel);
    cpu.mmu.clear_reservation();
    cpu.pcc = cpu.pcc_at(cpu.pc() + ECALL_LENGTH);
    cpu.retired += 1;
    cpu.exit = Some(Exit::Ecall);
}

/// Starts each trace when there is a cost model, and reports the line before.
pub(super) fn account(cpu: &mut Cpu, ip: Ip, fuel: Fuel, _: u64) {
    cpu.start_line(ip.next().index(cpu), cpu.retired_before(ip, fuel));
    ip.next().call(cpu, fuel, 0)
}

impl Cpu {
    /// Runs from the op at `first` for at most `budget` instructions. `None` if not even that op fits.
    #[inline(always)]
    pub(super) fn run_chain(&mut self, first: usize, budget: u64) -> Option<()> {
        let fuel = budget.cast_signed() - Fuel::from(self.code.ops[first].remaining);
        let patch = if fuel < 0 { Some(self.pause_within(first, budget)?) } else { None };
        self.horizon = self.retired + budget;
        self.code.line = (first, self.retired);
        let forwarded = self.file.int(self.code.sites[first].forwarded);
        self.code.running = Running::under(self.pcc);
        Ip::at(self, first).call(self, fuel, forwarded);
        if let Some((index, handler)) = patch {
            self.code.ops[index].handler = handler;
        }
        if self.mmu.port().is_observed() {
            self.start_line(0, self.retired);
        }
        Some(())
    }

    /// Makes a trace that is longer than `budget` pause in time. Returns the op that it changed, and its own handler.
    fn pause_within(&mut self, first: usize, budget: u64) -> Option<(usize, Handler)> {
        let first = first + usize::from(self.code.sites[first].length == 0);
        let index =
            (first + 1..=first + budget as usize).rev().find(|&index| self.code.sites[index].entry == Entry::Free);
        if index.is_none() {
            self.code.last = first;
        }
        index.map(|index| (index, std::mem::replace(&mut self.code.ops[index].handler, pause)))
    }

    #[inline(always)]
    fn retired_before(&self, ip: Ip, fuel: Fuel) -> u64 {
        self.horizon.wrapping_add_signed(-fuel - Fuel::from(ip.remaining))
    }

    /// Brings PCC and the instruction count up to just before `ip`.
    #[inline(always)]
    fn settle(&mut self, ip: Ip, fuel: Fuel) {
        self.code.last = ip.index(self);
        self.pcc = self.code.sites[self.code.last].pcc().in_target(self.target());
        self.retired = self.retired_before(ip, fuel);
    }

    /// Returns what to forward to the next op, if the chain can go on. It is apart from its handler, whose tail call
    /// would otherwise be lost to the values that it keeps on the stack.
    #[inline(never)]
    fn interpret(&mut self, ip: Ip, fuel: Fuel) -> Option<u64> {
        self.settle(ip, fuel);
        let index = self.code.last;
        let instruction = self.code.sites[index].instruction;
        let length = self.code.sites[index].length.into();
        if self.mmu.port().is_observed() && super::select::reads_counters(instruction) {
            self.start_line(index, self.retired);
        }
        if self.mmu.is_shared() {
            self.note_if_contended(instruction);
        }
        let result = self.execute(instruction, length);
        self.follow_withdrawals();
        if matches!(result, Ok(Flow::Next)) && !self.code.is_stale() {
            return Some(self.file.int(self.code.sites[index + 1].forwarded));
        }
        self.exit = self.complete(result, length);
        None
    }

    /// Reports the line that has run to the cost model, and starts another at the op `next`.
    #[inline(never)]
    fn start_line(&mut self, next: usize, retired: u64) {
        let (first, before) = std::mem::replace(&mut self.code.line, (next, retired));
        if let count @ 1.. = (retired - before) as usize {
            let start = self.code.sites[first].pc;
            let last = &self.code.sites[first + count - 1];
            self.log_execution(start, last.pc + u64::from(last.length) - start, count as u16);
        }
    }
}
