//! Line charts with bands. Lines differ in marker and dashes as well as in colour, so that they survive grey print.

use maud::{Markup, html};

use super::{COLOURS, INK, at, label, svg, text_width};

/// The size of a panel's plot, and the margins on its left, top, right and bottom.
const PLOT: [f64; 2] = [232.0, 190.0];
const MARGINS: [f64; 4] = [52.0, 28.0, 16.0, 44.0];
const PANELS_ACROSS: usize = 3;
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
    Listed,
}

impl Axis {
    /// From round number to round number.
    pub(crate) fn around(title: &'static str, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if high - low < 1.0 { ((high - 1.0).max(0.0), high.max(1.0)) } else { (low, high) };
        let unit = 10_f64.powf(((high - low) / 6.0).log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|factor| factor * unit).into_iter().find(|step| 6.0 * step >= high - low);
        let step = step.unwrap_or(10.0 * unit);
        let [first, last] = [(low / step).floor(), (high / step).ceil()];
        let ticks = (first as i64..=last as i64).map(|number| at(number as f64 * step)).collect();
        Self { title, ends: [first * step, last * step], ticks, scale: Scale::Linear }
    }

    /// With a tick at each of the rising `values` that has room for its number.
    pub(crate) fn logarithmic(title: &'static str, values: &[f64]) -> Self {
        let [low, high] = [values.first(), values.last()].map(|value| value.copied().unwrap_or(1.0));
        let room = (high / low).powf(0.07).max(1.02);
        let mut axis =
            Self { title, ends: [low / room, high * room], ticks: Vec::new(), scale: Scale::Logarithmic };
        for &value in values.iter().rev() {
            let is_clear = |&next: &f64| {
                PLOT[0] * (axis.share(next) - axis.share(value)) > text_width(&next.to_string()) + 2.0
            };
            if axis.ticks.last().is_none_or(is_clear) {
                axis.ticks.push(value);
            }
        }
        axis
    }

    /// For just these `values`, which may range from 0 over several powers of ten.
    pub(crate) fn listed(title: &'static str, values: Vec<f64>) -> Self {
        Self { title, ends: [0.0, 1.0], ticks: values, scale: Scale::Listed }
    }

    /// How far along it `value` lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        if self.scale == Scale::Listed {
            return (self.ticks.partition_point(|&tick| tick < value) as f64 + 0.5) / self.ticks.len() as f64;
        }
        let [low, high, value] = [self.ends[0], self.ends[1], value]
            .map(|own| if self.scale == Scale::Logarithmic { own.ln() } else { own });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    /// In the order of the figure's legend.
    pub(crate) lines: Vec<Vec<Point>>,
    pub(crate) has_diagonal: bool,
}

pub(crate) struct Figure {
    pub(crate) title: String,
    pub(crate) legend: Vec<String>,
    pub(crate) panels: Vec<Panel>,
}

fn colour(line: usize) -> &'static str {
    COLOURS[line % COLOURS.len()]
}

fn listed(points: impl Iterator<Item = [f64; 2]>) -> String {
    points.map(|[x, y]| format!("{},{}", at(x), at(y))).collect::<Vec<_>>().join(" ")
}

fn stroke(line: usize, points: &[[f64; 2]], marked: &[[f64; 2]]) -> Markup {
    html! {
        polyline points=(listed(points.iter().copied())) fill="none" stroke=(colour(line)) stroke-width="1.5"
            stroke-dasharray=(DASHES[line % DASHES.len()]) {}
        @for [x, y] in marked {
            path d=(MARKERS[line % MARKERS.len()]) transform={"translate(" (at(*x)) " " (at(*y)) ")"} fill=(colour(line)) {}
        }
    }
}

impl Panel {
    fn draw(&self) -> Markup {
        let [width, height] = PLOT;
        let (x, y) =
            (|value| at(width * self.x.share(value)), |value| at(height * (1.0 - self.y.share(value))));
        let edge = |point: &Point, side: f64| [x(point.x), y(point.y + side * point.spread)];
        html! {
            text x=(width / 2.0) y="-10" text-anchor="middle" font-size="13" { (label(&self.title, 30)) }
            @for &tick in &self.y.ticks {
                line x2=(width) y1=(y(tick)) y2=(y(tick)) stroke="#e4e4e4" {}
                text x="-6" y=(y(tick) + 4.0) text-anchor="end" font-size="11" { (tick) }
            }
            @for &tick in &self.x.ticks {
                line x1=(x(tick)) x2=(x(tick)) y1=(height) y2=(height + 4.0) stroke=(INK) {}
                text x=(x(tick)) y=(height + 17.0) text-anchor="middle" font-size="11" { (tick) }
            }
            text x=(width / 2.0) y=(height + 35.0) text-anchor="middle" { (self.x.title) }
            text transform={"translate(-37 " (height / 2.0) ") rotate(-90)"} text-anchor="middle" { (self.y.title) }
            @if self.has_diagonal {
                line y1=(height) x2=(width) stroke="#888888" stroke-dasharray="3 3" {}
            }
            @for (line, points) in self.lines.iter().enumerate() {
                @let outline = points.iter().map(|own| edge(own, 1.0)).chain(points.iter().rev().map(|own| edge(own, -1.0)));
                // A lone point's band has no area, so it is drawn as a bar.
                polygon points=(listed(outline)) fill=(colour(line)) fill-opacity="0.14"
                    stroke=[(points.len() == 1).then(|| colour(line))] {}
            }
            path d={"M0 0V" (height) "H" (width)} fill="none" stroke=(INK) {}
            @for (line, points) in self.lines.iter().enumerate() {
                @let points: Vec<[f64; 2]> = points.iter().map(|own| edge(own, 0.0)).collect();
                (stroke(line, &points, &points))
            }
        }
    }
}

impl Figure {
    pub(crate) fn to_svg(&self) -> Markup {
        let [left, top, right, bottom] = MARGINS;
        let (cell, across) = (
            [left + PLOT[0] + right, top + PLOT[1] + bottom],
            if self.panels.len() == 4 { 2 } else { PANELS_ACROSS },
        );
        let width = cell[0] * self.panels.len().clamp(1, across) as f64;
        let (mut x, mut y, mut legend) =
            (left, cell[1] * self.panels.len().div_ceil(across) as f64 + 12.0, Vec::new());
        for (line, name) in self.legend.iter().map(|name| label(name, 28)).enumerate() {
            let needed = 46.0 + text_width(&name);
            if x > left && x + needed > width {
                (x, y) = (left, y + 18.0);
            }
            legend.push(html! {
                (stroke(line, &[[x, y], [x + 30.0, y]], &[[x + 15.0, y]]))
                text x=(at(x + 35.0)) y=(y + 4.0) { (name) }
            });
            x += needed;
        }
        let content = html! {
            @for (index, panel) in self.panels.iter().enumerate() {
                @let [x, y] = [left + cell[0] * (index % across) as f64, top + cell[1] * (index / across) as f64];
                g transform={"translate(" (x) " " (y) ")"} { (panel.draw()) }
            }
            @for entry in legend { (entry) }
        };
        svg(&self.title, [width, y + 14.0], content)
    }
}
