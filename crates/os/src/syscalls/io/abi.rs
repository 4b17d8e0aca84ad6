//! The numbers and structures that several of these calls share, as each ABI has them.

use std::sync::Arc;
use std::time::Duration;

use capsweep_cap::Capability;
use capsweep_io::{Errno, Fd, OpenFile, OpenFlags, Stat};

use crate::Thread;
use crate::identity::{GROUP_ID, USER_ID};

/// The `st_blksize` of every file.
pub(super) const BLOCK_SIZE: u32 = 4096;

/// A structure on its way to or from the guest.
pub(super) struct Record<const N: usize>(pub [u8; N]);

impl<const N: usize> Record<N> {
    pub fn zeroed() -> Self {
        Self([0; N])
    }

    pub fn with<const M: usize>(mut self, offset: usize, bytes: [u8; M]) -> Self {
        self.0[offset..offset + M].copy_from_slice(&bytes);
        self
    }

    pub fn with_time(self, offset: usize, time: Duration) -> Self {
        self.with(offset, Precision::Nanoseconds.encode(time))
    }

    pub fn field<const M: usize>(&self, offset: usize) -> [u8; M] {
        std::array::from_fn(|index| self.0[offset + index])
    }
}

/// Tells `struct timespec` from `struct timeval`.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    Nanoseconds = 1,
    Microseconds = 1000,
}

impl Precision {
    pub fn encode(self, time: Duration) -> [u8; 16] {
        let (seconds, fraction) = (time.as_secs().min(i64::MAX as u64), u64::from(time.subsec_nanos()) / self as u64);
        Record::zeroed().with(0, seconds.to_le_bytes()).with(8, fraction.to_le_bytes()).0
    }

    pub fn decode(self, bytes: [u8; 16]) -> Result<Duration, Errno> {
        let [seconds, fraction] = [0, 8].map(|offset| u64::from_le_bytes(Record(bytes).field(offset)));
        if seconds > i64::MAX as u64 || fraction >= 1_000_000_000 / self as u64 {
            return Err(Errno::EINVAL);
        }
        Ok(Duration::new(seconds, fraction as u32 * self as u32))
    }
}

/// Each flag of `open` that matters here, with FreeBSD's bit and Linux's.
const OPEN_FLAGS: [(OpenFlags, u32, u32); 8] = [
    (OpenFlags::NONBLOCK, 0x4, 0x800),
    (OpenFlags::APPEND, 0x8, 0x400),
    // `O_SYNC`. Linux's includes this bit, which alone is `O_DSYNC`.
    (OpenFlags::SYNC, 0x80, 0x1000),
    (OpenFlags::NO_FOLLOW, 0x100, 0x2_0000),
    (OpenFlags::CREATE, 0x200, 0x40),
    (OpenFlags::TRUNCATE, 0x400, 0x200),
    (OpenFlags::EXCLUSIVE, 0x800, 0x80),
    (OpenFlags::DIRECTORY, 0x2_0000, 0x1_0000),
];
const ACCESS_MODES: [OpenFlags; 3] = [OpenFlags::READ, OpenFlags::WRITE, OpenFlags::READ_WRITE];

impl Thread {
    /// Picks the value for this guest's ABI.
    pub(crate) fn by_abi<T>(&self, freebsd: T, linux: T) -> T {
        if self.process.is_pure_capability() { freebsd } else { linux }
    }

    /// An argument of type `int`.
    pub(crate) fn int(&self, index: u32) -> i32 {
        self.argument(index) as i32
    }

    /// Whether an argument has the flag that is `freebsd` in one ABI and `linux` in the other.
    pub(super) fn has_flag(&self, index: u32, freebsd: u64, linux: u64) -> bool {
        self.argument(index) & self.by_abi(freebsd, linux) != 0
    }

    /// A pointer argument, unless it is null.
    pub(crate) fn optional(&self, index: u32) -> Option<Capability> {
        Some(self.pointer(index)).filter(|pointer| pointer.address() != 0)
    }

    /// The file that a descriptor argument refers to.
    pub(super) fn file(&self, index: u32) -> Result<Arc<OpenFile>, Errno> {
        self.process.descriptors.get(self.int(index) as Fd)
    }

