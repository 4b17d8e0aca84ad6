//! Box plots of the time that each phase of an epoch takes.

use super::Painter;
use super::canvas::{AXIS, Anchor, Canvas, FAINT, INK, MARGIN, WIDTH};
use super::scale::Scale;
use super::text::{shorten, widest};
use super::unit::Unit;
use crate::{Group, Phase, Row};

const ROW: f64 = 22.0;
const BOX: f64 = 14.0;
/// A box reaches at least this far to each side of its median, so that its colour shows.
const LEAST_REACH: f64 = 2.5;
const LONGEST_NAME: f64 = 160.0;

struct Plot<'a> {
    row: &'a Row,
    label: String,
    /// The minimum, the quartiles and the maximum, in seconds.
    spread: [f64; 5],
    median: f64,
}

fn plots(row: &Row) -> impl Iterator<Item = Plot<'_>> {
    Phase::OF_REVOKER.into_iter().chain([Phase::Faults]).filter_map(move |phase| {
        let spread @ [_, _, median, upper, most] = row.phase_spread(phase)?;
        let label = format!("{} {}", shorten(&row.variant, LONGEST_NAME), phase.name());
        // A strategy without a concurrent phase still has a moment of it, when its first epoch touches a new page.
        let is_real = if phase == Phase::Concurrent { upper > 0.0 } else { most > 0.0 };
        is_real.then_some(Plot { row, label, spread, median })
    })
}

pub(super) fn draw(painter: &Painter<'_>, group: &Group) -> Option<String> {
    let plots: Vec<_> = group.rows.iter().flat_map(plots).collect();
    if plots.is_empty() {
        return None;
    }
    let unit = Unit::of_times(plots.iter().map(|plot| plot.median));
    let left = 3.0 * MARGIN + widest(plots.iter().map(|plot| &plot.label));
    let right = WIDTH - 3.0 * MARGIN - widest(plots.iter().map(|plot| unit.figure(plot.median)));
    let times = plots.iter().flat_map(|plot| plot.spread);
    let scale = Scale::logarithmic(times.map(|seconds| unit.convert(seconds)), left..right);

    let mut canvas = Canvas::new("Time in each phase", &group.title());
    let top = canvas.top();
    let bottom = top + ROW * plots.len() as f64;
    canvas.x_axis(&unit.ticks(&scale), top..bottom);
    canvas.text((WIDTH - MARGIN, top - MARGIN), Anchor::End, FAINT, "median");
    for (index, plot) in plots.iter().enumerate() {
        let y = top + ROW * (index as f64 + 0.5);
        let colour = painter.colour(plot.row);
        let [least, lower, median, upper, most] = plot.spread.map(|seconds| scale.position(unit.convert(seconds)));
        canvas.text((left - MARGIN, y), Anchor::End, INK, &plot.label);
        canvas.line((least, y), (most, y), colour);
        for end in [least, most] {
            canvas.line((end, y - BOX / 4.0), (end, y + BOX / 4.0), colour);
        }
        let tooltip = format!("{}: {}", plot.label, plot.spread.map(|seconds| unit.figure(seconds)).join(", "));
        let sides = (lower.min(median - LEAST_REACH), upper.max(median + LEAST_REACH));
        canvas.bar(sides, y - BOX / 2.0..y + BOX / 2.0, colour, &tooltip);
        canvas.line((median, y - BOX / 2.0), (median, y + BOX / 2.0), INK);
        canvas.text((WIDTH - MARGIN, y), Anchor::End, FAINT, &unit.figure(plot.median));
    }
    Some(canvas.finish(bottom + AXIS))
}
