//! One variant's runs, set against the baseline's.

use capsweep::Report;

use crate::{Ending, Estimate, Metric, Run, geometric_mean};

/// Why a row has no overheads.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The run did not exit.
    #[error("{0}")]
    Failed(String),
    /// It printed something else than the baseline did.
    #[error("its output differs from the baseline's")]
    OutputDiffers,
    /// It exited with another status than the baseline did.
    #[error("it exited with {0}, and the baseline with {1}")]
    StatusDiffers(i64, i64),
    /// The baseline did not exit.
    #[error("the baseline failed")]
    NoBaseline,
    /// A mean was wanted over workloads of which one has a problem.
    #[error("not every workload has a result")]
    Incomplete,
}

/// One variant on one workload at one point of the grid, over all seeds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The variant's name.
    pub variant: String,
    /// Each seed's report. A row of means has none.
    pub runs: Vec<Report>,
    /// The first problem among its seeds.
    pub problem: Option<Problem>,
    is_baseline: bool,
    /// For each of [`Metric::ALL`], each seed's ratio to the baseline.
    ratios: [Option<Vec<f64>>; Metric::ALL.len()],
}

impl Row {
    pub(crate) fn new(runs: &[&Run], baseline: &[&Run], check_output: bool) -> Self {
        let base_of = |run: &Run| baseline.iter().find(|base| base.report.seed == run.report.seed);
        let problem = runs.iter().find_map(|run| problem(run, base_of(run).copied(), check_output));
        let ratios = Metric::ALL.map(|metric| {
            let ratio =
                |run: &&Run| Some(metric.of(&run.report)? / metric.of(&base_of(run)?.report).filter(|b| *b > 0.0)?);
            runs.iter().map(ratio).collect::<Option<_>>().filter(|_| problem.is_none())
        });
        let variant = runs[0].position.variant.clone();
        let is_baseline = baseline.first().is_some_and(|base| base.position.variant == variant);
        Self { variant, runs: runs.iter().map(|run| run.report.clone()).collect(), problem, is_baseline, ratios }
    }

    /// The geometric mean, seed by seed, of the rows that `rows_for` gives for each metric.
    pub(crate) fn mean<'a>(variant: &str, rows_for: impl Fn(Metric) -> Vec<&'a Row>) -> Self {
        let ratios = Metric::ALL.map(|metric| {
            let rows = rows_for(metric).into_iter();
            let columns: Vec<_> = rows.map(|row| row.ratios[metric as usize].as_ref()).collect::<Option<_>>()?;
            let seeds = columns.iter().map(|column| column.len()).min()?;
            (0..seeds).map(|seed| geometric_mean(&columns.iter().map(|c| c[seed]).collect::<Vec<_>>())).collect()
        });
        Self { variant: variant.to_owned(), runs: Vec::new(), problem: None, is_baseline: false, ratios }
    }

    /// A row of means that cannot be taken.
    pub(crate) fn incomplete(variant: &str) -> Self {
        Self { problem: Some(Problem::Incomplete), ..Self::mean(variant, |_| Vec::new()) }
    }

    /// Turns its ratios of time and traffic into ratios of the cost of an instruction.
    pub(crate) fn scale_to_equal_work(&mut self) {
        let work = self.ratios[Metric::Instructions as usize].clone();
        for metric in Metric::ALL.into_iter().filter(|metric| metric.grows_with_work()) {
            let ratios = &mut self.ratios[metric as usize];
            *ratios = ratios.as_ref().zip(work.as_ref()).and_then(|(costs, work)| {
                costs.iter().zip(work).map(|(cost, work)| (*work > 0.0).then(|| cost / work)).collect()
            });
        }
    }

    /// Whether this is the row that the others are set against.
    pub fn is_baseline(&self) -> bool {
        self.is_baseline
    }

    /// The mean over seeds of what `figure` takes from a run. A run that failed stopped part of the way, so it has none.
    pub(crate) fn estimate(&self, figure: impl Fn(&Report) -> Option<f64>) -> Option<Estimate> {
        if matches!(self.problem, Some(Problem::Failed(_))) {
            return None;
        }
        Estimate::of(&self.runs.iter().map(figure).collect::<Option<Vec<_>>>()?)
    }

    /// The metric itself, as it was measured. A run that failed has none.
    pub fn value(&self, metric: Metric) -> Option<Estimate> {
        self.estimate(|run| metric.of(run))
    }

    /// One of the strategy's own counters.
    pub fn counter(&self, name: &str) -> Option<Estimate> {
        self.estimate(|run| Some(*run.counters.get(name)? as f64))
    }

    /// The metric divided by the baseline's with the same seed. If its group's work is [scaled](crate::Work::Scaled),
    /// time and traffic are those of equal work.
    pub fn ratio(&self, metric: Metric) -> Option<Estimate> {
        Estimate::of(self.ratios[metric as usize].as_ref()?)
    }
}

fn problem(run: &Run, baseline: Option<&Run>, check_output: bool) -> Option<Problem> {
    match (&run.ending, baseline.map(|base| &base.ending)) {
        (Ending::Failed(why), _) => Some(Problem::Failed(why.clone())),
        (_, None | Some(Ending::Failed(_))) => Some(Problem::NoBaseline),
        _ if !check_output => None,
        (Ending::Exited { code, output }, Some(Ending::Exited { code: expected, output: base })) => {
            let status = (code != expected).then_some(Problem::StatusDiffers(*code, *expected));
            status.or((output != base).then_some(Problem::OutputDiffers))
        }
    }
}
