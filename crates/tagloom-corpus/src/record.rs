//! One unit of input, with all that is known about it.

use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexMap;
use serde_json::{Map, Value};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::text::is_invisible;
use crate::{ClassPrediction, Classes, Excerpt, Place, Result, UserFeatures, limits};

/// A token, tag, label or name: short text that needs no allocation.
pub type Word = CompactString;

/// `text.trim()`, with a fast path for text that starts and ends with visible ASCII, as nearly all cells do.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_bare(text.as_bytes().first()) && is_bare(text.as_bytes().last()) { text } else { text.trim() }
}

/// A label or name as it is compared: without surrounding space, and with composed accents.
pub fn clean(label: &str) -> Word {
    let label = trimmed(label);
    if label.is_ascii() || is_nfc(label) { label.into() } else { label.nfc().collect() }
}

/// Whether two layer names mean the same layer. Letter case does not count.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// A sentence, or a text of several.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub tokens: Vec<Word>,
    pub text: Option<Text>,
    /// The first token of each sentence but the first.
    pub breaks: Vec<usize>,
    /// The labels of each token layer.
    pub layers: IndexMap<Word, Annotation>,
    /// The class or classes of each sentence layer.
    pub labels: IndexMap<Word, Classes>,
    /// For each sentence layer that a model predicted, the confidence, evidence and alternatives.
    pub class_predictions: IndexMap<Word, ClassPrediction>,
    /// One entry for each `--features` member. Empty until [`Record::read_user_features`] is called.
    pub user_features: Vec<UserFeatures>,
    /// Members that only pass through, such as `id`.
    pub extra: Map<String, Value>,
    pub starts_document: bool,
    pub origin: Provenance,
}

/// The text that a record's tokens come from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Text {
    pub content: String,
    /// Each token's code points.
    pub offsets: Vec<Range<usize>>,
    /// The fingerprint of the tokeniser that made the tokens; `None` if the input gave them.
    pub split_by: Option<u64>,
}

/// Where a record was read, and what a writer of the same format needs to give it back.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    pub place: Place,
    /// How many records the reader gave before this one.
    pub number: usize,
    /// Each token's line, in formats that have one token a line.
    pub token_lines: Vec<u32>,
    /// The lines of a CoNLL-U sentence.
    pub conllu: Vec<String>,
    /// Set if the text came from a file of plain text or Markdown.
    pub excerpt: Option<Box<Excerpt>>,
    /// Set if the record came from an annotation tool or a store, or has an annotator.
    pub tool: Option<Box<ToolMetadata>>,
    /// Set if the record is a row of a table of texts.
    pub row: Option<Box<TableRow>>,
    /// The columns and lists of classes that were there, but empty. In a layer of sets, that may mean no classes.
    pub blanks: Vec<Word>,
}

/// A row as its table has it.
#[derive(Debug, Clone)]
pub struct TableRow {
    pub names: Arc<[Word]>,
    pub cells: Vec<Word>,
}

/// What an annotation tool says about the labels of a record: whose they are, and whether they count as gold.
#[derive(Debug, Clone, Default)]
pub struct ToolMetadata {
    pub annotator: Word,
    /// Whether the annotator is only a guess from the name of the file or of its folder.
    pub is_named_after_file: bool,
    /// In an annotator's folder, the path of a file of sentences. A sentence's copies are in files with the same one.
    pub document: Word,
    pub is_ground_truth: bool,
    /// Whether someone is known to have looked at it, so that having no spans means having none.
    pub is_submitted: bool,
    /// The ids that a store would give this annotation and its task, so that importing it replaces what a webhook sent.
    pub keys: Option<[String; 2]>,
    /// Why the record is not gold, as the warning that is shown. `None` if it is.
    pub set_aside: Option<&'static str>,
    /// Names the records whose annotators were offered the same span layers, such as those of one export. A record that
    /// lacks a layer which another of its scope has, has no spans or classes in that layer. Empty where the format always
    /// lists its layers.
    pub scope: Word,
    /// The names of the controls that give spans in the Label Studio export that the record is from.
    pub controls: Vec<Word>,
    /// Other annotators' versions of the same record.
    pub other_versions: Vec<Record>,
}

impl ToolMetadata {
    pub(crate) fn set_annotator(&mut self, name: Word) {
        self.annotator = name;
        self.is_named_after_file = false;
    }
}

/// One record's labels in one token layer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Annotation {
    /// Each token's tag as the input had it; `None` is unknown. Where spans overlap, the outermost's.
    pub tags: Vec<Option<Word>>,
    /// The spans, where they were given as such. They may overlap.
    pub spans: Option<Vec<Span>>,
    /// For predictions, the probability of each token's tag; otherwise empty.
    pub confidence: Vec<f32>,
    /// For predictions, the likeliest sequences of tags with their probabilities.
    pub n_best: Vec<(Vec<Word>, f64)>,
}

/// A labelled range of tokens.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Span {
    pub tokens: Range<usize>,
    pub label: Word,
    /// The code points that were marked, which may cut the tokens.
    pub chars: Option<Range<usize>>,
    /// The pieces of a span with gaps share this number.
    pub link: Option<u32>,
    pub confidence: Option<f32>,
    /// Members that only pass through, such as `kb_id`. Boxed, since few spans have any.
    pub extra: Option<Box<Map<String, Value>>>,
}

