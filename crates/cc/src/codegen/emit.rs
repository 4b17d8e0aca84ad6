//! Encodes a function whose registers have been allocated.

use capsweep_isa::action::Fpu;
use capsweep_isa::{Instruction, Opcode, Operand, Target};

use super::assembler::{Assembler, INSTRUCTION_SIZE};
use super::describe::Describer;
use super::frame::Frame;
use super::machine::RegSet;
use super::machine::{Code, Inst, Op, Place};
use super::{layout, shrink_wrap};
use crate::diagnostic::{Result, bail};
use crate::ir::{Access, Condition, Leaf, Slot, Ty};
use crate::lower::{RECEIPT, RECEIPT_SIZE_BITS};
use crate::object::{RelocationKind, Section, SymbolId, UnwindRule};
use crate::register::Reg;
use crate::template;

/// A jump to a block of at most this many instructions may be replaced by a copy of the block.
const MAX_DUPLICATED: usize = 10;
/// How many such copies may follow one another.
const MAX_COPY_DEPTH: u32 = 3;

/// A jump or branch whose distance is not known yet.
struct Fixup {
    offset: u32,
    target: usize,
    /// For a branch, its index among the function's branches.
    branch: Option<usize>,
}

struct Emitter<'a> {
    code: &'a Code,
    frame: &'a Frame,
    /// Which branches have turned out to need more than their 4 KiB of reach.
    is_far: &'a [bool],
    out: Assembler,
    describer: Describer<'a>,
    has_frame: bool,
    fixups: Vec<Fixup>,
    branch_count: usize,
}

/// Gives the function's section, and the offsets of the labels whose addresses are taken.
pub fn emit(mut code: Code, isa: Target) -> Result<(Section, Vec<(SymbolId, u32)>)> {
    layout::skip_empty_blocks(&mut code);
    let framed = shrink_wrap::place_prologues(&mut code);
    let order = layout::order(&code);
    let frame = Frame::of(&code);
    let mut is_far = Vec::new();
    loop {
        let mut emitter = Emitter {
            code: &code,
            frame: &frame,
            is_far: &is_far,
            out: Assembler::new(isa),
            describer: Describer::new(&code, &frame),
            has_frame: false,
            fixups: Vec::new(),
            branch_count: 0,
        };
        let mut starts = vec![0; code.blocks.len()];
        for (position, &block) in order.iter().enumerate() {
            starts[block] = emitter.out.offset();
            emitter.set_has_frame(framed[block]);
            emitter.block(block, order.get(position + 1).copied(), 0);
        }
        let Emitter { mut out, describer, fixups, branch_count, .. } = emitter;
        let debug = Box::new(describer.finish(out.offset()));
        is_far.resize(branch_count, false);
        let mut fits = true;
        for Fixup { offset, target, branch } in fixups {
            let distance = i64::from(starts[target]) - i64::from(offset);
            match branch {
                Some(_) if Operand::Near.holds(distance) => out.set_distance(offset, distance),
                Some(branch) => {
                    is_far[branch] = true;
                    fits = false;
                }
                None if Operand::Far.holds(distance) => out.set_distance(offset, distance),
                None => bail!(code.loc, "the function is too large: a jump in it spans more than 1 MiB"),
            }
        }
        if fits {
            let labels = order.iter().filter_map(|&block| Some((code.blocks[block].label?, starts[block]))).collect();
            let section = out.finish().map_err(|error| code.loc.error(error.to_string()))?;
            return Ok((Section { debug, ..section }, labels));
        }
    }
}

