//! What people call their columns and members.

/// Ends the name of a column that holds the confidence of the layer with the rest of its name.
pub(crate) const CONFIDENCE_SUFFIX: &str = "_confidence";
/// Starts the name of a column that holds a sentence layer.
pub(crate) const LABEL_PREFIX: &str = "label:";

/// In order of preference: a table with a `token` and a `text` column has its tokens in the first.
const TOKEN: [&str; 9] = ["token", "tokens", "word", "words", "form", "wordform", "tokentext", "tok", "text"];
const SENTENCE: [&str; 12] = [
    "sentence",
    "sentences",
    "sent",
    "sentenceid",
    "sentid",
    "sentenceidx",
    "sentenceindex",
    "sentenceno",
    "sentencenumber",
    "sentencenum",
    "sentno",
    "sid",
];
const DOCUMENT: [&str; 6] = ["doc", "docid", "document", "documentid", "docno", "file"];
const POSITION: [&str; 16] = [
    "index",
    "idx",
    "no",
    "nr",
    "position",
    "tokenid",
    "wordid",
    "tokenindex",
    "tokenidx",
    "unnamed0",
    "start",
    "end",
    "begin",
    "offset",
    "startchar",
    "endchar",
];
const LAYER: [&str; 20] = [
    "tag", "tags", "label", "labels", "pos", "upos", "xpos", "postag", "postags", "ner", "ne", "nertag",
    "nertags", "entity", "chunk", "bio", "iob", "lemma", "slot", "gold",
];
const CLASS: [&str; 13] = [
    "label",
    "class",
    "intent",
    "category",
    "sentiment",
    "target",
    "topic",
    "tag",
    "labels",
    "classes",
    "intents",
    "categories",
    "topics",
];
const TEXT: [&str; 7] = ["text", "sentence", "content", "body", "utterance", "review", "message"];

/// `Sentence #`, `sentence_id` and `SentenceID` differ only in what this removes.
fn normalise(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_among(names: &[&str], name: &str) -> bool {
    name.len() < 40 && names.contains(&normalise(name).as_str())
}

/// The column that holds the tokens, by its name.
pub(super) fn token_column<T: AsRef<str>>(names: &[T]) -> Option<usize> {
    TOKEN.iter().find_map(|wanted| names.iter().position(|name| is_among(&[wanted], name.as_ref())))
}

pub(super) fn is_token_name(name: &str) -> bool {
    is_among(&TOKEN, name)
}

pub(super) fn is_sentence_name(name: &str) -> bool {
    is_among(&SENTENCE, name)
}

pub(super) fn is_document_name(name: &str) -> bool {
    is_among(&DOCUMENT, name)
}

pub(super) fn is_position_name(name: &str) -> bool {
    name == "#" || is_among(&POSITION, name)
}

pub(super) fn is_layer_name(name: &str) -> bool {
    is_among(&LAYER, name)
}

pub(crate) fn is_class_name(name: &str) -> bool {
    is_among(&CLASS, name)
}

pub(super) fn is_text_name(name: &str) -> bool {
    is_among(&TEXT, name)
}

/// Whether the column `name` holds predictions, since another of the table's `names` holds their confidence.
pub(super) fn has_confidence<T: AsRef<str>>(name: &str, names: &[T]) -> bool {
    names.iter().any(|other| other.as_ref().strip_suffix(CONFIDENCE_SUFFIX) == Some(name))
}

/// Whether two names are those of one column, as `Start Char` and `start_char` are.
pub(super) fn same_column(a: &str, b: &str) -> bool {
    a.len().max(b.len()) < 80 && normalise(a) == normalise(b)
}

/// Whether a list of this name has spans, even if it is empty.
pub(super) fn is_span_list_name(name: &str) -> bool {
    is_among(&["label", "labels", "entities", "ents", "spans", "ner", "annotation", "annotations"], name)
}

/// Whether a list of this name has a tag for each token, as `ner_tags` has.
pub(super) fn is_tag_list_name(name: &str) -> bool {
    is_among(&["tag", "tags", "label", "labels", "ner", "pos"], name.rsplit('_').next().unwrap_or(name))
}

/// Whether a column of this name has the text of a span.
pub(super) fn is_mention_name(name: &str) -> bool {
    is_among(
        &["entity", "entitytext", "mention", "span", "spantext", "term", "aspect", "phrase", "surface"],
        name,
    )
}

/// Whether a column of this name beside the text or the tokens shows that its row is a header.
pub(super) fn is_known_name(name: &str) -> bool {
    is_layer_name(name)
        || is_class_name(name)
        || is_sentence_name(name)
        || is_span_list_name(name)
        || is_among(&["type", "entitytype"], name)
}
