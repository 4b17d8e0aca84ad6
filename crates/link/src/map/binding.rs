//! Looking symbols up, and filling the places that name them.

use std::collections::BTreeMap;

use capsweep_cap::Capability;
use capsweep_elf::{Relocation, RelocationKind, Symbol, SymbolKind};

use super::{LinkMap, Loaded, ModuleId};
use crate::addresses::code_capability;
use crate::error::LoadError;
use crate::host::Host;
use crate::pointers::{own_capabilities, place_in, pointer_to};

/// The thread-local pointer that FreeBSD's `<ctype.h>` reads inline. Null means the process's locale.
const THREAD_LOCALE: &str = "_ThreadRuneLocale";
/// The offset from the thread pointer of a slot in the thread control block that the C library leaves null.
const NULL_THREAD_POINTER: i64 = -32;

/// Each missing import is an untagged capability with an address of its own, from here up, where nothing is ever mapped.
const STAND_INS: u64 = 0x3f_9000_0000;
const STAND_IN_SIZE: u64 = 16;

/// Where `dlsym` looks.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// In an open library and what it needs. For the executable, in all that is global.
    Handle(ModuleId),
    /// Where this image's own symbols are looked up.
    Default(ModuleId),
    /// In the images of that scope from this one on.
    From(ModuleId),
    /// In those that follow it.
    After(ModuleId),
}

/// A definition.
#[derive(Clone, Copy, Debug)]
pub struct Found<'a> {
    id: ModuleId,
    /// The image that has it.
    pub owner: &'a Loaded,
    /// The symbol.
    pub symbol: &'a Symbol,
}

/// What no image defines.
#[derive(Clone, Debug, Default)]
pub(super) struct Unbound {
    /// The number of each name's stand-in.
    stand_ins: BTreeMap<Box<str>, u64>,
    /// The calls that a library may yet provide for, as indices into their images' relocations.
    pub calls: Vec<(ModuleId, usize)>,
}

