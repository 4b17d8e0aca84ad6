//! Advisory locks.
//!
//! A table decides among the machine's own processes, since the host takes them all for one. What they hold between
//! them is also held on the host, where it keeps other programs out.

mod host;
mod table;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use self::table::FileLocks;
use super::{Backing, FileSystem, RegularFile};
use crate::{Errno, OpenFile, Watch};

/// The most locks on one file. The host searches a file's locks one by one.
const MOST_LOCKS: usize = 4096;
/// The host cannot tell a task that a lock has become free, so one that waits asks this often.
const HOST_RETRY: Duration = Duration::from_millis(1);

/// The process or the open file that holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LockOwner(u64);

/// The call that a lock is taken with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockStyle {
    /// `fcntl`, on some bytes.
    Record,
    /// `flock`, on the whole file.
    Whole,
}

/// Whose rules hold where the two systems differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockRules {
    /// The two styles exclude each other, and a `flock` that fails without waiting keeps the lock that it had.
    FreeBsd,
    /// The two styles ignore each other, and a `flock` gives up the lock that it had even if it fails.
    Linux,
}

/// A lock on some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    /// Who holds it.
    pub owner: LockOwner,
    /// The holder's process id, unless an open file holds it.
    pub pid: Option<i32>,
    /// How it is taken.
    pub style: LockStyle,
    /// The bytes.
    pub range: Range<u64>,
    /// Whether it is a write lock.
    pub exclusive: bool,
}

impl Lock {
    /// Every byte that a file can have. The last is at the largest `off_t`.
    pub const WHOLE_FILE: Range<u64> = 0..i64::MAX as u64 + 1;
}

#[derive(Debug)]
pub(super) struct Locks {
    state: Mutex<State>,
    /// Numbers owners and requests.
    serial: AtomicU64,
    /// Runs on scratch copies share their originals, and must not see each other.
    reach_host: bool,
}

#[derive(Debug, Default)]
struct State {
    /// By inode number. A file without locks has no entry.
    files: HashMap<u64, FileLocks>,
    /// What each process waits for: the request's number, the inode number and the lock.
    waits: HashMap<LockOwner, Vec<(u64, u64, Lock)>>,
}

impl State {
    /// Whether a holder of what is `wanted` waits, through however many others, for the process that wants it.
    fn would_deadlock(&self, inode: u64, wanted: &Lock, rules: LockRules) -> bool {
        let mut visited = HashSet::new();
        let mut pending = vec![(inode, wanted)];
        while let Some((inode, lock)) = pending.pop() {
            for held in self.files.get(&inode).into_iter().flat_map(|file| file.conflicts(lock, rules)) {
                if held.owner == wanted.owner {
                    return true;
                }
                if visited.insert(held.owner) {
                    let waits = self.waits.get(&held.owner).into_iter().flatten();
                    pending.extend(waits.map(|(_, inode, lock)| (*inode, lock)));
                }
            }
        }
        false
    }

    /// Changes a file's locks, and forgets the file if none is left.
    fn change<T>(&mut self, inode: u64, change: impl FnOnce(&mut FileLocks) -> T) -> T {
        let file = self.files.entry(inode).or_default();
        let result = change(file);
        if file.is_empty() {
            self.files.remove(&inode);
        }
        result
    }
}

impl Locks {
    pub fn new(reach_host: bool) -> Self {
        // The first number stands for every process of the host's.
        Self { state: Mutex::default(), serial: (host::OWNER.0 + 1).into(), reach_host }
    }

    pub fn are_held(&self) -> bool {
        !self.state.lock().files.is_empty()
    }

    fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    /// Drops all that `owner` holds on a file.
    pub fn release(&self, inode: u64, owner: LockOwner) {
        let mut state = self.state.lock();
        if state.files.contains_key(&inode) {
            for style in [LockStyle::Record, LockStyle::Whole] {
                state.change(inode, |file| file.unlock(owner, style, &Lock::WHOLE_FILE));
            }
        }
    }
}

/// An attempt to take a lock, which may take several tries. Dropping it ends the wait.
#[derive(Debug)]
pub struct LockRequest<'a> {
    files: &'a FileSystem,
    backing: &'a Backing,
    wanted: Lock,
    rules: LockRules,
    serial: u64,
}

