use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::{Addr, Attempt, Event, Guard, Lookup, MemoryFault, Page, Port};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Reloaded;
use crate::{
    Assist, Block, Demand, Disposal, Invariant, Pass, Profile, SettingError, Shortage, Strategy, Sweeper, async_trait,
    bitmap, layout, settings_of,
};

const FORMAT: Format = Format::Coloured;
const NO_COLOUR: u32 = 0;
/// The validity table: a set bit for each colour that has been freed.
const TABLE: Addr = layout::STRATEGY_TABLES.start;
/// The table as it was when the epoch opened.
const SNAPSHOT: Addr = Addr(TABLE.0 + (1 << FORMAT.label_bits()) / 8);
/// A sweep must win back more than one colour in this many.
const LEAST_SHARE_PER_SWEEP: u32 = 256;
/// Instructions to take a colour and set it, or to read one and retire it.
const WORK_PER_COLOUR: u32 = 20;

/// PICASSO: each allocation has a colour, which `free` retires and every access checks. Memory is reused at once.
/// Only when colours run low does a sweep, Reloaded's, revoke the retired ones.
///
/// When the colours are nearly all live, a block gets none. It is then painted and quarantined as under Reloaded, and
/// accesses to it are checked against the bitmap.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Picasso {
    /// The width of a colour.
    pub colour_bits: u32,
    /// A sweep starts when less than this percentage of the colours is free.
    pub low_percent: u32,
    /// How it sweeps.
    #[serde(flatten)]
    pub reloaded: Reloaded,
    #[serde(skip)]
    palette: SharedPalette,
}

impl Default for Picasso {
    fn default() -> Self {
        let palette = SharedPalette::default();
        Self { colour_bits: FORMAT.label_bits(), low_percent: 1, reloaded: Reloaded::default(), palette }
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

#[derive(Debug, Default)]
struct SharedPalette(Mutex<Palette>);

impl Clone for SharedPalette {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

fn is_set(table: Addr, colour: u32, read: impl FnOnce(Addr) -> u64) -> bool {
    read(table + u64::from(colour / 64 * 8)) >> (colour % 64) & 1 == 1
}

struct ValidityCheck;

impl Guard for ValidityCheck {
    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        match FORMAT.label(attempt.authority) {
            NO_COLOUR => {
                !(layout::HEAP.contains(&attempt.addr) && bitmap::is_painted_for_filter(attempt.addr.0, memory))
            }
            colour => !is_set(TABLE, colour, |word| memory.look_up(word, Lookup::Buffered)),
        }
    }
}

#[async_trait]
impl Strategy for Picasso {
    fn profile(&self) -> Profile {
        Profile::new("picasso", "a colour for each allocation, checked on every access; no quarantine")
            .promising(&self.reloaded.profile().promises)
            .promising(&[Invariant::NoUseAfterFree])
            .needing(&self.reloaded.profile().needs)
            .needing(&[Assist::AccessCheck, Assist::Labels(FORMAT)])
            .costing("a table read for each access; a sweep when colours run low")
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(ValidityCheck))
    }

    fn on_allocate(&self, _block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        memory.log(Event::Work { instructions: WORK_PER_COLOUR });
        let mut palette = self.palette.0.lock();
        match palette.reclaimed.pop() {
            Some(colour) => Ok(colour),
            None if palette.highest < self.colours() => {
                palette.highest += 1;
                Ok(palette.highest)
            }
            None if self.is_worth_a_sweep(&palette) => Err(Shortage::UntilNextEpoch),
            None => Ok(NO_COLOUR),
        }
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        is_set(TABLE, FORMAT.label(capability), |word| memory.peek(word))
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        memory.log(Event::Work { instructions: WORK_PER_COLOUR });
        let colour = FORMAT.label(capability);
        if colour == NO_COLOUR {
            return self.reloaded.on_free(block, capability, memory);
        }
        let mut palette = self.palette.0.lock();
        memory.update(TABLE + u64::from(colour / 64 * 8), |word| word | 1 << (colour % 64))?;
        memory.log(Event::Fence);
        palette.retired += 1;
        Ok(Disposal::Reuse)
    }

    fn demand(&self, by_quarantine: Demand) -> Demand {
        let palette = self.palette.0.lock();
        let free = u64::from(self.colours() - palette.highest) + palette.reclaimed.len() as u64;
        let is_low = free * 100 < u64::from(self.colours()) * u64::from(self.low_percent);
        by_quarantine.max(if is_low && self.is_worth_a_sweep(&palette) { Demand::Start } else { Demand::None })
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        match FORMAT.label(capability) {
            // A guest's own allocator paints the bitmap too.
            NO_COLOUR => bitmap::is_painted(capability.base(), memory),
            colour => is_set(SNAPSHOT, colour, |word| memory.peek(word)),
        }
    }

    async fn open(&self, pass: &mut Pass) {
        for offset in self.table_offsets() {
            let retired = pass.memory().peek(TABLE + offset);
            // Without memory for the snapshot, these colours just stay retired.
            let _ = pass.memory().update(SNAPSHOT + offset, |_| retired);
        }
        self.reloaded.open(pass).await;
    }

    async fn sweep(&self, pass: &mut Pass) {
        self.reloaded.sweep(pass).await;
    }

    async fn close(&self, pass: &mut Pass) {
        self.reloaded.close(pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        self.reloaded.on_load_fault(sweeper, page).await;
    }

    fn after_epoch(&self, memory: &mut Port) {
        // From the top, so that the lowest colours are handed out first and share table words.
        for offset in self.table_offsets().rev() {
            let swept = memory.update(SNAPSHOT + offset, |_| 0).unwrap_or(0);
            if swept != 0 && memory.update(TABLE + offset, |retired| retired & !swept).is_ok() {
                let mut palette = self.palette.0.lock();
                let bits = (0..64).rev().filter(|bit| swept >> bit & 1 == 1);
                palette.reclaimed.extend(bits.map(|bit| offset as u32 * 8 + bit));
                palette.retired -= swept.count_ones();
                palette.reclaimed_in_all += u64::from(swept.count_ones());
            }
        }
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        Some(Box::new(Self { colour_bits: self.colour_bits.min(3), low_percent: 30, ..self.clone() }))
    }

    fn validate(&self) -> Result<(), SettingError> {
        self.reloaded.validate()?;
        SettingError::check("colour_bits", self.colour_bits, 1..=FORMAT.label_bits())?;
        SettingError::check("low_percent", self.low_percent, 0..=100)
    }

    fn settings(&self) -> serde_json::Value {
        settings_of(self)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let palette = self.palette.0.lock();
        vec![("colours_used", palette.highest.into()), ("colours_reclaimed", palette.reclaimed_in_all)]
    }
}

impl Picasso {
    fn colours(&self) -> u32 {
        (1 << self.colour_bits) - 1
    }

    /// A heap whose colours are nearly all live would otherwise be swept for each `free`.
    fn is_worth_a_sweep(&self, palette: &Palette) -> bool {
        palette.retired > self.colours() / LEAST_SHARE_PER_SWEEP
    }

    /// Where the table's words that have been used lie.
    fn table_offsets(&self) -> impl DoubleEndedIterator<Item = u64> + use<> {
        (0..=u64::from(self.palette.0.lock().highest / 64)).map(|word| word * 8)
    }
}
