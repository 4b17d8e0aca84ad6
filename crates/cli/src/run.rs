//! `capsweep run`.

use std::ffi::OsString;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;

use capsweep::{Machine, Program, Registry, Signal, Stop};
use capsweep_outputs::{Files, Output};

use crate::failure::Failure;
use crate::interruption::Interruption;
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

    let program = Program::open_for(&arguments.program, settings.target.unwrap_or_default())?;
    program.warnings().iter().for_each(|warning| say(format_args!("{warning}")));
    let mut files = Files::default();
    program.sources().iter().chain(&arguments.flags.config).try_for_each(|path| files.input(path))?;
    // An argument that names a file is most likely the guest's input.
    arguments.arguments.iter().try_for_each(|argument| files.input(argument))?;
    let report_file = arguments.report.as_ref().map(|path| files.output(path)).transpose()?;
    let timeline_file = arguments.timeline.as_ref().map(|path| files.output(path)).transpose()?;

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
    // One output that cannot be written must not cost the other.
    let report_written = write_json(report_file, |out| serde_json::to_writer_pretty(out, &report));
    let timeline_written = write_json(timeline_file, |out| serde_json::to_writer(out, &machine.timeline()));
    report_written.and(timeline_written)?;
    Ok(machine.exit_status().unwrap_or(stop.exit_status()))
}

fn wait_for_gdb(port: u16) -> std::io::Result<TcpStream> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    say(format_args!("waiting for gdb: gdb-multiarch -ex 'target remote {}'", listener.local_addr()?));
    listener.accept().map(|(connection, _)| connection)
}

fn write_json(
    output: Option<Output>,
    write: impl FnOnce(&mut dyn Write) -> serde_json::Result<()>,
) -> Result<(), capsweep_outputs::Error> {
    let Some(output) = output else { return Ok(()) };
    output.write_with(|out| {
        write(out)?;
        writeln!(out)
    })
}

fn run_until_interrupted(machine: &mut Machine, debugger: Option<TcpStream>) -> std::io::Result<Stop> {
    let canceller = machine.canceller();
    let interruption = Interruption::watch(move || canceller.cancel());
    let stop = match debugger {
        Some(connection) => machine.debug(&connection)?,
        None => machine.run(),
    };
    Ok(if stop == Stop::Cancelled { machine.kill(interruption.signal().unwrap_or(Signal::INT)) } else { stop })
}
