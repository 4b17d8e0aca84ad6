//! A host terminal's modes, as each kernel reports them.

use rustix::termios::{ControlModes, InputModes, LocalModes, OutputModes, SpecialCodeIndex, Termios};

/// A flag as the host, Linux and FreeBSD number it.
type Flag<T> = (T, u32, u32);

const INPUT: &[Flag<InputModes>] = &[
    (InputModes::IGNBRK, 0x1, 0x1),
    (InputModes::BRKINT, 0x2, 0x2),
    (InputModes::IGNPAR, 0x4, 0x4),
    (InputModes::PARMRK, 0x8, 0x8),
    (InputModes::INPCK, 0x10, 0x10),
    (InputModes::ISTRIP, 0x20, 0x20),
    (InputModes::INLCR, 0x40, 0x40),
    (InputModes::IGNCR, 0x80, 0x80),
    (InputModes::ICRNL, 0x100, 0x100),
    (InputModes::IXON, 0x400, 0x200),
    (InputModes::IXANY, 0x800, 0x800),
    (InputModes::IXOFF, 0x1000, 0x400),
    (InputModes::IMAXBEL, 0x2000, 0x2000),
    (InputModes::IUTF8, 0x4000, 0x4000),
];

const OUTPUT: &[Flag<OutputModes>] = &[
    (OutputModes::OPOST, 0x1, 0x1),
    (OutputModes::ONLCR, 0x4, 0x2),
    (OutputModes::OCRNL, 0x8, 0x10),
    (OutputModes::ONOCR, 0x10, 0x20),
    (OutputModes::ONLRET, 0x20, 0x40),
    (OutputModes::TAB3, 0x1800, 0x4),
];

/// `CS8` is `CS6` and `CS7` together.
const CONTROL: &[Flag<ControlModes>] = &[
    (ControlModes::CS6, 0x10, 0x100),
    (ControlModes::CS7, 0x20, 0x200),
    (ControlModes::CSTOPB, 0x40, 0x400),
    (ControlModes::CREAD, 0x80, 0x800),
    (ControlModes::PARENB, 0x100, 0x1000),
    (ControlModes::PARODD, 0x200, 0x2000),
    (ControlModes::HUPCL, 0x400, 0x4000),
    (ControlModes::CLOCAL, 0x800, 0x8000),
    (ControlModes::CRTSCTS, 0x8000_0000, 0x3_0000),
];

const LOCAL: &[Flag<LocalModes>] = &[
    (LocalModes::ISIG, 0x1, 0x80),
    (LocalModes::ICANON, 0x2, 0x100),
    (LocalModes::ECHO, 0x8, 0x8),
    (LocalModes::ECHOE, 0x10, 0x2),
    (LocalModes::ECHOK, 0x20, 0x4),
    (LocalModes::ECHONL, 0x40, 0x10),
    (LocalModes::NOFLSH, 0x80, 0x8000_0000),
    (LocalModes::TOSTOP, 0x100, 0x40_0000),
    (LocalModes::ECHOCTL, 0x200, 0x40),
    (LocalModes::ECHOPRT, 0x400, 0x20),
    (LocalModes::ECHOKE, 0x800, 0x1),
    (LocalModes::FLUSHO, 0x1000, 0x80_0000),
    (LocalModes::PENDIN, 0x4000, 0x2000_0000),
    (LocalModes::IEXTEN, 0x8000, 0x400),
    (LocalModes::EXTPROC, 0x1_0000, 0x800),
];

