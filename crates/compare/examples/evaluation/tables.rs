//! The tables of the page, as Markdown. Each is `None` if a figure that it needs was not measured.

use capsweep::Report;
use capsweep_compare::units::{count, duration, overhead, size};
use capsweep_compare::{BASELINE, Group, Metric, Phase, Row, Summary, geometric_mean};

use crate::Evaluation;
use crate::beside::rate_of_frees;
use crate::experiments::{
    CHERIVOKE, CORNUCOPIA, EXTRA_PASS, PAINT_SYNC, REAL_PROGRAMS_STRATEGIES, RELOADED, SUMMARIES_ALONE, TARGETED,
};
use crate::papers::PGBENCH;

/// A table under `header`, whose first `text_columns` are aligned left and the rest right.
pub fn markdown(
    header: &str,
    text_columns: usize,
    rows: impl IntoIterator<Item = Option<Vec<String>>>,
) -> Option<String> {
    let rule: String =
        (0..header.split('|').count()).map(|at| if at < text_columns { "---|" } else { "--:|" }).collect();
    let rows = rows.into_iter().map(|cells| Some(format!("| {} |\n", cells?.join(" | "))));
    Some(format!("| {header} |\n|{rule}\n{}", rows.collect::<Option<String>>()?))
}

pub fn value(group: &Group, variant: &str, metric: Metric) -> Option<f64> {
    Some(group.row(variant)?.value(metric)?.mean)
}

pub fn first_run<'a>(group: &'a Group, variant: &str) -> Option<&'a Report> {
    group.row(variant)?.runs.first()
}

pub fn ratio(group: &Group, variant: &str, metric: Metric) -> Option<f64> {
    Some(group.row(variant)?.ratio(metric)?.mean)
}

pub fn median_phase(group: &Group, variant: &str, phase: Phase) -> Option<f64> {
    group.row(variant)?.phase_median(phase)
}

/// The workloads on which Reloaded ran an epoch. The paper leaves the others out too.
pub fn revoking(summary: &Summary) -> impl Iterator<Item = &Group> + Clone {
    summary.groups.iter().filter(|group| value(group, RELOADED, Metric::Epochs) > Some(0.0))
}

pub fn mean_ratio<'a>(groups: impl Iterator<Item = &'a Group>, variant: &str, metric: Metric) -> Option<f64> {
    geometric_mean(&groups.map(|group| ratio(group, variant, metric)).collect::<Option<Vec<_>>>()?)
}

fn variants(group: &Group) -> impl Iterator<Item = &Row> {
    group.rows.iter().filter(|row| !row.is_baseline())
}

pub fn programs(programs: &Summary) -> Option<String> {
    let row = |group: &Group| {
        let run = first_run(group, BASELINE)?;
        let name = format!("{} `{}`", group.workload, group.arguments.join(" "));
        let (live, rate) = (size(run.heap.peak_allocated? as f64), size(rate_of_frees(run)?) + "/s");
        let epochs = count(value(group, RELOADED, Metric::Epochs)?);
        let costs = REAL_PROGRAMS_STRATEGIES.map(|variant| {
            let [time, memory] = [Metric::Elapsed, Metric::Memory].map(|metric| ratio(group, variant, metric));
            Some(format!("{}, {}", overhead(time?), overhead(memory?)))
        });
        [name, count(run.instructions as f64), live, rate, epochs].map(Some).into_iter().chain(costs).collect()
    };
    let header =
        "Program | Instructions | Peak live heap | Rate of frees | Reloaded's epochs | Cornucopia | Reloaded | PICASSO";
    markdown(header, 1, programs.groups.iter().map(row))
}

pub fn strategies(batch: &Summary) -> Option<String> {
    let row = |row: &Row| {
        let cell = |metric| mean_ratio(revoking(batch), &row.variant, metric).map(overhead);
        [Some(format!("`{}`", row.variant))].into_iter().chain(Metric::OVERHEADS.map(cell)).collect()
    };
    markdown("Strategy | Elapsed | CPU | Bus | Memory", 1, variants(batch.groups.first()?).map(row))
}

pub fn phases(all: &Evaluation) -> Option<String> {
    let columns = [
        (CHERIVOKE, Phase::Stopped),
        (CORNUCOPIA, Phase::Concurrent),
        (CORNUCOPIA, Phase::Stopped),
        (RELOADED, Phase::Stopped),
        (RELOADED, Phase::Concurrent),
        (RELOADED, Phase::Faults),
    ];
    let row = |group: &Group| {
        let times = columns.map(|(variant, phase)| median_phase(group, variant, phase).map(duration));
        let revocation = group.row(CORNUCOPIA)?.runs.first()?.revocation;
        let share = revocation.pages_reswept as f64 / (revocation.pages_swept - revocation.pages_reswept) as f64;
        [Some(group.workload.clone())]
            .into_iter()
            .chain(times)
            .chain([Some(format!("{:.0}%", share * 100.0))])
            .collect()
    };
    let header = "Workload | CHERIvoke pause | Cornucopia concurrent | Cornucopia pause | Reloaded pause | Reloaded concurrent \
                  | Reloaded faults | Pages that Cornucopia sweeps again";
    markdown(header, 1, all.with_phases().flat_map(revoking).map(row))
}

