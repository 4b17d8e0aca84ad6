//! What CHERI clang adds to C: its casts and qualifiers, bounds on members, and its warnings.

use capsweep_cap::Perms;
use capsweep_isa::Opcode;

use super::Parser;
use super::builtin::instruction;
use super::record::member_alignment;
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::ir::Effect;
use crate::syntax::ast::{Arithmetic, Expr, ExprKind, Intrinsic};
use crate::syntax::constant::{evaluate, evaluate_integer};
use crate::syntax::types::{CAP_SIZE, Kind, Length, Narrowing, Qualifiers, Rank, Type};

pub const CASTS: [&str; 4] = ["__cheri_tocap", "__cheri_fromcap", "__cheri_addr", "__cheri_offset"];

/// Whether `expr` is a capability only because a plain integer was converted to one, or is declared to be no pointer.
pub fn lacks_provenance(expr: &Expr) -> bool {
    match &*expr.kind {
        _ if !expr.ty.is_capability() || expr.ty.marks.lacks_provenance => true,
        ExprKind::Convert(operand) | ExprKind::Negate(operand) | ExprKind::Comma(_, operand) => {
            lacks_provenance(operand)
        }
        ExprKind::Arithmetic(_, left, _) => lacks_provenance(left),
        ExprKind::Conditional(_, yes, no) => lacks_provenance(yes) && lacks_provenance(no),
        ExprKind::Integer(_) => true,
        _ => false,
    }
}

/// Whether the result of `operator` on `__intcap`s may be derived from either operand.
pub fn commutes(operator: Arithmetic) -> bool {
    use Arithmetic::*;
    matches!(operator, Add | Multiply | And | Or | Xor)
}

impl Parser<'_> {
    /// Reads `(__cheri_addr T) operand` or one of its kin.
    pub(super) fn cheri_cast(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let keyword = self.advance();
        let ty = self.type_name()?;
        self.expect(")")?;
        let operand = self.unary()?;
        let mut operand = self.rvalue(operand)?;
        let gives_integer = matches!(keyword.text, "__cheri_addr" | "__cheri_offset");
        let suits = if gives_integer { ty.is_integer() } else { ty.is_capability() };
        if !operand.ty.is_capability() || !suits {
            bail!(keyword.loc, "'{}' cannot convert '{}' to '{ty}'", keyword.text, operand.ty);
        }
        if keyword.text == "__cheri_offset" {
            operand = instruction(Opcode::CGetOffset, Effect::Pure, vec![operand], Type::ULONG, keyword.loc);
        } else if gives_integer {
            operand = operand.converted(&Type::ULONG);
        }
        self.cast(operand, &ty)
    }

    /// A pointer that comes to point to `__cheri_input` data cannot store, and one to `__cheri_output` data cannot load.
    pub(super) fn restrict_direction(&self, pointer: Expr, from: Qualifiers) -> Expr {
        let Some(to) = pointer.ty.pointee().map(|pointee| pointee.innermost().qualifiers) else { return pointer };
        let mut lost = Perms::empty();
        lost.set(Perms::STORE | Perms::STORE_CAP, to.input && !from.input);
        lost.set(Perms::LOAD | Perms::LOAD_CAP, to.output && !from.output);
        if lost.is_empty() || self.in_static_initialiser {
            return pointer;
        }
        let (ty, loc) = (pointer.ty.clone(), pointer.loc);
        Expr::intrinsic(Intrinsic::Without(lost), vec![pointer], ty, loc)
    }

    /// How a pointer to a member is bounded here.
    pub(super) fn narrowing(&self, of_member: Narrowing) -> Narrowing {
        if self.dialect.bounds_subobjects && !self.keeps_bounds { of_member } else { Narrowing::None }
    }

    /// Makes a row of an array of arrays count as a member, so that it is bounded as one.
    pub(super) fn as_subobject(&self, element: Expr) -> Expr {
        let is_row = matches!(element.ty.kind, Kind::Array(_, Length::Fixed(_)));
        match self.narrowing(Narrowing::Exact) {
            Narrowing::Exact if is_row => {
                let (ty, loc) = (element.ty.clone(), element.loc);
                Expr::new(
                    ExprKind::Member { record: element, offset: 0, bits: None, narrowing: Narrowing::Exact },
                    ty,
                    loc,
                )
            }
            _ => element,
        }
    }

    /// Reads the argument of `__builtin_no_change_bounds`.
    pub(super) fn without_narrowing(&mut self) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.keeps_bounds, true);
        let expr = self.assignment();
        self.keeps_bounds = outer;
        expr
    }

    pub(super) fn check_provenance(&mut self, operator: Arithmetic, left: &Expr, right: &Expr, loc: Loc) {
        let may_be_pointer = |expr: &Expr| expr.ty.has_rank(Rank::Cap) && !lacks_provenance(expr);
        // The left operand's check follows a whole chain of operations, so it comes last.
        if commutes(operator) && may_be_pointer(right) && may_be_pointer(left) {
            let advice = "the result is derived from the left; cast the other to size_t";
            self.warn(Warning::Provenance, loc, format!("either '{}' could be the pointer, and {advice}", left.ty));
        }
    }

    /// Warns of a conversion of `value` to the pointer type `ty` that cannot give a pointer which works.
    pub(super) fn check_new_pointer(&mut self, value: &Expr, ty: &Type) -> Result<()> {
        let from = &value.ty;
        if !from.is_capability() && evaluate_integer(value).is_none() {
            self.reject_guessed_pointer(value)?;
            let message = format!("a pointer made from '{from}' is not a valid capability; use uintptr_t to keep one");
            self.warn(Warning::CapabilityMisuse, value.loc, message);
        }
        if let ExprKind::AddressOf(object) = &*value.kind
            && let Some(align @ ..CAP_SIZE) = self.known_alignment(object)
            && let Some(pointee) = ty.pointee().filter(|pointee| pointee.align() >= CAP_SIZE)
            && pointee.holds_capability()
            && evaluate(value).is_none_or(|constant| constant.is_true().is_none())
        {
            let message = format!("'{pointee}' holds a capability, but this object is only aligned to {align}, not 16");
            self.warn(Warning::CapabilityMisuse, value.loc, message);
        }
        Ok(())
    }

    /// The alignment of an array of this file's or of a member, which is how programs set aside raw storage.
    fn known_alignment(&self, object: &Expr) -> Option<u64> {
        if !matches!(object.ty.kind, Kind::Array(_, Length::Fixed(CAP_SIZE..))) {
            return None;
        }
        Some(match &*object.kind {
            ExprKind::Local(local) => self.body.locals[local.0].align,
            ExprKind::Global(symbol) => self.globals.get(symbol)?.align.max(object.ty.align()),
            ExprKind::Member { record, offset, .. } => {
                let layout = record.ty.layout()?;
                let by_place = layout.align.min(1 << offset.trailing_zeros().min(CAP_SIZE.ilog2()));
                member_alignment(&layout, *offset, &object.ty)?.max(by_place)
            }
            _ => return None,
        })
    }
}
