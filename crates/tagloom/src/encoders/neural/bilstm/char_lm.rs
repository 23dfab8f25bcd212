//! A pretrained language model of characters, and its file.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word};
use tagloom_nn::{CharSequence, ForwardCtx, LanguageModel, Parameters, values};

use super::Alphabet;
use crate::Result;
use crate::encoders::neural::CharLmInfo;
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
    pub(crate) network: LanguageModel,
    pub(crate) parameters: Parameters,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CharLmHeader {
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

    /// A model file holds it in the same form as its own file does.
    pub(super) fn pack(&self, tensors: &mut TensorWriter) -> Result<CharLmHeader> {
        pack_parameters("pretrained", &self.parameters, tensors)?;
        Ok(CharLmHeader {
            format_version: FORMAT_VERSION,
            alphabet: self.alphabet.clone(),
            hidden: self.network.hidden,
        })
    }

    pub(super) fn unpack(header: CharLmHeader, tensors: &TensorReader) -> std::result::Result<Self, Damage> {
        require((1..=MAX_WIDTH).contains(&header.hidden), "language model's sizes")?;
        let network = LanguageModel { characters: header.alphabet.size(), hidden: header.hidden };
        let parameters = unpack_parameters("pretrained", &network.param_specs(), tensors)?;
        Ok(Self { alphabet: header.alphabet, network, parameters })
    }

    pub(super) fn info(&self) -> CharLmInfo {
        CharLmInfo { hidden: self.network.hidden }
    }

    /// The number of features of a word: a state from each direction.
    pub(super) fn width(&self) -> usize {
        2 * self.network.hidden
    }

    /// For each of `sentences`, `[tokens, width]`.
    pub(super) fn features(&self, sentences: &[&[Word]]) -> Result<Vec<Vec<f32>>> {
        let encode = |tokens: &&[Word]| self.alphabet.encode(tokens.iter().map(Word::as_str));
        let sequences: Vec<CharSequence> = sentences.iter().map(encode).collect();
        let ids: Vec<&[u32]> = sequences.iter().map(CharSequence::ids).collect();
        let states = self.network.forward(&mut ForwardCtx::inference(&self.parameters), &ids)?;
        let features = self.network.word_features(&states, &Vec::from_iter(&sequences))?;
        let features = values(&features)?;
        let mut rest = features.iter().copied();
        Ok(sentences.iter().map(|tokens| rest.by_ref().take(tokens.len() * self.width()).collect()).collect())
    }
}
