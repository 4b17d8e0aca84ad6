//! The calls that a compiler has inlined, from DWARF's entries.

use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, Unit};

use crate::lines::Reader;

/// How many references lead to a function's name, at most: to its abstract entry, and on to a declaration.
const MOST_REFERENCES: usize = 3;

/// Some of the code of an inlined call.
pub(crate) struct InlinedCall {
    pub code: Range<u64>,
    pub function: Option<Arc<str>>,
    /// The file of the call, as its unit numbers it.
    pub file: u64,
    /// Its line, or 0.
    pub line: u32,
}

/// A unit's inlined calls, each before those inside it.
pub(crate) fn inlined_calls(dwarf: &Dwarf<Reader>, unit: &Unit<Reader>) -> Vec<InlinedCall> {
    let mut calls = Vec::new();
    let mut entries = unit.entries();
    while let Ok(Some((_, entry))) = entries.next_dfs() {
        if entry.tag() != gimli::DW_TAG_inlined_subroutine {
            continue;
        }
        let Ok(mut ranges) = dwarf.die_ranges(unit, entry) else { continue };
        let number = |name| match entry.attr_value(name).ok()?? {
            AttributeValue::FileIndex(index) => Some(index),
            other => other.udata_value(),
        };
        let function = name_of(dwarf, unit, entry, MOST_REFERENCES);
        let file = number(gimli::DW_AT_call_file).unwrap_or(u64::MAX);
        let line = number(gimli::DW_AT_call_line).and_then(|line| line.try_into().ok()).unwrap_or(0);
        while let Ok(Some(range)) = ranges.next() {
            // Linkers move discarded functions to address 0.
            if range.begin != 0 {
                calls.push(InlinedCall { code: range.begin..range.end, function: function.clone(), file, line });
            }
        }
    }
    calls
}

fn name_of(
    dwarf: &Dwarf<Reader>,
    unit: &Unit<Reader>,
    entry: &DebuggingInformationEntry<Reader>,
    references: usize,
) -> Option<Arc<str>> {
    let attribute = |name| entry.attr_value(name).ok().flatten();
    if let Some(name) = attribute(gimli::DW_AT_name) {
        return Some(dwarf.attr_string(unit, name).ok()?.to_string_lossy().into());
    }
    match attribute(gimli::DW_AT_abstract_origin).or_else(|| attribute(gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(offset) => name_of(dwarf, unit, &unit.entry(offset).ok()?, references.checked_sub(1)?),
        _ => None,
    }
}
