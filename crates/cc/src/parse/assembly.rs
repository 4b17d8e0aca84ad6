//! The `asm` statements that portable C has: barriers, and hints for loops that spin.

use capsweep_isa::{Instruction, Opcode};

use super::Parser;
use super::builtin::instruction;
use crate::diagnostic::{Loc, Result, bail};
use crate::ir::Effect;
use crate::syntax::ast::{Expr, Intrinsic, Stmt};
use crate::syntax::types::Type;
use crate::template;

/// `pause`, as programs spell it for assemblers that lack it.
const PAUSE_WORD: &str = "0x0100000f";

/// What to run for `text`. Every fence becomes the strongest, and a hint becomes nothing.
fn instructions_of(text: &str) -> Option<Vec<Instruction>> {
    let mut instructions = Vec::new();
    for statement in text.to_lowercase().split(['\n', ';']) {
        match statement.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["nop" | "pause"] | [".insn" | ".word" | ".4byte", PAUSE_WORD] => {}
            ["fence" | "fence.tso", ..] => instructions.push(template::FENCE),
            ["fence.i"] => instructions.push(Opcode::FenceI.into()),
            ["ebreak"] => instructions.push(Opcode::Ebreak.into()),
            _ => return None,
        }
    }
    Some(instructions)
}

impl Parser<'_> {
    pub(super) fn assembly(&mut self, code: &mut Vec<Stmt>, loc: Loc) -> Result<()> {
        while self.eat("volatile") || self.eat("inline") {}
        let text = if self.eat("(") { Some(self.text()?) } else { None };
        let Some(instructions) = text.as_deref().and_then(instructions_of) else {
            bail!(loc, "assembly language is not supported, but for fences, 'nop', 'pause' and 'ebreak'");
        };
        let mut operands: Vec<Expr> = Vec::new();
        while !self.eat(")") {
            if self.eat(":") || self.eat(",") {
                continue;
            }
            let constraint = self.text()?;
            if self.at("(") {
                let operand = self.parenthesised(Self::value)?;
                // An input whose constraint is the number of an output passes straight through to it.
                match constraint.parse().ok().and_then(|output: usize| operands.get_mut(output)) {
                    Some(output) => *output = self.assign(output.clone(), operand)?,
                    None => operands.push(operand),
                }
            }
        }
        code.push(Stmt::Expr(Expr::intrinsic(Intrinsic::Barrier, operands, Type::VOID, loc)));
        let run = |each| Stmt::Expr(instruction(each, Effect::Writes, Vec::new(), Type::VOID, loc));
        code.extend(instructions.into_iter().map(run));
        self.expect(";")
    }
}
