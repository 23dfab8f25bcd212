//! The networks' part of a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Ngrams, Vectors};
use tagloom_nn::{Pooling, Tuning};

use super::bilstm::char_lm;
use super::parameters::{is_weight, pack_parameters, unpack_parameters};
use super::{
    Alphabet, CharLm, ClassifierBinding, Network, NetworkInputs, NetworkSpec, Networks, PretrainedEncoders,
    output_mix,
};
use crate::Result;
use crate::encoders::neural::transformer::{EncoderHeader, PretrainedEncoder};
use crate::io::{Damage, TensorReader, TensorWriter, require};
use crate::labels::Head;
use crate::settings::{MAX_DEPTH, MAX_WIDTH};

#[derive(Serialize, Deserialize)]
pub(crate) struct NetworksHeader {
    alphabet: Alphabet,
    vectors: Option<VectorsHeader>,
    char_lm: Option<char_lm::Header>,
    members: Vec<MemberHeader>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    encoders: Vec<EncoderHeader>,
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
    shape: NetworkSpec,
    shares_weights: bool,
    epochs: [usize; 2],
}

fn unpack_encoders(
    headers: Vec<EncoderHeader>,
    networks: &[MemberHeader],
    tensors: &TensorReader,
) -> std::result::Result<Option<PretrainedEncoders>, Damage> {
    if headers.is_empty() {
        return Ok(None);
    }
    let unpack = |(index, header)| {
        PretrainedEncoder::unpack(&format!("encoder{index}"), header, tensors).map(Arc::new)
    };
    let encoders = PretrainedEncoders {
        members: headers.into_iter().enumerate().map(unpack).collect::<std::result::Result<_, _>>()?,
        is_frozen: networks
            .iter()
            .all(|own| matches!(&own.shape, NetworkSpec::Probe(probe) if probe.tuning == Tuning::Frozen)),
        moments: tensors.get("moments")?.into(),
    };
    let PretrainedEncoders { members, is_frozen, moments } = &encoders;
    let is_sound = moments.len() == 2 * encoders.width() && moments.iter().copied().all(is_weight);
    require(is_sound && (*is_frozen || members.len() == 1), "encoders")?;
    Ok(Some(encoders))
}

/// Whether a network of this `shape` reads what `lexicon` gives, and has this many `outputs` and these classifiers.
fn fits(shape: &NetworkSpec, lexicon: &NetworkInputs, outputs: usize, seats: &[ClassifierBinding]) -> bool {
    let classifiers =
        seats.iter().enumerate().map(|(number, seat)| seat.classifier(number, lexicon.encoders.is_some()));
    match (shape, &lexicon.encoders) {
        (NetworkSpec::BiLstm(shape), None) => {
            [shape.words, shape.side_features, shape.characters, shape.fixed] == lexicon.sizes()
                && [shape.embedding, shape.char_hidden, shape.language_model]
                    .iter()
                    .all(|&width| width <= MAX_WIDTH)
                && (1..=MAX_WIDTH).contains(&shape.hidden)
                && (1..=MAX_DEPTH).contains(&shape.depth)
                && shape
                    .projection
                    .is_none_or(|width| (1..=MAX_WIDTH).contains(&width) && shape.char_hidden > 0)
                && classifiers.eq(shape.classifiers.iter().cloned())
                && shape.inputs() > 0
                && shape.outputs == outputs
        }
        (NetworkSpec::Probe(probe), Some(encoders)) => {
            let sets = match probe.tuning {
                Tuning::Adapters(own) => {
                    (own.layers > 0 && (1..=MAX_WIDTH).contains(&own.width)).then_some(own.sets)
                }
                _ => Some(1),
            };
            [probe.features, probe.side_features] == [encoders.width(), lexicon.clues.len()]
                && probe.architecture == encoders.members[0].architecture()
                && (probe.tuning == Tuning::Frozen) == encoders.is_frozen
                && sets == Some(probe.outputs.len())
                && classifiers.eq(probe.classifiers.iter().map(|(_, own)| own.clone()))
                && probe.classifiers.is_sorted_by_key(|(set, _)| *set)
                && probe
                    .classifiers
                    .iter()
                    .all(|(set, own)| *set < probe.outputs.len() && own.pooling != Pooling::Last)
                && probe.outputs.iter().all(|own| (1..=outputs).contains(own))
                && probe.outputs.iter().sum::<usize>() == outputs
        }
        _ => false,
    }
}

impl Networks {
    pub(crate) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> Result<NetworksHeader> {
        let NetworkInputs { words, clues, alphabet, vectors, char_lm, encoders } = self.inputs.as_ref();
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
        encoders.iter().for_each(|encoders| tensors.add("moments".into(), &encoders.moments));
        let encoders = encoders.iter().flat_map(|encoders| &encoders.members).enumerate();
        let encoders = encoders.map(|(index, own)| own.pack(&format!("encoder{index}"), tensors)).collect();
        Ok(NetworksHeader { alphabet: alphabet.clone(), vectors, char_lm, members, encoders })
    }

    pub(crate) fn unpack(
        header: NetworksHeader,
        mut heads: &[Head],
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        let vectors = header.vectors.map(|VectorsHeader { width, ngrams, scale }| {
            let (keys, values) = (tensors.get("vectors.words")?, tensors.get_bytes::<f32>("vectors.values")?);
            let vectors =
                Vectors::from_parts(width, keys, ngrams, values).filter(|_| (0.0..1e7).contains(&scale));
            vectors
                .map(|vectors| (vectors, scale))
                .ok_or_else(|| Damage::from("its word vectors are malformed"))
        });
        let lexicon = NetworkInputs {
            words: tensors.get("words")?.into_iter().collect(),
            clues: tensors.get("clues")?.into_iter().collect(),
            alphabet: header.alphabet,
            vectors: vectors.transpose()?,
            char_lm: header.char_lm.map(|header| CharLm::unpack(header, tensors)).transpose()?,
            encoders: unpack_encoders(header.encoders, &header.members, tensors)?,
        };
        let (mut members, seats) = (Vec::new(), ClassifierBinding::all(heads));
        require(seats.is_empty() || header.members.len() == 1, "networks")?;
        for (index, MemberHeader { heads: count, shape, shares_weights, epochs }) in
            header.members.into_iter().enumerate()
        {
            let own: Vec<&Head> = heads.split_off(..count).unwrap_or_default().iter().collect();
            let mix = output_mix(&own, shares_weights, |head| shape.gain(head));
            require(!own.is_empty() && fits(&shape, &lexicon, mix.inputs(), &seats), "network's sizes")?;
            let parameters = unpack_parameters(&format!("network{index}"), &shape.parts(), tensors)?;
            let states = own.iter().map(|head| head.states()).collect();
            let (is_class, seats) = (own.iter().map(|head| head.is_class()).collect(), seats.clone());
            members.push(Network { shape, parameters, states, is_class, seats, shares_weights, mix, epochs });
        }
        require(heads.is_empty(), "networks")?;
        Ok(Self { inputs: Arc::new(lexicon), members })
    }
}
