//! `capsweep run`, and what it shares with a program that is started directly.

use std::ffi::OsString;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use capsweep::revoke::Profile;
use capsweep::{Machine, MachineBuilder, Program, Registry, Signal, Stop};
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
    /// Print no summary, and no advice on what to grant
    #[arg(long, short)]
    quiet: bool,
    /// Let the guest start the host's programs, which nothing confines
    #[arg(long)]
    host_programs: bool,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub(crate) struct RunFlags {
    /// How to revoke; see `capsweep strategies` [default: reloaded]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Stop uses after free or return and every overflow, trace lost tags, and list leaks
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
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    trace: TraceFlags,
}

pub(crate) fn run(arguments: Arguments, registry: &Registry) -> Result<u8, Failure> {
    let working_directory = std::env::current_dir().map_err(|error| Failure::read("the working directory", error))?;
    let mut session = Session::new(&arguments.program, &arguments.arguments, arguments.flags, registry, |builder| {
        builder
            .inherit_stdio()
            .dir(working_directory)
            .io(|io| (io.quiet, io.host_programs) = (arguments.quiet, arguments.host_programs))
            .on_warning(|warning| say(format_args!("warning: {warning}")))
    })?;

    let canceller = session.machine.canceller();
    let interruption = Interruption::watch(move || canceller.cancel());
    let stop = match session.run()? {
        Stop::Cancelled => session.machine.kill(interruption.signal().unwrap_or(Signal::INT)),
        stop => stop,
    };
    if !matches!(stop, Stop::Exited(_) | Stop::Killed(Signal::PIPE)) {
        say(format_args!("{stop}"));
    }
    if let Some(folder) = session.machine.kept_files() {
        say(format_args!("the files that the program left in /tmp are kept in {}", folder.display()));
    }
    session.finish(&stop, !arguments.quiet)
}

/// A machine, with its debugger and the outputs that its run is to leave.
pub(crate) struct Session {
    pub(crate) machine: Machine,
    profile: Profile,
    debugger: Option<TcpStream>,
    report_file: Option<Output>,
    timeline_file: Option<Output>,
}

impl Session {
    /// `grant` says what the guest may reach, and who is told of warnings.
    pub(crate) fn new(
        program: &Path,
        arguments: &[OsString],
        flags: RunFlags,
        registry: &Registry,
        grant: impl FnOnce(MachineBuilder) -> MachineBuilder,
    ) -> Result<Self, Failure> {
        let mut settings = flags.settings.settings()?;
        settings.strategy = flags.strategy.or(settings.strategy);
        settings.find_bugs |= flags.find_bugs;
        // Before the compiler takes its time.
        registry.configure(&settings)?;

        let open = if flags.gdb.is_some() { Program::open_to_debug } else { Program::open_under };
        let program = open(program, &settings)?;
        settings.target = settings.target.or(Some(program.target()));
        settings.find_bugs |= program.expects_bug_checks() && settings.strategy.is_none();
        let profile = registry.configure(&settings)?.profile();
        program.warnings().iter().for_each(|warning| say(format_args!("{warning}")));
        let mut files = Files::default();
        program.sources().iter().chain(&flags.settings.config).try_for_each(|path| files.input(path))?;
        // An argument that names a file is most likely the guest's input.
        arguments.iter().try_for_each(|argument| files.input(argument))?;
        let report_file = flags.report.as_ref().map(|path| files.output(path)).transpose()?;
        let timeline_file = flags.timeline.as_ref().map(|path| files.output(path)).transpose()?;

        let builder = Machine::builder(&program);
        let builder = flags.trace.apply(if flags.timeline.is_some() { builder.record_timeline() } else { builder });
        let machine = grant(builder.settings(settings).registry(registry).args(arguments)).build()?;
        let debugger = flags.gdb.map(wait_for_gdb).transpose().map_err(Failure::Debugger)?;
        Ok(Self { machine, profile, debugger, report_file, timeline_file })
    }

    pub(crate) fn run(&mut self) -> Result<Stop, Failure> {
        match self.debugger.take() {
            Some(connection) => self.machine.debug(&connection).map_err(Failure::Debugger),
            None => Ok(self.machine.run()),
        }
    }

    /// Writes the outputs, and gives the status to exit with.
    pub(crate) fn finish(self, stop: &Stop, summarises: bool) -> Result<u8, Failure> {
        let Self { machine, profile, report_file, timeline_file, .. } = self;
        let report = machine.report();
        summary::leaks(&machine.leaks()).iter().for_each(|line| say(format_args!("{line}")));
        if summarises && stop.fault().is_none() {
            summary::lines(&report, machine.program(), &profile).iter().for_each(|line| say(format_args!("{line}")));
        }
        // One output that cannot be written must not cost the other.
        let report_written = write_json(report_file, |out| serde_json::to_writer_pretty(out, &report));
        let timeline_written = write_json(timeline_file, |out| serde_json::to_writer(out, &machine.timeline()));
        report_written.and(timeline_written)?;
        Ok(machine.exit_status().unwrap_or(stop.exit_status()))
    }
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
