//! Checked copies to and from the guest. They fail with `EFAULT`.

use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use capsweep_mmu::{Addr, FaultKind, MemoryFault, Mmu, PAGE_SIZE};
use zerocopy::{Immutable, IntoBytes};

use crate::pointers::Layout;
use crate::runtime::arguments::{Place, Pointer, argument_register};
use crate::runtime::thread::Thread;

impl Thread {
    /// The `index`th argument, as an integer.
    #[inline]
    pub fn argument(&self, index: u32) -> u64 {
        self.hart().int(argument_register(index))
    }

    /// The `index`th argument, with the authority that it has as a pointer.
    #[inline]
    pub fn pointer(&self, index: u32) -> Capability {
        self.pointers().as_pointer(self.hart().reg(argument_register(index)))
    }

    /// Checks that `pointer` authorises `len` bytes with `perms`, and gives their address.
    pub fn check(&self, pointer: impl Place, len: u64, perms: Perms) -> Result<Addr, Errno> {
        let pointer = pointer.get(self);
        let usable = pointer.is_tagged() && !pointer.is_sealed() && pointer.permits(perms);
        let authorised = len == 0 || usable && pointer.covers(pointer.address(), len);
        if authorised && (perms.is_empty() || !self.is_barred(pointer.address(), len)) {
            Ok(Addr(pointer.address()))
        } else {
            Err(self.refuse_buffer(pointer, len, perms))
        }
    }

    #[inline]
    fn is_barred(&self, address: u64, len: u64) -> bool {
        self.hart().shadow().is_some_and(|shadow| shadow.barrier(address, len).is_some())
    }

    /// Tells the journal of a write. What was noted of the pointers that lay there no longer holds.
    #[inline]
    fn note_write(&self, start: Addr, len: u64) {
        self.process.space().note_written(start, len);
        self.hart().shadow().inspect(|shadow| shadow.forget_notes(start.0..start.0.saturating_add(len)));
    }

    /// Makes one short access as the hart would.
    fn attempt<T>(&mut self, mut access: impl FnMut(&mut Mmu) -> Result<T, MemoryFault>) -> Result<T, MemoryFault> {
        let mmu = self.hart_mut().mmu_mut();
        mmu.enter();
        let result = access(mmu);
        mmu.leave();
        let result = match result {
            Err(fault) if fault.kind == FaultKind::Trigger => self.pass_trigger(fault, access),
            result => result,
        };
        self.hart_mut().mmu_mut().take_late_fault().map_or(result, Err)
    }

    /// Makes an access that loads no capability, mending page faults.
    pub fn access<T>(&mut self, mut access: impl FnMut(&mut Mmu) -> Result<T, MemoryFault>) -> Result<T, Errno> {
        loop {
            match self.attempt(&mut access) {
                Ok(value) => return Ok(value),
                Err(fault) => self.mend_page(fault).map_err(|_| Errno::EFAULT)?,
            }
        }
    }

    /// Makes an access that may meet the load barrier. The thread counts as running throughout.
    pub async fn access_capabilities<T>(
        &mut self,
        mut access: impl FnMut(&mut Mmu) -> Result<T, MemoryFault>,
    ) -> Result<T, Errno> {
        loop {
            let fault = match self.attempt(&mut access) {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            self.mend(fault).await.map_err(|_| Errno::EFAULT)?;
            self.engine().yield_point().await;
        }
    }

    /// Fills `buffer` from the guest.
    pub fn read_bytes(&mut self, pointer: impl Place, buffer: &mut [u8]) -> Result<(), Errno> {
        let pointer = pointer.get(self);
        let mut pieces = self.check(pointer, buffer.len() as u64, Perms::LOAD)?.pieces(buffer.len());
        let read =
            pieces.try_for_each(|(at, part)| self.access(|mmu| mmu.read(at, &mut buffer[part.clone()], pointer)));
        read.map_err(|_| self.refuse_buffer(pointer, buffer.len() as u64, Perms::LOAD))
    }

    /// Writes `bytes` to the guest, which clears the tags over them.
    pub fn write_bytes(&mut self, pointer: impl Place, bytes: &[u8]) -> Result<(), Errno> {
        let pointer = pointer.get(self);
        let len = bytes.len() as u64;
        let start = self.check(pointer, len, Perms::STORE)?;
        self.note_write(start, len);
        let mut pieces = start.pieces(bytes.len());
        let written = pieces.try_for_each(|(at, part)| self.access(|mmu| mmu.write(at, &bytes[part.clone()], pointer)));
        written.map_err(|_| self.refuse_buffer(pointer, len, Perms::STORE))
    }

    pub fn read<T: Layout>(&mut self, from: impl Place) -> Result<T, Errno> {
        let mut value = T::new_zeroed();
        self.read_bytes(from, value.as_mut_bytes()).map(|()| value)
    }

    pub fn write<T: IntoBytes + Immutable + ?Sized>(&mut self, to: impl Place, value: &T) -> Result<(), Errno> {
        self.write_bytes(to, value.as_bytes())
    }

    /// Writes a result that the guest need not have given a place for.
    pub fn write_if_asked<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        to: Option<Pointer>,
        value: &T,
    ) -> Result<(), Errno> {
        to.map_or(Ok(()), |to| self.write(to, value))
    }

