//! Which layers a corpus has, and of what kind.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use crate::error::quote;
use crate::scheme::Tag;
use crate::{Annotation, Error, Place, Record, Result, Scheme, Word, limits, same_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayerKind {
    /// Spans, spelt in a scheme.
    Span(Scheme),
    /// One plain tag for each token.
    Tag,
}

/// Whether a layer of this name holds words and not labels, as a treebank's lemmas do. It is learnt as edit rules, and
/// only if it is asked for.
pub fn holds_words(layer: &str) -> bool {
    same_name(layer, "lemma")
}

/// The layers of the records seen so far. A layer's kind is known from all its tags together, so it
/// may change as more are seen.
#[derive(Debug, Clone, Default)]
pub struct Schema {
    layers: IndexMap<Word, TagCounts>,
    pub sentence_layers: IndexSet<Word>,
    /// The classes of each sentence layer that has sets of them, from its first set on.
    class_sets: IndexMap<Word, BTreeSet<Word>>,
}

/// What the tags of one layer have looked like so far, which decides its kind and scheme.
#[derive(Debug, Clone, Default)]
struct TagCounts {
    /// Set by [`Schema::declare`], or by spans that were given as such.
    declared: Option<LayerKind>,
    /// Tags with a prefix and a type, such as `B-PER`.
    typed: usize,
    /// Those of them that end in their prefix, as `PER_B` does.
    suffixed: usize,
    /// Tags that are a prefix alone, such as `B`.
    bare: usize,
    /// Tags without a prefix, other than `O`.
    plain: usize,
    /// One bit for each letter that was a prefix.
    prefixes: u32,
    /// Whether an `I` started a span, as it does in IOB1.
    starts_with_inside: bool,
    /// Whether a `B` started a span that does not touch one of its type, as IOB1 never does.
    has_free_begin: bool,
    first_bare: Option<(Place, Word)>,
    first_plain: Option<(Place, Word)>,
}

impl Schema {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Result<Self> {
        let mut schema = Self::default();
        records.into_iter().try_for_each(|record| schema.observe(record))?;
        Ok(schema)
    }

    /// Takes the layers and tags of one more record into account.
    pub fn observe(&mut self, record: &Record) -> Result<()> {
        for (name, annotation) in &record.layers {
            self.entry(name).observe(record, annotation);
        }
        for (name, classes) in &record.labels {
            self.declare_sentence_layer(name);
            if classes.only().is_none() || self.class_set(name).is_some() {
                self.declare_class_set(name, classes.chosen().iter().cloned());
            }
        }
        if self.layers.len() + self.sentence_layers.len() > limits::LAYERS {
            return Err(limits::too_many_layers(record.place()));
        }
        Ok(())
    }

    /// Fixes the kind of a layer, whatever its tags look like.
    pub fn declare(&mut self, layer: &str, kind: LayerKind) {
        self.entry(layer).declared = Some(kind);
    }

    pub fn declare_sentence_layer(&mut self, layer: &str) {
        if self.sentence_layer(layer).is_none() {
            self.sentence_layers.insert(layer.into());
        }
    }

    /// Says that a record has any number of `classes` in `layer`.
    pub fn declare_class_set(&mut self, layer: &str, classes: impl IntoIterator<Item = Word>) {
        self.declare_sentence_layer(layer);
        self.class_sets.entry(Word::from_str_to_lowercase(layer)).or_default().extend(classes);
    }

    /// The classes of a sentence layer in which a record has any number.
    pub fn class_set(&self, layer: &str) -> Option<&BTreeSet<Word>> {
        self.class_sets.iter().find(|(name, _)| same_name(name, layer)).map(|(_, classes)| classes)
    }

    /// The sentence layer with this name, as it was first spelt.
    pub fn sentence_layer(&self, name: &str) -> Option<&Word> {
        self.sentence_layers
            .get(name)
            .or_else(|| self.sentence_layers.iter().find(|layer| same_name(layer, name)))
    }

    /// The token layers, in the order in which they first appeared.
    pub fn layers(&self) -> impl Iterator<Item = (&Word, LayerKind)> {
        self.layers.iter().map(|(name, counts)| (name, counts.kind()))
    }

    /// Those of the token layers, and then those of the sentence layers.
    pub fn names(&self) -> impl Iterator<Item = &Word> {
        self.layers.keys().chain(&self.sentence_layers)
    }

    pub fn kind(&self, layer: &str) -> Option<LayerKind> {
        self.position(layer).map(|index| self.layers[index].kind())
    }

    pub fn is_span(&self, layer: &str) -> bool {
        matches!(self.kind(layer), Some(LayerKind::Span(_)))
    }

    /// Refuses a span layer in which some tag is not of its scheme.
    pub fn check(&self) -> Result<()> {
        self.layers.iter().find_map(|(name, counts)| counts.fault(name)).map_or(Ok(()), Err)
    }

    /// Refuses a record that has a tag which [`Schema::check`] would refuse.
    pub(crate) fn check_record(&self, record: &Record) -> Result<()> {
        for (name, annotation) in &record.layers {
            let Some(all) = self.position(name).map(|index| &self.layers[index]) else { continue };
            let mut here = TagCounts { typed: all.typed, declared: Some(all.kind()), ..TagCounts::default() };
            here.observe(record, annotation);
            here.prefixes = all.prefixes;
            here.fault(name).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// The tag layers in which some tags look like a span layer's.
    pub(crate) fn partly_prefixed(&self) -> impl Iterator<Item = &Word> {
        let mixed = |counts: &TagCounts| {
            counts.kind() == LayerKind::Tag && counts.typed > 0 && counts.has_any_prefix(b"B")
        };
        self.layers.iter().filter(move |(_, counts)| mixed(counts)).map(|(name, _)| name)
    }

    fn position(&self, layer: &str) -> Option<usize> {
        self.layers.get_index_of(layer).or_else(|| self.layers.keys().position(|name| same_name(name, layer)))
    }

    fn entry(&mut self, layer: &str) -> &mut TagCounts {
        let index = self
            .position(layer)
            .unwrap_or_else(|| self.layers.insert_full(layer.into(), TagCounts::default()).0);
        &mut self.layers[index]
    }
}

impl TagCounts {
    fn observe(&mut self, record: &Record, annotation: &Annotation) {
        if annotation.spans.is_some() && self.declared.is_none() {
            self.declared = Some(LayerKind::Span(Scheme::Bio));
        }
        for sentence in record.sentences() {
            let mut before = Some(Tag::Outside);
            for token in sentence {
                let text = annotation.tags[token].as_ref();
                let tag = text.and_then(|text| Tag::parse(text));
                let example = |text: &Word| (record.token_place(token), text.clone());
                match (text, tag) {
                    (Some(text), None) => {
                        self.plain += 1;
                        self.first_plain.get_or_insert_with(|| example(text));
                    }
                    (Some(text), Some(tag @ Tag::Inside { prefix, label })) => {
                        if label.is_empty() {
                            self.bare += 1;
                            self.first_bare.get_or_insert_with(|| example(text));
                        } else {
                            self.typed += 1;
                            self.suffixed += usize::from(!text.ends_with(label));
                        }
                        self.prefixes |= 1 << (prefix - b'A');
                        if let Some(before) = before {
                            self.starts_with_inside |= prefix == b'I' && !before.runs_into(tag);
                            self.has_free_begin |=
                                prefix == b'B' && !before.runs_into(Tag::Inside { prefix: b'I', label });
                        }
                    }
                    _ => {}
                }
                before = tag;
            }
        }
    }

    /// Whether any of these prefixes was seen.
    fn has_any_prefix(&self, prefixes: &[u8]) -> bool {
        prefixes.iter().any(|prefix| self.prefixes & 1 << (prefix - b'A') != 0)
    }

    /// A layer has spans if at least half of its tags other than `O` are typed, or if all are bare prefixes.
    fn kind(&self) -> LayerKind {
        // Plain tags such as `NOUN_S` end as a span's may, so tags that are spelt so must include a `B`.
        let starts: &[u8] = if self.suffixed == self.typed { b"B" } else { b"BISU" };
        let is_typed = self.typed >= (self.bare + self.plain).max(1) && self.has_any_prefix(starts);
        let is_bare = self.typed + self.plain == 0 && self.has_any_prefix(b"B");
        match self.declared {
            Some(LayerKind::Tag) => LayerKind::Tag,
            None if !is_typed && !is_bare => LayerKind::Tag,
            _ if self.has_any_prefix(b"M") => LayerKind::Span(Scheme::Bmes),
            _ if self.has_any_prefix(b"LU") => LayerKind::Span(Scheme::Bilou),
            _ if self.has_any_prefix(b"ES") => LayerKind::Span(Scheme::Bioes),
            _ if self.starts_with_inside && !self.has_free_begin => LayerKind::Span(Scheme::Iob1),
            _ => LayerKind::Span(Scheme::Bio),
        }
    }

    /// The error for the first tag that does not belong in a span layer.
    fn fault(&self, name: &str) -> Option<Error> {
        let LayerKind::Span(scheme) = self.kind() else { return None };
        let (place, tag) =
            self.first_plain.as_ref().or(self.first_bare.as_ref().filter(|_| self.typed > 0))?;
        Some(place.error(
            format!(
                "{} is not a {} tag, as the others of layer {} are",
                quote(tag),
                scheme.name(),
                quote(name)
            ),
            "write a prefix and a type such as B-PER, O outside spans, or _ where the label is unknown",
        ))
    }
}
