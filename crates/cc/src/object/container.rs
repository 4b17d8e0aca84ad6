//! The ELF file around an object. It lists the global symbols, because libtool and others ask `nm` what to export.
//!
//! The linker reads nothing of it but the one section that holds the object.

use object::read::elf::{FileHeader, SectionHeader};
use object::write::{self, StandardSection, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope, elf};

use super::{Binding, Object, SectionKind, Visibility};
use crate::link::c_string;

const SECTION_NAME: &[u8] = b".capsweep.object";

pub fn wrap(object: &Object, contents: &[u8]) -> Vec<u8> {
    let mut file = write::Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
    let holder = file.add_section(Vec::new(), SECTION_NAME.into(), object::SectionKind::Other);
    file.set_section_data(holder, contents, 1);
    for symbol in object.exports().chain(object.imports()) {
        let section = symbol.definition.map(|(index, _)| &object.sections[index as usize]);
        let (place, kind) = match section.map(|section| section.kind) {
            None => (None, SymbolKind::Unknown),
            Some(SectionKind::Code) => (Some(StandardSection::Text), SymbolKind::Text),
            Some(SectionKind::Constant) => (Some(StandardSection::ReadOnlyData), SymbolKind::Data),
            Some(SectionKind::ThreadLocal) => (Some(StandardSection::Tls), SymbolKind::Tls),
            Some(SectionKind::Variable) => (Some(StandardSection::Data), SymbolKind::Data),
        };
        let place = place.map_or(SymbolSection::Undefined, |place| SymbolSection::Section(file.section_id(place)));
        file.add_symbol(write::Symbol {
            name: c_string(&symbol.name).into(),
            value: 0,
            size: section.map_or(0, |section| section.size),
            kind,
            scope: if symbol.visibility == Visibility::Hidden { SymbolScope::Linkage } else { SymbolScope::Dynamic },
            weak: symbol.binding == Binding::Weak,
            section: place,
            flags: SymbolFlags::None,
        });
    }
    file.write().expect("ELF can hold any such symbol")
}

/// What was wrapped, if this is such a file.
pub fn contents(file: &[u8]) -> Option<&[u8]> {
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let (_, section) = header.sections(endian, file).ok()?.section_by_name(endian, SECTION_NAME)?;
    section.data(endian, file).ok()
}
