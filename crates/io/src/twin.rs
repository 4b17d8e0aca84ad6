//! Copying a machine's open files, so that nothing that the copy does shows in the original.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;

use capsweep_engine::Engine;

use crate::device::{Bytes, Device, Writer};
use crate::fs::{Directory, FileCopier, RegularFile};
use crate::host::HostStream;
use crate::{Captured, Descriptors, Errno, Fd, GrantError, Io, IoConfig, OpenFile, OpenFlags, Output};

/// Why a machine's files cannot be copied.
#[derive(Debug)]
pub enum TwinError {
    /// The guest's changes to this folder go to the host's own.
    WritableFolder(PathBuf),
    /// This descriptor reads the host's standard input.
    HostInput(Fd),
    /// This descriptor is a pipe, a socket, a queue or one of the host's own.
    Descriptor(Fd),
    /// The guest holds a lock on a file.
    Lock,
    /// The host has failed.
    Host(std::io::Error),
}

impl From<std::io::Error> for TwinError {
    fn from(cause: std::io::Error) -> Self {
        Self::Host(cause)
    }
}

impl From<Errno> for TwinError {
    fn from(cause: Errno) -> Self {
        Self::Host(std::io::Error::other(cause.to_string()))
    }
}

impl From<GrantError> for TwinError {
    fn from(cause: GrantError) -> Self {
        Self::Host(std::io::Error::other(cause))
    }
}

/// The buffers of output that have been copied, each with its copy.
#[derive(Default)]
struct Buffers(Vec<(Captured, Captured)>);

impl Buffers {
    fn twin_of(&mut self, original: &Captured) -> Captured {
        if let Some((_, twin)) = self.0.iter().find(|(copied, _)| copied.is(original)) {
            return twin.clone();
        }
        let twin = original.twin();
        self.0.push((original.clone(), twin.clone()));
        twin
    }
}

impl Descriptors {
    /// The same table, in a copy of the machine's I/O. `config` is the original's, and is changed to capture output in
    /// copies of its buffers. No other process may have a file open.
    pub fn twin(&self, engine: &Engine, config: &mut IoConfig) -> Result<Self, TwinError> {
        let mut buffers = Buffers::default();
        for output in [&mut config.stdout, &mut config.stderr] {
            if let Output::Capture(captured) = output {
                *captured = buffers.twin_of(captured);
            }
        }
        let io = self.io().blank_twin(engine.clone(), config.clone())?;
        let mut files = FileCopier::copy_folders(self.io().files(), io.files())?;
        let mut twins = HashMap::new();
        let table = self.with_files(&io, |fd, file| {
            if let Some(twin) = twins.get(&Arc::as_ptr(file)) {
                return Ok(Arc::clone(twin));
            }
            let twin = twin_of(fd, file, &io, engine, &mut files, &mut buffers)?;
            twin.set_no_sigpipe(file.flags().contains(OpenFlags::NO_SIGPIPE));
            twins.insert(Arc::as_ptr(file), twin.clone());
            Ok::<_, TwinError>(twin)
        })?;
        files.finish();
        Ok(table)
    }
}

fn twin_of(
    fd: Fd,
    file: &OpenFile,
    io: &Io,
    engine: &Engine,
    files: &mut FileCopier<'_>,
    buffers: &mut Buffers,
) -> Result<Arc<OpenFile>, TwinError> {
    let flags = file.flags();
    Ok(if let Some(regular) = file.downcast::<RegularFile>() {
        OpenFile::new(files.reopen(regular, flags)?, flags)
    } else if let Some(directory) = file.downcast::<Directory>() {
        OpenFile::new(directory.twin(io.files()), flags)
    } else if let Some(device) = file.downcast::<Device>() {
        OpenFile::new(device.twin(engine), flags)
    } else if let Some(bytes) = file.downcast::<Bytes>() {
        OpenFile::new(bytes.twin(), flags)
    } else if let Some(captured) = file.downcast::<Captured>() {
        OpenFile::new(buffers.twin_of(captured), flags)
    } else if let Some(Writer(writer)) = file.downcast() {
        OpenFile::new(Writer(writer.clone()), flags)
    } else if let Some(stream) = file.downcast::<HostStream<BorrowedFd<'static>>>() {
        if flags.contains(OpenFlags::READ) {
            return Err(TwinError::HostInput(fd));
        }
        io.inherit(stream.standard_stream(), flags)
    } else {
        return Err(TwinError::Descriptor(fd));
    })
}
