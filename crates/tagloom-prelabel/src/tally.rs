//! Counts of the labels that a source gave.

use indexmap::IndexMap;
use tagloom_corpus::{Record, Word, printable};

use crate::{Kind, Layer};

/// How often each label of each layer was given.
pub struct Tally<'a> {
    layers: Vec<(&'a Layer, IndexMap<Word, usize>)>,
    records: usize,
}

impl<'a> Tally<'a> {
    pub fn new(layers: &'a [Layer]) -> Self {
        let zeros = |layer: &Layer| layer.labels.keys().map(|label| (label.clone(), 0)).collect();
        Self { layers: layers.iter().map(|layer| (layer, zeros(layer))).collect(), records: 0 }
    }

    pub fn add(&mut self, record: &Record) {
        self.records += 1;
        for (layer, counts) in &mut self.layers {
            let count = |label: &Word| *counts.entry(label.clone()).or_default() += 1;
            let annotation = record.layer(&layer.name).into_iter();
            match layer.kind {
                Kind::Spans => annotation
                    .flat_map(|given| given.spans.iter().flatten())
                    .map(|span| &span.label)
                    .for_each(count),
                Kind::Tags => annotation.flat_map(|given| given.tags.iter().flatten()).for_each(count),
                Kind::Classes => record.label(&layer.name).into_iter().for_each(count),
            }
        }
    }

    pub fn records(&self) -> usize {
        self.records
    }

    /// Whether no label at all was given.
    pub fn is_empty(&self) -> bool {
        self.layers.iter().flat_map(|(_, counts)| counts.values()).all(|&count| count == 0)
    }

    /// A line for each layer, as in `ner: 3 LOC, 0 SHIP`. The commonest labels come first.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        const SHOWN: usize = 50;
        self.layers.iter().map(|(layer, counts)| {
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
            let mut parts =
                Vec::from_iter(counts.iter().take(SHOWN).map(|(label, count)| format!("{count} {label}")));
            parts.extend((counts.len() > SHOWN).then(|| format!("and {} more labels", counts.len() - SHOWN)));
            printable(&format!("{}: {}", layer.name, parts.join(", ")))
        })
    }
}
