//! The few lines of text in front of an ELF file by which the host can start it.
//!
//! They make the file a script whose interpreter is `capsweep launch`, which needs no set-up of the host's kernel.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The last line. Its number is the version of this format.
const MARK: &[u8] = b"\n# capsweep executable 1\n";
/// The longest first line that every Linux reads whole.
const LONGEST_INTERPRETER_LINE: usize = 127;

/// How much of a file [`strip`] needs: room for the longest path, with every byte quoted.
pub const MOST_BYTES: usize = 20 << 10;

/// What to put before an ELF file so that starting it runs `command launch FILE ARGUMENTS...`.
pub fn header(command: &Path) -> Vec<u8> {
    let command = command.as_os_str().as_bytes();
    let line = [b"#!", command, b" launch"].concat();
    if line.len() <= LONGEST_INTERPRETER_LINE && !command.iter().any(u8::is_ascii_whitespace) {
        return [&line, MARK].concat();
    }
    // The kernel cannot take this path, but a shell can.
    let quoted = command.split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&br"'\''"[..]);
    [b"#!/bin/sh\nexec '", &quoted[..], br#"' launch "$0" "$@""#, MARK].concat()
}

/// What follows the header, if `file` starts with one.
pub fn strip(file: &[u8]) -> Option<&[u8]> {
    let start = &file[..file.len().min(MOST_BYTES)];
    let mark = start.starts_with(b"#!").then(|| start.windows(MARK.len()).position(|window| window == MARK))??;
    Some(&file[mark + MARK.len()..])
}
