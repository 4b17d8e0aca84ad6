//! A strategy's settings: how they reach the report, and how they are refused.

use std::ops::RangeInclusive;

use serde::Serialize;

/// A strategy's settings, as the report shows them. [`settings_of`] makes one.
pub type SettingValues = serde_json::Value;

/// A value for [`Strategy::settings`](crate::Strategy::settings).
pub fn settings_of(settings: &impl Serialize) -> SettingValues {
    serde_json::to_value(settings).unwrap_or_default()
}

/// A strategy's setting is out of range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} must be {expected}")]
pub struct SettingError {
    name: &'static str,
    expected: String,
}

impl SettingError {
    /// An error that reads "`name` must be `expected`".
    pub fn new(name: &'static str, expected: impl Into<String>) -> Self {
        Self { name, expected: expected.into() }
    }

    /// Checks that the setting `name` lies in `range`.
    pub fn check(name: &'static str, value: u32, range: RangeInclusive<u32>) -> Result<(), Self> {
        let expected = || format!("from {} to {}, not {value}", range.start(), range.end());
        if range.contains(&value) { Ok(()) } else { Err(Self::new(name, expected())) }
    }
}
