//! Reading an input that may turn out to be huge or endless.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const MIB: u64 = 1 << 20;
/// Far more than any file of settings or scenarios needs.
const MOST_TEXT: u64 = 16 * MIB;

/// Adds the rest of `file` to `bytes`, unless that makes more than `limit`. A regular file is then refused unread.
pub fn read_at_most(file: &File, limit: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    let too_large = || io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit / MIB));
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    file.take(limit.saturating_add(1)).read_to_end(bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(()) }
}

/// Reads a text file of up to 16 MiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    read_at_most(&File::open(path)?, MOST_TEXT, &mut bytes)?;
    String::from_utf8(bytes).map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))
}
