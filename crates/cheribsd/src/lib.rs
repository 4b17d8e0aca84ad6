//! CheriBSD as a pure-capability guest sees it: its call table, layouts, signal frames and start-up state.

mod aio;
mod calls;
mod files;
mod frames;
mod indirect;
mod kqueue;
mod memory;
mod names;
mod process;
mod revoke;
mod signals;
mod sockets;
mod start;
mod switches;
mod sysctl;
mod threads;
mod umtx;

use capsweep_cap::Capability;
use capsweep_emu::{Hart, Reg, Trap};
use capsweep_io::Errno;
use capsweep_link::{LoadError, Program};
use capsweep_os::{
    FrameLayout, Launch, Loader, Personality, PointerModel, Signal, SignalInfo, SignalSet, Start, Thread,
};

pub use self::calls::CALLS;

/// The FreeBSD version that guests are told of.
pub(crate) const OS_VERSION: u32 = 1_500_026;

/// The personality.
pub struct CheriBsd;

impl Personality for CheriBsd {
    #[inline]
    fn pointers(&self) -> PointerModel {
        PointerModel::Capabilities
    }

    fn start(&self, loader: Loader, program: &Program, launch: &Launch) -> Result<Start, LoadError> {
        start::load(loader, program, launch)
    }

    #[inline]
    fn call_number(&self, hart: &Hart) -> u64 {
        hart.int(Reg::T0)
    }

    fn call_name(&self, number: u64) -> Option<&'static str> {
        names::NAMES.of(number)
    }

    /// `t0` says whether `a0` is a result or an error number.
    #[inline]
    fn complete(&self, hart: &mut Hart, result: Result<[Capability; 2], Errno>) {
        hart.set_int(Reg::T0, result.is_err().into());
        match result {
            Ok([first, second]) => {
                hart.set_reg(Reg::A0, first);
                hart.set_reg(Reg::A1, second);
            }
            Err(errno) => hart.set_int(Reg::A0, self.error_number(errno).into()),
        }
    }

    fn error_number(&self, errno: Errno) -> u32 {
        errno.freebsd()
    }

    fn signal_number(&self, signal: Signal) -> Option<u32> {
        Some(signal.number())
    }

    fn signal_for(&self, trap: Trap) -> (Signal, u32) {
        signals::trap_signal(trap)
    }

    fn frame_layout(&self) -> FrameLayout {
        frames::LAYOUT
    }

    fn write_signal_info(&self, thread: &mut Thread, to: Capability, info: &SignalInfo) -> Result<(), Errno> {
        frames::write_info(thread, to, info)
    }

    fn save_context(&self, thread: &mut Thread, to: Capability, blocked: SignalSet) -> Result<(), Errno> {
        frames::save_context(thread, to, blocked)
    }
}
