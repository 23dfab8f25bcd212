//! Heat maps. Each has one hue, from white to dark, so lightness alone carries the value.

use maud::{Markup, html};
use tagloom::internal::Matrix;

use super::{at, label, svg, text_width};

/// The most rows or columns that are drawn.
const MOST_LINES: usize = 40;
const LONGEST_LABEL: usize = 24;

pub(crate) const BLUE: [f64; 3] = [0.0, 76.0, 128.0];
pub(crate) const VERMILION: [f64; 3] = [168.0, 62.0, 0.0];

pub(crate) struct HeatMap<'a> {
    matrix: &'a Matrix,
    /// The rows and the columns that are drawn: those with the strongest cells, in their own order.
    shown: [Vec<usize>; 2],
    largest: f64,
}

fn size(value: f64) -> f64 {
    if value.is_finite() { value.abs() } else { 0.0 }
}

impl<'a> HeatMap<'a> {
    pub(crate) fn new(matrix: &'a Matrix) -> Self {
        let width = matrix.labels[1].len();
        let shown = [0, 1].map(|side| {
            // A line's largest positive weight counts as much as its largest negative one, and their number not at all.
            let mut reaches = vec![[0.0_f64; 2]; matrix.labels[side].len()];
            for (cell, &value) in matrix.values.iter().enumerate() {
                let reach = &mut reaches[[cell / width, cell % width][side]][usize::from(value < 0.0)];
                *reach = reach.max(size(value));
            }
            let weight = |line: usize| reaches[line][0] + reaches[line][1];
            let mut lines: Vec<usize> = (0..reaches.len()).collect();
            lines.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
            lines.truncate(MOST_LINES);
            lines.sort_unstable();
            lines
        });
        Self { matrix, shown, largest: matrix.values.iter().copied().map(size).fold(0.0, f64::max) }
    }

    /// What is left out, if anything is.
    pub(crate) fn omission(&self) -> Option<String> {
        let ([rows, columns], [all_rows, all_columns]) =
            (self.shown.each_ref().map(Vec::len), self.matrix.labels.each_ref().map(Vec::len));
        (rows < all_rows || columns < all_columns).then(|| {
            format!("These are the {rows} of {all_rows} rows and {columns} of {all_columns} columns with the strongest cells.")
        })
    }

    /// The values of one `sign`. Counts are written in their cells, and shaded by their roots so that small ones show.
    pub(crate) fn draw(&self, title: &str, sign: f64, hue: [f64; 3], is_counts: bool) -> Markup {
        let Matrix { titles, labels, values } = self.matrix;
        let names =
            |side: usize| self.shown[side].iter().map(move |&line| label(&labels[side][line], LONGEST_LABEL));
        let [left, top] =
            [0, 1].map(|side| at(0.85 * names(side).map(|name| text_width(&name)).fold(0.0, f64::max)));
        let (left, top) = (left + 30.0, top + 48.0);
        let digits = (self.largest as u64).to_string().len() as f64;
        let cell = match self.shown.iter().map(Vec::len).max() {
            _ if is_counts => (6.0 * digits + 6.0).max(20.0),
            Some(..=12) => 22.0,
            _ => 12.0,
        };
        let [height, width] = self.shown.each_ref().map(|lines| cell * lines.len() as f64);
        let depth = |value: f64| (value / self.largest.max(1e-9)).powf(if is_counts { 0.5 } else { 1.0 });
        let shade = |depth: f64| {
            let [red, green, blue] = hue.map(|full| (255.0 + (full - 255.0) * depth).round() as u8);
            format!("#{red:02x}{green:02x}{blue:02x}")
        };
        let draw_cell = |[x, y]: [f64; 2], row: usize, column: usize| {
            let (value, [middle, centre]) =
                (values[row * labels[1].len() + column], [x + cell / 2.0, y + cell / 2.0]);
            let (depth, rounded) = (depth(sign * value), (value * 100.0).round() / 100.0);
            html! {
                @if value == f64::NEG_INFINITY {
                    circle cx=(middle) cy=(centre) r="1" fill="#999999" {}
                } @else if sign * value > 0.0 && (is_counts || depth > 0.01) {
                    rect x=(x) y=(y) width=(cell) height=(cell) fill=(shade(depth)) {
                        title { (label(&labels[0][row], 60)) ", " (label(&labels[1][column], 60)) ": " (rounded) }
                    }
                    @if is_counts {
                        @let ink = (depth > 0.6).then_some("#ffffff");
                        text x=(middle) y=(centre + 3.5) text-anchor="middle" fill=[ink] { (value) }
                    }
                }
            }
        };
        let content = html! {
            text x="4" y="14" font-size="13" { (title) }
            g transform={"translate(" (left) " " (top) ")"} font-size="10" {
                g text-anchor="middle" font-style="italic" font-size="12" {
                    text x=(width / 2.0) y=(34.0 - top) { (label(&titles[1], 30)) }
                    text transform={"translate(" (14.0 - left) " " (height / 2.0) ") rotate(-90)"} {
                        (label(&titles[0], 30))
                    }
                }
                @for (place, name) in names(0).enumerate() {
                    text x="-4" y=(cell * (place as f64 + 0.5) + 3.5) text-anchor="end" { (name) }
                }
                @for (place, name) in names(1).enumerate() {
                    text transform={"translate(" (cell * (place as f64 + 0.5) + 3.5) " -4) rotate(-90)"} { (name) }
                }
                @let lines = |side: usize| (1..self.shown[side].len()).map(|place| cell * place as f64);
                path d={ @for y in lines(0) { "M0 " (y) "h" (width) } @for x in lines(1) { "M" (x) " 0v" (height) } }
                    stroke="#eeeeee" stroke-width="0.6" {}
                @for (down, &row) in self.shown[0].iter().enumerate() {
                    @for (across, &column) in self.shown[1].iter().enumerate() {
                        (draw_cell([cell * across as f64, cell * down as f64], row, column))
                    }
                }
                rect width=(width) height=(height) fill="none" stroke="#999999" {}
                @if !is_counts {
                    text x="-4" y=(height + 19.0) text-anchor="end" { "0" }
                    @for step in 0..10 {
                        rect x=(8 * step) y=(height + 10.0) width="8" height="10" fill=(shade(f64::from(step + 1) / 10.0)) {}
                    }
                    text x="84" y=(height + 19.0) { (format!("{:+.2}", sign * self.largest).replace('-', "−")) }
                }
            }
        };
        svg(title, [left + width.max(124.0) + 8.0, top + height + 28.0], content)
    }
}
