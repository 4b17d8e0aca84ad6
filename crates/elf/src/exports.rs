//! The symbols that an image offers to others, and their versions.

use std::collections::HashMap;

use goblin::elf::Elf;
use goblin::elf::symver::{VER_FLG_BASE, Versym};

use crate::{Symbol, SymbolKind};

/// A symbol that other images can bind to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Export {
    /// What it is, and where.
    pub symbol: Symbol,
    /// Where its name is loaded.
    pub name_address: u64,
    version: Option<Box<str>>,
    /// Whether only a reference that names its version finds it.
    is_outdated: bool,
}

/// All that an image exports.
#[derive(Debug)]
pub struct Exports {
    by_name: Vec<Export>,
}

impl Exports {
    /// `names_address` is where the table of names is loaded.
    pub(crate) fn read(elf: &Elf, versions: &Versions, names_address: u64) -> Self {
        let export = |(index, entry)| {
            Some(Export {
                symbol: Symbol::defined_by(&entry, &elf.dynstrtab).filter(|symbol| symbol.is_global)?,
                name_address: names_address.wrapping_add(entry.st_name as u64),
                version: versions.of(index),
                is_outdated: versions.entry(index).is_some_and(|version| version.is_hidden()),
            })
        };
        let mut by_name: Vec<_> = elf.dynsyms.iter().enumerate().filter_map(export).collect();
        by_name.sort_by(|a, b| a.symbol.name.cmp(&b.symbol.name));
        Self { by_name }
    }

    /// The symbol of this name, in that version or else in its current one. A symbol with no version suits any.
    pub fn find(&self, name: &str, version: Option<&str>) -> Option<&Symbol> {
        let first = self.by_name.partition_point(|export| *export.symbol.name < *name);
        let mut namesakes = self.by_name[first..].iter().take_while(|export| *export.symbol.name == *name);
        let suits = |export: &&Export| match (version, &export.version) {
            (Some(wanted), Some(offered)) => *wanted == **offered,
            _ => !export.is_outdated,
        };
        namesakes.find(suits).map(|export| &export.symbol)
    }

    /// The function or object that covers `address`.
    pub fn covering(&self, address: u64) -> Option<&Export> {
        self.by_name.iter().find(|Export { symbol, .. }| {
            symbol.kind != SymbolKind::ThreadLocal && address.wrapping_sub(symbol.address) < symbol.size.max(1)
        })
    }

    /// The current version of each symbol.
    pub fn iter(&self) -> impl Iterator<Item = &Symbol> {
        self.by_name.iter().filter(|export| !export.is_outdated).map(|export| &export.symbol)
    }
}

/// The version that each dynamic symbol has or asks for.
pub(crate) struct Versions<'a> {
    elf: &'a Elf<'a>,
    names: HashMap<u16, &'a str>,
}

impl<'a> Versions<'a> {
    pub fn read(elf: &'a Elf<'a>) -> Self {
        let mut names = HashMap::new();
        let mut add = |number: u16, name| names.extend(elf.dynstrtab.get_at(name).map(|name| (number, name)));
        // The base entry names the file, and is no version.
        for defined in elf.verdef.iter().flatten().filter(|defined| defined.vd_flags & VER_FLG_BASE == 0) {
            defined.iter().take(1).for_each(|name| add(defined.vd_ndx, name.vda_name));
        }
        for library in elf.verneed.iter().flatten() {
            library.iter().for_each(|needed| add(needed.vna_other, needed.vna_name));
        }
        Self { elf, names }
    }

    fn entry(&self, symbol: usize) -> Option<Versym> {
        self.elf.versym.as_ref()?.get_at(symbol)
    }

    pub fn of(&self, symbol: usize) -> Option<Box<str>> {
        self.names.get(&self.entry(symbol)?.version()).map(|&name| name.into())
    }
}
