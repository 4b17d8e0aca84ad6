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
        let [first, second, third] = op.float_sources();
        let first = if operation.reads_integer() { cpu.file.int(op.rs1) } else { cpu.floats[first] };
        let sources = [first, cpu.floats[second], cpu.floats[third]];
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
