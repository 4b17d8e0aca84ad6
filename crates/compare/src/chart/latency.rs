//! The cumulative distribution of request latency, stretched so that the tail shows.

use super::Painter;
use super::canvas::{AXIS, Canvas, beside};
use super::scale::Scale;
use super::unit::Unit;
use crate::{Group, Row, geometric_mean};

const HEIGHT: f64 = 240.0;

/// Each latency in seconds, with how many requests took longer, and the number of all requests. Seeds are pooled.
fn tail(row: &Row) -> Option<(Vec<(f64, f64)>, f64)> {
    let mut buckets = Vec::new();
    for run in &row.runs {
        let histogram = &run.requests.as_ref()?.histogram;
        buckets.extend(histogram.iter().map(|(ticks, count)| (run.seconds(*ticks), *count as f64)));
    }
    buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = buckets.iter().map(|(_, count)| count).sum();
    let mut slower = total;
    for (_, count) in &mut buckets {
        slower -= *count;
        *count = slower;
    }
    (total > 0.0).then_some((buckets, total))
}

pub(super) fn draw(painter: &Painter<'_>, group: &Group) -> Option<String> {
    let curves: Vec<_> = group.rows.iter().filter_map(|row| Some((row, tail(row)?))).collect();
    // The axis counts nines, and goes as far as there were requests to tell.
    let nines = curves.iter().map(|(_, (_, total))| total.log10().floor().clamp(1.0, 6.0)).reduce(f64::max)?;

    let mut canvas = Canvas::new("Request latency", &group.title());
    canvas.legend(painter.legend(curves.iter().map(|(row, _)| *row)));
    let top = canvas.top();
    let bottom = top + HEIGHT;
    let y = |slower_share: f64| bottom - HEIGHT * (-slower_share.log10() / nines).min(1.0);
    let shares = [1.0, 0.5].into_iter().chain((1..=nines as i32).map(|nines| 10f64.powi(-nines)));
    let ticks: Vec<_> = shares.map(|share| (y(share), Unit::Percent.tick((1.0 - share) * 100.0))).collect();
    let latencies = || curves.iter().flat_map(|(_, (points, _))| points).map(|point| point.0);
    let unit = Unit::of_times(geometric_mean(&latencies().filter(|seconds| *seconds > 0.0).collect::<Vec<_>>()));
    let scale = Scale::logarithmic(latencies().map(|seconds| unit.convert(seconds)), beside(&ticks));
    canvas.x_axis(&unit.ticks(&scale), top..bottom);
    canvas.y_axis(&ticks, beside(&ticks));
    for (row, (points, total)) in &curves {
        let mut steps = Vec::new();
        let mut height = bottom;
        for (seconds, slower) in points {
            let x = scale.position(unit.convert(*seconds));
            let next = y(slower / total);
            steps.extend([(x, height), (x, next)]);
            height = next;
        }
        canvas.curve(&steps, painter.colour(row));
    }
    Some(canvas.finish(bottom + AXIS))
}
