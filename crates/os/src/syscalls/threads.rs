//! Starting and ending threads, and Linux's `clone`.

use std::sync::atomic::Ordering::Acquire;

use bitflags::bitflags;
use capsweep_cap::Capability;
use capsweep_emu::{Hart, Reg};
use capsweep_io::Errno;
use capsweep_mmu::{Addr, Mmu};

use super::futex::{Clock, read_deadline};
use super::{Call, Return, calls, lifecycle};
use crate::Thread;
use crate::futex::{ANY_CLASS, Key};
use crate::signals::entry_point;

/// Each may be a host thread, so a machine has no more than this.
const MOST_THREADS: u32 = 2048;
/// CheriBSD's thread pointer is this far into the block that `thr_new` is given.
const CONTROL_BLOCK_SIZE: i64 = 32;
const PARAMETERS_SIZE: u64 = 208;

pub(super) const CHERIBSD: &[Call] = calls! {
    331 sched_yield => yield_core,
    431 thr_exit => thr_exit,
    432 thr_self => thr_self,
    442 thr_suspend => thr_suspend,
    443 thr_wake => thr_wake,
    455 thr_new => thr_new,
    466 rtprio_thread => priority,
};

pub(super) const LINUX: &[Call] = calls! {
    93 exit => exit_linux,
    96 set_tid_address => set_tid_address,
    124 sched_yield => yield_core,
    178 gettid => gettid,
    220 clone => clone,
};

bitflags! {
    #[derive(Clone, Copy)]
    struct CloneFlags: u64 {
        const SHARED_MEMORY = 0x100;
        const VFORK = 0x4000;
        const THREAD = 0x1_0000;
        const SET_THREAD_POINTER = 0x8_0000;
        const TELL_PARENT = 0x10_0000;
        const CLEAR_AT_EXIT = 0x20_0000;
        const TELL_CHILD = 0x100_0000;
    }
}

pub(super) fn check_room_for_thread(thread: &Thread) -> Result<(), Errno> {
    let has_room = thread.process.system.threads.load(Acquire) < MOST_THREADS && thread.engine().has_room();
    if has_room { Ok(()) } else { Err(Errno::EAGAIN) }
}

/// A thread of the same process with a copy of this one's registers, which has not been spawned yet.
fn sibling(thread: &mut Thread, id: u32, prepare: impl FnOnce(&mut Hart)) -> Thread {
    thread.share_memory();
    let mut hart = thread.hart().fork(Mmu::new(thread.process.space().clone()));
    prepare(&mut hart);
    let blocked = thread.signals().blocked();
    Thread::new(&thread.process, id, hart, blocked)
}

fn is_last(thread: &Thread) -> bool {
    thread.process.threads.load(Acquire) == 1
}

async fn yield_core(thread: &mut Thread) -> Result<Return, Errno> {
    let turn = thread.engine().clone();
    thread.wait("its turn", async move { turn.yield_now().await }).await;
    Ok(Return::ZERO)
}

async fn thr_new(thread: &mut Thread) -> Result<Return, Errno> {
    if thread.argument(1) as u32 as u64 != PARAMETERS_SIZE {
        return Err(Errno::EINVAL);
    }
    let [start, argument, stack, stack_size, control_block, _, child_id, parent_id] =
        thread.read_granules(thread.pointer(0)).await?;
    check_room_for_thread(thread)?;
    let id = thread.process.system.next_id();
    for place in [child_id, parent_id].into_iter().filter(|place| place.address() != 0) {
        thread.write_u64(place, id.into())?;
    }
    let top = stack.address().wrapping_add(stack_size.address()) & !(Capability::BYTES - 1);
    let prepare = |hart: &mut Hart| {
        hart.set_pcc(entry_point(start));
        hart.set_reg(Reg::A0, argument);
        hart.set_reg(Reg::SP, stack.with_address(top));
        hart.set_reg(Reg::TP, control_block.offset_by(CONTROL_BLOCK_SIZE));
        hart.set_reg(Reg::RA, Capability::NULL);
    };
    sibling(thread, id, prepare).spawn();
    Ok(Return::ZERO)
}

/// The last thread is not ended, and the call returns to it.
async fn thr_exit(thread: &mut Thread) -> Result<Return, Errno> {
    let was_last = is_last(thread);
    if let Some(word) = thread.optional(0).and_then(|state| thread.futex_word(state, false).ok()) {
        // The thread ends whether or not anyone can be told.
        let _ = thread.write_u64(word.pointer, 1);
        thread.wake(word, usize::MAX);
    }
    if !was_last {
        thread.exit();
    }
    Ok(Return::ZERO)
}

