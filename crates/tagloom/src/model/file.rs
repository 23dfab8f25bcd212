//! The model file: safetensors with a JSON header. `docs/models.md` describes it.

use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{AtomicFile, Place, Tokeniser, Word, limits};
use tagloom_crf::{Crf, Transitions};

use super::tensors::{Packer, Unpacker};
use super::{Calibration, Component, Encoder, Head, MAX_TAGS, MAX_TYPES, Model, Report};
use crate::sparse::{FEATURES_VERSION, Featuriser, Gazetteer, Vocabulary, Weights};
use crate::{Coupling, Result};

pub(crate) const FORMAT_VERSION: u64 = 1;
const TOKENISER_VERSION: u64 = 1;

/// No trained score comes near this, and sums of such scores stay finite.
const LARGEST_SCORE: f64 = 1e6;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    features_version: u64,
    tokeniser_version: u64,
    heads: Vec<Head>,
    calibrations: Vec<Calibration>,
    /// The first pass, then the second.
    components: Vec<ComponentHeader>,
    inputs: Vec<Word>,
    columns: Vec<Word>,
    report: Report,
}

#[derive(Serialize, Deserialize)]
struct ComponentHeader {
    encoder: EncoderName,
    coupling: Coupling,
    heads: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EncoderName {
    Sparse,
}

fn require(holds: bool, what: &str) -> std::result::Result<(), String> {
    if holds { Ok(()) } else { Err(format!("its {what} do not fit the rest")) }
}

impl Model {
    /// Fails as [`Model::save`] would for `path`, without touching what is there.
    pub fn check_writable(path: &Path) -> Result<()> {
        Ok(AtomicFile::create(path)
            .map(drop)
            .map_err(|error| Place::file(path.display()).cannot_read(error))?)
    }

    /// Replaces `path` atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || {
            let mut file = AtomicFile::create(path)?;
            file.write_all(&self.to_bytes()?)?;
            file.commit()
        };
        Ok(write().map_err(|error| Place::file(path.display()).cannot_read(error))?)
    }

    /// Reads and checks a model. No code in the file is run.
    pub fn load(path: &Path) -> Result<Self> {
        let (place, mut bytes) = (Place::file(path.display()), Vec::new());
        let mut read = || {
            // A corpus that was named in the model's place may be huge, so its start is checked first.
            let mut file = std::fs::File::open(path)?;
            Read::by_ref(&mut file).take(9).read_to_end(&mut bytes)?;
            if starts_as_safetensors(&bytes) { file.read_to_end(&mut bytes) } else { Ok(0) }
        };
        read().map_err(|error| place.cannot_read(error))?;
        Self::from_bytes(&bytes, &place, true)
    }

    /// The model in `bytes`. Without `verifies_checksum`, a fuzzer can reach the checks behind it.
    pub fn from_bytes(bytes: &[u8], place: &Place, verifies_checksum: bool) -> Result<Self> {
        let foreign =
            || place.error("this is not a tagloom model", "name the file that `tagloom train --out` wrote");
        let damaged = |why: &str| {
            place.error(
                format!("the model is damaged: {}", tagloom_corpus::printable(why)),
                "copy it again, or train it again",
            )
        };
        if !starts_as_safetensors(bytes) {
            return Err(foreign().into());
        }
        let tensors = Unpacker::new(bytes)
            .map_err(|error| damaged(&format!("it is truncated, or its layout is wrong ({error})")))?;
        let header: serde_json::Value = serde_json::from_str(tensors.header.as_ref().ok_or_else(foreign)?)
            .map_err(|error| damaged(&error.to_string()))?;
        for (part, newest) in
            [("format", FORMAT_VERSION), ("features", FEATURES_VERSION), ("tokeniser", TOKENISER_VERSION)]
        {
            if let Some(version) =
                header[format!("{part}_version")].as_u64().filter(|&version| version > newest)
            {
                let cause = format!(
                    "the model is from a later tagloom: its {part} version is {version}, and this one reads up to {newest}"
                );
                return Err(place.error(cause, "upgrade tagloom to a newer version").into());
            }
        }
        if verifies_checksum && !tensors.is_intact() {
            return Err(damaged("its checksum is wrong").into());
        }
        let header = serde_json::from_value(header).map_err(|error| damaged(&error.to_string()))?;
        Ok(Self::unpack(header, &tensors).map_err(|why| damaged(&why))?)
    }

    fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut tensors = Packer::default();
        tensors.add("features".into(), self.featuriser.vocabulary.keys());
        tensors.add("gazetteer".into(), self.featuriser.gazetteer.to_lines().as_bytes());
        tensors.add("tokeniser".into(), &serde_json::to_vec(&self.tokeniser)?);
        let mut components = Vec::new();
        for (index, Component { heads, encoder, crf }) in
            [&self.first_pass].into_iter().chain(&self.second_pass).enumerate()
        {
            let Encoder::Sparse(weights) = encoder;
            for (layer, (weights, transitions)) in weights.iter().zip(crf.transitions()).enumerate() {
                let (ends, columns, values) = weights.parts();
                tensors.add(format!("{index}.{layer}.ends"), ends);
                tensors.add(format!("{index}.{layer}.columns"), columns);
                tensors.add(format!("{index}.{layer}.values"), values);
                tensors.add(format!("{index}.{layer}.transitions"), transitions.scores());
            }
            crf.pairs()
                .enumerate()
                .for_each(|(pair, matrix)| tensors.add(format!("{index}.pair{pair}"), matrix));
            components.push(ComponentHeader {
                encoder: EncoderName::Sparse,
                coupling: Coupling::from_crf(crf.coupling()),
                heads: heads.clone(),
            });
        }
        let header = Header {
            format_version: FORMAT_VERSION,
            features_version: FEATURES_VERSION,
            tokeniser_version: TOKENISER_VERSION,
            heads: self.heads.clone(),
            calibrations: self.calibrations.clone(),
            components,
            inputs: self.featuriser.inputs.clone(),
            columns: self.columns.clone(),
            report: self.report.clone(),
        };
        tensors.finish(serde_json::to_string(&header)?).map_err(std::io::Error::other)
    }

    fn unpack(header: Header, tensors: &Unpacker) -> std::result::Result<Self, String> {
        let Header { heads, calibrations, components, inputs, columns, report, .. } = header;
        let is_sound = |head: &Head| {
            (1..=if head.is_span { MAX_TYPES } else { MAX_TAGS }).contains(&head.labels.len())
                && head.labels.is_sorted_by(|a, b| a < b)
                && (0.0..=1.0).contains(&head.inside_weight)
        };
        require((1..=limits::LAYERS).contains(&heads.len()) && heads.iter().all(is_sound), "labels")?;
        require(
            super::by_layer(&heads).all(|heads| heads.len() == 1 || heads.iter().all(|head| head.is_span)),
            "layers",
        )?;
        require(calibrations.len() == heads.len() && report.candidates.len() == heads.len(), "calibrations")?;
        let (first, second) = components.split_first().ok_or("it has no component")?;
        let is_one_head =
            |component: &ComponentHeader| matches!(component.heads[..], [head] if head < heads.len());
        require(
            first.heads.iter().copied().eq(0..heads.len()) && second.iter().all(is_one_head),
            "components",
        )?;

        let mut components = components
            .iter()
            .enumerate()
            .map(|(index, component)| unpack_component(index, component, &heads, tensors));
        let first_pass = components.next().ok_or("it has no component")??;
        let second_pass = components.collect::<std::result::Result<_, _>>()?;
        let gazetteer = Gazetteer::from_lines(
            &String::from_utf8(tensors.get("gazetteer")?).map_err(|error| error.to_string())?,
        );
        let tokeniser: Tokeniser =
            serde_json::from_slice(&tensors.get::<u8>("tokeniser")?).map_err(|error| error.to_string())?;
        let featuriser =
            Featuriser { vocabulary: Vocabulary::from_keys(tensors.get("features")?), inputs, gazetteer };
        Ok(Self { heads, calibrations, featuriser, first_pass, second_pass, tokeniser, columns, report })
    }
}