impl Span {
    pub fn new(tokens: Range<usize>, label: &str) -> Self {
        Self { tokens, label: label.into(), ..Self::default() }
    }

    /// A span that is yet to be aligned with tokens.
    pub fn of_chars(chars: Range<usize>, label: &str) -> Self {
        Self { chars: Some(chars), label: clean(label), ..Self::default() }
    }
}

impl Annotation {
    pub fn of_tags(tags: Vec<Option<Word>>) -> Self {
        Self { tags, ..Self::default() }
    }

    /// Whether no token has a known tag.
    pub fn is_unknown(&self) -> bool {
        self.tags.iter().all(Option::is_none)
    }
}

impl Record {
    pub fn at(place: Place) -> Self {
        Self { origin: Provenance { place, ..Provenance::default() }, ..Self::default() }
    }

    pub fn place(&self) -> &Place {
        &self.origin.place
    }

    /// The line of a token, or that of the record in formats without a line for each token.
    pub fn token_place(&self, token: usize) -> Place {
        self.place().at(self.origin.token_lines.get(token).map_or(self.place().line, |&line| line as usize))
    }

    /// The tokens of each sentence. None is empty.
    pub fn sentences(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let starts = [0].into_iter().chain(self.breaks.iter().copied());
        let ends = self.breaks.iter().copied().chain([self.tokens.len()]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|sentence| !sentence.is_empty())
    }

    pub fn layer(&self, name: &str) -> Option<&Annotation> {
        self.layer_index(name).map(|index| &self.layers[index])
    }

    /// Whether it has any class or any known tag.
    pub fn is_labelled(&self) -> bool {
        !self.labels.is_empty() || !self.layers.values().all(Annotation::is_unknown)
    }

    /// Whether it has a class or a known tag in `layer`.
    pub fn is_labelled_in(&self, layer: &str) -> bool {
        self.classes(layer).is_some()
            || self.label(layer).is_some()
            || self.layer(layer).is_some_and(|annotation| !annotation.is_unknown())
    }

    /// Itself, and then the other annotators' versions of it.
    pub(crate) fn versions(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.origin.tool.iter().flat_map(|tool| &tool.other_versions))
    }

    pub(crate) fn for_each_version(&mut self, mut change: impl FnMut(&mut Self)) {
        change(self);
        self.origin.tool.iter_mut().flat_map(|tool| &mut tool.other_versions).for_each(change);
    }

    /// Sets a layer, in the place and under the spelling that it already has.
    pub fn set_layer(&mut self, name: &str, annotation: Annotation) {
        match self.layer_index(name) {
            Some(index) => self.layers[index] = annotation,
            None => drop(self.layers.insert(name.into(), annotation)),
        }
    }

    fn layer_index(&self, name: &str) -> Option<usize> {
        self.layers.get_index_of(name).or_else(|| self.layers.keys().position(|key| same_name(key, name)))
    }

    /// The `id` member as text, so that `7` and `"7"` are one id.
    pub fn id(&self) -> Option<String> {
        match self.extra.get("id")? {
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string().trim_end_matches(".0").into()),
            _ => None,
        }
    }

    /// A hash of its text that depends on neither white space nor tokenising. Stores keep it, so it never changes.
    pub fn identity(&self) -> String {
        format!("{:016x}", self.text_hash())
    }

    /// [`Record::identity`] as a number.
    pub fn text_hash(&self) -> u64 {
        // An invisible character counts whether or not the tokeniser has put it into a token.
        let text = self.text.as_ref().filter(|text| text.content.contains(is_invisible));
        let whole = text.map(|text| text.content.as_str());
        let parts = whole.into_iter().chain(self.tokens.iter().map(Word::as_str).filter(|_| whole.is_none()));
        xxhash_rust::xxh3::xxh3_64(String::from_iter(parts.flat_map(str::split_whitespace)).as_bytes())
    }

    /// Adds `next` as further sentences. Neither may have text, or spans given as such.
    pub(crate) fn append(&mut self, next: Record) {
        let before = self.tokens.len();
        self.breaks.push(before);
        self.tokens.extend(next.tokens);
        for (name, annotation) in next.layers {
            let tags = &mut self.layers.entry(name).or_default().tags;
            tags.resize(before, None);
            tags.extend(annotation.tags);
        }
        self.layers.values_mut().for_each(|annotation| annotation.tags.resize(self.tokens.len(), None));
        self.origin.token_lines.extend(next.origin.token_lines);
        self.origin.conllu.extend((!next.origin.conllu.is_empty()).then(String::new));
        self.origin.conllu.extend(next.origin.conllu);
    }

    pub fn check_limits(&self) -> Result<()> {
        if self.tokens.len() > limits::RECORD_TOKENS {
            return Err(limits::too_long_record(self.place()));
        }
        if self.layers.len() + self.labels.len() > limits::LAYERS {
            return Err(limits::too_many_layers(self.place()));
        }
        match self.sentences().find(|sentence| sentence.len() > limits::SENTENCE_TOKENS) {
            Some(sentence) => Err(limits::too_long_sentence(&self.token_place(sentence.start))),
            None => Ok(()),
        }
    }
}
