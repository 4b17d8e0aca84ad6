//! Floating-point instructions.

use super::dispatch::{Ip, Kind, Step};
use super::integer::{Code, action, produce};
use crate::cpu::Cpu;
use crate::float::on_host;
use crate::isa::action::Action;

pub(super) struct Float<const OP: Code>;

impl<const OP: Code> Kind for Float<OP> {
    #[inline(always)]
    fn run(cpu: &mut Cpu, op: Ip, forwarded: u64) -> Step {
        let Action::Float(operation, precision) = (const { action(OP) }) else { return Step::Decline };
        let first = if operation.reads_integer() { cpu.file.int(op.rs1) } else { cpu.floats[op.first_float()] };
        let sources = [first, cpu.floats[op.second_float()], cpu.floats[op.third_float()]];
        match on_host(operation, precision, op.rounding(), &mut cpu.fcsr, sources) {
            None => Step::Decline,
            Some(result) if operation.writes_integer() => produce(cpu, op, result),
            Some(result) => {
                cpu.floats[op.float_destination()] = result;
                Step::Next(forwarded)
            }
        }
    }
}
