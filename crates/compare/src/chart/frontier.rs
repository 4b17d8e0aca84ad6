//! Elapsed time against peak memory over the whole grid, with the points that no other beats in both.

use std::ops::Range;

use capsweep::{Invariant, Registry};

use super::Painter;
use super::canvas::{AXIS, Anchor, Canvas, INK, LINE, MARGIN, PAPER, Point, WIDTH, beside};
use super::grid::Slice;
use super::scale::{Scale, extent};
use super::unit::{Reading, Unit};
use crate::{Group, Metric, Row, Summary, Work, geometric_mean};

const HEIGHT: f64 = 280.0;
/// Figures that span this factor or more get a logarithmic axis.
const WIDE_SPAN: f64 = 10.0;
/// An axis reaches this share of its span beyond the outermost dots.
const PADDING: f64 = 0.04;

/// One variant at one point of the grid.
struct Dot<'a> {
    group: &'a Group,
    row: &'a Row,
    memory: f64,
    time: f64,
    is_safe: bool,
}

/// The groups of one workload.
fn points_of<'a>(summary: &'a Summary, workload: &'a str) -> impl Iterator<Item = &'a Group> {
    summary.groups.iter().filter(move |group| group.workload == workload)
}

/// The memory and the time of a row. The baseline moves with the grid, so ratios to it would not compare.
///
/// A program that runs for a fixed time is charged the time that it would need for its first baseline's work.
fn cost(summary: &Summary, group: &Group, variant: &str) -> Option<(f64, f64)> {
    let row = group.row(variant).filter(|row| row.problem.is_none())?;
    let value = |row: &Row, metric| Some(row.value(metric)?.mean).filter(|value| *value > 0.0);
    let mut time = value(row, Metric::Elapsed)?;
    if points_of(summary, &group.workload).any(|group| group.work == Work::Scaled) {
        let first = points_of(summary, &group.workload).next()?.baseline()?;
        time *= value(first, Metric::Instructions)? / value(row, Metric::Instructions)?;
    }
    Some((value(row, Metric::Memory)?, time))
}

/// The geometric means of the workloads' costs at the point of `mean`, against those of their first baselines.
fn mean_cost(summary: &Summary, mean: &Group, variant: &str) -> Option<(f64, f64)> {
    let is_averaged =
        |group: &&Group| group.point == mean.point && !summary.left_out(Metric::Elapsed).contains(&group.workload);
    let ratios = summary.groups.iter().filter(is_averaged).map(|group| {
        let (memory, time) = cost(summary, group, variant)?;
        let (base_memory, base_time) = cost(summary, points_of(summary, &group.workload).next()?, &summary.baseline)?;
        Some((memory / base_memory, time / base_time))
    });
    let (memory, time): (Vec<_>, Vec<_>) = ratios.collect::<Option<_>>()?;
    Some((geometric_mean(&memory)?, geometric_mean(&time)?))
}

/// Whether a variant keeps dangling pointers from new objects. A strategy that is not built in is taken to.
fn is_safe(summary: &Summary, registry: &Registry, point: &[(String, String)], variant: &str) -> bool {
    let row = summary.groups.iter().find(|group| group.point == point).and_then(|group| group.row(variant));
    let strategy = row.and_then(|row| registry.configure(&row.runs.first()?.settings).ok());
    let protects = |promise: &Invariant| matches!(promise, Invariant::NoStaleAtReuse | Invariant::NoUseAfterFree);
    strategy.is_none_or(|strategy| strategy.profile().promises.iter().any(protects))
}

/// The points that no other is at or below in both coordinates, by rising first coordinate.
fn unbeaten(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    points.dedup_by(|later, best| later.1 >= best.1);
    points
}

/// An axis for `values` that need not reach zero, with its unit.
fn axis(metric: Metric, values: &[f64], is_mean: bool, pixels: Range<f64>) -> (Unit, Scale) {
    let values = || values.iter().copied();
    let unit = if is_mean { Unit::of_ratios(values()) } else { Unit::of_values(metric, values()) };
    let (low, high) = extent(values().map(|value| unit.convert(value))).unwrap_or_default();
    if unit != Unit::Percent && high >= WIDE_SPAN * low {
        return (unit, Scale::logarithmic([low, high], pixels));
    }
    let padding = (high - low) * PADDING;
    let start = if low < 0.0 { low - padding } else { (low - padding).max(0.0) };
    (unit, Scale::close([start, high + padding], 7, pixels))
}

