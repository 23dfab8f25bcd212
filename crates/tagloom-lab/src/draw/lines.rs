//! Line charts with bands. Lines differ in marker and dashes as well as in colour, so that they survive grey print.

use maud::{Markup, html};

use super::svg::{COLOURS, INK, label, round_tenth, svg, text_width};

/// The size of a panel's plot, and the margins on its left, top, right and bottom.
const PLOT: [f64; 2] = [232.0, 190.0];
const MARGINS: [f64; 4] = [52.0, 28.0, 16.0, 44.0];
const PANELS_PER_ROW: usize = 3;
const DASHES: [&str; 5] = ["none", "6 3", "2 2", "8 3 2 3", "4 4"];
/// Outlines about the origin: a circle, a square, a triangle, a diamond, a triangle on its tip, a cross and a star.
const MARKERS: [&str; 7] = [
    "M-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
    "M-2.9-2.9h5.8v5.8h-5.8z",
    "M0-4L3.9 3h-7.8z",
    "M0-4.2L3.6 0L0 4.2L-3.6 0z",
    "M0 4L3.9-3h-7.8z",
    "M-1.2-4h2.4v2.8H4v2.4H1.2V4h-2.4V1.2H-4v-2.4h2.8z",
    "M0-4.6L1.2-1.5L4.4-1.4L1.9.6L2.7 3.8L0 2L-2.7 3.8L-1.9.6L-4.4-1.4L-1.2-1.5z",
];

#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub(crate) x: f64,
    pub(crate) y: f64,
    /// How far the band reaches above and below.
    pub(crate) spread: f64,
}

pub(crate) struct Axis {
    title: &'static str,
    ends: [f64; 2],
    ticks: Vec<f64>,
    scale: Scale,
}

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Linear,
    Logarithmic,
    /// The ticks are evenly spaced, and nothing lies between them.
    Categorical,
}

