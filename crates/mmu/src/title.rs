//! Who may use one page without locks. `tests/protocol.rs` model-checks this file.
//!
//! A hart reads a title inside a section, and relies on it until it gets mail. So whoever changes a title first
//! suspends it, then posts to the holder and waits for its section to end, and only then settles it.

use std::sync::atomic::Ordering::SeqCst;

use crate::HartId;
use crate::sync::AtomicU64;

/// How a hart may store to a page, and load capabilities from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// Not at all, until it has taken the page.
    None,
    /// Without locks, since nobody else may.
    Sole,
    /// Under the locks.
    Common,
}

/// Who has a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// The first hart that asks gets it.
    Nobody,
    /// The title is being changed.
    Suspended,
    /// This never changes again.
    Everybody,
    Hart(HartId),
}

impl Holder {
    const FIRST_HART: u64 = 3;

    #[inline]
    fn pack(self) -> u64 {
        match self {
            Self::Nobody => 0,
            Self::Suspended => 1,
            Self::Everybody => 2,
            Self::Hart(id) => Self::FIRST_HART + id.0,
        }
    }

    #[inline]
    fn unpack(word: u64) -> Self {
        match word {
            0 => Self::Nobody,
            1 => Self::Suspended,
            2 => Self::Everybody,
            _ => Self::Hart(HartId(word - Self::FIRST_HART)),
        }
    }
}

#[derive(Default)]
pub struct Title(AtomicU64);

impl Title {
    #[inline]
    pub fn holder(&self) -> Holder {
        Holder::unpack(self.0.load(SeqCst))
    }

    #[inline]
    pub fn tenure(&self, hart: HartId) -> Tenure {
        match self.holder() {
            Holder::Everybody => Tenure::Common,
            holder if holder == Holder::Hart(hart) => Tenure::Sole,
            _ => Tenure::None,
        }
    }

    /// The same, after giving the page to `hart` if nobody has it.
    #[inline]
    pub fn claim(&self, hart: HartId) -> Tenure {
        if self.holder() == Holder::Nobody {
            let _ = self.0.compare_exchange(Holder::Nobody.pack(), Holder::Hart(hart).pack(), SeqCst, SeqCst);
        }
        self.tenure(hart)
    }

    /// Starts a change, and gives the holder until now. Only one thread at a time may change a title.
    pub fn suspend(&self) -> Holder {
        Holder::unpack(self.0.swap(Holder::Suspended.pack(), SeqCst))
    }

    /// Ends a change, once the last holder can no longer use the page.
    pub fn settle(&self, holder: Holder) {
        self.0.store(holder.pack(), SeqCst);
    }
}
