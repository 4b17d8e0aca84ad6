//! Initialisers, with their designators and elided braces, and the static data that constant ones become.

use super::complex::constant_parts;
use super::declarator::array_of;
use super::record::find_member;
use super::{Global, Parser};
use crate::diagnostic::{Result, Warning, bail};
use crate::object::{Relocation, RelocationKind, Section, SectionKind};
use crate::syntax::ast::{Expr, ExprKind, Initialiser, Store};
use crate::syntax::constant::{Constant, evaluate, float_bits};
use crate::syntax::types::{Kind, Length, MAX_OBJECT_SIZE, Member, Type};
use crate::unit::Definition;

/// The most that a static initialiser may span, and the most elements that a range designator may name.
const MAX_INITIALISED: u64 = 1 << 28;
const MAX_RANGE: u64 = 1 << 22;

#[derive(Default)]
struct Progress {
    stores: Initialiser,
    /// An expression that has been read, but whose place is not known until its type has been compared.
    waiting: Option<Expr>,
    /// The greatest offset stored to, which tells when nothing can be overridden.
    highest: Option<u64>,
    /// Assignments to the hidden variables that keep the value for a range of elements.
    saves: Vec<Expr>,
}

/// How the initialisers of an aggregate's elements begin.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    Brace,
    Designator,
    Elided,
}

impl Progress {
    fn push(&mut self, store: Store) {
        self.highest = self.highest.max(Some(store.offset));
        self.stores.push(store);
    }

    /// Forgets what earlier designators stored in an object that is now initialised afresh.
    fn forget(&mut self, object: &Member) {
        if object.bits.is_none() && self.highest >= Some(object.offset) {
            let range = object.offset..object.offset + object.ty.size().unwrap_or(0);
            self.stores.retain(|store| !range.contains(&store.offset));
        }
    }
}

/// Whether one expression initialises it.
fn is_single(ty: &Type) -> bool {
    ty.is_scalar() || ty.is_complex()
}

/// The element or member at `index`, with its offset in the whole object.
fn element(aggregate: &Member, index: u64) -> Option<Member> {
    let member = match &aggregate.ty.kind {
        Kind::Array(_, Length::Fixed(count)) if index >= *count => return None,
        Kind::Array(element, _) => {
            let offset = element.size()?.checked_mul(index).filter(|&offset| offset < MAX_OBJECT_SIZE)?;
            Member::at(offset, Type::clone(element))
        }
        _ => aggregate.ty.layout()?.members.get(index as usize)?.clone(),
    };
    Some(Member { offset: aggregate.offset + member.offset, ..member })
}

