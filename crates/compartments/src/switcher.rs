//! Calls and returns between compartments, through each thread's trusted stack.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::Hart;
use capsweep_emu::isa::Reg;
use capsweep_io::Errno;
use capsweep_mmu::{Addr, Event};
use capsweep_os::{
    FaultReport, Hoard, Hoarded, Process, Return, SignalSet, Thread, ThreadAttachment, argument_register,
};

use crate::stack::Stack;
use crate::{Compartment, Compartments, stack};

/// `cra`, `csp`, `cgp`, `ctp` and `cs0` to `cs11`.
const SAVED: [u32; 16] = [1, 2, 3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

/// `fs0` to `fs11`.
const SAVED_FLOATS: [usize; 12] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];

/// The method and its five arguments. They follow the sealed pair in the caller's registers.
const ARGUMENTS: usize = 6;

/// How many instructions a switcher in guest code would take. Zeroing the stack is counted where it is done.
mod work {
    /// Two tags, two seals, the types and the permissions, each with its branch; then two unsealings.
    pub const CHECK_PAIR: u32 = 18;
    /// Skipping a sealed argument, and taking a permission from any other.
    pub const EACH_ARGUMENT: u32 = 3;
    /// Finding the trusted stack, testing its depth and moving its pointer.
    const PUSH_OR_POP: u32 = 6;
    /// Aligning and bounding the callee's stack, and setting the stack registers.
    const SWITCH_STACK: u32 = 10;
    /// Those two, and a store or a load for each saved register.
    pub const SWITCH: u32 = PUSH_OR_POP + SWITCH_STACK + (super::Context::CAPABILITIES + super::Context::WORDS) as u32;
    /// Testing that the result is not local.
    pub const CHECK_RESULT: u32 = 5;
    /// `CClear` and `FPClear` take a quarter of a register file each.
    pub const CLEAR_ALL_FAST: u32 = 8;
    /// Every register but the arguments, the thread's id, `csp` and `cgp`.
    pub const CLEAR_ON_CALL: u32 = 22 + 32;
    /// Every register that is not restored and is not the result.
    pub const CLEAR_ON_RETURN: u32 = 14 + 20;
}

/// The calls that a thread is in the middle of.
#[derive(Default)]
pub(crate) struct TrustedStack {
    frames: Vec<Frame>,
    /// Mapped by the thread's first call.
    stack: Option<Stack>,
    /// The main program's signal mask, which it gets back whatever a callee or a deferred handler has blocked.
    main_mask: Option<SignalSet>,
}

impl ThreadAttachment for TrustedStack {
    fn twin(&self, twin: &Arc<Process>) -> Box<dyn ThreadAttachment> {
        let stack = self.stack.as_ref().map(|stack| stack.twin(twin));
        Box::new(Self { frames: Vec::new(), stack, main_mask: self.main_mask })
    }
}

struct Frame {
    callee: Arc<Compartment>,
    /// The callee's part of the stack.
    stack: Range<u64>,
    caller: Context,
}

/// What the calling convention promises to preserve.
struct Context {
    pcc: Hoarded,
    ddc: Hoarded,
    registers: [Hoarded; SAVED.len()],
    floats: [u64; SAVED_FLOATS.len()],
    fcsr: u32,
}

impl Context {
    const CAPABILITIES: u64 = SAVED.len() as u64 + 2;
    const WORDS: u64 = SAVED_FLOATS.len() as u64 + 1;

    fn save(hart: &Hart, hoard: &Hoard) -> Self {
        Self {
            pcc: hoard.keep(hart.pcc()),
            ddc: hoard.keep(hart.ddc()),
            registers: SAVED.map(|number| hoard.keep(hart.reg(Reg::new(number)))),
            floats: SAVED_FLOATS.map(|number| hart.float(number)),
            fcsr: hart.fcsr(),
        }
    }

    fn restore(&self, hart: &mut Hart) {
        clear_registers(hart);
        SAVED.into_iter().zip(&self.registers).for_each(|(number, saved)| hart.set_reg(Reg::new(number), saved.get()));
        SAVED_FLOATS.into_iter().zip(self.floats).for_each(|(number, bits)| hart.set_float(number, bits));
        hart.set_ddc(self.ddc.get());
        hart.set_pcc(self.pcc.get());
        hart.set_fcsr(self.fcsr);
    }

    /// Where each part would lie in a frame at `start`.
    fn slots(start: Addr) -> impl Iterator<Item = Addr> {
        let words = start + Self::CAPABILITIES * Capability::BYTES;
        let capabilities = (0..Self::CAPABILITIES).map(move |index| start + index * Capability::BYTES);
        capabilities.chain((0..Self::WORDS).map(move |index| words + index * 8))
    }
}

fn clear_registers(hart: &mut Hart) {
    (1..32).for_each(|number| hart.set_reg(Reg::new(number), Capability::NULL));
    (0..32).for_each(|number| hart.set_float(number, 0));
    hart.set_ddc(Capability::NULL);
    hart.set_fcsr(0);
}

/// Only its own stack lets a compartment store local capabilities.
fn for_compartment(value: Capability) -> Capability {
    if value.is_tagged() && !value.is_sealed() { value.and_perms(!Perms::STORE_LOCAL) } else { value }
}

