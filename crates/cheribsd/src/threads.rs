//! Starting, ending, suspending and waking threads.

use capsweep_cap::Capability;
use capsweep_emu::{Hart, Reg};
use capsweep_io::Errno;
use capsweep_os::{ANY_CLASS, Key, Pointer, Thread, entry_point};
use capsweep_posix::time::{Since, read_deadline};

/// CheriBSD's thread pointer is this far into the block that `thr_new` is given.
const CONTROL_BLOCK_SIZE: i64 = 32;
const PARAMETERS_SIZE: u64 = 208;

pub(crate) async fn thr_new(thread: &mut Thread, parameters: Capability, size: u32) -> Result<(), Errno> {
    if u64::from(size) != PARAMETERS_SIZE {
        return Err(Errno::EINVAL);
    }
    let [start, argument, stack, stack_size, control_block, _, child_id, parent_id] =
        thread.read_granules(parameters).await?;
    thread.check_room_for_thread()?;
    let id = thread.process().system().next_id();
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
    thread.sibling(id, prepare).spawn();
    Ok(())
}

/// The last thread is not ended, and the call returns to it.
pub(crate) async fn thr_exit(thread: &mut Thread, state: Option<Pointer>) -> Result<(), Errno> {
    let was_last = thread.is_last();
    if let Some(word) = state.and_then(|state| thread.futex_word(state, false).ok()) {
        // The thread ends whether or not anyone can be told.
        let _ = thread.write_u64(word.pointer, 1);
        thread.wake(word, usize::MAX);
    }
    if !was_last {
        thread.exit();
    }
    Ok(())
}

pub(crate) async fn thr_self(thread: &mut Thread, to: Pointer) -> Result<(), Errno> {
    thread.write_u64(to, thread.id().into())
}

pub(crate) async fn thr_suspend(thread: &mut Thread, timeout: Option<Pointer>) -> Result<(), Errno> {
    let deadline = read_deadline(thread, timeout, Since::Now)?;
    let sleeper = thread.with_queues(|thread, queues| {
        (!queues.early_wakes.remove(&thread.id())).then(|| queues.join(Key::Thread(thread.id()), ANY_CLASS, None))
    });
    if let Some(sleeper) = sleeper {
        thread.sleep_in_queue(&sleeper, deadline).await?;
    }
    Ok(())
}

pub(crate) async fn thr_wake(thread: &mut Thread, id: u64) -> Result<(), Errno> {
    let id = u32::try_from(id).ok().filter(|&id| thread.process().signals().has_thread(id)).ok_or(Errno::ESRCH)?;
    thread.with_queues(|_, queues| queues.wake(Key::Thread(id), ANY_CLASS, 1) == 0 && queues.early_wakes.insert(id));
    Ok(())
}

/// Every thread is in the ordinary time-sharing class, and stays there.
pub(crate) async fn priority(thread: &mut Thread, function: u32, _id: u32, to: Pointer) -> Result<(), Errno> {
    const LOOK_UP: u32 = 0;
    const TIME_SHARING: u32 = 3;
    match function {
        LOOK_UP => thread.write_u32(to, TIME_SHARING),
        _ => Err(Errno::EPERM),
    }
}
