//! Keeping finished runs, so that an interrupted grid can resume.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use capsweep::{Access, AccessLog, Report};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Ending, Error, Stdin};

const SCHEMA: u32 = 1;

/// The SHA-256 hash of some byte strings, in hexadecimal. Their boundaries count.
pub(crate) fn hash(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    format!("{:x}", hasher.finalize())
}

pub(crate) fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// What a run gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub ending: Ending,
    pub report: Report,
}

/// What a run took from the host.
pub(crate) struct Sources<'a> {
    pub files: AccessLog,
    pub stdin: Option<&'a [u8]>,
    pub start: SystemTime,
}

/// A host path that a run looked at, with a hash of what it found there.
#[derive(Serialize, Deserialize)]
struct Input {
    path: PathBuf,
    /// How many levels of folders below it count.
    depth: u32,
    state: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    schema: u32,
    inputs: Vec<Input>,
    /// The hash of standard input, if the run looked at it.
    stdin: Option<String>,
    run: Finished,
}

/// Describes what is at `path`, and raises `newest` to the time at which that last changed.
fn state(path: &Path, depth: u32, newest: &mut SystemTime) -> io::Result<String> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok("absent".into());
        }
        metadata => metadata?,
    };
    if metadata.is_dir() && depth == 0 {
        return Ok("folder".into());
    }
    *newest = metadata.modified()?.max(*newest);
    if metadata.is_symlink() {
        Ok(format!("link {:?}", fs::read_link(path)?))
    } else if metadata.is_file() {
        Ok(format!("file {:?} {}", metadata.permissions(), hash_file(path)?))
    } else if metadata.is_dir() {
        let describe = |entry: fs::DirEntry| {
            let below = if depth > 1 { state(&entry.path(), depth - 1, newest)? } else { String::new() };
            Ok(format!("{:?} {below}", entry.file_name()))
        };
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        Ok(hash(entries.into_iter().map(describe).collect::<io::Result<Vec<_>>>()?))
    } else {
        Err(io::Error::other("a pipe or device may give something else next time"))
    }
}

/// A folder of finished runs, each in a file named by the hash of what decided it. Processes may share one.
#[derive(Clone, Debug)]
pub struct Store(PathBuf);

impl Store {
    /// Opens the store in `folder`, creating it if need be.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        let folder = folder.into();
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        Ok(Self(folder))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.0.join(format!("{key}.json"))
    }

    /// The run kept under `key`, unless it is damaged or something that it looked at has changed.
    pub(crate) fn get(&self, key: &str, stdin: &Stdin) -> Option<Finished> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.path(key)).ok()?).ok()?;
        let mut newest = SystemTime::UNIX_EPOCH;
        let is_unchanged =
            |input: &Input| state(&input.path, input.depth, &mut newest).is_ok_and(|now| now == input.state);
        let is_fresh = entry.inputs.iter().all(is_unchanged)
            && entry.stdin.is_none_or(|then| stdin.bytes().is_ok_and(|now| then == hash([now])));
        (entry.schema == SCHEMA && is_fresh).then_some(entry.run)
    }

    /// Keeps a run, unless we cannot tell what its input files held when it began.
    pub(crate) fn put(
        &self,
        key: &str,
        run: &Finished,
        Sources { files, stdin, start }: &Sources<'_>,
    ) -> Result<(), Error> {
        let mut newest = SystemTime::UNIX_EPOCH;
        let input = |(path, access): (PathBuf, Access)| {
            let depth = match access {
                Access::Name => 0,
                Access::Listing => 1,
                Access::Tree => u32::MAX,
            };
            Some(Input { state: state(&path, depth, &mut newest).ok()?, path, depth })
        };
        let inputs: Option<Vec<_>> = files.paths().into_iter().map(input).collect();
        let stdin = stdin.map(|bytes| hash([bytes]));
        let entry =
            inputs.filter(|_| newest < *start).map(|inputs| Entry { schema: SCHEMA, inputs, stdin, run: run.clone() });
        let Some(Ok(text)) = entry.map(|entry| serde_json::to_vec(&entry)) else { return Ok(()) };

        // Renamed into place, so that an interruption leaves no half-written entry.
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(&text)?;
            file.persist(self.path(key))?;
            Ok(())
        };
        write().map_err(Error::writing(&self.0))
    }
}
