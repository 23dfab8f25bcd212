//! Audits the corpus that a model was trained on.

use tagloom_corpus::{Corpus, Notes, ReadOptions};

use super::cross_validation::audit;
use super::finding::Finding;
use crate::model::Model;
use crate::settings::Settings;
use crate::train::job::TrainRequest;
use crate::train::monitor::Monitor;

impl Model {
    /// If it has learnt from most of `gold`, and so repeats its mistakes, what an [`audit`] with the sparse encoder finds
    /// in the model's layers.
    pub fn audit_if_learnt(&self, gold: &Corpus, notes: &Notes) -> Option<Vec<Finding>> {
        let (seen, all) = self.count_seen(gold);
        let layers = Vec::from_iter(self.layers().filter(|layer| gold.is_labelled_in(layer)));
        if 2 * seen <= all || layers.is_empty() {
            return None;
        }
        let settings = Settings::new()
            .layers(layers)
            .inputs(&self.featuriser.inputs)
            .features(self.featuriser.user_feature_names())
            .split(self.tokeniser.splits_sentences());
        let (options, monitor, unseen) = (ReadOptions::default(), Monitor::default(), Notes::default());
        let found = audit(TrainRequest::new(gold, &settings, &options, &monitor, &unseen));
        // A corpus may be fit to be scored and yet too small to be divided. The rest of a report is still of use then.
        let warn =
            |error: &crate::Error| notes.add(&gold.place, &format!("its labels cannot be audited: {error}"));
        found.inspect_err(warn).ok()
    }
}
