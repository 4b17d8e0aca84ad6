//! A number of cycles that need not be whole.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Parts in a cycle.
pub(crate) const PARTS: u64 = 100;

/// A number of cycles, to two decimal places. A settings file writes it as `2` or `0.5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycles(pub(crate) u64);

impl Cycles {
    /// So many hundredths of a cycle.
    pub const fn hundredths(count: u64) -> Self {
        Self(count)
    }
}

impl Serialize for Cycles {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(PARTS) {
            serializer.serialize_u64(self.0 / PARTS)
        } else {
            serializer.serialize_f64(self.0 as f64 / PARTS as f64)
        }
    }
}

impl<'de> Deserialize<'de> for Cycles {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let cycles = f64::deserialize(deserializer)?;
        let parts = (cycles * PARTS as f64).round();
        if parts >= 0.0 && parts / PARTS as f64 == cycles {
            Ok(Self(parts as u64))
        } else {
            Err(D::Error::custom(format!("expected 0 or more cycles, to at most two decimal places, not {cycles}")))
        }
    }
}
