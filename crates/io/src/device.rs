//! The devices that every guest has, and standard streams that stay inside the host process.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, LazyLock, PoisonError};

use capsweep_engine::Engine;
use parking_lot::Mutex;

use crate::{Direction, Errno, FileKind, Io, Object, Ready, Stat};

pub(crate) enum Device {
    Null,
    Zero,
    Full,
    Random(Engine),
}

impl Device {
    pub fn twin(&self, engine: &Engine) -> Self {
        match self {
            Self::Null => Self::Null,
            Self::Zero => Self::Zero,
            Self::Full => Self::Full,
            Self::Random(_) => Self::Random(engine.clone()),
        }
    }

    pub fn named(path: &Path, engine: &Engine) -> Option<Self> {
        Some(match path.to_str()? {
            "/dev/null" => Self::Null,
            "/dev/zero" => Self::Zero,
            "/dev/full" => Self::Full,
            "/dev/random" | "/dev/urandom" => Self::Random(engine.clone()),
            _ => return None,
        })
    }
}

impl Object for Device {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Device))
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        match self {
            Self::Null => return Ok(0),
            Self::Zero | Self::Full => buffer.fill(0),
            Self::Random(engine) => engine.fill_random(buffer),
        }
        Ok(buffer.len())
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        if matches!(self, Self::Full) { Err(Errno::ENOSPC) } else { Ok(data.len()) }
    }

    fn read_at(&self, buffer: &mut [u8], _offset: u64) -> Result<usize, Errno> {
        self.read(buffer)
    }

    fn write_at(&self, data: &[u8], _offset: u64) -> Result<usize, Errno> {
        self.write(data)
    }

    fn share_with_host(&self, _: &Io) -> Result<Option<OwnedFd>, Errno> {
        let path = match self {
            Self::Null => "/dev/null",
            Self::Zero => "/dev/zero",
            Self::Full => "/dev/full",
            Self::Random(_) => "/dev/urandom",
        };
        Ok(Some(File::options().read(true).write(true).open(path)?.into()))
    }

    fn seek(&self, _to: SeekFrom) -> Result<u64, Errno> {
        Ok(0)
    }
}

/// Standard input from memory. It behaves as a file that the shell has redirected.
pub(crate) struct Bytes(LazyLock<Contents, Box<dyn FnOnce() -> Contents + Send>>);

type Contents = Mutex<Cursor<Arc<[u8]>>>;

impl Bytes {
    /// The same bytes, at the same position.
    pub fn twin(&self) -> Self {
        let cursor = self.0.lock().clone();
        Self(LazyLock::new(Box::new(|| Mutex::new(cursor))))
    }

    pub fn new(supply: impl FnOnce() -> Arc<[u8]> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| Mutex::new(Cursor::new(supply())))))
    }
}

impl Object for Bytes {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat { size: self.0.lock().get_ref().len() as u64, ..Stat::anonymous(FileKind::Regular) })
    }

    fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        Ok(self.0.lock().read(buffer)?)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
        let mut cursor = self.0.lock().clone();
        cursor.set_position(offset);
        Ok(cursor.read(buffer)?)
    }

    fn seek(&self, to: SeekFrom) -> Result<u64, Errno> {
        Ok(self.0.lock().seek(to)?)
    }

    fn poll(&self, _direction: Direction) -> Option<Ready> {
        let cursor = self.0.lock();
        Some(Ready { amount: (cursor.get_ref().len() as u64).saturating_sub(cursor.position()), ended: false })
    }
}

/// Output to the embedder's writer.
pub(crate) struct Writer(pub Arc<std::sync::Mutex<dyn Write + Send>>);

impl Object for Writer {
    fn stat(&self) -> Result<Stat, Errno> {
        Ok(Stat::anonymous(FileKind::Pipe))
    }

    fn write(&self, data: &[u8]) -> Result<usize, Errno> {
        let mut writer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        writer.write_all(data)?;
        writer.flush()?;
        Ok(data.len())
    }
}
