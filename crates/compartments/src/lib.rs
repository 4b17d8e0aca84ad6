//! Compartments: separately linked images in one process, which distrust each other and the main program.
//!
//! A compartment is known by a sealed pair that no guest can forge. The switcher checks the pair, and keeps the caller's registers on the thread's trusted stack.

mod image;
mod pair;
mod quota;
mod stack;
mod switcher;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capsweep_cap::{Capability, Perms};
use capsweep_host_calls::{COMPARTMENT_CALL, COMPARTMENT_CREATE, COMPARTMENT_DESTROY, COMPARTMENT_RETURN};
use capsweep_io::Errno;
use capsweep_os::{Attachment, Call, Process, SnapshotError, Thread, calls};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::quota::{Keeper, Quotas};

/// CheriBSD gives user space the keys to the types below these.
const TYPES: Range<u32> = 0x2_0000..0x3_fff0;
const MAY_MAKE_SYSTEM_CALLS: u64 = 0x1;
const LARGEST_IMAGE: u64 = 256 << 20;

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
    /// What a call starts with, in PCC and `cgp`.
    code: Capability,
    data: Capability,
    /// The reservation that holds the image.
    room: Range<u64>,
}

/// A process's compartments.
#[derive(Default)]
pub struct Compartments {
    settings: CompartmentSettings,
    table: Mutex<Table>,
    quotas: Mutex<Quotas>,
    /// How many calls have ended in a fault.
    unwound: AtomicU64,
}

#[derive(Default)]
struct Table {
    /// Each call in progress holds another reference.
    by_type: FxHashMap<u32, Arc<Compartment>>,
    /// Types are never reused, so a stale pair names nothing.
    types_used: u32,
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
        pair::number_of(code, data).and_then(|number| self.by_type.get(&number)).ok_or(Errno::EINVAL)
    }
}

/// Making and destroying compartments takes the authority that system calls take.
fn require_system_calls(thread: &Thread) -> Result<(), Errno> {
    if thread.hart().pcc().permits(Perms::SYSCALL) { Ok(()) } else { Err(Errno::ECAPMODE) }
}

async fn create(
    thread: &mut Thread,
    pair: Capability,
    image: Capability,
    size: u64,
    quota: u64,
    flags: u64,
) -> Result<(), Errno> {
    require_system_calls(thread)?;
    if flags & !MAY_MAKE_SYSTEM_CALLS != 0 || size > LARGEST_IMAGE {
        return Err(Errno::EINVAL);
    }
    thread.check(pair, 2 * Capability::BYTES, Perms::STORE | Perms::STORE_CAP)?;
    thread.check(image, size, Perms::LOAD)?;
    let mut file = vec![0; size as usize];
    thread.read_bytes(image, &mut file)?;

    let process = thread.process().clone();
    let compartments = process.attachment::<Compartments>();
    let object_type = compartments.table.lock().new_type()?;
    let loaded = image::load(&process, file, flags & MAY_MAKE_SYSTEM_CALLS != 0)?;
    if let Err(error) = thread.write_granules(pair, &pair::make(object_type, loaded.code, loaded.data)) {
        process.mappings().unmap(loaded.room);
        return Err(error);
    }
    process.update_link_map(|images| images.add_compartment(loaded.module));
    let compartment = Compartment { object_type, code: loaded.code, data: loaded.data, room: loaded.room };
    process.appoint(&Keeper);
    compartments.quotas.lock().open(object_type, quota);
    compartments.table.lock().by_type.insert(object_type, Arc::new(compartment));
    Ok(())
}

async fn destroy(thread: &mut Thread, code: Capability, data: Capability) -> Result<(), Errno> {
    require_system_calls(thread)?;
    let process = thread.process().clone();
    let compartments = process.attachment::<Compartments>();
    let mut table = compartments.table.lock();
    let compartment = table.find(code, data)?;
    if Arc::strong_count(compartment) > 1 {
        return Err(Errno::EBUSY);
    }
    let object_type = compartment.object_type;
    let room = compartment.room.clone();
    table.by_type.remove(&object_type);
    drop(table);

    let blocks = compartments.quotas.lock().close(object_type);
    for block in blocks {
        // The main program may be freeing the same block on another thread.
        let _ = thread.free_for_anyone(block);
    }
    process.update_link_map(|images| images.remove_compartment(&room));
    process.mappings().unmap(room);
    Ok(())
}

/// The calls that the C library makes.
pub const CALLS: &[Call] = calls! { ():
    COMPARTMENT_CREATE compartment_create(pair, image, size, quota, flags) => create [Confined];
    COMPARTMENT_DESTROY compartment_destroy(code, data) => destroy [Confined];
    COMPARTMENT_CALL compartment_call(code, data) => switcher::call [Confined];
    COMPARTMENT_RETURN compartment_return(value) => switcher::leave [Confined];
};

impl Compartments {
    /// Those of a process that has none yet.
    pub fn new(settings: CompartmentSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The same compartments, with no call in progress.
    fn copy(&self) -> Self {
        let table = self.table.lock();
        let by_type = table.by_type.iter().map(|(&key, shared)| (key, Arc::new(Compartment::clone(shared)))).collect();
        Self {
            settings: self.settings,
            table: Mutex::new(Table { by_type, types_used: table.types_used }),
            quotas: Mutex::new(self.quotas.lock().clone()),
            unwound: self.unwound.load(Relaxed).into(),
        }
    }
}

impl Attachment for Compartments {
    fn fork(&self) -> Option<Arc<dyn Attachment>> {
        Some(Arc::new(self.copy()))
    }

    fn pass_to_twin(&self, twin: &Arc<Process>) -> Result<(), SnapshotError> {
        twin.attach(self.copy());
        Ok(())
    }
}
