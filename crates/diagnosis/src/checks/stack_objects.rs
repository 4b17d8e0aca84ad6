//! Stack objects whose addresses may outlive their functions.
//!
//! The next call reuses a frame at once, so such an object is moved to a place of its own, which stays barred for long
//! after its function has returned. Its slot in the frame stays empty, and tells when the frame has gone.

use std::collections::VecDeque;
use std::ops::Range;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::{Hart, Reg, Shadow};
use capsweep_link::{LinkMap, capability};
use capsweep_mmu::{Addr, GRANULE_SIZE, Protection};
use capsweep_os::{Frame, Process, Request, StackObject, Thread};
use rustc_hash::FxHashMap;

use super::span;

/// Places have sizes that are powers of two, from a granule to this. A larger object stays in its frame.
const LARGEST: u64 = 1 << 20;
const CLASSES: usize = (LARGEST / GRANULE_SIZE).ilog2() as usize + 1;
/// The address space for each size: that of the first thread's stack.
const CLASS_SPAN: u64 = 64 << 20;
/// A place is used again only when this many others of its size wait behind it, or this many bytes of them.
const MOST_WAITING: u64 = 4096;
const MOST_WAITING_BYTES: u64 = 4 << 20;
/// What a new object holds, so that a string without its end, or a pointer that was never set, does not work by luck.
const FILLING: u64 = 0xbebe_bebe_bebe_bebe;

#[derive(Clone, Default)]
pub(super) struct StackObjects {
    /// Where the places begin, once they are mapped.
    start: Option<u64>,
    classes: [Class; CLASSES],
    /// The objects on each stack, oldest first, by the bounds of its stack pointer. A thread may switch among many.
    stacks: FxHashMap<Range<u64>, Vec<Entry>>,
}

/// The places of one size.
#[derive(Clone, Default)]
struct Class {
    /// The latest object in each.
    objects: Vec<Object>,
    /// Those that are barred, oldest first.
    waiting: VecDeque<usize>,
}

#[derive(Clone)]
struct Object {
    bounds: Range<u64>,
    size: u64,
    /// Addresses in the program.
    made: u64,
    ended: Option<u64>,
}

#[derive(Clone)]
struct Entry {
    slot: Range<u64>,
    /// When it was made.
    stack_pointer: u64,
    /// Its class and its index there, unless it stayed in its slot.
    place: Option<(usize, usize)>,
}

/// An address in the call that the hart has made. The stub is a leaf.
fn call_site(hart: &Hart) -> u64 {
    hart.int(Reg::RA).wrapping_sub(1)
}

fn size_of_class(class: usize) -> u64 {
    GRANULE_SIZE << class
}

impl Class {
    fn take(&mut self, size: u64) -> Option<usize> {
        let has_room = (self.objects.len() as u64) < CLASS_SPAN / size;
        let are_few_waiting = (self.waiting.len() as u64) < MOST_WAITING.min(MOST_WAITING_BYTES / size);
        if has_room && are_few_waiting { Some(self.objects.len()) } else { self.waiting.pop_front() }
    }

    fn end(&mut self, index: usize, shadow: &Shadow, site: u64) {
        let object = &mut self.objects[index];
        object.ended = Some(site);
        shadow.end(object.bounds.clone());
        self.waiting.push_back(index);
    }
}

impl StackObjects {
    pub(super) fn begin(
        &mut self,
        shadow: &Shadow,
        thread: &mut Thread,
        slot: Capability,
        size: u64,
        alignment: u64,
    ) -> Capability {
        let stack = thread.hart().reg(Reg::SP);
        if !slot.is_tagged() || slot.length() == 0 || !stack.bounds().contains(slot.bounds()) {
            return slot;
        }
        self.abandon(shadow, thread.hart(), stack.address(), span(slot));
        let place = self.place(shadow, thread, slot.length() as u64, size, alignment);
        let entry = Entry { slot: span(slot), stack_pointer: stack.address(), place };
        self.stacks.entry(span(stack)).or_default().push(entry);
        let Some((class, index)) = place else { return slot };
        let perms = slot.perms() & (Perms::DATA | Perms::TRANSITIVE);
        capability(slot.target(), &self.classes[class].objects[index].bounds, perms)
    }

