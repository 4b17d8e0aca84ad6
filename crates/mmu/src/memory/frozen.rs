//! Physical memory as it was at one moment.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Memory, PagingCounts, Pool};
use crate::Observer;
use crate::files::FileArea;
use crate::ram::Image;

/// A copy of a [`Memory`], from which any number of others can be made.
pub struct FrozenMemory {
    image: Image,
    limit: u64,
    pool: Pool,
    is_shared: bool,
    counts: PagingCounts,
}

impl PagingCounts {
    fn copy(&self) -> Self {
        Self {
            entry_updates: self.entry_updates.load(Relaxed).into(),
            store_faults: self.store_faults.load(Relaxed).into(),
            shootdowns: self.shootdowns.load(Relaxed).into(),
        }
    }
}

impl Memory {
    /// Copies all but the frames that show files. No hart or sweeper may be at work meanwhile.
    pub fn freeze(&self) -> io::Result<FrozenMemory> {
        let pool = self.pool.lock().clone();
        let image = Image::of(&self.ram, pool.untouched)?;
        Ok(FrozenMemory { image, limit: self.limit, pool, is_shared: self.is_shared(), counts: self.counts.copy() })
    }
}

impl FrozenMemory {
    /// A memory with the same contents in the same frames. Nothing is copied until it is written.
    pub fn thaw(&self, observer: Option<Arc<dyn Observer>>) -> io::Result<Arc<Memory>> {
        let ram = self.image.map()?;
        Ok(Arc::new(Memory {
            files: FileArea::new(ram.clone()),
            ram,
            limit: self.limit,
            pool: Mutex::new(self.pool.clone()),
            shared: self.is_shared.into(),
            claims: 0.into(),
            observer,
            counts: self.counts.copy(),
        }))
    }
}
