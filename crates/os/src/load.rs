//! Puts a program into an empty address space, as the kernel would.

use std::ops::Range;
use std::sync::Arc;

use capsweep_alloc_shim::Policy;
use capsweep_cap::Capability;
use capsweep_emu::isa::{Assembler, Reg};
use capsweep_link::{LOW_MEMORY, LoadError, Module, is_low, pages_of};
use capsweep_mmu::{ADDRESS_LIMIT, Addr, AddressSpace, PAGE_SIZE, Protection};
use capsweep_revoke::Profile;

use crate::libraries::{map_module, write_segments};
use crate::mappings::{Mappings, Request};
use crate::pointers::PointerModel;

/// The last page holds the code that signal handlers return to.
pub const SIGNAL_RETURN: Range<u64> = ADDRESS_LIMIT.0 - PAGE_SIZE..ADDRESS_LIMIT.0;
/// The first thread's stack. Its ends are aligned enough for exact bounds.
pub const STACK: Range<u64> = ADDRESS_LIMIT.0 - (65 << 20)..ADDRESS_LIMIT.0 - (1 << 20);
/// The most that the arguments and the environment may take together.
pub const ARGUMENT_LIMIT: u64 = 2 << 20;
/// A bit for each letter of IMAFDC.
pub const HARDWARE_CAPABILITIES: u64 = 0x112d;

/// What a process starts with, besides its program.
pub struct Launch {
    /// The program's name comes first.
    pub arguments: Vec<Vec<u8>>,
    /// As `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    /// For stack canaries.
    pub random: [u8; 64],
    pub processors: u32,
    /// The strategy and the policy, which an allocator of the guest's own is asked to follow.
    pub profile: Profile,
    pub policy: Policy,
}

/// A loaded program.
pub struct Start {
    pub pcc: Capability,
    pub ddc: Capability,
    /// The first thread's registers that are not null.
    pub registers: Vec<(Reg, Capability)>,
    pub(crate) mappings: Mappings,
    /// Where a program for bare metal stores its exit status.
    pub(crate) tohost: Option<u64>,
}

/// The memory above the image, where such programs put their stacks and heaps without declaring them.
const SPARE_MEMORY: u64 = 2 << 30;

impl Launch {
    pub(crate) fn check(&self) -> Result<(), LoadError> {
        let strings = || self.arguments.iter().chain(&self.environment);
        if strings().any(|string| string.contains(&0)) {
            return Err(LoadError::NulInArgument);
        }
        let size: u64 = strings().map(|string| string.len() as u64 + 2 * Capability::BYTES).sum();
        if size > ARGUMENT_LIMIT { Err(LoadError::ArgumentsTooLong) } else { Ok(()) }
    }
}

/// Fills an address space in which nothing is mapped yet but the heap and the revoker's tables.
pub struct Loader {
    space: Arc<AddressSpace>,
    mappings: Mappings,
}

impl Loader {
    pub(crate) fn new(space: Arc<AddressSpace>, pointers: PointerModel) -> Self {
        Self { mappings: Mappings::new(space.clone(), pointers.has_capabilities()), space }
    }

    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    pub fn mappings(&mut self) -> &mut Mappings {
        &mut self.mappings
    }

    /// Ends the loading, with the state of the first thread.
    pub fn start(self, pcc: Capability, ddc: Capability, registers: Vec<(Reg, Capability)>) -> Start {
        Start { pcc, ddc, registers, mappings: self.mappings, tohost: None }
    }

    /// Starts a program as a board does after reset: in plain memory, with root capabilities in PCC and DDC.
    pub fn start_bare(mut self, executable: &Module, tohost: u64) -> Result<Start, LoadError> {
        let image = executable.reservation();
        let memory = image.start..LOW_MEMORY.end.min(image.end + SPARE_MEMORY);
        self.map_sparse(&memory, Protection::all())?;
        if !memory.contains(&tohost) {
            let device =
                pages_of(tohost, 8).filter(is_low).ok_or(LoadError::Address(tohost..tohost.saturating_add(8)))?;
            self.map_sparse(&device, Protection::READ_WRITE)?;
        }
        write_segments(&self.space, executable)?;
        let root = Capability::root(executable.image().target());
        let pcc = root.with_address(executable.locate(executable.image().entry()));
        Ok(Start { tohost: Some(tohost), ..self.start(pcc, root, Vec::new()) })
    }

    fn reserve(&mut self, range: &Range<u64>) -> Result<(), LoadError> {
        if self.mappings.reserve(range.clone()) { Ok(()) } else { Err(LoadError::Address(range.clone())) }
    }

    fn map(&mut self, range: &Range<u64>, request: &Request) -> Result<(), LoadError> {
        self.mappings.map(range.clone(), request).map_err(|_| LoadError::OutOfMemory)
    }

    /// Reserves and maps memory of which little will be touched.
    pub fn map_sparse(&mut self, range: &Range<u64>, protection: Protection) -> Result<(), LoadError> {
        self.reserve(range)?;
        self.map(range, &Request { is_stack: true, ..Request::private(protection) })
    }

    /// Reserves and maps `range` for code that the loader has written.
    pub fn map_code(&mut self, range: &Range<u64>, code: &Assembler) -> Result<(), LoadError> {
        self.map_sparse(range, Protection::READ | Protection::EXECUTE)?;
        self.write(range.start, &code.finish(self.space.target()).expect("the loader's own operands are in range"))
    }

    pub fn map_module(&mut self, module: &Module) -> Result<(), LoadError> {
        map_module(&mut self.mappings, &self.space, module)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), LoadError> {
        Ok(self.space.write(Addr(address), bytes)?)
    }

    pub fn write_capabilities(&self, address: u64, capabilities: &[Capability]) -> Result<(), LoadError> {
        let slots = (address..).step_by(Capability::BYTES as usize).map(Addr);
        Ok(slots.zip(capabilities).try_for_each(|(slot, &capability)| self.space.write_cap(slot, capability))?)
    }
}
