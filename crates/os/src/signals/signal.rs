//! Signal numbers and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};

/// A signal, by CheriBSD's number. A Linux guest's numbers are translated on their way in and out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(u8);

/// What a signal does when the program has not said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DefaultAction {
    Terminate,
    /// Signals that would stop the process have this too, but they cannot be sent to it.
    Ignore,
}

/// Declares the named signals from rows of name, CheriBSD's number, Linux's number, default action and meaning.
macro_rules! signals {
    ($($name:ident = $number:literal, $linux:expr, $default:ident, $meaning:literal;)*) => {
        impl Signal {
            $(#[doc = $meaning] pub const $name: Self = Self($number);)*
        }

        const NAMED: &[Named] = &[$(
            Named { signal: Signal::$name, name: stringify!($name), linux: $linux, default: DefaultAction::$default },
        )*];
    };
}

struct Named {
    signal: Signal,
    name: &'static str,
    linux: Option<u8>,
    default: DefaultAction,
}

signals! {
    HUP = 1, Some(1), Terminate, "The terminal has gone.";
    INT = 2, Some(2), Terminate, "Ctrl-C.";
    QUIT = 3, Some(3), Terminate, "Ctrl-backslash.";
    ILL = 4, Some(4), Terminate, "An illegal instruction.";
    TRAP = 5, Some(5), Terminate, "A breakpoint.";
    ABRT = 6, Some(6), Terminate, "`abort`, or a bad `free`.";
    EMT = 7, Some(16), Terminate, "An emulator trap; Linux's unused `SIGSTKFLT`.";
    FPE = 8, Some(8), Terminate, "An arithmetic error.";
    KILL = 9, Some(9), Terminate, "An end that cannot be caught.";
    BUS = 10, Some(7), Terminate, "A misaligned access.";
    SEGV = 11, Some(11), Terminate, "A page fault.";
    SYS = 12, Some(31), Terminate, "A bad system call.";
    PIPE = 13, Some(13), Terminate, "A write that nobody will read.";
    ALRM = 14, Some(14), Terminate, "A timer has expired.";
    TERM = 15, Some(15), Terminate, "A request to end.";
    URG = 16, Some(23), Ignore, "Urgent data on a socket.";
    STOP = 17, Some(19), Ignore, "A stop that cannot be caught.";
    TSTP = 18, Some(20), Ignore, "Ctrl-Z.";
    CONT = 19, Some(18), Ignore, "The end of a stop.";
    CHLD = 20, Some(17), Ignore, "A child has ended.";
    TTIN = 21, Some(21), Ignore, "A read from the background.";
    TTOU = 22, Some(22), Ignore, "A write from the background.";
    IO = 23, Some(29), Ignore, "A descriptor is ready.";
    XCPU = 24, Some(24), Terminate, "The limit on CPU time has been reached.";
    XFSZ = 25, Some(25), Terminate, "The limit on file size has been reached.";
    VTALRM = 26, Some(26), Terminate, "A timer of user time has expired.";
    PROF = 27, Some(27), Terminate, "A profiling timer has expired.";
    WINCH = 28, Some(28), Ignore, "The window has changed size.";
    INFO = 29, Some(30), Ignore, "A request for status; Linux's `SIGPWR`.";
    USR1 = 30, Some(10), Terminate, "Means what the program likes.";
    USR2 = 31, Some(12), Terminate, "Means what the program likes.";
    THR = 32, None, Terminate, "Belongs to the thread library.";
    LIBRT = 33, None, Terminate, "Belongs to the real-time library.";
    PROT = 34, None, Terminate, "A capability fault.";
}

impl Signal {
    const LAST: u8 = 128;
    const FIRST_REAL_TIME: u8 = 65;
    const LINUX_REAL_TIME: std::ops::RangeInclusive<u8> = 32..=64;

    /// The signal that a CheriBSD guest means by `number`.
    pub fn new(number: u32) -> Option<Self> {
        u8::try_from(number).ok().filter(|number| (1..=Self::LAST).contains(number)).map(Self)
    }

    /// The signal that a Linux guest means by `number`.
    pub fn from_linux(number: u32) -> Option<Self> {
        let number = u8::try_from(number).ok()?;
        if Self::LINUX_REAL_TIME.contains(&number) {
            return Some(Self(number - Self::LINUX_REAL_TIME.start() + Self::FIRST_REAL_TIME));
        }
        NAMED.iter().find(|named| named.linux == Some(number)).map(|named| named.signal)
    }

    /// CheriBSD's number.
    pub const fn number(self) -> u32 {
        self.0 as u32
    }

    /// Linux's number, if Linux has this signal.
    pub fn linux(self) -> Option<u32> {
        let real_time = || Some(self.0.checked_sub(Self::FIRST_REAL_TIME)? + Self::LINUX_REAL_TIME.start());
        let real_time = || real_time().filter(|number| Self::LINUX_REAL_TIME.contains(number));
        self.named().map_or_else(real_time, |named| named.linux).map(u32::from)
    }

    /// Whether each sending is delivered, rather than merged with one that is still pending.
    pub(crate) fn is_real_time(self) -> bool {
        self.0 >= Self::FIRST_REAL_TIME
    }

    /// Whether it stops a process that neither catches nor ignores it.
    pub(crate) fn stops(self) -> bool {
        matches!(self, Self::STOP | Self::TSTP | Self::TTIN | Self::TTOU)
    }

    pub(crate) fn default_action(self) -> DefaultAction {
        self.named().map_or(DefaultAction::Terminate, |named| named.default)
    }

    fn named(self) -> Option<&'static Named> {
        NAMED.get(usize::from(self.0) - 1)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.named() {
            Some(named) => write!(f, "SIG{}", named.name),
            // The two systems start these at different numbers.
            None if self.is_real_time() => write!(f, "SIGRT_{}", self.0 - Self::FIRST_REAL_TIME),
            None => write!(f, "signal {}", self.0),
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of signals, laid out as CheriBSD's `sigset_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SignalSet(pub(crate) u128);

impl SignalSet {
    pub(crate) const EMPTY: Self = Self(0);
    /// Every signal but the two that a program has no say over.
    pub(crate) const CATCHABLE: Self = Self(!(Self::of(Signal::KILL).0 | Self::of(Signal::STOP).0));

    pub(crate) const fn of(signal: Signal) -> Self {
        Self(1 << (signal.0 - 1))
    }

    pub(crate) fn contains(self, signal: Signal) -> bool {
        self & Self::of(signal) != Self::EMPTY
    }

    pub(crate) fn from_linux(bits: u64) -> Self {
        (1..=u64::BITS).filter(|number| bits >> (number - 1) & 1 != 0).filter_map(Signal::from_linux).collect()
    }

    pub(crate) fn to_linux(self) -> u64 {
        let members = (1..=Signal::LAST).map(Signal).filter(|&signal| self.contains(signal));
        members.filter_map(Signal::linux).fold(0, |bits, number| bits | 1 << (number - 1))
    }
}

impl FromIterator<Signal> for SignalSet {
    fn from_iter<I: IntoIterator<Item = Signal>>(signals: I) -> Self {
        signals.into_iter().fold(Self::EMPTY, |set, signal| set | Self::of(signal))
    }
}

impl BitOr for SignalSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for SignalSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for SignalSet {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_linux_number_survives_translation() {
        for number in 1..=64 {
            assert_eq!(Signal::from_linux(number).and_then(Signal::linux), Some(number));
            assert_eq!(SignalSet::from_linux(1 << (number - 1)).to_linux(), 1 << (number - 1));
        }
        assert_eq!((Signal::from_linux(0), Signal::from_linux(65), Signal::PROT.linux()), (None, None, None));
        assert_eq!(Signal::from_linux(17), Some(Signal::CHLD));
    }

    #[test]
    fn names_follow_numbers() {
        assert!(NAMED.iter().zip(1..).all(|(named, number)| named.signal.number() == number));
        assert_eq!(Signal::new(34).unwrap().to_string(), "SIGPROT");
    }
}
