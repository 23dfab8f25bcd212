//! The networks' part of a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Ngrams, Vectors};
use tagloom_nn::{BiLstm, Parameters, Part, values};

use super::{Alphabet, CharLm, Lexicon, Network, Networks, char_lm, output_mix};
use crate::Result;
use crate::model::Head;
use crate::settings::{MAX_DEPTH, MAX_WIDTH};
use crate::tensors::{Packer, Unpacker, Unsound, require};

#[derive(Serialize, Deserialize)]
pub(crate) struct NetworksHeader {
    alphabet: Alphabet,
    vectors: Option<VectorsHeader>,
    char_lm: Option<char_lm::Header>,
    members: Vec<MemberHeader>,
}

#[derive(Serialize, Deserialize)]
struct VectorsHeader {
    width: usize,
    ngrams: Option<Ngrams>,
    scale: f32,
}

#[derive(Serialize, Deserialize)]
struct MemberHeader {
    /// How many heads it scores, after those of the members before it.
    heads: usize,
    shape: BiLstm,
    shares_weights: bool,
    epochs: [usize; 2],
}

/// No sound training comes near this bound, and within it every score is finite.
pub(crate) fn is_weight(weight: f32) -> bool {
    weight.abs() < 1e4
}

pub(super) fn pack_parameters(prefix: &str, parameters: &Parameters, tensors: &mut Packer) -> Result<()> {
    for (name, weights) in parameters.iter() {
        tensors.add(format!("{prefix}.{name}"), &values(weights)?);
    }
    Ok(())
}

pub(super) fn unpack_parameters(
    prefix: &str,
    parts: &[Part],
    tensors: &Unpacker,
) -> std::result::Result<Parameters, Unsound> {
    let mut matrices = Vec::new();
    for part in parts {
        let weights: Vec<f32> = tensors.get(&format!("{prefix}.{}", part.name))?;
        require(weights.len() == part.size() && weights.iter().copied().all(is_weight), "network's weights")?;
        matrices.push(weights);
    }
    let mut matrices = matrices.into_iter();
    Parameters::from_values(parts, |_| Ok(matrices.next().unwrap_or_default()))
        .map_err(|error| error.to_string())
}

impl Networks {
    pub(crate) fn pack<'a>(&'a self, tensors: &mut Packer<'a>) -> Result<NetworksHeader> {
        let Lexicon { words, clues, alphabet, vectors, char_lm } = self.lexicon.as_ref();
        tensors.add("words".into(), &Vec::from_iter(words.iter().copied()));
        tensors.add("clues".into(), &Vec::from_iter(clues.iter().copied()));
        let vectors = vectors.as_ref().map(|(vectors, scale)| {
            let (keys, ngrams, values) = vectors.parts();
            tensors.add("vectors.words".into(), keys);
            tensors.add_bytes::<f32>("vectors.values".into(), values);
            VectorsHeader { width: vectors.width(), ngrams, scale: *scale }
        });
        let mut members = Vec::new();
        for (index, Network { shape, parameters, states, shares_weights, epochs, .. }) in
            self.members.iter().enumerate()
        {
            pack_parameters(&format!("network{index}"), parameters, tensors)?;
            members.push(MemberHeader {
                heads: states.len(),
                shape: shape.clone(),
                shares_weights: *shares_weights,
                epochs: *epochs,
            });
        }
        let char_lm = char_lm.as_ref().map(|char_lm| char_lm.pack(tensors)).transpose()?;
        Ok(NetworksHeader { alphabet: alphabet.clone(), vectors, char_lm, members })
    }

    pub(crate) fn unpack(
        header: NetworksHeader,
        mut heads: &[Head],
        tensors: &Unpacker,
    ) -> std::result::Result<Self, Unsound> {
        let vectors = header.vectors.map(|VectorsHeader { width, ngrams, scale }| {
            let (keys, values) = (tensors.get("vectors.words")?, tensors.get_bytes::<f32>("vectors.values")?);
            let vectors =
                Vectors::from_parts(width, keys, ngrams, values).filter(|_| (0.0..1e7).contains(&scale));
            vectors
                .map(|vectors| (vectors, scale))
                .ok_or_else(|| Unsound::from("its word vectors are malformed"))
        });
        let lexicon = Lexicon {
            words: tensors.get("words")?.into_iter().collect(),
            clues: tensors.get("clues")?.into_iter().collect(),
            alphabet: header.alphabet,
            vectors: vectors.transpose()?,
            char_lm: header.char_lm.map(|header| CharLm::unpack(header, tensors)).transpose()?,
        };
        let mut members = Vec::new();
        for (index, MemberHeader { heads: count, shape, shares_weights, epochs }) in
            header.members.into_iter().enumerate()
        {
            let own: Vec<&Head> = heads.split_off(..count).unwrap_or_default().iter().collect();
            let mix = output_mix(&own, shares_weights);
            let is_sound = !own.is_empty()
                && [shape.words, shape.clues, shape.characters, shape.fixed] == lexicon.sizes()
                && [shape.embedding, shape.speller, shape.language_model]
                    .iter()
                    .all(|&width| width <= MAX_WIDTH)
                && (1..=MAX_WIDTH).contains(&shape.hidden)
                && (1..=MAX_DEPTH).contains(&shape.depth)
                && shape.inputs() > 0
                && shape.outputs == mix.inputs();
            require(is_sound, "network's sizes")?;
            let parameters = unpack_parameters(&format!("network{index}"), &shape.parts(), tensors)?;
            let states = own.iter().map(|head| head.states()).collect();
            members.push(Network { shape, parameters, states, shares_weights, mix, epochs });
        }
        require(heads.is_empty(), "networks")?;
        Ok(Self { lexicon: Arc::new(lexicon), members })
    }
}
