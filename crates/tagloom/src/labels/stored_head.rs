//! A head as a model file has it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tagloom_corpus::Word;

use super::head::{ClassOptions, Evidence, Head, HeadKind};
use crate::settings::Decoding;

/// The fields of a [`Head`], with `is_span` and `class` in place of its kind. Their names and their order are part of
/// the file format.
#[derive(Serialize, Deserialize)]
struct StoredHead {
    name: Word,
    layer: Word,
    is_span: bool,
    labels: Vec<Word>,
    group: usize,
    inside_weight: f32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    added: Vec<Word>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    original: Vec<Word>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dropped: Vec<Word>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class: Option<ClassOptions>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "witness")]
    evidence: Option<Evidence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    background: Option<Word>,
    #[serde(default)]
    keeps_sure_spans: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    is_bio: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    decoding: Decoding,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Serialize for Head {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredHead {
            name: self.name.clone(),
            layer: self.layer.clone(),
            is_span: self.is_span(),
            labels: self.labels.clone(),
            group: self.group,
            inside_weight: self.inside_weight,
            added: self.added.clone(),
            original: self.original.clone(),
            dropped: self.dropped.clone(),
            class: self.class().cloned(),
            evidence: self.evidence.clone(),
            background: self.background.clone(),
            keeps_sure_spans: self.keeps_sure_spans,
            is_bio: self.is_bio,
            decoding: self.decoding,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Head {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredHead::deserialize(deserializer)?;
        let kind = match (stored.is_span, stored.class) {
            (false, None) => HeadKind::Tag,
            (true, None) => HeadKind::Span,
            (false, Some(options)) => HeadKind::Class(options),
            (true, Some(_)) => return Err(D::Error::custom("a head has both spans and classes")),
        };
        Ok(Self {
            name: stored.name,
            layer: stored.layer,
            kind,
            labels: stored.labels,
            group: stored.group,
            inside_weight: stored.inside_weight,
            added: stored.added,
            original: stored.original,
            dropped: stored.dropped,
            evidence: stored.evidence,
            background: stored.background,
            keeps_sure_spans: stored.keeps_sure_spans,
            is_bio: stored.is_bio && stored.is_span,
            decoding: stored.decoding,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAGS: &str = r#"{"name":"pos","layer":"pos","is_span":false,"labels":["N","V"],"group":0,"inside_weight":1.0,"background":"N","keeps_sure_spans":true}"#;
    const EVIDENCE: &str = r#"{"name":"cue#2","layer":"cue","is_span":true,"labels":["A","B"],"group":1,"inside_weight":0.25,"added":["A"],"witness":{"layer":"hedge","classes":{"A":"yes","B":"yes"}},"keeps_sure_spans":false}"#;
    const CLASSES: &str = r#"{"name":"hedge","layer":"hedge","is_span":false,"labels":["no","yes"],"group":0,"inside_weight":1.0,"class":{"neutral":"no","classifier":"crf"},"keeps_sure_spans":true}"#;

    fn read(json: &str) -> Head {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn each_kind_of_head_is_written_as_it_was_read() {
        for json in [TAGS, EVIDENCE, CLASSES] {
            assert_eq!(serde_json::to_string(&read(json)).unwrap(), json);
        }
        assert_eq!(read(TAGS).background(), Some(0));
        assert_eq!((read(EVIDENCE).states(), read(EVIDENCE).class_of(1)), (9, Some(&"yes".into())));
        assert_eq!((read(CLASSES).is_class(), read(CLASSES).outside()), (true, Some(0)));
    }

    #[test]
    fn a_head_of_format_5_does_not_keep_sure_spans() {
        assert!(!read(&TAGS.replace(r#","keeps_sure_spans":true"#, "")).keeps_sure_spans);
    }

    #[test]
    fn a_head_with_spans_and_classes_is_refused() {
        let error = serde_json::from_str::<Head>(&CLASSES.replace("false", "true")).unwrap_err();
        assert!(error.to_string().contains("both spans and classes"), "{error}");
    }
}
