//! Binds the imports of a dynamically linked executable to capsweep's C library, in the place of CheriBSD's `rtld`.
//!
//! Both images have fixed addresses, so every relocation is worked out once, however many processes start.

use std::ops::Range;

use capsweep_cap::{Capability, Perms};
use capsweep_elf::{CapReloc, CapRelocKind, Dynamic, ElfError, Image, Relocation, RelocationKind, Symbol, SymbolKind};
use capsweep_emu::isa::{Assembler, Reg};
use capsweep_mmu::PAGE_SIZE;

use super::{LoadError, Loader, Module, capability, code_capability};

/// The host call that stands in for a function which the C library lacks.
pub(crate) const MISSING_IMPORT_CALL: u64 = 0x10300;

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

#[derive(Debug)]
pub(super) struct Linkage {
    pub(super) library: Module,
    /// Where the first thread starts.
    pub(super) entry: Capability,
    pub(super) missing: Vec<Box<str>>,
    capabilities: Vec<(u64, Capability)>,
    words: Vec<(u64, u64)>,
}

impl Linkage {
    pub(super) fn new(executable: &Module, dynamic: &Dynamic, library: Option<Image>) -> Result<Self, LoadError> {
        let is_provided = |name: &str| name.split('.').next().is_some_and(|stem| PROVIDED.contains(&stem));
        let absent: Vec<_> = dynamic
            .libraries
            .iter()
            .filter(|name| !is_provided(name))
            .map(|name| name.escape_debug().to_string())
            .collect();
        if !absent.is_empty() {
            return Err(LoadError::MissingLibraries(absent));
        }
        let library = Module::place(library.ok_or(LoadError::NoLibrary)?)?;
        let entry = pointer_to(&library, exported(&library, LIBRARY_ENTRY).ok_or(LoadError::NoLibrary)?, 0).unsealed();

        // Variables such as `environ` belong to the executable, and the library has to use those.
        let overridden = dynamic.exports.iter().filter(|symbol| symbol.kind == SymbolKind::Object);
        let overridden: Vec<_> =
            overridden.filter_map(|symbol| Some((exported(&library, &symbol.name)?.address, symbol))).collect();
        let mut capabilities = Vec::new();
        for entry in library.image().cap_relocs()? {
            let value = match overridden.iter().find(|&&(address, _)| address == entry.base) {
                Some((_, symbol)) => pointer_to(executable, symbol, entry.offset as i64),
                None => derive(&library, &entry),
            };
            capabilities.push((library.locate(entry.location), value));
        }
        capabilities.extend(own_capabilities(executable)?);

        let mut linkage = Self { library, entry, missing: Vec::new(), capabilities, words: Vec::new() };
        dynamic.relocations.iter().try_for_each(|relocation| linkage.bind(executable, relocation))?;
        Ok(linkage)
    }

    fn bind(&mut self, executable: &Module, relocation: &Relocation) -> Result<(), LoadError> {
        let place = place_in(executable, relocation.location)?;
        let word = match (relocation.kind, &relocation.definition) {
            (RelocationKind::Capability, _) => {
                let pointer = self.resolve(executable, relocation);
                self.capabilities.push((place, pointer));
                return Ok(());
            }
            (RelocationKind::Address, _) if relocation.name.is_empty() => executable.locate(relocation.addend as u64),
            (RelocationKind::Address, _) => self.resolve(executable, relocation).address(),
            (RelocationKind::TlsOffset, None) if &*relocation.name == THREAD_LOCALE => NULL_THREAD_POINTER as u64,
            (_, None) if !relocation.name.is_empty() && &*relocation.name != THREAD_LOCALE => {
                let name = relocation.name.escape_debug();
                return Err(ElfError::Unsupported(format!("it imports the thread-local variable {name}")).into());
            }
            (RelocationKind::TlsModule, _) => 1,
            (RelocationKind::TlsOffset, symbol) => {
                symbol.as_ref().map_or(0, |symbol| symbol.address).wrapping_add_signed(relocation.addend)
            }
        };
        self.words.push((place, word));
        Ok(())
    }

    fn resolve(&mut self, executable: &Module, relocation: &Relocation) -> Capability {
        if let Some(symbol) = &relocation.definition {
            return pointer_to(executable, symbol, relocation.addend);
        }
        if let Some(symbol) = exported(&self.library, &relocation.name) {
            return pointer_to(&self.library, symbol, relocation.addend);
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
        code_capability(executable.image().target(), &(stub..stub + STUB_SIZE))
            .into_sentry()
            .tagged_if(!relocation.is_data)
    }

    pub(super) fn missing_at(&self, address: u64) -> Option<&str> {
        self.missing.get(usize::try_from(address.checked_sub(STUBS)? / STUB_SIZE).ok()?).map(|name| &**name)
    }

    /// Maps the library and the stubs, and relocates both images.
    pub(super) fn load(&self, loader: &mut Loader) -> Result<(), LoadError> {
        loader.map_module(&self.library)?;
        if !self.missing.is_empty() {
            let mut stubs = Assembler::new();
            for _ in &self.missing {
                stubs.li(Reg::T0, MISSING_IMPORT_CALL as i64).ecall();
                while !stubs.offset().is_multiple_of(STUB_SIZE) {
                    stubs.ecall();
                }
            }
            loader.map_code(&(STUBS..STUBS + stubs.offset().next_multiple_of(PAGE_SIZE)), &stubs)?;
        }
        self.capabilities.iter().try_for_each(|&(place, value)| loader.write_capabilities(place, &[value]))?;
        self.words.iter().try_for_each(|&(place, word)| loader.write(place, &word.to_le_bytes()))
    }
}

/// The capabilities that `module` holds to its own parts, each with its place.
pub(crate) fn own_capabilities(module: &Module) -> Result<Vec<(u64, Capability)>, ElfError> {
    let entries = module.image().cap_relocs()?;
    entries.iter().map(|entry| Ok((place_in(module, entry.location)?, derive(module, entry)))).collect()
}

/// A read-only capability to a part of `module`; untagged if the part is outside it.
pub(super) fn constant(module: &Module, part: &Range<u64>) -> Capability {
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