pub fn latency(servers: &Summary) -> Option<String> {
    let row = |group: &Group, row: &Row| {
        let times = [Metric::LatencyMedian, Metric::LatencyP99, Metric::LatencyP999]
            .map(|m| Some(duration(row.value(m)?.mean)));
        let (elapsed, stalls) =
            (overhead(row.ratio(Metric::Elapsed)?.mean), row.runs.first()?.stalls.count.to_string());
        let name = if row.is_baseline() { group.workload.clone() } else { String::new() };
        let variant = if row.variant.contains(' ') { row.variant.clone() } else { format!("`{}`", row.variant) };
        [name, variant].map(Some).into_iter().chain(times).chain([elapsed, stalls].map(Some)).collect()
    };
    let rows = servers.groups.iter().flat_map(|group| group.rows.iter().map(move |each| row(group, each)));
    markdown("Workload | Strategy | Median | 99% | 99.9% | Elapsed | Stalled allocations", 2, rows)
}

pub fn targeted(large: &Summary) -> Option<String> {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let traffic = |group: &Group| {
        let reloaded = ratio(group, RELOADED, Metric::Bus)?;
        let share = |variant| Some(percent((ratio(group, variant, Metric::Bus)? - 1.0) / (reloaded - 1.0)));
        Some(vec![
            group.workload.clone(),
            overhead(reloaded),
            share(SUMMARIES_ALONE)?,
            share(TARGETED)?,
            share(PAINT_SYNC)?,
        ])
    };
    let others = |group: &Group| {
        let change = |metric| Some(overhead(value(group, TARGETED, metric)? / value(group, RELOADED, metric)?));
        let pauses = |metric| {
            let [targeted, reloaded] = [TARGETED, RELOADED].map(|variant| value(group, variant, metric).map(duration));
            Some(format!("{} ({})", targeted?, reloaded?))
        };
        let counters = &group.row(TARGETED)?.runs.first()?.counters;
        let pages = counters.values().sum::<u64>() as f64;
        let share = |counter: &str| Some(percent(*counters.get(counter)? as f64 / pages));
        let fates = ["pages_skipped", "pages_stripped", "pages_hit", "pages_unsummarised"].map(share);
        let costs =
            [change(Metric::Elapsed), change(Metric::Memory), pauses(Metric::PauseMedian), pauses(Metric::PauseMax)];
        [Some(group.workload.clone())].into_iter().chain(costs).chain(fates).collect()
    };
    let first = "Workload | Reloaded's bus overhead | Summaries alone | `targeted` | No sweep at all";
    let second = "Workload | Elapsed | Memory | Median pause | Longest pause | Skipped | Stripped | Hit | No summary";
    Some(format!(
        "{}\n{}",
        markdown(first, 1, large.groups.iter().map(traffic))?,
        markdown(second, 1, large.groups.iter().map(others))?
    ))
}

pub fn new_settings(all: &Evaluation) -> Option<String> {
    const SHOWN: [Metric; 5] = [Metric::Elapsed, Metric::Cpu, Metric::Bus, Metric::Memory, Metric::PauseMedian];
    // Each figure is set against the plain strategy's on the same workload.
    let changes = |summary: &Summary, variant: &str, plain: &str| {
        let pairs = || summary.groups.iter().zip(&all.new_settings.groups);
        let change =
            |(group, reference), metric| Some(value(group, variant, metric)? / value(reference, plain, metric)?);
        let means =
            SHOWN.map(|metric| geometric_mean(&pairs().map(|pair| change(pair, metric)).collect::<Option<Vec<_>>>()?));
        let tail = change(pairs().find(|(group, _)| group.workload == PGBENCH.stand_in)?, Metric::LatencyP99);
        means.into_iter().chain([tail]).collect::<Option<Vec<_>>>()
    };
    let mut rows = Vec::new();
    for summary in [&all.new_settings, &all.combinations] {
        for row in
            variants(summary.groups.first()?).filter(|row| ![RELOADED, CORNUCOPIA, EXTRA_PASS].contains(&&*row.variant))
        {
            rows.push((row.variant.as_str(), changes(summary, &row.variant, RELOADED)?));
        }
    }
    let (best, gains) = rows.iter().min_by(|a, b| a.1[0].total_cmp(&b.1[0]))?.clone();
    rows.push((EXTRA_PASS, changes(&all.new_settings, EXTRA_PASS, CORNUCOPIA)?));

    let cells = |(name, changes): &(&str, Vec<f64>)| {
        Some([format!("`{name}`")].into_iter().chain(changes.iter().copied().map(overhead)).collect())
    };
    let table =
        markdown("Setting | Elapsed | CPU | Bus | Memory | Median pause | Server's 99%", 1, rows.iter().map(cells))?;
    let [elapsed, cpu, memory, tail] = [0, 1, 3, 5].map(|column| overhead(gains[column]));
    Some(format!(
        "{table}\nThe best of these for elapsed time is **`{best}`**. Against the paper's Reloaded it changes elapsed time by \
         {elapsed}, CPU time by {cpu}, peak memory by {memory} and the server's 99th percentile by {tail}.\n"
    ))
}
