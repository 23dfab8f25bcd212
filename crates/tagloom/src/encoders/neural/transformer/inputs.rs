//! Turns sentences into the input of a linear head on pretrained transformers.

use tagloom_corpus::Record;
use tagloom_nn::{CharSequence, Classifier, LinearHead, Pooling, SentenceIds, Tuning};

use super::encoder::EncoderHeader;
use super::encoders::PretrainedEncoders;
use crate::Result;
use crate::encoders::neural::side_features::SideFeatures;
use crate::encoders::neural::{EncodedSentence, VectorCache};
use crate::encoders::sparse::Featuriser;
use crate::io::{Damage, TensorReader, TensorWriter};
use crate::settings::MAX_WIDTH;

/// The pretrained encoders, and the side features that are read beside their vectors.
#[derive(Debug, Clone)]
pub(crate) struct TransformerInputs {
    pub(crate) encoders: PretrainedEncoders,
    side_features: SideFeatures,
}

impl TransformerInputs {
    /// With the side features of the training `sentences`.
    pub(crate) fn learn(
        sentences: &[&Record],
        featuriser: &Featuriser,
        encoders: PretrainedEncoders,
    ) -> Result<Self> {
        Ok(Self { encoders, side_features: SideFeatures::learn(sentences, featuriser)? })
    }

    /// Adds the new side features of `sentences`.
    pub(crate) fn extend(&mut self, sentences: &[&Record], featuriser: &Featuriser) -> Result<()> {
        self.side_features.extend(sentences, featuriser)
    }

    pub(crate) fn side_feature_count(&self) -> usize {
        self.side_features.count()
    }

    /// The encoders read the tokens' text, so no word or character has an id.
    pub(crate) fn ids(&self, sentence: &Record, featuriser: &Featuriser) -> Result<SentenceIds> {
        Ok(SentenceIds {
            words: vec![None; sentence.tokens.len()],
            side_features: self.side_features.ids(sentence, featuriser)?,
            characters: CharSequence::default(),
        })
    }

    /// Each token's vector from frozen encoders. An encoder that is tuned has no fixed part: it runs in the forward pass.
    pub(crate) fn fixed(
        &self,
        sentences: &[&EncodedSentence],
        cache: Option<&VectorCache>,
    ) -> Result<Vec<f32>> {
        if self.encoders.is_frozen { self.encoders.frozen_vectors(sentences, cache) } else { Ok(Vec::new()) }
    }

    pub(crate) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> Vec<EncoderHeader> {
        self.side_features.pack(tensors);
        self.encoders.pack(tensors)
    }

    pub(crate) fn unpack(
        headers: Vec<EncoderHeader>,
        is_frozen: bool,
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        Ok(Self {
            side_features: SideFeatures::unpack(tensors)?,
            encoders: PretrainedEncoders::unpack(headers, is_frozen, tensors)?,
        })
    }

    /// Whether a linear `head` from a file reads these inputs, has this many `outputs` and these `classifiers`, and is of
    /// a size that training could have made.
    pub(crate) fn can_feed(&self, head: &LinearHead, outputs: usize, classifiers: &[Classifier]) -> bool {
        let sets = head.outputs.len();
        let reads_these = head.features == self.encoders.width()
            && head.side_features == self.side_features.count()
            && head.architecture == self.encoders.first().architecture()
            && (head.tuning == Tuning::Frozen) == self.encoders.is_frozen;
        let has_sound_sets = match head.tuning {
            Tuning::Adapters(adapters) => {
                adapters.sets == sets && adapters.layers > 0 && (1..=MAX_WIDTH).contains(&adapters.width)
            }
            Tuning::Top(layers) => sets == 1 && layers > 0,
            Tuning::Frozen | Tuning::Full => sets == 1,
        };
        // A transformer has no last state to pool.
        let has_classifiers = head.classifiers.iter().map(|(_, classifier)| classifier).eq(classifiers)
            && head.classifiers.is_sorted_by_key(|(set, _)| *set)
            && head
                .classifiers
                .iter()
                .all(|(set, classifier)| *set < sets && classifier.pooling != Pooling::Last);
        let has_outputs = head.outputs.iter().all(|of_set| (1..=outputs).contains(of_set))
            && head.outputs.iter().sum::<usize>() == outputs;
        reads_these && has_sound_sets && has_classifiers && has_outputs
    }
}
