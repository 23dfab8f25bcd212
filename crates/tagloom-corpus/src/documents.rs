//! Which records make up one document.

use std::sync::Arc;

use crate::Record;

/// Numbers the documents of a corpus as its records go by. Without document marks, a record is a document.
#[derive(Debug, Clone, Default)]
pub(crate) struct DocumentNumbers {
    /// The last record's document and file.
    last: Option<(usize, Arc<str>)>,
    /// Whether a mark in that file has started that document.
    is_marked: bool,
}

impl DocumentNumbers {
    /// The number of the document of the next `record`, from 0.
    pub(crate) fn number(&mut self, record: &Record) -> usize {
        let file = &record.place().file;
        let is_new_file = self.last.as_ref().is_some_and(|(_, last)| last != file);
        self.is_marked = record.starts_document || (self.is_marked && !is_new_file);
        let is_new = record.starts_document || !self.is_marked;
        let number = self.last.as_ref().map_or(0, |(last, _)| last + usize::from(is_new));
        self.last = Some((number, file.clone()));
        number
    }
}