impl Parser<'_> {
    /// Reads an initialiser for an object of type `ty`, which it completes if it is an array of unknown length.
    pub(super) fn initialiser(&mut self, ty: Type) -> Result<(Type, Initialiser)> {
        let loc = self.loc();
        if ty.is_variable_length() || (ty.size().is_none() && !ty.is_array()) {
            bail!(loc, "an object of type '{ty}' cannot be initialised");
        }
        let mut progress = Progress::default();
        let object = Member::at(0, ty);
        if !is_single(&object.ty) && !self.at("{") {
            let value = self.assignment()?;
            if !self.initialises_whole(&object.ty, &value) {
                bail!(loc, "cannot initialise '{}' with '{}'", object.ty, value.ty);
            }
            progress.waiting = Some(value);
        }
        let count = self.initialise(&object, &mut progress)?;
        let ty = match &object.ty.kind {
            Kind::Array(element, Length::Unknown) => array_of(Type::clone(element), Length::Fixed(count), loc)?,
            _ => object.ty,
        };
        if let Some(first) = progress.stores.first_mut() {
            first.value = progress.saves.into_iter().rfold(first.value.clone(), |rest, save| save.then(rest));
        }
        Ok((ty, progress.stores))
    }

    pub(super) fn automatic_initialiser(&mut self, ty: Type) -> Result<(Type, Initialiser)> {
        let (ty, stores) = self.initialiser(ty)?;
        if let Some(store) = stores.iter().find(|store| Some(end_of(store)) > ty.size()) {
            bail!(store.value.loc, "a flexible array member can only be initialised in static storage");
        }
        Ok((ty, stores))
    }

    /// Whether `value` is a record of type `ty`, or a string literal that suits an array of that type.
    fn initialises_whole(&self, ty: &Type, value: &Expr) -> bool {
        match (&ty.kind, &value.ty.kind, &*value.kind) {
            (Kind::Array(wanted, _), Kind::Array(given, _), ExprKind::Global(symbol)) => {
                wanted.is_integer() && wanted.size() == given.size() && self.unit[*symbol].name.is_empty()
            }
            _ => ty.is_record() && ty.matches(&value.ty),
        }
    }

    /// Returns the number of elements that were initialised.
    fn initialise(&mut self, object: &Member, progress: &mut Progress) -> Result<u64> {
        if progress.waiting.is_none() && self.eat("{") {
            progress.forget(object);
            let count = self.nested(|p| p.braced(object, progress))?;
            self.skip_excess(&object.ty)?;
            return self.expect("}").map(|()| count);
        }
        let mut value = match progress.waiting.take() {
            Some(value) => value,
            None => self.assignment()?,
        };
        let mut count = 1;
        if is_single(&object.ty) {
            value = self.assigned(value, &object.ty)?;
            if let Some(parts) = constant_parts(&value) {
                parts
                    .iter()
                    .for_each(|part| progress.push(Store { offset: object.offset + part.offset, ..part.clone() }));
                return Ok(count);
            }
        } else if self.initialises_whole(&object.ty, &value) {
            progress.forget(object);
        } else {
            progress.waiting = Some(value);
            return self.nested(|p| p.elements(object, Opening::Elided, progress));
        }
        if let (Kind::Array(_, room), Kind::Array(_, Length::Fixed(length))) = (&object.ty.kind, &mut value.ty.kind) {
            if let Length::Fixed(room) = *room {
                if *length > room + 1 {
                    self.warn(
                        Warning::ExcessInitialisers,
                        value.loc,
                        "the string is too long for the array".to_owned(),
                    );
                }
                *length = room.min(*length);
            }
            count = *length;
        }
        progress.push(Store { offset: object.offset, bits: object.bits, value });
        Ok(count)
    }

    /// Reads what is left between braces whose object is full.
    fn skip_excess(&mut self, ty: &Type) -> Result<()> {
        if self.eat(",") && !self.at("}") {
            self.warn(Warning::ExcessInitialisers, self.loc(), format!("too many initialisers for '{ty}'"));
            self.skip_initialisers()?;
        }
        Ok(())
    }

    fn skip_initialisers(&mut self) -> Result<()> {
        while !self.at("}") {
            if self.eat("{") {
                self.nested(Self::skip_initialisers)?;
                self.expect("}")?;
            } else {
                self.assignment()?;
            }
            if !self.eat(",") {
                break;
            }
        }
        Ok(())
    }

    fn braced(&mut self, object: &Member, progress: &mut Progress) -> Result<u64> {
        if self.at("}") {
            return Ok(0);
        }
        if object.ty.is_array() && !self.at("{") && !self.at_designator(0) {
            progress.waiting = Some(self.assignment()?);
        }
        if is_single(&object.ty)
            || progress.waiting.as_ref().is_some_and(|value| self.initialises_whole(&object.ty, value))
        {
            return self.initialise(object, progress);
        }
        self.elements(object, Opening::Brace, progress)
    }

    fn at_designator(&self, distance: usize) -> bool {
        matches!(self.peek_at(distance).text, "." | "[")
    }

    /// Reads initialisers for successive elements. Without braces of its own, stops before a comma when it is full.
    fn elements(&mut self, aggregate: &Member, opening: Opening, progress: &mut Progress) -> Result<u64> {
        let (mut index, mut count) = (0, 0);
        loop {
            if progress.waiting.is_none() && self.at_designator(0) {
                index = self.designated(aggregate, progress)?;
            } else {
                let Some(element) = element(aggregate, index) else {
                    bail!(self.loc(), "'{}' has no element to initialise", aggregate.ty)
                };
                self.initialise(&element, progress)?;
            }
            index = if aggregate.ty.is_union() { u64::MAX } else { index + 1 };
            count = count.max(index);
            let belongs_outside = match self.at_designator(1) {
                true => opening != Opening::Brace,
                false => element(aggregate, index).is_none(),
            };
            if belongs_outside || self.peek_at(1).text == "}" || !self.eat(",") {
                return Ok(count);
            }
        }
    }

    /// Reads a designation and its initialiser. Returns the index of the last element that it named.
    fn designated(&mut self, aggregate: &Member, progress: &mut Progress) -> Result<u64> {
        let loc = self.loc();
        let (first, last) = self.designator(aggregate)?;
        let (Some(target), Some(_)) =
            (element(aggregate, first), element(aggregate, last).filter(|_| first <= last && last - first < MAX_RANGE))
        else {
            bail!(loc, "the designator is outside '{}'", aggregate.ty)
        };
        let mut own = Progress::default();
        let destination = if first == last { &mut *progress } else { &mut own };
        if self.at_designator(0) {
            self.nested(|p| p.elements(&target, Opening::Designator, destination))?;
        } else {
            self.eat("=");
            if aggregate.ty.is_union() {
                destination.forget(aggregate);
            }
            self.initialise(&target, destination)?;
        }
        progress.saves.append(&mut own.saves);
        for store in &mut own.stores {
            // GNU C evaluates the value once. A string is copied as it is.
            if !self.in_static_initialiser && evaluate(&store.value).is_none() && !store.value.ty.is_array() {
                progress.saves.push(self.save(&mut store.value));
            }
        }
        for step in 0..=last - first {
            let distance = step * target.ty.size().unwrap_or(0);
            own.stores
                .iter()
                .for_each(|store| progress.push(Store { offset: store.offset + distance, ..store.clone() }));
        }
        Ok(last)
    }

    /// Reads one designator, giving a range of indices. One that names part of an anonymous member is left unread.
    fn designator(&mut self, aggregate: &Member) -> Result<(u64, u64)> {
        let (loc, start) = (self.loc(), self.position);
        if aggregate.ty.is_array() && self.eat("[") {
            let first = self.integer_constant()?;
            let last = if self.eat("...") { self.integer_constant()? } else { first };
            return self.expect("]").map(|()| (first as u64, last as u64));
        }
        let Some(layout) = aggregate.ty.layout().filter(|_| self.eat(".")) else {
            bail!(loc, "the designator does not suit '{}'", aggregate.ty)
        };
        let name = self.identifier()?;
        let Some((index, _)) = find_member(&layout, name) else {
            bail!(loc, "'{}' has no member named '{name}'", aggregate.ty)
        };
        if layout.members[index].name.is_none() {
            self.position = start;
        }
        Ok((index as u64, index as u64))
    }

    /// Computes the contents of a variable with static storage.
    pub(super) fn static_data(&self, global: &Global, stores: &[Store]) -> Result<Section> {
        let ty = &global.ty;
        let Some(size) = ty.size() else { bail!(global.loc, "a variable cannot have the incomplete type '{ty}'") };
        let initialised = stores.iter().map(end_of).max().unwrap_or(0);
        if initialised > MAX_INITIALISED {
            bail!(global.loc, "the initialiser is too large");
        }
        let kind = match ty.innermost().qualifiers {
            _ if global.thread_local => SectionKind::ThreadLocal,
            qualifiers if qualifiers.constant && !qualifiers.volatile => SectionKind::Constant,
            _ => SectionKind::Variable,
        };
        let (size, align) = (size.max(initialised), global.align.max(ty.align()));
        let mut section = Section { kind, size, align, bytes: vec![0; initialised as usize], ..Section::default() };
        let mut written = 0;
        for store in stores {
            if store.offset < written {
                section
                    .relocations
                    .retain(|relocation| !(store.offset..end_of(store)).contains(&relocation.offset.into()));
            }
            written = written.max(end_of(store));
            self.write_constant(store, &mut section)?;
        }
        if section.relocations.is_empty() && section.bytes.iter().all(|&byte| byte == 0) {
            section.bytes.clear();
        }
        Ok(section)
    }

    fn write_constant(&self, store: &Store, section: &mut Section) -> Result<()> {
        let Store { offset, bits, value } = store;
        let bytes = &mut section.bytes[*offset as usize..end_of(store) as usize];
        if let ExprKind::Global(symbol) = *value.kind
            && let Some(Definition::Data(source)) = &self.unit[symbol].definition
            && (self.unit[symbol].name.is_empty() || source.kind == SectionKind::Constant)
        {
            bytes.iter_mut().zip(&source.bytes).for_each(|(to, from)| *to = *from);
            let inside = source.relocations.iter().filter(|relocation| (relocation.offset as usize) < bytes.len());
            section.relocations.extend(
                inside.map(|&relocation| Relocation { offset: relocation.offset + *offset as u32, ..relocation }),
            );
            return Ok(());
        }
        let mut encoded = match (evaluate(value), &value.ty.kind) {
            (Some(Constant::Float(number)), Kind::Float(precision)) => float_bits(number, *precision),
            (Some(Constant::Integer(number)), _) if value.ty.is_capability() => u128::from(number as u64),
            (Some(Constant::Integer(number)), _) => number as u128,
            (Some(Constant::Address(symbol, addend)), _) if bits.is_none() => {
                let kind = if value.ty.is_capability() { RelocationKind::Capability } else { RelocationKind::Address };
                if kind == RelocationKind::Capability && (offset % 16 != 0 || section.align < 16) {
                    bail!(value.loc, "a pointer can only be stored at an address that is a multiple of 16");
                }
                section.relocations.push(Relocation { offset: *offset as u32, kind, symbol, addend });
                0
            }
            _ => bail!(value.loc, "the initialiser is not a constant"),
        };
        if let Some(bits) = bits {
            let old = bytes.iter().rev().fold(0, |old, &byte| old << 8 | u128::from(byte));
            let mask = ((1 << bits.width) - 1) << bits.shift;
            encoded = old & !mask | encoded << bits.shift & mask;
        }
        bytes.copy_from_slice(&encoded.to_le_bytes()[..bytes.len()]);
        Ok(())
    }
}

fn end_of(store: &Store) -> u64 {
    store.offset + store.bits.map_or_else(|| store.value.ty.size().unwrap_or(0), |bits| bits.bytes.into())
}