impl TrustedStack {
    /// The object type of the compartment that is running, unless the main program is.
    #[inline]
    pub(crate) fn callee(&self) -> Option<u32> {
        self.frames.last().map(|frame| frame.callee.object_type)
    }
}

pub(crate) async fn call(thread: &mut Thread, code: Capability, data: Capability) -> Result<Return, Errno> {
    let id = thread.id();
    let arguments: [_; ARGUMENTS] = std::array::from_fn(|index| for_compartment(thread.pointer(2 + index as u32)));
    let mask = thread.signals().blocked();
    let (process, hart, trusted) = thread.parts_with::<TrustedStack>();
    let compartments = process.attachment::<Compartments>();
    let settings = compartments.settings;
    let depth = trusted.frames.len();
    let callee = compartments.table.lock().find(code, data)?.clone();
    if depth >= settings.max_depth.into() {
        return Err(Errno::EOVERFLOW);
    }
    let stack = match &mut trusted.stack {
        Some(stack) => stack,
        unmapped => unmapped.insert(Stack::map(process, settings, hart.mmu_mut().port())?),
    };
    let limit = trusted.frames.last().map_or(stack.top(), |caller| caller.stack.end.min(hart.int(Reg::SP)));
    let part = stack.below(limit);
    stack.zero(&part, hart.mmu_mut().port())?;

    let caller = Context::save(hart, process.trusted_stacks());
    clear_registers(hart);
    (0..).zip(arguments).for_each(|(index, value)| hart.set_reg(argument_register(index), value));
    hart.set_int(Reg::A6, id.into());
    hart.set_reg(Reg::SP, stack::pointer_to(hart.target(), &part));
    hart.set_reg(Reg::GP, callee.data);
    hart.set_pcc(callee.code);
    hart.confine_local_stores(Some(part.clone()));

    let memory = hart.mmu_mut().port();
    if memory.is_observed() {
        Context::slots(stack.frame_address(depth)).for_each(|slot| memory.touch(slot));
        let clears = if settings.fast_register_clearing { work::CLEAR_ALL_FAST } else { work::CLEAR_ON_CALL };
        let checks = work::CHECK_PAIR + ARGUMENTS as u32 * work::EACH_ARGUMENT;
        memory.log(Event::Work { instructions: checks + work::SWITCH + clears });
    }
    trusted.main_mask.get_or_insert(mask);
    trusted.frames.push(Frame { callee, stack: part, caller });
    thread.set_confined(true);
    Ok(Return::Untouched)
}

pub(crate) async fn leave(thread: &mut Thread, value: Capability) -> Result<Return, Errno> {
    let is_local = value.is_tagged() && !value.permits(Perms::GLOBAL);
    let has_returned = return_to_caller(thread, if is_local { Err(Errno::EPERM) } else { Ok(value) });
    if has_returned { Ok(Return::Untouched) } else { Err(Errno::EINVAL) }
}

/// Ends the running compartment's call with an error because of a fault.
pub(crate) fn unwind(thread: &mut Thread, explain: &dyn Fn(&mut Thread) -> FaultReport) {
    /// A report searches the history of the heap, which a program that faults by design should not pay for.
    const MOST_REPORTS: u64 = 32;
    let process = thread.process().clone();
    match process.attachment::<Compartments>().unwound.fetch_add(1, Relaxed) {
        ..MOST_REPORTS => process.system().warn(format!("a compartment's call was unwound: {}", explain(thread))),
        MOST_REPORTS => process.system().warn("more calls of compartments were unwound, without a report".to_owned()),
        _ => {}
    }
    return_to_caller(thread, Err(Errno::EFAULT));
}

/// Pops the trusted stack, unless it is empty.
fn return_to_caller(thread: &mut Thread, result: Result<Capability, Errno>) -> bool {
    let (process, hart, trusted) = thread.parts_with::<TrustedStack>();
    let (Some(frame), Some(stack)) = (trusted.frames.pop(), &trusted.stack) else { return false };
    let outer = trusted.frames.last();
    // If this fails, the next call zeroes the stack before any other callee sees it.
    let zeroed = stack.zero(&frame.stack, hart.mmu_mut().port());
    frame.caller.restore(hart);
    hart.confine_local_stores(outer.map(|outer| outer.stack.clone()));

    let memory = hart.mmu_mut().port();
    if memory.is_observed() {
        let is_fast = process.attachment::<Compartments>().settings.fast_register_clearing;
        Context::slots(stack.frame_address(trusted.frames.len())).for_each(|slot| _ = memory.peek(slot));
        let clears = if is_fast { work::CLEAR_ALL_FAST } else { work::CLEAR_ON_RETURN };
        memory.log(Event::Work { instructions: work::CHECK_RESULT + work::SWITCH + clears });
    }
    let is_in_main = outer.is_none();
    if let Some(mask) = trusted.main_mask.take_if(|_| is_in_main) {
        thread.signals().set_blocked(mask);
    }
    let result = zeroed.and(result).map(|value| if is_in_main { value } else { for_compartment(value) });
    thread.set_confined(!is_in_main);
    thread.complete(result.map(Return::Pointer));
    true
}
