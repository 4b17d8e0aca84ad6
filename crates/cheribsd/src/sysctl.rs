//! CheriBSD's `sysctl`. Every value is read-only.

use std::os::unix::ffi::OsStrExt;

use capsweep_cap::{Capability, ObjectType, Perms};
use capsweep_io::Errno;
use capsweep_link::capability;
use capsweep_mmu::PAGE_SIZE;
use capsweep_os::{ARGUMENT_LIMIT, Place, Pointer, Process, STACK, Thread};
use capsweep_posix::identity::HOST_NAME;

use crate::OS_VERSION;

const NAME_TO_NUMBERS: [u32; 2] = [0, 3];
/// `kern.proc.pathname`. A process's id follows, or -1 for the caller's.
const PATH_OF_PROGRAM: [u32; 3] = [1, 14, 12];
const MOST_NUMBERS: u32 = 24;

const LONGEST_NAME: u64 = 256;
/// The first number of entries that CheriBSD numbers at boot, and that programs find by name.
const DYNAMIC: u32 = 256;

enum Value {
    Int(u32),
    Long(u64),
    Text(&'static str),
    Bytes(Vec<u8>),
    /// As many random bytes as there is room for.
    Random,
    Capability(Capability),
}

type Entry = (&'static str, [u32; 2], fn(&Process) -> Value);

const ENTRIES: &[Entry] = &[
    ("kern.ostype", [1, 1], |_| Value::Text("FreeBSD")),
    ("kern.osrelease", [1, 2], |_| Value::Text("15.0-CURRENT")),
    ("kern.version", [1, 4], |_| Value::Text("capsweep")),
    ("kern.argmax", [1, 8], |_| Value::Int(ARGUMENT_LIMIT as u32)),
    ("kern.hostname", [1, 10], |_| Value::Text(HOST_NAME)),
    ("kern.osreldate", [1, 24], |_| Value::Int(OS_VERSION)),
    ("kern.usrstack", [1, 33], |_| Value::Long(STACK.end)),
    ("kern.arandom", [1, 37], |_| Value::Random),
    ("hw.machine", [6, 1], |_| Value::Text("riscv")),
    ("hw.ncpu", [6, 3], |process| Value::Int(process.system().processors())),
    ("hw.physmem", [6, 5], |process| Value::Long(process.system().memory().limit())),
    ("hw.pagesize", [6, 7], |_| Value::Int(PAGE_SIZE as u32)),
    ("hw.machine_arch", [6, 11], |_| Value::Text("riscv64c")),
    ("kern.smp.cpus", [DYNAMIC, 0], |process| Value::Int(process.system().processors())),
    ("kern.features.cheri_revoke", [DYNAMIC, 1], |process| Value::Int(revokes(process).into())),
    ("vm.cheri_revoke.quarantine_unmapped_reservations", [DYNAMIC, 2], |process| Value::Bytes(vec![revokes(process)])),
    ("vm.capstore_on_alloc", [DYNAMIC, 3], |_| Value::Bytes(vec![0])),
    ("vm.overcommit", [DYNAMIC, 4], |_| Value::Int(0)),
    ("security.cheri.sealcap", [DYNAMIC, 5], |process| Value::Capability(sealing_root(process))),
    ("security.cheri.runtime_revocation_default", [DYNAMIC, 6], |process| Value::Int(revokes(process).into())),
    ("security.cheri.runtime_revocation_every_free_default", [DYNAMIC, 7], |process| {
        Value::Int(process.heap().policy().revoke_on_free.into())
    }),
];

fn revokes(process: &Process) -> u8 {
    process.revoker().profile().runs_epochs.into()
}

/// The lower half of the object types is the program's. It is null on a target that has none.
fn sealing_root(process: &Process) -> Capability {
    if !process.space().target().has_object_types() {
        return Capability::NULL;
    }
    capability(
        process.space().target(),
        &(0..u64::from(ObjectType::MAX.field().next_power_of_two() / 2)),
        Perms::GLOBAL | Perms::SEAL | Perms::UNSEAL,
    )
}

fn entry_named(thread: &mut Thread, name: Pointer, length: u64) -> Result<&'static Entry, Errno> {
    if length > LONGEST_NAME {
        return Err(Errno::ENAMETOOLONG);
    }
    let mut bytes = vec![0; length as usize];
    thread.read_bytes(name, &mut bytes)?;
    ENTRIES.iter().find(|entry| entry.0.as_bytes() == bytes.strip_suffix(b"\0").unwrap_or(&bytes)).ok_or(Errno::ENOENT)
}

pub(crate) async fn by_name(
    thread: &mut Thread,
    name: Pointer,
    length: u64,
    old: Option<Pointer>,
    size: Option<Pointer>,
    new: Pointer,
) -> Result<(), Errno> {
    let entry = entry_named(thread, name, length)?;
    refuse_change(thread, new)?;
    answer(thread, entry.2(thread.process()), old, size)
}

pub(crate) async fn by_numbers(
    thread: &mut Thread,
    name: Pointer,
    count: u32,
    old: Option<Pointer>,
    size: Option<Pointer>,
    new: Pointer,
    new_size: u64,
) -> Result<(), Errno> {
    if count > MOST_NUMBERS {
        return Err(Errno::EINVAL);
    }
    let numbers = (0..count as usize).map(|index| thread.read_u32(name.at(thread, index * size_of::<u32>())));
    let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
    if let Some(&[id]) = numbers.strip_prefix(&PATH_OF_PROGRAM) {
        refuse_change(thread, new)?;
        return answer(thread, path_of_program(thread.process(), id)?, old, size);
    }
    if numbers == NAME_TO_NUMBERS {
        let (_, numbers, _) = entry_named(thread, new, new_size)?;
        return answer(thread, Value::Bytes(numbers.map(u32::to_le_bytes).concat()), old, size);
    }
    let (_, _, value) = ENTRIES.iter().find(|entry| numbers == entry.1).ok_or(Errno::ENOENT)?;
    refuse_change(thread, new)?;
    answer(thread, value(thread.process()), old, size)
}

fn path_of_program(caller: &Process, id: u32) -> Result<Value, Errno> {
    let id = if id as i32 == -1 { caller.id() } else { id };
    let process = caller.system().process(id).ok_or(Errno::ESRCH)?;
    let path = process.program().path().ok_or(Errno::ENOENT)?;
    Ok(Value::Bytes([path.as_os_str().as_bytes(), b"\0"].concat()))
}

fn refuse_change(thread: &Thread, new: Pointer) -> Result<(), Errno> {
    if new.get(thread).address() == 0 { Ok(()) } else { Err(Errno::EPERM) }
}

/// Writes as much of the value as fits, and its size. Without a buffer, only the size.
fn answer(thread: &mut Thread, value: Value, to: Option<Pointer>, size: Option<Pointer>) -> Result<(), Errno> {
    let Some(size) = size else { return Ok(()) };
    let room = thread.read_u64(size)?;
    let mut bytes = match &value {
        Value::Int(number) => number.to_le_bytes().into(),
        Value::Long(number) => number.to_le_bytes().into(),
        Value::Text(text) => [text.as_bytes(), b"\0"].concat(),
        Value::Bytes(bytes) => bytes.clone(),
        Value::Random => vec![0; room.min(256) as usize],
        Value::Capability(_) => vec![0; Capability::BYTES as usize],
    };
    if let Value::Random = value {
        thread.engine().fill_random(&mut bytes);
    }
    let Some(to) = to else { return thread.write_u64(size, bytes.len() as u64) };
    let written = room.min(bytes.len() as u64);
    match value {
        Value::Capability(capability) if written == Capability::BYTES => thread.write_pointer(to, capability)?,
        _ => thread.write_bytes(to, &bytes[..written as usize])?,
    }
    thread.write_u64(size, written)?;
    if written < bytes.len() as u64 { Err(Errno::ENOMEM) } else { Ok(()) }
}
