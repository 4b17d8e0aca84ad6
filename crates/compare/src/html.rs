//! One self-contained page with the tables and every chart.

use std::fmt::{self, Write};

use crate::table::{cell, heading};
use crate::units::{self, markup};
use crate::{Chart, ChartKind, Group, Phase, Row, Summary};

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 1200px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; overflow-wrap: anywhere }
h2 { font-size: 1.2em; margin: 2em 0 .2em }
p, ul { color: #59636e; margin: .3em 0 1em }
.table { overflow-x: auto; margin-bottom: 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; width: 100% }
th, td { padding: .25em .7em; text-align: right; white-space: nowrap }
thead th { border-bottom: 2px solid #1f2328 }
th:first-child, td.problem { text-align: left }
th[scope=rowgroup] { background: #f3f5f7; white-space: normal; overflow-wrap: anywhere }
th[scope=row] { font-weight: normal; padding-left: 1.5em }
td.problem { color: #b3261e; white-space: normal }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(520px, 100%), 1fr)); gap: 1.5em; align-items: start }
svg { width: 100%; height: auto }
</style>
"#;

const SECTIONS: [(ChartKind, &str, &str); 6] = [
    (ChartKind::Trend, "Along the grid", "A line for each strategy. Lower is better."),
    (
        ChartKind::Frontier,
        "Time against memory",
        "A dot for each strategy at each point of the grid. The frontier joins those that no other beats in both. \
         It ignores strategies that are not safe, whose dots are hollow.",
    ),
    (ChartKind::Overhead, "Overheads", "Against the baseline. Shorter is better."),
    (
        ChartKind::Phases,
        "Phases of an epoch",
        "Each box spans the quartiles over all epochs, with a line at the median and whiskers to the extremes. \
         Load faults are summed for each epoch.",
    ),
    (ChartKind::Latency, "Request latency", "The share of requests that finished within each time. Left is better."),
    (ChartKind::Heap, "Heap and quarantine", "The first seed of each row. A tick marks the start of each epoch."),
];

const REVOKER_TIME: &str = "<h2>The revoker's time</h2>\n<p>Sums over the whole run. The first four columns add up to the \
    total. The fourth is the CPU time that no phase covers: an epoch that the exit cut short, further workers, and \
    context switches. CPU time is below the total where the revoker waited, or where hardware or the application's own \
    thread did its work. Load faults are the application's time.</p>";
const REVOKER_COLUMNS: [&str; 7] = ["stopped", "concurrent", "release", "other", "total", "CPU", "load faults"];

/// A row's figures for [`REVOKER_COLUMNS`], if it has run an epoch.
fn revoker_time(row: &Row) -> Option<Vec<String>> {
    let total_of = |phase| row.phase_total(phase).map(|total| total.mean);
    let phases = Phase::OF_REVOKER.map(total_of);
    let in_phases = Some(phases.iter().flatten().sum::<f64>()).filter(|sum| *sum > 0.0)?;
    let cpu = row.estimate(|run| Some(run.seconds(run.cpu.revoker)))?.mean;
    let total = in_phases.max(cpu);
    let times = phases.into_iter().chain([total - in_phases, total, cpu].map(Some)).chain([total_of(Phase::Faults)]);
    // Subtraction leaves crumbs.
    let show = |seconds: f64| units::duration((seconds * 1e9).round() / 1e9);
    Some(times.map(|time| time.map_or("-".into(), show)).collect())
}

/// A row's figure for each of `names`, if its strategy counts anything.
fn counters(row: &Row, names: &[&str]) -> Option<Vec<String>> {
    let counts: Vec<_> = names.iter().map(|name| row.counter(name).map(|count| count.mean)).collect();
    let shown = counts.iter().map(|count| count.map_or("-".into(), units::count));
    counts.iter().any(Option::is_some).then(|| shown.collect())
}

impl Summary {
    /// The page. It loads nothing and runs no script.
    pub fn to_html(&self) -> String {
        let mut page = String::new();
        self.write_page(&mut page).expect("writing to a string cannot fail");
        page
    }

    fn write_page(&self, page: &mut String) -> fmt::Result {
        let mut workloads: Vec<_> = self.groups.iter().map(|group| group.workload.as_str()).collect();
        workloads.dedup();
        let title = match workloads.as_slice() {
            [only] => format!("Revocation strategies on {}", markup(only)),
            all => format!("Revocation strategies on {} workloads", all.len()),
        };
        writeln!(page, "{HEAD}<title>{title}</title>\n</head>\n<body>\n<h1>{title}</h1>")?;
        let metrics = self.columns();
        let columns: Vec<_> = metrics.iter().map(|metric| metric.names().2).collect();
        let overheads = |group: &Group, row: &Row| Some(metrics.iter().map(|each| cell(group, row, *each)).collect());
        self.write_table(page, "", &columns, overheads)?;
        writeln!(page, "<ul>")?;
        self.notes().iter().try_for_each(|note| writeln!(page, "<li>{}</li>", markup(&note.replace('`', ""))))?;
        writeln!(page, "</ul>")?;

        let charts = self.charts();
        for (kind, title, caption) in SECTIONS {
            let section: Vec<&Chart> = charts.iter().filter(|chart| chart.kind == kind).collect();
            if !section.is_empty() {
                writeln!(page, "<h2>{title}</h2>\n<p>{caption}</p>\n<div class=\"charts\">")?;
                section.iter().try_for_each(|chart| page.write_str(&chart.svg))?;
                writeln!(page, "</div>")?;
            }
            if kind == ChartKind::Phases {
                self.write_table(page, REVOKER_TIME, &REVOKER_COLUMNS, |_, row| revoker_time(row))?;
            }
        }
        let names = Vec::from_iter(self.counter_names());
        self.write_table(page, "<h2>The strategies' own counters</h2>", &names, |_, row| counters(row, &names))?;
        writeln!(page, "</body>\n</html>")
    }

    /// A table of the rows that have `cells`, after the markup of its `introduction`. If none has, nothing is written.
    fn write_table(
        &self,
        page: &mut String,
        introduction: &str,
        columns: &[&str],
        cells: impl Fn(&Group, &Row) -> Option<Vec<String>>,
    ) -> fmt::Result {
        let mut body = String::new();
        for group in self.all_groups() {
            let rows: Vec<_> = group.rows.iter().filter_map(|row| Some((row, cells(group, row)?))).collect();
            if !rows.is_empty() {
                write_group(&mut body, group, &rows, columns.len())?;
            }
        }
        if body.is_empty() {
            return Ok(());
        }
        write!(page, "{introduction}<div class=\"table\"><table>\n<thead><tr><th scope=\"col\">strategy</th>")?;
        columns.iter().try_for_each(|column| write!(page, "<th scope=\"col\">{}</th>", markup(column)))?;
        writeln!(page, "</tr></thead>\n{body}</table></div>")
    }
}

fn write_group(page: &mut String, group: &Group, rows: &[(&Row, Vec<String>)], columns: usize) -> fmt::Result {
    let heading = markup(&heading(group));
    writeln!(page, "<tbody><tr><th scope=\"rowgroup\" colspan=\"{}\">{heading}</th></tr>", columns + 1)?;
    for (row, cells) in rows {
        write!(page, "<tr><th scope=\"row\">{}</th>", markup(&row.variant))?;
        match row.problem.as_ref().map(|problem| markup(&problem.to_string())) {
            Some(problem) => write!(page, "<td class=\"problem\" colspan=\"{columns}\">{problem}</td>")?,
            None => cells.iter().try_for_each(|cell| write!(page, "<td>{cell}</td>"))?,
        }
        writeln!(page, "</tr>")?;
    }
    writeln!(page, "</tbody>")
}
