//! Making processes, ending them, and waiting for them.

use std::sync::Arc;
use std::time::Duration;

use capsweep_emu::{Hart, Reg};
use capsweep_io::Errno;
use capsweep_mmu::Mmu;
use capsweep_revoke::Epoch;

use super::information::usage_record;
use super::threads::check_room_for_thread;
use super::{Call, Return, calls};
use crate::family::Ended;
use crate::fault::{self, Bug};
use crate::load::MISSING_IMPORT_CALL;
use crate::process::Parts;
use crate::signals::AlternateStack;
use crate::system::FIRST_ID;
use crate::{End, Hoard, Process, Signal, Thread};

const NO_HANG: u64 = 1;
/// `fork` fails while this many children have not been waited for.
const MOST_CHILDREN: usize = 4096;

pub(super) const CHERIBSD: &[Call] = calls! {
    1 exit => exit,
    2 fork => fork_cheribsd,
    7 wait4 => wait,
    66 vfork => fork_cheribsd,
    0x10300 missing_import => missing_import,
};
const _: () = assert!(CHERIBSD[4].number == MISSING_IMPORT_CALL);

pub(super) const LINUX: &[Call] = calls! {
    94 exit_group => exit,
    260 wait4 => wait,
};

/// What a process id means to `kill` and `wait4`.
pub(super) enum Addressee {
    Process(u32),
    /// The machine's one process group, which its first process leads.
    Group,
    /// Every process but the caller.
    Others,
    /// A group that does not exist.
    Nobody,
}

impl Addressee {
    pub(super) fn of(argument: u64) -> Self {
        match argument as i32 {
            id @ 1.. => Self::Process(id.cast_unsigned()),
            -1 => Self::Others,
            group if [0, FIRST_ID].contains(&group.unsigned_abs()) => Self::Group,
            _ => Self::Nobody,
        }
    }
}

pub(super) async fn exit(thread: &mut Thread) -> Result<Return, Errno> {
    thread.process.terminate(End::Exited((thread.argument(0) as i32).into()));
    Ok(Return::Untouched)
}

async fn missing_import(thread: &mut Thread) -> Result<Return, Errno> {
    let name = thread.process.program().missing_import_at(thread.hart().pc() - 1).ok_or(Errno::ENOSYS)?.into();
    fault::kill(thread, Signal::ABRT, Bug::MissingImport(name)).await;
    Ok(Return::Untouched)
}

async fn fork_cheribsd(thread: &mut Thread) -> Result<Return, Errno> {
    let child = fork(thread, |hart| {
        [(Reg::A0, 0), (Reg::A1, 1), (Reg::T0, 0)]
            .into_iter()
            .for_each(|(register, value)| hart.set_int(register, value));
    });
    let child = child.await?;
    let id = child.id;
    child.spawn();
    Ok(Return::Pair(id.into(), 0))
}

/// Copies the process, and returns the only thread of the copy, which has not been spawned yet.
///
/// It happens between two steps of an epoch with the world stopped. The child then has the same epoch open, over its
/// own copies of the page table, the bitmap and the quarantine, and the two revokers never meet: whichever has a tag to
/// clear on a shared frame first takes a copy.
pub(super) async fn fork(thread: &mut Thread, prepare: impl FnOnce(&mut Hart) + Send) -> Result<Thread, Errno> {
    check_room_for_thread(thread)?;
    if thread.process.system.families.len() >= MOST_CHILDREN {
        return Err(Errno::EAGAIN);
    }
    thread.share_memory();
    let (parent, id) = (thread.process.clone(), thread.id);
    let (blocked, alternate_stack) = (thread.signals().blocked(), thread.signals().alternate_stack.clone());
    let copy = async {
        let paused = parent.revoker.between_phases().await;
        let mut world = parent.stop().await;
        let space = parent.space().fork().map_err(|_| Errno::ENOMEM)?;
        let mappings = parent.mappings.lock().fork(space.clone())?;
        let (revoker, hoard) = (paused.fork(space.clone()), Hoard::default());
        let parts = Parts {
            heap: parent.heap.fork(revoker.clone()),
            revoker,
            signals: parent.signals.fork(&hoard),
            hoard,
            mappings,
            descriptors: parent.descriptors.fork(),
            history: parent.history.lock().clone(),
            monitors: parent.monitors.iter().map(|monitor| monitor.clone().fork()).collect(),
        };
        let child = Process::new(&parent.system, parts);
        child.compartments.inherit(&parent.compartments);
        parent.system.families.add(parent.id, child.id);
        let mut hart = world.hart(id).expect("a waiting thread's hart is at the gate").fork(Mmu::new(space));
        prepare(&mut hart);
        let mut first = Thread::new(&child, child.id, hart, blocked);
        first.signals().alternate_stack =
            alternate_stack.map(|stack| AlternateStack { base: Arc::new(child.hoard.keep(stack.base.get())), ..stack });
        if parent.revoker.is_busy() && child.revoker.epoch().is_open() {
            child.revoker.request(Epoch(child.revoker.epoch().0 + 1), child.clone());
        }
        Ok(first)
    };
    thread.wait("a moment to fork", copy).await
}

async fn wait(thread: &mut Thread) -> Result<Return, Errno> {
    let wanted = match Addressee::of(thread.argument(0)) {
        Addressee::Process(id) => Some(id),
        Addressee::Group | Addressee::Others => None,
        Addressee::Nobody => return Err(Errno::ECHILD),
    };
    let parent = thread.process.clone();
    let families = &parent.system.families;
    let (child, Ended { end, cpu_ticks }) = match families.try_reap(parent.id, wanted) {
        Some(result) => result?,
        None if thread.argument(2) & NO_HANG != 0 => return Ok(Return::ZERO),
        None => thread.block("a child to end", families.reap(&parent, wanted)).await??,
    };
    thread.process.children_cpu_time.add(cpu_ticks);
    let status = match end {
        End::Exited(status) => u32::from(status as u8) << 8,
        End::Killed(signal, _) => thread.signal_number(signal),
    };
    if let Some(to) = thread.optional(1) {
        thread.write_u32(to, status)?;
    }
    if let Some(to) = thread.optional(3) {
        thread.write_words(to, &usage_record(thread.engine().to_duration(cpu_ticks), Duration::ZERO))?;
    }
    Ok(Return::Int(child.into()))
}
