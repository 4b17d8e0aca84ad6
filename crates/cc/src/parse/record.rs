//! Structures, unions and enumerations, and the layout of their members.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::attribute::Attributes;
use super::describe::Alias;
use super::{Name, Parser};
use crate::diagnostic::{Loc, Result, Warning, bail};
use crate::syntax::types::{
    BitField, CAP_SIZE, Kind, Layout, Length, MAX_OBJECT_SIZE, Member, Narrowing, Rank, Record, Type,
};

/// A member as it was declared.
struct Field<'a> {
    name: Option<&'a str>,
    loc: Loc,
    ty: Type,
    width: Option<u64>,
    attributes: Attributes,
}

impl<'a> Parser<'a> {
    /// Reads what follows `struct` or `union`.
    pub(super) fn record(&mut self, is_union: bool) -> Result<Type> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let (loc, tag) = (self.loc(), self.eat_identifier());
        if tag.is_none() && !self.at("{") {
            return Err(self.expected("a tag or '{'"));
        }
        let record = match tag.and_then(|tag| self.look_up_tag(tag)).map(|ty| ty.kind) {
            Some(Kind::Record(record)) if record.is_union == is_union => record,
            Some(_) => bail!(loc, "'{}' is another kind of tag", tag.unwrap_or_default()),
            None => {
                let record =
                    Rc::new(Record { tag: tag.map(str::to_owned), is_union, complex: None, layout: None.into() });
                self.records.push(record.clone());
                self.scope().tags.extend(tag.map(|tag| (tag, Type::new(Kind::Record(record.clone())))));
                record
            }
        };
        if self.eat("{") {
            let packing = self.input.pragmas.packing.at(self.loc());
            let mut fields = Vec::new();
            while !self.eat("}") {
                self.fields(&mut fields)?;
            }
            self.attributes(&mut attributes)?;
            let layout = lay_out(fields, is_union, &attributes, packing)?;
            if record.layout.borrow().is_some() {
                bail!(loc, "redefinition of '{record:?}'");
            }
            self.check_members(&layout, &record, loc)?;
            record.layout.replace(Some(Rc::new(layout)));
        }
        Ok(Type::new(Kind::Record(record)))
    }

    fn check_members(&mut self, layout: &Layout, record: &Record, loc: Loc) -> Result<()> {
        let mut names = FxHashSet::default();
        let mut pending = layout.members.clone();
        while let Some(member) = pending.pop() {
            match member.name {
                Some(name) if !names.insert(name.clone()) => bail!(loc, "'{record:?}' has a duplicate member '{name}'"),
                Some(_) => {}
                None => pending.extend(member.ty.layout().iter().flat_map(|inner| inner.members.clone())),
            }
        }
        let is_misplaced = |member: &&Member| layout.align < CAP_SIZE || !member.offset.is_multiple_of(CAP_SIZE);
        if let Some(member) = layout.members.iter().filter(is_misplaced).find(|member| member.ty.holds_capability()) {
            let name = member.name.as_deref().unwrap_or("<anonymous>");
            let message = format!("'{name}' of '{record:?}' holds a capability, but is not aligned to {CAP_SIZE}");
            self.warn(Warning::CapabilityMisuse, loc, message);
        }
        Ok(())
    }

    /// A definition or a bare declaration sees only the innermost scope's tags.
    fn look_up_tag(&self, tag: &str) -> Option<Type> {
        let visible = if self.at("{") || self.at(";") { 1 } else { self.scopes.len() };
        self.scopes.iter().rev().take(visible).find_map(|scope| scope.tags.get(tag)).cloned()
    }

    fn fields(&mut self, fields: &mut Vec<Field<'a>>) -> Result<()> {
        if self.eat(";") || self.static_assertion()? {
            return Ok(());
        }
        self.reject_unknown_type_name()?;
        if !self.starts_type(self.peek()) {
            return Err(self.expected("a member or '}'"));
        }
        let (loc, specifiers) = (self.loc(), self.specifiers()?);
        if self.eat(";") {
            if matches!(&specifiers.ty.kind, Kind::Record(record) if record.tag.is_none() && record.complex.is_none()) {
                fields.push(Field {
                    name: None,
                    loc,
                    ty: specifiers.ty,
                    width: None,
                    attributes: specifiers.attributes,
                });
            }
            return Ok(());
        }
        loop {
            let mut declarator = self.declarator(&specifiers)?;
            let (name, loc, ty) = (declarator.name, declarator.loc, declarator.ty);
            let width = if self.eat(":") { Some(self.bit_field_width(&ty, name.is_some())?) } else { None };
            self.attributes(&mut declarator.attributes)?;
            match name {
                None if width.is_none() => return Err(self.expected("the name of a member")),
                _ => fields.push(Field { name, loc, ty, width, attributes: declarator.attributes }),
            }
            if !self.eat(",") {
                return if self.at("}") { Ok(()) } else { self.expect(";") };
            }
        }
    }

    fn bit_field_width(&mut self, ty: &Type, named: bool) -> Result<u64> {
        let (loc, width) = (self.loc(), self.integer_constant()?);
        let Some(integer) = ty.as_integer().filter(|integer| integer.rank <= Rank::LongLong && !ty.qualifiers.atomic)
        else {
            bail!(loc, "a bit-field cannot have type '{ty}'")
        };
        let widest = if ty.is_bool() { 1 } else { integer.bits() };
        if !(i128::from(named)..=widest.into()).contains(&width) {
            bail!(loc, "a bit-field of type '{ty}' cannot be {width} bits wide");
        }
        Ok(width as u64)
    }

    /// Reads what follows `enum`. An enumeration is simply the integer type that gcc would choose for it.
    pub(super) fn enumeration(&mut self) -> Result<Type> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let (loc, tag) = (self.loc(), self.eat_identifier());
        if !self.eat("{") {
            let tag = tag.ok_or_else(|| self.expected("a tag or '{'"))?;
            return match self.look_up_tag(tag) {
                Some(ty) if ty.is_record() => bail!(loc, "'{tag}' is another kind of tag"),
                ty => Ok(ty.unwrap_or(Type::UINT)),
            };
        }
        if let Some(tag) = tag.filter(|tag| self.scope().tags.contains_key(tag)) {
            bail!(loc, "redefinition of the tag '{tag}'");
        }
        let (mut next, mut least, mut most) = (0, 0, 0);
        let mut enumerators = Vec::new();
        while !self.at("}") {
            let (loc, name) = (self.loc(), self.identifier()?);
            self.skip_attributes()?;
            let value = if self.eat("=") { self.integer_constant()? } else { next };
            let ty = if i32::try_from(value).is_ok() { Some(Type::INT) } else { narrowest(Rank::Int, value, value) };
            self.declare(
                name,
                Name::Enumerator(value, ty.ok_or_else(|| loc.error("the enumerator is too large"))?),
                loc,
            )?;
            enumerators.push((name, value as i64));
            (next, least, most) = (value + 1, value.min(least), value.max(most));
            if !self.eat(",") {
                break;
            }
        }
        self.expect("}")?;
        self.attributes(&mut attributes)?;
        let ty = narrowest(if attributes.packed { Rank::Char } else { Rank::Int }, least, most);
        let ty = ty.ok_or_else(|| loc.error("no integer type holds all of the enumerators"))?;
        let ty = self.aliased(ty, || Alias::Enumeration {
            tag: tag.map(str::to_owned),
            enumerators: enumerators.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        });
        self.scope().tags.extend(tag.map(|tag| (tag, ty.clone())));
        Ok(ty)
    }
}

