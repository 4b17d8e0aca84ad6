//! What a reader has to know to take the figures rightly.

use std::collections::BTreeSet;

use capsweep::EngineKind;

use crate::summary::partition;
use crate::{Group, Metric, Row, Summary, Work};

/// `a`, `a and b`, or `a, b and c`.
fn list(names: impl IntoIterator<Item = impl Into<String>>) -> Option<String> {
    let mut names: Vec<String> = names.into_iter().map(Into::into).collect();
    let last = names.pop()?;
    Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}

impl Summary {
    pub(crate) fn notes(&self) -> Vec<String> {
        [self.on_method(), self.on_work(), self.on_absolute_figures(), self.on_means(), self.on_runs()].concat()
    }

    /// Names the groups that `is_meant` picks. A workload stands for all its points.
    fn name(&self, is_meant: impl Fn(&Group) -> bool) -> Option<String> {
        list(partition(&self.groups, |group| &group.workload).into_iter().flat_map(|points| {
            let titles: Vec<_> = points.iter().filter(|group| is_meant(group)).map(|group| group.title()).collect();
            if titles.len() == points.len() {
                vec![points[0].workload.clone()]
            } else {
                titles.into_iter().map(|title| format!("`{title}`")).collect()
            }
        }))
    }

    fn on_method(&self) -> Vec<String> {
        let runs = || self.rows().flat_map(|row| &row.runs);
        let seeds = self.rows().map(|row| row.runs.len()).max().unwrap_or(0);
        let mut notes = vec![format!("Percentages and multiples are against `{}`.", self.baseline)];
        if runs().any(|run| run.engine == EngineKind::Sim) {
            notes.push("Times under `sim` are modelled, not measured on hardware.".into());
        }
        if runs().any(|run| run.engine != EngineKind::Sim) {
            notes.push(
                "Under `threads` the guest is interpreted and the sweep is native, so sweeps look too cheap.".into(),
            );
        }
        if runs().any(|run| run.region.is_some()) {
            notes.push("Where a program marks a region of interest, time and bus traffic are the region's.".into());
        }
        if seeds > 1 {
            notes.push(format!("Figures are means over {seeds} seeds, ± the 95% interval."));
        }
        notes
    }

    fn on_work(&self) -> Vec<String> {
        let explanations = [
            (Work::Scaled, "in the same time, so overheads of time and bus traffic are those of equal work"),
            (Work::Unequal, "in different times. They may have done unequal work, or spun while they waited"),
            (Work::Equal, "for the same requests, so their work counts as equal"),
        ];
        let note = |(work, explanation)| {
            let names = self.name(|group| group.work == work && group.rows.iter().any(Row::has_unlike_instructions))?;
            Some(format!("The runs of {names} retired different numbers of instructions {explanation}."))
        };
        explanations.into_iter().filter_map(note).collect()
    }

    fn on_absolute_figures(&self) -> Vec<String> {
        let note = |metric: Metric| {
            let names = self.name(|group| group.is_absolute(metric))?;
            Some(format!("Figures of {} are absolute for {names}, whose baseline is near zero.", metric.noun()))
        };
        Metric::OVERHEADS.into_iter().filter_map(note).collect()
    }

    fn on_means(&self) -> Vec<String> {
        let note = |metrics: Vec<&Metric>| {
            let workloads = list(self.left_out(*metrics[0]))?;
            let metrics = list(metrics.iter().map(|metric| metric.noun()))?;
            Some(format!("The geometric means of {metrics} leave out {workloads}."))
        };
        let alike = partition(&Metric::OVERHEADS, |metric| self.left_out(*metric));
        alike.into_iter().filter(|_| !self.means.is_empty()).filter_map(note).collect()
    }

    fn on_runs(&self) -> Vec<String> {
        let warnings: BTreeSet<_> = self.rows().flat_map(|row| &row.runs).flat_map(|run| &run.warnings).collect();
        let mut notes: Vec<_> = warnings.into_iter().map(|text| format!("Warning: {text}")).collect();
        let swept = |group: &Group| group.rows.iter().any(|row| row.value(Metric::Epochs).is_none_or(|e| e.mean > 0.0));
        for group in &self.groups {
            if let Some(code) = group.exit_code.filter(|code| *code != 0) {
                notes.push(format!("{} exited with status {code}.", group.title()));
            } else if !swept(group) {
                notes.push(format!(
                    "No epoch ran for {}: try a larger input, or a smaller --min-quarantine.",
                    group.title()
                ));
            }
        }
        notes
    }
}
