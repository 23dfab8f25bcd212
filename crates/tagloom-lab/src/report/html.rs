//! Small parts that several sections of the page use.

use maud::{Markup, html};

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

pub(super) fn table_head(names: &[&str]) -> Markup {
    html! { thead { tr { @for name in names { th { (name) } } } } }
}
