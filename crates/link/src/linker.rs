//! Binds an executable and its libraries to each other, in the place of CheriBSD's `rtld`.
//!
//! Every image has its address by then, so each relocation is worked out once, however many processes start.

use std::ops::Range;

use capsweep_cap::{Capability, Perms};
use capsweep_elf::{CapReloc, CapRelocKind, ElfError, Image, Relocation, RelocationKind, Symbol, SymbolKind};
use capsweep_emu::isa::{Assembler, Reg};
use capsweep_mmu::PAGE_SIZE;

use crate::addresses::{capability, code_capability};
use crate::error::LoadError;
use crate::module::Module;
use crate::program::Library;

/// The thread-local pointer that FreeBSD's `<ctype.h>` reads inline. Null means the process's locale.
const THREAD_LOCALE: &str = "_ThreadRuneLocale";
/// The offset from the thread pointer of a slot in the thread control block that the C library leaves null.
const NULL_THREAD_POINTER: i64 = -32;

/// The libraries of CheriBSD that the C library stands in for.
const PROVIDED: [&str; 9] = ["libc", "libm", "libthr", "libpthread", "libsys", "librt", "libdl", "libgcc_s", "ld-elf"];

/// Where the library takes over from the linker.
const LIBRARY_ENTRY: &str = "__rtld_start";
/// Missing imports point at a stub each, from here up.
const STUBS: u64 = 0x3000_0000;
const STUB_SIZE: u64 = 16;
const NOT_WRITABLE: Perms = Perms::DATA.difference(Perms::STORE.union(Perms::STORE_CAP).union(Perms::STORE_LOCAL));

/// What has to be written into a program's images once they are mapped.
#[derive(Debug)]
pub struct Linkage {
    entry: Capability,
    pub(crate) missing: Vec<Box<str>>,
    /// Each with its place.
    pub capabilities: Vec<(u64, Capability)>,
    /// Each with its place.
    pub words: Vec<(u64, u64)>,
}

/// Refuses a program of which any image names a library that is not there.
pub(crate) fn check_needs(executable: &Image, libraries: &[Library]) -> Result<(), LoadError> {
    let is_there = |name: &str| {
        name.split('.').next().is_some_and(|stem| PROVIDED.contains(&stem))
            || libraries.iter().any(|library| library.name == name)
    };
    let images = libraries.iter().map(|library| &library.image).chain([executable]);
    let needed = images.filter_map(Image::dynamic).flat_map(|dynamic| &dynamic.libraries);
    let absent: Vec<_> = needed.filter(|name| !is_there(name)).map(|name| name.escape_debug().to_string()).collect();
    if absent.is_empty() { Ok(()) } else { Err(LoadError::MissingLibraries(absent)) }
}

/// The first library that defines `name`, and its definition.
fn look_up<'a>(modules: &'a [Module], name: &str) -> Option<(&'a Module, &'a Symbol)> {
    modules[1..].iter().find_map(|library| Some((library, exported(library, name)?)))
}

impl Linkage {
    /// The first of `modules` is the executable.
    pub(crate) fn new(modules: &[Module]) -> Result<Self, LoadError> {
        let (starter, start) = look_up(modules, LIBRARY_ENTRY).ok_or(LoadError::NoLibrary)?;
        let entry = pointer_to(starter, start, 0).unsealed();
        let mut linkage = Self { entry, missing: Vec::new(), capabilities: Vec::new(), words: Vec::new() };
        for library in &modules[1..] {
            linkage.relocate_library(library, &modules[0])?;
        }
        linkage.capabilities.extend(own_capabilities(&modules[0])?);
        for module in modules {
            for relocation in module.image().dynamic().iter().flat_map(|dynamic| &dynamic.relocations) {
                linkage.bind(modules, module, relocation)?;
            }
        }
        Ok(linkage)
    }

    /// Variables such as `environ` belong to the executable, and a library has to use those.
    fn relocate_library(&mut self, library: &Module, executable: &Module) -> Result<(), LoadError> {
        let exports = executable.image().dynamic().into_iter().flat_map(|dynamic| dynamic.exports.iter());
        let variables = exports.filter(|symbol| symbol.kind == SymbolKind::Object);
        let overridden: Vec<_> =
            variables.filter_map(|symbol| Some((exported(library, &symbol.name)?.address, symbol))).collect();
        for entry in library.image().cap_relocs()? {
            let value = match overridden.iter().find(|&&(address, _)| address == entry.base) {
                Some((_, symbol)) => pointer_to(executable, symbol, entry.offset as i64),
                None => derive(library, &entry),
            };
            self.capabilities.push((place_in(library, entry.location)?, value));
        }
        Ok(())
    }

