//! Replays the recorded answers of the reference implementations. `CAPSWEEP_VECTORS` names another folder of those
//! for ISAv9, and `CAPSWEEP_RVY_VECTORS` of those for the standard extension.

#[path = "vectors/instructions.rs"]
mod instructions;
#[path = "vectors/standard.rs"]
mod standard;

use std::collections::HashMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::{env, fs};

use capsweep_cap::{Capability, Format, Target, alignment_mask, representable_length};

struct Row<'a>(HashMap<&'a str, &'a str>);

impl Row<'_> {
    fn text(&self, column: &str) -> Option<&str> {
        self.0.get(column).copied().filter(|&text| text != "-")
    }

    fn wide(&self, column: &str) -> u128 {
        u128::from_str_radix(self.0[column], 16).unwrap()
    }

    fn number(&self, column: &str) -> u64 {
        self.wide(column).try_into().unwrap()
    }

    fn flag(&self, column: &str) -> bool {
        self.number(column) == 1
    }
}

fn same<T: PartialEq + Debug>(actual: T, expected: T) -> Result<(), String> {
    if actual == expected { Ok(()) } else { Err(format!("got {actual:x?}, expected {expected:x?}")) }
}

fn bundled() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/vectors")
}

fn replay(file: &str, check: impl FnMut(&Row) -> Result<(), String>) {
    replay_in(env::var_os("CAPSWEEP_VECTORS").map_or_else(bundled, PathBuf::from), file, check);
}

/// Checks every row of a file, and reports the first few that fail.
fn replay_in(folder: PathBuf, file: &str, mut check: impl FnMut(&Row) -> Result<(), String>) {
    let path = folder.join(file);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
    assert!(lines.len() > 1, "{} has no rows", path.display());
    let failures: Vec<_> = lines[1..]
        .iter()
        .filter_map(|line| {
            let row = Row(lines[0].split('\t').zip(line.split('\t')).collect());
            check(&row).err().map(|error| format!("{line}\n    {error}"))
        })
        .collect();
    let shown = failures[..failures.len().min(10)].join("\n");
    assert!(failures.is_empty(), "{} of {} rows of {file} fail:\n{shown}", failures.len(), lines.len() - 1);
}

#[test]
fn decoding() {
    replay("cap-decode.tsv", |row| {
        let cap = Capability::from_parts(false, row.number("metadata"), row.number("address"));
        same((cap.base(), cap.top()), (row.number("base"), row.wide("top")))?;
        same(Format::IsaV9.read(cap).perms().as_register(Target::IsaV9), row.number("perms"))?;
        same(Format::IsaV9.read(cap).object_type().field().into(), row.number("otype"))?;
        same(cap.is_capability_mode(), row.flag("flags"))
    });
}

#[test]
fn setting_bounds() {
    replay("cap-setbounds.tsv", |row| {
        let parent = Capability::from_parts(true, row.number("parent_metadata"), row.number("address"));
        let child = Capability::from_parts(row.flag("tagged"), row.number("metadata"), parent.address());
        same(parent.with_bounds(row.number("length")), child)?;
        same(parent.with_exact_bounds(row.number("length")), child.tagged_if(row.flag("exact")))?;
        same((child.base(), child.top()), (row.number("base"), row.wide("top")))
    });
}

#[test]
fn moving_the_address() {
    replay("cap-setaddr.tsv", |row| {
        let (cap, new) =
            (Capability::from_parts(true, row.number("metadata"), row.number("address")), row.number("new_address"));
        let moved = |column| Capability::from_parts(row.flag(column), cap.metadata(), new);
        same(cap.with_address(new), moved("tagged_precise"))?;
        same(cap.offset_by(new.wrapping_sub(cap.address()).cast_signed()), moved("tagged_fast"))
    });
}

#[test]
fn representable_lengths() {
    replay("cap-repr.tsv", |row| {
        let length = row.number("length");
        same((representable_length(length), alignment_mask(length)), (row.number("crrl"), row.number("cram")))
    });
}
