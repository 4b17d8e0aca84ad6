//! From values to positions along an axis.

use std::ops::Range;

/// Values that are closer than this share of their size count as one, since ticks could not tell them apart.
const SMALLEST_SPAN: f64 = 1e-4;

/// An axis whose ticks are round numbers.
#[derive(Clone, Debug)]
pub(super) struct Scale {
    logarithmic: bool,
    /// Rising. The last is the end of the axis.
    ticks: Vec<f64>,
    /// The value at which the axis begins.
    low: f64,
    pixels: Range<f64>,
}

pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let points = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    points.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl Scale {
    /// An axis that spans zero and `values` in at most about `steps` steps.
    pub fn linear(values: impl IntoIterator<Item = f64>, steps: u32, pixels: Range<f64>) -> Self {
        Self::close(values.into_iter().chain([0.0]), steps, pixels)
    }

    /// The same, but it reaches zero only if the values come near it.
    pub fn close(values: impl IntoIterator<Item = f64>, steps: u32, pixels: Range<f64>) -> Self {
        let (low, high) = match extent(values).unwrap_or_default() {
            (low, high) if high - low > high.abs() * SMALLEST_SPAN => (low, high),
            (0.0, _) => (0.0, 1.0),
            (low, high) => (low.min(0.0), high.max(0.0)),
        };
        let rough = (high - low) / f64::from(steps);
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|step| *step >= rough);
        let step = step.unwrap_or(10.0 * power);
        // A slight dip below zero is not worth a whole step of the axis.
        let is_slight_dip = (-step / 2.0..0.0).contains(&low);
        let first = if is_slight_dip { 0 } else { (low / step).floor() as i64 };
        let ticks: Vec<_> = (first..=(high / step).ceil() as i64).map(|n| n as f64 * step).collect();
        Self { logarithmic: false, low: low.min(ticks[0]), ticks, pixels }
    }

    /// A logarithmic axis that spans the positive ones of `values`.
    pub fn logarithmic(values: impl IntoIterator<Item = f64>, pixels: Range<f64>) -> Self {
        let (low, high) = extent(values.into_iter().filter(|value| *value > 0.0)).unwrap_or((1.0, 10.0));
        let digits: &[f64] = if high / low < 100.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let decades = low.log10().floor() as i32 - 1..=high.log10().ceil() as i32 + 1;
        let all: Vec<_> =
            decades.flat_map(|decade| digits.iter().map(move |digit| digit * 10f64.powi(decade))).collect();
        let first = all.partition_point(|tick| *tick <= low) - 1;
        let last = all.partition_point(|tick| *tick < high).max(first + 1);
        Self { logarithmic: true, ticks: all[first..=last].to_vec(), low: all[first], pixels }
    }

    pub fn ticks(&self) -> impl Iterator<Item = (f64, f64)> {
        self.ticks.iter().map(|tick| (*tick, self.position(*tick)))
    }

    /// Where the axis begins.
    pub fn start(&self) -> f64 {
        self.pixels.start
    }

    /// Where `value` lies. What is beyond an end lies at that end.
    pub fn position(&self, value: f64) -> f64 {
        let (low, high) = (self.low, self.ticks[self.ticks.len() - 1]);
        let value = value.clamp(low, high);
        let share =
            if self.logarithmic { (value / low).ln() / (high / low).ln() } else { (value - low) / (high - low) };
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(scale: &Scale) -> Vec<f64> {
        scale.ticks().map(|(value, _)| value).collect()
    }

    #[test]
    fn axes_end_on_round_numbers() {
        assert_eq!(values(&Scale::linear([-3.0, 17.0], 5, 0.0..1.0)), [-5.0, 0.0, 5.0, 10.0, 15.0, 20.0]);
        assert_eq!(values(&Scale::logarithmic([3.0, 40.0], 0.0..1.0)), [2.0, 5.0, 10.0, 20.0, 50.0]);
        assert_eq!(Scale::logarithmic([1.0, 10_000.0], 100.0..200.0).position(100.0), 150.0);
    }

    #[test]
    fn degenerate_data_still_gets_an_axis() {
        for data in [&[][..], &[0.0], &[10.0], &[f64::NAN, f64::INFINITY]] {
            let data = data.iter().copied();
            for scale in [
                Scale::linear(data.clone(), 5, 0.0..1.0),
                Scale::close(data.clone(), 5, 0.0..1.0),
                Scale::logarithmic(data, 0.0..1.0),
            ] {
                assert!((0.0..=1.0).contains(&scale.position(0.0)), "{scale:?}");
            }
        }
    }
}
