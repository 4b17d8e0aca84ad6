//! The few SVG shapes that the charts are made of.

use std::ops::Range;

use super::text::{shorten, width, wrap};
use crate::units::markup;

pub(super) const WIDTH: f64 = 580.0;
/// The space that is kept clear at each side, and between neighbouring labels.
pub(super) const MARGIN: f64 = 8.0;
/// The height of a line of text.
pub(super) const LINE: f64 = 16.0;
/// The height that the labels of a horizontal axis take.
pub(super) const AXIS: f64 = 30.0;
pub(super) const INK: &str = "#1f2328";
pub(super) const FAINT: &str = "#59636e";
pub(super) const PAPER: &str = "#fff";
const GRID: &str = "#e1e4e8";
pub(super) const DOT_RADIUS: f64 = 3.5;
/// From the middle of a line of text down to its baseline.
const BASELINE_DROP: f64 = 4.0;
const SWATCH: f64 = 10.0;

pub(super) type Point = (f64, f64);

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// The room that a label, a dot or a dashed line takes.
struct Footprint {
    x: Range<f64>,
    y: Range<f64>,
}

impl Footprint {
    fn of_text((x, y): Point, anchor: Anchor, text: &str) -> Self {
        let length = width(text);
        let start = x - length * [0.0, 0.5, 1.0][anchor as usize];
        Self { x: start..start + length, y: y - LINE / 2.0..y + LINE / 2.0 }
    }

    fn meets(&self, other: &Self) -> bool {
        let overlap = |a: &Range<f64>, b: &Range<f64>| a.start < b.end && b.start < a.end;
        overlap(&self.x, &other.x) && overlap(&self.y, &other.y)
    }
}

/// A chart being drawn from the top down.
pub(super) struct Canvas {
    description: String,
    body: String,
    top: f64,
    taken: Vec<Footprint>,
}

impl Canvas {
    /// `title` is ours and short. `subject` may hold a user's names, and takes as many lines as it needs.
    pub fn new(title: &str, subject: &str) -> Self {
        let body =
            format!("<text x=\"{MARGIN}\" y=\"16\" font-size=\"14\" font-weight=\"600\">{}</text>\n", markup(title));
        let description = markup(&format!("{title}: {subject}"));
        let mut canvas = Self { description, body, top: LINE + MARGIN, taken: Vec::new() };
        for line in wrap(subject, WIDTH - 2.0 * MARGIN) {
            canvas.text((MARGIN, canvas.top + LINE / 2.0), Anchor::Start, FAINT, &line);
            canvas.top += LINE;
        }
        canvas
    }

    /// Where the space below the title and the legend begins.
    pub fn top(&self) -> f64 {
        self.top + LINE
    }

