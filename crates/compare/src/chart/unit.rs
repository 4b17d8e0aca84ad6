//! The one unit in which an axis, and every figure beside it, is written.

use std::ops::Range;

use super::scale::{Scale, extent};
use crate::units::{self, LARGE_RATIO, plain, with_commas};
use crate::{Estimate, Group, Metric, Row};

const TIMES: [(f64, &str); 4] = [(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")];
const SIZES: [(f64, &str); 3] = [(1024.0, " KiB"), (1024.0 * 1024.0, " MiB"), (1024.0 * 1024.0 * 1024.0, " GiB")];
/// The largest figure of a chart stays below this, even if the smallest then has to be a fraction.
const LONGEST_FIGURE: f64 = 1e5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// For ratios, as overheads.
    Percent,
    /// For ratios of which one is large, on a logarithmic axis.
    Multiple,
    /// For figures themselves: its size, and what follows a number.
    Absolute(f64, &'static str),
}

impl Unit {
    /// The largest of `units` in which the smallest of `values` is still whole.
    fn among(units: &[(f64, &'static str)], values: impl IntoIterator<Item = f64>) -> Self {
        let (least, most) = extent(values.into_iter().filter(|value| *value > 0.0)).unwrap_or_default();
        let reference = least.max(most / LONGEST_FIGURE);
        let (size, name) = *units.iter().rfind(|(size, _)| *size <= reference).unwrap_or(&units[0]);
        Self::Absolute(size, name)
    }

    pub fn of_times(seconds: impl IntoIterator<Item = f64>) -> Self {
        Self::among(&TIMES, seconds)
    }

    pub fn of_sizes(bytes: impl IntoIterator<Item = f64>) -> Self {
        Self::among(&SIZES, bytes)
    }

    pub fn of_values(metric: Metric, values: impl IntoIterator<Item = f64>) -> Self {
        match metric {
            Metric::Memory => Self::of_sizes(values),
            Metric::Bus => Self::Absolute(1.0, ""),
            _ => Self::of_times(values),
        }
    }

    pub fn of_ratios(ratios: impl IntoIterator<Item = f64>) -> Self {
        if ratios.into_iter().any(|ratio| ratio >= LARGE_RATIO) { Self::Multiple } else { Self::Percent }
    }

    /// A ratio, or a figure in seconds or bytes, as a number of this unit.
    pub fn convert(self, value: f64) -> f64 {
        match self {
            Self::Percent => (value - 1.0) * 100.0,
            Self::Multiple => value,
            Self::Absolute(size, _) => value / size,
        }
    }

    /// The figure that stands for no overhead, or for nothing.
    pub fn origin(self) -> f64 {
        if matches!(self, Self::Absolute(..)) { 0.0 } else { 1.0 }
    }

    /// An axis, in this unit, that spans the origin and `values`.
    pub fn scale(self, values: impl IntoIterator<Item = f64>, steps: u32, pixels: Range<f64>) -> Scale {
        let numbers = values.into_iter().chain([self.origin()]).map(|value| self.convert(value));
        match self {
            Self::Multiple => Scale::logarithmic(numbers, pixels),
            _ => Scale::linear(numbers, steps, pixels),
        }
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Percent => "%",
            Self::Multiple => "×",
            Self::Absolute(_, name) => name,
        }
    }

    /// The label of a tick, at a round `number` of this unit.
    pub fn tick(self, number: f64) -> String {
        let digits = format!("{number:.6}");
        with_commas(digits.trim_end_matches('0').trim_end_matches('.')) + self.suffix()
    }

    /// Where each tick of `scale` lies, with its label.
    pub fn ticks(self, scale: &Scale) -> Vec<(f64, String)> {
        scale.ticks().map(|(number, position)| (position, self.tick(number))).collect()
    }

    /// A ratio, or a figure in seconds or bytes, with the digits that the table gives it.
    pub fn figure(self, value: f64) -> String {
        match self {
            Self::Percent => units::overhead(value),
            Self::Absolute(_, "") if value < 1000.0 => units::count(value),
            _ => plain(self.convert(value)) + self.suffix(),
        }
    }
}

/// What a chart of one metric shows of each row: its ratio to the baseline, or the figure itself.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub metric: Metric,
    pub is_absolute: bool,
}

impl Reading {
    /// The rows to draw. A ratio of the baseline to itself says nothing.
    pub fn rows(self, group: &Group) -> impl Iterator<Item = &Row> {
        group.rows.iter().filter(move |row| self.is_absolute || !row.is_baseline())
    }

    pub fn of(self, row: &Row) -> Option<Estimate> {
        let estimate = if self.is_absolute { row.value(self.metric) } else { row.ratio(self.metric) };
        estimate.filter(|_| row.problem.is_none())
    }

    /// The unit for `groups`, and the ends of all their intervals. There are none if all is zero or unmeasured.
    pub fn range(self, groups: &[&Group]) -> Option<(Unit, Vec<f64>)> {
        let rows = groups.iter().flat_map(|group| self.rows(group));
        let estimates: Vec<_> = rows.filter_map(|row| self.of(row)).collect();
        let means = estimates.iter().map(|estimate| estimate.mean);
        let unit = if self.is_absolute { Unit::of_values(self.metric, means) } else { Unit::of_ratios(means) };
        let has_any = estimates.iter().any(|estimate| estimate.mean > 0.0);
        has_any.then(|| (unit, estimates.into_iter().flat_map(interval).collect()))
    }

    pub fn title(self, unit: Unit) -> String {
        let name = match self.metric {
            Metric::Cpu => "CPU time",
            Metric::Bus if self.is_absolute => "Bus transactions",
            Metric::Bus => "Bus traffic",
            Metric::Memory => "Peak memory",
            _ => "Elapsed time",
        };
        let kind = match unit {
            Unit::Percent => " overhead",
            Unit::Multiple => " as a multiple",
            Unit::Absolute(..) => "",
        };
        format!("{name}{kind}{}", if self.metric == Metric::Cpu { ", with the revoker's" } else { "" })
    }
}

/// The low end of the interval, the mean and the high end. Nothing that is measured can be below zero.
pub(super) fn interval(estimate: Estimate) -> [f64; 3] {
    [-1.0, 0.0, 1.0].map(|side| (estimate.mean + side * estimate.margin.unwrap_or(0.0)).max(0.0))
}
