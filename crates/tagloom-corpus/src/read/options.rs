//! How to read a corpus.

use encoding_rs::Encoding;
use indexmap::IndexMap;

use super::OffsetUnit;
use crate::error::quote;
use crate::{Classes, Format, LabelMap, Merge, Place, Result, Tokeniser, Word, clean, same_name};

/// What a record without spans means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Empty {
    /// Someone looked and found nothing, so every token is `O`.
    Negative,
    /// Nobody looked, so the labels are unknown.
    Unknown,
}

/// What a record of plain text or Markdown is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Line,
    /// What stands between blank lines, or in Markdown a block.
    Paragraph,
    File,
}

impl Unit {
    pub const ALL: [Self; 3] = [Self::Line, Self::Paragraph, Self::File];

    pub fn name(self) -> &'static str {
        ["line", "paragraph", "file"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.name().eq_ignore_ascii_case(name))
    }
}

/// The flags that describe input files, and what a command or model needs from them.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    /// The names of a table's columns; `_` skips one.
    pub columns: Vec<Word>,
    /// Default names for a table that has neither `columns` nor a header. The first list of the right length is used.
    pub default_columns: Vec<Vec<Word>>,
    /// The member or column that has the text, or the tokens.
    pub text: Option<Word>,
    /// The members or columns that have spans.
    pub spans: Vec<Word>,
    pub offsets: Option<OffsetUnit>,
    /// Without one, each file of plain text shows whether its lines are records or were wrapped.
    pub unit: Option<Unit>,
    pub map: LabelMap,
    /// Whether a record or a file that cannot be read is left out and listed.
    pub skips_bad: bool,
    pub encoding: Option<&'static Encoding>,
    pub empty: Option<Empty>,
    pub annotator: Option<Word>,
    pub merge: Merge,
    /// Whether the options also apply to other files, such as a dev set. Then it is no error if these files have no
    /// annotators or are no store, since `--annotator` or `--project` may be meant for the others.
    pub describes_other_files: bool,
    /// The project to read from a store.
    pub project: Option<String>,
    /// Keys of CoNLL-U's MISC column to read as layers.
    pub misc: Vec<Word>,
    /// Layers that are asked for by name. CoNLL-U's `lemma` and `deprel` are read only then.
    pub wanted: Vec<Word>,
    /// The members of JSON records that hold features of their tokens.
    pub features: Vec<Word>,
    /// Whether every layer is needed, and not only those `wanted`. Integer tags without names
    /// are an error in a layer that is needed, and otherwise pass through.
    pub needs_all: bool,
    /// For each layer of integer tags, the tag that each number stands for.
    pub label_names: IndexMap<Word, Vec<Word>>,
    /// Whether a corpus without any labels has its classes in a plain member or column, if one looks like it.
    pub seeks_classes: bool,
    /// Whether the `evidence` of predictions is read, to be scored. Otherwise it is dropped, as it would no longer fit
    /// the labels once they changed.
    pub keeps_evidence: bool,
    /// The same for the confidence of spans in tagloom's JSON, which a table of spans shows.
    pub keeps_confidence: bool,
    pub tokeniser: Tokeniser,
    /// Whether raw text will be split again, by rules that are learnt from it.
    pub is_for_training: bool,
    /// Whether standard input's format is guessed from what has arrived, without waiting for more.
    pub eager: bool,
}

impl ReadOptions {
    pub fn set_encoding(&mut self, name: &str) -> Result<()> {
        // The Encoding Standard knows `latin1` and `utf-16le`; Python's users type `latin-1` and `utf_16_le`.
        let name = name.to_ascii_lowercase();
        let spellings = [
            name.clone(),
            name.replace('_', "-"),
            name.replace(['-', '_'], ""),
            name.replace('_', "-").replace("16-", "16").replace("-sig", ""),
        ];
        self.encoding =
            spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let fix = "use a name such as utf-8, utf-16le, windows-1252, latin1, shift_jis or gb18030";
        self.encoding
            .map(drop)
            .ok_or_else(|| Place::default().error(format!("{} is not a known encoding", quote(&name)), fix))
    }

    /// For files beside those that these options describe, which may have another format and no features.
    pub fn for_other_files(&self) -> Self {
        let default_columns = [&self.columns].into_iter().chain(&self.default_columns).cloned().collect();
        Self {
            format: None,
            columns: Vec::new(),
            spans: Vec::new(),
            features: Vec::new(),
            default_columns,
            describes_other_files: true,
            ..self.clone()
        }
    }

    /// Whether the files are read for the sake of their labels.
    pub(crate) fn seeks_labels(&self) -> bool {
        !self.describes_other_files && (self.is_for_training || self.seeks_classes || !self.wanted.is_empty())
    }

    pub(crate) fn wants(&self, layer: &str) -> bool {
        self.wanted.iter().any(|wanted| same_name(wanted, layer))
    }

    pub(crate) fn names_spans(&self, member: &str) -> bool {
        self.spans.iter().any(|name| same_name(name, member))
    }

    pub(crate) fn has_label_names(&self, layer: &str) -> bool {
        self.label_names.keys().any(|name| same_name(name, layer))
    }

    pub(crate) fn needs(&self, layer: &str) -> bool {
        self.needs_all || self.wants(layer)
    }

    /// The tag that `value` stands for in `layer`: itself, unless it is a number and the layer has names.
    pub(crate) fn label_of(
        &self,
        layer: &str,
        value: &str,
        place: impl FnOnce() -> Place,
    ) -> Result<Option<Word>> {
        let names = self.label_names.iter().find(|(name, _)| same_name(name, layer));
        match names.and_then(|(_, names)| Some((names, value.trim().parse().ok()?))) {
            Some((names, number)) => label_of_number(number, names, layer, &place()),
            None => Ok(Some(clean(value))),
        }
    }

    /// The same for each of `classes`. `None` if the only one is unknown.
    pub(crate) fn classes_of(&self, layer: &str, classes: Classes, place: &Place) -> Result<Option<Classes>> {
        let mut fault = None;
        let named = classes.renamed(|class| {
            let name = self.label_of(layer, class, || place.clone());
            name.map_err(|error| fault = Some(error)).ok().flatten().unwrap_or_default()
        });
        fault.map_or(Ok(named), Err)
    }
}

/// Negative numbers are unknown: Hugging Face writes -1 in unlabelled splits and -100 for ignored tokens.
fn label_of_number(number: i64, names: &[Word], layer: &str, place: &Place) -> Result<Option<Word>> {
    let Ok(index) = usize::try_from(number) else { return Ok(None) };
    names.get(index).cloned().map(Some).ok_or_else(|| {
        let cause = format!("{} has the label {number}, but only {} names", quote(layer), names.len());
        place.error(cause, format!("name every label, from 0, with --label-names {layer}=O,B-PER,…"))
    })
}