    /// Finds and prepares a place for bounds of `length` bytes.
    fn place(
        &mut self,
        shadow: &Shadow,
        thread: &mut Thread,
        length: u64,
        size: u64,
        alignment: u64,
    ) -> Option<(usize, usize)> {
        let room = Some(length.max(alignment).max(GRANULE_SIZE)).filter(|&room| room <= LARGEST)?.next_power_of_two();
        let class = (room / GRANULE_SIZE).ilog2() as usize;
        let start = self.start.or_else(|| map_places(thread.process()))?;
        self.start = Some(start);
        let index = self.classes[class].take(room)?;
        let base = start + class as u64 * CLASS_SPAN + index as u64 * room;
        let port = thread.hart_mut().mmu_mut().port();
        port.fill(Addr(base), length.next_multiple_of(GRANULE_SIZE), FILLING).ok()?;
        let size = size.min(length);
        let object = Object { bounds: base..base + length, size, made: call_site(thread.hart()), ended: None };
        shadow.begin(object.bounds.clone(), size);
        match self.classes[class].objects.get_mut(index) {
            Some(former) => *former = object,
            None => self.classes[class].objects.push(object),
        }
        Some((class, index))
    }

    /// Ends the object whose slot is at `first`, and all later ones.
    pub(super) fn end_from(&mut self, shadow: &Shadow, hart: &Hart, first: u64) {
        let Some(entries) = self.stacks.get_mut(&span(hart.reg(Reg::SP))) else { return };
        let Some(position) = entries.iter().rposition(|entry| entry.slot.start == first) else { return };
        for (class, index) in entries.drain(position..).filter_map(|entry| entry.place) {
            self.classes[class].end(index, shadow, call_site(hart));
        }
    }

    /// Ends the objects that went without a return: those of frames below `stack_pointer`, which `longjmp` has left,
    /// and those whose slots are being `reused`, as a variable-length array's is in a loop.
    pub(super) fn abandon(&mut self, shadow: &Shadow, hart: &Hart, stack_pointer: u64, reused: Range<u64>) {
        let Some(entries) = self.stacks.get_mut(&span(hart.reg(Reg::SP))) else { return };
        let recent = entries.iter().rev().take_while(|entry| entry.stack_pointer <= stack_pointer).count();
        let has_gone = |entry: &mut Entry| {
            entry.stack_pointer < stack_pointer || entry.slot.start < reused.end && reused.start < entry.slot.end
        };
        for (class, index) in entries.extract_if(entries.len() - recent.., has_gone).filter_map(|entry| entry.place) {
            self.classes[class].end(index, shadow, call_site(hart));
        }
    }

    /// The latest object in the place that `pointer` is to.
    pub(super) fn describe(&self, images: &LinkMap, pointer: Capability) -> Option<StackObject> {
        let offset = pointer.base().checked_sub(self.start?)?;
        let class = Some((offset / CLASS_SPAN) as usize).filter(|&class| class < CLASSES)?;
        let object = self.classes[class].objects.get((offset % CLASS_SPAN / size_of_class(class)) as usize)?;
        let frames = |site| Frame::up_to_main(images, std::iter::once(site));
        (span(pointer).end <= object.bounds.end)
            .then(|| StackObject::new(object.bounds.start, object.size, frames(object.made), object.ended.map(frames)))
    }
}

fn map_places(process: &Process) -> Option<u64> {
    const LENGTH: u64 = CLASSES as u64 * CLASS_SPAN;
    let mut mappings = process.mappings();
    let room = mappings.find_room(0, LENGTH, CLASS_SPAN)?;
    let request = Request { is_stack: true, ..Request::private(Protection::READ_WRITE) };
    mappings.map_new(room.clone(), LENGTH, &request).ok().map(|()| room.start)
}
