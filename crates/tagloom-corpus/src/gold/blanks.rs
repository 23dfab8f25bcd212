//! Decides what a blank record means: one whose span layers are there, but empty.
//!
//! Some tools export a text that nobody has opened just like one in which the annotator found nothing. The first is
//! unlabelled and the second a negative example. `--empty` decides for all, and without it these rules do.

use super::tool;
use crate::{Annotation, Notes, Record, Result, Schema};

/// A run of blank records at the end of a file counts as untouched if it is at least this long, and if the rate of
/// blank records before it gives such a run a probability below `UNLIKELY`.
const FEWEST_UNTOUCHED: usize = 5;
const UNLIKELY: f64 = 1e-3;

pub(super) struct Blanks<'a> {
    pub(super) schema: &'a Schema,
    pub(super) notes: &'a Notes,
}

impl Blanks<'_> {
    fn has_spans(&self, record: &Record) -> bool {
        record.layers.iter().any(|(name, layer)| self.schema.is_span(name) && !record.spans(layer).is_empty())
    }

    fn is_blank(&self, record: &Record) -> bool {
        record.layers.iter().any(|(name, layer)| self.schema.is_span(name) && !layer.is_unknown())
            && !self.has_spans(record)
    }

    fn forget_spans(&self, record: &mut Record) {
        for (_, layer) in record.layers.iter_mut().filter(|(name, _)| self.schema.is_span(name)) {
            *layer = Annotation::of_tags(vec![None; layer.tags.len()]);
        }
    }

    /// Makes the records of one `file` unlabelled from where its annotator seems to have stopped.
    pub(super) fn forget_untouched_end(&self, file: &mut [Record]) {
        let may_be_untouched = |record: &Record| {
            tool(record).is_some_and(|tool| !tool.is_submitted && !tool.is_ground_truth)
                && self.is_blank(record)
                && record.labels.is_empty()
        };
        let reached = annotated_part(&Vec::from_iter(file.iter().map(may_be_untouched)));
        for record in &mut file[reached..] {
            self.notes.add(
                record.place(),
                "a long run of records without spans ends the file, and is read as unlabelled; \
                 if someone found nothing in them, add --empty negative",
            );
            self.forget_spans(record);
        }
    }

    /// Warns of the blank `versions` of one text, and fails if another copy of the text has spans.
    pub(super) fn check_copies(&self, versions: &[Record]) -> Result<()> {
        if versions.iter().filter_map(tool).any(|tool| tool.is_ground_truth) {
            return Ok(());
        }
        let is_doubtful =
            |record: &&Record| tool(record).is_some_and(|tool| !tool.is_submitted) && self.is_blank(record);
        let blanks = || versions.iter().filter(is_doubtful);
        // The annotations of one task share its number. Each was submitted, so none is an untouched copy.
        if let Some(labelled) = versions.iter().find(|record| self.has_spans(record))
            && let Some(blank) = blanks().find(|blank| blank.origin.number != labelled.origin.number)
        {
            return Err(blank.place().error(
                format!("this record has no spans, but the same text has some at {}", labelled.place()),
                "add --empty unknown if nobody labelled this copy, or --empty negative if someone found nothing in it",
            ));
        }
        for blank in blanks() {
            self.notes.add(
                blank.place(),
                "a record without spans is read as having none; if nobody labelled it, add --empty unknown",
            );
        }
        Ok(())
    }

    /// Makes the blank `versions` of one text unlabelled. One that then adds nothing to a labelled copy is dropped.
    pub(super) fn read_as_unlabelled(&self, versions: &mut Vec<Record>) {
        let has_labelled_copy = versions.iter().any(|record| self.has_spans(record));
        versions.retain_mut(|record| {
            if !self.is_blank(record)
                || tool(record).is_some_and(|tool| tool.is_ground_truth || tool.is_submitted)
            {
                return true;
            }
            self.notes.add(record.place(), "a record without spans is read as unlabelled");
            self.forget_spans(record);
            !has_labelled_copy || !record.labels.is_empty()
        });
    }
}

/// How many of a file's records its annotator got to, given which are blank. Tools export in the order of work, so a
/// project that is half done ends in blank records. Training on those would teach that the names in them are no names.
pub(crate) fn annotated_part(is_blank: &[bool]) -> usize {
    let Some(last) = is_blank.iter().rposition(|is_blank| !is_blank) else { return is_blank.len() };
    let (before, run) = is_blank.split_at(last + 1);
    // Add-one smoothing, so that the rate is not zero in a file that has had no blank record so far.
    let rate = (before.iter().filter(|is_blank| **is_blank).count() + 1) as f64 / (before.len() + 2) as f64;
    let is_untouched = run.len() >= FEWEST_UNTOUCHED && rate.powf(run.len() as f64) < UNLIKELY;
    if is_untouched { before.len() } else { is_blank.len() }
}
