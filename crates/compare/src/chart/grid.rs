//! The grid, cut into slices along the setting that has the most values.

use std::ops::Range;

use capsweep::Size;

use crate::summary::partition;
use crate::{Group, Summary};

/// Values that span this factor or more are spaced by their logarithms.
const WIDE_SPAN: f64 = 8.0;

/// The groups of one workload, or of the means, that differ in just one setting.
pub(super) struct Slice<'a> {
    /// That setting's place in a point.
    axis: usize,
    /// In rising order if its values are numbers, and otherwise as they were given.
    pub groups: Vec<&'a Group>,
}

fn number(value: &str) -> Option<f64> {
    let plain = value.parse().ok().filter(|number: &f64| number.is_finite());
    plain.or_else(|| Some(value.parse::<Size>().ok()?.0 as f64))
}

impl<'a> Slice<'a> {
    /// There are none unless a setting has several values.
    pub fn all(summary: &'a Summary) -> Vec<Self> {
        let axes = summary.all_groups().map(|group| group.point.len()).min().unwrap_or(0);
        let count_values = |axis: &usize| partition(&summary.groups, |group| &group.point[*axis]).len();
        // Of several that tie, the first.
        let Some(axis) = (0..axes).rev().max_by_key(count_values) else { return Vec::new() };
        let all_but_axis =
            |group: &'a Group| (group.is_mean(), &group.workload, &group.point[..axis], &group.point[axis + 1..]);
        let slices = partition(summary.all_groups(), all_but_axis).into_iter().filter(|groups| groups.len() > 1);
        slices.map(|groups| Self { axis, groups }.sorted()).collect()
    }

    fn sorted(self) -> Self {
        let Some(numbers) = self.numbers() else { return self };
        let mut numbered: Vec<_> = numbers.into_iter().zip(self.groups).collect();
        numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { axis: self.axis, groups: numbered.into_iter().map(|(_, group)| group).collect() }
    }

    fn numbers(&self) -> Option<Vec<f64>> {
        self.groups.iter().map(|group| number(self.value(group))).collect()
    }

    /// The setting that varies.
    pub fn key(&self) -> &str {
        &self.groups[0].point[self.axis].0
    }

    /// Its value in one of the groups, as it was typed.
    pub fn value<'g>(&self, group: &'g Group) -> &'g str {
        &group.point[self.axis].1
    }

    /// The workload, with the settings that stay the same.
    pub fn title(&self) -> String {
        let Group { workload, point, .. } = self.groups[0];
        let fixed = point.iter().filter(|(key, _)| key != self.key());
        fixed.fold(workload.clone(), |title, (key, value)| format!("{title}, {key}={value}"))
    }

    /// Where each group lies across `pixels`: to scale if the values are numbers, and otherwise evenly.
    pub fn positions(&self, pixels: &Range<f64>) -> Vec<f64> {
        let last = self.groups.len() - 1;
        let places = match self.numbers().filter(|numbers| numbers[0] < numbers[last]) {
            Some(numbers) if numbers[0] > 0.0 && numbers[last] >= WIDE_SPAN * numbers[0] => {
                numbers.into_iter().map(f64::ln).collect()
            }
            Some(numbers) => numbers,
            None => (0..=last).map(|place| place as f64).collect(),
        };
        let share = |place: &f64| (place - places[0]) / (places[last] - places[0]);
        places.iter().map(|place| pixels.start + share(place) * (pixels.end - pixels.start)).collect()
    }
}
