//! Figures as SVG. Users' text enters them only through maud, which escapes it.

mod heat;
mod lines;

pub(crate) use heat::{BLUE, HeatMap, VERMILION};
pub(crate) use lines::{Axis, Figure, Panel, Point};
use maud::{Markup, html};
use resvg::{tiny_skia, usvg};
use tagloom::Result;
use tagloom_corpus::printable;

use crate::error;

/// Okabe and Ito's palette, which the common kinds of colour blindness leave distinct. Its yellow is last,
/// being faint on white.
const COLOURS: [&str; 8] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9", "#F0E442"];
const INK: &str = "#222222";
const FONT_SIZE: f64 = 12.0;

/// `text` without control characters, which XML forbids, and cut to `most` characters.
fn label(text: &str, most: usize) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if text.chars().count() > most { text.chars().take(most - 1).chain(['…']).collect() } else { text }
}

/// About the most that `text` takes up. SVG cannot measure it.
fn text_width(text: &str) -> f64 {
    let ems = |character: char| match character {
        '\u{2e80}'.. => 1.0,
        'A'..='Z' | 'm' | 'w' | '%' | '&' | '<' | '>' | '=' | '+' => 0.76,
        _ => 0.6,
    };
    FONT_SIZE * text.chars().map(ems).sum::<f64>()
}

/// A coordinate, to a tenth.
fn at(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn svg(title: &str, [width, height]: [f64; 2], content: Markup) -> Markup {
    let [width, height] = [width.ceil(), height.ceil()];
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={"0 0 " (width) " " (height)}
            role="img" aria-label=(label(title, 200)) font-family="Helvetica, Arial, 'DejaVu Sans', sans-serif"
            font-size=(FONT_SIZE) fill=(INK) {
            rect width=(width) height=(height) fill="#ffffff" {}
            (content)
        }
    }
}

/// `svg` at about 300 dots an inch.
pub(crate) fn png(svg: &str) -> Result<Vec<u8>> {
    const SCALE: f32 = 3.0;
    // The system's fonts cover more scripts, and a server may have none.
    let fonts = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(dejavu::sans::regular().into());
        fonts.load_system_fonts();
        fonts
    });
    let render = || {
        let resolvers = usvg::Resolvers { font: &fonts, ..Default::default() };
        let tree = usvg::Tree::from_str(svg, &Default::default(), &resolvers).ok()?;
        let scale = SCALE.min(10_000.0 / tree.size().height());
        let size = tree.size().to_int_size().scale_by(scale)?;
        let mut pixels = tiny_skia::Pixmap::new(size.width(), size.height())?;
        resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixels.as_mut());
        pixels.encode_png().ok()
    };
    render().ok_or_else(|| error("a figure cannot be drawn", "this is a fault in tagloom; please report it"))
}
