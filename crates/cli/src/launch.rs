//! `capsweep launch PROGRAM ARGS...`, which the host runs when one of `capsweep-cc`'s executables is started.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use capsweep::{Bug, FaultReport, Registry, Signal, Signaller, Stop};
use clap::Parser;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::failure::{self, Failure};
use crate::run::{RunFlags, Session};
use crate::say;

const OPTIONS: &str = "CAPSWEEP_OPTIONS";
/// The signals that one process sends another, and that a program may want to handle.
const PASSED_ON: [i32; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGWINCH];

/// Options for the executables of capsweep-cc, when they are started directly.
#[derive(Parser)]
#[command(name = OPTIONS, no_binary_name = true, args_override_self = true, max_term_width = 120)]
struct Options {
    /// Print what `capsweep run` would: warnings, the backtrace of an abort, and a summary
    #[arg(long, short)]
    verbose: bool,
    /// Undo --verbose
    #[arg(long, short, overrides_with = "verbose")]
    quiet: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub(crate) fn run(program: &Path, arguments: &[OsString], registry: &Registry) -> Result<u8, Failure> {
    let in_options = |complaint: &dyn std::fmt::Display| Failure::Usage(format!("{OPTIONS}: {complaint}"));
    let text = std::env::var_os(OPTIONS).unwrap_or_default();
    let words = shlex::bytes::split(text.as_bytes()).ok_or_else(|| in_options(&"a quotation is not closed"))?;
    let Options { verbose, flags, .. } = match Options::try_parse_from(words.into_iter().map(OsString::from_vec)) {
        Ok(options) => options,
        Err(error) => return failure::from_clap(&error).map_err(|failure| in_options(&failure)),
    };
    // A program aborts on purpose, and has said why if it wanted to.
    let is_worth_telling = move |report: &FaultReport| verbose || report.bug != Bug::Abort;

    let mut session = Session::new(program, arguments, flags, registry, |builder| {
        let builder = builder.unconfined().on_child_fault(move |id, report| {
            if is_worth_telling(report) {
                say(format_args!("child process {id}: {report}"));
            }
        });
        if verbose { builder.on_warning(|warning| say(format_args!("warning: {warning}"))) } else { builder }
    })?;
    pass_signals_on(session.machine.signaller());
    let stop = session.run()?;
    match &stop {
        Stop::Exited(_) => {}
        Stop::Killed(_) if !verbose => {}
        Stop::Faulted(report) if !is_worth_telling(report) => {}
        _ => say(format_args!("{stop}")),
    }
    let status = session.finish(&stop, verbose)?;
    stop.signal().and_then(Signal::host_number).into_iter().for_each(die_of);
    Ok(status)
}

fn pass_signals_on(guest: Signaller) {
    // The thread sets the handlers, so that there are none if the host refuses it.
    let (listening, is_listening) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        let Ok(mut signals) = Signals::new(PASSED_ON) else { return };
        drop(listening);
        signals.forever().filter_map(Signal::from_host).for_each(|signal| guest.send(signal));
    });
    let _ = is_listening.recv();
}

/// Lets the parent see the signal. If that fails, the exit status still names it.
fn die_of(host_signal: i32) {
    // A core would be the emulator's, and as large as its memory.
    if set_dumpable_behavior(DumpableBehavior::NotDumpable).is_ok() {
        let _ = signal_hook::low_level::emulate_default_handler(host_signal);
    }
}