    /// Text whose middle is at height `y`.
    pub fn text(&mut self, (x, y): Point, anchor: Anchor, colour: &str, text: &str) {
        self.taken.push(Footprint::of_text((x, y), anchor, text));
        let anchor = ["start", "middle", "end"][anchor as usize];
        let (y, text) = (y + BASELINE_DROP, markup(text));
        self.body +=
            &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" fill=\"{colour}\">{text}</text>\n");
    }

    /// Labels a dot, on the first of its sides where that touches no label, dot or dash, if there is one.
    pub fn label_dot(&mut self, (x, y): Point, area: &(Range<f64>, Range<f64>), colour: &str, text: &str) {
        let (aside, above) = (2.0 * DOT_RADIUS, DOT_RADIUS + LINE / 2.0 + 1.0);
        let places = [
            ((x - aside, y), Anchor::End),
            ((x, y + above), Anchor::Middle),
            ((x - DOT_RADIUS, y + above), Anchor::End),
            ((x + DOT_RADIUS, y - above), Anchor::Start),
            ((x + aside, y), Anchor::Start),
        ];
        let is_free = |(at, anchor): &(Point, Anchor)| {
            let Footprint { x, y } = Footprint::of_text(*at, *anchor, text);
            let is_inside =
                area.0.start <= x.start && x.end <= area.0.end && area.1.start <= y.start && y.end <= area.1.end;
            let padded = Footprint { x: x.start - 2.0..x.end + 2.0, y };
            is_inside && !self.taken.iter().any(|taken| taken.meets(&padded))
        };
        if let Some((at, anchor)) = places.into_iter().find(is_free) {
            // A halo hides the thin lines that pass behind it.
            self.body += &format!("<g stroke=\"{PAPER}\" stroke-width=\"3\" paint-order=\"stroke\">");
            self.text(at, anchor, colour, text);
            self.body += "</g>\n";
        }
    }

    pub fn line(&mut self, (x1, y1): Point, (x2, y2): Point, colour: &str) {
        self.body += &format!("<path d=\"M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}\" stroke=\"{colour}\"/>\n");
    }

    /// A rectangle between two x positions in either order, at least a pixel wide.
    pub fn bar(&mut self, (from, to): (f64, f64), y: Range<f64>, colour: &str, tooltip: &str) {
        let (x, width, height) = (from.min(to), (to - from).abs().max(1.0), y.end - y.start);
        self.body += &format!(
            "<rect x=\"{x:.1}\" y=\"{:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" fill=\"{colour}\"><title>{}</title></rect>\n",
            y.start,
            markup(tooltip)
        );
    }

    pub fn dot(&mut self, (x, y): Point, colour: &str, fill: &str, tooltip: &str) {
        self.taken.push(Footprint { x: x - DOT_RADIUS..x + DOT_RADIUS, y: y - DOT_RADIUS..y + DOT_RADIUS });
        self.body += &format!(
            "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{DOT_RADIUS}\" fill=\"{fill}\" stroke=\"{colour}\" stroke-width=\"1.5\"><title>{}</title></circle>\n",
            markup(tooltip)
        );
    }

    pub fn curve(&mut self, points: &[Point], colour: &str) {
        self.polyline(points, colour, "stroke-width=\"2\"");
    }

    pub fn thin_curve(&mut self, points: &[Point], colour: &str) {
        self.polyline(points, colour, "stroke-opacity=\"0.6\"");
    }

    pub fn dashed_curve(&mut self, points: &[Point]) {
        let span = |a: f64, b: f64| a.min(b)..a.max(b);
        let piece = |ends: &[Point]| Footprint { x: span(ends[0].0, ends[1].0), y: span(ends[0].1, ends[1].1) };
        self.taken.extend(points.windows(2).map(piece));
        self.polyline(points, INK, "stroke-width=\"1.5\" stroke-dasharray=\"4 3\"");
    }

    fn polyline(&mut self, points: &[Point], colour: &str, style: &str) {
        self.body +=
            &format!("<polyline points=\"{}\" fill=\"none\" stroke=\"{colour}\" {style}/>\n", coordinates(points));
    }

    pub fn area(&mut self, points: &[Point], colour: &str, opacity: f64) {
        self.body +=
            &format!("<polygon points=\"{}\" fill=\"{colour}\" fill-opacity=\"{opacity}\"/>\n", coordinates(points));
    }

    /// Vertical grid lines over `y`, from the left. Each is labelled below, unless that would touch the label before.
    pub fn x_axis(&mut self, ticks: &[(f64, String)], y: Range<f64>) {
        let mut free_from = f64::MIN;
        for (x, label) in ticks {
            self.line((*x, y.start), (*x, y.end), GRID);
            let half = width(label) / 2.0;
            let middle = x.min(WIDTH - half).max(half);
            if middle - half >= free_from {
                self.text((middle, y.end + AXIS / 2.0), Anchor::Middle, FAINT, label);
                free_from = middle + half + MARGIN;
            }
        }
    }

    /// Horizontal grid lines over `x`, from the bottom. Each is labelled on its left, with the same proviso.
    pub fn y_axis(&mut self, ticks: &[(f64, String)], x: Range<f64>) {
        let mut free_from = f64::MAX;
        for (y, label) in ticks {
            self.line((x.start, *y), (x.end, *y), GRID);
            if *y <= free_from {
                self.text((x.start - MARGIN, *y), Anchor::End, FAINT, label);
                free_from = y - LINE;
            }
        }
    }

    /// Names colours, in as many lines as it takes.
    pub fn legend<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let step = LINE + 2.0;
        let (mut x, mut y) = (MARGIN, self.top + step / 2.0 + 2.0);
        for (name, colour) in entries {
            let indent = SWATCH + MARGIN / 2.0;
            let shown = shorten(name, WIDTH - 2.0 * MARGIN - indent);
            if x + indent + width(&shown) > WIDTH - MARGIN {
                (x, y) = (MARGIN, y + step);
            }
            self.bar((x, x + SWATCH), y - SWATCH / 2.0..y + SWATCH / 2.0, colour, name);
            self.text((x + indent, y), Anchor::Start, INK, &shown);
            x += indent + width(&shown) + MARGIN;
        }
        self.top = y + step / 2.0;
    }

    pub fn finish(self, height: f64) -> String {
        let Self { description, body, .. } = self;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height:.0}\" viewBox=\"0 0 {WIDTH} {height:.0}\" \
             role=\"img\" aria-label=\"{description}\" font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"{INK}\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"{PAPER}\"/>\n{body}</svg>\n"
        )
    }
}

/// The room across a chart whose vertical axis has these ticks.
pub(super) fn beside(ticks: &[(f64, String)]) -> Range<f64> {
    2.0 * MARGIN + super::text::widest(ticks.iter().map(|(_, label)| label))..WIDTH - 5.0 * MARGIN
}

fn coordinates(points: &[Point]) -> String {
    let mut pairs: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    pairs.dedup();
    pairs.join(" ")
}
