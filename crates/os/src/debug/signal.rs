//! gdb's own numbers for signals.

use gdbstub::common::Signal as GdbSignal;

use crate::{Program, Signal};

/// What gdb calls a signal of `program`. Stock gdb has no `SIGPROT`.
pub(super) fn to_gdb(program: &Program, signal: Signal) -> GdbSignal {
    let number = program.signal_number(signal) as u8;
    match signal {
        Signal::PROT => GdbSignal::SIGSEGV,
        Signal::THR => GdbSignal::SIGLWP,
        Signal::LIBRT => GdbSignal::SIGLIBRT,
        Signal::INFO if u32::from(number) == signal.number() => GdbSignal::SIGINFO,
        Signal::INFO => GdbSignal::SIGPWR,
        // gdb numbers the old signals as BSD does, and names the rest after the guest's numbers.
        _ if signal < Signal::THR => GdbSignal(signal.number() as u8),
        _ => match number {
            32 => GdbSignal::SIG32,
            33..64 => GdbSignal(GdbSignal::SIG33.0 + (number - 33)),
            64..128 => GdbSignal(GdbSignal::SIG64.0 + (number - 64)),
            _ => GdbSignal::UNKNOWN,
        },
    }
}

pub(super) fn from_gdb(program: &Program, wanted: GdbSignal) -> Option<Signal> {
    let mut signals = (1..).map_while(Signal::new).filter(|&signal| program.has_signal(signal));
    signals.find(|&signal| to_gdb(program, signal) == wanted)
}
