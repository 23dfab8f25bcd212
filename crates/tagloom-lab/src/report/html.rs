//! Small parts that several sections of the page use.

use maud::{Markup, html};
use tagloom_corpus::{Interval, Measured};

/// The headings of [`score_cells`]. F1 is first, so that a narrow window shows it without scrolling.
pub(super) const SCORE_COLUMNS: [&str; 6] =
    ["F1", "95% interval", "precision", "recall", "gold", "predicted"];

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

/// A box for wide `content`, which scrolls on its own in a narrow window. The keyboard can scroll it too.
pub(super) fn scrolling(content: Markup) -> Markup {
    html! { .scroll tabindex="0" { (content) } }
}

pub(super) fn scores_table(headings: &[&str], rows: Markup) -> Markup {
    scrolling(
        html! { table.scores { thead { tr { @for heading in headings { th { (heading) } } } } (rows) } },
    )
}

pub(super) fn f1_cells(f1: f64, interval: Option<Interval>) -> Markup {
    html! {
        td { strong { (percent(f1)) } }
        td { @match interval { Some([low, high]) => { (percent(low)) "–" (percent(high)) }, None => "not known" } }
    }
}

pub(super) fn score_cells(Measured { counts, interval }: Measured) -> Markup {
    html! {
        (f1_cells(counts.f1(), Some(interval)))
        td { (percent(counts.precision())) } td { (percent(counts.recall())) }
        td { (counts.gold) } td { (counts.predicted) }
    }
}
