//! Looking at a machine between runs, and changing it. It is all of the first process.

use std::fmt;

use capsweep_emu::Hart;
use capsweep_mmu::Addr;
use capsweep_os::Thread;

use super::{Machine, drive};
use crate::{Capability, Error, Registers, Stop};

/// A guest thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub(super) u32);

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Machine {
    /// The guest's first thread.
    pub fn main_thread(&self) -> ThreadId {
        ThreadId(self.process().id())
    }

    /// The guest's threads, oldest first. There are none once it has ended.
    pub fn threads(&self) -> Vec<ThreadId> {
        let Ok(mut world) = self.block_on(self.process().stop()) else { return Vec::new() };
        world.harts().map(|(id, _)| id).filter(|&id| id < Thread::FIRST_HELPER).map(ThreadId).collect()
    }

    fn with_hart<T>(&self, thread: ThreadId, visit: impl FnOnce(&mut Hart) -> T) -> Result<T, Error> {
        self.block_on(self.process().stop())?.hart(thread.0).map(visit).ok_or(Error::NoSuchThread(thread))
    }

    /// A thread's registers.
    pub fn registers(&self, thread: ThreadId) -> Result<Registers, Error> {
        self.with_hart(thread, |hart| hart.registers())
    }

    /// Changes a thread's registers. Revocation cannot see a [`Capability`] that the host holds, so do not put one
    /// back that was read before the guest last ran: keep it as a [`Pointer`](crate::Pointer).
    pub fn update_registers(&mut self, thread: ThreadId, change: impl FnOnce(&mut Registers)) -> Result<(), Error> {
        self.with_hart(thread, |hart| {
            let mut registers = hart.registers();
            change(&mut registers);
            hart.set_registers(&registers);
        })
    }

    /// The address of a function or a variable, in the executable or in a library that is loaded.
    pub fn symbol(&self, name: &str) -> Result<u64, Error> {
        self.process()
            .link_map()
            .symbol(name)
            .map(|(_, address)| address)
            .ok_or_else(|| Error::NoSuchSymbol(name.into()))
    }

    /// Reads guest memory, whatever its protection. This still works once the guest has ended.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Error> {
        Ok(self.process().space().read(Addr(address), buffer)?)
    }

    /// Writes guest memory, whatever its protection, and clears the tags over it.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.process().space().write(Addr(address), bytes)?)
    }

    /// Reads a capability with its tag, as it lies in memory: a sweep that is under way may not have reached it.
    pub fn read_capability(&self, address: u64) -> Result<Capability, Error> {
        Ok(self.process().space().read_cap(Addr(address))?)
    }

    /// Writes a capability with its tag. See the warning at [`update_registers`](Self::update_registers).
    pub fn write_capability(&mut self, address: u64, capability: Capability) -> Result<(), Error> {
        Ok(self.process().space().write_cap(Addr(address), capability)?)
    }

    /// Runs a whole epoch, after which all that has been freed so far is revoked. The guest does not run meanwhile.
    pub fn revoke(&mut self) -> Result<(), Error> {
        self.block_on(self.process().revoke_now())
    }

    /// Runs until one of the present threads is about to enter `function`. Any other stop is an [`Error::Stopped`].
    pub fn run_to(&mut self, function: &str) -> Result<ThreadId, Error> {
        let address = self.symbol(function)?;
        // A thread that is there already must leave first.
        if let Some(Stop::Breakpoint(thread)) = self.last_stop {
            let stretch = drive(&self.system, self.limit(1), Some(thread.0));
            self.conclude(stretch);
        }
        self.block_on(self.process().stop())?.harts().for_each(|(_, hart)| hart.add_breakpoint(address));
        let stop = self.run();
        if let Ok(mut world) = self.block_on(self.process().stop()) {
            world.harts().for_each(|(_, hart)| _ = hart.remove_breakpoint(address));
        }
        if let Stop::Breakpoint(thread) = stop { Ok(thread) } else { Err(Error::Stopped(stop)) }
    }
}
