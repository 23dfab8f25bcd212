//! Learning curves: a figure for each corpus, with a panel for each layer. Where a plan has shares of token labels,
//! they are the axis, and each size has its own panels.

use std::collections::HashSet;
use std::path::Path;

use tagloom::Result;

use super::summary::{CorpusSummary, Row};
use crate::draw::{Axis, Figure, Panel, Point, png};
use crate::write_file;

/// A name that is safe in any file system, and that no other corpus has there.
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

fn figure(corpus: &CorpusSummary) -> Figure {
    let x = |row: &Row| row.share.map_or(row.sentences as f64, |share| share.percent());
    let groups: Vec<&[Row]> = corpus.rows.chunk_by(|a, b| a.share.is_none() || a.size == b.size).collect();
    let panel = |(layer, rows): (&String, &[Row])| {
        let values: Vec<f64> = rows.iter().filter(|row| !row.cells.is_empty()).map(x).collect();
        let line = |system: &String| {
            let points = rows.iter().filter_map(|row| {
                let score = row.cells.get(system)?.scores.get(layer)?;
                Some(Point {
                    x: x(row),
                    y: 100.0 * score.mean,
                    spread: 100.0 * score.deviation.unwrap_or(0.0),
                })
            });
            points.collect()
        };
        let lines: Vec<Vec<Point>> = corpus.systems.iter().map(line).collect();
        let reach = lines.iter().flatten().flat_map(|point| [point.y - point.spread, point.y + point.spread]);
        let y = Axis::around("test F1 (%)", reach.map(|value| value.clamp(0.0, 100.0)));
        Panel {
            title: if groups.len() > 1 {
                format!("{layer}, {} sentences", rows[0].sentences)
            } else {
                layer.clone()
            },
            x: match rows[0].share {
                Some(_) => Axis::listed("sentences with token labels (%)", values),
                None => Axis::logarithmic("training sentences", &values),
            },
            y,
            lines,
            has_diagonal: false,
        }
    };
    Figure {
        title: corpus.name.clone(),
        legend: corpus.systems.iter().cloned().collect(),
        panels: (groups.iter().flat_map(|&rows| corpus.layers.iter().map(move |layer| (layer, rows))))
            .filter(|(layer, rows)| {
                rows.iter().flat_map(|row| row.cells.values()).any(|cell| cell.scores.contains_key(*layer))
            })
            .map(panel)
            .collect(),
    }
}

pub(super) fn write(corpora: &[CorpusSummary], folder: &Path) -> Result<()> {
    let mut taken = HashSet::new();
    for corpus in corpora.iter().filter(|corpus| !corpus.layers.is_empty()) {
        let (svg, stem) = (figure(corpus).to_svg().into_string(), file_stem(&corpus.name, &mut taken));
        write_file(&folder.join(format!("{stem}.png")), png(&svg)?)?;
        write_file(&folder.join(format!("{stem}.svg")), svg)?;
    }
    Ok(())
}
