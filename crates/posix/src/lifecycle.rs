//! Ending processes, waiting for them, and giving way.

use std::time::Duration;

use capsweep_io::Errno;
use capsweep_os::{Argument, End, Pointer, Raw, Return, Thread};

use crate::information::Rusage;

/// What a process id means to `kill` and `wait4`.
pub enum Addressee {
    Process(u32),
    /// The machine's one process group, which its first process leads.
    Group,
    /// Every process but the caller.
    Others,
    /// A group that does not exist.
    Nobody,
}

impl<A> Argument<A> for Addressee {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno> {
        Ok(match raw.bits().cast_signed() {
            id @ 1.. => Self::Process(id.cast_unsigned()),
            -1 => Self::Others,
            group if [0, raw.own_group()].contains(&group.unsigned_abs()) => Self::Group,
            _ => Self::Nobody,
        })
    }
}

pub async fn exit(thread: &mut Thread, status: i32) -> Result<Return, Errno> {
    thread.exit_process(status.into()).await;
    Ok(Return::Untouched)
}

pub async fn wait(
    thread: &mut Thread,
    whom: Addressee,
    status: Option<Pointer>,
    options: u32,
    usage: Option<Pointer>,
) -> Result<u32, Errno> {
    const WNOHANG: u32 = 1;
    const EXIT_STATUS_SHIFT: u32 = 8;
    let wanted = match whom {
        Addressee::Process(id) => Some(id),
        Addressee::Group | Addressee::Others => None,
        Addressee::Nobody => return Err(Errno::ECHILD),
    };
    let Some((child, ended)) = thread.reap(wanted, options & WNOHANG == 0).await? else { return Ok(0) };
    let summary = match ended.end {
        End::Exited(code) => u32::from(code as u8) << EXIT_STATUS_SHIFT,
        End::Killed(signal, _) => thread.personality().told_number(signal),
    };
    thread.write_if_asked(status, &summary)?;
    thread.write_if_asked(usage, &Rusage::of(thread.engine().to_duration(ended.cpu_ticks), Duration::ZERO))?;
    Ok(child)
}

pub async fn yield_core(thread: &mut Thread) -> Result<(), Errno> {
    let engine = thread.engine().clone();
    thread.wait("its turn", async move { engine.yield_now().await }).await;
    Ok(())
}
