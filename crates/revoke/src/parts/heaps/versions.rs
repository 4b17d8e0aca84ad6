//! Memory versioning, as section 7.3 of the Reloaded paper proposes it.

use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::{Addr, Attempt, Guard, Hooks, Lookup, MemoryFault, Port, Routine};
use serde::{Deserialize, Serialize};

use super::NO_LABEL;
use crate::parts::{HeapPolicy, Part, Quarantine, Terms};
use crate::{Assist, Block, Disposal, GranuleTable, Invariant, SettingError, Shortage, layout};

const FORMAT: Format = Format::Versioned;
/// Each granule's version. Memory that is new or in quarantine has none.
const TABLE: GranuleTable = GranuleTable::new(layout::STRATEGY_TABLES.start, 8);

/// A capability works only on granules of its own version, and `free` moves them on to the next. A block goes to
/// quarantine only when its versions are used up.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Versions {
    /// The width of a version. One value is reserved, so four bits give a block fifteen lives.
    pub version_bits: u32,
    /// Whether a plain store through an outdated capability is dropped, and does not trap.
    pub discard_stores: bool,
}

impl Default for Versions {
    fn default() -> Self {
        Self { version_bits: 4, discard_stores: false }
    }
}

fn has_version(start: Addr, len: u64, version: u32, memory: &mut Port) -> bool {
    let expected = TABLE.repeat(version.into());
    TABLE.words(start, len).all(|(word, mask)| (memory.look_up(word, Lookup::WithLine) ^ expected) & mask == 0)
}

fn set_version(block: Block, version: u32, memory: &mut Port) -> Result<(), MemoryFault> {
    let versions = TABLE.repeat(version.into());
    for (word, mask) in TABLE.words(block.start, block.size) {
        memory.log_routine(Routine::VersionWord, 1);
        memory.update(word, |old| old & !mask | versions & mask)?;
    }
    Ok(())
}

struct VersionCheck {
    discards_stores: bool,
}

impl Guard for VersionCheck {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES
    }

    fn can_vouch(&self) -> bool {
        true
    }

    /// All the granules of a block change their version together.
    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        let version = FORMAT.label(capability);
        version == NO_LABEL || TABLE.get(Addr(capability.base()), |word| memory.peek(word)) == u64::from(version)
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        let version = FORMAT.label(attempt.authority);
        version == NO_LABEL || has_version(attempt.addr, attempt.len, version, memory)
    }

    fn discards_stores(&self) -> bool {
        self.discards_stores
    }
}

impl Part for Versions {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("versions").promising(&[Invariant::NoUseAfterFree]).needing(&[
            Assist::AccessCheck,
            Assist::Labels(FORMAT),
            Assist::SideData,
        ])
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("version_bits", self.version_bits, 1..=FORMAT.label_bits())
    }
}

impl HeapPolicy for Versions {
    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        // The block may be cut from several older ones, and must be newer than all of them.
        let words = TABLE.words(block.start, block.size);
        let versions = words.flat_map(|(word, mask)| (memory.peek(word) & mask).to_le_bytes());
        let version = versions.fold(1, u8::max).into();
        set_version(block, version, memory)?;
        Ok(version)
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        !has_version(Addr(capability.base()), 1, FORMAT.label(capability), memory)
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        match FORMAT.label(capability) + 1 {
            next if next < 1 << self.version_bits => set_version(block, next, memory).map(|()| Disposal::Reuse),
            _ => set_version(block, NO_LABEL, memory).map(|()| Disposal::Quarantine),
        }
    }

    /// Every outdated capability dies, not just those based in quarantine: one from a larger, older block may reach
    /// into a block whose versions are about to start again.
    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        match FORMAT.label(capability) {
            NO_LABEL => Quarantine.is_dead(capability, memory),
            // Unlike an access, a sweep does not have the target's cache line at hand.
            version => TABLE.get(Addr(capability.base()), |word| memory.peek(word)) != u64::from(version),
        }
    }

    fn on_release(&self, _block: Block, _memory: &mut Port) -> Result<(), MemoryFault> {
        Ok(())
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(VersionCheck { discards_stores: self.discard_stores }))
    }

    fn is_prompt(&self) -> bool {
        !self.discard_stores
    }
}

impl Versions {
    /// The same with at most three versions, for [`Strategy::miniature`](crate::Strategy::miniature).
    #[must_use]
    pub fn miniature(&self) -> Self {
        Self { version_bits: self.version_bits.min(2), ..self.clone() }
    }
}