/// A safetensors file starts with the length of its JSON header, which is under 100 MB.
fn starts_as_safetensors(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, 0..=5, 0, 0, 0, 0, b'{', ..])
}

fn unpack_component(
    index: usize,
    header: &ComponentHeader,
    heads: &[Head],
    tensors: &Unpacker,
) -> std::result::Result<Component, String> {
    let is_score = |score: f64| score.abs() < LARGEST_SCORE;
    let (mut weights, mut transitions) = (Vec::new(), Vec::new());
    for (layer, head) in header.heads.iter().map(|&head| &heads[head]).enumerate() {
        let name = |part: &str| format!("{index}.{layer}.{part}");
        let values: Vec<f32> = tensors.get(&name("values"))?;
        require(values.iter().all(|&value| is_score(value.into())), "weights")?;
        weights.push(
            Weights::from_parts(head, tensors.get(&name("ends"))?, tensors.get(&name("columns"))?, values)
                .ok_or("its weights do not fit its labels")?,
        );

        let scores: Vec<f64> = tensors.get(&name("transitions"))?;
        require(scores.len() == Transitions::size(head.states()), "transitions")?;
        require(
            scores
                .iter()
                .zip(head.neutral_transitions())
                .all(|(&score, neutral)| if neutral == 0.0 { is_score(score) } else { score == neutral }),
            "transitions",
        )?;
        transitions.push(Transitions::new(head.states(), scores));
    }
    let (coupling, states) =
        (header.coupling.of_crf(), transitions.iter().map(Transitions::states).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (pair, size) in Crf::pair_sizes(coupling, &states).into_iter().enumerate() {
        let matrix: Vec<f64> = tensors.get(&format!("{index}.pair{pair}"))?;
        require(matrix.len() == size && matrix.iter().copied().all(is_score), "coupling matrices")?;
        pairs.push(matrix);
    }
    Ok(Component {
        heads: header.heads.clone(),
        encoder: Encoder::Sparse(weights),
        crf: Crf::new(coupling, transitions, pairs),
    })
}
