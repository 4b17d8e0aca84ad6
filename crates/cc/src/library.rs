//! The C library. Its sources are embedded in this crate, and are unpacked and compiled into a cache on first use.
//!
//! Each build of the compiler has a folder of its own in the cache. Whatever appears there appears whole, by renaming,
//! so any number of processes may share it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use crate::preprocess::{self, Source};
use crate::{CompileOptions, Error, Object, Target, codegen, pipeline};

/// The path and contents of each file under `libc/`.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/library_files.rs"));
/// A hash of the library and of the compiler's own source.
const FINGERPRINT: &str = env!("CAPSWEEP_CC_FINGERPRINT");
const FOLDER_PREFIX: &str = "libc-";
const UNUSED_FOR_LONG: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A folder that holds the unpacked library.
#[derive(Debug)]
pub struct Sysroot {
    pub path: PathBuf,
    /// Keeps a stand-in for an unusable cache alive.
    _temporary: Option<TempDir>,
}

pub fn default_cache_dir() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    variable("CAPSWEEP_CACHE_DIR").or_else(|| Some(user_cache()?.join("capsweep")))
}

impl Sysroot {
    /// Uses `cache` if it can be written, and otherwise a private temporary folder.
    pub fn open(cache: Option<&Path>) -> Result<Sysroot, Error> {
        if let Some(Ok(path)) = cache.map(unpack) {
            return Ok(Sysroot { path, _temporary: None });
        }
        let temporary = TempDir::with_prefix("capsweep-").map_err(Error::file(&std::env::temp_dir()))?;
        Ok(Sysroot {
            path: unpack(temporary.path()).map_err(Error::file(temporary.path()))?,
            _temporary: Some(temporary),
        })
    }

    /// The compiled library, from the cache if it is there and intact.
    pub fn objects(&self, target: Target) -> Result<Vec<Object>, Error> {
        let path =
            self.path.join(if target == Target::default() { "libc.bin".into() } else { format!("libc-{target}.bin") });
        if let Some(objects) = read_cached(&path) {
            return Ok(objects);
        }
        // The lock only saves others from doing the same work, so a file system without locks does no harm.
        let _lock = File::create(self.path.join("lock")).and_then(|file| file.lock().map(|()| file));
        if let Some(objects) = read_cached(&path) {
            return Ok(objects);
        }
        let objects = self.compile(target)?;
        // Nor does a full disk: the next run compiles the library again.
        let _ = write_cached(&path, &objects);
        Ok(objects)
    }

    /// The library as an ELF file, from the cache if it is there and intact, and otherwise from `link`.
    pub fn shared_library(
        &self,
        target: Target,
        link: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<Vec<u8>, Error> {
        let path = self.path.join(format!("libc-{target}.so.bin"));
        read_checked(&path).map_or_else(|| link().inspect(|file| _ = write_checked(&path, file)), Ok)
    }

    fn compile(&self, target: Target) -> Result<Vec<Object>, Error> {
        let defines = vec!["__capsweep_stream_inside".to_owned()];
        let options = CompileOptions { inline: true, target, defines, ..CompileOptions::default() };
        let sources: Vec<&str> = FILES.iter().map(|file| file.0).filter(|name| name.ends_with(".c")).collect();
        let mut objects = pipeline::in_parallel(&sources, |name| {
            // Relative names keep the cache's location out of fault reports.
            let mut command = preprocess::command(Path::new(""), &options);
            command.current_dir(&self.path);
            let source = Source::File(Path::new(name));
            pipeline::compile(&source.name(), preprocess::run(command, &source)?, &options)
        })?;
        // The library is the same wherever it is first used.
        objects.iter_mut().for_each(|object| object.debug = Default::default());
        objects.push(codegen::jump_buffer_functions(options.target));
        Ok(objects)
    }
}

fn unpack(cache: &Path) -> io::Result<PathBuf> {
    let root = std::path::absolute(cache)?.join(format!("{FOLDER_PREFIX}{FINGERPRINT}"));
    let is_intact = |(name, contents): &(&str, &[u8])| {
        fs::metadata(root.join(name)).is_ok_and(|file| file.len() == contents.len() as u64)
    };
    if !root.exists() {
        remove_old_folders(cache);
    }
    for (name, contents) in FILES.iter().filter(|file| !is_intact(file)) {
        write_whole(&root.join(name), contents)?;
    }
    Ok(root)
}

/// Removes what other builds left long ago. One that is still in use will unpack its library again.
fn remove_old_folders(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX)
            && entry.path().join("libc/include/stdio.h").exists();
        let age = entry.metadata().and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
        if is_ours && age > Some(UNUSED_FOR_LONG) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, bytes).to_le_bytes()
}

fn read_checked(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (_, body) = bytes.split_first_chunk().filter(|(stored, body)| **stored == checksum(body))?;
    Some(body.to_vec())
}

fn write_checked(path: &Path, body: &[u8]) -> io::Result<()> {
    write_whole(path, &[&checksum(body), body].concat())
}

fn read_cached(path: &Path) -> Option<Vec<Object>> {
    postcard::from_bytes(&read_checked(path)?).ok()
}

fn write_cached(path: &Path, objects: &[Object]) -> io::Result<()> {
    write_checked(path, &postcard::to_extend(objects, Vec::new()).map_err(io::Error::other)?)
}
