//! The rows of one workload at one point of the grid, and whether their ratios mean anything.

use crate::summary::partition;
use crate::{Ending, Metric, Position, Results, Row, Run, Work};

/// A program that stays in the caches makes fewer bus transactions than this, or fewer than one in so many
/// instructions. A ratio to those few is an accident of how it starts.
const FEW_TRANSACTIONS: f64 = 1000.0;
const INSTRUCTIONS_FOR_A_TRANSACTION: f64 = 10_000.0;
/// From this ratio up, a figure says more than a multiple.
const HUGE_RATIO: f64 = 999.5;

/// The rows of one workload at one point of the grid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The workload's name, or [`GEOMETRIC_MEAN`](crate::GEOMETRIC_MEAN).
    pub workload: String,
    /// The program's arguments.
    pub arguments: Vec<String>,
    /// The value of each varied setting.
    pub point: Vec<(String, String)>,
    /// The baseline, and then each variant. A group of means has no baseline.
    pub rows: Vec<Row>,
    /// The baseline's exit status, if it exited.
    pub exit_code: Option<i64>,
    /// Whether its rows did the same work.
    pub work: Work,
}

impl Group {
    pub(crate) fn new(runs: Vec<&Run>, results: &Results) -> Self {
        let Position { workload, arguments, point, .. } = runs[0].position.clone();
        let baseline: Vec<_> = runs.iter().copied().filter(|run| run.position.variant == results.baseline()).collect();
        let variants = partition(runs, |run| &run.position.variant);
        let mut rows: Vec<_> = variants.iter().map(|runs| Row::new(runs, &baseline, results.checks_output())).collect();
        rows.sort_by_key(|row| !row.is_baseline());
        let work = Work::of(&rows);
        if work == Work::Scaled {
            rows.iter_mut().for_each(Row::scale_to_equal_work);
        }
        let exit_code = baseline.first().and_then(|run| match run.ending {
            Ending::Exited { code, .. } => Some(code),
            Ending::Failed(_) => None,
        });
        Self { workload, arguments, point, rows, exit_code, work }
    }

    /// The row of a variant.
    pub fn row(&self, variant: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.variant == variant)
    }

    /// The row that the others are set against. A group of means has none.
    pub fn baseline(&self) -> Option<&Row> {
        self.rows.iter().find(|row| row.is_baseline())
    }

    /// The workload and the point, such as `lua, workers=2`.
    pub fn title(&self) -> String {
        self.point.iter().fold(self.workload.clone(), |title, (key, value)| format!("{title}, {key}={value}"))
    }

    pub(crate) fn is_mean(&self) -> bool {
        self.rows.iter().all(|row| row.runs.is_empty())
    }

    /// Whether ratios of `metric` may go into a mean. One to or from a figure near zero would swamp the others.
    pub(crate) fn suits_a_mean(&self, metric: Metric) -> bool {
        self.work != Work::Unequal && !self.rows.iter().any(|row| is_near_zero(row, metric))
    }

    /// Whether tables and charts show `metric` itself, because the baseline's is near zero or dwarfed by another row's.
    pub fn is_absolute(&self, metric: Metric) -> bool {
        let is_huge = |row: &Row| row.ratio(metric).is_some_and(|ratio| ratio.mean >= HUGE_RATIO);
        self.baseline().is_some_and(|row| is_near_zero(row, metric))
            || (!self.is_mean() && self.rows.iter().any(is_huge))
    }
}

fn is_near_zero(row: &Row, metric: Metric) -> bool {
    let mean = |metric| row.value(metric).map(|value| value.mean);
    mean(metric).is_some_and(|value| match metric {
        Metric::Bus => {
            let instructions = mean(Metric::Instructions).unwrap_or(0.0);
            value < FEW_TRANSACTIONS.max(instructions / INSTRUCTIONS_FOR_A_TRANSACTION)
        }
        _ => value == 0.0,
    })
}
