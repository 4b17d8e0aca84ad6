//! Calls between the host and the guest, and the pointers that pass in them.

use std::sync::Arc;

use capsweep_alloc_shim::Request;
use capsweep_os::{Halt, Hoarded, Thread};

use super::{Machine, drive};
use crate::{Capability, Errno, Error, Perms, Stop};

/// A guest pointer that the host holds. Revocation visits it as it visits the guest's own.
#[derive(Clone, Debug)]
pub struct Pointer(Arc<Hoarded>);

impl Pointer {
    /// Its value now, which has no tag if it has been revoked.
    pub fn capability(&self) -> Capability {
        self.0.get()
    }
}

/// An argument for a guest function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// Any integer.
    Int(i64),
    /// A `double`.
    Double(f64),
    /// A pointer.
    Pointer(Pointer),
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            fn from(value: $integer) -> Self {
                Self::Int(value as i64)
            }
        }
    )*};
}
integers!(u8, i32, i64, u64, usize);

impl From<u32> for Value {
    /// The calling convention sign-extends even unsigned 32-bit values.
    fn from(value: u32) -> Self {
        Self::from(value as i32)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Double(value)
    }
}

impl From<&Pointer> for Value {
    fn from(pointer: &Pointer) -> Self {
        Self::Pointer(pointer.clone())
    }
}

/// What a guest function returned. Only the caller knows which of these it meant.
#[derive(Clone, Debug)]
pub struct Returned {
    pointer: Pointer,
    float_bits: u64,
}

impl Returned {
    /// The result as an integer.
    pub fn int(&self) -> i64 {
        self.pointer.capability().address() as i64
    }

    /// The result as a `double`.
    pub fn double(&self) -> f64 {
        f64::from_bits(self.float_bits)
    }

    /// The result as a pointer.
    pub fn pointer(&self) -> Pointer {
        self.pointer.clone()
    }
}

/// A system call that the host is serving. See [`MachineBuilder::syscall`](crate::MachineBuilder::syscall).
pub struct Syscall<'a>(pub(crate) &'a mut Thread);

impl Syscall<'_> {
    /// The `index`th argument, from 0 to 7, as an integer.
    pub fn int(&self, index: u32) -> u64 {
        self.0.argument(index % 8)
    }

    /// The `index`th argument as a capability.
    pub fn capability(&self, index: u32) -> Capability {
        self.0.pointer(index % 8)
    }

    /// Reads `len` bytes through the `index`th argument, or gives `EFAULT` if it does not authorise that.
    pub fn read(&mut self, index: u32, len: usize) -> Result<Vec<u8>, Errno> {
        read_through(self.0, self.0.pointer(index % 8), len)
    }

    /// Writes through the `index`th argument, or gives `EFAULT` if it does not authorise that.
    pub fn write(&mut self, index: u32, bytes: &[u8]) -> Result<(), Errno> {
        self.0.write_bytes(self.capability(index), bytes)
    }
}

/// The buffer grows only as the guest's memory turns out to be there, since the guest may have chosen `len`.
fn read_through(thread: &mut Thread, pointer: Capability, len: usize) -> Result<Vec<u8>, Errno> {
    const STEP: usize = 1 << 16;
    thread.check(pointer, len as u64, Perms::LOAD)?;
    let mut bytes = Vec::new();
    for start in (0..len).step_by(STEP) {
        bytes.resize(len.min(start + STEP), 0);
        thread.read_bytes(pointer.offset_by(start as i64), &mut bytes[start..])?;
    }
    Ok(bytes)
}

impl Machine {
    /// Calls a guest function on a new thread, while the guest's own threads stay where they are. A machine that has
    /// not run yet first runs up to `main`, so that the C library is ready.
    ///
    /// A fault, or any other stop before the function returns, is an [`Error::Stopped`], and abandons the call. After a
    /// fault or a deadlock the machine can be used as before, but what the function had changed or locked stays so.
    pub fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Returned, Error> {
        let address = self.symbol(function)?;
        if self.instructions() == 0 && self.program.symbol("main").is_some() {
            self.run_to("main")?;
        }
        let (mut registers, mut floats) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Value::Int(value) => registers.push(self.keep(Capability::from_int(*value as u64)).0),
                Value::Pointer(pointer) => registers.push(pointer.0.clone()),
                Value::Double(value) => floats.push(*value),
            }
        }
        let (thread, result) = self.block_on(self.process().prepare_call(address, &registers, &floats))??;
        let (halt, took) = drive(&self.system, self.limit(u64::MAX), Some(thread));
        let outcome = match (halt, result()) {
            (Ok(Halt::Returned), Some(outcome)) => outcome.map_err(Stop::Faulted),
            (Err(deadlock), _) if self.process().end().is_none() && !deadlock.out_of_steps => {
                self.system.halt(Halt::Interrupted);
                Err(Stop::Deadlocked(deadlock))
            }
            (halt, _) => return Err(Error::Stopped(self.conclude((halt, took)))),
        };
        self.account(took);
        let (pointer, float_bits) = outcome.map_err(Error::Stopped)?;
        Ok(Returned { pointer: Pointer(Arc::new(pointer)), float_bits })
    }

    /// Keeps a capability where revocation will find it.
    pub fn keep(&self, capability: Capability) -> Pointer {
        Pointer(Arc::new(self.process().hoard().keep(capability)))
    }

    /// Copies `bytes` into a new block of the guest's heap, as if `malloc` had made it. Its bounds are exact up to
    /// 4 KiB, and beyond that padded by less than 0.4%; an empty slice gets one byte.
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<Pointer, Error> {
        if !self.program.uses_shim() {
            return Err(Error::NoHeap);
        }
        self.block_on(async {
            let mut helper = Thread::helper(&self.process()).await;
            let block = helper.allocate(Request::new(bytes.len() as u64)).await.map_err(|_| Error::OutOfMemory)?;
            helper.write_bytes(block, bytes).map_err(|_| Error::OutOfMemory)?;
            Ok(self.keep(block))
        })?
    }

    /// Reads `len` bytes through a pointer, as the guest would.
    pub fn read_through(&self, pointer: &Pointer, len: usize) -> Result<Vec<u8>, Error> {
        self.block_on(async {
            let mut helper = Thread::helper(&self.process()).await;
            read_through(&mut helper, pointer.capability(), len).map_err(|_| Error::BadPointer)
        })?
    }

    /// Frees a block of the guest's heap.
    pub fn free(&mut self, pointer: &Pointer) -> Result<(), Error> {
        self.block_on(async { Thread::helper(&self.process()).await.try_free(pointer.capability()) })??;
        if self.settings.revoke_on_free { self.revoke() } else { Ok(()) }
    }
}
