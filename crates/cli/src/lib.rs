//! The `capsweep` command line. A crate with a strategy of its own can offer all of it:
//!
//! ```no_run
//! # use capsweep::strategies::Reloaded as MyStrategy;
//! fn main() -> std::process::ExitCode {
//!     capsweep_cli::main(&capsweep::Registry::default().with::<MyStrategy>())
//! }
//! ```

mod compare;
mod failure;
mod fuzz;
mod inspect;
mod interruption;
mod launch;
mod options;
mod run;
mod search;
mod strategies;
mod summary;
mod trace;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use capsweep::Registry;
use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Failure;

/// The exit status when capsweep itself cannot do what it was asked.
const CANNOT_RUN: u8 = 125;

/// Runs RV64 CHERI programs, and revokes their dangling pointers with a strategy of your choice.
#[derive(Parser)]
#[command(name = "capsweep", version, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the length of the process")]
enum Command {
    /// Run an ELF file or a C file
    Run(run::Arguments),
    /// Compile and link C, with the flags of cc
    #[command(disable_help_flag = true)]
    Cc {
        /// Flags and files; `capsweep cc --help` lists the flags
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Hold a strategy to its promises, in random scenarios; or run a program under hostile schedules
    Fuzz(fuzz::Arguments),
    /// Hold a strategy to its promises, under every schedule of some small scenarios
    Verify(verify::Arguments),
    /// Run a program under each strategy, and show the overheads
    Compare(compare::Arguments),
    /// Join the shards of a comparison
    Merge(compare::MergeArguments),
    /// Show what each strategy promises, needs and costs
    Strategies,
    /// List the instructions of a program
    Disasm(inspect::DisasmArguments),
    /// Decode a capability from its two words
    Cap(inspect::CapArguments),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Acts on the process's arguments, with the strategies of `registry`, and gives the status to exit with.
pub fn main(registry: &Registry) -> ExitCode {
    trace::start_logging();
    let words: Vec<_> = std::env::args_os().collect();
    let outcome = match &words[..] {
        // Every word after the program's name is the program's own, even `--`.
        [_, command, program, arguments @ ..] if command == "launch" => {
            launch::run(program.as_ref(), arguments, registry)
        }
        _ => match Arguments::try_parse_from(words) {
            Ok(arguments) => dispatch(arguments.command, registry),
            Err(error) => failure::from_clap(&error),
        },
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        match failure {
            // Editors look for `file:line:` at the start of a line.
            Failure::Library(capsweep::Error::Compile(error)) if error.is_located() => {
                _ = writeln!(std::io::stderr(), "{error}")
            }
            _ => say(format_args!("{failure}")),
        }
        CANNOT_RUN
    }))
}

fn dispatch(command: Command, registry: &Registry) -> Result<u8, Failure> {
    match command {
        Command::Run(arguments) => run::run(arguments, registry),
        Command::Cc { arguments } => {
            Ok(capsweep::cc::driver::run(&arguments).map(|()| 0).map_err(capsweep::Error::from)?)
        }
        Command::Fuzz(arguments) => fuzz::run(&arguments, registry),
        Command::Verify(arguments) => verify::run(&arguments, registry),
        Command::Compare(arguments) => compare::compare(arguments, registry),
        Command::Merge(arguments) => compare::merge(&arguments),
        Command::Strategies => print(strategies::describe(registry)),
        Command::Disasm(arguments) => inspect::disasm(arguments),
        Command::Cap(arguments) => inspect::cap(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "capsweep", &mut script);
            print(script)
        }
    }
}

/// Writes a command's whole result to standard output. A reader that has had enough is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<u8, Failure> {
    match std::io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Failure::write("standard output", error)),
        _ => Ok(0),
    }
}

/// Says something in capsweep's own name, on standard error. Nobody can be told if that fails.
fn say(words: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("capsweep: {words}\n").as_bytes());
}