/// Each special character, with its place in Linux's `c_cc` and in FreeBSD's.
const CHARACTERS: &[(SpecialCodeIndex, usize, usize)] = &[
    (SpecialCodeIndex::VINTR, 0, 8),
    (SpecialCodeIndex::VQUIT, 1, 9),
    (SpecialCodeIndex::VERASE, 2, 3),
    (SpecialCodeIndex::VKILL, 3, 5),
    (SpecialCodeIndex::VEOF, 4, 0),
    (SpecialCodeIndex::VTIME, 5, 17),
    (SpecialCodeIndex::VMIN, 6, 16),
    (SpecialCodeIndex::VSTART, 8, 12),
    (SpecialCodeIndex::VSTOP, 9, 13),
    (SpecialCodeIndex::VSUSP, 10, 10),
    (SpecialCodeIndex::VEOL, 11, 1),
    (SpecialCodeIndex::VREPRINT, 12, 6),
    (SpecialCodeIndex::VDISCARD, 13, 15),
    (SpecialCodeIndex::VWERASE, 14, 4),
    (SpecialCodeIndex::VLNEXT, 15, 14),
    (SpecialCodeIndex::VEOL2, 16, 2),
];

/// Linux keeps the speed in the control flags: as its place in this list, or from `LINUX_FAST` up after `SLOW_SPEEDS`.
const SPEEDS: [u32; 31] = [
    0, 50, 75, 110, 134, 150, 200, 300, 600, 1200, 1800, 2400, 4800, 9600, 19_200, 38_400, 57_600, 115_200, 230_400,
    460_800, 500_000, 576_000, 921_600, 1_000_000, 1_152_000, 1_500_000, 2_000_000, 2_500_000, 3_000_000, 3_500_000,
    4_000_000,
];
const SLOW_SPEEDS: u32 = 16;
const LINUX_OTHER_SPEED: u32 = 0x1000;
const LINUX_FAST: u32 = 0x1001;
const FREEBSD_DISABLED: u8 = 0xff;

/// What `tcgetattr` tells of a terminal.
#[derive(Clone, Debug)]
pub struct TerminalModes(pub(crate) Termios);

impl TerminalModes {
    /// The `struct termios` of Linux's `TCGETS`.
    pub fn linux(&self) -> Vec<u8> {
        let speed = match (0..).zip(SPEEDS).find(|&(_, speed)| speed == self.0.output_speed()) {
            Some((place, _)) if place < SLOW_SPEEDS => place,
            Some((place, _)) => LINUX_FAST + (place - SLOW_SPEEDS),
            None => LINUX_OTHER_SPEED,
        };
        let [input, output, control, local] = self.flags(|linux, _| linux);
        let flags = [input, output, control | speed, local].map(u32::to_le_bytes);
        let mut characters = [0; 19];
        for &(code, place, _) in CHARACTERS {
            characters[place] = self.0.special_codes[code];
        }
        let line_discipline = 0;
        [flags.as_flattened(), &[line_discipline], &characters].concat()
    }

    /// The `struct termios` of FreeBSD's `TIOCGETA`.
    pub fn freebsd(&self) -> Vec<u8> {
        let flags = self.flags(|_, freebsd| freebsd).map(u32::to_le_bytes);
        let mut characters = [FREEBSD_DISABLED; 20];
        for &(code, _, place) in CHARACTERS {
            let is_count = code == SpecialCodeIndex::VMIN || code == SpecialCodeIndex::VTIME;
            if is_count || self.0.special_codes[code] != 0 {
                characters[place] = self.0.special_codes[code];
            }
        }
        let speeds = [self.0.input_speed(), self.0.output_speed()].map(u32::to_le_bytes);
        [flags.as_flattened(), &characters, speeds.as_flattened()].concat()
    }

    /// The input, output, control and local flags, in the numbers that `choose` picks.
    fn flags(&self, choose: fn(u32, u32) -> u32) -> [u32; 4] {
        [
            translate(self.0.input_modes, INPUT, choose),
            translate(self.0.output_modes, OUTPUT, choose),
            translate(self.0.control_modes, CONTROL, choose),
            translate(self.0.local_modes, LOCAL, choose),
        ]
    }
}

fn translate<T: bitflags::Flags + Copy>(modes: T, table: &[Flag<T>], choose: fn(u32, u32) -> u32) -> u32 {
    let set = table.iter().filter(|(flag, ..)| modes.contains(*flag));
    set.fold(0, |word, &(_, linux, freebsd)| word | choose(linux, freebsd))
}