/// `slices` are all those of one workload, or of the means.
pub(super) fn draw<'a>(painter: &Painter<'_>, slices: &[&Slice<'a>]) -> Option<String> {
    let summary = painter.summary;
    let first = slices[0].groups[0];
    let registry = Registry::default();
    let dot = |group: &'a Group, variant: &str| {
        let (memory, time) = if first.is_mean() { mean_cost } else { cost }(summary, group, variant)?;
        let is_safe = is_safe(summary, &registry, &group.point, variant);
        Some(Dot { group, row: group.row(variant)?, memory, time, is_safe })
    };
    let mut paths: Vec<Vec<_>> = Vec::new();
    for row in &first.rows {
        let path = |slice: &&Slice<'a>| slice.groups.iter().filter_map(|group| dot(group, &row.variant)).collect();
        paths.extend(slices.iter().map(path));
    }
    let dots: Vec<_> = paths.iter().flatten().collect();
    if dots.is_empty() {
        return None;
    }

    let mut canvas = Canvas::new("Elapsed time against peak memory", &subject(painter, &dots));
    canvas.legend(painter.legend(first.rows.iter()));
    let top = canvas.top();
    let bottom = top + HEIGHT;
    let (memories, times): (Vec<_>, Vec<_>) = dots.iter().map(|dot| (dot.memory, dot.time)).unzip();
    let (time_unit, y) = axis(Metric::Elapsed, &times, first.is_mean(), bottom..top);
    let across = beside(&time_unit.ticks(&y));
    let (memory_unit, x) = axis(Metric::Memory, &memories, first.is_mean(), across.clone());
    canvas.x_axis(&memory_unit.ticks(&x), top..bottom + MARGIN / 2.0);
    canvas.y_axis(&time_unit.ticks(&y), across.clone());
    canvas.text((across.start.midpoint(across.end), bottom + AXIS + LINE), Anchor::Middle, INK, "peak memory");

    let place = |(memory, time): Point| (x.position(memory_unit.convert(memory)), y.position(time_unit.convert(time)));
    let at = |dot: &Dot<'_>| place((dot.memory, dot.time));
    for path in paths.iter().filter(|path| path.len() > 1) {
        canvas.thin_curve(&path.iter().map(at).collect::<Vec<_>>(), painter.colour(path[0].row));
    }
    let frontier = unbeaten(dots.iter().filter(|dot| dot.is_safe).map(|dot| (dot.memory, dot.time)).collect());
    canvas.dashed_curve(&staircase(frontier.iter().copied().map(place), top, across.end));
    let is_best = |dot: &Dot<'_>| dot.is_safe && frontier.contains(&(dot.memory, dot.time));
    for dot in &dots {
        let colour = painter.colour(dot.row);
        let figures = format!("{}, {}", time_unit.figure(dot.time), memory_unit.figure(dot.memory));
        let verdict = if is_best(dot) { ", on the frontier" } else { "" };
        let tooltip = format!("{}, {}: {figures}{verdict}", dot.group.title(), dot.row.variant);
        canvas.dot(at(dot), colour, if dot.is_safe { colour } else { PAPER }, &tooltip);
    }
    let area = (across.start..WIDTH - MARGIN, top - MARGIN..bottom);
    for dot in worth_a_label(&dots, at, is_best) {
        let values: Vec<_> = dot.group.point.iter().map(|(_, value)| value.as_str()).collect();
        canvas.label_dot(at(dot), &area, painter.colour(dot.row), &values.join(", "));
    }
    Some(canvas.finish(bottom + AXIS + 2.0 * LINE))
}

/// The edge of all that is above and to the right of `points`, from the `top` of the chart to its `right` side.
fn staircase(points: impl Iterator<Item = Point>, top: f64, right: f64) -> Vec<Point> {
    let mut corners: Vec<Point> = Vec::new();
    for (x, y) in points {
        corners.extend([(x, corners.last().map_or(top, |corner| corner.1)), (x, y)]);
    }
    corners.extend(corners.last().map(|corner| (right, corner.1)));
    corners
}

/// The safe dots, with those on the frontier first. A label could not tell apart dots that coincide.
fn worth_a_label<'a>(
    dots: &[&'a Dot<'a>],
    at: impl Fn(&Dot<'_>) -> Point,
    is_best: impl Fn(&Dot<'_>) -> bool,
) -> Vec<&'a Dot<'a>> {
    let is_apart = |dot: &Dot<'_>| {
        let (x, y) = at(dot);
        let covers = |other: &Dot<'_>| (at(other).0 - x).hypot(at(other).1 - y) < 1.0;
        dots.iter().all(|other| other.group.point == dot.group.point || !covers(other))
    };
    let mut chosen: Vec<_> = dots.iter().copied().filter(|dot| dot.is_safe && is_apart(dot)).collect();
    chosen.sort_by_key(|dot| !is_best(dot));
    chosen
}

fn subject(painter: &Painter<'_>, dots: &[&Dot<'_>]) -> String {
    let groups: Vec<_> = dots.iter().map(|dot| dot.group).collect();
    let first = groups[0];
    let mut parts = vec![first.workload.clone()];
    parts.extend(painter.caveat(&groups, Reading { metric: Metric::Elapsed, is_absolute: false }));
    if first.is_mean() {
        let point = &painter.summary.groups[0].point;
        let settings: Vec<_> = point.iter().map(|(key, value)| format!("{key}={value}")).collect();
        parts.push(format!("against {} at {}", painter.summary.baseline, settings.join(", ")));
    }
    let keys: Vec<_> = first.point.iter().map(|(key, _)| key.as_str()).collect();
    parts.push(format!("labelled by {}", keys.join(", ")));
    parts.push("dashes mark the frontier".into());
    if dots.iter().any(|dot| !dot.is_safe) {
        parts.push("hollow dots are not safe".into());
    }
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::unbeaten;

    #[test]
    fn the_frontier_is_what_nothing_beats_in_both() {
        let points =
            vec![(4.0, 1.0), (1.0, 9.0), (1.0, 5.0), (2.0, 6.0), (3.0, 5.5), (3.0, 2.0), (5.0, 1.0), (3.0, 2.0)];
        assert_eq!(unbeaten(points), [(1.0, 5.0), (3.0, 2.0), (4.0, 1.0)]);
    }
}
