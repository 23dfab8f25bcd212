//! What all figures share: colours, text and the outer element.

use maud::{Markup, html};
use tagloom_corpus::printable;

/// Okabe and Ito's palette, which the common kinds of colour blindness leave distinct. Its yellow is last,
/// being faint on white.
pub(super) const COLOURS: [&str; 8] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9", "#F0E442"];
pub(super) const INK: &str = "#222222";
const FONT_SIZE: f64 = 12.0;

/// `text` without control characters, which XML forbids, and cut to `limit` characters.
pub(super) fn label(text: &str, limit: usize) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    if text.chars().count() > limit { text.chars().take(limit - 1).chain(['…']).collect() } else { text }
}

/// A generous estimate of the width of `text`, since the font that will show it is not known.
pub(super) fn text_width(text: &str) -> f64 {
    let ems = |character: char| match character {
        '\u{2e80}'.. => 1.0,
        'A'..='Z' | 'm' | 'w' | '%' | '&' | '<' | '>' | '=' | '+' => 0.76,
        _ => 0.6,
    };
    FONT_SIZE * text.chars().map(ems).sum::<f64>()
}

/// Rounds a coordinate, which keeps the file short.
pub(super) fn round_tenth(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// A whole figure on white, whose `title` is for screen readers. Its classes let a page give it other colours.
pub(super) fn svg(title: &str, [width, height]: [f64; 2], content: Markup) -> Markup {
    let [width, height] = [width.ceil(), height.ceil()];
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={"0 0 " (width) " " (height)}
            role="img" aria-label=(label(title, 200)) font-family="Helvetica, Arial, 'DejaVu Sans', sans-serif"
            font-size=(FONT_SIZE) fill=(INK) {
            rect.paper width=(width) height=(height) fill="#ffffff" {}
            (content)
        }
    }
}
