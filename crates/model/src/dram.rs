//! DRAM's bandwidth, which all cores share.
//!
//! Cores' clocks differ a little, so requests do not arrive in order of time. A queue would make a core wait for
//! what another does later. Here time is cut into windows instead, each with room for so many lines.

const LINES_PER_WINDOW: u64 = 16;
/// Enough to span the lead that one core can have over another.
const WINDOWS: usize = 1 << 12;

#[derive(Clone, Copy, Default)]
struct Window {
    number: u64,
    lines: u64,
}

#[derive(Clone)]
pub(crate) struct Dram {
    /// 0 if the bandwidth has no limit.
    window_cycles: u64,
    windows: Box<[Window]>,
}

impl Dram {
    pub(crate) fn new(line_cycles: u64) -> Self {
        Self { window_cycles: line_cycles * LINES_PER_WINDOW, windows: vec![Window::default(); WINDOWS].into() }
    }

    /// Books the transfer of a line, and gives the cycles from `now` until it can start.
    pub(crate) fn book(&mut self, now: u64) -> u64 {
        let Some(mut number) = now.checked_div(self.window_cycles) else { return 0 };
        loop {
            let window = &mut self.windows[number as usize % WINDOWS];
            if window.number != number {
                *window = Window { number, lines: 0 };
            }
            if window.lines < LINES_PER_WINDOW {
                window.lines += 1;
                return number.saturating_mul(self.window_cycles).saturating_sub(now);
            }
            number = number.wrapping_add(1);
        }
    }
}
