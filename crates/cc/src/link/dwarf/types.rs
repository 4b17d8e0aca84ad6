//! The entries for types.

use gimli::write::{AttributeValue, UnitEntryId};

use super::UnitWriter;
use crate::object::debug::{ADDRESS_SIZE, Encoding, Member, Type, TypeId};

impl UnitWriter<'_> {
    /// Types refer to each other in circles, so every entry is made before any is filled in.
    pub(super) fn add_types(&mut self) {
        let types = &self.object.debug.types;
        self.types = types.iter().map(|ty| self.add_type(ty)).collect();
        for (ty, entry) in types.iter().zip(self.types.clone()) {
            entry.into_iter().for_each(|entry| self.fill_in(entry, ty));
        }
    }

    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: TypeId) {
        if let Some(described) = self.types[ty.0 as usize] {
            self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(described));
        }
    }

    fn add_type(&mut self, ty: &Type) -> Option<UnitEntryId> {
        let (tag, name, size) = match ty {
            Type::Void => return None,
            Type::Base { name, size, .. } => (gimli::DW_TAG_base_type, Some(name), Some(*size)),
            Type::Pointer(_) => (gimli::DW_TAG_pointer_type, None, Some(ADDRESS_SIZE)),
            Type::Constant(_) => (gimli::DW_TAG_const_type, None, None),
            Type::Volatile(_) => (gimli::DW_TAG_volatile_type, None, None),
            Type::Typedef { name, .. } => (gimli::DW_TAG_typedef, Some(name), None),
            Type::Array { .. } => (gimli::DW_TAG_array_type, None, None),
            Type::Function { .. } => (gimli::DW_TAG_subroutine_type, None, None),
            Type::Enumeration { tag, size, .. } => (gimli::DW_TAG_enumeration_type, tag.as_ref(), Some(*size)),
            Type::Record { tag, is_union: true, size, .. } => (gimli::DW_TAG_union_type, tag.as_ref(), *size),
            Type::Record { tag, size, .. } => (gimli::DW_TAG_structure_type, tag.as_ref(), *size),
        };
        let entry = self.add(self.unit.root(), tag, name.map(String::as_str));
        size.into_iter().for_each(|size| self.set(entry, gimli::DW_AT_byte_size, AttributeValue::Udata(size)));
        Some(entry)
    }

    fn fill_in(&mut self, entry: UnitEntryId, ty: &Type) {
        match ty {
            Type::Void => {}
            Type::Base { encoding, .. } => self.set(entry, gimli::DW_AT_encoding, encoding_of(*encoding)),
            Type::Pointer(inner)
            | Type::Constant(inner)
            | Type::Volatile(inner)
            | Type::Typedef { meaning: inner, .. } => {
                self.set_type(entry, *inner);
            }
            Type::Array { element, count } => {
                self.set_type(entry, *element);
                let range = self.add(entry, gimli::DW_TAG_subrange_type, None);
                count.iter().for_each(|&count| self.set(range, gimli::DW_AT_count, AttributeValue::Udata(count)));
            }
            Type::Function { result, parameters, is_variadic } => {
                self.set_type(entry, *result);
                self.set(entry, gimli::DW_AT_prototyped, AttributeValue::FlagPresent);
                for &parameter in parameters {
                    let child = self.add(entry, gimli::DW_TAG_formal_parameter, None);
                    self.set_type(child, parameter);
                }
                if *is_variadic {
                    self.add(entry, gimli::DW_TAG_unspecified_parameters, None);
                }
            }
            Type::Enumeration { integer, enumerators, .. } => {
                self.set_type(entry, *integer);
                for (name, value) in enumerators {
                    let child = self.add(entry, gimli::DW_TAG_enumerator, Some(name));
                    self.set(child, gimli::DW_AT_const_value, AttributeValue::Sdata(*value));
                }
            }
            Type::Record { size: None, .. } => self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent),
            Type::Record { members, .. } => members.iter().for_each(|member| self.add_member(entry, member)),
        }
    }

    fn add_member(&mut self, record: UnitEntryId, member: &Member) {
        let entry = self.add(record, gimli::DW_TAG_member, member.name.as_deref());
        self.set_type(entry, member.ty);
        let Some(bits) = &member.bits else {
            return self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Udata(member.offset));
        };
        let first = member.offset.saturating_mul(u8::BITS.into()).saturating_add(bits.start.into());
        self.set(entry, gimli::DW_AT_data_bit_offset, AttributeValue::Udata(first));
        self.set(entry, gimli::DW_AT_bit_size, AttributeValue::Udata(bits.len() as u64));
    }
}

fn encoding_of(encoding: Encoding) -> AttributeValue {
    AttributeValue::Encoding(match encoding {
        Encoding::Boolean => gimli::DW_ATE_boolean,
        Encoding::Signed => gimli::DW_ATE_signed,
        Encoding::Unsigned => gimli::DW_ATE_unsigned,
        Encoding::SignedCharacter => gimli::DW_ATE_signed_char,
        Encoding::UnsignedCharacter => gimli::DW_ATE_unsigned_char,
        Encoding::Float => gimli::DW_ATE_float,
        Encoding::Complex => gimli::DW_ATE_complex_float,
    })
}
