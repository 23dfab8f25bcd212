//! Which of tagloom's layers a feature of INCEpTION's stands for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tagloom_corpus::store::{Origin, Store};
use tagloom_corpus::{Annotation, Word};

use crate::http::Result;
use crate::inventory::{Inventory, LayerQuery};

/// The key of the store's memo of a project's recommenders. All must be known, since a document has the annotations of
/// every layer, whichever recommender sends it.
const RECOMMENDERS: &str = "inception";
/// No layer with more labels than this can be learnt.
const MAX_TAGS: usize = 5000;

/// A feature of one of INCEpTION's layers, and the layer of tagloom that it is bound to. The store keeps it as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Recommender {
    pub(super) type_name: String,
    pub(super) feature: String,
    /// Whether its annotations are on whole sentences.
    pub(super) is_class: bool,
    /// The name of the layer that the XMI reader makes of it.
    pub(super) read_as: Word,
    /// The name of the layer that it is learnt as.
    pub(super) layer: Word,
    /// For each tag that this layer spells differently, the layer's spelling.
    spellings: BTreeMap<Word, Word>,
    /// All tags that it is known to have. Only a request for suggestions has the tagset, and only one for training has
    /// the annotated documents, so the tags are remembered from one request to the next.
    #[serde(default)]
    pub(super) tags: BTreeSet<Word>,
}

impl Recommender {
    /// A recommender that is not yet bound to a layer.
    pub(super) fn new(type_name: &str, feature: &str, is_class: bool, read_as: Word) -> Self {
        Self {
            type_name: type_name.into(),
            feature: feature.into(),
            is_class,
            layer: read_as.clone(),
            read_as,
            spellings: BTreeMap::new(),
            tags: BTreeSet::new(),
        }
    }

    /// The recommenders that `project` has had so far.
    pub(super) fn load_all(store: &Store, project: &str) -> Result<Vec<Self>> {
        Ok(serde_json::from_value(store.memo(project, RECOMMENDERS)?).unwrap_or_default())
    }

    pub(super) fn save_all(store: &mut Store, project: &str, all: &[Self]) -> Result<()> {
        Ok(store.set_memo(project, RECOMMENDERS, &json!(all)).map(drop)?)
    }

    /// Chooses its layer by the `tags` of this request and of earlier ones, and replaces its earlier entry in `all`.
    pub(super) fn bind(&mut self, tags: &[Word], inventory: &Inventory, all: &mut Vec<Self>) {
        let earlier =
            all.iter().position(|other| other.read_as == self.read_as).map(|index| all.remove(index));
        self.tags = earlier
            .into_iter()
            .flat_map(|earlier| earlier.tags)
            .chain(tags.iter().cloned())
            .take(MAX_TAGS)
            .collect();
        let labels = Vec::from_iter(self.tags.iter().cloned());
        let is_taken = |layer: &Word| all.iter().any(|other| other.layer == layer);
        let query = LayerQuery { name: &self.read_as, is_class: self.is_class, labels: &labels };
        // Another recommender's documents may have created a layer of this name before this one's tags were known.
        // Leave that out at first, so that a layer from elsewhere with the same tags can win.
        self.layer = inventory.without_layer_of(&self.read_as, Origin::Inception).resolve(
            query,
            Origin::Inception,
            is_taken,
        );
        if self.layer == self.read_as {
            self.layer = inventory.resolve(LayerQuery { labels: &[], ..query }, Origin::Inception, is_taken);
        }
        let spelling = |tag: &Word| {
            let spelt =
                inventory.get(&self.layer)?.1.spelling(tag).filter(|spelt| !self.tags.contains(*spelt))?;
            Some((tag.clone(), spelt.clone()))
        };
        self.spellings = self.tags.iter().filter_map(spelling).collect();
        all.push(self.clone());
        all.sort_by(|a, b| a.read_as.cmp(&b.read_as));
    }

    /// The type's name without its package.
    pub(super) fn short_name(&self) -> &str {
        self.type_name.rsplit('.').next().unwrap_or_default()
    }

    /// Rewrites the labels of `layer` as its layer in tagloom spells them. Unknown tokens stay unknown.
    pub(super) fn respell(&self, layer: &mut Annotation) {
        let respell = |label: &mut Word| {
            if let Some(spelt) = self.spellings.get(label) {
                label.clone_from(spelt);
            }
        };
        let Some(mut spans) = layer.spans.take() else {
            return layer.tags.iter_mut().flatten().for_each(respell);
        };
        spans.iter_mut().for_each(|span| respell(&mut span.label));
        let mut respelt = Annotation::of_spans(spans, layer.tags.len());
        for (tag, old) in respelt.tags.iter_mut().zip(&layer.tags) {
            if old.is_none() {
                *tag = None;
            }
        }
        *layer = respelt;
    }
}
