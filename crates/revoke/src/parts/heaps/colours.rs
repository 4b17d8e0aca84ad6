//! PICASSO's heap.

use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::{Addr, Attempt, Event, Guard, Hooks, Lookup, MemoryFault, Port, Routine};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{NO_LABEL, avoids_paint, meets_paint};
use crate::parts::{HeapPolicy, Labels, Part, Quarantine, Terms};
use crate::{Assist, Block, Disposal, Invariant, SettingError, Shortage, layout};

const FORMAT: Format = Format::Coloured;
/// The validity table: a set bit for each colour that has been freed.
const TABLE: Addr = layout::STRATEGY_TABLES.start;
/// The table as it was when the epoch opened.
const SNAPSHOT: Addr = Addr(TABLE.0 + (1 << FORMAT.label_bits()) / 8);

/// Each block has a colour, which `free` retires and every access checks. Memory is reused at once, and an epoch wins
/// the retired colours back.
///
/// When the colours are nearly all live, a block gets none. It is then painted and quarantined, and accesses to it are
/// checked against the bitmap.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Colours {
    /// The width of a colour.
    pub colour_bits: u32,
    #[serde(skip)]
    palette: Mutex<Palette>,
}

impl Default for Colours {
    fn default() -> Self {
        Self { colour_bits: FORMAT.label_bits(), palette: Mutex::default() }
    }
}

impl Clone for Colours {
    fn clone(&self) -> Self {
        Self { colour_bits: self.colour_bits, palette: Mutex::new(self.palette.lock().clone()) }
    }
}

#[derive(Clone, Debug, Default)]
struct Palette {
    /// Colours above this one have never been used.
    highest: u32,
    reclaimed: Vec<u32>,
    retired: u32,
    reclaimed_in_all: u64,
}

fn word_of(table: Addr, colour: u32) -> Addr {
    table + u64::from(colour / 64 * 8)
}

fn is_set(table: Addr, colour: u32, read: impl FnOnce(Addr) -> u64) -> bool {
    read(word_of(table, colour)) >> (colour % 64) & 1 == 1
}

struct ValidityCheck;

impl Guard for ValidityCheck {
    fn hooks(&self) -> Hooks {
        Hooks::ACCESSES
    }

    fn can_vouch(&self) -> bool {
        true
    }

    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        match FORMAT.label(capability) {
            NO_LABEL => avoids_paint(capability, memory),
            colour => !is_set(TABLE, colour, |word| memory.peek(word)),
        }
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        match FORMAT.label(attempt.authority) {
            NO_LABEL => !meets_paint(attempt, memory),
            colour => !is_set(TABLE, colour, |word| memory.look_up(word, Lookup::Buffered)),
        }
    }

    fn has_retired(&self, capability: Capability, memory: &mut Port) -> bool {
        let colour = FORMAT.label(capability);
        colour != NO_LABEL && is_set(TABLE, colour, |word| memory.look_up(word, Lookup::Buffered))
    }
}

impl Part for Colours {
    fn terms(&self) -> Terms {
        Terms::of_safe_heap("colours")
            .promising(&[Invariant::NoUseAfterFree])
            .needing(&[Assist::AccessCheck, Assist::Labels(FORMAT)])
    }

    fn validate(&self) -> Result<(), SettingError> {
        SettingError::check("colour_bits", self.colour_bits, 1..=FORMAT.label_bits())
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let palette = self.palette.lock();
        vec![("colours_used", palette.highest.into()), ("colours_reclaimed", palette.reclaimed_in_all)]
    }
}

impl HeapPolicy for Colours {
    fn on_allocate(&self, _block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        memory.log_routine(Routine::Colour, 1);
        let mut palette = self.palette.lock();
        if let Some(colour) = palette.reclaimed.pop() {
            return Ok(colour);
        }
        let supply = self.supply(&palette);
        if supply.free == 0 {
            return if supply.is_worth_a_sweep() { Err(Shortage::UntilNextEpoch) } else { Ok(NO_LABEL) };
        }
        palette.highest += 1;
        Ok(palette.highest)
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        is_set(TABLE, FORMAT.label(capability), |word| memory.peek(word))
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        memory.log_routine(Routine::Colour, 1);
        let colour = FORMAT.label(capability);
        if colour == NO_LABEL {
            return Quarantine.on_free(block, capability, memory);
        }
        let mut palette = self.palette.lock();
        memory.update(word_of(TABLE, colour), |word| word | 1 << (colour % 64))?;
        memory.log(Event::Fence);
        palette.retired += 1;
        Ok(Disposal::Reuse)
    }

    fn before_epoch(&self, memory: &mut Port) {
        for first in self.used_words() {
            let retired = memory.peek(word_of(TABLE, first));
            // Without memory for the snapshot, these colours just stay retired.
            let _ = memory.update(word_of(SNAPSHOT, first), |_| retired);
        }
    }

    #[inline]
    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        match FORMAT.label(capability) {
            NO_LABEL => Quarantine.is_dead(capability, memory),
            colour => is_set(SNAPSHOT, colour, |word| memory.peek(word)),
        }
    }

    fn after_epoch(&self, memory: &mut Port) {
        // From the top, so that the lowest colours are handed out first and share table words.
        for first in self.used_words().rev() {
            let swept = memory.update(word_of(SNAPSHOT, first), |_| 0).unwrap_or(0);
            if swept != 0 && memory.update(word_of(TABLE, first), |retired| retired & !swept).is_ok() {
                let mut palette = self.palette.lock();
                let bits = (0..64).rev().filter(|bit| swept >> bit & 1 == 1);
                palette.reclaimed.extend(bits.map(|bit| first + bit));
                palette.retired -= swept.count_ones();
                palette.reclaimed_in_all += u64::from(swept.count_ones());
            }
        }
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(ValidityCheck))
    }

    fn is_prompt(&self) -> bool {
        true
    }

    fn labels(&self) -> Option<Labels> {
        Some(self.supply(&self.palette.lock()))
    }
}

impl Colours {
    /// The same with at most seven colours, for [`Strategy::miniature`](crate::Strategy::miniature).
    #[must_use]
    pub fn miniature(&self) -> Self {
        Self { colour_bits: self.colour_bits.min(3), ..self.clone() }
    }

    fn supply(&self, palette: &Palette) -> Labels {
        let total = (1 << self.colour_bits) - 1;
        Labels { total, free: total - palette.highest + palette.reclaimed.len() as u32, retired: palette.retired }
    }

    /// The first colour of each word of the table that has been used.
    fn used_words(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        (0..=self.palette.lock().highest / 64).map(|word| word * 64)
    }
}
