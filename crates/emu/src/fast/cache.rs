//! Translated code, and the ways to find it.

use capsweep_cap::Capability;
use rustc_hash::FxHashMap;

use super::contention::Contention;
use super::dispatch;
use super::op::Op;
use crate::file::Slot;
use crate::isa::{Instruction, Opcode};

/// When the cache has this many ops (64 MiB of them, with their sites) it starts again.
const MOST_OPS: usize = 1 << 20;
const RECENT_TRACES: usize = 2048;

/// What an op came from. Only slow paths read it, so it is kept apart.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) pc: u64,
    pub(super) pcc_metadata: u64,
    pub(super) instruction: Instruction,
    /// Zero for an op that is not an instruction.
    pub(super) length: u8,
    /// The register whose value the op expects to be forwarded.
    pub(super) forwarded: Slot,
    /// Where it jumps or branches to, if that is known.
    pub(super) destination: Option<u64>,
    pub(super) entry: Entry,
}

/// How an op stands to the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry {
    Free,
    /// That op's handler runs this one too, so a chain cannot be made to pause between them.
    Fused,
    /// It relies on that op's result, so a chain cannot start here either.
    Dependent,
}

impl Site {
    /// For an op that is not an instruction.
    pub(super) fn marker(pc: u64, pcc_metadata: u64) -> Self {
        let instruction = Instruction::new(Opcode::Ebreak);
        Self { pc, pcc_metadata, instruction, length: 0, forwarded: Slot::SINK, destination: None, entry: Entry::Free }
    }

    /// Its address plus its immediate.
    pub(super) fn relative(&self) -> u64 {
        self.pc.wrapping_add(self.instruction.immediate())
    }

    pub(super) fn pcc(&self) -> Capability {
        Capability::from_parts(true, self.pcc_metadata, self.pc)
    }
}

/// PCC's metadata, and that of the sentries that are made from it.
#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) metadata: u64,
    /// The same as `metadata` if PCC cannot be sealed.
    pub(super) sentry: u64,
}

impl Running {
    #[inline(always)]
    pub(super) fn under(pcc: Capability) -> Self {
        let sentry = pcc.into_sentry();
        Self { metadata: pcc.metadata(), sentry: if sentry.is_tagged() { sentry.metadata() } else { pcc.metadata() } }
    }
}

/// The start of a trace.
#[derive(Clone, Copy)]
pub(super) struct Head {
    /// In bytes.
    pub(super) offset: u32,
    /// In instructions.
    pub(super) length: u8,
}

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Recent {
    pc: u64,
    pub(super) under: Running,
    pub(super) head: Head,
}

impl Recent {
    /// Matches nothing in slot `index`, because that address belongs to another.
    const fn empty(index: usize) -> Self {
        Self {
            pc: (index as u64 + 1) * 2,
            under: Running { metadata: 0, sentry: 0 },
            head: Head { offset: 0, length: 0 },
        }
    }
}

/// Whether translation may leave out the checks of DDC while it covers all memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DdcTrust {
    Unneeded,
    ReliedOn,
    /// The guest narrows DDC, and will again.
    Withdrawn,
}

/// One hart's translations.
#[derive(Clone)]
pub(crate) struct Cache {
    /// The first is where unlinked branches lead.
    pub(super) ops: Vec<Op>,
    pub(super) sites: Vec<Site>,
    heads: FxHashMap<(u64, u64), usize>,
    /// A direct-mapped copy of part of `heads`, for indirect jumps.
    recent: Box<[Recent; RECENT_TRACES]>,
    /// The op at which the last chain ended.
    pub(super) last: usize,
    /// The branch that ended the last chain, because it was taken for the first time.
    pub(super) unlinked: Option<usize>,
    /// Stands for PCC during a chain.
    pub(super) running: Running,
    /// The op that starts the line being run, and the count of retired instructions there, for the cost model.
    pub(super) line: (usize, u64),
    pub(super) ddc: DdcTrust,
    version: (u64, bool),
    is_stale: bool,
    pub(super) contention: Contention,
}

