//! What Prodigy's answers mean.

use serde_json::Value;

use super::object::Object;
use crate::read::offsets::Draft;
use crate::read::{DEFAULT_CLASS_LAYER, UNANNOTATED};
use crate::{Classes, NO_CLASS, Result, ToolMetadata};

/// `accept`, `reject` or `ignore`, if `value` is one of them.
fn answer_in(value: &Value) -> Option<&'static str> {
    let given = value.as_str()?.trim();
    ["accept", "reject", "ignore"].into_iter().find(|answer| answer.eq_ignore_ascii_case(given))
}

pub(super) fn is_its_record(object: &Object) -> bool {
    object.get("text").is_some_and(Value::is_string)
        && (object.get("_input_hash").is_some()
            || object.get("answer").and_then(answer_in).is_some()
            || object.get("accept").is_some_and(Value::is_array))
}

/// Whether the annotator was asked if the text has one class.
fn asks_for_class(object: &Object) -> bool {
    object.get("label").is_some_and(Value::is_string)
        && object.get("_view_id").map_or(object.get("spans").is_none(), |view| view == "classification")
}

pub(super) fn is_rejected_class(object: &Object) -> bool {
    asks_for_class(object) && object.get("answer").and_then(answer_in) == Some("reject")
}

/// What an annotator was asked and answered. It is taken from a record before its lists are read.
pub(super) struct Answer {
    given: Option<&'static str>,
    asks_for_class: bool,
    has_choices: bool,
}

impl Answer {
    pub(super) fn take(object: &mut Object) -> Result<Self> {
        let mistyped = |answer: &Value| object.mistyped("answer", answer, "accept, reject or ignore");
        let given = object
            .get("answer")
            .map(|answer| answer_in(answer).ok_or_else(|| mistyped(answer)))
            .transpose()?;
        object.take("answer");
        Ok(Self {
            given,
            asks_for_class: asks_for_class(object),
            has_choices: object.get("accept").is_some(),
        })
    }

    /// Says in `tool` whether the record is gold, and adds the labels that the answer implies.
    ///
    /// In a file that `has_binary_classes`, each class is a layer, with the answers as its classes.
    pub(super) fn apply(
        self,
        object: &mut Object,
        has_binary_classes: bool,
        draft: &mut Draft,
        tool: &mut ToolMetadata,
    ) -> Result<()> {
        if let Some(annotator) = object.get("_annotator_id").or(object.get("_session_id")) {
            tool.set_annotator(object.as_label("_annotator_id", annotator)?);
        }
        let is_binary = has_binary_classes && self.asks_for_class;
        tool.set_aside = match self.given {
            Some("accept") => None,
            Some("reject") if is_binary => None,
            Some(_) => Some("a rejected or ignored record is left out"),
            None => (!draft.has_layers() && !self.has_choices && draft.carried.labels.is_empty())
                .then_some(UNANNOTATED),
        };
        let class = object.take("label").map(|class| object.as_label("label", &class)).transpose()?;
        let record = &mut draft.record;
        match (class, self.given) {
            (Some(class), Some(answer)) if is_binary => record.set_label(&class, answer.into(), None),
            (Some(class), _) => record.set_label(DEFAULT_CLASS_LAYER, class, None),
            (None, Some("accept")) if self.has_choices => {
                record.labels.entry(DEFAULT_CLASS_LAYER.into()).or_insert(Classes::One(NO_CLASS.into()));
            }
            (None, _) if !self.has_choices && !draft.has_layers() => draft.add_unnamed(Vec::new())?,
            (None, _) => {}
        }
        // In the yes-or-no interface an annotator judges the spans shown, and says nothing of the rest.
        draft.is_partial = object.get("_view_id").is_some_and(|view| view == "ner");
        Ok(())
    }
}
