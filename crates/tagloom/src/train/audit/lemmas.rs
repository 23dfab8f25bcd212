//! Shows the lemmas of an audit as words, where training has seen rules.

use tagloom_corpus::Corpus;

use super::finding::Finding;
use crate::Result;
use crate::train::job::Job;
use crate::train::lemmas::with_rules;

/// What `audit` finds in `job`, with lemmas in the place of any rules.
pub(super) fn with_lemmas(
    job: &Job,
    audit: impl FnOnce(&Job) -> Result<Vec<Finding>>,
) -> Result<Vec<Finding>> {
    let as_given: &Corpus = job.corpus;
    with_rules(job, |job| {
        let mut findings = audit(job)?;
        let Some(lemmatiser) = job.lemmatiser else { return Ok(findings) };
        let layer = &lemmatiser.layer;
        for Finding { index, given, suggested, .. } in &mut findings {
            if let Some(lemmas) = as_given.records[*index].layer(layer).filter(|_| !given.is_raw()) {
                given.set_layer(layer, lemmas.clone());
            }
            if let Some(mut rules) = suggested.layer(layer).cloned() {
                lemmatiser.spell_out(&suggested.tokens, &mut rules);
                suggested.set_layer(layer, rules);
            }
        }
        Ok(findings)
    })
}