impl Emitter<'_> {
    fn set_has_frame(&mut self, has_frame: bool) {
        if std::mem::replace(&mut self.has_frame, has_frame) == has_frame {
            return;
        }
        let (base, size) = if has_frame { (self.frame.base, self.frame.size) } else { (Reg::SP, 0) };
        self.out.unwind(UnwindRule::FrameAddress { base: base.dwarf_number(), offset: size as u64 });
        for &(register, _, offset) in &self.frame.saved {
            let register = register.dwarf_number();
            self.out.unwind(match has_frame {
                true => UnwindRule::Saved { register, depth: (size - offset) as u64 },
                false => UnwindRule::Restored { register },
            });
        }
    }

    /// Emits a block that `next` will follow. `depth` counts the jumps that have been replaced by copies to get here.
    fn block(&mut self, index: usize, next: Option<usize>, depth: u32) {
        let block = &self.code.blocks[index];
        for inst in &block.insts {
            self.out.locate(inst.loc);
            self.describer.begin(inst, self.out.offset());
            match (inst.op, &block.successors[..]) {
                (Op::Jump, &[target])
                    if Some(target) != next && depth < MAX_COPY_DEPTH && self.is_worth_copying(target) =>
                {
                    self.block(target, next, depth + 1)
                }
                (Op::Jump, &[target]) => self.go_to(target, next),
                (Op::Branch(condition), &[yes, no]) => {
                    let prefers_no =
                        Some(no) != next && self.code.blocks[no].frequency > self.code.blocks[yes].frequency;
                    let (condition, taken, other) = if Some(yes) == next || prefers_no {
                        (condition.negated(), no, yes)
                    } else {
                        (condition, yes, no)
                    };
                    self.branch(condition, inst, taken);
                    self.go_to(other, next);
                }
                (Op::Table, targets) => {
                    // The table is a row of jumps, which starts three instructions after the `auipcc`.
                    self.out.immediate(Opcode::Slli, Reg::T5, inst.sources[0], INSTRUCTION_SIZE.ilog2().into());
                    self.out.emit(Opcode::Auipc, Reg::T6, Reg::ZERO, Reg::ZERO);
                    self.out.emit(Opcode::CIncOffset, Reg::T6, Reg::T6, Reg::T5);
                    self.out.immediate(Opcode::Jalr, Reg::ZERO, Reg::T6, 3 * INSTRUCTION_SIZE);
                    targets.iter().for_each(|&target| self.go_to(target, None));
                }
                _ => self.instruction(inst),
            }
        }
    }

    fn is_worth_copying(&self, index: usize) -> bool {
        let block = &self.code.blocks[index];
        let extra = match block.terminator().op {
            Op::Return(_) if self.has_frame => self.frame.saved.len(),
            Op::Table => return false,
            _ => 0,
        };
        block.insts.len() + extra <= MAX_DUPLICATED && !block.insts.iter().any(Inst::is_call)
    }

    fn go_to(&mut self, target: usize, next: Option<usize>) {
        if Some(target) != next {
            self.fixups.push(Fixup { offset: self.out.offset(), target, branch: None });
            self.out.bare(Opcode::Jal);
        }
    }

    fn branch(&mut self, condition: Condition, inst: &Inst, target: usize) {
        let [left, right, _] = inst.sources;
        if self.is_far.get(self.branch_count) == Some(&true) {
            self.out.emit(template::branch(condition.negated(), 2 * INSTRUCTION_SIZE), Reg::ZERO, left, right);
            self.go_to(target, None);
        } else {
            self.fixups.push(Fixup { offset: self.out.offset(), target, branch: Some(self.branch_count) });
            self.out.emit(template::branch(condition, 0), Reg::ZERO, left, right);
        }
        self.branch_count += 1;
    }

    fn instruction(&mut self, inst: &Inst) {
        let target = inst.target;
        let [source, second, third] = inst.sources;
        match inst.op {
            Op::Template(template) => {
                self.out.emit(Instruction { rs3: third.field(), ..template }, target, source, second)
            }
            Op::Move(ty) | Op::Split(ty) => match ty {
                Ty::F32 | Ty::F64 => {
                    self.out.emit(template::float(Fpu::CopySign, ty == Ty::F64), target, source, source)
                }
                Ty::Cap => self.out.emit(Opcode::CMove, target, source, Reg::ZERO),
                Ty::Int | Ty::Void => self.out.emit(Opcode::Addi, target, source, Reg::ZERO),
            },
            Op::Leaf(leaf) => self.leaf(leaf, target),
            Op::Load(access, place) => self.out.load(access, target, self.frame.locate(place)),
            Op::Store(access, place) => self.out.store(access, source, self.frame.locate(place)),
            Op::AddressOf(place) => {
                let (base, offset) = self.frame.locate(place);
                self.out.increment(target, base, offset);
            }
            Op::StackTop => self.out.increment(target, Reg::SP, self.frame.outgoing),
            Op::SetStackTop => self.out.increment(Reg::SP, source, -self.frame.outgoing),
            Op::Call { callee: Some(symbol), arguments, .. } => {
                self.sign_receipt(arguments);
                self.out.relocate(RelocationKind::Call, symbol);
                self.out.emit(Opcode::Jal, Reg::RA, Reg::ZERO, Reg::ZERO);
            }
            Op::Call { callee: None, arguments, .. } => {
                self.sign_receipt(arguments);
                self.out.emit(Opcode::Jalr, Reg::RA, source, Reg::ZERO);
            }
            Op::CompareAndSwap(access) => self.compare_and_swap(access),
            Op::Prologue => self.prologue(),
            Op::Return(_) => self.epilogue(),
            Op::Indirect => self.out.jump_to(source),
            Op::Trap => self.out.bare(Opcode::Ebreak),
            Op::Jump | Op::Branch(_) | Op::Table => unreachable!("these are emitted with their successors"),
        }
    }

    fn leaf(&mut self, leaf: Leaf, target: Reg) {
        let (kind, symbol, first, second) = match leaf {
            Leaf::Constant(value) => return self.out.constant(target, value),
            Leaf::Slot(slot) => {
                return self.slot_address(
                    target,
                    self.code.slots[slot.index()],
                    self.frame.locate(Place::Slot(slot, 0)),
                );
            }
            Leaf::Symbol(symbol) => (RelocationKind::CapabilityTable, symbol, Opcode::Auipc, Opcode::Lc),
            Leaf::PccRelative(symbol) => (RelocationKind::PccRelative, symbol, Opcode::Auipc, Opcode::CIncOffsetImm),
            Leaf::ThreadOffset(symbol) => (RelocationKind::ThreadOffset, symbol, Opcode::Lui, Opcode::Addi),
            Leaf::Size(symbol) => (RelocationKind::Size, symbol, Opcode::Lui, Opcode::Addi),
        };
        self.out.relocate(kind, symbol);
        self.out.emit(first, target, Reg::ZERO, Reg::ZERO);
        self.out.emit(second, target, target, Reg::ZERO);
    }

    fn slot_address(&mut self, target: Reg, slot: Slot, (base, offset): (Reg, i64)) {
        let slack = slot.align.saturating_sub(Slot::STACK_ALIGN) as i64;
        self.out.increment(target, base, offset + slack);
        if slack > 0 {
            self.out.constant(Reg::T4, -(slot.align as i64));
            self.out.emit(Opcode::And, Reg::T4, target, Reg::T4);
            self.out.emit(Opcode::CSetAddr, target, target, Reg::T4);
        }
        if self.out.has_immediate_form(Opcode::CSetBoundsImm, slot.size as i64) {
            return self.out.immediate(Opcode::CSetBoundsImm, target, target, slot.size as i64);
        }
        self.out.constant(Reg::T4, slot.size as i64);
        self.out.emit(Opcode::CSetBounds, target, target, Reg::T4);
    }

    /// Adds the address of a variadic call to its [`RECEIPT`]. The call itself has to be the next instruction.
    fn sign_receipt(&mut self, arguments: RegSet) {
        if arguments.contains(RECEIPT) {
            self.out.emit(Opcode::Auipc, Reg::T4, Reg::ZERO, Reg::ZERO);
            self.out.immediate(Opcode::Slli, Reg::T4, Reg::T4, RECEIPT_SIZE_BITS);
            self.out.emit(Opcode::Add, RECEIPT, RECEIPT, Reg::T4);
        }
    }

    fn compare_and_swap(&mut self, access: Access) {
        let [address, expected, desired, found] = [0, 1, 2, 3].map(|index| Reg::A0.plus(index));
        self.out.emit(template::load_reserved(access.size()), found, address, Reg::ZERO);
        self.out.emit(template::branch(Condition::Ne, 3 * INSTRUCTION_SIZE), Reg::ZERO, found, expected);
        self.out.emit(template::store_conditional(access.size()), Reg::T6, address, desired);
        self.out.emit(template::branch(Condition::Ne, -3 * INSTRUCTION_SIZE), Reg::ZERO, Reg::T6, Reg::ZERO);
    }

    fn prologue(&mut self) {
        if self.frame.size > 0 {
            self.out.increment(Reg::SP, Reg::SP, -self.frame.size);
            // A stack overflow faults in the stores that follow, and its backtrace has to be right.
            self.out.unwind(UnwindRule::FrameAddress { base: Reg::SP.dwarf_number(), offset: self.frame.size as u64 });
        }
        self.frame
            .saved
            .iter()
            .for_each(|&(register, access, offset)| self.out.store(access, register, (Reg::SP, offset)));
        if self.frame.base != Reg::SP {
            self.out.emit(Opcode::CMove, self.frame.base, Reg::SP, Reg::ZERO);
        }
        self.set_has_frame(true);
    }

    fn epilogue(&mut self) {
        if self.has_frame && self.frame.size > 0 {
            if self.frame.base != Reg::SP {
                self.out.emit(Opcode::CMove, Reg::SP, self.frame.base, Reg::ZERO);
            }
            self.frame
                .saved
                .iter()
                .for_each(|&(register, access, offset)| self.out.load(access, register, (Reg::SP, offset)));
            self.out.increment(Reg::SP, Reg::SP, self.frame.size);
            self.set_has_frame(false);
        }
        self.out.jump_to(Reg::RA);
    }
}
