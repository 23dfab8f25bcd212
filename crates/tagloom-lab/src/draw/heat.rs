//! Heat maps. Each has one hue, which covers the paper more or less, so lightness alone carries the value.

use maud::{Markup, html};
use tagloom::internal::Matrix;

use super::svg::{label, round_tenth, svg, text_width};

/// The most rows or columns that are drawn.
const MAX_LINES: usize = 40;
const MAX_LABEL_CHARS: usize = 24;

/// The class by which the page's style sheet colours the cells.
type Hue = &'static str;

pub(crate) const BLUE: Hue = "blue";
pub(crate) const VERMILION: Hue = "vermilion";

/// The part of a matrix that is drawn. An `axis` is 0 for its rows and 1 for its columns, and a line is either.
pub(crate) struct HeatMap<'a> {
    matrix: &'a Matrix,
    /// For each axis, the lines that are drawn.
    shown: [Vec<usize>; 2],
    /// The largest magnitude in the matrix, which gets the full hue.
    largest: f64,
}

/// How one drawing of a map shows its values.
#[derive(Clone, Copy)]
struct Shading {
    /// 1 to draw the positive values, and -1 for the negative ones.
    sign: f64,
    hue: Hue,
    is_counts: bool,
}

/// A forbidden cell, which is `-inf`, counts as 0.
fn magnitude(value: f64) -> f64 {
    if value.is_finite() { value.abs() } else { 0.0 }
}

/// The lines along `axis` with the strongest cells, in the matrix's order.
///
/// A line's strength is the magnitude of its largest positive value plus that of its largest negative one, so one
/// strong cell counts for more than many weak ones.
fn strongest_lines(matrix: &Matrix, axis: usize) -> Vec<usize> {
    let width = matrix.labels[1].len();
    let mut extremes = vec![[0.0_f64; 2]; matrix.labels[axis].len()];
    for (cell, &value) in matrix.values.iter().enumerate() {
        let line = [cell / width, cell % width][axis];
        let extreme = &mut extremes[line][usize::from(value < 0.0)];
        *extreme = extreme.max(magnitude(value));
    }
    let strength = |line: usize| extremes[line][0] + extremes[line][1];
    let mut lines: Vec<usize> = (0..extremes.len()).collect();
    lines.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
    lines.truncate(MAX_LINES);
    lines.sort_unstable();
    lines
}

impl<'a> HeatMap<'a> {
    pub(crate) fn new(matrix: &'a Matrix) -> Self {
        let shown = [0, 1].map(|axis| strongest_lines(matrix, axis));
        Self { matrix, shown, largest: matrix.values.iter().copied().map(magnitude).fold(0.0, f64::max) }
    }

    /// A caption that says what is left out, if anything is.
    pub(crate) fn omission(&self) -> Option<String> {
        let [rows, columns] = self.shown.each_ref().map(Vec::len);
        let [all_rows, all_columns] = self.matrix.labels.each_ref().map(Vec::len);
        (rows < all_rows || columns < all_columns).then(|| {
            format!("These are the {rows} of {all_rows} rows and {columns} of {all_columns} columns with the strongest cells.")
        })
    }

    /// Draws counts. They are written in their cells, and shaded by their square roots so that small ones show.
    pub(crate) fn draw_counts(&self, title: &str, hue: Hue) -> Markup {
        self.draw(title, Shading { sign: 1.0, hue, is_counts: true })
    }

    /// Draws the weights that have this `sign`, with a colour bar.
    pub(crate) fn draw_weights(&self, title: &str, sign: f64, hue: Hue) -> Markup {
        self.draw(title, Shading { sign, hue, is_counts: false })
    }

    fn names(&self, axis: usize) -> impl Iterator<Item = String> {
        self.shown[axis].iter().map(move |&line| label(&self.matrix.labels[axis][line], MAX_LABEL_CHARS))
    }

    /// The side of a cell, which must hold the digits of a count.
    fn cell_size(&self, is_counts: bool) -> f64 {
        let digits = (self.largest as u64).to_string().len() as f64;
        match self.shown.iter().map(Vec::len).max() {
            _ if is_counts => (6.0 * digits + 6.0).max(20.0),
            Some(..=12) => 22.0,
            _ => 12.0,
        }
    }

