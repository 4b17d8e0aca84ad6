//! The entries for functions, their blocks and inlined calls, and variables.

use std::ops::Range;

use gimli::write::{self, Address, AttributeValue, Expression, LocationList, UnitEntryId};
use gimli::{Register, RiscV};

use super::{Function, UnitWriter};
use crate::link::resolve::{Referent, SectionId};
use crate::object::debug::{Home, InlinedCall, Location, Piece, Variable};
use crate::object::{Binding, Section, SectionKind, SymbolId};

impl<'a> UnitWriter<'a> {
    /// Leaves out the variables that the linker has dropped, or has taken from another object.
    pub(super) fn add_globals(&mut self) {
        for variable in &self.object.debug.variables {
            if let Location::Static(symbol) = variable.location
                && self.own_definition(symbol).is_some()
            {
                let entry = self.add_variable(self.unit.root(), variable, 0);
                if self.object.symbols[symbol.index()].binding != Binding::Local {
                    self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
                }
            }
        }
    }

    pub(super) fn add_function(&mut self, function: &Function<'a>) {
        let debug = &function.section.debug;
        let body = self.add(self.unit.root(), gimli::DW_TAG_subprogram, Some(function.name));
        self.set(body, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(function.address)));
        self.set(body, gimli::DW_AT_high_pc, AttributeValue::Udata(function.section.size));
        if let Some(result) = debug.result {
            let mut frame = Expression::new();
            frame.op(gimli::DW_OP_call_frame_cfa);
            self.set(body, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame));
            self.set(body, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
            self.set_type(body, result);
        }
        // A scope that has no code has no entry.
        let mut entries = vec![Some(body)];
        for (scope, code) in debug.scopes.iter().zip(code_of_scopes(function.section)).skip(1) {
            let parent = entries[scope.parent as usize].filter(|_| !code.is_empty());
            let entry = parent.map(|parent| match &scope.call {
                Some(call) => self.add_inlined_call(parent, call),
                None => self.add(parent, gimli::DW_TAG_lexical_block, None),
            });
            let ranges = code.iter().map(|range| (function.address + range.start, range.end - range.start));
            entry.into_iter().for_each(|entry| self.set_ranges(entry, ranges.clone()));
            entries.push(entry);
        }
        for variable in &debug.variables {
            if let Some(scope) = entries[variable.scope as usize] {
                self.add_variable(scope, variable, function.address);
            }
        }
    }

    fn add_inlined_call(&mut self, parent: UnitEntryId, call: &'a InlinedCall) -> UnitEntryId {
        let origin = self.inlined.get(call.function.as_str()).copied().unwrap_or_else(|| {
            let origin = self.add(self.unit.root(), gimli::DW_TAG_subprogram, Some(&call.function));
            self.set(origin, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            self.inlined.insert(&call.function, origin);
            origin
        });
        let file = self.file(call.site.file);
        let entry = self.add(parent, gimli::DW_TAG_inlined_subroutine, None);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(call.site.line.into()));
        entry
    }

    /// `code` is the address of its function.
    fn add_variable(&mut self, scope: UnitEntryId, variable: &Variable, code: u64) -> UnitEntryId {
        let tag = if variable.is_parameter { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
        let entry = self.add(scope, tag, Some(&variable.name));
        self.set_type(entry, variable.ty);
        let location = match &variable.location {
            Location::Static(symbol) => self.static_location(*symbol).map(AttributeValue::Exprloc),
            Location::Fixed(Home::Nowhere) => None,
            Location::Fixed(home) => Some(AttributeValue::Exprloc(self.whole(*home, variable))),
            Location::Moving(stretches) if stretches.is_empty() => None,
            Location::Moving(stretches) => {
                let locate = |(range, pieces): &(Range<u32>, Vec<Piece>)| write::Location::StartLength {
                    begin: Address::Constant(code + u64::from(range.start)),
                    length: range.len() as u64,
                    data: match pieces[..] {
                        [only] => self.whole(only.home, variable),
                        _ => self.in_pieces(pieces),
                    },
                };
                let list = LocationList(stretches.iter().map(locate).collect());
                Some(AttributeValue::LocationListRef(self.unit.locations.add(list)))
            }
        };
        location.into_iter().for_each(|location| self.set(entry, gimli::DW_AT_location, location));
        entry
    }

    /// The section and address of a symbol, if this object's definition of it is in the image.
    fn own_definition(&self, symbol: SymbolId) -> Option<(SectionId, u64)> {
        let (index, offset) = self.object.symbols[symbol.index()].definition?;
        let id = SectionId { object: self.index, index };
        Some((id, self.image.addresses.get(&id)? + u64::from(offset)))
    }

    fn static_location(&self, symbol: SymbolId) -> Option<Expression> {
        let (id, address) = self.own_definition(symbol)?;
        let mut expression = Expression::new();
        match self.image.program.section(id).kind {
            // Only the loader knows where a library's part of a thread's block is.
            SectionKind::ThreadLocal if self.image.program.is_library() => return None,
            SectionKind::ThreadLocal => {
                expression.op_breg(RiscV::TP, self.image.thread_offset(Referent::Section(id, 0)).cast_signed());
            }
            _ => expression.op_addr(Address::Constant(address)),
        }
        Some(expression)
    }

    fn whole(&self, home: Home, variable: &Variable) -> Expression {
        let mut expression = Expression::new();
        match home {
            _ if !variable.is_indirect => self.push_home(&mut expression, home),
            Home::Register(number) => expression.op_breg(Register(number.into()), 0),
            Home::FrameAddress(offset) => expression.op_fbreg(offset),
            Home::Frame(offset) => {
                expression.op_fbreg(offset);
                expression.op_deref();
            }
            _ => {}
        }
        expression
    }

    fn in_pieces(&self, pieces: &[Piece]) -> Expression {
        let mut expression = Expression::new();
        for piece in pieces {
            self.push_home(&mut expression, piece.home);
            expression.op_piece(piece.size);
        }
        expression
    }

    /// Adds nothing if the value is unknown, which is how DWARF says so.
    fn push_home(&self, expression: &mut Expression, home: Home) {
        match home {
            Home::Nowhere => {}
            Home::Register(number) => expression.op_reg(Register(number.into())),
            Home::Frame(offset) => expression.op_fbreg(offset),
            Home::AlignedFrame { offset, align } => {
                expression.op_fbreg(offset);
                expression.op_consts(align.wrapping_neg().cast_signed());
                expression.op(gimli::DW_OP_and);
            }
            Home::Constant(value) => {
                expression.op_consts(value);
                expression.op(gimli::DW_OP_stack_value);
            }
            Home::FrameAddress(offset) => {
                expression.op_fbreg(offset);
                expression.op(gimli::DW_OP_stack_value);
            }
            Home::SymbolAddress(symbol) => {
                if let Some(Referent::Section(id, offset)) = self.image.program.referent(self.index, symbol)
                    && let Some(address) = self.image.addresses.get(&id)
                {
                    expression.op_addr(Address::Constant(address + u64::from(offset)));
                    expression.op(gimli::DW_OP_stack_value);
                }
            }
        }
    }
}

/// For each scope of a function but its body, the offsets of its code, with that of the scopes inside it.
fn code_of_scopes(section: &Section) -> Vec<Vec<Range<u64>>> {
    let debug = &section.debug;
    let mut code: Vec<Vec<Range<u64>>> = vec![Vec::new(); debug.scopes.len()];
    let ends = debug.runs.iter().skip(1).map(|run| u64::from(run.0)).chain([section.size]);
    for (&(start, mut scope), end) in debug.runs.iter().zip(ends) {
        let start = u64::from(start);
        while scope > 0 && start < end {
            match code[scope as usize].last_mut() {
                Some(earlier) if earlier.end == start => earlier.end = end,
                _ => code[scope as usize].push(start..end),
            }
            scope = debug.scopes[scope as usize].parent;
        }
    }
    code
}