impl Axis {
    /// An axis that covers `values` and ends at round numbers, in about six steps of 1, 2 or 5 times a power of ten.
    pub(crate) fn linear(title: &'static str, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if high - low < 1.0 { ((high - 1.0).max(0.0), high.max(1.0)) } else { (low, high) };
        let unit = 10_f64.powf(((high - low) / 6.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|factor| factor * unit).into_iter().find(|step| 6.0 * step >= high - low);
        let step = step.unwrap_or(10.0 * unit);
        let [first, last] = [(low / step).floor(), (high / step).ceil()];
        let ticks = (first as i64..=last as i64).map(|number| round_tenth(number as f64 * step)).collect();
        Self { title, ends: [first * step, last * step], ticks, scale: Scale::Linear }
    }

    /// An axis with a tick at each of the rising `values` that has room for its number.
    pub(crate) fn logarithmic(title: &'static str, values: &[f64]) -> Self {
        let [low, high] = [values.first(), values.last()].map(|value| value.copied().unwrap_or(1.0));
        let margin = (high / low).powf(0.07).max(1.02);
        let mut axis =
            Self { title, ends: [low / margin, high * margin], ticks: Vec::new(), scale: Scale::Logarithmic };
        for &value in values.iter().rev() {
            let is_clear = |&next: &f64| {
                PLOT[0] * (axis.position(next) - axis.position(value)) > text_width(&next.to_string()) + 2.0
            };
            if axis.ticks.last().is_none_or(is_clear) {
                axis.ticks.push(value);
            }
        }
        axis
    }

    /// An axis of just these `values`, evenly spaced. It suits values that include 0 and span several powers of ten.
    pub(crate) fn categorical(title: &'static str, values: Vec<f64>) -> Self {
        Self { title, ends: [0.0, 1.0], ticks: values, scale: Scale::Categorical }
    }

    /// How far along the axis `value` lies, from 0 to 1.
    fn position(&self, value: f64) -> f64 {
        if self.scale == Scale::Categorical {
            return (self.ticks.partition_point(|&tick| tick < value) as f64 + 0.5) / self.ticks.len() as f64;
        }
        let [low, high, value] = [self.ends[0], self.ends[1], value]
            .map(|value| if self.scale == Scale::Logarithmic { value.ln() } else { value });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

/// One plot with its axes.
pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    /// In the order of the figure's legend.
    pub(crate) lines: Vec<Vec<Point>>,
    /// Whether to draw the line from corner to corner, as a reliability diagram has it.
    pub(crate) has_diagonal: bool,
}

/// A grid of panels, with one legend below.
pub(crate) struct Figure {
    pub(crate) title: String,
    pub(crate) legend: Vec<String>,
    pub(crate) panels: Vec<Panel>,
}

/// `content` in the colour of the line with this number.
fn in_colour(line: usize, content: Markup) -> Markup {
    html! { g class={"series-" (line)} color=(COLOURS[line % COLOURS.len()]) fill="currentColor" { (content) } }
}

fn points_attribute(points: impl Iterator<Item = [f64; 2]>) -> String {
    points.map(|[x, y]| format!("{},{}", round_tenth(x), round_tenth(y))).collect::<Vec<_>>().join(" ")
}

/// Draws the line of this number through `points`, with its marker at each of those `marked`.
fn stroke(line: usize, points: &[[f64; 2]], marked: &[[f64; 2]]) -> Markup {
    let content = html! {
        polyline points=(points_attribute(points.iter().copied())) fill="none" stroke="currentColor" stroke-width="1.5"
            stroke-dasharray=(DASHES[line % DASHES.len()]) {}
        @for [x, y] in marked {
            path d=(MARKERS[line % MARKERS.len()]) transform={"translate(" (round_tenth(*x)) " " (round_tenth(*y)) ")"} {}
        }
    };
    in_colour(line, content)
}

impl Panel {
    fn draw(&self) -> Markup {
        let [width, height] = PLOT;
        let x = |value| round_tenth(width * self.x.position(value));
        let y = |value| round_tenth(height * (1.0 - self.y.position(value)));
        // A `side` of 1 gives the top of the band, -1 its bottom, and 0 the point itself.
        let edge = |point: &Point, side: f64| [x(point.x), y(point.y + side * point.spread)];
        html! {
            text x=(width / 2.0) y="-10" text-anchor="middle" font-size="13" { (label(&self.title, 30)) }
            @for &tick in &self.y.ticks {
                line.grid x2=(width) y1=(y(tick)) y2=(y(tick)) stroke="#e4e4e4" {}
                text x="-6" y=(y(tick) + 4.0) text-anchor="end" font-size="11" { (tick) }
            }
            @for &tick in &self.x.ticks {
                line.axis x1=(x(tick)) x2=(x(tick)) y1=(height) y2=(height + 4.0) stroke=(INK) {}
                text x=(x(tick)) y=(height + 17.0) text-anchor="middle" font-size="11" { (tick) }
            }
            text x=(width / 2.0) y=(height + 35.0) text-anchor="middle" { (self.x.title) }
            text transform={"translate(-37 " (height / 2.0) ") rotate(-90)"} text-anchor="middle" { (self.y.title) }
            @if self.has_diagonal {
                line y1=(height) x2=(width) stroke="#888888" stroke-dasharray="3 3" {}
            }
            @for (line, points) in self.lines.iter().enumerate() {
                @let upper = points.iter().map(|point| edge(point, 1.0));
                @let outline = upper.chain(points.iter().rev().map(|point| edge(point, -1.0)));
                // A lone point's band has no area, so it is drawn as a bar.
                (in_colour(line, html! {
                    polygon points=(points_attribute(outline)) fill-opacity="0.14"
                        stroke=[(points.len() == 1).then_some("currentColor")] {}
                }))
            }
            path.axis d={"M0 0V" (height) "H" (width)} fill="none" stroke=(INK) {}
            @for (line, points) in self.lines.iter().enumerate() {
                @let points: Vec<[f64; 2]> = points.iter().map(|point| edge(point, 0.0)).collect();
                (stroke(line, &points, &points))
            }
        }
    }
}

impl Figure {
    pub(crate) fn to_svg(&self) -> Markup {
        let [left, top, right, bottom] = MARGINS;
        let cell_width = left + PLOT[0] + right;
        let cell_height = top + PLOT[1] + bottom;
        let columns = if self.panels.len() == 4 { 2 } else { PANELS_PER_ROW };
        let width = cell_width * self.panels.len().clamp(1, columns) as f64;
        let panels_height = cell_height * self.panels.len().div_ceil(columns) as f64;
        let (legend, last_row) = self.draw_legend(panels_height + 12.0, width);
        let content = html! {
            @for (index, panel) in self.panels.iter().enumerate() {
                @let x = left + cell_width * (index % columns) as f64;
                @let y = top + cell_height * (index / columns) as f64;
                g transform={"translate(" (x) " " (y) ")"} { (panel.draw()) }
            }
            (legend)
        };
        svg(&self.title, [width, last_row + 14.0], content)
    }

    /// Draws the legend from `y` down, in rows that wrap at `width`. Also returns the `y` of the last row.
    fn draw_legend(&self, mut y: f64, width: f64) -> (Markup, f64) {
        let left = MARGINS[0];
        let mut x = left;
        let mut entries = Vec::new();
        for (line, name) in self.legend.iter().map(|name| label(name, 28)).enumerate() {
            let needed = 46.0 + text_width(&name);
            if x > left && x + needed > width {
                x = left;
                y += 18.0;
            }
            entries.push(html! {
                (stroke(line, &[[x, y], [x + 30.0, y]], &[[x + 15.0, y]]))
                text x=(round_tenth(x + 35.0)) y=(y + 4.0) { (name) }
            });
            x += needed;
        }
        (html! { @for entry in entries { (entry) } }, y)
    }
}
