//! Records that name their annotator in a member, a column or a comment.

use serde_json::Value;

use super::class_members::as_class;
use crate::{Record, Word};

pub(crate) const ANNOTATOR: &str = "annotator";
/// Set beside an [`ANNOTATOR`] on the copy that overrules the others.
pub(crate) const GROUND_TRUTH: &str = "ground_truth";

fn member<'a>(record: &'a Record, name: &str) -> Option<&'a Value> {
    record.extra.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// The annotator that a record names.
pub(crate) fn signature(record: &Record) -> Option<Word> {
    as_class(member(record, ANNOTATOR)?)
}

/// Makes a record the work of the annotator that it names, unless its tool has named another.
pub(super) fn sign(record: &mut Record) {
    let Some(name) = signature(record) else { return };
    if record.origin.tool.as_ref().is_some_and(|tool| !tool.is_named_after_file && tool.annotator != name) {
        return;
    }
    let is_set = |flag: Word| flag == "1" || flag.eq_ignore_ascii_case("true");
    let is_ground_truth = member(record, GROUND_TRUTH).and_then(as_class).is_some_and(is_set);
    let tool = record.origin.tool.get_or_insert_default();
    tool.set_annotator(name);
    tool.is_submitted = true;
    tool.is_ground_truth |= is_ground_truth;
}
