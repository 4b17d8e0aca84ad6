//! Ctrl-C, and the `SIGTERM` and `SIGHUP` that act as it does.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use capsweep::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::say;

/// `timeout` and a closing terminal each signal twice, which is still one request.
const ECHO: Duration = Duration::from_secs(1);
/// A pipe that nobody serves must not keep the command alive for ever. Slurm kills after 30 seconds.
const PATIENCE: Duration = Duration::from_secs(25);

/// Whether the command has been asked to end. While nobody watches, such a request ends it at once.
pub(crate) struct Interruption(Arc<OnceLock<Signal>>);

impl Interruption {
    /// Has the first request call `wind_down` in the place of ending the process. A later one still ends it.
    pub(crate) fn watch(wind_down: impl FnOnce() + Send + 'static) -> Self {
        let received = Arc::new(OnceLock::new());
        let wanted = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| signal != SIGHUP || !is_under_nohup());
        let first = received.clone();
        // The thread sets the handlers, so that there are none if the host refuses it. Without handlers a signal still
        // ends the process, only without its outputs.
        let (listening, is_listening) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            let Ok(mut signals) = Signals::new(wanted) else { return };
            drop(listening);
            let mut signals = signals.forever().filter_map(|number| Signal::new(number.cast_unsigned()));
            let Some(signal) = signals.next() else { return };
            let since = Instant::now();
            first.get_or_init(|| signal);
            let _ = thread::Builder::new().spawn(move || {
                thread::sleep(PATIENCE);
                give_up(signal)
            });
            wind_down();
            if signals.any(|_| since.elapsed() > ECHO) {
                give_up(signal);
            }
        });
        let _ = is_listening.recv();
        Self(received)
    }

    /// The signal that asked. Every system numbers these three alike.
    pub(crate) fn signal(&self) -> Option<Signal> {
        self.0.get().copied()
    }

    /// The status that a shell would show if the signal had killed the command.
    pub(crate) fn status(&self) -> Option<u8> {
        self.signal().map(status_of)
    }
}

fn status_of(signal: Signal) -> u8 {
    capsweep::Stop::Killed(signal).exit_status()
}

fn give_up(signal: Signal) -> ! {
    // Standard error may be the very pipe that is stuck.
    let _ = thread::Builder::new().spawn(move || say(format_args!("ended by {signal} before it could finish writing")));
    thread::sleep(Duration::from_millis(100));
    std::process::exit(status_of(signal).into())
}

/// Whether the process was started with `SIGHUP` ignored.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) != 0)
}
