//! Puts a program into an empty address space, as the kernel and the run-time linker would.

mod bare_metal;
mod cheribsd;
mod error;
mod linker;
mod linux;
mod module;
mod program;
mod switches;

use std::ops::Range;
use std::sync::Arc;

use capsweep_alloc_shim::Policy;
use capsweep_cap::{Capability, Perms, Target};
use capsweep_elf::Kind;
use capsweep_emu::isa::{Assembler, Reg};
use capsweep_mmu::{ADDRESS_LIMIT, Addr, AddressSpace, PAGE_SIZE, Protection};
use capsweep_revoke::Profile;

pub use self::error::LoadError;
pub(crate) use self::linker::MISSING_IMPORT_CALL;
pub(crate) use self::linker::own_capabilities;
pub use self::module::Module;
pub use self::program::Program;
use crate::mappings::{Mappings, Request};

/// The last page holds the code that signal handlers return to.
pub(crate) const SIGNAL_RETURN: Range<u64> = ADDRESS_LIMIT.0 - PAGE_SIZE..ADDRESS_LIMIT.0;
/// The first thread's stack. Its ends are aligned enough for exact bounds.
pub(crate) const STACK: Range<u64> = ADDRESS_LIMIT.0 - (65 << 20)..ADDRESS_LIMIT.0 - (1 << 20);
/// The most that the arguments and the environment may take together.
pub(crate) const ARGUMENT_LIMIT: u64 = 2 << 20;
/// The FreeBSD version that guests are told of.
pub(crate) const OS_VERSION: u32 = 1_500_026;
/// A bit for each letter of IMAFDC.
const HARDWARE_CAPABILITIES: u64 = 0x112d;

/// What a process starts with, besides its program.
pub(crate) struct Launch {
    /// The program's name comes first.
    pub(crate) arguments: Vec<Vec<u8>>,
    /// As `NAME=value`.
    pub(crate) environment: Vec<Vec<u8>>,
    /// For stack canaries.
    pub(crate) random: [u8; 64],
    pub(crate) processors: u32,
    /// The strategy and the policy, which an allocator of the guest's own is asked to follow.
    pub(crate) profile: Profile,
    pub(crate) policy: Policy,
}

/// A loaded program.
pub(crate) struct Start {
    pub(crate) pcc: Capability,
    pub(crate) ddc: Capability,
    /// The first thread's registers that are not null.
    pub(crate) registers: Vec<(Reg, Capability)>,
    pub(crate) mappings: Mappings,
}

/// Loads `program` into `space`, where nothing is mapped yet but the heap and the revoker's tables.
pub(crate) fn load(program: &Program, space: &Arc<AddressSpace>, launch: &Launch) -> Result<Start, LoadError> {
    let strings = || launch.arguments.iter().chain(&launch.environment);
    if strings().any(|string| string.contains(&0)) {
        return Err(LoadError::NulInArgument);
    }
    if strings().map(|string| string.len() as u64 + 2 * Capability::BYTES).sum::<u64>() > ARGUMENT_LIMIT {
        return Err(LoadError::ArgumentsTooLong);
    }
    let loader = Loader { space, mappings: Mappings::new(Arc::clone(space), program.kind() == Kind::CheriBsd) };
    match program.kind() {
        Kind::CheriBsd => cheribsd::load(loader, program, launch),
        Kind::Linux => linux::load(loader, program.executable(), launch),
        Kind::BareMetal { tohost } => bare_metal::load(loader, program.executable(), tohost),
    }
}

/// A capability to `range`, rounded outwards if it has to be, and pointing at its start.
pub(crate) fn capability(target: Target, range: &Range<u64>, perms: Perms) -> Capability {
    Capability::root(target).with_address(range.start).with_bounds(range.end - range.start).and_perms(perms)
}

/// The same, for pure-capability code to run under.
pub(crate) fn code_capability(target: Target, range: &Range<u64>) -> Capability {
    capability(target, range, Perms::CODE).with_capability_mode(true)
}

struct Loader<'a> {
    space: &'a Arc<AddressSpace>,
    mappings: Mappings,
}

impl Loader<'_> {
    fn reserve(&mut self, range: &Range<u64>) -> Result<(), LoadError> {
        if self.mappings.reserve(range.clone()) { Ok(()) } else { Err(LoadError::Address(range.clone())) }
    }

    fn map(&mut self, range: &Range<u64>, request: &Request) -> Result<(), LoadError> {
        self.mappings.map(range.clone(), request).map_err(|_| LoadError::OutOfMemory)
    }

    /// Reserves and maps memory of which little will be touched.
    fn map_sparse(&mut self, range: &Range<u64>, protection: Protection) -> Result<(), LoadError> {
        self.reserve(range)?;
        self.map(range, &Request { is_stack: true, ..Request::private(protection) })
    }

    /// Reserves and maps `range` for code that the loader has written.
    fn map_code(&mut self, range: &Range<u64>, code: &Assembler) -> Result<(), LoadError> {
        self.map_sparse(range, Protection::READ | Protection::EXECUTE)?;
        self.write(range.start, &code.finish(self.space.target()).expect("the loader's own operands are in range"))
    }

    fn map_module(&mut self, module: &Module) -> Result<(), LoadError> {
        self.reserve(&module.reservation())?;
        // Neighbouring segments may share a page, which then has to serve both.
        let mut previous = (0, Protection::empty());
        for segment in module.image().segments() {
            let pages = module.pages(&segment.memory);
            let mut protection = Protection::READ;
            protection.set(Protection::WRITE, segment.writable);
            protection.set(Protection::EXECUTE, segment.executable);
            self.map(&pages, &Request::private(protection))?;
            if previous.0 > pages.start {
                let both = protection | previous.1;
                self.map(&(pages.start..previous.0), &Request::private(both))?;
                protection = if previous.0 == pages.end { both } else { protection };
            }
            previous = (pages.end, protection);
        }
        self.write_segments(module)
    }

    fn write_segments(&self, module: &Module) -> Result<(), LoadError> {
        let image = module.image();
        let mut segments = image.segments().iter();
        segments.try_for_each(|segment| {
            self.write(module.locate(segment.memory.start), &image.bytes()[segment.file.clone()])
        })
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), LoadError> {
        Ok(self.space.write(Addr(address), bytes)?)
    }

    fn write_capabilities(&self, address: u64, capabilities: &[Capability]) -> Result<(), LoadError> {
        let slots = (address..).step_by(Capability::BYTES as usize).map(Addr);
        Ok(slots.zip(capabilities).try_for_each(|(slot, &capability)| self.space.write_cap(slot, capability))?)
    }
}
