//! An encoder whose weights are in memory, so that it can be run.

use std::ops::Range;

use indexmap::IndexMap;
use indexmap::map::Entry;
use tagloom_corpus::Word;
use tagloom_nn::{Architecture, ForwardCtx, Parameters, Sublayer, Tensor, Transformer, Tuning, Windows};

use super::sources::{Bundle, Sources};
use super::subwords::{SubwordTokenizer, Subwords};
use crate::Result;

/// Only the embeddings of subwords stay in its `sources`, to be read as they occur.
pub(super) struct LoadedEncoder {
    /// With only the layers that are used.
    pub(super) architecture: Architecture,
    sources: Sources,
    tokenizer: SubwordTokenizer,
    /// `[positions, width]`. The embedding of the first token type, which every subword has, is added in already.
    position_embeddings: Vec<f32>,
    transformer: Transformer,
    /// The names of the tensors that it needs.
    used_tensors: Vec<String>,
}

/// The weights and the bias of `sublayer`, as PyTorch stores them. Their names are added to `used_tensors`.
fn read_sublayer(
    sources: &Sources,
    sublayer: Sublayer,
    [inputs, outputs]: [usize; 2],
    used_tensors: &mut Vec<String>,
) -> Result<[Vec<f32>; 2]> {
    let modules = sources.config.family.modules(sublayer);
    let (mut weights, mut bias) = (Vec::new(), Vec::new());
    for module in &modules {
        for (values, suffix, width) in [(&mut weights, "weight", inputs), (&mut bias, "bias", 1)] {
            let name = format!("{module}.{suffix}");
            values.append(&mut sources.weights.rows(&name, 0..outputs / modules.len(), width)?);
            used_tensors.push(name);
        }
    }
    Ok([weights, bias])
}

impl LoadedEncoder {
    /// Loads the first so many `layers`, or all.
    pub(super) fn new(sources: Sources, layers: Option<usize>) -> Result<Self> {
        let Sources { config, weights, place, .. } = &sources;
        let pretrained_layers = config.architecture.layers;
        let layers = layers.unwrap_or(pretrained_layers);
        if layers > pretrained_layers {
            let cause = format!("`depth` is {layers}, and the encoder has {pretrained_layers} layers");
            return Err(place.error(cause, "give a smaller one, or leave it out").into());
        }
        let architecture = Architecture { layers, ..config.architecture };
        let tokenizer = SubwordTokenizer::new(&sources.tokenizer_json, config.positions.len(), place)?;

        let names = config.family.embedding_tensors();
        let mut used_tensors = vec![names.subwords.to_owned(), names.positions.to_owned()];
        let mut position_embeddings =
            weights.rows(names.positions, config.positions.clone(), architecture.width)?;
        if let Some(token_types) = names.token_types {
            let first_type = weights.rows(token_types, 0..1, architecture.width)?;
            for (value, of_type) in position_embeddings.iter_mut().zip(first_type.iter().cycle()) {
                *value += of_type;
            }
            used_tensors.push(token_types.into());
        }
        let transformer = Transformer::new(architecture, |sublayer, shape| {
            read_sublayer(&sources, sublayer, shape, &mut used_tensors)
        })?;
        Ok(Self { architecture, sources, tokenizer, position_embeddings, transformer, used_tensors })
    }

    pub(super) fn bundle(&self) -> Result<Bundle> {
        Ok(Bundle {
            config_json: self.sources.config_json.clone(),
            tokenizer_json: self.sources.tokenizer_json.clone(),
            weights: self.sources.weights.extract(&self.used_tensors)?,
        })
    }

    /// Gives the `parameters` that full tuning trains their pretrained values.
    pub(super) fn copy_weights_to(&self, parameters: &Parameters) -> Result<()> {
        self.transformer.load_pretrained(parameters, |sublayer, shape| {
            read_sublayer(&self.sources, sublayer, shape, &mut Vec::new())
        })
    }

    /// As [`Transformer::word_vectors`], for the words of `sentences`.
    pub(super) fn word_vectors(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        sentences: &[&[Word]],
        groups: &[Range<usize>],
    ) -> Result<Vec<Tensor>> {
        let subwords = self.tokenizer.tokenize(sentences)?;
        let windows = Windows {
            embeddings: self.embed(&subwords)?,
            lengths: subwords.window_lengths,
            word_ids: subwords.word_ids,
            words: subwords.words,
        };
        Ok(self.transformer.word_vectors(ctx, tuning, &windows, groups)?)
    }

    /// `[subwords, width]`: the sum of each subword's embedding and that of its position in its window.
    fn embed(&self, subwords: &Subwords) -> Result<Vec<f32>> {
        let width = self.architecture.width;
        let table = self.sources.config.family.embedding_tensors().subwords;
        let positions = subwords.window_lengths.iter().flat_map(|&length| 0..length);
        let mut rows_read = IndexMap::new();
        let mut embeddings = Vec::with_capacity(subwords.ids.len() * width);
        for (id, position) in subwords.ids.iter().map(|&id| id as usize).zip(positions) {
            let row = match rows_read.entry(id) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.sources.weights.rows(table, id..id + 1, width)?),
            };
            embeddings
                .extend(row.iter().zip(&self.position_embeddings[position * width..]).map(|(a, b)| a + b));
        }
        Ok(embeddings)
    }
}
