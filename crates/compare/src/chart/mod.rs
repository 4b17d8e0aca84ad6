//! Charts, as SVG.

mod canvas;
mod frontier;
mod grid;
mod heap;
mod latency;
mod overhead;
mod palette;
mod phases;
mod scale;
mod text;
mod trend;
mod unit;

use std::collections::HashSet;

use self::grid::Slice;
use self::palette::Palette;
use self::unit::Reading;
use crate::summary::partition;
use crate::{Group, Metric, Row, Summary, Work};

/// File systems allow about twice as much.
const LONGEST_FILE_NAME: usize = 120;

/// What a chart shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChartKind {
    /// Bars of one metric's overhead for every workload and variant, or of the metric itself.
    Overhead,
    /// The distribution of the time of each phase of an epoch.
    Phases,
    /// The cumulative distribution of request latency.
    Latency,
    /// The heap and the quarantine over time.
    Heap,
    /// Lines of one metric's overhead along a varied setting.
    Trend,
    /// Elapsed time against peak memory over the grid, with the points that no other beats.
    Frontier,
}

/// One chart.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chart {
    /// What it shows.
    pub kind: ChartKind,
    /// A file name without an extension, unique within its summary, of letters, digits and hyphens.
    pub name: String,
    /// The whole SVG document.
    pub svg: String,
}

impl Summary {
    /// Every chart for which there is data.
    pub fn charts(&self) -> Vec<Chart> {
        let painter = Painter::new(self);
        let mut charts = Vec::new();
        let mut names = HashSet::new();
        let mut add = |kind, title: String, svg: Option<String>| {
            charts.extend(svg.map(|svg| Chart { kind, name: unused_name(&title, &mut names), svg }));
        };
        for metric in Metric::OVERHEADS {
            let name = format!("overhead-{}", metric.names().0);
            let [ratios, figures] =
                [false, true].map(|is_absolute| overhead::draw(&painter, Reading { metric, is_absolute }));
            let suffix = if ratios.is_some() { "-absolute" } else { "" };
            add(ChartKind::Overhead, name.clone(), ratios);
            add(ChartKind::Overhead, name + suffix, figures);
        }
        for group in &self.groups {
            add(ChartKind::Phases, format!("phases-{}", group.title()), phases::draw(&painter, group));
            add(ChartKind::Latency, format!("latency-{}", group.title()), latency::draw(&painter, group));
            add(ChartKind::Heap, format!("heap-{}", group.title()), heap::draw(&painter, group));
        }
        let slices = Slice::all(self);
        for (slice, metric) in slices.iter().flat_map(|slice| Metric::OVERHEADS.map(|metric| (slice, metric))) {
            let name = format!("vary-{}-{}", metric.names().0, slice.title());
            add(ChartKind::Trend, name, trend::draw(&painter, slice, metric));
        }
        for slices in partition(&slices, |slice| (slice.groups[0].is_mean(), &slice.groups[0].workload)) {
            let name = format!("frontier-{}", slices[0].groups[0].workload);
            add(ChartKind::Frontier, name, frontier::draw(&painter, &slices));
        }
        charts
    }
}

fn unused_name(title: &str, used: &mut HashSet<String>) -> String {
    let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").to_ascii_lowercase().chars().take(LONGEST_FILE_NAME).collect();
    let mut name = stem.clone();
    for copy in 2.. {
        if used.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{copy}");
    }
    name
}

/// What all the charts of a summary have in common.
struct Painter<'a> {
    summary: &'a Summary,
    palette: Palette<'a>,
    workloads: usize,
}

impl<'a> Painter<'a> {
    fn new(summary: &'a Summary) -> Self {
        let workloads = partition(&summary.groups, |group| &group.workload).len();
        Self { summary, palette: Palette::of(summary), workloads }
    }

    fn colour(&self, row: &Row) -> &str {
        self.palette.colour(&row.variant)
    }

    fn legend<'r>(&'r self, rows: impl Iterator<Item = &'r Row>) -> impl Iterator<Item = (&'r str, &'r str)> {
        rows.map(|row| (row.variant.as_str(), self.colour(row)))
    }

    /// What the figures are set against.
    fn reference(&self, reading: Reading) -> String {
        let baseline = &self.summary.baseline;
        if reading.is_absolute {
            "absolute, since the baseline is near zero".into()
        } else {
            format!("against {baseline}")
        }
    }

    /// Whether `group` is a mean that has had to leave every workload out.
    fn is_empty_mean(&self, group: &Group, metric: Metric) -> bool {
        group.is_mean() && self.summary.left_out(metric).len() == self.workloads
    }

    /// What sets the figures of `groups` apart, for a reader who has the chart without the table's notes.
    fn caveat(&self, groups: &[&Group], reading: Reading) -> Option<String> {
        let left_out = self.summary.left_out(reading.metric).len();
        if left_out > 0 && groups.iter().all(|group| group.is_mean()) {
            return Some(format!("{} of {} workloads", self.workloads - left_out, self.workloads));
        }
        let has = |work: Work| groups.iter().any(|group| group.work == work);
        let work = match (has(Work::Unequal), has(Work::Scaled)) {
            (false, false) => Work::Equal,
            (false, true) if reading.metric.grows_with_work() && !reading.is_absolute => Work::Scaled,
            _ => Work::Unequal,
        };
        work.caveat().map(str::to_owned)
    }
}
