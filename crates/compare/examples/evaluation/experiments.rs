//! What is run.

use std::path::Path;

use capsweep::Program;
use capsweep_compare::{Metric, Plan, Stdin, Summary, Variant, Workload};
use capsweep_corpus::{Project, guest_file};

use crate::Result;
use crate::papers::{CHERIOT_TABLE_4, PGBENCH_RATES, PGBENCH_UNSCHEDULED_RATE};
use crate::stand_ins::{StandIns, fast_forwarded, own_program, pinned};

pub const CHERIVOKE: &str = "cherivoke";
pub const CORNUCOPIA: &str = "cornucopia";
pub const RELOADED: &str = "reloaded";
pub const PICASSO: &str = "picasso";
pub const PAINT_SYNC: &str = "paint-sync";
pub const TARGETED: &str = "targeted";
pub const SUMMARIES_ALONE: &str = "targeted, with summaries alone";
pub const ON_EVERY_FREE: &str = "reloaded, on every free";
pub const UNBUFFERED: &str = "picasso, without its buffer";
pub const EXTRA_PASS: &str = "cornucopia.extra_passes=1";
/// The columns of CHERIoT's table 4 after its baseline. "(S)" is the stack's high-water mark.
pub const CHERIOT_COLUMNS: [&str; 5] = ["Metadata", "Software", "Software (S)", "Hardware", "Hardware (S)"];
pub const REAL_PROGRAMS_STRATEGIES: [&str; 3] = [CORNUCOPIA, RELOADED, PICASSO];

const PAPERS_FOUR: [&str; 4] = [PAINT_SYNC, CHERIVOKE, CORNUCOPIA, RELOADED];
const NEWER: [&str; 5] = [PICASSO, "versioned", "poison", "inline-id", TARGETED];
const ORDERS: &str = "7000";
const ALLOCATOR_IMAGE: &str = "allocator.image";

/// What the Reloaded paper leaves as future work.
const NEW_SETTINGS: [(&str, &str); 7] = [
    ("reloaded.workers", "2"),
    ("return_pages", "true"),
    ("reloaded.always_trap", "true"),
    ("reloaded.run_ahead", "4"),
    ("reloaded.non_temporal", "true"),
    ("reloaded.stale_tags", "true"),
    ("model.physical_dirty_bits", "true"),
];

pub struct Programs {
    stand_ins: StandIns,
    lua: Workload,
    sqlite: Program,
    jq: Workload,
    bzip2: Workload,
}

fn plan(workloads: impl IntoIterator<Item = Workload>, variants: impl IntoIterator<Item = Variant>) -> Plan {
    let mut plan = Plan::default();
    plan.workloads.extend(workloads);
    plan.variants.extend(variants);
    plan
}

fn reloaded_with(settings: &[(&str, &str)]) -> Variant {
    let name = settings.iter().map(|(key, value)| format!("{}={value}", key.trim_start_matches("reloaded.")));
    let variant = Variant::of(RELOADED).named(&name.collect::<Vec<_>>().join(" "));
    // A second worker needs a second core.
    let has_workers = settings.iter().any(|(key, _)| *key == "reloaded.workers");
    let variant = if has_workers { variant.with("sim.revoker_cores", "[1, 2]") } else { variant };
    settings.iter().fold(variant, |variant, (key, value)| variant.with(key, value))
}

impl Programs {
    pub fn build() -> Result<Self> {
        let real = |project: Project| Result::Ok(Program::from_elf(project.executable()?)?.named(project.name()));
        let mut lua = Workload::new("lua", real(Project::Lua)?).args(["-", "11"]);
        lua.stdin = Stdin::from_bytes(std::fs::read(guest_file("lua/binary-trees.lua"))?);
        let mut jq = Workload::new("jq", real(Project::Jq)?).args(["1000", "5"]);
        jq.stdin = Stdin::from_bytes(std::fs::read(guest_file("jq/orders.jq"))?);
        let mut bzip2 = Workload::new("bzip2", real(Project::Bzip2)?).args(["-1"]);
        bzip2.stdin = Stdin::from_bytes(std::fs::read(Project::Bzip2.source_dir().join("sample1.ref"))?);
        Ok(Self { stand_ins: StandIns::build()?, lua, sqlite: real(Project::Sqlite)?, jq, bzip2 })
    }

