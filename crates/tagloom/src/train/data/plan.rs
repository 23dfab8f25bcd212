//! Decides how much a training does beside fitting one model: which heads try a stacked stage, and with which folds.

use tagloom_corpus::Notes;

use super::folds;
use crate::labels::{Head, sentence_layer_of, sentence_layers};
use crate::settings::Coupling;
use crate::train::job::Job;
use crate::train::sequences::SequenceSets;

const FOLDS: usize = 4;
/// An audit is better the more its models have seen, so it has more folds where they are cheap.
const AUDIT_FOLDS: usize = 16;
const MOST_SPARSE_EPOCHS: usize = 14;

pub(crate) struct TrainingPlan {
    /// The heads for which a stacked stage is fitted.
    pub(crate) stacked_heads: Vec<usize>,
    /// The fold of each training sequence. It is empty if they are all one text.
    pub(crate) folds: Vec<usize>,
    /// Whether a model is fitted without each fold, for held-out scores or for the features of a stacked stage.
    cross_validates: bool,
    /// Whether any stage has sparse weights, so that sequences need their sparse features.
    pub(crate) needs_features: bool,
    /// The epochs of a sparse model on the labelled sequences.
    pub(crate) sparse_epochs: usize,
    /// Those of a stacked stage.
    pub(crate) stacked_epochs: usize,
}

impl TrainingPlan {
    /// `seen_by_parent` is the number of training sequences that the parent model may have learnt from.
    pub(super) fn new(job: &Job, heads: &[Head], sets: &SequenceSets, seen_by_parent: usize) -> Self {
        let mut stacked_heads = stacked_heads(job, heads, 2 * seen_by_parent > sets.train.len());
        // Sources are modelled by sparse weights, and judged against predictions for each gold sentence.
        let has_sources = !job.sources.is_empty();
        if has_sources {
            let has_gold =
                |head: &Head| sets.train.iter().any(|sequence| sequence.record.is_labelled_in(&head.layer));
            stacked_heads.retain(|&head| head < job.parent_heads().len() || has_gold(&heads[head]));
        }
        let needs_features = job.config.has_sparse_weights() || !stacked_heads.is_empty() || has_sources;
        let scores_by_folds = sets.dev.is_none() && !job.skip_cv;
        let cross_validates = has_sources
            || job.audits
            || job.config.coupling.tries_stacking() && (scores_by_folds || !stacked_heads.is_empty());

        // Without cross-validation all sequences are one fold. The model that has not seen that fold is then the parent
        // as it was, which is what an inherited stacked stage needs for its features.
        let count = if job.skip_cv && !has_sources {
            1
        } else if job.audits && !job.config.trains_shared_weights() {
            AUDIT_FOLDS
        } else {
            FOLDS
        };
        let notes =
            if cross_validates && sets.dev.is_none() && !job.audits { job.notes } else { &Notes::default() };
        let folds = match folds::assign(&sets.train, count, job.config.seed, &job.corpus.place, notes) {
            Some(folds) => folds,
            // A single text cannot be divided, but for the same reason it can be one fold where there is a parent.
            None if job.parent.is_some() => vec![0; sets.train.len()],
            None => {
                stacked_heads.clear();
                Vec::new()
            }
        };
        let tokens = sets.train.iter().map(|sequence| sequence.record.tokens.len()).sum();
        let sparse_epochs = sparse_epochs(job, heads, tokens);
        Self {
            stacked_heads,
            folds,
            cross_validates,
            needs_features,
            sparse_epochs,
            stacked_epochs: stacked_epochs(job, sparse_epochs),
        }
    }

    /// The fold of each training sequence if models are fitted without them, and otherwise nothing.
    pub(crate) fn cv_folds(&self) -> &[usize] {
        if self.cross_validates { &self.folds } else { &[] }
    }

    pub(crate) fn cv_fold_count(&self) -> usize {
        folds::fold_count(self.cv_folds())
    }
}

/// An inherited head keeps a stacked stage if it has one, and a new one may get one.
fn stacked_heads(job: &Job, heads: &[Head], is_mostly_seen: bool) -> Vec<usize> {
    // A parent predicts the sequences that it has seen too well for a stacked stage to learn when to trust it.
    let stacks_new_heads = !job.skip_cv
        && match job.config.coupling {
            Coupling::Stacked => true,
            Coupling::Auto => !is_mostly_seen,
            _ => false,
        };
    let is_stacked = |&head: &usize| match job.parent.filter(|parent| head < parent.heads.len()) {
        Some(parent) => parent.stacked_stage(head).is_some(),
        None => stacks_new_heads && !job.is_aux(&heads[head]) && could_learn_from_others(heads, head),
    };
    (0..heads.len()).filter(|_| !job.audits).filter(is_stacked).collect()
}

/// Whether there are heads whose predictions could tell `head` anything. A class and its evidence already inform each
/// other through their tie, and a classifier that is not the CRF cannot be stacked. The classes of a set would learn
/// which of them go together, and so refuse new combinations.
fn could_learn_from_others(heads: &[Head], head: usize) -> bool {
    let Some(layer) = sentence_layer_of(heads, head) else {
        return heads.len() > 1;
    };
    let is_hidden = head != layer.head && heads[head].belongs_to_sentence_layer();
    layer.classifier().is_crf()
        && !is_hidden
        && layer.indicator().is_none()
        && heads.len() > layer.evidence_heads.len() + 1
}

fn sparse_epochs(job: &Job, heads: &[Head], tokens: usize) -> usize {
    // A small corpus needs more epochs for as many steps.
    let by_size = 8.0 * (10_000.0 / tokens.max(1) as f64).powf(0.25);
    let by_size = by_size.clamp(5.0, MOST_SPARSE_EPOCHS as f64).round() as usize;
    match job.config.epochs {
        // Beside a network, `--epochs` is meant for the network, and may only shorten the sparse model's training.
        epochs if job.config.has_network() => epochs.unwrap_or(by_size).min(by_size),
        Some(epochs) => epochs,
        // Evidence is rare, and a sentence teaches its class only once, so these take longer to converge.
        None if sentence_layers(heads).any(|layer| layer.neutral().is_some()) => MOST_SPARSE_EPOCHS,
        None => by_size,
    }
}

/// A stacked stage's features tell it much from the start, and it is averaged with the first stage, so on dev sets three fifths
/// of the epochs do as well as all.
fn stacked_epochs(job: &Job, sparse_epochs: usize) -> usize {
    // A parent's weights take short steps, and so need all the epochs.
    let needs_all = job.parent.is_some() || job.config.epochs.is_some();
    if needs_all { sparse_epochs } else { (3 * sparse_epochs).div_ceil(5) }
}