impl Cache {
    pub(crate) fn new() -> Self {
        let recent: Box<[_]> = (0..RECENT_TRACES).map(Recent::empty).collect();
        Self {
            ops: vec![dispatch::UNLINKED],
            sites: vec![Site::marker(0, 0)],
            heads: FxHashMap::default(),
            recent: recent.try_into().unwrap_or_else(|_| unreachable!("the length is right")),
            last: 0,
            line: (0, 0),
            ddc: DdcTrust::Unneeded,
            version: (0, false),
            unlinked: None,
            running: Running::under(Capability::NULL),
            is_stale: false,
            contention: Contention::default(),
        }
    }

    /// Drops every translation before the next instruction runs.
    pub(crate) fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub(crate) fn ddc_narrowed(&mut self) {
        if self.ddc == DdcTrust::ReliedOn {
            self.ddc = DdcTrust::Withdrawn;
            self.invalidate();
        }
    }

    #[inline(always)]
    pub(super) fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Notes what the handlers depend on.
    #[inline(always)]
    pub(super) fn follow(&mut self, code_version: u64, memory_is_shared: bool) {
        if (code_version, memory_is_shared) != self.version {
            self.version = (code_version, memory_is_shared);
            self.invalidate();
        }
    }

    #[inline(always)]
    pub(super) fn clear_if_stale(&mut self) {
        if self.is_stale {
            self.clear();
        }
    }

    #[cold]
    fn clear(&mut self) {
        for ((pc, _), _) in self.heads.drain() {
            self.recent[Self::slot(pc)] = Recent::empty(Self::slot(pc));
        }
        self.ops.truncate(1);
        self.sites.truncate(1);
        self.last = 0;
        self.unlinked = None;
        self.is_stale = false;
    }

    #[inline(always)]
    fn slot(pc: u64) -> usize {
        // Code without compressed instructions would otherwise use only the even slots.
        ((pc >> 1) ^ (pc >> 12)) as usize % RECENT_TRACES
    }

    /// A trace at `pc`, if one was wanted lately. Only a PCC that may fetch from there has one.
    #[inline(always)]
    pub(super) fn recent(&self, pc: u64) -> Option<&Recent> {
        Some(&self.recent[Self::slot(pc)]).filter(|entry| entry.pc == pc)
    }

    #[inline(always)]
    pub(super) fn find_recent(&self, pcc: Capability) -> Option<usize> {
        let entry =
            self.recent(pcc.address()).filter(|entry| pcc.is_tagged() && entry.under.metadata == pcc.metadata())?;
        Some(entry.head.offset as usize / size_of::<Op>())
    }

    pub(super) fn find(&mut self, pcc: Capability) -> Option<usize> {
        let index = *self.heads.get(&(pcc.address(), pcc.metadata())).filter(|_| pcc.is_tagged())?;
        let head = Head { offset: (index * size_of::<Op>()) as u32, length: self.ops[index].remaining };
        self.recent[Self::slot(pcc.address())] = Recent { pc: pcc.address(), under: Running::under(pcc), head };
        Some(index)
    }

    /// The op for `pcc` in the middle of the trace where the last chain ended, so that budgets, faults and system calls
    /// do not start a new trace wherever they fall.
    pub(super) fn resume(&self, pcc: Capability) -> Option<usize> {
        let nearby = self.sites.iter().enumerate().skip(self.last).take(4);
        nearby
            .take_while(|(_, site)| site.length != 0)
            .find(|(_, site)| site.pcc() == pcc && site.entry != Entry::Dependent)
            .map(|(index, _)| index)
    }

    pub(super) fn add_head(&mut self, pcc: Capability, head: usize) {
        self.heads.insert((pcc.address(), pcc.metadata()), head);
        self.is_stale |= self.ops.len() > MOST_OPS;
    }

    pub(super) fn push(&mut self, op: Op, site: Site) {
        self.ops.push(op);
        self.sites.push(site);
        if site.destination.is_some() {
            self.link(self.ops.len() - 1, 0);
        }
    }

    /// Makes the branch at `from` go straight to `to`, or to the first op to be linked later.
    pub(super) fn link(&mut self, from: usize, to: usize) {
        let charge = self.ops[to].remaining;
        self.ops[from].link(to as isize - from as isize, charge);
    }
}
