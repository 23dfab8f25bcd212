//! Tags records: cuts them into sequences, runs the stages over those in batches, and writes the labels back.

use std::borrow::Cow;

use rayon::prelude::*;
use tagloom_corpus::{Notes, Record, limits};
use tagloom_crf::{Allowed, NoPath};

use super::{Model, Stage};
use crate::Result;
use crate::decode::{Decoder, Details, Marginals, Ranking, SequenceLabels, TagOptions, best_tags};
use crate::encoders::neural::VectorCache;
use crate::encoders::{Encoded, contexts, encode_records, first_error};
use crate::labels::{Head, known_states, max_sequence_tokens, sentence_layers, sequences_to_tag};

/// A batch has at most the tokens of this many longest sequences, which bounds its memory on any number of threads.
const BATCH_SEQUENCES: usize = 4;

impl Model {
    /// Sets the model's layers in each of `records`, on the current thread pool. Their other layers and members stay.
    pub fn tag_all(&self, records: &mut [Record], options: TagOptions, notes: &Notes) -> Result<()> {
        self.tag_with_cache(records, options, None, notes)
    }

    /// The same with the default options, for records that will be encoded again by a later job.
    pub fn tag_recurring(&self, records: &mut [Record], cache: &VectorCache, notes: &Notes) -> Result<()> {
        self.tag_with_cache(records, TagOptions::default(), Some(cache), notes)
    }

    fn tag_with_cache(
        &self,
        records: &mut [Record],
        options: TagOptions,
        cache: Option<&VectorCache>,
        notes: &Notes,
    ) -> Result<()> {
        self.prepare_records(records)?;
        // Left until they are first needed, the encoders would be loaded by every thread at once.
        self.load_encoders()?;
        let most = max_sequence_tokens(&self.heads, self.first_stage.crf.coupling());
        let cuts = Vec::from_iter(
            records
                .iter()
                .map(|record| sequences_to_tag(record, &self.heads, most, self.lengths, options.keep_known)),
        );
        let sequences = Vec::from_iter(
            records
                .iter()
                .zip(&cuts)
                .flat_map(|(record, cuts)| cuts.iter().map(|tokens| record.part(tokens.clone()))),
        );

        let decoder = Decoder {
            heads: &self.heads_for(options),
            calibrations: &self.calibrations_for(options)?,
            options,
        };
        let encoders = Vec::from_iter(self.stages().map(|stage| &stage.encoder));
        let mut labels = Vec::with_capacity(sequences.len());
        for batch in batches(&sequences, BATCH_SEQUENCES * most) {
            let tag = |index: usize, encoded: Encoded| self.tag_sequence(&batch[index], encoded, &decoder);
            labels.extend(encode_records(&encoders, &self.featuriser, batch, cache, tag)?);
        }
        drop(sequences);

        let mut labels = labels.into_iter();
        let by_record =
            Vec::from_iter(cuts.iter().map(|cuts| Vec::from_iter(labels.by_ref().take(cuts.len()))));
        records.par_iter_mut().zip(by_record).for_each(|(record, labels)| {
            self.write_lemmas(record, options.keep_known, |record| decoder.write(record, labels, notes))
        });
        Ok(())
    }

