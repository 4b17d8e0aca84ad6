//! The stand-ins for the Reloaded paper's workloads.
//!
//! Each has the paper's heap divided by some number, on a machine whose caches are divided by the same. Its other
//! arguments give it the paper's rate of frees under `none`. They were chosen from that run alone.

use capsweep::sim::{ModelConfig, SimConfig};
use capsweep::{Machine, Program, Settings};
use capsweep_compare::Workload;
use capsweep_corpus::guest_file;

use crate::Result;
use crate::papers::{GRPC, OMNETPP, PGBENCH, Role, XALANCBMK};

/// A first-level cache holds the stack and the hottest data, which do not shrink with the heap.
const MOST_L1D_SCALE: u64 = 8;
/// The model follows this many instructions before the region of interest, which warms its caches.
const WARMING_INSTRUCTIONS: u64 = 20_000_000;

pub struct StandIns {
    pub simulator: Workload,
    pub transformer: Workload,
    pub database: Workload,
    pub threaded: Workload,
}

/// The name is the guest's `argv[0]`, so it must not depend on where the checkout lies.
pub fn own_program(name: &str) -> Result<Program> {
    Ok(Program::open(guest_file(&format!("{name}.c")))?.named(name))
}

/// The paper's placement: the program has core 3, its revoker core 2, and a client the other two.
pub fn pinned(workload: Workload) -> Workload {
    workload.with("sim.application_cores", "[3]").with("sim.revoker_cores", "[2]").with("sim.child_cores", "[0, 1]")
}

fn scaled(role: &Role, program: &str, arguments: &str) -> Result<Workload> {
    let (model, quantum) = (ModelConfig::default(), SimConfig::default().quantum);
    let sizes = [
        ("model.l1d.entries", model.l1d.entries / role.scale.min(MOST_L1D_SCALE)),
        ("model.l2.entries", model.l2.entries / role.scale),
        ("model.l3.entries", model.l3.entries / role.scale),
        ("model.tag_cache.entries", model.tag_cache.entries / role.scale),
        ("model.tlb.entries", model.tlb.entries / role.scale),
        ("min_quarantine", Settings::default().min_quarantine.0 / role.scale),
        // An epoch is shorter by the same factor.
        ("sim.quantum", quantum / role.scale),
        ("sim.revoker_quantum", quantum / role.scale),
    ];
    let workload = pinned(Workload::new(role.stand_in, own_program(program)?).args(arguments.split(' ')));
    Ok(sizes.into_iter().fold(workload, |workload, (key, size)| workload.with(key, &size.to_string())))
}

/// Skips most of what comes before the region of interest, whose start a quick run finds.
pub fn fast_forwarded(workload: Workload) -> Result<Workload> {
    let builder = Machine::builder(&workload.program).args(&workload.arguments);
    let mut machine = builder.configure(|settings| settings.strategy = Some("none".into())).build()?;
    machine.run();
    let report = machine.report();
    let region = report.region.ok_or_else(|| format!("{} has no region of interest", workload.name))?;
    let skipped = (report.instructions - region.instructions).saturating_sub(WARMING_INSTRUCTIONS);
    // The count depends a little on where slices end, and the result should not.
    let rounded = skipped - skipped % (WARMING_INSTRUCTIONS / 2);
    Ok(workload.with("model.fast_forward", &rounded.to_string()))
}

impl StandIns {
    pub fn build() -> Result<Self> {
        let threaded = scaled(&GRPC, "server", "-c 20 -t 2 -s 1024 -q 170 -w 2000 -n 12000 43000")?;
        Ok(Self {
            simulator: scaled(&OMNETPP, "simulator", "-p 1500 -w 15 2130 60")?,
            transformer: scaled(&XALANCBMK, "transformer", "-q 11 -w 1 1150 2")?,
            database: scaled(&PGBENCH, "server", "-c 1 -t 1 -s 16384 -q 680 -d 105 -w 300 -n 3300 11600")?,
            // Here the server has two cores, and its revoker has to share them.
            threaded: threaded.with("sim.application_cores", "[2, 3]").with("sim.revoker_cores", "[2, 3]"),
        })
    }

    pub fn all(&self) -> [Workload; 4] {
        [&self.simulator, &self.transformer, &self.database, &self.threaded].map(Workload::clone)
    }

    pub fn threaded_quantum() -> u64 {
        SimConfig::default().quantum / GRPC.scale
    }

    pub fn scheduled_database(&self, rate: f64) -> Workload {
        let mut workload = self.database.clone();
        workload.name = format!("{rate:.0}");
        workload.arguments.splice(..0, ["-i", "-r", &workload.name].map(Into::into));
        workload
    }
}
