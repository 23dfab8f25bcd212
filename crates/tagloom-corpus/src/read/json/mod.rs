//! JSON: tagloom's records and those of other tools, told apart by their keys.

mod doccano;
mod label_studio;
mod native;
mod object;
mod prodigy;
mod values;

use serde_json::{Deserializer, Map, Value};

pub(crate) use label_studio::MODEL_VERSION;
pub(super) use native::read_lists;
pub(super) use object::Object;
use object::member;
use values::Objects;

use super::{Context, Records, records, xmi};
use crate::input::Stream;
use crate::{Format, Notes, Place, ReadOptions, Record, Result, Word};

/// Why a record is set aside, if that is just that nobody has got to it.
pub const UNANNOTATED: &str = "a record that nobody annotated is left out";
pub(super) const RELATIONS: &str = "relations and attributes between spans are passed over";

/// Sets a sentence layer from the classes that were chosen. Several together are one class, `a+b`.
pub(super) fn set_class(record: &mut Record, layer: &str, mut classes: Vec<Word>, context: &Context) {
    if classes.len() > 1 {
        context.notes.add(record.place(), "several classes of one record are joined with +");
        classes.sort();
    }
    if !classes.is_empty() {
        record.labels.insert(layer.into(), classes.join("+").into());
    }
}

/// The format of the first record of `sample`.
pub(super) fn format(sample: &str) -> Format {
    let first = Deserializer::from_str(sample.trim_start_matches('[')).into_iter().next();
    first.and_then(|first| first.ok()).map_or(Format::Jsonl, |members| format_of(&members))
}

/// Which tool wrote a record, by its keys. Each record of a file is judged by itself.
fn format_of(members: &Map<String, Value>) -> Format {
    let has = |key: &str, test: fn(&Value) -> bool| member(members, key).is_some_and(test);
    let has_any = |keys: &[&str], test: fn(&Value) -> bool| keys.iter().any(|key| has(key, test));
    let has_text = has_any(&["text", "data"], Value::is_string);
    let has_tokens = has_any(&["tokens", "words"], Value::is_array);
    if has_any(&["tags", "spans", "labels"], Value::is_object) && !has("data", Value::is_object) {
        Format::Jsonl
    } else if has("typeSystem", Value::is_string) {
        Format::Xmi
    } else if has("data", Value::is_object) && !has_text && !has_tokens {
        Format::LabelStudio
    } else if has_text
        && (has_any(&["spans", "accept"], Value::is_array)
            || has("_input_hash", |_| true)
            || has("answer", prodigy::is_answer)
            || has("tokens", |tokens| tokens[0].is_object()))
    {
        Format::Prodigy
    } else if has_text && !has_tokens && members.iter().any(|(key, value)| doccano::holds_labels(key, value))
    {
        Format::Doccano
    } else if has_tokens && members.iter().any(|(key, value)| native::is_tag_list(key, value, members)) {
        Format::HfJsonl
    } else {
        Format::Jsonl
    }
}

pub(super) fn open(stream: Stream, context: Context) -> Records {
    let mut objects = Objects::new(stream);
    let mut ready = Vec::new().into_iter();
    let mut is_prodigy = false;
    records(move || {
        while ready.len() == 0 {
            let Some((members, place)) = objects.next()? else { return Ok(None) };
            let format = context.options.format.unwrap_or_else(|| format_of(&members));
            is_prodigy |= format == Format::Prodigy;
            // After a Prodigy record, one with an `answer` is Prodigy's too, even if it shows no other sign of that.
            let has_only_answer = format == Format::Jsonl && member(&members, "answer").is_some();
            let format = if is_prodigy && has_only_answer { Format::Prodigy } else { format };
            ready = read(Object { members, place }, format, &context)?.into_iter();
        }
        Ok(ready.next())
    })
}

/// Reads records that are JSON values already: objects as in a file, lists of tokens, or texts.
pub struct ValueReader(Context);

impl ValueReader {
    pub fn new(options: &ReadOptions, notes: &Notes) -> Self {
        Self(Context { options: options.clone().into(), notes: notes.clone(), path: None })
    }

    pub fn read(&self, value: Value, place: Place) -> Result<Record> {
        let members = match value {
            Value::Object(members) => members,
            Value::Array(_) => Map::from_iter([("tokens".into(), value)]),
            Value::String(_) => Map::from_iter([("text".into(), value)]),
            _ => {
                return Err(place.error(
                    format!("{value} is not a sentence"),
                    "give a text, a list of tokens or a record",
                ));
            }
        };
        let format = self.0.options.format.unwrap_or_else(|| format_of(&members));
        let format = if format == Format::Xmi { Format::Jsonl } else { format };
        let record = read(Object { members, place }, format, &self.0)?.remove(0);
        record.check_limits().map(|()| record)
    }
}

/// A record for each of `values`, placed as if they were the lines of a file called `name`.
pub fn read_values(
    values: Vec<Value>,
    name: &str,
    options: &ReadOptions,
    notes: &Notes,
) -> Result<Vec<Record>> {
    let reader = ValueReader::new(options, notes);
    let place = Place::file(name);
    let read = |(number, value)| {
        let mut record = reader.read(value, place.at(number + 1))?;
        record.origin.number = number;
        Ok(record)
    };
    values.into_iter().enumerate().map(read).collect()
}

/// The records of one object. Only a request from INCEpTION holds several.
fn read(object: Object, format: Format, context: &Context) -> Result<Vec<Record>> {
    Ok(vec![match format {
        Format::Doccano => doccano::read(object, context)?,
        Format::Prodigy => prodigy::read(object, context)?,
        Format::LabelStudio => label_studio::read(object, context)?,
        Format::HfJsonl => read_lists(object, context)?,
        Format::Xmi => return inception_request(object, context),
        _ => native::read(object, context)?,
    }])
}

/// The documents that INCEpTION sends to a recommender.
fn inception_request(mut request: Object, context: &Context) -> Result<Vec<Record>> {
    let documents = request.list("documents")?.into_iter().flatten().chain(request.take("document"));
    let read = |document: Value| {
        let mut document = request.as_object("documents", document)?;
        let xmi = document.string("xmi")?.ok_or_else(|| document.missing("`xmi`"))?;
        let mut record = xmi::read(&xmi, &request.place, context)?;
        record.extra.extend(document.take("documentId").map(|id| ("id".into(), id)));
        if let (Some(tool), Some(user)) = (&mut record.origin.tool, document.string("userId")?) {
            tool.annotator = user.into();
        }
        Ok(record)
    };
    documents.map(read).collect()
}
