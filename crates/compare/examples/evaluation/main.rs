//! Regenerates the figures and charts of `docs/evaluation.md`.
//!
//! ```text
//! cargo run --release -p capsweep-compare --example evaluation [-- EXPERIMENT...]
//! ```
//!
//! Each experiment's JSON and HTML page go to `target/evaluation`. If experiments are named, the others are read from
//! there.

mod beside;
mod claims;
mod crossing;
mod experiments;
mod papers;
mod stand_ins;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use capsweep_compare::{BASELINE, Group, Plan, Results, Runner, Store, Summary};

use crate::experiments::Programs;
use crate::papers::{PGBENCH, Role};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The outcome of every experiment.
struct Evaluation {
    batch: Summary,
    programs: Summary,
    servers: Summary,
    rates: Summary,
    scheduling: Summary,
    toooba: Summary,
    large_heap: Summary,
    targeted: Summary,
    long_run: Summary,
    revoke_on_free: Summary,
    small_heap: Summary,
    new_settings: Summary,
    combinations: Summary,
}

impl Evaluation {
    fn stand_in(&self, role: &Role) -> Option<&Group> {
        self.batch.groups.iter().chain(&self.servers.groups).find(|group| group.workload == role.stand_in)
    }

    /// The experiments that ran all three of the Reloaded paper's revokers.
    fn with_phases(&self) -> impl Iterator<Item = &Summary> {
        [&self.batch, &self.servers, &self.large_heap].into_iter()
    }
}

struct Laboratory {
    folder: PathBuf,
    /// The experiments to run. None means all.
    chosen: Vec<String>,
}

impl Laboratory {
    fn summary(&self, name: &str, plan: Plan) -> Result<Summary> {
        let json = self.folder.join(format!("{name}.json"));
        if self.chosen.is_empty() || self.chosen.iter().any(|chosen| chosen == name) || !json.exists() {
            let mut runner = Runner::default();
            runner.store = Some(Store::open(self.folder.join("runs"))?);
            let results =
                runner.run_with_progress(&plan, |at| eprint!("\r{name}: {} of {} runs", at.done, at.total))?;
            eprintln!();
            fs::write(&json, results.to_json())?;
        }
        let summary = Summary::new(&Results::read(&json)?);
        fs::write(json.with_extension("html"), summary.to_html())?;
        let is_sound = |group: &Group| {
            let has_warned = group.rows.iter().flat_map(|row| &row.runs).any(|run| !run.warnings.is_empty());
            group.exit_code == Some(0) && !has_warned && group.rows.iter().all(|row| row.problem.is_none())
        };
        if summary.groups.iter().all(is_sound) {
            Ok(summary)
        } else {
            Err(format!("a run of {name} failed or gave a warning:\n{summary}").into())
        }
    }
}

/// Replaces the lines between `<!-- begin NAME -->` and `<!-- end -->`.
fn replace_block(page: &str, name: &str, text: &str) -> Result<String> {
    let marker = format!("<!-- begin {name} -->\n");
    let (before, rest) = page.split_once(&marker).ok_or_else(|| format!("the page has no block `{name}`"))?;
    let after = rest.find("<!-- end -->").ok_or_else(|| format!("the block `{name}` has no end"))?;
    Ok(format!("{before}{marker}\n{text}\n{}", &rest[after..]))
}

fn save_chart(summary: &Summary, name: &str, path: &Path) -> Result<()> {
    let chart = summary.charts().into_iter().find(|chart| chart.name == name);
    Ok(fs::write(path, chart.ok_or_else(|| format!("there is no chart `{name}`"))?.svg)?)
}

/// The requests a second that the database server answers without revocation or a schedule.
fn unscheduled_rate(servers: &Summary) -> Option<f64> {
    let group = servers.groups.iter().find(|group| group.workload == PGBENCH.stand_in)?;
    let run = tables::first_run(group, BASELINE)?;
    Some(run.requests.as_ref()?.count as f64 / run.seconds(run.region?.elapsed))
}

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let laboratory = Laboratory { folder: root.join("target/evaluation"), chosen: std::env::args().skip(1).collect() };
    let images = laboratory.folder.join("images");
    fs::create_dir_all(&images)?;
    let guests = Programs::build()?;

    let new_settings = laboratory.summary("new-settings", guests.new_settings())?;
    let servers = laboratory.summary("servers", guests.servers())?;
    let rate = unscheduled_rate(&servers).ok_or("the database server answered no request")?;
    let evaluation = Evaluation {
        batch: laboratory.summary("batch", guests.batch())?,
        programs: laboratory.summary("programs", guests.programs())?,
        rates: laboratory.summary("rates", guests.rates(rate))?,
        scheduling: laboratory.summary("scheduling", guests.scheduling())?,
        toooba: laboratory.summary("toooba", guests.toooba()?)?,
        large_heap: laboratory.summary("large-heap", guests.large_heap()?)?,
        targeted: laboratory.summary("targeted", guests.targeted())?,
        long_run: laboratory.summary("long-run", guests.long_run()?)?,
        revoke_on_free: laboratory.summary("revoke-on-free", guests.revoke_on_free()?)?,
        small_heap: laboratory.summary("small-heap", guests.small_heap(&images)?)?,
        combinations: laboratory.summary("combinations", guests.combinations(&new_settings))?,
        new_settings,
        servers,
    };

    let (page, charts) = (root.join("docs/evaluation.md"), root.join("docs/charts"));
    let blocks = [
        ("claims", claims::table(&evaluation)),
        ("stand-ins", beside::stand_ins(&evaluation)),
        ("overheads", beside::overheads(&evaluation)),
        ("programs", tables::programs(&evaluation.programs)),
        ("strategies", tables::strategies(&evaluation.batch)),
        ("phases", tables::phases(&evaluation)),
        ("latency", tables::latency(&evaluation.servers)),
        ("rates", beside::rates(&evaluation)),
        ("scheduling", tables::latency(&evaluation.scheduling)),
        ("toooba", beside::toooba(&evaluation.toooba)),
        ("copies", crossing::copies(&images)?),
        ("gzip", crossing::gzip(&images)?),
        ("targeted", tables::targeted(&evaluation.targeted)),
        ("small-heap", beside::small_heap(&evaluation.small_heap)),
        ("new-settings", tables::new_settings(&evaluation)),
    ];
    let mut text = fs::read_to_string(&page)?;
    for (name, block) in blocks {
        text = replace_block(&text, name, &block.ok_or_else(|| format!("a figure for `{name}` was not measured"))?)?;
    }
    fs::write(page, text)?;
    fs::create_dir_all(&charts)?;
    save_chart(&evaluation.batch, "overhead-elapsed", &charts.join("elapsed.svg"))?;
    save_chart(&evaluation.large_heap, "phases-large-simulator", &charts.join("phases.svg"))?;
    save_chart(&evaluation.servers, "latency-database-server", &charts.join("latency.svg"))
}
