//! The networks' part of a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Ngrams, Vectors};
use tagloom_nn::{ParamSpec, Parameters, Pooling, Tuning, values};

use super::{Alphabet, CharLm, Encoders, Lexicon, Network, Networks, Seat, Shape, char_lm, output_mix};
use crate::Result;
use crate::model::Head;
use crate::pretrained::{Encoder, EncoderHeader};
use crate::settings::{MAX_DEPTH, MAX_WIDTH};
use crate::tensors::{Packer, Unpacker, Unsound, require};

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
    shape: Shape,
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
    parts: &[ParamSpec],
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

fn unpack_encoders(
    headers: Vec<EncoderHeader>,
    networks: &[MemberHeader],
    tensors: &Unpacker,
) -> std::result::Result<Option<Encoders>, Unsound> {
    if headers.is_empty() {
        return Ok(None);
    }
    let unpack = |(index, header)| Encoder::unpack(&format!("encoder{index}"), header, tensors).map(Arc::new);
    let encoders = Encoders {
        members: headers.into_iter().enumerate().map(unpack).collect::<std::result::Result<_, _>>()?,
        is_frozen: networks
            .iter()
            .all(|own| matches!(&own.shape, Shape::Probe(probe) if probe.tuning == Tuning::Frozen)),
        moments: tensors.get("moments")?.into(),
    };
    let Encoders { members, is_frozen, moments } = &encoders;
    let is_sound = moments.len() == 2 * encoders.width() && moments.iter().copied().all(is_weight);
    require(is_sound && (*is_frozen || members.len() == 1), "encoders")?;
    Ok(Some(encoders))
}

/// Whether a network of this `shape` reads what `lexicon` gives, and has this many `outputs` and these classifiers.
fn fits(shape: &Shape, lexicon: &Lexicon, outputs: usize, seats: &[Seat]) -> bool {
    let classifiers =
        seats.iter().enumerate().map(|(number, seat)| seat.classifier(number, lexicon.encoders.is_some()));
    match (shape, &lexicon.encoders) {
        (Shape::BiLstm(shape), None) => {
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
        (Shape::Probe(probe), Some(encoders)) => {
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
    pub(crate) fn pack<'a>(&'a self, tensors: &mut Packer<'a>) -> Result<NetworksHeader> {
        let Lexicon { words, clues, alphabet, vectors, char_lm, encoders } = self.lexicon.as_ref();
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
            encoders: unpack_encoders(header.encoders, &header.members, tensors)?,
        };
        let (mut members, seats) = (Vec::new(), Seat::all(heads));
        require(seats.is_empty() || header.members.len() == 1, "networks")?;
        for (index, MemberHeader { heads: count, shape, shares_weights, epochs }) in
            header.members.into_iter().enumerate()
        {
            let own: Vec<&Head> = heads.split_off(..count).unwrap_or_default().iter().collect();
            let mix = output_mix(&own, shares_weights, |head| shape.gain(head));
            require(!own.is_empty() && fits(&shape, &lexicon, mix.inputs(), &seats), "network's sizes")?;
            let parameters = unpack_parameters(&format!("network{index}"), &shape.parts(), tensors)?;
            let states = own.iter().map(|head| head.states()).collect();
            let (is_class, seats) = (own.iter().map(|head| head.class.is_some()).collect(), seats.clone());
            members.push(Network { shape, parameters, states, is_class, seats, shares_weights, mix, epochs });
        }
        require(heads.is_empty(), "networks")?;
        Ok(Self { lexicon: Arc::new(lexicon), members })
    }
}
