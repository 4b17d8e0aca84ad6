//! Regenerates the figures and charts of `docs/evaluation.md`.
//!
//! ```text
//! cargo run --release -p capsweep-compare --example evaluation [-- EXPERIMENT...]
//! ```
//!
//! Each experiment's JSON and HTML page go to `target/evaluation`. If experiments are named, the others are read from
//! there.

mod claims;
mod experiments;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use capsweep_compare::{Plan, Results, Runner, Store, Summary};

use crate::experiments::Programs;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The outcome of every experiment.
struct Evaluation {
    programs: Summary,
    servers: Summary,
    large_heap: Summary,
    targeted: Summary,
    long_run: Summary,
    revoke_on_free: Summary,
    small_heap: Summary,
    new_settings: Summary,
    combinations: Summary,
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
        let is_sound = |group: &capsweep_compare::Group| {
            group.exit_code == Some(0) && group.rows.iter().all(|row| row.problem.is_none())
        };
        if summary.groups.iter().all(is_sound) {
            Ok(summary)
        } else {
            Err(format!("a run of {name} failed:\n{summary}").into())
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

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let laboratory = Laboratory { folder: root.join("target/evaluation"), chosen: std::env::args().skip(1).collect() };
    fs::create_dir_all(&laboratory.folder)?;
    let guests = Programs::build()?;

    let new_settings = laboratory.summary("new-settings", guests.new_settings())?;
    let evaluation = Evaluation {
        programs: laboratory.summary("programs", guests.programs()?)?,
        servers: laboratory.summary("servers", guests.servers())?,
        large_heap: laboratory.summary("large-heap", guests.large_heap())?,
        targeted: laboratory.summary("targeted", guests.targeted())?,
        long_run: laboratory.summary("long-run", guests.long_run())?,
        revoke_on_free: laboratory.summary("revoke-on-free", guests.revoke_on_free())?,
        small_heap: laboratory.summary("small-heap", guests.small_heap()?)?,
        combinations: laboratory.summary("combinations", guests.combinations(&new_settings))?,
        new_settings,
    };

    let (page, charts) = (root.join("docs/evaluation.md"), root.join("docs/charts"));
    let blocks = [
        ("claims", claims::table(&evaluation)),
        ("workloads", tables::workloads(&evaluation)),
        ("overheads", tables::overheads(&evaluation.programs)),
        ("phases", tables::phases(&evaluation)),
        ("latency", tables::latency(&evaluation.servers)),
        ("targeted", tables::targeted(&evaluation.targeted)),
        ("small-heap", tables::small_heap(&evaluation.small_heap)),
        ("new-settings", tables::new_settings(&evaluation)),
    ];
    let mut text = fs::read_to_string(&page)?;
    for (name, block) in blocks {
        text = replace_block(&text, name, &block.ok_or_else(|| format!("a figure for `{name}` was not measured"))?)?;
    }
    fs::write(page, text)?;
    fs::create_dir_all(&charts)?;
    save_chart(&evaluation.programs, "overhead-elapsed", &charts.join("elapsed.svg"))?;
    save_chart(&evaluation.large_heap, "phases-large-simulator", &charts.join("phases.svg"))?;
    save_chart(&evaluation.servers, "latency-closed-loop-server", &charts.join("latency.svg"))
}
