//! The guest memory that a transfer reads or writes.

use std::ops::Range;

use capsweep_cap::{Capability, Perms};
use capsweep_io::Errno;
use capsweep_os::{Hoarded, Place, Thread};

/// `IOV_MAX`.
const MOST_SEGMENTS: u64 = 1024;

/// One buffer or several, in the hoard: if one is revoked while the call waits, copying to or from it is `EFAULT`.
pub struct Buffers {
    segments: Vec<(Hoarded, usize)>,
    len: usize,
}

impl Buffers {
    pub fn one(thread: &Thread, pointer: impl Place, len: u64) -> Result<Self, Errno> {
        let mut buffers = Self { segments: Vec::with_capacity(1), len: 0 };
        buffers.push(thread, pointer.get(thread), len).map(|()| buffers)
    }

    /// Reads an array of `struct iovec`.
    pub async fn vector(thread: &mut Thread, array: Capability, count: u64) -> Result<Self, Errno> {
        if count > MOST_SEGMENTS {
            return Err(Errno::EINVAL);
        }
        let mut buffers = Self { segments: Vec::new(), len: 0 };
        let word = thread.pointers().size() as i64;
        for entry in (0..count as i64).map(|index| array.offset_by(2 * word * index)) {
            let base = thread.read_pointer(entry).await?;
            let len = thread.read_u64(entry.offset_by(word))?;
            buffers.push(thread, base, len)?;
        }
        Ok(buffers)
    }

    fn push(&mut self, thread: &Thread, pointer: Capability, len: u64) -> Result<(), Errno> {
        self.len = self.len.checked_add(len as usize).filter(|len| *len <= isize::MAX as usize).ok_or(Errno::EINVAL)?;
        self.segments.push((thread.process().hoard().keep(pointer), len as usize));
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Checks all of them, so that a bad one fails before any data has moved.
    pub fn check(&self, thread: &Thread, perms: Perms) -> Result<(), Errno> {
        self.segments.iter().try_for_each(|(pointer, len)| thread.check(pointer.get(), *len as u64, perms).map(drop))
    }

    /// How many bytes can be written before the first that is out of bounds.
    pub(crate) fn room(&self, thread: &Thread) -> usize {
        let mut room = 0;
        for (pointer, len) in &self.segments {
            let pointer = pointer.get();
            let in_bounds = pointer.top().saturating_sub(pointer.address().into()).min(*len as u128) as usize;
            let usable = thread.check(pointer, in_bounds as u64, Perms::STORE).map_or(0, |_| in_bounds);
            room += usable;
            if usable < *len {
                break;
            }
        }
        room
    }

    /// The guest pointers for `len` bytes from `offset` on, each with its part of those bytes.
    fn pieces(&self, offset: usize, len: usize) -> impl Iterator<Item = (Capability, Range<usize>)> {
        let mut next = 0;
        self.segments.iter().filter_map(move |(pointer, size)| {
            let start = next;
            next = start + size;
            let from = start.max(offset);
            let to = next.min(offset + len);
            (from < to).then(|| (pointer.get().offset_by((from - start) as i64), from - offset..to - offset))
        })
    }

    pub fn gather(&self, thread: &mut Thread, offset: usize, bytes: &mut [u8]) -> Result<(), Errno> {
        self.pieces(offset, bytes.len()).try_for_each(|(pointer, part)| thread.read_bytes(pointer, &mut bytes[part]))
    }

    pub fn scatter(&self, thread: &mut Thread, offset: usize, bytes: &[u8]) -> Result<(), Errno> {
        self.pieces(offset, bytes.len()).try_for_each(|(pointer, part)| thread.write_bytes(pointer, &bytes[part]))
    }
}