    fn draw(&self, title: &str, shading: Shading) -> Markup {
        let titles = &self.matrix.titles;
        let room_for_names =
            |axis| round_tenth(0.85 * self.names(axis).map(|name| text_width(&name)).fold(0.0, f64::max));
        let left = room_for_names(0) + 30.0;
        let top = room_for_names(1) + 48.0;
        let cell = self.cell_size(shading.is_counts);
        let [height, width] = self.shown.each_ref().map(|lines| cell * lines.len() as f64);
        let baseline = |index: usize| cell * (index as f64 + 0.5) + 3.5;
        let grid = |axis: usize| (1..self.shown[axis].len()).map(|index| cell * index as f64);
        let content = html! {
            text x="4" y="14" font-size="13" { (title) }
            g transform={"translate(" (left) " " (top) ")"} font-size="10" {
                g text-anchor="middle" font-style="italic" font-size="12" {
                    text x=(width / 2.0) y=(34.0 - top) { (label(&titles[1], 30)) }
                    text transform={"translate(" (14.0 - left) " " (height / 2.0) ") rotate(-90)"} {
                        (label(&titles[0], 30))
                    }
                }
                @for (index, name) in self.names(0).enumerate() {
                    text x="-4" y=(baseline(index)) text-anchor="end" { (name) }
                }
                @for (index, name) in self.names(1).enumerate() {
                    text transform={"translate(" (baseline(index)) " -4) rotate(-90)"} { (name) }
                }
                path.grid d={ @for y in grid(0) { "M0 " (y) "h" (width) } @for x in grid(1) { "M" (x) " 0v" (height) } }
                    stroke-width="0.6" {}
                @for (down, &row) in self.shown[0].iter().enumerate() {
                    @for (across, &column) in self.shown[1].iter().enumerate() {
                        (self.draw_cell([row, column], [cell * across as f64, cell * down as f64], cell, shading))
                    }
                }
                rect width=(width) height=(height) fill="none" stroke="#999999" {}
                @if !shading.is_counts { (self.draw_colour_bar(height, shading)) }
            }
        };
        svg(title, [left + width.max(124.0) + 8.0, top + height + 28.0], content)
    }

    /// Draws one value as a square of this `size` at `[x, y]`, or as a dot if it is forbidden.
    fn draw_cell(&self, [row, column]: [usize; 2], [x, y]: [f64; 2], size: f64, shading: Shading) -> Markup {
        let Matrix { labels, values, .. } = self.matrix;
        let Shading { sign, hue, is_counts } = shading;
        let value = values[row * labels[1].len() + column];
        let rounded = (value * 100.0).round() / 100.0;
        let intensity = (sign * value / self.largest.max(1e-9)).powf(if is_counts { 0.5 } else { 1.0 });
        let [centre_x, centre_y] = [x + size / 2.0, y + size / 2.0];
        html! {
            @if value == f64::NEG_INFINITY {
                circle cx=(centre_x) cy=(centre_y) r="1" fill="#999999" {}
            } @else if sign * value > 0.0 && (is_counts || intensity > 0.01) {
                rect x=(x) y=(y) width=(size) height=(size) class=(hue) fill-opacity=(format!("{intensity:.2}")) {
                    title { (label(&labels[0][row], 60)) ", " (label(&labels[1][column], 60)) ": " (rounded) }
                }
                @if is_counts {
                    text.on-hue[intensity > 0.6] x=(centre_x) y=(centre_y + 3.5) text-anchor="middle" { (value) }
                }
            }
        }
    }

    /// Draws the scale of shades under a map of this `height`.
    fn draw_colour_bar(&self, height: f64, shading: Shading) -> Markup {
        html! {
            text x="-4" y=(height + 19.0) text-anchor="end" { "0" }
            @for step in 0..10 {
                rect x=(8 * step) y=(height + 10.0) width="8" height="10" class=(shading.hue)
                    fill-opacity=(f64::from(step + 1) / 10.0) {}
            }
            text x="84" y=(height + 19.0) { (format!("{:+.2}", shading.sign * self.largest).replace('-', "−")) }
        }
    }
}
