//! What is run. Sizes are chosen for heaps larger than the modelled caches, and for a short evaluation.

use capsweep::{Program, Size};
use capsweep_compare::{Metric, Plan, Stdin, Summary, Variant, Workload};
use capsweep_corpus::{Project, guest_file};

use crate::Result;

pub const CHERIVOKE: &str = "cherivoke";
pub const CORNUCOPIA: &str = "cornucopia";
pub const RELOADED: &str = "reloaded";
pub const PICASSO: &str = "picasso";
pub const PAINT_SYNC: &str = "paint-sync";
pub const TARGETED: &str = "targeted";
pub const SUMMARIES_ALONE: &str = "targeted, with summaries alone";
pub const ON_EVERY_FREE: &str = "reloaded, on every free";
pub const EXTRA_PASS: &str = "cornucopia.extra_passes=1";
pub const SOFTWARE: &str = "software";
pub const HARDWARE: &str = "hardware";
pub const CLOSED_LOOP: &str = "closed-loop server";
pub const BLOCK_SIZES: [&str; 5] = ["64", "1024", "4096", "16384", "65536"];

const PAPERS_FOUR: [&str; 4] = [PAINT_SYNC, CHERIVOKE, CORNUCOPIA, RELOADED];
const NEWER: [&str; 5] = [PICASSO, "versioned", "poison", "inline-id", TARGETED];

/// Heaps here are some thirty times smaller than those in the papers, and so is the least quarantine.
const SCALED_MIN_QUARANTINE: Size = Size(256 << 10);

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
    simulator: Program,
    transformer: Program,
    server: Program,
    allocation: Program,
    lua: Program,
    sqlite: Program,
    bzip2: Program,
}

fn plan(workloads: impl IntoIterator<Item = Workload>, variants: impl IntoIterator<Item = Variant>) -> Plan {
    let mut plan = Plan::default();
    plan.workloads.extend(workloads);
    plan.variants.extend(variants);
    plan
}

fn scaled(mut plan: Plan) -> Plan {
    plan.settings.min_quarantine = SCALED_MIN_QUARANTINE;
    plan
}

fn reloaded_with(settings: &[(&str, &str)]) -> Variant {
    let name = settings.iter().map(|(key, value)| format!("{}={value}", key.trim_start_matches("reloaded.")));
    let variant = Variant::of(RELOADED).named(&name.collect::<Vec<_>>().join(" "));
    settings.iter().fold(variant, |variant, (key, value)| variant.with(key, value))
}

impl Programs {
    pub fn build() -> Result<Self> {
        // The name is the guest's `argv[0]`, so it must not depend on where the checkout lies.
        let own = |name| Result::Ok(Program::open(guest_file(&format!("{name}.c")))?.named(name));
        let real = |project: Project| Result::Ok(Program::from_elf(project.executable()?)?.named(project.name()));
        Ok(Self {
            simulator: own("simulator")?,
            transformer: own("transformer")?,
            server: own("server")?,
            allocation: own("allocation")?,
            lua: real(Project::Lua)?,
            sqlite: real(Project::Sqlite)?,
            bzip2: real(Project::Bzip2)?,
        })
    }

    fn simulator(&self) -> Workload {
        Workload::new("simulator", self.simulator.clone()).args(["2500", "50"])
    }

    fn transformer(&self) -> Workload {
        Workload::new("transformer", self.transformer.clone()).args(["400", "4"])
    }

    fn sqlite(&self, orders: &str) -> Workload {
        Workload::new("sqlite", self.sqlite.clone()).args(["orders.db", orders])
    }

    fn server(&self, name: &str, options: &str) -> Workload {
        Workload::new(name, self.server.clone()).args(options.split(' ')).args(["20000"])
    }

    fn closed_loop_server(&self) -> Workload {
        self.server(CLOSED_LOOP, "-c 1 -t 1 -n 1000")
    }

