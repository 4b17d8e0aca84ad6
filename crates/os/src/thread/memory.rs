//! A system call's arguments, and checked copies to and from the guest. They fail with `EFAULT`.

use capsweep_cap::{Capability, Perms};
use capsweep_emu::isa::Reg;
use capsweep_io::Errno;
use capsweep_mmu::{Addr, MemoryFault, Mmu, PAGE_SIZE};

use super::Thread;

impl Thread {
    /// The `index`th argument, as an integer.
    #[inline]
    pub fn argument(&self, index: u32) -> u64 {
        self.hart().int(Reg::new(10 + index))
    }

    /// The `index`th argument, as a pointer. A plain RV64 guest's pointers get unlimited authority.
    #[inline]
    pub fn pointer(&self, index: u32) -> Capability {
        self.as_pointer(self.hart().reg(Reg::new(10 + index)))
    }

    pub(crate) fn as_pointer(&self, value: Capability) -> Capability {
        if self.process.is_pure_capability() {
            value
        } else {
            Capability::root(value.target()).with_address(value.address())
        }
    }

    /// The size of a pointer in the guest's memory.
    pub(crate) fn pointer_size(&self) -> u64 {
        if self.process.is_pure_capability() { Capability::BYTES } else { 8 }
    }

    /// Checks that `pointer` authorises `len` bytes with `perms`, and gives their address.
    pub fn check(&self, pointer: Capability, len: u64, perms: Perms) -> Result<Addr, Errno> {
        let usable = pointer.is_tagged() && !pointer.is_sealed() && pointer.permits(perms);
        let authorised = len == 0 || usable && pointer.covers(pointer.address(), len);
        if authorised { Ok(Addr(pointer.address())) } else { Err(Errno::EFAULT) }
    }

    /// Makes one short access as the hart would.
    fn attempt<T>(&mut self, access: impl FnOnce(&mut Mmu) -> Result<T, MemoryFault>) -> Result<T, MemoryFault> {
        let mmu = self.hart_mut().mmu_mut();
        mmu.enter();
        let result = access(mmu);
        mmu.leave();
        mmu.take_late_fault().map_or(result, Err)
    }

    /// Makes an access that loads no capability, mending page faults.
    pub(crate) fn access<T>(&mut self, mut access: impl FnMut(&mut Mmu) -> Result<T, MemoryFault>) -> Result<T, Errno> {
        loop {
            match self.attempt(&mut access) {
                Ok(value) => return Ok(value),
                Err(fault) => self.mend_page(fault).map_err(|_| Errno::EFAULT)?,
            }
        }
    }

    /// Makes an access that may meet the load barrier. The thread counts as running throughout.
    pub(crate) async fn access_capabilities<T>(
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
    pub fn read_bytes(&mut self, pointer: Capability, buffer: &mut [u8]) -> Result<(), Errno> {
        let mut pieces = self.check(pointer, buffer.len() as u64, Perms::LOAD)?.pieces(buffer.len());
        pieces.try_for_each(|(at, part)| self.access(|mmu| mmu.read(at, &mut buffer[part.clone()], pointer)))
    }

    /// Writes `bytes` to the guest, which clears the tags over them.
    pub fn write_bytes(&mut self, pointer: Capability, bytes: &[u8]) -> Result<(), Errno> {
        let mut pieces = self.check(pointer, bytes.len() as u64, Perms::STORE)?.pieces(bytes.len());
        pieces.try_for_each(|(at, part)| self.access(|mmu| mmu.write(at, &bytes[part.clone()], pointer)))
    }

    pub(crate) fn read_array<const N: usize>(&mut self, pointer: Capability) -> Result<[u8; N], Errno> {
        let mut bytes = [0; N];
        self.read_bytes(pointer, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn read_u32(&mut self, pointer: Capability) -> Result<u32, Errno> {
        self.read_array(pointer).map(u32::from_le_bytes)
    }

    pub(crate) fn read_u64(&mut self, pointer: Capability) -> Result<u64, Errno> {
        self.read_array(pointer).map(u64::from_le_bytes)
    }

    pub(crate) fn write_u32(&mut self, pointer: Capability, value: u32) -> Result<(), Errno> {
        self.write_bytes(pointer, &value.to_le_bytes())
    }

    pub(crate) fn write_u64(&mut self, pointer: Capability, value: u64) -> Result<(), Errno> {
        self.write_bytes(pointer, &value.to_le_bytes())
    }

    /// Atomically replaces a word with `change` of it, unless that gives `None`. Returns the old value.
    pub(crate) fn update_u32(
        &mut self,
        pointer: Capability,
        change: impl Fn(u32) -> Option<u32>,
    ) -> Result<u32, Errno> {
        let addr = self.check(pointer, 4, Perms::LOAD | Perms::STORE)?;
        self.access(|mmu| mmu.update(addr, pointer, &change))
    }

    /// Reads a C string, without its NUL. One of `limit` bytes or more is `ENAMETOOLONG`.
    pub fn read_string(&mut self, pointer: Capability, limit: usize) -> Result<Vec<u8>, Errno> {
        let mut string = Vec::new();
        while string.len() < limit {
            let (start, at) = (string.len(), pointer.offset_by(string.len() as i64));
            // Nothing past the NUL may fault, so stop at each page's end and at the bounds.
            let in_bounds = at.top().saturating_sub(at.address().into()).clamp(1, 256) as u64;
            let len = in_bounds.min(PAGE_SIZE - at.address() % PAGE_SIZE) as usize;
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
    pub(crate) async fn read_pointer(&mut self, pointer: Capability) -> Result<Capability, Errno> {
        if !self.process.is_pure_capability() {
            return self.read_u64(pointer).map(|address| Capability::root(pointer.target()).with_address(address));
        }
        let addr = self.check(pointer, Capability::BYTES, Perms::LOAD)?;
        if !pointer.permits(Perms::LOAD_CAP) {
            return self.access(|mmu| mmu.load_untagged(addr, pointer));
        }
        self.access_capabilities(|mmu| mmu.load_cap::<true>(addr, || pointer)).await
    }

    /// Stores one of the guest's pointers, with its tag.
    pub(crate) fn write_pointer(&mut self, pointer: Capability, value: Capability) -> Result<(), Errno> {
        if !self.process.is_pure_capability() {
            return self.write_u64(pointer, value.address());
        }
        let mut perms = Perms::STORE;
        perms.set(Perms::STORE_CAP, value.is_tagged());
        perms.set(Perms::STORE_LOCAL, value.is_tagged() && !value.permits(Perms::GLOBAL));
        let addr = self.check(pointer, Capability::BYTES, perms)?;
        self.access(|mmu| mmu.store_cap::<true>(addr, value, || pointer))
    }
}
