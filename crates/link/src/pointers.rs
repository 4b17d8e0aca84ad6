//! Capabilities to the parts of an image.

use std::ops::Range;

use capsweep_cap::{Capability, Perms};
use capsweep_elf::{CapReloc, CapRelocKind, ElfError, Symbol, SymbolKind};

use crate::addresses::{capability, code_capability};
use crate::module::Module;

const NOT_WRITABLE: Perms = Perms::DATA.difference(Perms::STORE.union(Perms::STORE_CAP).union(Perms::STORE_LOCAL));

/// The capabilities that `module` holds to its own parts, each with its place.
pub fn own_capabilities(module: &Module) -> Result<Vec<(u64, Capability)>, ElfError> {
    let entries = module.image().cap_relocs()?;
    entries.iter().map(|entry| Ok((place_in(module, entry.location)?, derive(module, entry)))).collect()
}

/// A read-only capability to a part of `module`; untagged if the part is outside it.
pub fn constant(module: &Module, part: &Range<u64>) -> Capability {
    data(module, part.start, part.end - part.start, NOT_WRITABLE)
}

/// Where the place that a relocation names is loaded.
pub(crate) fn place_in(module: &Module, location: u64) -> Result<u64, ElfError> {
    match module.image().segments().iter().any(|segment| segment.memory.contains(&location)) {
        true => Ok(module.locate(location)),
        false => Err(ElfError::Inconsistent(format!("the relocation at {location:#x} is outside the image"))),
    }
}

/// A capability to a function or an object of `module`, moved by `addend`.
pub fn pointer_to(module: &Module, symbol: &Symbol, addend: i64) -> Capability {
    if symbol.kind == SymbolKind::Function {
        return code(module, symbol.address.wrapping_add_signed(addend)).into_sentry();
    }
    let image = module.image();
    let is_writable = image.segments().iter().any(|part| part.writable && part.memory.contains(&symbol.address))
        && !image.dynamic().is_some_and(|dynamic| dynamic.relocated_constants.contains(&symbol.address));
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
