//! gdb's own numbers for signals.

use capsweep_os::{Personality, Signal};
use gdbstub::common::Signal as GdbSignal;

/// What gdb calls a signal of this personality. Stock gdb has no `SIGPROT`.
pub(crate) fn to_gdb(personality: &dyn Personality, signal: Signal) -> GdbSignal {
    let number = personality.told_number(signal) as u8;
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

pub(crate) fn from_gdb(personality: &dyn Personality, wanted: GdbSignal) -> Option<Signal> {
    let mut signals = (1..).map_while(Signal::new).filter(|&signal| personality.signal_number(signal).is_some());
    signals.find(|&signal| to_gdb(personality, signal) == wanted)
}
