//! `execve`: telling a guest program from a script and from one of the host's programs.

use std::path::Path;

use capsweep_elf::{ElfError, launcher};
use capsweep_io::{Descriptors, Errno, FileKind, Follow, OpenFile, OpenFlags};
use capsweep_os::{ARGUMENT_LIMIT, Place, Pointer, Return, Thread};

use crate::paths::PathName;

/// A script's interpreter may be a script, to this depth, as on Linux.
const MOST_INTERPRETERS: usize = 5;
const MOST_PROGRAM_BYTES: u64 = 2 << 30;
const ANYONE_EXECUTES: u32 = 0o111;

enum Executable {
    /// The bytes of its ELF file.
    Guest(Vec<u8>),
    Host,
    Script {
        interpreter: Vec<u8>,
        argument: Option<Vec<u8>>,
    },
}

pub async fn execve(
    thread: &mut Thread,
    path: PathName,
    arguments: Option<Pointer>,
    environment: Option<Pointer>,
) -> Result<Return, Errno> {
    let mut name = path.text(thread)?;
    let mut room = ARGUMENT_LIMIT as usize;
    let mut arguments = read_strings(thread, arguments, &mut room).await?;
    let environment = read_strings(thread, environment, &mut room).await?;
    // FreeBSD refuses this, and programs go wrong without a name.
    if arguments.is_empty() {
        return Err(Errno::EINVAL);
    }
    for _ in 0..=MOST_INTERPRETERS {
        let path = thread.descriptors().locate(None, &name)?;
        match identify(thread, &path)? {
            Executable::Guest(bytes) => thread.execute(&path, bytes.into(), arguments, environment)?,
            Executable::Host => thread.execute_on_host(&path, &arguments, &environment)?,
            Executable::Script { interpreter, argument } => {
                let script = std::mem::replace(&mut name, interpreter.clone());
                arguments.splice(..1, [Some(interpreter), argument, Some(script)].into_iter().flatten());
                continue;
            }
        }
        return Ok(Return::Untouched);
    }
    Err(Errno::ELOOP)
}

/// Reads an array of strings that ends in a null pointer, and takes their size from `room`.
async fn read_strings(thread: &mut Thread, array: Option<Pointer>, room: &mut usize) -> Result<Vec<Vec<u8>>, Errno> {
    let mut strings = Vec::new();
    let Some(array) = array else { return Ok(strings) };
    let pointer_size = thread.pointers().size() as usize;
    loop {
        let pointer = thread.read_pointer(array.at(thread, strings.len() * pointer_size)).await?;
        if pointer.address() == 0 {
            return Ok(strings);
        }
        *room = room.checked_sub(pointer_size).ok_or(Errno::E2BIG)?;
        let too_long = |errno| if errno == Errno::ENAMETOOLONG { Errno::E2BIG } else { errno };
        let string = thread.read_string(pointer, *room).map_err(too_long)?;
        *room -= string.len();
        strings.push(string);
    }
}

fn identify(thread: &Thread, path: &Path) -> Result<Executable, Errno> {
    if Descriptors::named_by(path).is_none() && thread.files().is_outside(path) {
        return Ok(Executable::Host);
    }
    let stat = thread.descriptors().stat(path, Follow::Yes)?;
    if stat.kind != FileKind::Regular || stat.permissions & ANYONE_EXECUTES == 0 {
        return Err(Errno::EACCES);
    }
    let file = match thread.descriptors().open(path, OpenFlags::READ, 0) {
        // The host can start a program that it may not read.
        Err(Errno::EACCES) => return Ok(Executable::Host),
        file => file?,
    };
    let start = read_part(&file, 0, stat.size.min(launcher::MOST_BYTES as u64))?;
    let offset = match (launcher::strip(&start), start.strip_prefix(b"#!")) {
        (Some(elf), _) => (start.len() - elf.len()) as u64,
        (None, Some(line)) => return script(line),
        (None, None) => match capsweep_elf::check_start(&start) {
            Ok(()) => 0,
            Err(ElfError::Foreign(_)) => return Ok(Executable::Host),
            Err(_) => return Err(Errno::ENOEXEC),
        },
    };
    if stat.size > MOST_PROGRAM_BYTES {
        return Err(Errno::ENOMEM);
    }
    read_part(&file, offset, stat.size - offset).map(Executable::Guest)
}

fn read_part(file: &OpenFile, offset: u64, length: u64) -> Result<Vec<u8>, Errno> {
    let mut bytes = vec![0; length as usize];
    let count = file.read_at(&mut bytes, offset)?;
    bytes.truncate(count);
    Ok(bytes)
}

/// Reads what follows `#!`. All of the line after the interpreter is one argument.
fn script(text: &[u8]) -> Result<Executable, Errno> {
    let line = text.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default().trim_ascii();
    let mut words = line.splitn(2, |byte| b" \t".contains(byte));
    let interpreter = words.next().filter(|word| !word.is_empty()).ok_or(Errno::ENOEXEC)?.to_vec();
    Ok(Executable::Script { interpreter, argument: words.next().map(|rest| rest.trim_ascii().to_vec()) })
}
