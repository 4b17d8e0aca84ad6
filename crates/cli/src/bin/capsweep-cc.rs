//! `capsweep-cc`: `capsweep cc` in one word, with executables that run directly.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// As for `capsweep`.
const CANNOT_RUN: u8 = 125;

fn main() -> ExitCode {
    let complaint = match std::env::current_exe() {
        Ok(own_path) => {
            let capsweep = own_path.with_file_name("capsweep");
            let mut command = Command::new(&capsweep);
            let cause = command.args(["cc", "--launcher"]).arg(&capsweep).args(std::env::args_os().skip(1)).exec();
            format!("cannot run {}, which must be installed beside it: {cause}", capsweep.display())
        }
        Err(cause) => format!("cannot find its own path: {cause}"),
    };
    let _ = writeln!(io::stderr(), "capsweep-cc: {complaint}");
    ExitCode::from(CANNOT_RUN)
}
