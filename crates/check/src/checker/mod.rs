//! Checking a strategy's invariants while a program runs.
//!
//! A freed object stays in the ledger until a scan of the whole process finds no capability to it, after which none
//! can appear. Every epoch ends with such a scan, before its memory is released. So a safe strategy reuses only what
//! the ledger has forgotten, and any other reuse is held back for a scan of its own.

mod access;
mod ledger;
mod live;
mod painted;
mod pools;
mod scan;
mod small;
mod tables;
mod whole;

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use capsweep_alloc_shim::{Allocation, Batch, Freed};
use capsweep_cap::{Capability, Format, Perms};
use capsweep_engine::{Deadlock, Role};
use capsweep_mmu::{Addr, Guard, HartId};
use capsweep_os::{Halt, Monitor, Process, Violation};
use capsweep_revoke::{Assist, Block, Disposal, Epoch, Invariant, async_trait, layout};
use parking_lot::Mutex;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::ledger::{Death, Key, Ledger, Object, Source, When};
use self::live::LiveCache;
use self::scan::Findings;
use self::whole::WholeBlocks;

/// Without epochs nothing would prune the ledger, so it is scanned when it has doubled and grown by this much.
const LEDGER_SLACK: usize = 1 << 18;

/// Which invariants to check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Coverage {
    /// Those that the strategy promises.
    #[default]
    Promised,
    /// Those, and `no-stale-at-reuse` even if it is not promised.
    All,
}

/// Halts a machine with a [`Violation`] when its strategy breaks an invariant. Add it to the machine's monitors.
pub struct Checker {
    coverage: Coverage,
    subject: OnceLock<Subject>,
    books: Mutex<Books>,
    live: LiveCache,
    /// The epoch whose load barrier is up, or 0.
    barrier: AtomicU64,
    /// Spares other programs a look at the ledger for each access.
    has_pools: AtomicBool,
}

/// The process that a checker watches, and what its strategy is held to.
struct Subject {
    process: Weak<Process>,
    invariants: Vec<Invariant>,
    format: Format,
    has_load_filter: bool,
    has_labels: bool,
    /// Whether a label is valid everywhere at once, as a colour is, and not only where the memory has it.
    has_global_labels: bool,
    /// The strategy's guard, if another thread can act between its check of an access and the checker's.
    racing_guard: Option<Arc<dyn Guard>>,
    /// The strategy's guards on accesses and loads, if they can all vouch.
    vouchers: Vec<Arc<dyn Guard>>,
}

#[derive(Clone, Default)]
struct Books {
    ledger: Ledger,
    /// The ledger's size after the last scan.
    survivors: usize,
    /// The labels of the quarantined blocks that have one, by address.
    quarantined_labels: FxHashMap<Addr, u32>,
    /// The address space that the open epoch has to clear.
    unmapped: Vec<Range<u64>>,
    /// What the guest had painted, and could still reach, when the open epoch began.
    painted: RangeSet<u64>,
    whole: WholeBlocks,
}

/// The violation of `progress` that `deadlock` amounts to, unless the program's threads only wait for each other.
pub fn progress_violation(deadlock: &Deadlock) -> Option<Violation> {
    const WAITS_FOR_REVOCATION: [&str; 4] = ["the revoker", "a revocation", "the world to stop", "the world to go on"];
    let is_stuck = |task: &capsweep_engine::StuckTask| match task.role {
        Role::Revoker | Role::Device => task.waiting_for != Some("the next epoch"),
        _ => task.waiting_for.is_some_and(|why| WAITS_FOR_REVOCATION.contains(&why)),
    };
    deadlock.tasks.iter().any(is_stuck).then(|| Violation::new(Invariant::Progress, deadlock.to_string()))
}

impl Checker {
    /// A checker for one machine.
    pub fn new(coverage: Coverage) -> Arc<Self> {
        Self::with_books(coverage, Books::default())
    }

    fn with_books(coverage: Coverage, books: Books) -> Arc<Self> {
        Arc::new(Self {
            coverage,
            subject: OnceLock::new(),
            books: Mutex::new(books),
            live: LiveCache::new(),
            barrier: 0.into(),
            has_pools: false.into(),
        })
    }

