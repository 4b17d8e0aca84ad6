use capsweep_mmu::{Event, Generation, LoadGate, Page, Pte, SweepMode};
use serde::{Deserialize, Serialize};

use crate::parts::{Collector, Part, Terms};
use crate::{
    Assist, Invariant, Pass, Plan, Profile, SettingError, SettingValues, Strategy, SweepSettings, Sweeper, async_trait,
    settings_of,
};

/// Cornucopia Reloaded: a brief stop puts every page behind a load barrier and scans the roots. From then on the
/// program can hold no dead capability, so each page needs one sweep: in the background, or when a load reaches it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reloaded {
    /// Who sweeps in the background, and how.
    #[serde(flatten)]
    pub sweep: SweepSettings,
    /// How many of the following pages a load fault also sweeps.
    pub run_ahead: u32,
    /// Whether clean pages get an entry that always traps, which later epochs need not update.
    pub always_trap: bool,
    /// Whether the tags are written back once, and the background sweep then reads them without asking any cache.
    pub stale_tags: bool,
}

impl Strategy for Reloaded {
    fn profile(&self) -> Profile {
        Profile::new("reloaded", "a load barrier and a background sweep; stops only to scan the roots")
            .made_of(self)
            .costing("quarantine; a sweep; load faults")
    }

    fn collector(&self) -> &dyn Collector {
        self
    }

    fn settings(&self) -> SettingValues {
        settings_of(self)
    }
}

impl Part for Reloaded {
    fn terms(&self) -> Terms {
        Terms::of_sweep("the collector `reloaded`")
            .promising(&[Invariant::LoadBarrier, Invariant::GenerationsSettle])
            .needing(&[Assist::LoadGenerations])
            .needing(self.always_trap.then_some(Assist::TrappingPages).as_slice())
    }

    fn validate(&self) -> Result<(), SettingError> {
        self.sweep.validate()?;
        if self.stale_tags && (self.sweep.non_temporal || self.sweep.hardware_sweep) {
            return Err(SettingError::new("stale_tags", "false if `non_temporal` or `hardware_sweep` is true"));
        }
        SettingError::check("run_ahead", self.run_ahead, 0..=512)
    }
}

#[async_trait]
impl Collector for Reloaded {
    async fn open(&self, pass: &mut Pass) {
        let mut world = pass.stop_the_world().await;
        world.flip_generation();
        pass.scan_roots(&mut world);
        drop(world);
        if self.stale_tags {
            // No capability that is stored from now on can be dead, so these are all the tags that matter.
            pass.memory().log(Event::WriteBackTags);
        }
    }

    async fn sweep(&self, pass: &mut Pass) {
        pass.sweep(self.background_plan()).await;
    }

    async fn close(&self, pass: &mut Pass) {
        // A TLB entry of the old generation would pass for current after the next flip.
        pass.shoot_down().await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        for page in self.pages_for_fault(page) {
            sweeper.sweep_page(page, Plan::stale_pages()).await;
        }
    }
}

impl Reloaded {
    /// The background sweep that these settings describe.
    pub fn background_plan(&self) -> Plan {
        let mut plan = Plan::stale_pages().using(self.sweep);
        if self.stale_tags {
            plan.mode = SweepMode::StaleTags;
        }
        if self.always_trap { plan.then(trap_if_clean) } else { plan }
    }

    /// The pages that a load fault at `page` sweeps.
    pub fn pages_for_fault(&self, page: Page) -> impl Iterator<Item = Page> + use<> {
        (page.0..=page.0 + u64::from(self.run_ahead)).map(Page)
    }
}

fn trap_if_clean(pte: Pte, now: Generation) -> Option<Pte> {
    let gate = if pte.may_hold_tags() { LoadGate::Generation(now) } else { LoadGate::AlwaysTrap };
    (pte.permits_tags() && pte.load_gate() != gate).then(|| pte.with_load_gate(gate))
}
