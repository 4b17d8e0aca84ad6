//! Starts a static program as Linux does: with its arguments, environment and auxiliary vector on the stack.

use capsweep_cap::{Capability, Perms};
use capsweep_elf::ProgramHeaders;
use capsweep_emu::isa::{Assembler, Reg};
use capsweep_link::{LoadError, Module, capability};
use capsweep_mmu::{ADDRESS_LIMIT, PAGE_SIZE, Protection};
use capsweep_os::{HARDWARE_CAPABILITIES, Launch, Loader, SIGNAL_RETURN, STACK, Start};
use capsweep_posix::identity::{GROUP_ID, USER_ID};

const RT_SIGRETURN: i64 = 139;

/// The keys of the auxiliary vector.
#[derive(Clone, Copy)]
enum At {
    End = 0,
    ProgramHeaders = 3,
    ProgramHeaderSize = 4,
    ProgramHeaderCount = 5,
    PageSize = 6,
    Entry = 9,
    User = 11,
    EffectiveUser = 12,
    Group = 13,
    EffectiveGroup = 14,
    HardwareCapabilities = 16,
    ClockTicks = 17,
    Secure = 23,
    Random = 25,
    ExecutablePath = 31,
}

pub(crate) fn load(mut loader: Loader, executable: &Module, launch: &Launch) -> Result<Start, LoadError> {
    loader.map_module(executable)?;
    loader.mappings().start_data_segment(executable.reservation().end);
    loader.map_sparse(&STACK, Protection::READ_WRITE)?;
    // Unwinders know a signal frame by exactly these two instructions.
    loader.map_code(&SIGNAL_RETURN, Assembler::new().li(Reg::A7, RT_SIGRETURN).ecall())?;

    let mut top = STACK.end;
    let mut push = |bytes: &[u8], alignment: u64| {
        top = (top - bytes.len() as u64) / alignment * alignment;
        loader.write(top, bytes).map(|()| top)
    };
    let random = push(&launch.random[..16], 1)?;
    let mut words = vec![launch.arguments.len() as u64];
    for strings in [&launch.arguments, &launch.environment] {
        let mut address =
            push(&strings.iter().flat_map(|text| text.iter().chain(b"\0")).copied().collect::<Vec<_>>(), 1)?;
        for text in strings {
            words.push(address);
            address += text.len() as u64 + 1;
        }
        words.push(0);
    }
    let headers = executable.image().program_headers();
    let entry = executable.locate(executable.image().entry());
    let entries = [
        (At::ProgramHeaders, headers.address.map_or(0, |address| executable.locate(address))),
        (At::ProgramHeaderSize, ProgramHeaders::ENTRY_SIZE),
        (At::ProgramHeaderCount, headers.count),
        (At::PageSize, PAGE_SIZE),
        (At::Entry, entry),
        (At::User, USER_ID.into()),
        (At::EffectiveUser, USER_ID.into()),
        (At::Group, GROUP_ID.into()),
        (At::EffectiveGroup, GROUP_ID.into()),
        (At::HardwareCapabilities, HARDWARE_CAPABILITIES),
        (At::ClockTicks, 100),
        (At::Secure, 0),
        (At::Random, random),
        (At::ExecutablePath, words[1]),
        (At::End, 0),
    ];
    words.extend(entries.into_iter().flat_map(|(key, value)| [key as u64, value]));
    let stack = push(&words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>(), 16)?;

    let everything = capability(loader.space().target(), &(0..ADDRESS_LIMIT.0), Perms::USER);
    let registers = vec![(Reg::SP, Capability::from_int(stack))];
    Ok(loader.start(everything.with_address(entry), everything, registers))
}