    /// A checker that knows what this one does, and has no process yet.
    fn copy(&self) -> Arc<Self> {
        let copy = Self::with_books(self.coverage, self.books.lock().clone());
        copy.barrier.store(self.barrier.load(SeqCst), SeqCst);
        copy.has_pools.store(self.has_pools.load(SeqCst), SeqCst);
        copy
    }

    #[inline]
    fn subject(&self) -> &Subject {
        self.subject.get().expect("a monitor is attached before anything else is asked of it")
    }

    fn checks(&self, invariant: Invariant) -> bool {
        self.subject().invariants.contains(&invariant)
    }

    /// Halts the machine, if `invariant` is one that is checked.
    #[cold]
    fn report(&self, invariant: Invariant, detail: String) {
        // A process that has ended is being taken apart, and promises nothing.
        let process = self.subject().process.upgrade().filter(|process| process.end().is_none());
        if let Some(process) = process.filter(|_| self.checks(invariant)) {
            let detail = format!("{detail} (process {}, {})", process.id(), When(process.revoker().epoch()));
            process.system().halt(Halt::Violated(Violation::new(invariant, detail)));
        }
    }

    /// Where to look for the heap object that `capability` can reach, if the invariants speak of it.
    #[inline]
    fn key(&self, capability: Capability) -> Option<Key> {
        let address = capability.base();
        let counts = layout::HEAP.contains(&Addr(address)) && is_usable(capability) && !capability.permits(Perms::VMEM);
        counts.then(|| self.key_in(Source::Heap, capability))
    }

    #[inline]
    fn key_in(&self, source: Source, capability: Capability) -> Key {
        Key { source, label: self.subject().format.label(capability), address: capability.base() }
    }

    /// The object that `capability` points to, if it has been freed.
    #[inline]
    fn freed_object(&self, capability: Capability) -> Option<(Object, Death)> {
        if let Some(object) = self.look_up_pooled(capability) {
            return Some((object, object.death?));
        }
        let key = self.key(capability)?;
        if self.live.contains(key) { None } else { self.look_up_freed(&self.books.lock().ledger, key) }
    }

    fn look_up_freed(&self, ledger: &Ledger, key: Key) -> Option<(Object, Death)> {
        let object = *ledger.find(key)?;
        if object.death.is_none() && object.key == key {
            self.live.insert(key);
        }
        Some((object, object.death?))
    }

    /// The objects whose capabilities would work on a new `block` under `key`, or be brought back to life by it.
    fn predecessors<'a>(&self, ledger: &'a Ledger, key: Key, block: Block) -> impl Iterator<Item = &'a Object> {
        let everywhere = Block { start: layout::ALL.start, size: layout::ALL.end - layout::ALL.start };
        let is_global = self.subject().has_global_labels && key.label != 0;
        let sources = [Source::Heap, Source::Pool].into_iter().filter(move |&source| is_global || source == key.source);
        let reach = if is_global { everywhere } else { block };
        let labelled = sources.flat_map(move |source| ledger.overlapping(source, key.label, reach));
        let unlabelled = (key.label != 0).then(|| ledger.overlapping(key.source, 0, block));
        labelled.chain(unlabelled.into_iter().flatten())
    }

    /// Records a new object in the place of its predecessors. Its last `trailer` bytes are the heap policy's.
    fn admit(&self, process: &Process, ledger: &mut Ledger, key: Key, block: Block, trailer: u64) {
        let replaced: Vec<_> = self.predecessors(ledger, key, block).map(|object| object.key).collect();
        replaced.into_iter().for_each(|old| _ = ledger.remove(old));
        let object = ledger.insert(key, block.size);
        if key.source == Source::Heap {
            self.live.insert(key);
        }
        if self.checks(Invariant::FreshMemory)
            && let Some(addr) = process.space().first_used(block.start..block.start + (block.size - trailer))
        {
            let contents = match process.space().read_cap(addr) {
                Ok(capability) if capability.is_tagged() => capability.to_string(),
                _ => "old data".to_owned(),
            };
            self.report(Invariant::FreshMemory, format!("{object} is handed out, but holds {contents} at {addr}"));
        }
    }

    /// The object under `key` is leaving quarantine.
    fn check_release(&self, ledger: &mut Ledger, key: Key, now: Epoch, findings: &Findings) {
        let Some(object) = ledger.remove(key) else { return };
        self.check_order(&object, now);
        if let Some(stale) = findings.stale.get(&key) {
            self.report(Invariant::NoStaleAtReuse, format!("{object} is released, but {stale}"));
        }
    }

    fn check_order(&self, object: &Object, now: Epoch) {
        // The counter is odd while a pass is open, so this is the value at which the last finished pass opened.
        let last_opened = (now.0 & !1).saturating_sub(1);
        if object.death.is_some_and(|death| last_opened <= death.began.0) {
            let detail = format!("{object} is released, but no epoch has begun and ended since");
            self.report(Invariant::EpochOrder, detail);
        }
    }
}

