//! `capsweep run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use capsweep::{Machine, Program, Registry, Signal, Stop};

use crate::failure::Failure;
use crate::options::SettingFlags;
use crate::trace::TraceFlags;
use crate::{say, summary};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An ELF file, or a C file to compile first
    program: PathBuf,
    /// The guest's arguments; put -- before any that start with a hyphen
    #[arg(value_name = "ARGS")]
    arguments: Vec<OsString>,
    /// How to revoke; see `capsweep strategies` [default: reloaded]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Stop a use-after-free at once, make realloc always move, and keep backtraces of allocations and frees
    #[arg(long)]
    find_bugs: bool,
    /// Write the measurements as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Wait for gdb on this port of 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "PORT")]
    gdb: Option<u16>,
    /// Write the pauses, sweeps and load faults as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Print no summary, and no advice on granting folders or sockets
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    flags: SettingFlags,
    #[command(flatten)]
    trace: TraceFlags,
}

pub(crate) fn run(arguments: Arguments, registry: &Registry) -> Result<u8, Failure> {
    let mut settings = arguments.flags.settings()?;
    settings.strategy = arguments.strategy.or(settings.strategy);
    settings.find_bugs |= arguments.find_bugs;
    // Before the compiler takes its time.
    let profile = registry.configure(&settings)?.profile();

    let program = Program::open(&arguments.program)?;
    program.warnings().iter().for_each(|warning| say(format_args!("{warning}")));
    let working_directory = std::env::current_dir().map_err(|error| Failure::read("the working directory", error))?;
    let builder = Machine::builder(&program);
    let mut machine = arguments
        .trace
        .apply(if arguments.timeline.is_some() { builder.record_timeline() } else { builder })
        .settings(settings)
        .registry(registry)
        .args(&arguments.arguments)
        .inherit_stdio()
        .dir(working_directory)
        .io(|io| io.quiet = arguments.quiet)
        .on_warning(|warning| say(format_args!("warning: {warning}")))
        .build()?;
    let report_file = arguments.report.as_deref().map(|path| create(path, &arguments.program)).transpose()?;
    let timeline_file = arguments.timeline.as_deref().map(|path| create(path, &arguments.program)).transpose()?;

    let debugger = arguments.gdb.map(wait_for_gdb).transpose().map_err(Failure::Debugger)?;
    let stop = run_until_interrupted(&mut machine, debugger).map_err(Failure::Debugger)?;
    let report = machine.report();
    if !matches!(stop, Stop::Exited(_) | Stop::Killed(Signal::PIPE)) {
        say(format_args!("{stop}"));
    }
    if let Some(folder) = machine.kept_files() {
        say(format_args!("the files that the program left in /tmp are kept in {}", folder.display()));
    }
    if !arguments.quiet && stop.fault().is_none() {
        summary::lines(&report, &program, &profile).iter().for_each(|line| say(format_args!("{line}")));
    }
    if let Some((path, file)) = arguments.report.zip(report_file) {
        write_json(file, |out| serde_json::to_writer_pretty(out, &report)).map_err(|e| Failure::write(path, e))?;
    }
    if let Some((path, file)) = arguments.timeline.zip(timeline_file) {
        write_json(file, |out| serde_json::to_writer(out, &machine.timeline())).map_err(|e| Failure::write(path, e))?;
    }
    // A Linux guest has its own numbers for some signals.
    Ok(stop.signal().and(report.exit.signal).map_or(stop.exit_status(), |signal| 128 + signal.min(127) as u8))
}

fn wait_for_gdb(port: u16) -> std::io::Result<TcpStream> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    say(format_args!("waiting for gdb: gdb-multiarch -ex 'target remote {}'", listener.local_addr()?));
    listener.accept().map(|(connection, _)| connection)
}

/// Opens an output before the run, so that a bad path does not cost the run.
fn create(path: &Path, program: &Path) -> Result<File, Failure> {
    refuse_to_overwrite(path, program)?;
    File::create(path).map_err(|error| Failure::write(path, error))
}

pub(crate) fn refuse_to_overwrite(path: &Path, program: &Path) -> Result<(), Failure> {
    if path.canonicalize().is_ok_and(|path| program.canonicalize().is_ok_and(|program| program == path)) {
        return Err(Failure::Usage(format!("{} is the program, and would be overwritten", path.display())));
    }
    Ok(())
}

fn write_json(file: File, write: impl FnOnce(&mut BufWriter<File>) -> serde_json::Result<()>) -> std::io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out)?;
    writeln!(out)?;
    out.flush()
}

fn run_until_interrupted(machine: &mut Machine, debugger: Option<TcpStream>) -> std::io::Result<Stop> {
    let (canceller, mut presses) = (machine.canceller(), 0);
    // If the handler cannot be set, Ctrl-C still ends the process, only without a report.
    let _ = ctrlc::set_handler(move || {
        presses += 1;
        if presses > 2 {
            std::process::exit(Stop::Cancelled.exit_status().into());
        }
        canceller.cancel();
    });
    let stop = match debugger {
        Some(connection) => machine.debug(&connection)?,
        None => machine.run(),
    };
    Ok(if stop == Stop::Cancelled { machine.kill(Signal::INT) } else { stop })
}
