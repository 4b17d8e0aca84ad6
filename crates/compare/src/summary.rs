//! Runs grouped into rows, each set against its baseline.

use std::collections::{BTreeSet, HashMap};

use crate::{Group, Metric, Problem, Results, Row, Work};

/// The name of the rows that sum up a suite.
pub const GEOMETRIC_MEAN: &str = "geometric mean";

/// What the tables and charts show.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The variant that the others are set against.
    pub baseline: String,
    /// A group for each workload and point.
    pub groups: Vec<Group>,
    /// For a suite, a group of geometric means for each point.
    pub means: Vec<Group>,
    /// For each of [`Metric::ALL`], the workloads that its means leave out.
    left_out: [BTreeSet<String>; Metric::ALL.len()],
}

/// Splits `items` by `key`, keeping the order in which the keys first appear.
pub(crate) fn partition<'a, T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let (mut places, mut parts) = (HashMap::new(), Vec::<Vec<_>>::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(parts.len());
        parts.resize_with(parts.len().max(place + 1), Vec::new);
        parts[place].push(item);
    }
    parts
}

impl Summary {
    /// Sums up `results`.
    pub fn new(results: &Results) -> Self {
        let by_place = partition(results.runs(), |run| (&run.position.workload, &run.position.point));
        let groups: Vec<_> = by_place.into_iter().map(|runs| Group::new(runs, results)).collect();
        let left_out = Metric::ALL.map(|metric| {
            let unfit = groups.iter().filter(|group| !group.suits_a_mean(metric));
            unfit.map(|group| group.workload.clone()).collect()
        });
        let summary = Self { baseline: results.baseline().into(), groups, means: Vec::new(), left_out };
        let suites = partition(&summary.groups, |group| &group.point);
        let means = suites.iter().filter(|suite| suite.len() > 1).map(|suite| summary.mean(suite)).collect();
        Self { means, ..summary }
    }

    fn mean(&self, suite: &[&Group]) -> Group {
        let mean = |variant: &str| {
            if !suite.iter().all(|group| group.row(variant).is_some_and(|row| row.problem.is_none())) {
                return Row::incomplete(variant);
            }
            Row::mean(variant, |metric| {
                let averaged = suite.iter().filter(|group| !self.left_out(metric).contains(&group.workload));
                averaged.filter_map(|group| group.row(variant)).collect()
            })
        };
        Group {
            workload: GEOMETRIC_MEAN.to_owned(),
            arguments: Vec::new(),
            point: suite[0].point.clone(),
            rows: suite[0].rows.iter().filter(|row| !row.is_baseline()).map(|row| mean(&row.variant)).collect(),
            exit_code: None,
            work: Work::Equal,
        }
    }

    /// The workloads that the means of `metric` leave out, because their work is [unequal](Work::Unequal) or one of
    /// their figures is near zero. It holds for every variant and point, so that means compare.
    pub fn left_out(&self, metric: Metric) -> &BTreeSet<String> {
        &self.left_out[metric as usize]
    }

    /// The groups and then the means.
    pub fn all_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().chain(&self.means)
    }

    /// Whether any run exited with another output or status than its baseline.
    pub fn has_disagreement(&self) -> bool {
        self.rows().any(|row| matches!(row.problem, Some(Problem::OutputDiffers | Problem::StatusDiffers(..))))
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(|group| &group.rows)
    }

    pub(crate) fn has_unlike_instructions(&self) -> bool {
        self.rows().any(Row::has_unlike_instructions)
    }

    /// The names of all the strategies' own counters.
    pub(crate) fn counter_names(&self) -> BTreeSet<&str> {
        self.rows().flat_map(|row| &row.runs).flat_map(|run| run.counters.keys()).map(String::as_str).collect()
    }
}
