//! No sequence of system calls, with any arguments, panics the emulator or breaks an invariant.
//!
//! Calls that take a path or a network address are switched off, so nothing reaches outside the machine.
#![no_main]

#[path = "../../crates/check/src/scenario/executable.rs"]
#[allow(dead_code)]
mod executable;

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use capsweep::{Capability, Check, Errno, Machine, Program, Reg, Registers, Size, Stop};
use capsweep_emu::isa::{Assembler, Target};

const CHERIBSD: &[u64] = &[
    1, 2, 3, 4, 6, 7, 20, 29, 37, 41, 53, 54, 60, 65, 66, 73, 74, 75, 78, 83, 86, 90, 92, 93, 95, 105, 116, 117, 118,
    120, 121, 131, 134, 135, 194, 195, 202, 209, 232, 234, 235, 236, 237, 238, 239, 240, 244, 250, 255, 256, 260, 261,
    289, 290, 314, 315, 316, 317, 331, 340, 341, 343, 345, 346, 359, 362, 416, 417, 421, 422, 431, 432, 433, 442, 443,
    454, 455, 456, 465, 466, 475, 476, 477, 478, 480, 487, 522, 542, 545, 551, 560, 563, 570, 575, 0x10000, 0x10001,
    0x10002, 0x10003, 0x10004, 0x10005, 0x10006, 0x10100, 0x10101, 0x10102, 0x10103, 0x10200, 0x10201, 0x10202,
    0x10203, 0x10300,
];
const LINUX: &[u64] = &[
    23, 24, 25, 29, 46, 57, 59, 62, 63, 64, 65, 66, 67, 68, 69, 70, 72, 73, 80, 93, 94, 96, 98, 101, 102, 103, 107,
    108, 109, 110, 111, 113, 114, 115, 123, 124, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 153, 160, 163,
    164, 165, 169, 178, 179, 199, 207, 208, 209, 210, 214, 215, 216, 220, 222, 226, 227, 233, 259, 260, 261, 278, 436,
];
/// Above every system call's number.
const NUMBERS: u64 = 1024;
const STRATEGIES: [&str; 6] = ["reloaded", "cornucopia", "cheriot", "picasso", "versioned", "none"];
/// How much of the stack holds the input's data.
const DATA_SIZE: u64 = 4096;

#[derive(Arbitrary, Debug)]
struct Input {
    is_linux: bool,
    strategy: u8,
    actions: Vec<Action>,
}

#[derive(Arbitrary, Debug)]
enum Action {
    /// Makes a call, and keeps its result in a saved register.
    Call {
        which: u8,
        arguments: [Value; 6],
        keep: u8,
    },
    StoreWord {
        at: u8,
        value: Value,
    },
    StorePointer {
        at: u8,
        value: Value,
    },
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Value {
    Small(i8),
    PowerOfTwo(u8, bool),
    Any(u64),
    Data(u8),
    ShortData(u8, u8),
    Kept(u8),
    Code,
}

fn saved(index: u8) -> Reg {
    Reg::new(18 + u32::from(index % 4))
}

impl Value {
    /// Capabilities are read from registers each time, since revocation cannot see any that the host holds.
    fn within(self, registers: &Registers) -> Capability {
        let data = |at: u8| registers.x[Reg::SP.index()].offset_by(i64::from(at) * 8 - DATA_SIZE as i64);
        match self {
            Self::Small(number) => Capability::from_int(number as u64),
            Self::PowerOfTwo(shift, less) => Capability::from_int((1 << (shift % 64)) - u64::from(less)),
            Self::Any(number) => Capability::from_int(number),
            Self::Data(at) => data(at),
            Self::ShortData(at, length) => data(at).with_bounds(length.into()),
            Self::Kept(index) => registers.x[saved(index).index()],
            Self::Code => registers.pcc,
        }
    }
}

/// A CheriBSD and a Linux program that make one call and then spin.
static PROGRAMS: LazyLock<[Program; 2]> = LazyLock::new(|| {
    let mut code = Assembler::new();
    let spin = code.ecall().here();
    let cheribsd = executable::link(&code.jal(Reg::ZERO, spin).finish(Target::IsaV9).unwrap(), 4096, Target::IsaV9);
    let mut linux = cheribsd.clone();
    // The OS ABI, and the capability bits of the flags.
    (linux[7], linux[50]) = (0, 0);
    [cheribsd, linux].map(|bytes| Program::from_elf(bytes).unwrap())
});

fn run(input: Input) -> Result<(), capsweep::Error> {
    let (allowed, number_register) = if input.is_linux { (LINUX, Reg::A7) } else { (CHERIBSD, Reg::T0) };
    let builder = Machine::builder(&PROGRAMS[usize::from(input.is_linux)]).sim(0).configure(|settings| {
        settings.strategy = Some(STRATEGIES[usize::from(input.strategy) % STRATEGIES.len()].into());
        (settings.memory, settings.min_quarantine, settings.check) = (Size(16 << 20), Size(0), Check::Promised);
        settings.sim.step_limit = Some(2_000);
    });
    let forbidden = (0..NUMBERS).filter(|number| allowed.binary_search(number).is_err());
    let builder = forbidden.fold(builder, |builder, number| builder.syscall(number, |_| Err(Errno::ENOSYS)));
    let mut machine = builder.stdin("some input\n").build().unwrap();
    let thread = machine.main_thread();
    let entry = machine.registers(thread)?.pcc;

    for action in input.actions.into_iter().take(32) {
        let registers = machine.registers(thread)?;
        let place = |at| Value::Data(at).within(&registers).address();
        match action {
            Action::StoreWord { at, value } => {
                machine.write(place(at), &value.within(&registers).address().to_le_bytes())?;
            }
            Action::StorePointer { at, value } => {
                machine.write_capability(place(at) & !15, value.within(&registers))?
            }
            Action::Call { which, arguments, keep } => {
                machine.update_registers(thread, |new| {
                    new.x[Reg::A0.index()..][..6].copy_from_slice(&arguments.map(|value| value.within(&registers)));
                    new.x[number_register.index()] = Capability::from_int(allowed[usize::from(which) % allowed.len()]);
                    new.pcc = entry;
                })?;
                match machine.run_for(16) {
                    Stop::BudgetSpent => {}
                    // The step limit is reached by harmless timers too.
                    Stop::Violated(violation) if !violation.detail.starts_with("step limit") => panic!("{violation}"),
                    stop => return Err(capsweep::Error::Stopped(stop)),
                }
                machine.update_registers(thread, |new| new.x[saved(keep).index()] = new.x[Reg::A0.index()])?;
            }
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: Input| drop(run(input)));
