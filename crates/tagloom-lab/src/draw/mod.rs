//! Figures as SVG. Users' text enters them only through maud, which escapes it.

mod heat;
mod lines;
mod png;
mod svg;

pub(crate) use heat::{BLUE, HeatMap, VERMILION};
pub(crate) use lines::{Axis, Figure, Panel, Point};
pub(crate) use png::png;
