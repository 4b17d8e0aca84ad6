//! A line for each variant, along a varied setting.

use super::Painter;
use super::canvas::{AXIS, Anchor, Canvas, INK, LINE, MARGIN, Point, beside};
use super::grid::Slice;
use super::text::shorten;
use super::unit::{Reading, interval};
use crate::Metric;

const HEIGHT: f64 = 220.0;
/// Each line lies a little to the right of the last, so that equal figures do not hide each other.
const SHIFT: f64 = 4.0;
const ALL_SHIFTS: f64 = 28.0;
const LONGEST_VALUE: f64 = 140.0;

pub(super) fn draw(painter: &Painter<'_>, slice: &Slice<'_>, metric: Metric) -> Option<String> {
    let groups = &slice.groups;
    let reading = Reading { metric, is_absolute: groups.iter().any(|group| group.is_absolute(metric)) };
    let (unit, values) = reading.range(groups)?;
    let subject =
        [slice.title()].into_iter().chain(painter.caveat(groups, reading)).chain([painter.reference(reading)]);
    let mut canvas = Canvas::new(&reading.title(unit), &subject.collect::<Vec<_>>().join("; "));
    canvas.legend(painter.legend(reading.rows(groups[0])));

    let top = canvas.top();
    let bottom = top + HEIGHT;
    let scale = unit.scale(values, 6, bottom..top);
    let height = |value| scale.position(unit.convert(value));
    let across = beside(&unit.ticks(&scale));
    let positions = slice.positions(&(across.start + ALL_SHIFTS..across.end - ALL_SHIFTS / 2.0));
    let labels = groups.iter().map(|group| shorten(slice.value(group), LONGEST_VALUE));
    canvas.x_axis(&positions.iter().copied().zip(labels).collect::<Vec<_>>(), top..bottom);
    canvas.y_axis(&unit.ticks(&scale), across.clone());
    canvas.line((across.start, height(unit.origin())), (across.end, height(unit.origin())), INK);
    let key = shorten(slice.key(), across.end - across.start);
    canvas.text((across.start.midpoint(across.end), bottom + AXIS + LINE / 2.0), Anchor::Middle, INK, &key);

    let lines = reading.rows(groups[0]).count() as f64;
    for (index, row) in reading.rows(groups[0]).enumerate() {
        let shift = (index as f64 - (lines - 1.0) / 2.0) * SHIFT.min(ALL_SHIFTS / lines);
        let positions: Vec<_> = positions.iter().map(|x| x + shift).collect();
        let colour = painter.colour(row);
        let estimates: Vec<_> = groups.iter().map(|group| reading.of(group.row(&row.variant)?)).collect();
        let points: Vec<Option<Point>> =
            positions.iter().zip(&estimates).map(|(x, estimate)| Some((*x, height(estimate.as_ref()?.mean)))).collect();
        // A line breaks where a run has no result.
        for stretch in points.split(Option::is_none).filter(|stretch| stretch.len() > 1) {
            canvas.curve(&stretch.iter().flatten().copied().collect::<Vec<_>>(), colour);
        }
        for ((group, x), estimate) in groups.iter().zip(&positions).zip(estimates) {
            let Some(estimate) = estimate else { continue };
            let [low, mean, high] = interval(estimate).map(height);
            if estimate.margin.is_some() {
                canvas.line((*x, low), (*x, high), colour);
            }
            let tooltip = format!("{}, {}: {}", group.title(), row.variant, unit.figure(estimate.mean));
            canvas.dot((*x, mean), colour, colour, &tooltip);
        }
    }
    Some(canvas.finish(bottom + AXIS + LINE + MARGIN))
}
