//! What a training that goes on from a model cannot change, beside the settings that the model records.

use tagloom_corpus::{Notes, Vectors, quote};

use crate::encoders::neural::CharLm;
use crate::model::Model;
use crate::settings::Config;
use crate::train::job::TrainRequest;
use crate::{Error, Result};

/// The settings of `request`, with the gaps filled from those of `parent`.
pub(crate) fn inherit_config(request: &TrainRequest, parent: &Model) -> Result<Config> {
    let config = request.settings.resolve_after(&parent.report.settings)?;
    check(&config, parent, request.skip_cv)?;
    Ok(config)
}

/// Fails if `given` asks for something that going on from `old` would ignore.
fn check(given: &Config, old: &Model, skip_cv: bool) -> Result<()> {
    let refuse = |what: &str, flag: &str| {
        Err(Error::new(
            format!("this model's {what} cannot change"),
            format!("leave --{flag} out, or train without --init"),
        ))
    };
    for (group, types) in &given.group {
        let head_of = |label: &String| {
            old.heads.iter().find(|head| head.is_span() && head.label_index(label).is_some())
        };
        if let Some(label) = types.iter().find(|label| head_of(label).is_some_and(|head| head.name != group))
        {
            return refuse(&format!("group for {}", quote(label)), "group");
        }
    }
    let Some(lexicon) = old.networks().map(|networks| &networks.inputs) else { return Ok(()) };
    if !given.gazetteer.is_empty() && old.featuriser.gazetteer.len() == 0 {
        return refuse("network has no input for a gazetteer, which", "gazetteer");
    }
    // These files may be large, and a hasty training has the same as the one before it.
    if skip_cv {
        return Ok(());
    }
    if let Some(path) = &given.vectors {
        let most = given.max_vectors.unwrap_or(usize::MAX);
        if !lexicon.has_these_vectors(&Vectors::read(path, most, &Notes::default())?) {
            return refuse("`vectors`", "vectors");
        }
    }
    match &given.char_lm {
        Some(path) if !lexicon.has_this_char_lm(&CharLm::load(path)?)? => refuse("`char-lm`", "char-lm"),
        _ => Ok(()),
    }
}