fn narrowest(at_least: Rank, least: i128, most: i128) -> Option<Type> {
    let ranks = [Rank::Char, Rank::Short, Rank::Int, Rank::Long].into_iter().filter(|&rank| rank >= at_least);
    ranks
        .map(|rank| Type::integer(rank, least < 0))
        .find(|ty| ty.as_integer().is_some_and(|ty| ty.wrap(least) == least && ty.wrap(most) == most))
}

fn lay_out(fields: Vec<Field>, is_union: bool, attributes: &Attributes, packing: Option<u64>) -> Result<Layout> {
    let mut layout = Layout {
        align: attributes.align.unwrap_or(1),
        keeps_bounds: attributes.marks.keeps_bounds,
        is_open_ended: attributes.is_open_ended,
        ..Layout::default()
    };
    let mut end = 0u64;
    let count = fields.len();
    for (index, Field { name, loc, ty, width, attributes: own }) in fields.into_iter().enumerate() {
        let size = match ty.size() {
            Some(size) => size,
            None if index + 1 == count
                && matches!(&ty.kind, Kind::Array(element, Length::Unknown) if element.size().is_some()) =>
            {
                0
            }
            None if ty.is_variable_length() => bail!(loc, "a member cannot be a variable-length array"),
            None => bail!(loc, "member '{}' has the incomplete type '{ty}'", name.unwrap_or_default()),
        };
        let packed = attributes.packed || own.packed;
        let align = own.align.unwrap_or(1).max(if packed { 1 } else { ty.align() }).min(packing.unwrap_or(u64::MAX));
        let next = if is_union { 0 } else { end };
        let first_bit = match width {
            None => next.next_multiple_of(8 * align),
            Some(0) => next.next_multiple_of(8 * size),
            Some(_) if own.align.is_some() => next.next_multiple_of(8 * align),
            Some(width) if packed || packing.is_some() || next % (8 * size) + width <= 8 * size => next,
            Some(_) => next.next_multiple_of(8 * size),
        };
        end = end.max(first_bit + width.unwrap_or(8 * size));
        if end / 8 > MAX_OBJECT_SIZE {
            bail!(loc, "the structure is too large");
        }
        if name.is_none() && width.is_some() {
            continue;
        }
        layout.align = layout.align.max(align);
        let (offset, bits) = (first_bit / 8, width.map(|width| bit_field((first_bit % 8) as u32, width as u32)));
        if bits.is_some_and(|bits| bits.bytes > 8) {
            bail!(loc, "a packed bit-field that spans nine bytes is not supported");
        }
        let is_last = is_union || index + 1 == count;
        let narrowing = match narrowing_of(&ty, is_last) {
            _ if layout.keeps_bounds || own.marks.keeps_bounds => Narrowing::None,
            Narrowing::Exact if own.is_open_ended => Narrowing::Remainder,
            narrowing => narrowing,
        };
        layout.is_open_ended |= is_last && narrowing == Narrowing::Remainder;
        layout.holds_capability |= ty.holds_capability();
        layout.has_constant_member |= ty.has_constant_part();
        layout.members.push(Member { name: name.map(Rc::from), ty, offset, align, bits, narrowing });
    }
    layout.size = end.div_ceil(8).next_multiple_of(layout.align);
    for member in layout.members.iter_mut().filter(|member| is_union && member.narrowing == Narrowing::Exact) {
        member.narrowing = if layout.is_open_ended { Narrowing::Remainder } else { Narrowing::Union(layout.size) };
    }
    Ok(layout)
}

