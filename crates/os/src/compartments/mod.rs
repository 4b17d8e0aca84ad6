//! Compartments: separately linked images in one process, which distrust each other and the main program.
//!
//! A compartment is known by an object type that no guest has a key for. The [`switcher`] checks the pair that
//! is sealed with it, and keeps the caller's registers on the thread's trusted stack.

mod image;
mod quota;
mod stack;
mod switcher;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::quota::Quotas;
pub(crate) use self::switcher::TrustedStack;
use crate::syscalls::{Call, Return, calls};
use crate::{Module, Thread};

/// CheriBSD gives user space the keys to the types below these.
const TYPES: Range<u32> = 0x2_0000..0x3_fff0;
const MAY_MAKE_SYSTEM_CALLS: u64 = 0x1;
const LARGEST_IMAGE: u64 = 256 << 20;

pub(crate) const CALLS: &[Call] = calls! {
    0x10200 compartment_create => create,
    0x10201 compartment_destroy => destroy,
    0x10202 compartment_call => switcher::call,
    0x10203 compartment_return => switcher::leave,
};

/// How calls between compartments are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CompartmentSettings {
    /// How many calls a thread's trusted stack holds.
    pub max_depth: u16,
    /// The size of the stack that a thread's callees share. It is rounded up to whole pages.
    pub stack_bytes: u32,
    /// Whether only the used part of that stack is zeroed, and not all of it on each call and return.
    pub high_water_mark: bool,
    /// Whether one instruction clears eight registers. Only the cost model notices.
    pub fast_register_clearing: bool,
}

impl Default for CompartmentSettings {
    fn default() -> Self {
        Self { max_depth: 64, stack_bytes: 256 << 10, high_water_mark: true, fast_register_clearing: true }
    }
}

#[derive(Clone)]
struct Compartment {
    object_type: u32,
    module: Module,
    /// The reservation that holds the image.
    room: Range<u64>,
}

/// A process's compartments.
#[derive(Default)]
pub(crate) struct Compartments {
    /// Lets the heap calls of every other program skip the lock.
    has_had_any: AtomicBool,
    table: Mutex<Table>,
    quotas: Mutex<Quotas>,
}

#[derive(Default)]
struct Table {
    /// Each call in progress holds another reference.
    by_type: FxHashMap<u32, Arc<Compartment>>,
    /// Types are never reused, so a stale pair names nothing.
    types_used: u32,
}

impl Compartments {
    /// Gives a forked child the compartments of `parent`, with no call in progress.
    pub(crate) fn inherit(&self, parent: &Self) {
        let table = parent.table.lock();
        let by_type = table.by_type.iter().map(|(&key, shared)| (key, Arc::new(Compartment::clone(shared)))).collect();
        *self.table.lock() = Table { by_type, types_used: table.types_used };
        *self.quotas.lock() = parent.quotas.lock().clone();
        self.has_had_any.store(parent.has_had_any.load(Acquire), Release);
    }
}

impl Table {
    fn new_type(&mut self) -> Result<u32, Errno> {
        let object_type =
            Some(TYPES.start + self.types_used).filter(|next| TYPES.contains(next)).ok_or(Errno::ENOMEM)?;
        self.types_used += 1;
        Ok(object_type)
    }

    /// The compartment whose sealed pair this is.
    fn find(&self, code: Capability, data: Capability) -> Result<&Arc<Compartment>, Errno> {
        let is_pair = code.is_tagged()
            && data.is_tagged()
            && code.object_type() == data.object_type()
            && code.permits(Perms::EXECUTE)
            && !data.permits(Perms::EXECUTE);
        self.by_type.get(&code.object_type().field()).filter(|_| is_pair).ok_or(Errno::EINVAL)
    }
}

/// Making and destroying compartments takes the authority that system calls take.
fn require_system_calls(thread: &Thread) -> Result<(), Errno> {
    if thread.hart().pcc().permits(Perms::SYSCALL) { Ok(()) } else { Err(Errno::ECAPMODE) }
}

async fn create(thread: &mut Thread) -> Result<Return, Errno> {
    require_system_calls(thread)?;
    let (pair, size, quota, flags) = (thread.pointer(0), thread.argument(2), thread.argument(3), thread.argument(4));
    if flags & !MAY_MAKE_SYSTEM_CALLS != 0 || size > LARGEST_IMAGE {
        return Err(Errno::EINVAL);
    }
    thread.check(pair, 2 * Capability::BYTES, Perms::STORE | Perms::STORE_CAP)?;
    thread.check(thread.pointer(1), size, Perms::LOAD)?;
    let mut file = vec![0; size as usize];
    thread.read_bytes(thread.pointer(1), &mut file)?;

    let process = thread.process.clone();
    let object_type = process.compartments.table.lock().new_type()?;
    let loaded = image::load(&process, file, flags & MAY_MAKE_SYSTEM_CALLS != 0)?;
    let key = Capability::root(process.space().target()).with_address(object_type.into());
    let written = thread
        .write_pointer(pair, loaded.code.sealed_with(key))
        .and_then(|()| thread.write_pointer(pair.offset_by(Capability::BYTES as i64), loaded.data.sealed_with(key)));
    if let Err(error) = written {
        process.mappings.lock().unmap(loaded.room);
        return Err(error);
    }
    let compartment = Compartment { object_type, module: loaded.module, room: loaded.room };
    process.compartments.has_had_any.store(true, Release);
    process.compartments.quotas.lock().open(object_type, quota);
    process.compartments.table.lock().by_type.insert(object_type, Arc::new(compartment));
    Ok(Return::ZERO)
}

async fn destroy(thread: &mut Thread) -> Result<Return, Errno> {
    require_system_calls(thread)?;
    let process = thread.process.clone();
    let mut table = process.compartments.table.lock();
    let compartment = table.find(thread.pointer(0), thread.pointer(1))?;
    if Arc::strong_count(compartment) > 1 {
        return Err(Errno::EBUSY);
    }
    let (object_type, room) = (compartment.object_type, compartment.room.clone());
    table.by_type.remove(&object_type);
    drop(table);

    let blocks = process.compartments.quotas.lock().close(object_type);
    for block in blocks {
        // The main program may be freeing the same block on another thread.
        let _ = thread.free_for_anyone(block);
    }
    process.mappings.lock().unmap(room);
    Ok(Return::ZERO)
}
