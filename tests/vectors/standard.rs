//! The standard extension. The answers were recorded for draft 0.9.3, and serve for 0.9.9 with their fields moved.

use std::env;
use std::path::PathBuf;

use capsweep_cap::{Capability, Perms, Target, alignment_mask, representable_length};
use capsweep_emu::isa::{Mode, decode};

use super::{Row, bundled, replay_in, same};

/// The bits that the recorded permission words have as ones, and only the later draft reports.
const UNALLOCATED: u64 = 0xf8_fc00;
/// Those that they have as ones when levels are off.
const LEVELS: u64 = 0b1_1100;

fn replay(file: &str, check: impl Fn(&Row, Target) -> Result<(), String>) {
    let folder = env::var_os("CAPSWEEP_RVY_VECTORS").map_or_else(|| bundled().join("zcheri-0.9.3"), PathBuf::from);
    replay_in(folder, file, |row| {
        let on = |target| check(row, target).map_err(|error| format!("on {target}: {error}"));
        on(Target::Zcheri093).and_then(|()| on(Target::Rvy))
    });
}

/// A capability of `target` with the fields of `metadata`, which is laid out for draft 0.9.3.
fn capability(tag: bool, metadata: u64, address: u64, target: Target) -> Capability {
    // Each is a field's width, its place in the earlier draft and its place in the later.
    const MOVES: [(u32, u32, u32); 5] = [(44, 0, 0), (8, 44, 45), (1, 52, 44), (4, 53, 60), (7, 57, 53)];
    let moved = MOVES.iter().map(|(width, from, to)| (metadata >> from & ((1 << width) - 1)) << to).sum();
    Capability::from_parts(tag, if target == Target::Rvy { moved } else { metadata }, address).in_target(target)
}

#[test]
fn decoding() {
    replay("cap-decode.tsv", |row, target| {
        let metadata = row.number("metadata");
        let cap = capability(false, metadata, row.number("address"), target);
        same((cap.base(), cap.top()), (row.number("base"), row.wide("top")))?;
        let perms = cap.perms().as_register(target) | if target == Target::Rvy { 0 } else { UNALLOCATED };
        same((perms, perms | LEVELS), (row.number("perms_levels"), row.number("perms")))?;
        same(cap.object_type().as_register(target), row.number("otype"))?;
        same(!cap.is_capability_mode(), row.flag("mode"))?;

        // Without permissions, and so without the level, only reserved bits and the bounds can be wrong.
        const BOUNDS: u64 = (1 << 27) - 1;
        same(!capability(false, metadata & BOUNDS, 0, target).has_integrity(), row.flag("malformed"))?;
        let unbounded = capability(false, metadata & !BOUNDS, 0, target).and_perms(Perms::empty());
        same(!unbounded.has_integrity() || cap.permits(Perms::GLOBAL), row.flag("reserved"))
    });
}

#[test]
fn setting_bounds() {
    replay("cap-setbounds.tsv", |row, target| {
        let parent = capability(true, row.number("parent_metadata"), row.number("address"), target);
        let child = capability(row.flag("tagged"), row.number("metadata"), parent.address(), target);
        same(parent.with_bounds(row.number("length")), child)?;
        same(parent.with_exact_bounds(row.number("length")), child.tagged_if(row.flag("exact")))?;
        same((child.base(), child.top()), (row.number("base"), row.wide("top")))
    });
}

#[test]
fn moving_the_address() {
    replay("cap-setaddr.tsv", |row, target| {
        let cap = capability(true, row.number("metadata"), row.number("address"), target);
        let moved = capability(row.flag("tagged"), row.number("metadata"), row.number("new_address"), target);
        same(cap.with_address(moved.address()), moved)?;
        same(cap.offset_by(moved.address().wrapping_sub(cap.address()).cast_signed()), moved)
    });
}

#[test]
fn representable_lengths() {
    replay("cap-repr.tsv", |row, _| {
        let length = row.number("length");
        same((representable_length(length), alignment_mask(length)), (row.number("crrl"), row.number("cram")))
    });
}

#[test]
fn rvy_encodings() {
    replay_in(bundled(), "rvy-encodings.tsv", |row| {
        let word = row.number("word") as u32;
        let instruction = decode(word, Target::Rvy, Mode::Capability).ok_or("it does not decode")?;
        same(instruction.encode(Target::Rvy), Ok(word))?;
        same(Some(&*instruction.display(0, Target::Rvy, Mode::Capability).to_string()), row.text("text"))
    });
}
