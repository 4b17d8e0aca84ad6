//! The tables that set our figures beside a paper's.

use capsweep::Report;
use capsweep_compare::units::{count, overhead, size};
use capsweep_compare::{BASELINE, Group, Metric, Summary};

use crate::Evaluation;
use crate::experiments::{CHERIOT_COLUMNS, CORNUCOPIA, PAINT_SYNC, PICASSO, RELOADED, UNBUFFERED};
use crate::papers::{CHERIOT_TABLE_4, PGBENCH, PGBENCH_RATES, PGBENCH_UNSCHEDULED, ROLES, Role};
use crate::tables::{first_run, markdown, ratio, value};

const MIB: f64 = (1 << 20) as f64;

/// Bytes a second, over the whole run.
pub fn rate_of_frees(run: &Report) -> Option<f64> {
    Some(run.heap.bytes_freed? as f64 / run.seconds(run.elapsed))
}

pub fn stand_ins(all: &Evaluation) -> Option<String> {
    let row = |role: &Role| {
        let group = all.stand_in(role)?;
        let run = first_run(group, BASELINE)?;
        Some(vec![
            format!("{} `{}`", group.workload, group.arguments.join(" ")),
            role.name.into(),
            role.scale.to_string(),
            format!("{} ({})", size((run.heap.peak_allocated? * role.scale) as f64), role.heap_mib),
            format!("{:.0} ({})", rate_of_frees(run)? / MIB, role.freed_mib_per_second),
            count(run.instructions as f64),
            count(value(group, RELOADED, Metric::Epochs)?),
        ])
    };
    let header = "Stand-in | For | Scale | Heap times scale | MiB freed a second | Instructions | Reloaded's epochs";
    markdown(header, 2, ROLES.iter().map(row))
}

/// Our overhead with the paper's in brackets, in bold if it differs from that by more than half.
fn against(ours: f64, papers_percent: Option<f64>) -> String {
    let Some(percent) = papers_percent else { return overhead(ours) };
    let emphasis = if ((ours - 1.0) * 100.0 - percent).abs() > percent / 2.0 { "**" } else { "" };
    format!("{emphasis}{}{emphasis} (+{percent}%)", overhead(ours))
}

pub fn overheads(all: &Evaluation) -> Option<String> {
    let row = |role: &Role| {
        let group = all.stand_in(role)?;
        let cells = [(Metric::Elapsed, role.time), (Metric::Bus, role.bus)].into_iter().flat_map(|(metric, papers)| {
            let columns = [(RELOADED, papers[0]), (CORNUCOPIA, papers[1]), (PAINT_SYNC, None)];
            columns.map(|(variant, percent)| Some(against(ratio(group, variant, metric)?, percent)))
        });
        [Some(format!("{} ({})", role.stand_in, role.name))].into_iter().chain(cells).collect()
    };
    let header = "Stand-in | Time: Reloaded | Cornucopia | No sweep | Bus: Reloaded | Cornucopia | No sweep";
    markdown(header, 1, ROLES.iter().map(row))
}

/// Reloaded's table 1. Our times are multiplied by the stand-in's scale.
pub fn rates(all: &Evaluation) -> Option<String> {
    let row = |name: String, group: &Group, papers: [f64; 4]| {
        let run = first_run(group, RELOADED)?;
        let requests = run.requests.as_ref()?;
        let cell = |(ticks, papers)| format!("{:.2} ({papers})", run.seconds(ticks * PGBENCH.scale) * 1000.0);
        let cells = [requests.p50, requests.p90, requests.p99, requests.p999].into_iter().zip(papers).map(cell);
        Some([name].into_iter().chain(cells).collect())
    };
    let scheduled = PGBENCH_RATES.iter().zip(&all.rates.groups);
    let scheduled = scheduled.map(|(&(rate, papers), group)| row(rate.to_string(), group, papers));
    let unscheduled = row("Unscheduled".into(), all.stand_in(&PGBENCH)?, PGBENCH_UNSCHEDULED);
    markdown("Transactions a second | Median | 90% | 99% | 99.9%", 1, scheduled.chain([unscheduled]))
}

pub fn toooba(programs: &Summary) -> Option<String> {
    let row = |group: &Group| {
        let times = [RELOADED, PICASSO, UNBUFFERED].map(|variant| ratio(group, variant, Metric::Elapsed));
        let memory = [RELOADED, PICASSO].map(|variant| ratio(group, variant, Metric::Memory));
        let cells = times.into_iter().chain(memory).map(|ratio| ratio.map(overhead));
        [Some(group.workload.clone())].into_iter().chain(cells).collect()
    };
    let header = "Program | Time: Reloaded | PICASSO | PICASSO without its buffer | Memory: Reloaded | PICASSO";
    markdown(header, 1, programs.groups.iter().map(row))
}

/// CHERIoT's table 4: the baseline in millions of cycles, and the rest as multiples of it.
pub fn small_heap(benchmark: &Summary) -> Option<String> {
    let row = |(group, (_, papers)): (&Group, (u64, [f64; 6]))| {
        let millions = first_run(group, BASELINE)?.region?.elapsed as f64 / 1e6;
        let multiple = |(variant, cycles): (&str, &f64)| {
            Some(format!("{:.2} ({:.2})", ratio(group, variant, Metric::Elapsed)?, cycles / papers[0]))
        };
        let first = [group.workload.clone(), format!("{millions:.2} ({})", papers[0])].map(Some);
        first.into_iter().chain(CHERIOT_COLUMNS.into_iter().zip(&papers[1..]).map(multiple)).collect()
    };
    let header = format!("Block, in bytes | Baseline | {}", CHERIOT_COLUMNS.join(" | "));
    markdown(&header, 0, benchmark.groups.iter().zip(CHERIOT_TABLE_4).map(row))
}
