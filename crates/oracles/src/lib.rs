//! An oracle is another implementation that a test compares capsweep with, such as qemu-user or gcc.

use std::io::Write;

/// Says that a test is skipped for want of `tool`.
///
/// # Panics
/// If `CAPSWEEP_REQUIRE_ORACLES` is set, as it is in `.ci/run`.
#[track_caller]
pub fn skip_without(tool: &str) {
    assert!(std::env::var_os("CAPSWEEP_REQUIRE_ORACLES").is_none(), "{tool} is not installed, and CI may skip no test");
    // The test runner would swallow `eprintln!`.
    let _ = std::io::stderr().write_all(format!("skipped: {tool} is not installed\n").as_bytes());
}
