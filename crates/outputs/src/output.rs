//! Writing one output.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;
use crate::place::Place;

const ALL_READ: u32 = 0o444;
const ALL_WRITE: u32 = 0o222;
const ALL_EXECUTE: u32 = 0o111;
/// How far the read bits of a mode are from its execute bits.
const READ_TO_EXECUTE: u32 = 2;

/// An output that [`Files`](crate::Files) has accepted. Dropping it leaves the old file as it was.
#[derive(Debug)]
#[must_use = "nothing is written until `write` is called"]
pub struct Output {
    name: PathBuf,
    place: Place,
    is_executable: bool,
}

impl Output {
    pub(crate) fn checked(name: &Path, place: Place) -> Result<Self, Error> {
        if let Place::File { path, .. } = &place {
            check_writable(path).map_err(Error::writing(name))?;
        }
        Ok(Self { name: name.into(), place, is_executable: false })
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.name
    }

    /// Whether this is a device, a pipe or an open descriptor. Writing one may wait for its reader.
    pub fn is_stream(&self) -> bool {
        !matches!(self.place, Place::File { .. })
    }

    /// Lets whoever may read the file execute it.
    pub fn executable(self) -> Self {
        Self { is_executable: true, ..self }
    }

    /// Makes `contents` the whole of the output.
    pub fn write(self, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        self.write_with(|out| out.write_all(contents.as_ref()))
    }

    /// Makes what `fill` writes the whole of the output. If it fails, a regular file stays as it was.
    pub fn write_with(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let written = match &self.place {
            Place::File { path, .. } => self.replace(path, fill),
            Place::Standard(stream) => {
                io::stdout().flush().and_then(|()| stream.duplicate()).and_then(|file| buffered(&file, fill))
            }
            Place::Stream => File::options().append(true).open(&self.name).and_then(|file| buffered(&file, fill)),
        };
        written.map_err(Error::writing(&self.name))
    }

    fn replace(&self, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let draft = draft_beside(path)?;
        let file = draft.as_file();
        let model = fs::metadata(path).or_else(|_| file.metadata())?;
        // Only root may give a file away, and only a member may give it to a group.
        let _ = std::os::unix::fs::fchown(file, None, Some(model.gid()));
        let _ = std::os::unix::fs::fchown(file, Some(model.uid()), None);
        let execute = if self.is_executable { (model.mode() & ALL_READ) >> READ_TO_EXECUTE } else { 0 };
        let mode = model.mode() & (ALL_READ | ALL_WRITE | ALL_EXECUTE) | execute;
        file.set_permissions(Permissions::from_mode(mode))?;

        buffered(file, fill)?;
        // A network file system may report a full disk only now.
        file.sync_data()?;
        let Err(refusal) = draft.persist(path) else { return Ok(()) };
        let (_, kept) = refusal.file.keep()?;
        Err(io::Error::new(refusal.error.kind(), format!("{}; its contents are in {}", refusal.error, kept.display())))
    }
}

fn check_writable(path: &Path) -> io::Result<()> {
    // Renaming would replace a file that its owner has made read-only. A program that is running may be replaced.
    if let Err(error) = File::options().write(true).open(path)
        && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ExecutableFileBusy)
    {
        return Err(error);
    }
    draft_beside(path).map(drop)
}

/// A new file on the same file system as `path`, with the permissions that the umask allows.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let create = |draft: &Path| File::options().write(true).create_new(true).open(draft);
    tempfile::Builder::new().prefix(".capsweep-").make_in(folder, create)
}

fn buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.flush()
}
