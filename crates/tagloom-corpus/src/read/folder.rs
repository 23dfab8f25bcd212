//! Finds the corpus files in a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::brat;
use crate::{Format, Notes, Place, Result};

/// How the names start of files that tools and people put beside a corpus.
const COMPANIONS: [&str; 8] = [
    "readme",
    "license",
    "licence",
    "typesystem.xml",
    "dataset_info",
    "state.json",
    "exportedproject",
    "initial_cas",
];

/// The corpus files below `folder`, sorted by name. A brat document is listed once, by its `.ann` file.
pub(super) fn files(folder: &Path, format: Option<Format>, notes: &Notes) -> Result<Vec<PathBuf>> {
    let place = Place::file(folder.display());
    let is_visible = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with(['.', '~']) || name == "__MACOSX")
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = entry.map_err(|error| place.cannot_read(error.into()))?;
        let is_brat_text = format != Some(Format::Text) && brat::annotations_of(entry.path()).is_some();
        if entry.file_type().is_file()
            && !is_brat_text
            && entry.path().extension().is_none_or(|extension| extension != brat::SIDECAR)
        {
            files.push(entry.into_path());
        }
    }
    let is_known = |file: &PathBuf| Format::from_path(file).is_some();
    let any_is_known = files.iter().any(is_known);
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_corpus = !COMPANIONS.iter().any(|start| name.starts_with(start))
            && (is_known(file) || !any_is_known)
            && (format != Some(Format::Text) || Format::from_path(file) != Some(Format::Brat));
        if !is_corpus {
            notes.add_example(&place, "a file is passed over, as its name is not a corpus file's", || {
                file.display().to_string()
            });
        }
        is_corpus
    });
    if files.is_empty() {
        return Err(
            place.error("the folder holds no corpus file", "name the files, or the folder that holds them")
        );
    }
    Ok(files)
}
