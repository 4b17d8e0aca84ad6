//! Gives a function its described variables, and each of its instructions a scope.

use super::Lowerer;
use crate::diagnostic::Loc;
use crate::ir::Leaf;
use crate::ir::debug::Variable;
use crate::object::debug::{self, ADDRESS_SIZE, Scope};
use crate::syntax::ast::{self, LocalId};

impl Lowerer<'_> {
    pub(super) fn describe_scopes(&mut self) {
        // Each now comes after the one around it.
        let mut blocks: Vec<&ast::Scope> = self.source.scopes.iter().rev().collect();
        blocks.sort_by_key(|block| block.extent.start);
        if blocks.is_empty() {
            return;
        }
        let around = |scopes: &[Scope], mut index: usize, offset: u32| {
            while index > 0 && !blocks[index].extent.contains(&offset) {
                index = scopes[index].parent as usize;
            }
            index as u32
        };
        let mut scopes = vec![Scope::default()];
        for (previous, block) in blocks[1..].iter().enumerate() {
            scopes.push(Scope { parent: around(&scopes, previous, block.extent.start), call: None });
        }
        for (block, scope) in blocks.iter().zip(0..) {
            for (described, local) in &block.variables {
                let variable = self.variable(debug::Variable { scope, ..described.clone() }, *local);
                self.function.debug.variables.push(variable);
            }
        }
        let place = |loc: &mut Loc| {
            let latest = blocks.partition_point(|block| block.extent.start <= loc.offset).saturating_sub(1);
            loc.scope = around(&scopes, latest, loc.offset);
        };
        self.function.insts.iter_mut().for_each(|inst| place(&mut inst.loc));
        self.function.blocks.iter_mut().for_each(|block| place(&mut block.loc));
        self.function.debug.scopes = scopes;
        self.function.debug.result = self.source.described_result;
    }

    fn variable(&self, mut described: debug::Variable, local: Option<LocalId>) -> Variable {
        let Some(local) = local else { return Variable { described, size: 0, slot: None, promoted: Vec::new() } };
        let reference = self.references.iter().find(|reference| reference.0 == local).map(|reference| reference.1);
        described.is_parameter = self.source.parameters.iter().any(|parameter| parameter.0 == local);
        described.is_indirect = reference.is_some();
        let ty = &self.source.locals[local.0].ty;
        let size = if described.is_indirect || ty.is_capability() { ADDRESS_SIZE } else { ty.size().unwrap_or(0) };
        let slot = match self.function.as_leaf(reference.unwrap_or(self.locals[local.0])) {
            Some(Leaf::Slot(slot)) => Some(slot),
            _ => None,
        };
        Variable { described, size, slot, promoted: Vec::new() }
    }
}
