//! Which of tagloom's layers a feature of INCEpTION's stands for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tagloom_corpus::store::{Origin, Store};
use tagloom_corpus::{Annotation, Word};

use crate::http::Result;
use crate::inventory::{Inventory, Wish};

/// The memo of a project's recommenders. A document has all layers, whichever of them sends it.
const RECOMMENDERS: &str = "inception";
/// No layer with more labels than this can be learnt.
const MOST_TAGS: usize = 5000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Recommender {
    pub(super) type_name: String,
    pub(super) feature: String,
    /// Whether its annotations are on whole sentences.
    pub(super) is_class: bool,
    /// The layer that the reader makes of it, and the one that it is learnt as.
    pub(super) read_as: Word,
    pub(super) layer: Word,
    /// The tags that this layer spells otherwise.
    spellings: BTreeMap<Word, Word>,
    /// All that it is known to have. Only a request for suggestions brings its tagset, and only one for training its
    /// documents, so they are remembered from one to the other.
    #[serde(default)]
    pub(super) tags: BTreeSet<Word>,
}

impl Recommender {
    /// One that is not yet bound to a layer.
    pub(super) fn new(type_name: &str, feature: &str, is_class: bool, read_as: Word) -> Self {
        let (layer, spellings, tags) = (read_as.clone(), BTreeMap::new(), BTreeSet::new());
        Self {
            type_name: type_name.into(),
            feature: feature.into(),
            is_class,
            read_as,
            layer,
            spellings,
            tags,
        }
    }

    /// Those that `project` has had so far.
    pub(super) fn all(store: &Store, project: &str) -> Result<Vec<Self>> {
        Ok(serde_json::from_value(store.memo(project, RECOMMENDERS)?).unwrap_or_default())
    }

    pub(super) fn remember(store: &mut Store, project: &str, all: &[Self]) -> Result<()> {
        Ok(store.set_memo(project, RECOMMENDERS, &json!(all)).map(drop)?)
    }

    /// Chooses its layer by the `tags` of this request and of earlier ones, and takes its place among `all`.
    pub(super) fn bind(&mut self, tags: &[Word], inventory: &Inventory, all: &mut Vec<Self>) {
        let earlier =
            all.iter().position(|other| other.read_as == self.read_as).map(|index| all.remove(index));
        self.tags = earlier
            .into_iter()
            .flat_map(|earlier| earlier.tags)
            .chain(tags.iter().cloned())
            .take(MOST_TAGS)
            .collect();
        let labels = Vec::from_iter(self.tags.iter().cloned());
        let is_taken = |layer: &Word| all.iter().any(|other| other.layer == layer);
        let wish = Wish { name: &self.read_as, is_class: self.is_class, labels: &labels };
        // Another recommender's documents may have brought a layer of this name, before its own tags were known.
        self.layer = inventory.without_layer_of(&self.read_as, Origin::Inception).meant_by(
            wish,
            Origin::Inception,
            is_taken,
        );
        if self.layer == self.read_as {
            self.layer = inventory.meant_by(Wish { labels: &[], ..wish }, Origin::Inception, is_taken);
        }
        let spelling = |tag: &Word| {
            let theirs =
                inventory.get(&self.layer)?.1.spelling(tag).filter(|theirs| !self.tags.contains(*theirs))?;
            Some((tag.clone(), theirs.clone()))
        };
        self.spellings = self.tags.iter().filter_map(spelling).collect();
        all.push(self.clone());
        all.sort_by(|a, b| a.read_as.cmp(&b.read_as));
    }

    pub(super) fn short_name(&self) -> &str {
        self.type_name.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn respell(&self, layer: &mut Annotation) {
        let respell =
            |label: &mut Word| self.spellings.get(label).into_iter().for_each(|own| label.clone_from(own));
        let Some(mut spans) = layer.spans.take() else {
            return layer.tags.iter_mut().flatten().for_each(respell);
        };
        spans.iter_mut().for_each(|span| respell(&mut span.label));
        let mut respelt = Annotation::of_spans(spans, layer.tags.len());
        respelt
            .tags
            .iter_mut()
            .zip(&layer.tags)
            .filter(|(_, old)| old.is_none())
            .for_each(|(tag, _)| *tag = None);
        *layer = respelt;
    }
}
