//! Making threads and processes with `clone`, and ending threads.

use std::sync::Arc;

use bitflags::bitflags;
use capsweep_cap::Capability;
use capsweep_emu::{Hart, Reg};
use capsweep_io::Errno;
use capsweep_mmu::Addr;
use capsweep_os::{Pointer, Process, Return, Thread, ThreadAttachment};
use capsweep_posix::lifecycle;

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

/// The word to clear and wake when a thread ends.
#[derive(Default)]
struct IdWord(u64);

impl ThreadAttachment for IdWord {
    fn twin(&self, _: &Arc<Process>) -> Box<dyn ThreadAttachment> {
        Box::new(Self(self.0))
    }
}

pub(crate) async fn gettid(thread: &mut Thread) -> Result<u32, Errno> {
    Ok(thread.id())
}

pub(crate) async fn set_tid_address(thread: &mut Thread, word: Capability) -> Result<u32, Errno> {
    *thread.attachment() = IdWord(word.address());
    Ok(thread.id())
}

pub(crate) async fn exit(thread: &mut Thread, status: i32) -> Result<Return, Errno> {
    if thread.is_last() {
        return lifecycle::exit(thread, status).await;
    }
    let address = Capability::from_int(thread.attachment::<IdWord>().0);
    let word = thread.futex_word(thread.pointers().as_pointer(address), false);
    if let Some(word) = word.ok().filter(|word| thread.write_u32(word.pointer, 0).is_ok()) {
        thread.wake(word, 1);
    }
    thread.exit();
    Ok(Return::Untouched)
}

/// Makes a thread or a process. The child of `vfork` gets a copy of memory, like that of `fork`.
pub(crate) async fn clone(
    thread: &mut Thread,
    flags: u64,
    stack: u64,
    parent_word: Pointer,
    thread_pointer: u64,
    child_word: u64,
) -> Result<u32, Errno> {
    let flags = CloneFlags::from_bits_retain(flags);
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
        thread.check_room_for_thread()?;
        thread.sibling(thread.process().system().next_id(), prepare)
    } else if flags.contains(CloneFlags::VFORK) || !flags.intersects(CloneFlags::THREAD | CloneFlags::SHARED_MEMORY) {
        thread.fork(prepare).await?
    } else {
        return Err(Errno::EINVAL);
    };
    let id = child.id();
    // As on Linux, a bad address for either id does not undo the call.
    if flags.contains(CloneFlags::TELL_PARENT) {
        let _ = thread.write_u32(parent_word, id);
    }
    if flags.contains(CloneFlags::TELL_CHILD) {
        let _ = child.process().space().write(Addr(child_word), &id.to_le_bytes());
    }
    if flags.contains(CloneFlags::CLEAR_AT_EXIT) {
        *child.attachment() = IdWord(child_word);
    }
    child.spawn();
    Ok(id)
}