    fn sqlite(&self, orders: &str) -> Workload {
        Workload::new("sqlite", self.sqlite.clone()).args(["orders.db", orders])
    }

    /// In the role of SPEC.
    pub fn batch(&self) -> Plan {
        let strategies = PAPERS_FOUR.into_iter().chain(NEWER).map(Variant::of);
        plan([self.stand_ins.simulator.clone(), self.stand_ins.transformer.clone()], strategies)
    }

    /// On the whole machine, with nothing scaled.
    pub fn programs(&self) -> Plan {
        let workloads = [self.lua.clone(), self.sqlite(ORDERS), self.jq.clone()];
        plan(workloads.map(pinned), REAL_PROGRAMS_STRATEGIES.map(Variant::of))
    }

    /// In the roles of pgbench and of gRPC.
    pub fn servers(&self) -> Plan {
        plan([self.stand_ins.database.clone(), self.stand_ins.threaded.clone()], PAPERS_FOUR.map(Variant::of))
    }

    /// Reloaded's table 1. Each rate is the same share of what the baseline manages without a schedule.
    pub fn rates(&self, unscheduled_rate: f64) -> Plan {
        let scheduled =
            |(rate, _): (f64, _)| self.stand_ins.scheduled_database(unscheduled_rate * rate / PGBENCH_UNSCHEDULED_RATE);
        plan(PGBENCH_RATES.map(scheduled), [Variant::of(RELOADED)])
    }

    /// Reloaded's section 7.7: the revoker's quantum and priority, where it has no core to itself.
    pub fn scheduling(&self) -> Plan {
        let quantum = |divisor: u64| {
            let variant = Variant::of(RELOADED).named(&format!("A quantum {divisor} times shorter"));
            variant.with("sim.revoker_quantum", &(StandIns::threaded_quantum() / divisor).to_string())
        };
        let priority = |name, level| Variant::of(RELOADED).named(name).with("sim.revoker_priority", level);
        let variants = [
            Variant::of(RELOADED).named("As any other thread"),
            quantum(4),
            quantum(16),
            priority("Low priority", "low"),
            priority("High priority", "high"),
        ];
        plan([self.stand_ins.threaded.clone()], variants)
    }

    /// omnetpp's whole heap on the whole machine. A low ratio brings the epochs sooner. It does not change what one has
    /// to sweep, or how long that takes.
    pub fn large_heap(&self) -> Result<Plan> {
        let simulator = Workload::new("large simulator", own_program("simulator")?).args(["184000", "2"]);
        let simulator = fast_forwarded(pinned(simulator).with("quarantine_ratio", "0.02"))?;
        Ok(plan([simulator], [CHERIVOKE, CORNUCOPIA, RELOADED].map(Variant::of)))
    }

    pub fn targeted(&self) -> Plan {
        let alone = Variant::of(TARGETED).named(SUMMARIES_ALONE);
        let alone = alone.with("targeted.strip_condemned", "false").with("targeted.back_off", "false");
        plan(self.stand_ins.all(), [Variant::of(PAINT_SYNC), Variant::of(RELOADED), alone, Variant::of(TARGETED)])
    }

    /// PICASSO's own machine. What its paper calls Cornucopia is CheriBSD's revoker, which is Reloaded.
    pub fn toooba(&self) -> Result<Plan> {
        let unbuffered = Variant::of(PICASSO).named(UNBUFFERED).with("model.use_table_buffer", "false");
        let workloads = [self.lua.clone(), self.sqlite(ORDERS), self.bzip2.clone()];
        on_toooba(plan(workloads, [Variant::of(RELOADED), Variant::of(PICASSO), unbuffered]))
    }