    pub fn read_u32(&mut self, pointer: impl Place) -> Result<u32, Errno> {
        self.read(pointer)
    }

    pub fn read_u64(&mut self, pointer: impl Place) -> Result<u64, Errno> {
        self.read(pointer)
    }

    pub fn write_u32(&mut self, pointer: impl Place, value: u32) -> Result<(), Errno> {
        self.write_bytes(pointer, &value.to_le_bytes())
    }

    pub fn write_u64(&mut self, pointer: impl Place, value: u64) -> Result<(), Errno> {
        self.write_bytes(pointer, &value.to_le_bytes())
    }

    /// Atomically replaces a word with `change` of it, unless that gives `None`. Returns the old value.
    pub fn update_u32(&mut self, pointer: impl Place, change: impl Fn(u32) -> Option<u32>) -> Result<u32, Errno> {
        let pointer = pointer.get(self);
        let addr = self.check(pointer, 4, Perms::LOAD | Perms::STORE)?;
        self.process.space().note_written(addr, 4);
        self.access(|mmu| mmu.update(addr, pointer, &change))
    }

    /// Reads a C string, without its NUL. One of `limit` bytes or more is `ENAMETOOLONG`.
    pub fn read_string(&mut self, pointer: impl Place, limit: usize) -> Result<Vec<u8>, Errno> {
        let pointer = pointer.get(self);
        let mut string = Vec::new();
        while string.len() < limit {
            let start = string.len();
            let at = pointer.offset_by(string.len() as i64);
            // Nothing past the NUL may fault, so stop at each page's end and at the bounds.
            let in_bounds = at.top().saturating_sub(at.address().into()).clamp(1, 256) as u64;
            let in_page = in_bounds.min(PAGE_SIZE - at.address() % PAGE_SIZE);
            let len = (1..=in_page).rfind(|&len| !self.is_barred(at.address(), len)).unwrap_or(1) as usize;
            string.resize(start + len.min(limit - start), 0);
            self.read_bytes(at, &mut string[start..])?;
            if let Some(nul) = string[start..].iter().position(|&byte| byte == 0) {
                string.truncate(start + nul);
                return Ok(string);
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// Loads one of the guest's pointers, through the load barrier.
    pub async fn read_pointer(&mut self, pointer: impl Place) -> Result<Capability, Errno> {
        let pointer = pointer.get(self);
        if !self.pointers().has_capabilities() {
            return self.read_u64(pointer).map(|address| Capability::root(pointer.target()).with_address(address));
        }
        let addr = self.check(pointer, Capability::BYTES, Perms::LOAD)?;
        if !pointer.permits(Perms::LOAD_CAP) {
            return self.access(|mmu| mmu.load_untagged(addr, pointer));
        }
        let loaded = self.access_capabilities(|mmu| mmu.load_cap::<true>(addr, || pointer)).await;
        Ok(loaded.map_err(|_| self.refuse_buffer(pointer, Capability::BYTES, Perms::LOAD))?.loaded_through(pointer))
    }

    /// Stores one of the guest's pointers, with its tag.
    pub fn write_pointer(&mut self, pointer: impl Place, value: Capability) -> Result<(), Errno> {
        let pointer = pointer.get(self);
        if !self.pointers().has_capabilities() {
            return self.write_u64(pointer, value.address());
        }
        let mut perms = Perms::STORE;
        perms.set(Perms::STORE_CAP, value.is_tagged());
        perms.set(Perms::STORE_LOCAL, value.is_tagged() && !value.permits(Perms::GLOBAL));
        let addr = self.check(pointer, Capability::BYTES, perms)?;
        self.note_write(addr, Capability::BYTES);
        let stored = self.access(|mmu| mmu.store_cap::<true>(addr, value, || pointer));
        stored.map_err(|_| self.refuse_buffer(pointer, Capability::BYTES, perms))
    }
}

impl Thread {
    /// Reads a structure of a pure-capability guest. Plain data arrives as the address and metadata of untagged values.
    pub async fn read_granules<const N: usize>(&mut self, from: Capability) -> Result<[Capability; N], Errno> {
        let mut granules = [Capability::NULL; N];
        for (granule, offset) in granules.iter_mut().zip(offsets()) {
            *granule = self.read_pointer(from.offset_by(offset)).await?;
        }
        Ok(granules)
    }

    /// Writes a structure of a pure-capability guest.
    pub fn write_granules(&mut self, to: Capability, granules: &[Capability]) -> Result<(), Errno> {
        granules
            .iter()
            .zip(offsets())
            .try_for_each(|(&granule, offset)| self.write_pointer(to.offset_by(offset), granule))
    }
}

fn offsets() -> impl Iterator<Item = i64> {
    (0..).step_by(Capability::BYTES as usize)
}
