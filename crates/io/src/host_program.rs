//! Starting one of the host's programs with a guest's descriptors, and waiting for it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use capsweep_engine::Condition;
use command_fds::{CommandFdExt, FdMapping};
use nix::sys::signal::{Signal, kill};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::device::{Bytes, Writer};
use crate::fs::{FIRST_UMASK, redirected_file};
use crate::host::HostStream;
use crate::{Captured, Descriptors, Errno, Io, OpenFile, Refusal, host_process};

/// What a guest has asked to start.
pub struct HostCommand<'a> {
    /// The program's absolute path, as the guest knows it.
    pub path: &'a Path,
    /// Its own name comes first.
    pub arguments: &'a [Vec<u8>],
    /// As `NAME=value`.
    pub environment: &'a [Vec<u8>],
    /// By the host's numbers.
    pub ignored_signals: &'a [i32],
}

/// A running host program. Dropping it kills the program.
pub struct HostProgram {
    child: Child,
    exit: Arc<Exit>,
    inputs: Vec<SpilledInput>,
}

#[derive(Default)]
struct Exit {
    has_come: AtomicBool,
    condition: Condition,
}

/// Standard input that is only in memory, and the file that stands for it on the host.
struct SpilledInput {
    original: Arc<OpenFile>,
    copy: File,
}

/// What stands in for the embedder's streams, which have no descriptors.
#[derive(Default)]
struct StandIns {
    inputs: Vec<SpilledInput>,
    /// Threads that copy from a pipe to an output.
    relays: Vec<JoinHandle<()>>,
}

impl StandIns {
    fn share(&mut self, file: Arc<OpenFile>, io: &Io) -> Result<Option<OwnedFd>, Errno> {
        if file.downcast::<Bytes>().is_some() {
            let mut copy = redirected_file(&file)?;
            copy.seek(SeekFrom::Start(file.seek(SeekFrom::Current(0))?))?;
            let shared = copy.try_clone()?;
            self.inputs.push(SpilledInput { original: file, copy });
            return Ok(Some(shared.into()));
        }
        if file.downcast::<Captured>().is_some() || file.downcast::<Writer>().is_some() {
            let (reader, writer) = io::pipe()?;
            self.relays.push(thread::Builder::new().spawn(move || relay(reader, &file))?);
            return Ok(Some(writer.into()));
        }
        // A named pipe or a device is opened so that it never waits, which the program does not expect.
        if let Some(stream) = file.downcast::<HostStream<Arc<File>>>() {
            rustix::io::ioctl_fionbio(stream.fd(), file.is_nonblocking())?;
        }
        file.object().share_with_host(io)
    }
}

fn relay(mut from: impl Read, to: &OpenFile) {
    let mut buffer = [0; crate::channel::ATOMIC_WRITE];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write(&buffer[..count]).is_ok()
    {}
}

impl Descriptors {
    /// Starts a host program in this working directory, with the descriptors that `exec` keeps.
    pub fn start_host_program(&self, wanted: &HostCommand<'_>) -> Result<HostProgram, Errno> {
        let files = self.io().files();
        if !self.io().allows_host_programs() {
            let is_outside = files.is_outside(wanted.path);
            files.refusals().note(Refusal::HostProgram(wanted.path.into()), || !is_outside || wanted.path.is_file());
            return Err(if is_outside { Errno::ENOENT } else { Errno::EACCES });
        }
        let mut command = self.command(&files.host_path(wanted.path)?, wanted)?;
        command.current_dir(files.host_path(&self.working_directory())?).env_clear();
        for variable in wanted.environment {
            if let Some(equals) = variable.iter().position(|&byte| byte == b'=') {
                command.env(OsStr::from_bytes(&variable[..equals]), OsStr::from_bytes(&variable[equals + 1..]));
            }
        }
        let StandIns { inputs, relays } = self.pass_on(&mut command)?;
        let program = HostProgram { child: command.spawn()?, exit: Arc::default(), inputs };
        drop(command);

        let (id, exit) = (Pid::from_child(&program.child), program.exit.clone());
        thread::Builder::new().name("capsweep-wait".into()).spawn(move || {
            // The owner reaps it, so that its id is not used again while the owner may still signal it.
            let wait = || waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let _ = rustix::io::retry_on_intr(wait);
            relays.into_iter().for_each(|relay| _ = relay.join());
            exit.has_come.store(true, Ordering::Release);
            exit.condition.notify_all();
        })?;
        Ok(program)
    }

    /// A child gets its file creation mask and its ignored signals from the host process. If the guest's are others,
    /// a shell sets them on the way.
    fn command(&self, path: &Path, wanted: &HostCommand<'_>) -> Result<Command, Errno> {
        let hosts_umask = host_process::umask();
        let is_lowered = self.umask() & FIRST_UMASK != FIRST_UMASK;
        let umask = if is_lowered { self.umask() } else { self.umask() | hosts_umask };
        let mut arguments = wanted.arguments.iter().map(|argument| OsStr::from_bytes(argument));
        let name = arguments.next().unwrap_or_default();
        if umask == hosts_umask && wanted.ignored_signals.is_empty() {
            let mut command = Command::new(path);
            command.arg0(name).args(arguments);
            return Ok(command);
        }
        rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?;
        let traps: String = wanted.ignored_signals.iter().map(|number| format!("trap '' {number}; ")).collect();
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(format!(r#"umask {umask:o}; {traps}exec "$0" "$@""#)).arg(path).args(arguments);
        Ok(command)
    }

    fn pass_on(&self, command: &mut Command) -> Result<StandIns, Errno> {
        let mut stand_ins = StandIns::default();
        let mut others = Vec::new();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        for (number, file) in self.kept_by_exec() {
            let Some(fd) = stand_ins.share(file, self.io())? else { continue };
            match number {
                0 => _ = command.stdin(fd),
                1 => _ = command.stdout(fd),
                2 => _ = command.stderr(fd),
                _ => others.push(FdMapping { parent_fd: fd, child_fd: number }),
            }
        }
        // Without them the host need not copy this process's page tables.
        if !others.is_empty() {
            command.fd_mappings(others).map_err(|_| Errno::EINVAL)?;
        }
        Ok(stand_ins)
    }
}

impl HostProgram {
    /// Sends it the signal that the host numbers `number`.
    pub fn signal(&self, number: i32) {
        // A program that has become another user's may be out of reach, which its sender cannot be told any more.
        let _ = Signal::try_from(number)
            .and_then(|signal| kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal));
    }

    /// Waits until it has ended, and its output has arrived.
    pub async fn ended(&self) {
        self.exit.condition.wait_until(|| self.exit.has_come.load(Ordering::Acquire)).await;
    }

    /// How it [ended](Self::ended).
    pub fn status(mut self) -> io::Result<ExitStatus> {
        for SpilledInput { original, copy } in &mut self.inputs {
            original.seek(SeekFrom::Start(copy.stream_position()?)).map_err(io::Error::other)?;
        }
        self.child.wait()
    }
}

impl Drop for HostProgram {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
