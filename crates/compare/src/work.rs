//! Telling whether the runs of a workload did the same work.

use crate::{Metric, Row};

/// Counts of instructions that differ by more than this share differ clearly.
const CLEAR_DIFFERENCE: f64 = 0.02;
/// A program that runs for a fixed time may still overrun it by this share, in a last pause or while it tidies up.
const OVERRUN: f64 = 0.05;

/// How the work that a workload did under each variant compares with the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// The runs had about as many instructions, or served as many requests.
    Equal,
    /// They got different amounts done in the same time. Ratios of time and traffic are for each instruction.
    Scaled,
    /// Both instructions and time differ. The extra instructions may be work or may be spinning, so ratios are as
    /// measured, and means leave the workload out.
    Unequal,
}

impl Work {
    /// Judges rows whose ratios are as measured.
    pub(crate) fn of(rows: &[Row]) -> Self {
        let requests = |row: &Row| row.estimate(|run| Some(run.requests.as_ref()?.count as f64)).map(|n| n.mean);
        let expected = rows.iter().find(|row| row.is_baseline()).and_then(requests);
        let served_as_many = |row: &Row| expected.is_some() && requests(row) == expected;
        let unlike: Vec<_> = rows.iter().filter(|row| row.has_unlike_instructions() && !served_as_many(row)).collect();
        if unlike.is_empty() {
            Self::Equal
        } else if unlike.into_iter().all(took_the_same_time) {
            Self::Scaled
        } else {
            Self::Unequal
        }
    }

    /// What a heading adds, so that nobody takes the figures for plain ones.
    pub(crate) fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Equal => None,
            Self::Scaled => Some("scaled to equal work"),
            Self::Unequal => Some("unequal work"),
        }
    }
}

/// The share by which a row's figure differs from the baseline's, up or down.
fn difference(row: &Row, metric: Metric) -> f64 {
    row.ratio(metric).map_or(0.0, |ratio| (ratio.mean - 1.0).abs())
}

/// Its time must also have moved much less than its work, or a program that spins a little longer would pass.
fn took_the_same_time(row: &Row) -> bool {
    difference(row, Metric::Elapsed) <= OVERRUN.min(difference(row, Metric::Instructions) / 2.0)
}

impl Row {
    pub(crate) fn has_unlike_instructions(&self) -> bool {
        difference(self, Metric::Instructions) > CLEAR_DIFFERENCE
    }
}