impl LinkMap {
    /// Finds a symbol for `dlsym`.
    pub fn look_up(&self, scope: Scope, name: &str, version: Option<&str>) -> Result<Found<'_>, LoadError> {
        let from = |id| self.scope_of(id).into_iter().skip_while(move |&other| other != id);
        let images = match scope {
            Scope::Handle(ModuleId::EXECUTABLE) => self.global.clone(),
            Scope::Handle(id) if self.is_open(id) => self.with_needs(id),
            Scope::Handle(_) => return Err(LoadError::BadHandle),
            Scope::Default(id) => self.scope_of(id),
            Scope::From(id) => from(id).collect(),
            Scope::After(id) => from(id).filter(|&other| other != id).collect(),
        };
        self.find_among(&images, name, version).ok_or_else(|| LoadError::Undefined(name.into()))
    }

    /// The names that have been imported and not found.
    pub fn missing_imports(&self) -> impl Iterator<Item = &str> {
        self.unbound.stand_ins.keys().map(|name| &**name)
    }

    /// The missing import that `address` stands in for.
    pub fn missing_import_at(&self, address: u64) -> Option<&str> {
        let number = address.checked_sub(STAND_INS)? / STAND_IN_SIZE;
        self.unbound.stand_ins.iter().find(|&(_, &known)| known == number).map(|(name, _)| &**name)
    }

    /// The images in which the symbols of this one are looked up, in order.
    fn scope_of(&self, id: ModuleId) -> Vec<ModuleId> {
        let Loaded { group, binds_deeply, .. } = &self.loaded[&id];
        if *binds_deeply { [&group[..], &self.global].concat() } else { [&self.global[..], group].concat() }
    }

    fn find_among(&self, images: &[ModuleId], name: &str, version: Option<&str>) -> Option<Found<'_>> {
        images.iter().find_map(|&id| {
            let owner = &self.loaded[&id];
            Some(Found { id, owner, symbol: owner.dynamic()?.exports.find(name, version)? })
        })
    }

    /// Relocates an image. `can_wait` says for which kinds of reference a missing symbol is an error only when it is used.
    pub(super) fn bind(
        &mut self,
        id: ModuleId,
        can_wait: impl Fn(RelocationKind) -> bool,
        host: &mut dyn Host,
    ) -> Result<(), LoadError> {
        let module = self.loaded[&id].module.clone();
        let scope = self.scope_of(id);
        let mut relocate = || {
            own_capabilities(&module)?
                .into_iter()
                .try_for_each(|(place, value)| host.write_capability(place, value))?;
            let relocations = module.image().dynamic().into_iter().flat_map(|dynamic| &dynamic.relocations);
            for (index, relocation) in relocations.enumerate() {
                if !self.apply(id, &scope, relocation, host)? {
                    self.do_without(id, index, relocation, can_wait(relocation.kind), host)?;
                }
            }
            Ok(())
        };
        relocate().map_err(|error| self.blame(id, error))
    }

    /// Binds the calls that have been waiting for a library to become global.
    pub(super) fn bind_waiting_calls(&mut self, host: &mut dyn Host) {
        for (id, index) in std::mem::take(&mut self.unbound.calls) {
            let image = self.loaded[&id].module.image().clone();
            let Some(dynamic) = image.dynamic() else { continue };
            // The open has succeeded by now, so a definition of the wrong kind only leaves the call waiting.
            if self.apply(id, &self.scope_of(id), &dynamic.relocations[index], host) != Ok(true) {
                self.unbound.calls.push((id, index));
            }
        }
    }

    /// Fills a place if its symbol is defined, and says whether it is.
    fn apply(
        &mut self,
        id: ModuleId,
        scope: &[ModuleId],
        relocation: &Relocation,
        host: &mut dyn Host,
    ) -> Result<bool, LoadError> {
        let user = &self.loaded[&id];
        let place = place_in(&user.module, relocation.location)?;
        let Relocation { kind, addend, ref name, .. } = *relocation;
        if name.is_empty() {
            let Some(word) = word_for(kind, user, 0, addend) else { return Ok(false) };
            return host.write_word(place, word).map(|()| true);
        }
        let own = relocation.definition.as_ref().map(|symbol| Found { id, owner: user, symbol });
        let elsewhere = || self.find_among(scope, name, relocation.version.as_deref());
        let found = if relocation.is_preemptible { elsewhere().or(own) } else { own.or_else(elsewhere) };
        let Some(Found { id: owner_id, owner, symbol }) = found else { return Ok(false) };
        if kind != RelocationKind::Size && is_thread_local(kind) != (symbol.kind == SymbolKind::ThreadLocal) {
            return Err(LoadError::ThreadLocalMismatch(name.to_string()));
        }
        match word_for(kind, owner, symbol.address, addend) {
            Some(word) => host.write_word(place, word)?,
            None if kind == RelocationKind::Size => host.write_word(place, symbol.size.wrapping_add_signed(addend))?,
            None => host.write_capability(place, pointer_to(&owner.module, symbol, addend))?,
        }
        self.entry(id).used.insert(owner_id);
        Ok(true)
    }

    /// Fills a place whose symbol nobody defines.
    fn do_without(
        &mut self,
        id: ModuleId,
        index: usize,
        relocation: &Relocation,
        can_wait: bool,
        host: &mut dyn Host,
    ) -> Result<(), LoadError> {
        let Relocation { kind, addend, is_weak, ref name, .. } = *relocation;
        let place = place_in(&self.loaded[&id].module, relocation.location)?;
        let value = match kind {
            RelocationKind::TlsModule if &**name == THREAD_LOCALE => Capability::NULL,
            _ if is_thread_local(kind) && &**name == THREAD_LOCALE => Capability::from_int(NULL_THREAD_POINTER as u64),
            // With a size of nothing, a weak thread-local variable reaches nothing.
            _ if is_weak => Capability::from_int(addend as u64),
            RelocationKind::Capability | RelocationKind::Callee | RelocationKind::Address if can_wait => {
                self.stand_in(name)
            }
            _ => return Err(LoadError::Undefined(name.to_string())),
        };
        if kind == RelocationKind::Callee {
            self.unbound.calls.push((id, index));
        }
        match kind {
            RelocationKind::Capability | RelocationKind::Callee => host.write_capability(place, value),
            _ => host.write_word(place, value.address()),
        }
    }

    /// A capability that faults when it is used, and that the report knows by its base.
    fn stand_in(&mut self, name: &str) -> Capability {
        let count = self.unbound.stand_ins.len() as u64;
        let start = STAND_INS + *self.unbound.stand_ins.entry(name.into()).or_insert(count) * STAND_IN_SIZE;
        code_capability(self.executable().image().target(), &(start..start + STAND_IN_SIZE)).tagged_if(false)
    }
}

fn is_thread_local(kind: RelocationKind) -> bool {
    matches!(kind, RelocationKind::TlsModule | RelocationKind::TlsOffset | RelocationKind::ThreadOffset)
}

/// The integer that stands for what `owner` has at `address`, if that is what this kind of relocation stores.
fn word_for(kind: RelocationKind, owner: &Loaded, address: u64, addend: i64) -> Option<u64> {
    let address = address.wrapping_add_signed(addend);
    match kind {
        RelocationKind::Address => Some(owner.module.locate(address)),
        // Every block lies at a fixed offset from the thread pointer, so that offset serves as its number.
        RelocationKind::TlsModule => Some(owner.thread_offset),
        RelocationKind::TlsOffset => Some(address),
        RelocationKind::ThreadOffset => Some(owner.thread_offset.wrapping_add(address)),
        RelocationKind::Capability | RelocationKind::Callee | RelocationKind::Size => None,
    }
}
