//! Reads a program's source files again, to quote their lines.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

const MOST_BYTES: u64 = 64 << 20;
/// How many characters of a line are quoted.
const MOST_CHARACTERS: usize = 160;
/// A program can name any file, so only what looks like source is read.
const EXTENSIONS: [&str; 13] = ["c", "h", "i", "inc", "inl", "def", "y", "l", "cc", "cpp", "hpp", "s", "S"];

pub(crate) struct SourceFile {
    /// As the compiler was given it.
    pub name: Arc<str>,
    path: PathBuf,
    /// Its size when it was compiled, or 0 if that is not known.
    size: u64,
    contents: OnceLock<Option<Vec<u8>>>,
}

impl SourceFile {
    /// `directory` is where the compiler ran.
    pub fn new(name: Arc<str>, directory: &str, size: u64) -> Self {
        Self { path: PathBuf::from(directory).join(&*name), name, size, contents: OnceLock::new() }
    }

    /// A line, counted from 1, without its indentation and with nothing that could steer a terminal.
    pub fn line(&self, number: u32) -> Option<String> {
        let contents = self.contents.get_or_init(|| self.read()).as_ref()?;
        let line = contents.split(|&byte| byte == b'\n').nth((number as usize).checked_sub(1)?)?;
        let line = String::from_utf8_lossy(line.trim_ascii());
        let harmless = line.chars().map(|character| if character.is_control() { ' ' } else { character });
        (!line.is_empty()).then(|| harmless.take(MOST_CHARACTERS).collect())
    }

    /// A file of another size has changed, and its lines would mislead.
    fn read(&self) -> Option<Vec<u8>> {
        self.path.extension().filter(|extension| EXTENSIONS.iter().any(|known| extension == known))?;
        let file = fs::metadata(&self.path).ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
        (self.size == 0 || self.size == file.len()).then(|| fs::read(&self.path).ok())?
    }
}
