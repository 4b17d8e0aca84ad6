//! The tracing options of `capsweep run`.

use std::io::Write;
use std::ops::Range;

use capsweep::{MachineBuilder, TraceFilter};

#[derive(clap::Args)]
#[command(next_help_heading = "Tracing")]
pub(crate) struct TraceFlags {
    /// Print each instruction and its effects to standard error
    #[arg(long)]
    trace: bool,
    /// Print each system call, with its arguments and result, to standard error
    #[arg(long)]
    strace: bool,
    /// Trace only these functions, without what they call
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    trace_function: Vec<String>,
    /// Trace only these instructions, counting each thread's from 0: 1000..2000, 1000.. or ..2000
    #[arg(long, value_name = "FROM..TO", value_parser = range)]
    trace_range: Option<Range<u64>>,
}

impl TraceFlags {
    pub(crate) fn apply(self, builder: MachineBuilder) -> MachineBuilder {
        let builder = if self.strace { builder.trace_calls(print_line) } else { builder };
        let mut filter = TraceFilter::default();
        (filter.functions, filter.instructions) = (self.trace_function, self.trace_range);
        if !self.trace && filter == TraceFilter::default() {
            return builder;
        }
        builder.trace(filter, print_line)
    }
}

/// Unbuffered, so that lines keep their place among the guest's own output.
fn print_line(line: &str) {
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Prints the spans and events that `RUST_LOG` asks for.
pub(crate) fn start_logging() {
    use tracing_subscriber::prelude::*;

    let Some(wanted) = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.is_empty()) else { return };
    match wanted.parse::<tracing_subscriber::filter::Targets>() {
        Ok(targets) => {
            let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(std::io::stderr);
            // A program that embeds the command may have a subscriber of its own.
            _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
        }
        Err(error) => crate::say(format_args!("warning: RUST_LOG is ignored: {error}")),
    }
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    const EXPECTED: &str = "expected a range of instruction counts, such as 1000..2000";
    let bound = |digits: &str, default| match digits {
        "" => Ok(default),
        _ => digits.replace('_', "").parse().map_err(|_| EXPECTED),
    };
    let (from, to) = text.split_once("..").ok_or(EXPECTED)?;
    Some(bound(from, 0)?..bound(to, u64::MAX)?).filter(|range| !range.is_empty()).ok_or("the range is empty")
}