    /// In the role of SPEC.
    pub fn programs(&self) -> Result<Plan> {
        let mut lua = Workload::new("lua", self.lua.clone()).args(["-", "10"]);
        lua.stdin = Stdin::from_bytes(std::fs::read(guest_file("lua/binary-trees.lua"))?);
        let mut bzip2 = Workload::new("bzip2", self.bzip2.clone()).args(["-1"]);
        bzip2.stdin = Stdin::from_bytes(std::fs::read(Project::Bzip2.source_dir().join("sample1.ref"))?);
        let workloads = [self.simulator(), self.transformer(), lua, self.sqlite("3000"), bzip2];
        Ok(scaled(plan(workloads, PAPERS_FOUR.into_iter().chain(NEWER).map(Variant::of))))
    }

    /// In the roles of pgbench, of pgbench with `--rate`, and of gRPC.
    pub fn servers(&self) -> Plan {
        let fixed_rate = self.server("fixed-rate server", "-c 1 -t 1 -n 1000 -r 10000");
        let threaded = self.server("threaded server", "-c 4 -t 2 -n 12000 -s 1024");
        scaled(plan([self.closed_loop_server(), fixed_rate, threaded], PAPERS_FOUR.map(Variant::of)))
    }

    /// A low ratio brings the epochs sooner. It does not change what one has to sweep, or how long that takes.
    pub fn large_heap(&self) -> Plan {
        let simulator = Workload::new("large simulator", self.simulator.clone()).args(["60000", "6"]);
        plan([simulator.with("quarantine_ratio", "0.05")], [CHERIVOKE, CORNUCOPIA, RELOADED].map(Variant::of))
    }

    /// Live heaps of at least thirty times the last-level cache, under the default policy.
    pub fn targeted(&self) -> Plan {
        let server =
            |name, options: &str| Workload::new(name, self.server.clone()).args(options.split(' ')).args(["260000"]);
        let workloads = [
            Workload::new("transformer", self.transformer.clone()).args(["3600", "2"]),
            server(CLOSED_LOOP, "-c 1 -t 1 -n 4000"),
            server("threaded server", "-c 4 -t 2 -n 40000 -s 1024"),
            Workload::new("simulator", self.simulator.clone()).args(["16000", "36"]),
        ];
        let alone = Variant::of(TARGETED).named(SUMMARIES_ALONE);
        let alone = alone.with("targeted.strip_condemned", "false").with("targeted.back_off", "false");
        plan(workloads, [Variant::of(PAINT_SYNC), Variant::of(RELOADED), alone, Variant::of(TARGETED)])
    }

    /// Enough allocations to use up PICASSO's two million colours twice, with nothing scaled. What its paper calls
    /// Cornucopia is CheriBSD's revoker, which is Reloaded.
    pub fn long_run(&self) -> Plan {
        let transformer = Workload::new("long transformer", self.transformer.clone()).args(["60", "560"]);
        plan([transformer], [RELOADED, PICASSO].map(Variant::of))
    }

    pub fn revoke_on_free(&self) -> Plan {
        let eager = Variant::of(RELOADED).named(ON_EVERY_FREE).with("revoke_on_free", "true");
        scaled(plan([self.sqlite("300")], [eager]))
    }

    /// CHERIoT's allocation benchmark: one core, a heap of 256 KiB, and sweeps that skip nothing. Its paper gives no
    /// threshold, so an epoch starts at Reloaded's quarter of the heap.
    pub fn small_heap(&self) -> Result<Plan> {
        let workloads = BLOCK_SIZES.map(|size| Workload::new(size, self.allocation.clone()).args([size]));
        let revoker = |name, kind| Variant::of("cheriot").named(name).with("cheriot.revoker", kind);
        let mut plan = plan(workloads, [revoker(SOFTWARE, "software"), revoker(HARDWARE, "background")]);
        plan.settings = plan
            .settings
            .with_toml("heap_limit = '256KiB'\nmin_quarantine = '64KiB'\nsim.cores = 1\ncheriot.skip_clean = false")?;
        Ok(plan)
    }

    fn for_new_settings(&self, variants: impl IntoIterator<Item = Variant>) -> Plan {
        scaled(plan([self.simulator(), self.transformer(), self.closed_loop_server()], variants))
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