    /// An argument of type `off_t` that may not be negative.
    pub(super) fn file_offset(&self, index: u32) -> Result<u64, Errno> {
        Some(self.argument(index)).filter(|offset| *offset <= i64::MAX as u64).ok_or(Errno::EINVAL)
    }

    pub(super) fn read_duration(&mut self, pointer: Capability, precision: Precision) -> Result<Duration, Errno> {
        precision.decode(self.read_array(pointer)?)
    }

    /// When a wait of `duration` that starts now will end.
    pub(super) fn deadline_after(&self, duration: Duration) -> u64 {
        self.engine().now().saturating_add(self.engine().to_ticks(duration))
    }

    /// The deadline that an optional timeout argument sets. `u64::MAX` never comes.
    pub(super) fn timeout(&mut self, index: u32, precision: Precision) -> Result<u64, Errno> {
        let Some(pointer) = self.optional(index) else { return Ok(u64::MAX) };
        let duration = self.read_duration(pointer, precision)?;
        Ok(self.deadline_after(duration))
    }

    /// The flags of `open` or `F_SETFL`.
    pub(super) fn open_flags(&self, index: u32) -> OpenFlags {
        let access = ACCESS_MODES.get(self.argument(index) as usize & 3).copied().unwrap_or(OpenFlags::empty());
        let given =
            OPEN_FLAGS.iter().filter(|(_, freebsd, linux)| self.has_flag(index, (*freebsd).into(), (*linux).into()));
        given.fold(access, |flags, (flag, ..)| flags | *flag)
    }

    /// What `F_GETFL` returns.
    pub(super) fn encode_open_flags(&self, flags: OpenFlags) -> u32 {
        let access = ACCESS_MODES.iter().position(|mode| *mode == flags & OpenFlags::READ_WRITE).unwrap_or(3) as u32;
        let set = OPEN_FLAGS.iter().filter(|(flag, ..)| flags.contains(*flag));
        set.fold(access, |bits, (_, freebsd, linux)| bits | self.by_abi(freebsd, linux))
    }

    /// Whether an argument has `O_CLOEXEC`.
    pub(super) fn has_close_on_exec(&self, index: u32) -> bool {
        self.has_flag(index, 0x10_0000, 0x8_0000)
    }

    /// Writes a `struct stat`.
    pub(super) fn write_stat(&mut self, pointer: Capability, stat: &Stat) -> Result<(), Errno> {
        let (device, blocks) = (1u64.to_le_bytes(), stat.size.div_ceil(512).to_le_bytes());
        let (user, group) = (USER_ID.to_le_bytes(), GROUP_ID.to_le_bytes());
        if self.process.is_pure_capability() {
            let record = Record::<224>::zeroed().with(0, device).with(8, stat.inode.to_le_bytes());
            let record = record.with(16, stat.links.to_le_bytes()).with(24, (stat.mode() as u16).to_le_bytes());
            let record = record.with(28, user).with(32, group).with_time(48, stat.accessed);
            let record = [64, 80, 96].into_iter().fold(record, |record, at| record.with_time(at, stat.modified));
            let record =
                record.with(112, stat.size.to_le_bytes()).with(120, blocks).with(128, BLOCK_SIZE.to_le_bytes());
            self.write_bytes(pointer, &record.0)
        } else {
            let record = Record::<128>::zeroed().with(0, device).with(8, stat.inode.to_le_bytes());
            let record = record.with(16, stat.mode().to_le_bytes()).with(20, (stat.links as u32).to_le_bytes());
            let record = record.with(24, user).with(28, group).with(48, stat.size.to_le_bytes());
            let record = record.with(56, BLOCK_SIZE.to_le_bytes()).with(64, blocks).with_time(72, stat.accessed);
            self.write_bytes(pointer, &record.with_time(88, stat.modified).with_time(104, stat.modified).0)
        }
    }
}

/// What `chown` does on a machine with one user: nothing, or `EPERM`.
pub(super) fn keep_owner(user: i32, group: i32) -> Result<(), Errno> {
    let keeps = |wanted: i32, own: u32| wanted == -1 || wanted as u32 == own;
    if keeps(user, USER_ID) && keeps(group, GROUP_ID) { Ok(()) } else { Err(Errno::EPERM) }
}