    /// Enough allocations to use up PICASSO's two million colours twice.
    pub fn long_run(&self) -> Result<Plan> {
        let transformer = Workload::new("long transformer", own_program("transformer")?).args(["60", "560"]);
        on_toooba(plan([transformer], [RELOADED, PICASSO].map(Variant::of)))
    }

    pub fn revoke_on_free(&self) -> Result<Plan> {
        let eager = Variant::of(RELOADED).named(ON_EVERY_FREE).with("revoke_on_free", "true");
        on_toooba(plan([self.sqlite("300")], [eager]))
    }

    /// CHERIoT's allocation benchmark, with a heap of 256 KiB and sweeps that skip nothing. Its paper gives no
    /// threshold, so an epoch starts at Reloaded's quarter of the heap. The allocator's image is left in `folder`.
    pub fn small_heap(&self, folder: &Path) -> Result<Plan> {
        std::fs::write(folder.join(ALLOCATOR_IMAGE), own_program("allocator")?.bytes())?;
        let benchmark = own_program("allocation")?;
        let workloads = CHERIOT_TABLE_4.map(|(size, _)| {
            let size = size.to_string();
            Workload::new(&size, benchmark.clone()).args([&size, "1048576", ALLOCATOR_IMAGE])
        });
        let revoker = |kind| Variant::of("cheriot").with("cheriot.revoker", kind);
        let marked = |kind| revoker(kind).with("compartments.high_water_mark", "true");
        let variants = [
            Variant::of(PAINT_SYNC),
            revoker("software"),
            marked("software"),
            revoker("background"),
            marked("background"),
        ];
        let mut plan = plan(workloads, variants.into_iter().zip(CHERIOT_COLUMNS).map(|(each, name)| each.named(name)));
        plan.settings = plan.settings.with_toml(
            "machine = 'ibex'
             heap_limit = '256KiB'
             min_quarantine = '64KiB'
             cheriot.skip_clean = false
             compartments = { stack_bytes = 1024, high_water_mark = false, fast_register_clearing = false }",
        )?;
        plan.settings.dirs.push(folder.into());
        Ok(plan)
    }

    fn for_new_settings(&self, variants: impl IntoIterator<Item = Variant>) -> Plan {
        let StandIns { simulator, database, .. } = &self.stand_ins;
        plan([simulator, database].map(Workload::clone), variants)
    }

    /// Each new setting alone.
    pub fn new_settings(&self) -> Plan {
        let extra_pass = Variant::of(CORNUCOPIA).named(EXTRA_PASS).with("cornucopia.extra_passes", "1");
        let plain = [Variant::of(CORNUCOPIA), extra_pass, Variant::of(RELOADED)];
        self.for_new_settings(plain.into_iter().chain(NEW_SETTINGS.map(|setting| reloaded_with(&[setting]))))
    }

    /// Together: those that alone took at least 1% off the elapsed time, and those that took as much off the bus
    /// traffic.
    pub fn combinations(&self, alone: &Summary) -> Plan {
        let helpful = |metric: Metric| {
            let ratio = |name: &str| Some(alone.means.first()?.row(name)?.ratio(metric)?.mean);
            let helps =
                |setting: &_| ratio(&reloaded_with(&[*setting]).name) <= ratio(RELOADED).map(|plain| plain * 0.99);
            NEW_SETTINGS.into_iter().filter(helps).collect::<Vec<_>>()
        };
        let mut sets = vec![helpful(Metric::Elapsed), helpful(Metric::Bus)];
        sets.retain(|set| set.len() > 1);
        sets.sort_by_key(|set| (set.len(), set.clone()));
        sets.dedup();
        self.for_new_settings(sets.iter().map(|set| reloaded_with(set)))
    }
}

fn on_toooba(mut plan: Plan) -> Result<Plan> {
    plan.settings = plan.settings.with_toml("machine = 'toooba'\npolicy = 'cheribsd'")?;
    Ok(plan)
}
