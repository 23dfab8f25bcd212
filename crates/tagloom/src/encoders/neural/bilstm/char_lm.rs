//! A pretrained language model of characters, and its file.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word};
use tagloom_nn::{CharSequence, ForwardCtx, LanguageModel, Parameters, values};

use super::Alphabet;
use crate::Result;
use crate::encoders::neural::parameters::{pack_parameters, unpack_parameters};
use crate::io::{Damage, FileKind, TensorReader, TensorWriter, read_file, require};
use crate::settings::MAX_WIDTH;

const FORMAT_VERSION: u64 = 1;
const FILE: FileKind = FileKind {
    key: "tagloom-char-lm",
    name: "character language model",
    command: "pretrain --out",
    versions: &[("format", 1..=FORMAT_VERSION)],
};

/// What `tagloom pretrain` makes.
#[derive(Debug, Clone)]
pub struct CharLm {
    pub(crate) alphabet: Alphabet,
    pub(crate) shape: LanguageModel,
    pub(crate) parameters: Parameters,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    format_version: u64,
    alphabet: Alphabet,
    hidden: usize,
}

impl CharLm {
    /// Reads and checks a file.
    pub fn load(path: &Path) -> Result<Self> {
        FILE.open(&read_file(path)?, &Place::file(path.display()), true, Self::unpack)
    }

    /// Replaces `path` atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut tensors = TensorWriter::default();
        let header = self.pack(&mut tensors)?;
        tensors.save(FILE, &header, path)
    }

    pub(crate) fn pack(&self, tensors: &mut TensorWriter) -> Result<Header> {
        pack_parameters("pretrained", &self.parameters, tensors)?;
        Ok(Header {
            format_version: FORMAT_VERSION,
            alphabet: self.alphabet.clone(),
            hidden: self.shape.hidden,
        })
    }

    pub(crate) fn unpack(header: Header, tensors: &TensorReader) -> std::result::Result<Self, Damage> {
        require((1..=MAX_WIDTH).contains(&header.hidden), "language model's sizes")?;
        let shape = LanguageModel { characters: header.alphabet.size(), hidden: header.hidden };
        let parameters = unpack_parameters("pretrained", &shape.param_specs(), tensors)?;
        Ok(Self { alphabet: header.alphabet, shape, parameters })
    }

    /// The number of features of a word.
    pub(crate) fn width(&self) -> usize {
        2 * self.shape.hidden
    }

    /// For each of `sentences`, `[tokens, width]`.
    pub(crate) fn features(&self, sentences: &[&[Word]]) -> Result<Vec<Vec<f32>>> {
        let spell = |tokens: &&[Word]| self.alphabet.spell(tokens.iter().map(Word::as_str));
        let spellings: Vec<CharSequence> = sentences.iter().map(spell).collect();
        let texts: Vec<&[u32]> = spellings.iter().map(CharSequence::ids).collect();
        let states = self.shape.forward(&mut ForwardCtx::inference(&self.parameters), &texts)?;
        let words = self.shape.word_features(&states, &spellings.iter().collect::<Vec<_>>())?;
        let words = values(&words)?;
        let mut rest = words.iter().copied();
        Ok(sentences.iter().map(|tokens| rest.by_ref().take(tokens.len() * self.width()).collect()).collect())
    }
}
