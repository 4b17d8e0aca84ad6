//! The registers as gdb sees them. Stock gdb knows no capabilities, so it is shown their addresses.

use std::fmt::Write;

use capsweep_cap::Capability;
use capsweep_emu::{Reg, Registers};

pub(crate) enum Rv64 {}

impl gdbstub::arch::Arch for Rv64 {
    type Usize = u64;
    type Registers = PlainRegisters;
    type BreakpointKind = usize;
    type RegId = ();
}

/// The general registers, the pc and the floating-point registers, and then `fcsr`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PlainRegisters {
    general: [u64; 32],
    pc: u64,
    floats: [u64; 32],
    fcsr: u32,
}

impl PlainRegisters {
    pub(crate) fn of(registers: &Registers) -> Self {
        Self {
            general: registers.x.map(Capability::address),
            pc: registers.pcc.address(),
            floats: registers.f,
            fcsr: registers.fcsr,
        }
    }

    /// Moves each capability to its new address, so that pointers stay pointers and nothing is forged.
    pub(crate) fn apply_to(&self, registers: &mut Registers) {
        let places = registers.x.iter_mut().zip(self.general).chain([(&mut registers.pcc, self.pc)]);
        for (register, address) in places.filter(|(register, address)| register.address() != *address) {
            *register =
                if register.is_tagged() { register.with_address(address) } else { Capability::from_int(address) };
        }
        (registers.f, registers.fcsr) = (self.floats, self.fcsr);
    }
}

impl gdbstub::arch::Registers for PlainRegisters {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        let words = self.general.iter().chain([&self.pc]).chain(&self.floats).flat_map(|word| word.to_le_bytes());
        words.chain(self.fcsr.to_le_bytes()).map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        let (words, fcsr) = bytes.as_chunks();
        let places = self.general.iter_mut().chain([&mut self.pc]).chain(&mut self.floats);
        places.zip(words).for_each(|(place, &word)| *place = u64::from_le_bytes(word));
        self.fcsr = u32::from_le_bytes(fcsr.try_into().map_err(drop)?);
        Ok(())
    }
}

/// The target description, which lists the registers in the order in which they are sent.
pub(crate) fn description() -> String {
    let mut xml = String::from(
        r#"<?xml version="1.0"?><target version="1.0"><architecture>riscv:rv64</architecture><osabi>none</osabi>"#,
    );
    let mut feature = |name: &str, registers: Vec<(String, u32, &str)>| {
        let _ = write!(xml, r#"<feature name="org.gnu.gdb.riscv.{name}">"#);
        for (name, bits, kind) in registers {
            let _ = write!(xml, r#"<reg name="{name}" bitsize="{bits}" type="{kind}"/>"#);
        }
        xml += "</feature>";
    };
    let general = Reg::all().map(|register| (register.to_string(), 64, "int"));
    feature("cpu", general.chain([("pc".into(), 64, "code_ptr")]).collect());
    let floats = Reg::all().map(|register| (register.float_name().to_string(), 64, "ieee_double"));
    feature("fpu", floats.chain([("fcsr".into(), 32, "int")]).collect());
    xml + "</target>"
}