    /// The heads, with the decoding that `options` ask for.
    fn heads_for(&self, options: TagOptions) -> Cow<'_, [Head]> {
        match options.decoding {
            Some(decoding) => self.heads.iter().map(|head| Head { decoding, ..head.clone() }).collect(),
            None => self.heads.as_slice().into(),
        }
    }

    /// The first stage, and then the stacked ones.
    pub(super) fn stages(&self) -> impl Iterator<Item = &Stage> {
        std::iter::once(&self.first_stage).chain(&self.stacked_stages)
    }

    /// Splits raw text as the training data was split, and reads the features that the model was trained with.
    pub(super) fn prepare_records(&self, records: &mut [Record]) -> Result<()> {
        let feature_names = self.featuriser.user_feature_names();
        first_error(records.par_iter_mut().map(|record| {
            record.split_again(&self.tokeniser)?;
            Ok(record.read_user_features(&feature_names)?)
        }))?;
        if sentence_layers(&self.heads).next().is_some() {
            records.iter().try_for_each(limits::check_classifiable)?;
        }
        Ok(())
    }

    fn tag_sequence(&self, sequence: &Record, encoded: Encoded, decoder: &Decoder) -> Result<SequenceLabels> {
        let keep_known = decoder.options.keep_known;
        let mut known = match keep_known {
            true => known_states(sequence, &self.heads)?,
            false => vec![Allowed::default(); self.heads.len()],
        };
        let possible = self.possible_states(sequence, &mut known, keep_known);
        let possible = possible.as_deref().unwrap_or(&known);
        let (marginals, rankings) =
            self.predict(sequence, encoded, decoder.heads, [&known, possible], decoder.options)?;
        let emissions = &|head: usize| self.first_stage.emissions(head, encoded, &self.heads);
        Ok(decoder.decode(marginals, &known, Some(Details { rankings, emissions })))
    }

    /// The marginals of all `heads` after all stages, and the best sequences of each that the `options` ask for. It keeps to the `possible` states,
    /// of which some are `known`.
    pub(super) fn predict(
        &self,
        sequence: &Record,
        encoded: Encoded,
        heads: &[Head],
        [known, possible]: [&[Allowed]; 2],
        options: TagOptions,
    ) -> Result<(Vec<Marginals>, Vec<Ranking>)> {
        let contexts = if self.corrections.is_empty() { Vec::new() } else { contexts(&sequence.tokens) };
        let offsets = self.corrections.offsets(&contexts);
        let encoded = encoded.corrected_by(&offsets);
        let no_path = |NoPath| {
            sequence.place().error(
                "no well-formed sequence of tags fits the known labels",
                "correct the tags, or mark more of them as unknown",
            )
        };
        // The probabilities of a stage that `is_read` by later ones are always needed.
        let predict =
            |stage: &Stage, encoded: Encoded, is_read: bool| -> Result<(Vec<Marginals>, Vec<Ranking>)> {
                let has_paths = || stage.heads().iter().all(|&head| heads[head].answers_with_best_path());
                if options.needs_only_labels() && !is_read && has_paths() {
                    let paths = stage.best_paths(encoded, heads, possible).map_err(no_path)?;
                    return Ok((paths, vec![Ranking::new(); stage.heads().len()]));
                }
                let posterior = stage.posterior(encoded, heads, possible).map_err(no_path)?;
                let rank = |(layer, &head): (usize, &usize)| {
                    best_tags(&posterior, layer, &heads[head], options.n_best)
                };
                Ok((
                    stage.marginals(&posterior, heads, known),
                    stage.heads().iter().enumerate().map(rank).collect(),
                ))
            };

        let (mut marginals, mut rankings) =
            predict(&self.first_stage, encoded, !self.stacked_stages.is_empty())?;
        if !self.stacked_stages.is_empty() {
            let is_read =
                |head| self.stacked_stages.iter().any(|stage| stage.encoder.informants.contains(&head));
            let features =
                self.featuriser.stacked_features(&sequence.tokens, &self.heads, &marginals, is_read);
            for (index, stage) in self.stages().enumerate().skip(1) {
                let (mut restated, mut reranked) =
                    predict(stage, encoded.for_stacked(index, &features), false)?;
                marginals[stage.heads()[0]] = restated.remove(0);
                rankings[stage.heads()[0]] = reranked.remove(0);
            }
        }
        for (head, classifier) in self.span_classifiers.iter().enumerate() {
            let Some(classifier) = classifier else { continue };
            // A span whose label is known or was corrected keeps its type.
            let is_settled = |token: usize| {
                !known[head].at(token).is_empty()
                    || contexts
                        .get(token)
                        .is_some_and(|contexts| self.corrections.has_corrected(contexts, head))
            };
            classifier.retype(
                &mut marginals[head],
                &heads[head],
                &is_settled,
                &sequence.tokens,
                encoded.word_vectors(),
            );
        }
        Ok((marginals, rankings))
    }
}

/// Runs of `sequences` that have at `most` so many tokens, or else one sequence.
fn batches<'a, 'b>(
    sequences: &'a [Cow<'b, Record>],
    most: usize,
) -> impl Iterator<Item = &'a [Cow<'b, Record>]> {
    let mut tokens = 0;
    sequences.chunk_by(move |last, next| {
        tokens += last.tokens.len();
        let has_room = tokens + next.tokens.len() <= most;
        if !has_room {
            tokens = 0;
        }
        has_room
    })
}
