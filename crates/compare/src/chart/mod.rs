//! Charts, as SVG.

mod canvas;
mod heap;
mod latency;
mod overhead;
mod phases;
mod scale;

use crate::{Group, Metric, Summary, units};

/// Okabe and Ito's colours, which stay apart for colour-blind readers. The baseline is grey.
const PALETTE: [&str; 12] = [
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8a900", "#332288", "#882255", "#117733",
    "#44aa99", "#7f4f24",
];
const BASELINE_COLOUR: &str = "#8c959f";

/// What a chart shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChartKind {
    /// Bars of one metric's overhead, for every workload and variant.
    Overhead,
    /// The distribution of the time of each phase of an epoch.
    Phases,
    /// The cumulative distribution of request latency.
    Latency,
    /// The heap and the quarantine over time.
    Heap,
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
        let mut charts: Vec<Chart> = Vec::new();
        let mut add = |kind, name: String, svg: Option<String>| {
            let Some(svg) = svg else { return };
            let stem = file_name(&name);
            let mut name = stem.clone();
            for copy in 2.. {
                if charts.iter().all(|chart| chart.name != name) {
                    break;
                }
                name = format!("{stem}-{copy}");
            }
            charts.push(Chart { kind, name, svg });
        };
        for metric in Metric::OVERHEADS {
            add(ChartKind::Overhead, format!("overhead-{}", metric.names().0), overhead::draw(self, metric));
        }
        for group in &self.groups {
            add(ChartKind::Phases, format!("phases-{}", group.title()), phases::draw(group));
            add(ChartKind::Latency, format!("latency-{}", group.title()), latency::draw(group));
            add(ChartKind::Heap, format!("heap-{}", group.title()), heap::draw(group));
        }
        charts
    }
}

fn file_name(title: &str) -> String {
    let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase().chars().take(120).collect()
}

/// A variant's colour, which is the same in every chart.
fn colour(group: &Group, variant: &str) -> &'static str {
    let place = group.rows.iter().filter(|row| !row.is_baseline()).position(|row| row.variant == variant);
    place.map_or(BASELINE_COLOUR, |place| PALETTE[place % PALETTE.len()])
}

/// A round number, without the zeros that end its fraction.
fn round_number(value: f64) -> String {
    format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn time_tick(seconds: f64) -> String {
    match units::duration(seconds).split_once(' ') {
        Some((number, unit)) if seconds > 0.0 => format!("{} {unit}", round_number(number.parse().unwrap_or(0.0))),
        _ => "0".to_owned(),
    }
}
