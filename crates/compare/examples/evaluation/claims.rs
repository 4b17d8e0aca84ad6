//! Each claim of the papers, beside our figure for it.

use capsweep_compare::units::{count, duration, overhead};
use capsweep_compare::{Group, Metric, Phase, quantile};

use crate::Evaluation;
use crate::experiments::{CHERIOT_COLUMNS, CHERIVOKE, CORNUCOPIA, ON_EVERY_FREE, PICASSO, RELOADED};
use crate::papers::PGBENCH;
use crate::tables::{markdown, mean_ratio, median_phase, ratio, revoking, value};

type Finding = fn(&Evaluation) -> Option<String>;

const CLAIMS: [(&str, &str, Finding); 9] = [
    ("On large heaps, Reloaded's pauses are 1,000 times shorter than Cornucopia's", "Reloaded 5.4", pauses),
    ("Cornucopia's pause is about a tenth of its concurrent phase", "Reloaded 5.4", phases),
    ("Reloaded costs no more elapsed or CPU time than Cornucopia", "Reloaded 5.1", time),
    ("Its bus overhead is a median 87% of Cornucopia's, and under half on the server", "Reloaded 5.1, 5.2", bus),
    ("Peak memory is about 1.33 times the baseline, and more where frees outrun the sweep", "Reloaded 5.1", memory),
    (
        "At the 99th percentile, latency is best under Reloaded, then Cornucopia, then CHERIvoke",
        "Reloaded 5.2",
        latency,
    ),
    ("PICASSO needs tens of times fewer sweeps and about 8% more memory, against 34%", "PICASSO 7.2", picasso),
    (
        "Revoking on every free is several times slower (6.1 times the baseline, on SQLite)",
        "PICASSO appendix C",
        every_free,
    ),
    ("A hardware revoker beats a software one, by 2.8 times at 16 KiB allocations on Ibex", "CHERIoT 7.2.2", hardware),
];

pub fn table(all: &Evaluation) -> Option<String> {
    let rows = CLAIMS.map(|(claim, source, finding)| Some(vec![claim.into(), source.into(), finding(all)?]));
    markdown("Claim | Paper | Here", 3, rows)
}

/// The least, the median and the greatest of `figure` over `groups`.
fn spread<'a>(groups: impl Iterator<Item = &'a Group>, figure: impl Fn(&Group) -> Option<f64>) -> Option<[f64; 3]> {
    let figures = groups.map(figure).collect::<Option<Vec<_>>>()?;
    Some([quantile(&figures, 0.0)?, quantile(&figures, 0.5)?, quantile(&figures, 1.0)?])
}

fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

fn pauses(all: &Evaluation) -> Option<String> {
    let pause = |group: &Group, variant| median_phase(group, variant, Phase::Stopped);
    let large = all.large_heap.groups.first()?;
    let times = pause(large, CORNUCOPIA)? / pause(large, RELOADED)?;
    let [ours, theirs] = [pause(large, RELOADED)?, pause(large, CORNUCOPIA)?].map(duration);
    Some(format!("{ours} against {theirs} on the large heap: {times:.0} times shorter"))
}

fn phases(all: &Evaluation) -> Option<String> {
    let share = |group: &Group| {
        Some(median_phase(group, CORNUCOPIA, Phase::Stopped)? / median_phase(group, CORNUCOPIA, Phase::Concurrent)?)
    };
    let [least, median, most] = spread(revoking(&all.batch), share)?.map(percent);
    Some(format!("{least} to {most} of it, with a median of {median}"))
}

fn time(all: &Evaluation) -> Option<String> {
    let [elapsed, cpu] = [Metric::Elapsed, Metric::Cpu].map(|metric| {
        let against = |group: &Group| Some(ratio(group, RELOADED, metric)? / ratio(group, CORNUCOPIA, metric)?);
        spread(revoking(&all.batch), against)
            .map(|[least, _, most]| format!("{} to {}", overhead(least), overhead(most)))
    });
    Some(format!("Against Cornucopia, elapsed time {} and CPU time {}", elapsed?, cpu?))
}

fn bus(all: &Evaluation) -> Option<String> {
    let share = |group: &Group| {
        Some((ratio(group, RELOADED, Metric::Bus)? - 1.0) / (ratio(group, CORNUCOPIA, Metric::Bus)? - 1.0))
    };
    let (median, server) = (spread(revoking(&all.batch), share)?[1], share(all.stand_in(&PGBENCH)?)?);
    Some(format!(
        "A median of {}; {} on the database server, and {} on the threaded one",
        percent(median),
        percent(server),
        percent(share(all.servers.groups.last()?)?)
    ))
}

fn memory(all: &Evaluation) -> Option<String> {
    let range = |variant| {
        let [least, _, most] = spread(revoking(&all.batch), |group| ratio(group, variant, Metric::Memory))?;
        Some(format!("{least:.2} to {most:.2}"))
    };
    Some(format!(
        "{} times under CHERIvoke, which nothing can outrun; {} under Reloaded",
        range(CHERIVOKE)?,
        range(RELOADED)?
    ))
}

fn latency(all: &Evaluation) -> Option<String> {
    let tail = |variant| Some(duration(value(all.stand_in(&PGBENCH)?, variant, Metric::LatencyP99)?));
    Some(format!(
        "{}, {} and {}, in that order, on the database server",
        tail(RELOADED)?,
        tail(CORNUCOPIA)?,
        tail(CHERIVOKE)?
    ))
}

fn picasso(all: &Evaluation) -> Option<String> {
    let sweeps = |variant| value(all.long_run.groups.first()?, variant, Metric::Epochs).map(count);
    let memory = |variant| mean_ratio(revoking(&all.batch), variant, Metric::Memory).map(overhead);
    let (ours, theirs) = (sweeps(PICASSO)?, sweeps(RELOADED)?);
    Some(format!(
        "{ours} sweeps against {theirs} on the long run; memory {} against {}",
        memory(PICASSO)?,
        memory(RELOADED)?
    ))
}

fn every_free(all: &Evaluation) -> Option<String> {
    let times = ratio(all.revoke_on_free.groups.first()?, ON_EVERY_FREE, Metric::Elapsed)?;
    Some(format!("{times:.1} times the baseline, on SQLite"))
}

fn hardware(all: &Evaluation) -> Option<String> {
    let group = all.small_heap.groups.iter().find(|group| group.workload == "16384")?;
    let [_, software, _, hardware, _] = CHERIOT_COLUMNS.map(|variant| value(group, variant, Metric::Elapsed));
    Some(format!("By {:.2} times", software? / hardware?))
}
