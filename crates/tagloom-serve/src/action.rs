//! What a change to a whole project did. The store's log has it as JSON, so the names here are part of its format.

use serde::{Deserialize, Serialize};
use tagloom_corpus::Word;
use tagloom_corpus::store::{LoggedChange, Store};

use crate::guidelines::{Label, Layer};
use crate::http::Result;
use crate::rename::Rename;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Action {
    Rename {
        #[serde(flatten)]
        rename: Rename,
        /// What a merge or a deletion took out of the guidelines.
        removed: Option<Removed>,
    },
    Phrase {
        #[serde(flatten)]
        phrase: Phrase,
    },
    Texts {
        name: String,
    },
    Annotations {
        name: String,
    },
    Words {
        name: String,
        layer: Word,
        ignore_case: bool,
    },
}

/// A layer or a label, after the place that it had.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Removed {
    Layer(usize, Layer),
    Label(usize, Label),
}

/// A phrase that was labelled everywhere.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Phrase {
    pub(crate) phrase: String,
    pub(crate) layer: Word,
    pub(crate) label: Word,
    pub(crate) ignore_case: bool,
    /// Whether it is suggested in the texts that are yet to be annotated.
    pub(crate) suggest: bool,
}

/// The number and the action of each change to `project` that is not undone, the oldest first.
pub(crate) fn standing_actions(store: &Store, project: &str) -> Result<Vec<(i64, Action)>> {
    let standing = store.changes(project)?.into_iter().filter(|change| !change.undone);
    let parse = |LoggedChange { number, action, .. }| Some((number, serde_json::from_value(action).ok()?));
    Ok(standing.filter_map(parse).collect())
}
