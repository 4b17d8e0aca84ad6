//! The table of overheads, and its form for terminals.

use std::fmt::{self, Write};

use crate::units::{self, printable};
use crate::{Group, Metric, Row, Summary};

impl Summary {
    /// The metrics that have a column: latencies if a program marked requests, and instructions if they differ.
    pub(crate) fn columns(&self) -> Vec<Metric> {
        let mut columns = Metric::OVERHEADS.to_vec();
        if self.has_unlike_instructions() {
            columns.push(Metric::Instructions);
        }
        columns.extend([Metric::Epochs, Metric::PauseMedian, Metric::PauseMax]);
        if self.rows().any(|row| row.value(Metric::LatencyP99).is_some()) {
            columns.extend([Metric::LatencyMedian, Metric::LatencyP99]);
        }
        columns
    }
}

/// The text of one cell. The baseline shows its own figures where the other rows show overheads.
pub(crate) fn cell(group: &Group, row: &Row, metric: Metric) -> String {
    let is_compared = Metric::OVERHEADS.contains(&metric) || metric == Metric::Instructions;
    let text = if is_compared && !row.is_baseline() && !group.is_absolute(metric) {
        row.ratio(metric).map(|ratio| match ratio.margin {
            Some(margin) => units::overhead_with_margin(ratio.mean, margin),
            None => units::overhead(ratio.mean),
        })
    } else {
        row.value(metric).map(|value| metric.show(value.mean))
    };
    text.unwrap_or_else(|| "-".to_owned())
}

/// The workload with its arguments and point, and what sets its figures apart.
pub(crate) fn heading(group: &Group) -> String {
    let mut heading = group.title();
    if !group.arguments.is_empty() {
        heading += &format!(" ({})", group.arguments.join(" "));
    }
    if let Some(caveat) = group.work.caveat() {
        heading += &format!(": {caveat}");
    }
    heading
}

/// The table, with its notes.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns();
        let line = |first: &str, cells: Vec<String>| std::iter::once(printable(first)).chain(cells).collect::<Vec<_>>();
        let header = line("strategy", columns.iter().map(|metric| metric.names().2.to_owned()).collect());
        let cells = |group: &Group, row: &Row| {
            line(&row.variant, columns.iter().map(|metric| cell(group, row, *metric)).collect())
        };
        let rows = self.all_groups().flat_map(|group| group.rows.iter().map(move |row| cells(group, row)));
        let lines: Vec<_> = rows.chain([header.clone()]).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..header.len()).map(width).collect();
        let aligned = |line: &[String]| {
            let mut text = format!("  {:<1$}", line[0], widths[0]);
            line.iter().zip(&widths).skip(1).try_for_each(|(cell, width)| write!(text, "  {cell:>width$}"))?;
            Ok(text)
        };

        for group in self.all_groups() {
            writeln!(f, "{}\n{}", printable(&heading(group)), aligned(&header)?)?;
            for row in &group.rows {
                match &row.problem {
                    None => writeln!(f, "{}", aligned(&cells(group, row))?)?,
                    Some(problem) => {
                        writeln!(f, "{}  {}", aligned(&cells(group, row)[..1])?, printable(&problem.to_string()))?
                    }
                }
            }
            writeln!(f)?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "{}", printable(note)))
    }
}
