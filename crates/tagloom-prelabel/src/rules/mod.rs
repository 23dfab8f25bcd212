//! Spans from phrases and regular expressions.

mod pattern;
mod phrases;

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tagloom_corpus::{
    Notes, Offsets, Place, ReadOptions, Record, Result, Rule, Span, Text, Word, clean, read_rules,
};

use self::pattern::{Pattern, Scratch};
use self::phrases::Phrases;
use crate::spelling::Spelling;
use crate::{Kind, Layer, Tally, citation};

/// The layer that a file's only list of spans is read as.
pub const DEFAULT_LAYER: &str = "ner";
/// The most memory that all compiled patterns may take.
const MOST_PATTERN_BYTES: usize = 256 << 20;

/// Gazetteers whose phrases may be regular expressions.
pub struct Rules {
    files: Vec<PathBuf>,
    layer: Layer,
    phrases: Phrases,
    patterns: Vec<Pattern>,
    ignores_case: bool,
}

impl Rules {
    /// Reads and compiles the rules of all `paths`. Of the `options`, only the encoding counts.
    pub fn read(paths: &[PathBuf], options: &ReadOptions, notes: &Notes) -> Result<Self> {
        let files = paths.iter().map(|path| read_rules(path, options, notes)).collect::<Result<Vec<_>>>()?;
        Self::new(files.into_iter().flatten(), paths, notes)
    }

    /// Compiles `rules`. A model of their labels learns the phrases of the files at `paths`.
    pub fn new(rules: impl Iterator<Item = Rule>, paths: &[PathBuf], notes: &Notes) -> Result<Self> {
        let mut layer = Layer { name: DEFAULT_LAYER.into(), kind: Kind::Spans, labels: Default::default() };
        let (mut phrases, mut patterns, mut bytes) = (Vec::new(), Vec::new(), 0);
        for rule in rules {
            layer.labels.entry(rule.label.clone()).or_default();
            let Some((pattern, ignores_case)) = rule.pattern() else {
                phrases.push(rule);
                continue;
            };
            let pattern = Pattern::new(pattern, ignores_case, &rule)?;
            bytes += pattern.bytes();
            if bytes > MOST_PATTERN_BYTES {
                let cause = format!(
                    "the patterns up to here take more than the limit of {} MiB",
                    MOST_PATTERN_BYTES >> 20
                );
                return Err(rule.place.error(cause, "list plain names as phrases, without slashes"));
            }
            patterns.push(pattern);
        }
        Ok(Self {
            files: paths.into(),
            layer,
            phrases: Phrases::new(&phrases, notes),
            patterns,
            ignores_case: false,
        })
    }

    /// Gives the layer another name than `ner`.
    pub fn with_layer(mut self, name: &str) -> Self {
        self.layer.name = clean(name);
        self
    }

    /// Whether phrases match in any letter case. A pattern does only if it has the flag `i`.
    pub fn ignoring_case(self, ignores_case: bool) -> Self {
        Self { ignores_case, ..self }
    }

    /// The span layer that it gives, with its labels in the order of the files.
    pub fn layer(&self) -> &Layer {
        &self.layer
    }

    /// Sets the layer of `record` to the matches, in place of any labels that it had there.
    ///
    /// Of matches that overlap, the one with the most tokens wins, then the leftmost, then a phrase, then the pattern
    /// that is listed first.
    pub fn label(&self, record: &mut Record) {
        let mut matches = self.matches(record);
        matches.sort_by_key(|(tokens, _)| (Reverse(tokens.len()), tokens.start));
        let mut is_taken = vec![false; record.tokens.len()];
        let mut spans = Vec::new();
        for (tokens, label) in matches {
            // No span so far is shorter than this match, so one that overlaps it covers one of its ends.
            if !is_taken[tokens.start] && !is_taken[tokens.end - 1] {
                is_taken[tokens.clone()].fill(true);
                spans.push(Span::new(tokens, label));
            }
        }
        citation::remove(record);
        self.layer.set_spans(record, spans);
    }

    /// All matches of the phrases, and from each token the longest of each pattern.
    fn matches(&self, record: &Record) -> Vec<(Range<usize>, &Word)> {
        let text = record.text_or_joined();
        let bytes = token_bytes(&text);
        let spelling = Spelling::of(record);
        let mut scratch = Scratch::default();
        let mut matches = Vec::new();
        for paragraph in paragraphs(record, &text.content, &bytes) {
            let found = |tokens, label| matches.push((tokens, label));
            self.phrases.find(&spelling, paragraph.clone(), self.ignores_case, found);
            let (first, start) = (paragraph.start, bytes[paragraph.start].start);
            let content = &text.content.as_bytes()[start..bytes[paragraph.end - 1].end];
            let tokens =
                Vec::from_iter(bytes[paragraph].iter().map(|token| token.start - start..token.end - start));
            for pattern in &self.patterns {
                let found = |tokens: Range<usize>| {
                    matches.push((first + tokens.start..first + tokens.end, &pattern.label))
                };
                pattern.find(content, &tokens, &mut scratch, found);
            }
        }
        matches
    }

    /// Names the rules' files in the `first` record of JSON Lines that go to the file `out`, or to no file.
    pub fn cite(&self, first: &mut Record, out: Option<&Path>, notes: &Notes) {
        citation::add(first, &self.files, out, notes);
    }

    /// Warns if the `tally` of a whole input shows that nothing matched.
    pub fn check_found(&self, tally: &Tally, notes: &Notes) {
        if tally.is_empty() && tally.records() > 0 {
            let message = "no rule matches the text; check that each row has a phrase, a tab and a label, \
                           and add --ignore-case if the text lacks the phrases' capitals";
            notes.add(&Place::default(), message);
        }
    }
}

/// The bytes of each token of `text`.
fn token_bytes(text: &Text) -> Vec<Range<usize>> {
    let positions = Offsets::new(&text.content);
    let byte = |position: usize| positions.get(&(0..position)).map_or(text.content.len(), str::len);
    text.offsets.iter().map(|chars| byte(chars.start)..byte(chars.end)).collect()
}

/// The ranges of tokens that no match may leave. They end at a blank line, or without a text at each sentence's end. The
/// sentences of a text are only a guess, which a name with a full stop in it may disprove.
fn paragraphs(record: &Record, text: &str, bytes: &[Range<usize>]) -> Vec<Range<usize>> {
    if record.text.is_none() {
        return record.sentences().collect();
    }
    let follows_blank_line = |&token: &usize| {
        let gap = text.get(bytes[token - 1].end..bytes[token].start).unwrap_or_default();
        gap.len() > 1 && gap.matches('\n').count() > 1
    };
    let edges = [0].into_iter().chain((1..bytes.len()).filter(follows_blank_line)).chain([bytes.len()]);
    let edges = Vec::from_iter(edges);
    edges.windows(2).map(|pair| pair[0]..pair[1]).filter(|tokens| !tokens.is_empty()).collect()
}