/// As in CHERI clang, a last array of at most one element is taken to be C89's way of writing a flexible one.
fn narrowing_of(ty: &Type, is_last: bool) -> Narrowing {
    let layout = ty.layout();
    match ty.kind {
        _ if ty.marks.keeps_bounds || layout.as_ref().is_some_and(|layout| layout.keeps_bounds) => Narrowing::None,
        _ if layout.is_some_and(|layout| layout.is_open_ended) => Narrowing::Remainder,
        Kind::Array(_, Length::Unknown | Length::Fixed(0 | 1)) if is_last => Narrowing::Remainder,
        _ => Narrowing::Exact,
    }
}

/// Only the bytes that hold part of the field are touched, as its neighbours may belong to another thread.
fn bit_field(shift: u32, width: u32) -> BitField {
    BitField { shift, width, bytes: (shift + width).div_ceil(8) }
}

/// The alignment of the member that lies at `offset` and is the size of `ty`, which may be inside an anonymous one.
pub fn member_alignment(layout: &Layout, offset: u64, ty: &Type) -> Option<u64> {
    layout.members.iter().find_map(|member| match member.name {
        Some(_) => (member.offset == offset && member.ty.size() == ty.size()).then_some(member.align),
        None => member_alignment(&*member.ty.layout()?, offset.checked_sub(member.offset)?, ty),
    })
}

/// Finds a member, looking inside anonymous ones. Also gives the index of the direct member that is or holds it.
pub fn find_member(layout: &Layout, name: &str) -> Option<(usize, Member)> {
    layout.members.iter().enumerate().find_map(|(index, member)| match &member.name {
        Some(own) => (**own == *name).then(|| (index, member.clone())),
        None => {
            let (_, inner) = find_member(&*member.ty.layout()?, name)?;
            Some((
                index,
                Member { offset: member.offset + inner.offset, ty: inner.ty.qualified(member.ty.qualifiers), ..inner },
            ))
        }
    })
}