#[inline]
fn is_usable(capability: Capability) -> bool {
    has_memory_rights(capability) && capability.length() > 0
}

#[inline]
fn has_memory_rights(capability: Capability) -> bool {
    capability.is_tagged() && capability.permits_any(Perms::MEMORY)
}

#[async_trait]
impl Monitor for Checker {
    fn fork(self: Arc<Self>) -> Arc<dyn Monitor> {
        let child = self.copy();
        child.books.lock().ledger.forget_harts();
        child
    }

    fn twin(self: Arc<Self>) -> Arc<dyn Monitor> {
        self.copy()
    }

    fn for_new_image(self: Arc<Self>) -> Arc<dyn Monitor> {
        Self::new(self.coverage)
    }

    fn attach(self: Arc<Self>, process: &Arc<Process>) {
        let profile = process.revoker().profile();
        let unpromised = (self.coverage == Coverage::All).then_some(Invariant::NoStaleAtReuse);
        let is_waived = |invariant| invariant == Invariant::FreshMemory && !process.heap().policy().clear_on_reuse;
        let promised = profile.promises.iter().copied().filter(|&invariant| !is_waived(invariant));
        self.subject.get_or_init(|| Subject {
            process: Arc::downgrade(process),
            invariants: promised.chain(unpromised).collect(),
            format: profile.format(),
            has_load_filter: profile.needs.contains(&Assist::LoadFilter),
            has_labels: profile.needs.contains(&Assist::Labels(profile.format())),
            has_global_labels: profile.format() == Format::Coloured && !profile.needs.contains(&Assist::InlineData),
            racing_guard: process.revoker().strategy().guard().filter(|_| process.revoker().engine().is_parallel()),
            vouchers: access::vouchers(process.revoker().guards()),
        });
        if self.checks(Invariant::NoUseAfterFree) || self.checks(Invariant::LoadBarrier) {
            process.space().add_guard(access::guard(&self));
        }
        process.revoker().add_auditor(self.clone());
        process.heap().pools().add_witness(self.clone());
        process.space().add_witness(self);
    }

    fn wants_inspection(&self, allocation: &Allocation) -> bool {
        let books = self.books.lock();
        let key = self.key_in(Source::Heap, allocation.capability);
        let is_reuse = self.checks(Invariant::NoStaleAtReuse)
            && self.predecessors(&books.ledger, key, allocation.block).next().is_some();
        is_reuse || books.ledger.len() > 2 * books.survivors + LEDGER_SLACK
    }

    async fn inspect(&self, process: &Arc<Process>, allocation: &Allocation) {
        let mut world = process.stop().await;
        let books = &mut *self.books.lock();
        let findings = self.scan(books, &mut world);
        let key = self.key_in(Source::Heap, allocation.capability);
        for object in self.predecessors(&books.ledger, key, allocation.block) {
            match findings.stale.get(&object.key) {
                Some(stale) => self.report(Invariant::NoStaleAtReuse, format!("{object} is reused, but {stale}")),
                None if object.death.is_none() => self.report(Invariant::NoStaleAtReuse, format!("{object} is reused")),
                None => self.check_order(object, process.revoker().epoch()),
            }
        }
        books.prune(&findings);
    }