impl LockRequest<'_> {
    /// Takes the lock, or fails with `EAGAIN`. A caller that will wait passes a watch, which ends when it is worth
    /// trying again.
    pub fn attempt(&self, watch: Option<&mut Watch>) -> Result<(), Errno> {
        let Self { wanted, rules, .. } = self;
        let (locks, inode) = (&self.files.0.locks, self.backing.inode);
        let mut state = locks.state.lock();
        let is_blocked = state.files.get(&inode).is_some_and(|file| file.conflicts(wanted, *rules).next().is_some());
        if !is_blocked {
            let host = locks.reach_host.then(|| self.backing.host.current());
            match state.change(inode, |file| file.lock(wanted, host)) {
                Err(Errno::EAGAIN) => {}
                outcome => return outcome,
            }
        }

        // Two holders of a shared lock that both want it exclusively would otherwise wait for ever.
        if wanted.style == LockStyle::Whole && (watch.is_some() || *rules == LockRules::Linux) {
            state.change(inode, |file| file.unlock(wanted.owner, wanted.style, &wanted.range));
        }
        let Some(watch) = watch else { return Err(Errno::EAGAIN) };
        if !is_blocked {
            drop(state);
            self.wait_for_host(watch);
            return Err(Errno::EAGAIN);
        }
        if wanted.pid.is_some() {
            if state.would_deadlock(inode, wanted, *rules) {
                return Err(Errno::EDEADLK);
            }
            let waits = state.waits.entry(wanted.owner).or_default();
            if waits.iter().all(|(serial, ..)| *serial != self.serial) {
                waits.push((self.serial, inode, wanted.clone()));
            }
        }
        state.change(inode, |file| watch.listen(&file.released));
        Err(Errno::EAGAIN)
    }

    fn wait_for_host(&self, watch: &mut Watch) {
        let engine = &self.files.0.engine;
        // Modelled time passes at once when every task sleeps, which would make this a busy wait.
        if !engine.is_parallel() {
            std::thread::sleep(HOST_RETRY);
        }
        watch.until(engine.now().saturating_add(engine.to_ticks(HOST_RETRY)));
    }
}

impl Drop for LockRequest<'_> {
    fn drop(&mut self) {
        let mut state = self.files.0.locks.state.lock();
        if let Some(waits) = state.waits.get_mut(&self.wanted.owner) {
            waits.retain(|(serial, ..)| *serial != self.serial);
            if waits.is_empty() {
                state.waits.remove(&self.wanted.owner);
            }
        }
    }
}

impl FileSystem {
    pub(crate) fn new_lock_owner(&self) -> LockOwner {
        LockOwner(self.0.locks.next_serial())
    }

    /// Somebody else's lock that stands in the way of `wanted`, in the machine or on the host.
    pub fn conflicting_lock(&self, file: &OpenFile, wanted: &Lock, rules: LockRules) -> Result<Option<Lock>, Errno> {
        let backing = self.backing(file)?;
        let state = self.0.locks.state.lock();
        let locks = state.files.get(&backing.inode);
        match locks.and_then(|locks| locks.conflicts(wanted, rules).next()) {
            None if self.0.locks.reach_host => {
                let asker = locks.and_then(FileLocks::record_holder).unwrap_or_else(|| backing.host.current());
                host::conflicting_record(&asker, wanted)
            }
            held => Ok(held),
        }
    }

    /// Prepares to take a lock.
    pub fn request_lock<'a>(
        &'a self,
        file: &'a OpenFile,
        wanted: Lock,
        rules: LockRules,
    ) -> Result<LockRequest<'a>, Errno> {
        Ok(LockRequest { files: self, backing: self.backing(file)?, wanted, rules, serial: self.0.locks.next_serial() })
    }

    /// Releases what the owner of `lock` holds in its range and style.
    pub fn unlock(&self, file: &OpenFile, lock: &Lock) -> Result<(), Errno> {
        let inode = self.backing(file)?.inode;
        self.0.locks.state.lock().change(inode, |file| {
            file.check_room(lock)?;
            file.unlock(lock.owner, lock.style, &lock.range);
            Ok(())
        })
    }

    pub(crate) fn unlock_all(&self, file: &OpenFile, owner: LockOwner) {
        let regular = file.downcast::<RegularFile>().map(|file| file.inode);
        if let Some(inode) = regular.or(file.backing.get().map(|backing| backing.inode)) {
            self.0.locks.release(inode, owner);
        }
    }
}
