//! What a linear head's outputs are multiplied by, so that one learning rate moves the emissions of any head on any
//! encoder about as fast.

use serde::{Deserialize, Serialize};

use crate::encoders::neural::is_sound_weight;
use crate::labels::Head;

/// The width of a word's vector from a `base` encoder, for which the default learning rate was chosen.
const BASE_FEATURES: f32 = 2304.0;
/// The emission of a span's state is the sum of three outputs, and that of a plain tag is only one.
const TAG_GAIN: f32 = 3.0;
const EDGE_GAINS: EdgeGains = EdgeGains { kind: 1.5, neighbour_role: 0.3, neighbour_kind: 0.2 };

/// What the first two were when format 5 was written. Its files hold no gains, so these may never change.
const FORMAT_5_BASE_FEATURES: f32 = 2304.0;
const FORMAT_5_TAG_GAIN: f32 = 3.0;

/// Trained weights mean something only with the gains that they were trained for, so a model file holds these too.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gains {
    /// For a head of spans.
    span: f32,
    /// For any other head.
    tag: f32,
    /// Format 5 has none, and gives each state of a span head an output of its own instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) edges: Option<EdgeGains>,
}

/// Scores a span by its edges, which all types share, and by its type, which all its words share.
///
/// A pretrained vector has thousands of features. With weights of its own, a state such as `E-PERSON` would fit its few
/// examples before the shared weights had learnt anything, so it has none. The words on either side of a span often name
/// its type, as in "directed by", so they have a say too.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct EdgeGains {
    /// For a word's own output for a type. Those for `O` and the roles have a gain of 1.
    pub(crate) kind: f32,
    /// For its neighbours' outputs for `O` and the roles.
    pub(crate) neighbour_role: f32,
    /// For the outputs for a type of the words just outside a span.
    pub(crate) neighbour_kind: f32,
}

impl Gains {
    /// For a new network whose word vectors have so many `features`.
    pub(crate) fn new(features: usize) -> Self {
        let span = BASE_FEATURES / features as f32;
        Self { span, tag: span * TAG_GAIN, edges: Some(EDGE_GAINS) }
    }

    /// Those of a network from a file of format 5.
    pub(crate) fn of_format_5(features: usize) -> Self {
        let span = FORMAT_5_BASE_FEATURES / features as f32;
        Self { span, tag: span * FORMAT_5_TAG_GAIN, edges: None }
    }

    pub(crate) fn of(self, head: &Head) -> f32 {
        if head.is_span() { self.span } else { self.tag }
    }

    /// Whether they are positive, and small enough that every emission is finite.
    pub(crate) fn is_sound(self) -> bool {
        let edges =
            self.edges.into_iter().flat_map(|edges| [edges.kind, edges.neighbour_role, edges.neighbour_kind]);
        edges.chain([self.span, self.tag]).all(|gain| gain > 0.0 && is_sound_weight(gain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Model;
    use crate::{Corpus, Coupling, ReadOptions, Result, Settings, Tagger};

    const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

    fn train(settings: Settings) -> Tagger {
        let corpus =
            Corpus::read([format!("{ROOT}/examples/harbour/test.tsv")], &ReadOptions::new()).unwrap();
        Tagger::train(&corpus, None, &settings.sample(4).epochs(1)).unwrap()
    }

    /// On a tiny encoder with 48 features.
    fn new_model() -> Tagger {
        train(
            Settings::new()
                .layers(["pos"])
                .encoder(&format!("{ROOT}/tests/encoders/bert"))
                .coupling(Coupling::MultiHead),
        )
    }

    /// Loads the file of `tagger` with `old` replaced by `new`, which is as long.
    fn load_edited(tagger: &Tagger, old: &str, new: &str) -> Result<Model> {
        // The header is a string within the file's JSON, so its quotes are escaped.
        let [old, new] = [old, new].map(|text| text.replace('"', "\\\"").into_bytes());
        let mut bytes = tagger.to_bytes().unwrap();
        let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes[start..start + old.len()].copy_from_slice(&new);
        Model::from_bytes(&bytes, false)
    }

    fn gains(model: &Model) -> Gains {
        model.networks().unwrap().members[0].spec.gains().unwrap()
    }

    #[test]
    fn a_files_gains_are_checked_and_without_any_it_has_those_of_format_5() {
        let tagger = new_model();
        let without = load_edited(&tagger, r#""gains":"#, r#""other":"#).unwrap();
        assert_eq!(gains(&without), Gains { span: 48.0, tag: 144.0, edges: None });
        for unsound in [r#""span":-4.0"#, r#""span":0.00"#, r#""span":1e30"#] {
            let message = load_edited(&tagger, r#""span":48.0"#, unsound).err().unwrap().to_string();
            assert!(message.contains("gains"), "{message}");
        }
    }

    #[test]
    fn a_training_from_a_parent_keeps_the_gains_in_the_parents_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("parent");
        load_edited(&new_model(), r#""span":48.0"#, r#""span":12.5"#).unwrap().save(&path).unwrap();
        let child = train(Settings::new().seed(2).init(&path));
        assert_eq!(gains(child.model()), Gains { span: 12.5, ..Gains::new(48) });
    }
}
