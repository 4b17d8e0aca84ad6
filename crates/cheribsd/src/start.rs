//! Starts a pure-capability process as CheriBSD does: with the auxiliary vector in `ca0`, and nothing on the stack.

use std::ops::Range;

use capsweep_cap::{Capability, Perms, alignment_mask, representable_length};
use capsweep_elf::ProgramHeaders;
use capsweep_emu::isa::{Assembler, Opcode, Reg};
use capsweep_link::{LoadError, Program, capability};
use capsweep_mmu::{PAGE_SIZE, Protection};
use capsweep_os::{ARGUMENT_LIMIT, HARDWARE_CAPABILITIES, Launch, Loader, SIGNAL_RETURN, STACK, Start};

use crate::frames::LAYOUT;
use crate::{OS_VERSION, switches};

/// The strings and the vectors have a mapping of their own, well under the stack.
const STRINGS: Range<u64> = STACK.start - 4 * ARGUMENT_LIMIT..STACK.start - 2 * ARGUMENT_LIMIT;
const SIGRETURN: i64 = 417;

/// The keys of the auxiliary vector.
#[derive(Clone, Copy)]
enum At {
    End = 0,
    ProgramHeaders = 3,
    ProgramHeaderSize = 4,
    ProgramHeaderCount = 5,
    PageSize = 6,
    Base = 7,
    Flags = 8,
    Entry = 9,
    ExecutablePath = 15,
    Canary = 16,
    CanarySize = 17,
    OsVersion = 18,
    Processors = 19,
    PageSizes = 20,
    PageSizesSize = 21,
    StackProtection = 23,
    ElfFlags = 24,
    HardwareCapabilities = 25,
    BsdFlags = 27,
    ArgumentCount = 28,
    Arguments = 29,
    EnvironmentCount = 30,
    Environment = 31,
    PsStrings = 32,
    StackTop = 35,
    StackLimit = 36,
}

pub(crate) fn load(mut loader: Loader, program: &Program, launch: &Launch) -> Result<Start, LoadError> {
    let executable = program.executable();
    loader.map_module(executable)?;
    loader.map_sparse(&STACK, Protection::READ_WRITE)?;
    loader.map_sparse(&STRINGS, Protection::READ_WRITE)?;
    let mut signal_return = Assembler::new();
    signal_return.i(Opcode::CIncOffsetImm, Reg::A0, Reg::SP, LAYOUT.info_size as i32).li(Reg::T0, SIGRETURN).ecall();
    loader.map_code(&SIGNAL_RETURN, &signal_return)?;

    let pcc = program.first_instruction();
    let mut strings = Strings { loader: &loader, next: STRINGS.start };
    let registers = vec![
        (Reg::RA, pcc),
        (Reg::SP, capability(executable.image().target(), &STACK, Perms::DATA).with_address(STACK.end)),
        (Reg::A0, auxiliary_vector(&mut strings, program, launch)?),
    ];
    Ok(loader.start(pcc, Capability::NULL, registers))
}

fn auxiliary_vector(strings: &mut Strings, program: &Program, launch: &Launch) -> Result<Capability, LoadError> {
    let mut variables = launch.environment.clone();
    if program.has_own_allocator() {
        variables.extend(switches::variables(launch)?);
    }
    let executable = program.executable();
    let image = executable.image();
    let whole = executable.reservation();
    let headers = image.program_headers();
    let headers_address = headers.address.map_or(whole.start, |address| executable.locate(address));
    let base = match image.is_position_independent() {
        true => capability(executable.image().target(), &whole, Perms::DATA | Perms::CODE),
        false => Capability::NULL,
    };
    let int = Capability::from_int;
    let arguments = strings.vector(&launch.arguments)?;
    let argument_count = int(launch.arguments.len() as u64);
    let environment = strings.vector(&variables)?;
    let environment_count = int(variables.len() as u64);
    let entries = [
        (
            At::ProgramHeaders,
            capability(executable.image().target(), &whole, Perms::DATA | Perms::VMEM).with_address(headers_address),
        ),
        (At::ProgramHeaderSize, int(ProgramHeaders::ENTRY_SIZE)),
        (At::ProgramHeaderCount, int(headers.address.map_or(0, |_| headers.count))),
        (At::PageSize, int(PAGE_SIZE)),
        (At::Base, base),
        (At::Flags, int(0)),
        (At::Entry, program.entry()),
        (At::ExecutablePath, strings.string(launch.arguments.first().map_or(&[], Vec::as_slice))?),
        (At::Canary, strings.bytes(&launch.random)?),
        (At::CanarySize, int(launch.random.len() as u64)),
        (At::OsVersion, int(OS_VERSION.into())),
        (At::Processors, int(launch.processors.into())),
        (At::PageSizes, strings.bytes(&PAGE_SIZE.to_le_bytes())?),
        (At::PageSizesSize, int(8)),
        (At::StackProtection, int(Protection::READ_WRITE.bits().into())),
        (At::ElfFlags, int(image.flags().into())),
        (At::HardwareCapabilities, int(HARDWARE_CAPABILITIES)),
        (At::BsdFlags, int(switches::flags(image, launch))),
        (At::ArgumentCount, argument_count),
        (At::Arguments, arguments),
        (At::EnvironmentCount, environment_count),
        (At::Environment, environment),
        (At::PsStrings, strings.capabilities(&[arguments, argument_count, environment, environment_count])?),
        (At::StackTop, int(STACK.end)),
        (At::StackLimit, int(STACK.end - STACK.start)),
        (At::End, int(0)),
    ];
    strings.capabilities(entries.map(|(key, value)| [int(key as u64), value]).as_flattened())
}

/// Hands out exactly bounded pieces of [`STRINGS`].
struct Strings<'a> {
    loader: &'a Loader,
    next: u64,
}

impl Strings<'_> {
    fn allocate(&mut self, size: u64) -> Result<Capability, LoadError> {
        let start = self.next.next_multiple_of((!alignment_mask(size) + 1).max(Capability::BYTES));
        self.next = start + representable_length(size);
        if self.next > STRINGS.end {
            return Err(LoadError::ArgumentsTooLong);
        }
        Ok(capability(self.loader.space().target(), &(start..self.next), Perms::DATA))
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<Capability, LoadError> {
        let place = self.allocate(bytes.len() as u64)?;
        self.loader.write(place.address(), bytes).map(|()| place)
    }

    fn string(&mut self, text: &[u8]) -> Result<Capability, LoadError> {
        self.bytes(&[text, b"\0"].concat())
    }

    fn capabilities(&mut self, capabilities: &[Capability]) -> Result<Capability, LoadError> {
        let place = self.allocate(capabilities.len() as u64 * Capability::BYTES)?;
        self.loader.write_capabilities(place.address(), capabilities).map(|()| place)
    }

    /// An array of strings that ends in a null pointer.
    fn vector(&mut self, strings: &[Vec<u8>]) -> Result<Capability, LoadError> {
        let pointers = strings.iter().map(|text| self.string(text)).chain([Ok(Capability::NULL)]);
        let pointers = pointers.collect::<Result<Vec<_>, _>>()?;
        self.capabilities(&pointers)
    }
}