async fn thr_self(thread: &mut Thread) -> Result<Return, Errno> {
    thread.write_u64(thread.pointer(0), thread.id.into()).map(|()| Return::ZERO)
}

async fn thr_suspend(thread: &mut Thread) -> Result<Return, Errno> {
    let deadline = read_deadline(thread, thread.optional(0), Clock::FromNow)?;
    let sleeper = thread.with_queues(|thread, queues| {
        (!queues.early_wakes.remove(&thread.id)).then(|| queues.join(Key::Thread(thread.id), ANY_CLASS, None))
    });
    if let Some(sleeper) = sleeper {
        thread.sleep_in_queue(&sleeper, deadline).await?;
    }
    Ok(Return::ZERO)
}

async fn thr_wake(thread: &mut Thread) -> Result<Return, Errno> {
    let id = u32::try_from(thread.argument(0))
        .ok()
        .filter(|&id| thread.process.signals.has_thread(id))
        .ok_or(Errno::ESRCH)?;
    thread.with_queues(|_, queues| queues.wake(Key::Thread(id), ANY_CLASS, 1) == 0 && queues.early_wakes.insert(id));
    Ok(Return::ZERO)
}

/// Every thread is in the ordinary time-sharing class, and stays there.
async fn priority(thread: &mut Thread) -> Result<Return, Errno> {
    const LOOK_UP: u32 = 0;
    const TIME_SHARING: u32 = 3;
    match thread.argument(0) as u32 {
        LOOK_UP => thread.write_u32(thread.pointer(2), TIME_SHARING).map(|()| Return::ZERO),
        _ => Err(Errno::EPERM),
    }
}

async fn gettid(thread: &mut Thread) -> Result<Return, Errno> {
    Ok(Return::Int(thread.id.into()))
}

async fn set_tid_address(thread: &mut Thread) -> Result<Return, Errno> {
    thread.id_word = thread.argument(0);
    gettid(thread).await
}

async fn exit_linux(thread: &mut Thread) -> Result<Return, Errno> {
    if is_last(thread) {
        return lifecycle::exit(thread).await;
    }
    let word = thread.futex_word(thread.as_pointer(Capability::from_int(thread.id_word)), false);
    if let Some(word) = word.ok().filter(|word| thread.write_u32(word.pointer, 0).is_ok()) {
        thread.wake(word, 1);
    }
    thread.exit();
    Ok(Return::Untouched)
}

/// Makes a thread or a process. The child of `vfork` gets a copy of memory, like that of `fork`.
async fn clone(thread: &mut Thread) -> Result<Return, Errno> {
    let flags = CloneFlags::from_bits_retain(thread.argument(0));
    let (stack, thread_pointer) = (thread.argument(1), thread.argument(3));
    let prepare = move |hart: &mut Hart| {
        hart.set_int(Reg::A0, 0);
        if stack != 0 {
            hart.set_int(Reg::SP, stack);
        }
        if flags.contains(CloneFlags::SET_THREAD_POINTER) {
            hart.set_int(Reg::TP, thread_pointer);
        }
    };
    let mut child = if flags.contains(CloneFlags::THREAD | CloneFlags::SHARED_MEMORY) {
        check_room_for_thread(thread)?;
        sibling(thread, thread.process.system.next_id(), prepare)
    } else if flags.contains(CloneFlags::VFORK) || !flags.intersects(CloneFlags::THREAD | CloneFlags::SHARED_MEMORY) {
        lifecycle::fork(thread, prepare).await?
    } else {
        return Err(Errno::EINVAL);
    };
    let id = child.id;
    // As on Linux, a bad address for either id does not undo the call.
    if flags.contains(CloneFlags::TELL_PARENT) {
        let _ = thread.write_u32(thread.pointer(2), id);
    }
    if flags.contains(CloneFlags::TELL_CHILD) {
        let _ = child.process.space().write(Addr(thread.argument(4)), &id.to_le_bytes());
    }
    if flags.contains(CloneFlags::CLEAR_AT_EXIT) {
        child.id_word = thread.argument(4);
    }
    child.spawn();
    Ok(Return::Int(id.into()))
}
