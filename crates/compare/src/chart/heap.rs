//! The heap and the quarantine over time, with a panel for each variant.

use capsweep::report::HeapSample;

use super::Painter;
use super::canvas::{AXIS, Anchor, Canvas, INK, LINE, MARGIN, beside};
use super::text::shorten;
use super::unit::Unit;
use crate::Group;

const PANEL: f64 = 72.0;
const HEADING: f64 = 28.0;
/// How far the mark of an epoch reaches to each side of a panel's floor.
const MARK: f64 = 4.0;
/// The height and the opacity of each area, from the back.
const LAYERS: [(Height, f64); 2] = [(with_quarantine, 0.35), (|sample| sample.allocated, 1.0)];

type Height = fn(&HeapSample) -> u64;

fn with_quarantine(sample: &HeapSample) -> u64 {
    sample.allocated.saturating_add(sample.quarantined)
}

pub(super) fn draw(painter: &Painter<'_>, group: &Group) -> Option<String> {
    let first_runs = group.rows.iter().filter_map(|row| Some((row, row.runs.first()?)));
    let panels: Vec<_> = first_runs.filter_map(|(row, run)| Some((row, run, run.heap_samples.as_ref()?))).collect();
    let peak = panels.iter().flat_map(|(.., samples)| *samples).map(with_quarantine).max().filter(|peak| *peak > 0)?;
    let length = panels.iter().map(|(_, run, _)| run.seconds(run.elapsed)).fold(0.0, f64::max);
    let size_unit = Unit::of_sizes([peak as f64]);
    let time_unit = Unit::of_times([length]);
    let scale_above = |floor: f64| size_unit.scale([peak as f64], 4, floor..floor - PANEL);

    let mut canvas = Canvas::new("Heap over time, with quarantine in the lighter shade", &group.title());
    let top = canvas.top() - LINE;
    let bottom = top + (HEADING + PANEL) * panels.len() as f64;
    let across = beside(&size_unit.ticks(&scale_above(bottom)));
    let x = time_unit.scale([length], 7, across.clone());
    canvas.x_axis(&time_unit.ticks(&x), top + HEADING..bottom + MARK);

    for (index, (row, run, samples)) in panels.iter().enumerate() {
        let floor = top + (HEADING + PANEL) * (index + 1) as f64;
        let y = scale_above(floor);
        canvas.y_axis(&size_unit.ticks(&y), across.clone());
        let name = shorten(&row.variant, across.end - across.start);
        canvas.text((across.start + MARGIN / 2.0, floor - PANEL - LINE / 2.0), Anchor::Start, INK, &name);
        let at = |ticks| x.position(time_unit.convert(run.seconds(ticks)));
        for (bytes, opacity) in LAYERS {
            let height = |sample| y.position(size_unit.convert(bytes(sample) as f64));
            let mut outline = vec![(at(samples.last().map_or(0, |last| last.time)), floor), (at(0), floor)];
            outline.extend(samples.iter().map(|sample| (at(sample.time), height(sample))));
            canvas.area(&outline, painter.colour(row), opacity);
        }
        let mut marks: Vec<_> = run.epochs.iter().map(|epoch| at(epoch.start).round()).collect();
        marks.dedup();
        for mark in marks {
            canvas.line((mark, floor - MARK), (mark, floor + MARK), INK);
        }
    }
    Some(canvas.finish(bottom + MARK + AXIS))
}
