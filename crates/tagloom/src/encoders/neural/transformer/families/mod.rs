//! The families of transformers that can be read.
//!
//! To add one, implement [`Family`] in a new file of this folder, list it in [`FAMILIES`], and add a tiny model of it
//! as `tests/encoders/README.md` says. No code outside a family's file asks which family it has.

mod bert;
mod deberta;
mod distilbert;
mod electra;
mod family;
mod modernbert;
mod mpnet;
mod roberta;

pub(super) use family::{ConfigError, Dimensions, EmbeddingTensors, Family};

/// In the order in which messages name them.
#[rustfmt::skip]
pub(super) const FAMILIES: &[&dyn Family] = &[
    &bert::Bert,
    &deberta::Deberta,
    &distilbert::DistilBert,
    &electra::Electra,
    &modernbert::ModernBert,
    &mpnet::MpNet,
    &roberta::Roberta,
];

/// The family of a `config.json` with this `model_type`.
pub(super) fn find(model_type: Option<&str>) -> Option<&'static dyn Family> {
    FAMILIES.iter().copied().find(|family| family.has_model_type(model_type))
}

/// The names of all of them, as in "A, B or C".
pub(super) fn supported_names() -> String {
    let mut names = Vec::from_iter(FAMILIES.iter().flat_map(|family| family.names()).copied());
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_model_type_has_two_families() {
        let model_types = FAMILIES.iter().flat_map(|family| family.model_types()).copied();
        for model_type in model_types.map(Some).chain([None]) {
            let families = FAMILIES.iter().filter(|family| family.has_model_type(model_type));
            assert_eq!(families.count(), 1, "{model_type:?}");
        }
    }
}
