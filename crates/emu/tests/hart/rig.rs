//! A hart with a little memory around it.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::Opcode;
use capsweep_emu::{Exit, Hart, Outcome, Trap};
use capsweep_mmu::{Addr, AddressSpace, FaultKind, Mapping, Memory, Mmu, Observer, Protection};

pub const CODE: u64 = 0x1_0000;
pub const CODE_SIZE: u64 = 0x2_0000;
pub const DATA: u64 = 0x4_0000;
pub const DATA_SIZE: u64 = 0x3000;

pub type Interpreter = fn(&mut Hart, u64) -> Outcome;
pub const INTERPRETERS: [Interpreter; 2] = [Hart::run_reference, Hart::run];

pub fn space_with(code: &[u8], observer: Option<Arc<dyn Observer>>) -> Arc<AddressSpace> {
    space_for(Target::IsaV9, code, observer)
}

pub fn space_for(target: Target, code: &[u8], observer: Option<Arc<dyn Observer>>) -> Arc<AddressSpace> {
    let space = AddressSpace::new(Memory::new(target, 1 << 20, observer).unwrap()).unwrap();
    let (text, writable) = (Addr(CODE)..Addr(CODE + CODE_SIZE), Mapping::private(Protection::READ | Protection::WRITE));
    space.map(text.clone(), writable).unwrap();
    space.write(Addr(CODE), code).unwrap();
    space.protect(text, Protection::READ | Protection::EXECUTE).unwrap();
    space.map(Addr(DATA)..Addr(DATA + DATA_SIZE), writable).unwrap();
    space
}

pub fn bounded(base: u64, length: u64, perms: Perms) -> Capability {
    bounded_in(Target::IsaV9, base, length, perms)
}

pub fn bounded_in(target: Target, base: u64, length: u64, perms: Perms) -> Capability {
    Capability::root(target).with_address(base).with_bounds(length).and_perms(perms | Perms::TRANSITIVE)
}

/// In capability mode, at the start of the code.
pub fn hart_in(space: &Arc<AddressSpace>, format: Format) -> Hart {
    let mut hart = Hart::new(Mmu::new(space.clone()), format);
    hart.set_pcc(bounded_in(space.target(), CODE, CODE_SIZE, Perms::CODE).with_capability_mode(true));
    hart
}

/// Runs as an operating system would, resolving page faults.
pub fn run(hart: &mut Hart, interpreter: Interpreter, budget: u64) -> Outcome {
    let mut retired = 0;
    loop {
        let outcome = interpreter(hart, budget - retired);
        retired += outcome.retired;
        match outcome.exit {
            Exit::Trap(Trap::Memory(fault))
                if fault.kind == FaultKind::Page && hart.mmu().space().resolve(fault.addr, fault.access).is_ok() => {}
            Exit::Trap(Trap::Memory(fault)) if fault.kind == FaultKind::FirstCapability => {
                hart.mmu().space().admit_tags(fault.addr.page());
            }
            Exit::Trap(Trap::Memory(fault)) if fault.kind == FaultKind::Held => {
                hart.mmu_mut().take_page(fault.addr.page());
            }
            exit => return Outcome { retired, exit },
        }
    }
}

/// What `program` prints, given `arguments` and then a file that holds `contents`. `None` if it is not installed.
pub fn output_of(program: &str, arguments: &[&str], contents: &[u8]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, contents).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o700)).unwrap();
    match Command::new(program).args(arguments).arg(&path).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            capsweep_oracles::skip_without(program);
            None
        }
        result => {
            let output = result.unwrap();
            assert!(
                output.status.success(),
                "{program}: {}: {}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            );
            Some(output.stdout)
        }
    }
}

/// Whether it belongs to RV64GC's user mode, and so is known to stock tools.
pub fn is_standard(opcode: Opcode) -> bool {
    !opcode.is_cheri()
        && !matches!(opcode, Opcode::LrB | Opcode::LrH | Opcode::ScB | Opcode::ScH | Opcode::Mret | Opcode::Wfi)
}
