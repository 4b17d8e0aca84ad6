//! Linux as a plain RV64 guest sees it: its call table, layouts, signal frames and start-up stack.

mod calls;
mod files;
mod frames;
mod futex;
mod information;
mod memory;
mod names;
mod signals;
mod sockets;
mod start;
mod threads;

use capsweep_cap::Capability;
use capsweep_elf::Kind;
use capsweep_emu::{Hart, Reg, Trap};
use capsweep_io::Errno;
use capsweep_link::{LoadError, Program};
use capsweep_mmu::FaultKind;
use capsweep_os::{
    FrameLayout, Launch, Loader, Personality, PointerModel, Signal, SignalInfo, SignalSet, Start, Thread,
};

pub use self::calls::CALLS;

/// The personality. Programs for bare metal have it too, though they make no calls.
pub struct Linux;

impl Personality for Linux {
    fn pointers(&self) -> PointerModel {
        PointerModel::Addresses
    }

    fn start(&self, loader: Loader, program: &Program, launch: &Launch) -> Result<Start, LoadError> {
        match program.kind() {
            Kind::BareMetal { tohost } => loader.start_bare(program.executable(), tohost),
            _ => start::load(loader, program.executable(), launch),
        }
    }

    fn call_number(&self, hart: &Hart) -> u64 {
        hart.int(Reg::A7)
    }

    fn call_name(&self, number: u64) -> Option<&'static str> {
        names::NAMES.of(number)
    }

    fn is_optional(&self, number: u64) -> bool {
        matches!(self.call_name(number), Some("set_robust_list" | "rseq" | "clone3" | "riscv_hwprobe"))
    }

    /// An error is the negative of its number.
    fn complete(&self, hart: &mut Hart, result: Result<[Capability; 2], Errno>) {
        let value = match result {
            Ok([value, _]) => value.address(),
            Err(errno) => u64::from(self.error_number(errno)).wrapping_neg(),
        };
        hart.set_int(Reg::A0, value);
    }

    fn error_number(&self, errno: Errno) -> u32 {
        errno.linux()
    }

    fn signal_number(&self, signal: Signal) -> Option<u32> {
        signals::number_of(signal)
    }

    fn signal_for(&self, trap: Trap) -> (Signal, u32) {
        let (signal, code) = capsweep_posix::signals::signal_for(trap);
        // Only a strategy's hardware refuses an access, and Linux has no signal for that.
        let is_refused = matches!(trap, Trap::Memory(fault) if fault.kind == FaultKind::Refused);
        (if is_refused { Signal::PROT } else { signal }, code)
    }

    fn frame_layout(&self) -> FrameLayout {
        frames::LAYOUT
    }

    fn write_signal_info(&self, thread: &mut Thread, to: Capability, info: &SignalInfo) -> Result<(), Errno> {
        thread.write(to, &frames::Siginfo::from(info))
    }

    fn save_context(&self, thread: &mut Thread, to: Capability, blocked: SignalSet) -> Result<(), Errno> {
        let context = frames::Ucontext::of(thread, blocked);
        thread.write(to, &context)
    }
}