    fn bind(&mut self, modules: &[Module], module: &Module, relocation: &Relocation) -> Result<(), LoadError> {
        let place = place_in(module, relocation.location)?;
        let word = match (relocation.kind, &relocation.definition) {
            (RelocationKind::Capability, _) => {
                let pointer = self.resolve(modules, module, relocation);
                self.capabilities.push((place, pointer));
                return Ok(());
            }
            (RelocationKind::Address, _) if relocation.name.is_empty() => module.locate(relocation.addend as u64),
            (RelocationKind::Address, _) => self.resolve(modules, module, relocation).address(),
            (RelocationKind::TlsOffset, None) if &*relocation.name == THREAD_LOCALE => NULL_THREAD_POINTER as u64,
            (_, None) if !relocation.name.is_empty() && &*relocation.name != THREAD_LOCALE => {
                let name = relocation.name.escape_debug();
                return Err(ElfError::Unsupported(format!("it imports the thread-local variable {name}")).into());
            }
            _ if !std::ptr::eq(module, &modules[0]) => {
                return Err(ElfError::Unsupported("a library has thread-local variables".into()).into());
            }
            (RelocationKind::TlsModule, _) => 1,
            (RelocationKind::TlsOffset, symbol) => {
                symbol.as_ref().map_or(0, |symbol| symbol.address).wrapping_add_signed(relocation.addend)
            }
        };
        self.words.push((place, word));
        Ok(())
    }

    fn resolve(&mut self, modules: &[Module], module: &Module, relocation: &Relocation) -> Capability {
        if let Some(symbol) = &relocation.definition {
            return pointer_to(module, symbol, relocation.addend);
        }
        if let Some((library, symbol)) = look_up(modules, &relocation.name) {
            return pointer_to(library, symbol, relocation.addend);
        }
        if relocation.is_weak {
            return Capability::from_int(relocation.addend as u64);
        }
        let index = self.missing.iter().position(|name| *name == relocation.name).unwrap_or_else(|| {
            self.missing.push(relocation.name.clone());
            self.missing.len() - 1
        });
        let stub = STUBS + index as u64 * STUB_SIZE;
        // A missing variable has no tag, and the fault report knows it by its base.
        code_capability(module.image().target(), &(stub..stub + STUB_SIZE)).into_sentry().tagged_if(!relocation.is_data)
    }

    pub(crate) fn missing_at(&self, address: u64) -> Option<&str> {
        self.missing.get(usize::try_from(address.checked_sub(STUBS)? / STUB_SIZE).ok()?).map(|name| &**name)
    }

    /// Where the first thread starts.
    pub fn entry(&self) -> Capability {
        self.entry
    }

    /// The code that missing imports point at, and its pages.
    pub fn stubs(&self) -> Option<(Range<u64>, Assembler)> {
        let mut stubs = Assembler::new();
        for _ in &self.missing {
            stubs.li(Reg::T0, capsweep_host_calls::MISSING_IMPORT as i64).ecall();
            while !stubs.offset().is_multiple_of(STUB_SIZE) {
                stubs.ecall();
            }
        }
        (!self.missing.is_empty()).then(|| (STUBS..STUBS + stubs.offset().next_multiple_of(PAGE_SIZE), stubs))
    }
}

/// The capabilities that `module` holds to its own parts, each with its place.
pub fn own_capabilities(module: &Module) -> Result<Vec<(u64, Capability)>, ElfError> {
    let entries = module.image().cap_relocs()?;
    entries.iter().map(|entry| Ok((place_in(module, entry.location)?, derive(module, entry)))).collect()
}

/// A read-only capability to a part of `module`; untagged if the part is outside it.
pub fn constant(module: &Module, part: &Range<u64>) -> Capability {
    data(module, part.start, part.end - part.start, NOT_WRITABLE)
}

fn exported<'a>(library: &'a Module, name: &str) -> Option<&'a Symbol> {
    library.image().symbols().named(name).filter(|symbol| symbol.is_global)
}

fn place_in(module: &Module, location: u64) -> Result<u64, ElfError> {
    match module.image().segments().iter().any(|segment| segment.memory.contains(&location)) {
        true => Ok(module.locate(location)),
        false => Err(ElfError::Inconsistent(format!("the relocation at {location:#x} is outside the program"))),
    }
}

fn pointer_to(module: &Module, symbol: &Symbol, addend: i64) -> Capability {
    if symbol.kind == SymbolKind::Function {
        return code(module, symbol.address.wrapping_add_signed(addend)).into_sentry();
    }
    let is_writable =
        module.image().segments().iter().any(|segment| segment.writable && segment.memory.contains(&symbol.address));
    data(module, symbol.address, symbol.size, if is_writable { Perms::DATA } else { NOT_WRITABLE }).offset_by(addend)
}

fn derive(module: &Module, entry: &CapReloc) -> Capability {
    let CapReloc { base, offset, length, .. } = *entry;
    match entry.kind {
        CapRelocKind::Function => code(module, base.wrapping_add(offset)).into_sentry(),
        CapRelocKind::UnsealedCode => code(module, base.wrapping_add(offset)),
        CapRelocKind::Data => data(module, base, length, Perms::DATA).offset_by(offset as i64),
        CapRelocKind::Constant => data(module, base, length, NOT_WRITABLE).offset_by(offset as i64),
    }
}

/// Code reaches its globals through PCC, so a function's bounds are its whole image.
fn code(module: &Module, address: u64) -> Capability {
    code_capability(module.image().target(), &module.reservation()).with_address(module.locate(address))
}

fn data(module: &Module, address: u64, length: u64, perms: Perms) -> Capability {
    let pointer =
        capability(module.image().target(), &module.reservation(), perms).with_address(module.locate(address));
    if length == 0 { pointer } else { pointer.with_bounds(length) }
}
