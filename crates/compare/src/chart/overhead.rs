//! Bars of one metric, for every workload and variant.

use super::Painter;
use super::canvas::{AXIS, Anchor, Canvas, FAINT, INK, LINE, MARGIN, WIDTH};
use super::text::{shorten, widest};
use super::unit::{Reading, interval};
use crate::Group;

const BAR: f64 = 12.0;
const GAP: f64 = 10.0;
const LONGEST_LABEL: f64 = 190.0;
const LONGEST_REMARK: f64 = 200.0;

/// The workload, each setting of the point, and what sets the figures apart.
fn label(painter: &Painter<'_>, group: &Group, reading: Reading) -> Vec<String> {
    let settings = group.point.iter().map(|(key, value)| format!("{key}={value}"));
    let lines = std::iter::once(group.workload.clone()).chain(settings).chain(painter.caveat(&[group], reading));
    lines.map(|line| shorten(&line, LONGEST_LABEL)).collect()
}

/// Draws the groups that are read in this way. A chart has one unit, so ratios and figures never share one.
pub(super) fn draw(painter: &Painter<'_>, reading: Reading) -> Option<String> {
    let is_shown = |group: &&Group| {
        group.is_absolute(reading.metric) == reading.is_absolute && !painter.is_empty_mean(group, reading.metric)
    };
    let groups: Vec<_> = painter.summary.all_groups().filter(is_shown).collect();
    let (unit, values) = reading.range(&groups)?;

    let mut canvas = Canvas::new(&reading.title(unit), &painter.reference(reading));
    canvas.legend(painter.legend(reading.rows(groups[0])));
    let labels: Vec<_> = groups.iter().map(|group| label(painter, group, reading)).collect();
    let left = 2.0 * MARGIN + widest(labels.iter().flatten());
    let right = WIDTH - MARGIN - widest(values.iter().map(|value| unit.figure(*value)));
    let scale = unit.scale(values, 5, left..right);
    let at = |value| scale.position(unit.convert(value));
    let height =
        |(group, lines): (&&Group, &Vec<String>)| LINE * reading.rows(group).count().max(lines.len()) as f64 + GAP;
    let heights: Vec<_> = groups.iter().zip(&labels).map(height).collect();
    let top = canvas.top() - MARGIN;
    let bottom = top + heights.iter().sum::<f64>();
    canvas.x_axis(&unit.ticks(&scale), top..bottom);

    let origin = at(unit.origin());
    let mut y = top;
    for ((group, lines), height) in groups.iter().zip(&labels).zip(heights) {
        let centred = |count: usize, index: usize| y + height / 2.0 + LINE * (index as f64 - (count - 1) as f64 / 2.0);
        for (index, line) in lines.iter().enumerate() {
            let colour = if index == 0 { INK } else { FAINT };
            canvas.text((scale.start() - MARGIN, centred(lines.len(), index)), Anchor::End, colour, line);
        }
        for (index, row) in reading.rows(group).enumerate() {
            let middle = centred(reading.rows(group).count(), index);
            let Some(estimate) = reading.of(row) else {
                let remark = shorten(&format!("{}: no result", row.variant), LONGEST_REMARK);
                canvas.text((WIDTH - MARGIN, middle), Anchor::End, FAINT, &remark);
                continue;
            };
            let [low, mean, high] = interval(estimate).map(at);
            let text = unit.figure(estimate.mean);
            let tooltip = format!("{}, {}: {text}", group.title(), row.variant);
            canvas.bar((origin, mean), middle - BAR / 2.0..middle + BAR / 2.0, painter.colour(row), &tooltip);
            if estimate.margin.is_some() {
                canvas.line((low, middle), (high, middle), INK);
            }
            canvas.text((high.max(origin) + MARGIN / 2.0, middle), Anchor::Start, FAINT, &text);
        }
        y += height;
    }
    canvas.line((origin, top), (origin, bottom), INK);
    Some(canvas.finish(bottom + AXIS))
}
