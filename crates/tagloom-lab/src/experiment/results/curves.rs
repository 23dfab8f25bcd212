//! Learning curves: a figure for each corpus, with a panel for each layer. Where a plan has shares of token labels,
//! they are the axis, and each size has its own panels.

use std::collections::HashSet;
use std::path::Path;

use tagloom::Result;

use super::summary::{CorpusSummary, Row};
use crate::draw::{Axis, Figure, Panel, Point, png};
use crate::file::write_file;

/// A name that is safe in any file system, and differs from those `taken` even where case is ignored.
fn file_stem(corpus: &str, taken: &mut HashSet<String>) -> String {
    let safe =
        |character: char| if character.is_alphanumeric() || character == '_' { character } else { '-' };
    let mut stem = format!("curves-{}", corpus.chars().take(50).map(safe).collect::<String>());
    if !taken.insert(stem.to_lowercase()) {
        stem = format!("{stem}.{}", taken.len());
        taken.insert(stem.to_lowercase());
    }
    stem
}

/// Where a row lies on the horizontal axis.
fn x_of(row: &Row) -> f64 {
    row.share.map_or(row.sentences as f64, |share| share.percent())
}

fn curve(rows: &[Row], system: &str, layer: &str) -> Vec<Point> {
    let point = |row: &Row| {
        let score = row.cells.get(system)?.scores.get(layer)?;
        Some(Point { x: x_of(row), y: 100.0 * score.mean, spread: 100.0 * score.deviation.unwrap_or(0.0) })
    };
    rows.iter().filter_map(point).collect()
}

/// Each system's curve through `rows`, for one layer.
fn panel(corpus: &CorpusSummary, rows: &[Row], layer: &str, title: String) -> Panel {
    let lines: Vec<Vec<Point>> = corpus.systems.iter().map(|system| curve(rows, system, layer)).collect();
    let ticks: Vec<f64> = rows.iter().filter(|row| !row.cells.is_empty()).map(x_of).collect();
    let x = match rows[0].share {
        Some(_) => Axis::categorical("sentences with token labels (%)", ticks),
        None => Axis::logarithmic("training sentences", &ticks),
    };
    let band_ends = lines.iter().flatten().flat_map(|point| [point.y - point.spread, point.y + point.spread]);
    let y = Axis::linear("test F1 (%)", band_ends.map(|value| value.clamp(0.0, 100.0)));
    Panel { title, x, y, lines, has_diagonal: false }
}

fn figure(corpus: &CorpusSummary) -> Figure {
    // Without shares all rows form one group, and with them each size does.
    let groups: Vec<&[Row]> = corpus.rows.chunk_by(|a, b| a.share.is_none() || a.size == b.size).collect();
    let mut panels = Vec::new();
    for rows in &groups {
        for layer in &corpus.layers {
            if !rows.iter().flat_map(|row| row.cells.values()).any(|cell| cell.scores.contains_key(layer)) {
                continue;
            }
            let title = if groups.len() > 1 {
                format!("{layer}, {} sentences", rows[0].sentences)
            } else {
                layer.clone()
            };
            panels.push(panel(corpus, rows, layer, title));
        }
    }
    Figure { title: corpus.name.clone(), legend: corpus.systems.iter().cloned().collect(), panels }
}

/// Writes each corpus's figure into `folder`, as SVG and as PNG.
pub(crate) fn write(corpora: &[CorpusSummary], folder: &Path) -> Result<()> {
    let mut taken = HashSet::new();
    for corpus in corpora.iter().filter(|corpus| !corpus.layers.is_empty()) {
        let svg = figure(corpus).to_svg().into_string();
        let stem = file_stem(&corpus.name, &mut taken);
        write_file(&folder.join(format!("{stem}.png")), png(&svg)?)?;
        write_file(&folder.join(format!("{stem}.svg")), svg)?;
    }
    Ok(())
}
