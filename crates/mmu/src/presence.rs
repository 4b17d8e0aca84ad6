//! Whether a hart is inside a section, and whether it has mail. `tests/protocol.rs` model-checks this file.
//!
//! The hart marks its section and then looks for mail. A sender marks the mail and then looks for a section. So either
//! the hart sees the mail, or the sender waits for the section.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::sync::{AtomicBool, AtomicU64, back_off};

#[derive(Default)]
pub struct Presence {
    /// Odd inside a section.
    sections: AtomicU64,
    has_mail: AtomicBool,
}

impl Presence {
    /// Starts a section, and says whether there is mail.
    #[inline]
    pub fn enter(&self) -> bool {
        self.sections.store(self.sections.load(Relaxed) | 1, SeqCst);
        self.has_mail.load(SeqCst)
    }

    #[inline]
    pub fn leave(&self) {
        self.sections.store((self.sections.load(Relaxed) | 1) + 1, Release);
    }

    pub fn is_in_section(&self) -> bool {
        self.sections.load(SeqCst) & 1 == 1
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Acquire)
    }

    pub fn set_has_mail(&self, has_mail: bool) {
        self.has_mail.store(has_mail, SeqCst);
    }

    /// Waits for the end of the section that the hart is in, if any.
    pub fn await_leaving(&self) {
        let section = self.sections.load(SeqCst);
        let mut attempts = 0;
        while section & 1 == 1 && self.sections.load(Acquire) == section {
            back_off(&mut attempts);
        }
    }
}
