//! Sandboxed files, pipes and sockets for capsweep guests.
//!
//! An [`Io`] is what one machine can reach, and each of its processes has a table of [`Descriptors`]. Nothing here
//! knows of guest memory or of an ABI, and no operation waits: one that would fails with [`Errno::EAGAIN`], and the
//! caller then awaits a [`Watch`]. That leaves the OS free to let the world stop in between.
//!
//! ```
//! use capsweep_engine::Engine;
//! use capsweep_io::{Descriptors, Errno, Io, IoConfig, OpenFlags, pipe};
//!
//! let io = Io::new(Engine::threads(), IoConfig::default())?;
//! let descriptors = Descriptors::new(&io);
//!
//! let (reader, writer) = pipe();
//! writer.write(b"hello")?;
//! assert_eq!(reader.read(&mut [0; 16])?, 5);
//! assert_eq!(reader.read(&mut [0; 16]), Err(Errno::EAGAIN));
//!
//! // No folder was granted.
//! let path = descriptors.locate(None, b"/etc/passwd")?;
//! assert_eq!(io.files().open(&path, OpenFlags::READ, 0).err(), Some(Errno::ENOENT));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod channel;
mod config;
mod descriptors;
mod device;
mod errno;
mod fs;
mod host;
pub mod host_process;
mod host_program;
mod kqueue;
mod machine;
mod net;
mod object;
mod open_file;
mod terminal;
mod twin;
mod watch;

pub use channel::{pipe, two_way_pipe};
pub use config::{Captured, Input, IoConfig, Output};
pub use descriptors::{Descriptor, Descriptors, Fd};
pub use errno::Errno;
pub use fs::{
    Access, AccessLog, Backing, Entry, FileSystem, Follow, Follower, GrantError, HostFile, Lock, LockOwner,
    LockRequest, LockRules, LockStyle, Refusal, TimeChange,
};
pub use host_program::{HostCommand, HostProgram};
pub use kqueue::{Event, Filter, Kqueue, Source, Trigger};
pub use machine::Io;
pub use net::{Address, Domain, Socket, SocketKind, Switches, socket_pair};
pub use object::{Direction, FileKind, Object, Ready, Stat};
pub use open_file::{OpenFile, OpenFlags};
pub use terminal::TerminalModes;
pub use twin::TwinError;
pub use watch::Watch;
