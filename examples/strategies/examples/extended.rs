//! The whole `capsweep` command, with the example strategies.

fn main() -> std::process::ExitCode {
    capsweep_cli::main(&capsweep_example_strategies::registry())
}
