//! What a training that goes on from a model cannot change, beside the settings that the model records.

use tagloom_corpus::{Notes, Vectors, quote, same_name};

use crate::model::Model;
use crate::neural::CharLm;
use crate::settings::Values;
use crate::{Error, Result};

/// Fails if `given` asks for something that going on from `old` would ignore.
pub(super) fn check(given: &Values, old: &Model) -> Result<()> {
    let refuse = |what: &str, flag: &str| {
        Err(Error::new(
            format!("this model's {what} cannot change"),
            format!("leave --{flag} out, or train without --init"),
        ))
    };
    let inputs = &old.featuriser.inputs;
    let are_its_inputs = given.inputs.iter().all(|name| inputs.iter().any(|input| same_name(input, name)))
        && inputs.iter().all(|input| given.inputs.iter().any(|name| same_name(input, name)));
    if !given.inputs.is_empty() && !are_its_inputs {
        return refuse("`inputs`", "inputs");
    }
    for (group, types) in &given.group {
        let head_of =
            |label: &String| old.heads.iter().find(|head| head.is_span && head.label_index(label).is_some());
        if let Some(label) = types.iter().find(|label| head_of(label).is_some_and(|head| head.name != group))
        {
            return refuse(&format!("group for {}", quote(label)), "group");
        }
    }
    let Some(lexicon) = old.first_pass.networks().map(|networks| &networks.lexicon) else { return Ok(()) };
    if !given.gazetteer.is_empty() && old.featuriser.gazetteer.len() == 0 {
        return refuse("network has no input for a gazetteer, which", "gazetteer");
    }
    // These files may be large, and a hasty training has the same as the one before it.
    if given.is_hasty {
        return Ok(());
    }
    if let Some(path) = &given.vectors {
        let most = old.report.settings["max-vectors"].as_u64().map_or(usize::MAX, |most| most as usize);
        if !lexicon.has_these_vectors(&Vectors::read(path, most, &Notes::default())?) {
            return refuse("`vectors`", "vectors");
        }
    }
    match &given.char_lm {
        Some(path) if !lexicon.has_this_char_lm(&CharLm::load(path)?)? => refuse("`char-lm`", "char-lm"),
        _ => Ok(()),
    }
}
