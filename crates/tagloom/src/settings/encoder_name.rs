//! What `--encoder` may name.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use tagloom_corpus::quote;

use super::value::{SettingKind, SettingType, SettingValue};
use crate::{Error, Result};

/// A pretrained encoder that has a short name.
struct Recommended {
    name: &'static str,
    repository: &'static str,
    commit: &'static str,
    depths: Depths,
}

/// How many of an encoder's first layers are used by default. The last ones serve its pretraining task, and a frozen encoder
/// may do as well without them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Depths {
    frozen: usize,
    tuned: usize,
}

const RECOMMENDED: [Recommended; 4] = [
    Recommended {
        name: "small",
        repository: "intfloat/e5-small-v2",
        commit: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
        depths: Depths { frozen: 6, tuned: 6 },
    },
    Recommended {
        name: "base",
        repository: "FacebookAI/roberta-base",
        commit: "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
        depths: Depths { frozen: 10, tuned: 12 },
    },
    Recommended {
        name: "large",
        repository: "FacebookAI/roberta-large",
        commit: "722cf37b1afa9454edce342e7895e588b6ff1d59",
        depths: Depths { frozen: 20, tuned: 20 },
    },
    Recommended {
        name: "multilingual",
        repository: "FacebookAI/xlm-roberta-base",
        commit: "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
        depths: Depths { frozen: 12, tuned: 12 },
    },
];

fn recommended(name: &str) -> Option<&'static Recommended> {
    RECOMMENDED.iter().find(|encoder| encoder.name.eq_ignore_ascii_case(name))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum EncoderKind {
    #[default]
    Sparse,
    BiLstm,
    Pretrained,
}

impl EncoderKind {
    pub(super) fn of(encoder: &str) -> Self {
        let is_named = |kind: &Self| kind.name().eq_ignore_ascii_case(encoder.trim());
        [Self::Sparse, Self::BiLstm].into_iter().find(is_named).unwrap_or(Self::Pretrained)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sparse => "sparse",
            Self::BiLstm => "bilstm",
            Self::Pretrained => "pretrained",
        }
    }
}

/// The value of `--encoder`.
#[derive(Debug, Clone, Default)]
pub(crate) struct EncoderChoice {
    pub(crate) kind: EncoderKind,
    /// As the user wrote it.
    pub(super) text: String,
    /// As a model records it: in one spelling, and without the path of a folder.
    pub(super) recorded: String,
}

impl EncoderChoice {
    /// The pretrained encoders that it names, if any.
    pub(crate) fn pretrained(&self) -> Result<Vec<PretrainedName>> {
        match self.kind {
            EncoderKind::Pretrained => PretrainedName::list(&self.text),
            _ => Ok(Vec::new()),
        }
    }
}

impl Serialize for EncoderChoice {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.serialize_str(&self.recorded)
    }
}

impl SettingType for EncoderChoice {
    const KIND: SettingKind = SettingKind::Encoder;

    fn from_value(value: &SettingValue) -> Option<Self> {
        let text = String::from_value(value)?;
        let kind = EncoderKind::of(&text);
        let recorded = match kind {
            EncoderKind::Pretrained => match PretrainedName::list(&text) {
                Ok(names) => Vec::from_iter(names.into_iter().map(|name| name.recorded)).join(","),
                Err(_) => text.clone(),
            },
            _ => kind.name().into(),
        };
        Some(Self { kind, text, recorded })
    }
}

/// One pretrained encoder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PretrainedName {
    /// As a model records it: without the path of a folder.
    pub(crate) recorded: String,
    pub(crate) location: Location,
    depths: Option<Depths>,
}

/// Where the files of a pretrained encoder are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Hub { repository: String, revision: String },
    Folder(PathBuf),
}

/// Whether `name` has at most `parts` between slashes, each of which is safe in a URL and as a file's name.
pub(crate) fn is_plain(name: &str, parts: usize) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    name.split('/').count() <= parts && name.split('/').all(is_part)
}

impl PretrainedName {
    /// One name, or several with commas between them.
    pub(crate) fn list(names: &str) -> Result<Vec<Self>> {
        if Path::new(names).is_dir() {
            return Ok(vec![Self::new(names)?]);
        }
        names.split(',').map(|name| Self::new(name.trim())).collect()
    }

    /// How many of its layers are used, unless `depth` says; `None` is all.
    pub(crate) fn default_depth(&self, is_frozen: bool) -> Option<usize> {
        self.depths.map(|depths| if is_frozen { depths.frozen } else { depths.tuned })
    }

    /// A short name comes before a folder of that name, and a folder before a repository.
    fn new(name: &str) -> Result<Self> {
        let hub = |repository: &str, revision: &str| Location::Hub {
            repository: repository.into(),
            revision: revision.into(),
        };
        if let Some(&Recommended { name, repository, commit, depths }) = recommended(name) {
            return Ok(Self {
                recorded: name.into(),
                location: hub(repository, commit),
                depths: Some(depths),
            });
        }
        if let Some(folder) = Path::new(name).canonicalize().ok().filter(|path| path.is_dir()) {
            let recorded = format!("{}/", folder.file_name().unwrap_or_default().display());
            return Ok(Self { recorded, location: Location::Folder(name.into()), depths: None });
        }
        let id = name.strip_prefix("https://huggingface.co/").map_or(name, |id| id.trim_end_matches('/'));
        let (repository, revision) = id.split_once('@').unwrap_or((id, "main"));
        // The repositories without an owner all have hyphens, so a single word is a typing mistake.
        if is_plain(repository, 2) && is_plain(revision, 3) && repository.contains(['/', '-']) {
            return Ok(Self { recorded: id.into(), location: hub(repository, revision), depths: None });
        }
        Err(Error::new(
            format!("there is no encoder {}, and no such folder", quote(name)),
            "choose one of `sparse`, `bilstm`, `small`, `base`, `large`, `multilingual`, a Hugging Face name such as \
             google-bert/bert-base-cased, or the folder that holds a model's config.json",
        ))
    }
}

/// `encoder`, with each name of a folder in `root` replaced by its path.
pub(super) fn relative_to(encoder: &str, root: &Path) -> String {
    if EncoderKind::of(encoder) != EncoderKind::Pretrained {
        return encoder.into();
    }
    let path_of = |name: &str| {
        let folder = root.join(name);
        let is_folder = folder.is_dir() && recommended(name).is_none() && !name.is_empty();
        is_folder.then(|| folder.to_string_lossy().into_owned())
    };
    let each = encoder.split(',').map(str::trim).map(|name| path_of(name).unwrap_or_else(|| name.into()));
    // The name of one folder may itself hold a comma.
    path_of(encoder).unwrap_or_else(|| Vec::from_iter(each).join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_short_name_leaves_layers_out() {
        let depths =
            |name| [true, false].map(|is_frozen| PretrainedName::new(name).unwrap().default_depth(is_frozen));
        assert_eq!(depths("Base"), [Some(10), Some(12)]);
        assert_eq!(depths("FacebookAI/roberta-base"), [None, None]);
    }
}
