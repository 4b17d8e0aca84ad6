//! Signal numbers and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};

/// A signal, by CheriBSD's number. Other personalities translate theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(u8);

/// What a signal does when the program has not said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultAction {
    Terminate,
    /// Signals that would stop the process have this too, but they cannot be sent to it.
    Ignore,
}

/// Declares the named signals from rows of name, number, default action and meaning.
macro_rules! signals {
    ($($name:ident = $number:literal, $default:ident, $meaning:literal;)*) => {
        impl Signal {
            $(#[doc = $meaning] pub const $name: Self = Self($number);)*
        }

        const NAMED: &[Named] = &[$(
            Named { signal: Signal::$name, name: stringify!($name), default: DefaultAction::$default },
        )*];
    };
}

struct Named {
    signal: Signal,
    name: &'static str,
    default: DefaultAction,
}

signals! {
    HUP = 1, Terminate, "The terminal has gone.";
    INT = 2, Terminate, "Ctrl-C.";
    QUIT = 3, Terminate, "Ctrl-backslash.";
    ILL = 4, Terminate, "An illegal instruction.";
    TRAP = 5, Terminate, "A breakpoint.";
    ABRT = 6, Terminate, "`abort`, or a bad `free`.";
    EMT = 7, Terminate, "An emulator trap; Linux's unused `SIGSTKFLT`.";
    FPE = 8, Terminate, "An arithmetic error.";
    KILL = 9, Terminate, "An end that cannot be caught.";
    BUS = 10, Terminate, "A misaligned access.";
    SEGV = 11, Terminate, "A page fault.";
    SYS = 12, Terminate, "A bad system call.";
    PIPE = 13, Terminate, "A write that nobody will read.";
    ALRM = 14, Terminate, "A timer has expired.";
    TERM = 15, Terminate, "A request to end.";
    URG = 16, Ignore, "Urgent data on a socket.";
    STOP = 17, Ignore, "A stop that cannot be caught.";
    TSTP = 18, Ignore, "Ctrl-Z.";
    CONT = 19, Ignore, "The end of a stop.";
    CHLD = 20, Ignore, "A child has ended.";
    TTIN = 21, Ignore, "A read from the background.";
    TTOU = 22, Ignore, "A write from the background.";
    IO = 23, Ignore, "A descriptor is ready.";
    XCPU = 24, Terminate, "The limit on CPU time has been reached.";
    XFSZ = 25, Terminate, "The limit on file size has been reached.";
    VTALRM = 26, Terminate, "A timer of user time has expired.";
    PROF = 27, Terminate, "A profiling timer has expired.";
    WINCH = 28, Ignore, "The window has changed size.";
    INFO = 29, Ignore, "A request for status; Linux's `SIGPWR`.";
    USR1 = 30, Terminate, "Means what the program likes.";
    USR2 = 31, Terminate, "Means what the program likes.";
    THR = 32, Terminate, "Belongs to the thread library.";
    LIBRT = 33, Terminate, "Belongs to the real-time library.";
    PROT = 34, Terminate, "A capability fault.";
}

impl Signal {
    const LAST: u8 = 128;
    const FIRST_REAL_TIME: u8 = 65;

    /// The signal that a CheriBSD guest means by `number`.
    pub fn new(number: u32) -> Option<Self> {
        u8::try_from(number).ok().filter(|number| (1..=Self::LAST).contains(number)).map(Self)
    }

    /// The real-time signal that is `index` after the first.
    pub fn real_time(index: u32) -> Option<Self> {
        Self::new(index.checked_add(Self::FIRST_REAL_TIME.into())?)
    }

    /// CheriBSD's number.
    pub const fn number(self) -> u32 {
        self.0 as u32
    }

    /// The host's number, if the host has this signal.
    pub fn host_number(self) -> Option<i32> {
        capsweep_io::host_process::signal_number(&self.to_string())
    }

    /// The signal that the host means by `number`.
    pub fn from_host(number: i32) -> Option<Self> {
        Self::all_named().find(|signal| signal.host_number() == Some(number))
    }

    pub(crate) fn all_named() -> impl Iterator<Item = Self> {
        NAMED.iter().map(|named| named.signal)
    }

    /// Whether a terminal sends it to a whole process group.
    pub(crate) fn comes_from_the_terminal(self) -> bool {
        matches!(self, Self::HUP | Self::INT | Self::QUIT | Self::WINCH)
    }

    /// Whether each sending is delivered, rather than merged with one that is still pending.
    pub(crate) fn is_real_time(self) -> bool {
        self.0 >= Self::FIRST_REAL_TIME
    }

    /// Whether it stops a process that neither catches nor ignores it.
    #[doc(hidden)]
    pub fn stops(self) -> bool {
        matches!(self, Self::STOP | Self::TSTP | Self::TTIN | Self::TTOU)
    }

    pub(crate) fn default_action(self) -> DefaultAction {
        self.named().map_or(DefaultAction::Terminate, |named| named.default)
    }

    fn named(self) -> Option<&'static Named> {
        NAMED.iter().find(|named| named.signal == self)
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

/// A set of signals, with a bit for each from number 1 up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SignalSet(pub u128);

impl SignalSet {
    pub const EMPTY: Self = Self(0);
    /// Every signal but the two that a program has no say over.
    pub const CATCHABLE: Self = Self(!(Self::of(Signal::KILL).0 | Self::of(Signal::STOP).0));

    pub const fn of(signal: Signal) -> Self {
        Self(1 << (signal.0 - 1))
    }

    pub fn contains(self, signal: Signal) -> bool {
        self & Self::of(signal) != Self::EMPTY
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
    fn names_follow_numbers() {
        assert!(NAMED.iter().zip(1..).all(|(named, number)| named.signal.number() == number));
        assert_eq!(Signal::new(34).unwrap().to_string(), "SIGPROT");
    }
}
