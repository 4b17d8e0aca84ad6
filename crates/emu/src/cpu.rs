//! The state that both interpreters work on.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Format, Perms};
use capsweep_mmu::{ADDRESS_LIMIT, Hooks, Mmu};

use crate::Exit;
use crate::fast::Cache;
use crate::file::{File, Rights, Slot};
use crate::follow::Trail;
use crate::isa::{Mode, Reg, Target};
use crate::reference::Machine;

/// The modelled time, for guests that read a cycle counter.
pub(crate) type Clock = Arc<dyn Fn() -> u64 + Send + Sync>;

#[repr(C)]
pub(crate) struct Cpu {
    pub(crate) file: File,
    /// Singles are NaN-boxed.
    pub(crate) floats: [u64; 32],
    pub(crate) fcsr: u8,
    /// Its address is the pc.
    pub(crate) pcc: Capability,
    pub(crate) retired: u64,
    pub(crate) format: Format,
    pub(crate) mmu: Mmu,
    /// Present on bare metal, where traps go to the guest's own handler.
    pub(crate) machine: Option<Machine>,
    /// False while a bare-metal guest has switched off CHERI's instructions and registers. Its checks never stop.
    pub(crate) has_cheri: bool,
    pub(crate) clock: Option<Clock>,
    /// Where a bare-metal guest reports to the host. Otherwise it is an address where no page can be.
    pub(crate) tohost: u64,
    /// The only place where local capabilities can be stored, if there is such a limit.
    pub(crate) local_stores: Option<Range<u64>>,
    /// The rights that spare a store the look at `local_stores`.
    pub(crate) stores_any_capability: Rights,
    pub(crate) code: Cache,
    /// What `retired` will be when the fast interpreter's fuel is spent.
    pub(crate) horizon: u64,
    /// Why the fast interpreter is stopping.
    pub(crate) exit: Option<Exit>,
    /// Present if it follows pointers.
    pub(crate) trail: Option<Box<Trail>>,
}

/// Whether `cap` grants `perms` wherever a page can be, so that the MMU's check is the only one that can fail.
pub(crate) fn covers_all_memory(cap: Capability, perms: Perms) -> bool {
    cap.is_tagged() && !cap.is_sealed() && cap.permits(perms) && cap.covers(0, ADDRESS_LIMIT.0)
}

impl Cpu {
    #[inline(always)]
    pub(crate) fn may_store_local_at(&self, address: u64) -> bool {
        self.local_stores.as_ref().is_none_or(|window| window.contains(&address))
    }

    pub(crate) fn new(mmu: Mmu, format: Format) -> Self {
        let awaits_vouching = mmu.vouched_hooks().is_some_and(|hooks| hooks.contains(Hooks::ACCESSES));
        Self {
            file: File::null(mmu.space().target(), awaits_vouching),
            floats: [0; 32],
            fcsr: 0,
            pcc: Capability::NULL.in_target(mmu.space().target()),
            retired: 0,
            format,
            mmu,
            machine: None,
            has_cheri: true,
            clock: None,
            tohost: u64::MAX,
            local_stores: None,
            stores_any_capability: Rights::STORE_ANY_CAPABILITY,
            code: Cache::new(),
            horizon: 0,
            exit: None,
            trail: None,
        }
    }

    /// The cost model hears of instructions a trace at a time, so the translations are part of the state.
    pub(crate) fn twin(&self, mmu: Mmu) -> Self {
        Self {
            file: self.file.clone(),
            mmu,
            machine: self.machine.clone(),
            clock: None,
            local_stores: self.local_stores.clone(),
            code: self.code.clone(),
            trail: self.trail.clone(),
            ..*self
        }
    }

    #[inline(always)]
    pub(crate) fn target(&self) -> Target {
        self.file.target
    }

    #[inline(always)]
    pub(crate) fn int(&self, register: Reg) -> u64 {
        self.file.int(Slot::source(register))
    }

    #[inline(always)]
    pub(crate) fn set_int(&mut self, register: Reg, value: u64) {
        self.file.set_int(Slot::destination(register), value);
    }

    #[inline(always)]
    pub(crate) fn cap(&self, register: Reg) -> Capability {
        self.file.get(Slot::source(register))
    }

    pub(crate) fn set_cap(&mut self, register: Reg, value: Capability) {
        self.file.set(Slot::destination(register), value);
    }

    pub(crate) fn ddc(&self) -> Capability {
        self.file.get(Slot::DDC)
    }

    pub(crate) fn set_ddc(&mut self, value: Capability) {
        self.file.set(Slot::DDC, value);
        if !covers_all_memory(value, Perms::LOAD | Perms::STORE) {
            self.code.ddc_narrowed();
        }
    }

    #[inline(always)]
    pub(crate) fn pc(&self) -> u64 {
        self.pcc.address()
    }

    /// PCC at another address, which must be within its bounds or just past them.
    #[inline(always)]
    pub(crate) fn pcc_at(&self, pc: u64) -> Capability {
        Capability::from_parts(self.pcc.is_tagged(), self.pcc.metadata(), pc).in_target(self.target())
    }

    pub(crate) fn mode(&self) -> Mode {
        if self.has_cheri { self.pcc.mode() } else { Mode::Integer }
    }
}
