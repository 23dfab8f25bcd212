//! What `--encoder` may say of a pretrained encoder.

use std::path::{Path, PathBuf};

use tagloom_corpus::quote;

use crate::{Error, Result};

/// Each default's name, its repository and commit, and how many of its layers are used.
const DEFAULTS: [(&str, &str, &str, usize); 3] = [
    ("small", "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 3),
    ("base", "FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", 12),
    ("multilingual", "FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089", 12),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct EncoderName {
    /// As a model records it: without the path of a folder.
    pub(crate) shown: String,
    pub(super) location: Location,
    /// How many of its layers are used, unless `depth` says; `None` is all.
    pub(super) layers: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Location {
    Hub { repository: String, revision: String },
    Folder(PathBuf),
}

/// Whether `name` has at most `parts` between slashes, each of which is safe in a URL and as a file's name.
pub(super) fn is_plain(name: &str, parts: usize) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    name.split('/').count() <= parts && name.split('/').all(is_part)
}

impl EncoderName {
    /// One name, or several with commas between them.
    pub(crate) fn list(names: &str) -> Result<Vec<Self>> {
        if Path::new(names).is_dir() {
            return Ok(vec![Self::new(names)?]);
        }
        names.split(',').map(|name| Self::new(name.trim())).collect()
    }

    /// A default's name comes before a folder's, and a folder's before a repository's.
    fn new(name: &str) -> Result<Self> {
        let hub = |repository: &str, revision: &str| Location::Hub {
            repository: repository.into(),
            revision: revision.into(),
        };
        if let Some(&(shown, repository, commit, layers)) =
            DEFAULTS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))
        {
            return Ok(Self { shown: shown.into(), location: hub(repository, commit), layers: Some(layers) });
        }
        if let Some(folder) = Path::new(name).canonicalize().ok().filter(|path| path.is_dir()) {
            let shown = format!("{}/", folder.file_name().unwrap_or_default().display());
            return Ok(Self { shown, location: Location::Folder(name.into()), layers: None });
        }
        let id = name.strip_prefix("https://huggingface.co/").map_or(name, |id| id.trim_end_matches('/'));
        let (repository, revision) = id.split_once('@').unwrap_or((id, "main"));
        // The repositories without an owner all have hyphens, so a single word is a slip of the pen.
        if is_plain(repository, 2) && is_plain(revision, 3) && repository.contains(['/', '-']) {
            return Ok(Self { shown: id.into(), location: hub(repository, revision), layers: None });
        }
        Err(Error::new(
            format!("there is no encoder {}, and no such folder", quote(name)),
            "choose one of `sparse`, `bilstm`, `small`, `base`, `multilingual`, a Hugging Face name such as \
             google-bert/bert-base-cased, or the folder that holds a model's config.json",
        ))
    }

    /// `names`, with each that is a folder in `root` replaced by its path.
    pub(crate) fn under(names: &str, root: &Path) -> String {
        let moved = |name: &str| {
            let (folder, is_default) =
                (root.join(name), DEFAULTS.iter().any(|own| own.0.eq_ignore_ascii_case(name)));
            (folder.is_dir() && !is_default && !name.is_empty())
                .then(|| folder.to_string_lossy().into_owned())
        };
        let each = names.split(',').map(str::trim).map(|name| moved(name).unwrap_or_else(|| name.into()));
        moved(names).unwrap_or_else(|| Vec::from_iter(each).join(","))
    }

    pub(crate) fn folder(&self) -> Option<&PathBuf> {
        match &self.location {
            Location::Folder(folder) => Some(folder),
            Location::Hub { .. } => None,
        }
    }
}