    fn allocated(&self, process: &Process, _by: HartId, allocation: &Allocation) {
        if !allocation.capability.is_tagged() {
            self.report(Invariant::NoFalseRevocation, format!("{} is handed out with no tag", allocation.capability));
        }
        let key = self.key_in(Source::Heap, allocation.capability);
        let books = &mut *self.books.lock();
        if let Some(old) = books.whole.reuse(allocation.block, process.revoker().epoch()) {
            let detail = format!("the block at {} was to be reused whole, but is cut differently", old.start);
            self.report(Invariant::EpochOrder, detail);
        }
        self.admit(process, &mut books.ledger, key, allocation.block, allocation.trailer);
    }

    fn freeing(&self, process: &Process, by: HartId, pointer: Capability, block: Block) {
        let key = self.key_in(Source::Heap, pointer);
        let ledger = &mut self.books.lock().ledger;
        self.forget_pools_within(ledger, block);
        // A pointer that can reach no memory outlives revocation, so it may be to an earlier object.
        let is_whole = has_memory_rights(pointer) && !pointer.is_sealed() && pointer.address() == block.start.0;
        let Some(object) = ledger.get_mut(key).filter(|object| is_whole && object.death.is_none()) else {
            let detail = format!("the block at {} is freed through {pointer}, which is not its pointer", block.start);
            return self.report(Invariant::NoFalseRevocation, detail);
        };
        let began = process.revoker().epoch();
        object.death = Some(Death { by: Some(by), began, ended: None, disposal: None });
        self.live.remove(key);
    }

    fn freed(&self, _process: &Process, by: HartId, pointer: Capability, freed: &Freed) {
        if freed.failure.is_none() && is_usable(pointer) {
            self.check_vouching(pointer, "has been freed");
        }
        let key = self.key_in(Source::Heap, pointer);
        let books = &mut *self.books.lock();
        let death = books.ledger.get_mut(key).and_then(|object| object.death.as_mut());
        let Some(death) = death.filter(|death| death.by == Some(by)) else { return };
        death.ended = Some(freed.epoch);
        death.disposal = Some(freed.disposal);
        if freed.disposal == Disposal::ReuseWhole {
            books.whole.insert(freed.block, freed.epoch);
        }
        if death.is_quarantined() && key.label != 0 {
            books.quarantined_labels.insert(freed.block.start, key.label);
        }
    }

    async fn epoch_begins(&self, process: &Arc<Process>, _epoch: Epoch, unmapped: &[Range<u64>]) {
        self.books.lock().unmapped = unmapped.to_vec();
        self.note_painted(process).await;
    }

    async fn epoch_opened(&self, process: &Arc<Process>, epoch: Epoch) {
        self.check_published(process.space(), epoch);
        if self.checks(Invariant::LoadBarrier) {
            // From here the guard checks each capability that is loaded. Those that are in registers are checked now.
            self.barrier.store(epoch.0, SeqCst);
            process.space().withdraw_vouching();
            scan::visit_registers(&mut process.stop().await, |capability, place| self.check_barrier(capability, place));
        }
    }

    async fn epoch_closed(&self, process: &Arc<Process>, epoch: Epoch, released: &[Batch]) {
        let mut world = process.stop().await;
        self.barrier.store(0, SeqCst);
        self.check_published(process.space(), epoch);
        let pooled = process.heap().pools().cleared();
        let books = &mut *self.books.lock();
        let findings = self.scan(books, &mut world);
        for block in released.iter().flat_map(Batch::blocks) {
            let label = books.quarantined_labels.remove(&block.start).unwrap_or(0);
            let key = Key { source: Source::Heap, label, address: block.start.0 };
            self.check_release(&mut books.ledger, key, epoch, &findings);
        }
        for pointer in pooled {
            self.check_release(&mut books.ledger, self.key_in(Source::Pool, pointer), epoch, &findings);
        }
        if let Some(stale) = &findings.unmapped {
            self.report(Invariant::NoStaleAtReuse, format!("unmapped address space is released, but {stale}"));
        }
        books.unmapped.clear();
        books.prune(&findings);

        if let Some(detail) = tables::find_tagged_clean_page(process.space()) {
            self.report(Invariant::CleanPages, detail);
        }
        if let Some(detail) = tables::find_old_generation(&mut world) {
            self.report(Invariant::GenerationsSettle, format!("the epoch has ended, but {detail}"));
        }
    }
}
