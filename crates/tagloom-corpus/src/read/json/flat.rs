//! Reads a record that has its text or tokens and its labels side by side, once the file's [`Shape`] is known.

use serde_json::Value;

use super::object::Object;
use super::prodigy::Answer;
use super::roles::{Role, has_scores, tags_in};
use super::shape::{Shape, is_native};
use super::{RELATIONS, UNANNOTATED, native, set_class, span_lists};
use crate::read::offsets::Draft;
use crate::read::{Context, DEFAULT_CLASS_LAYER, DEFAULT_LAYER};
use crate::{Format, NO_CLASS, Record, Result, ToolMetadata, Word};

pub(super) fn read(mut object: Object, shape: &Shape, context: &Context) -> Result<Draft> {
    let is_native = is_native(&object.members);
    let with_role = |key: &String| {
        let (role, layer) = shape.role(key).filter(|(role, _)| *role != Role::Other)?;
        (!is_native || context.options.names_spans(key)).then(|| (key.clone(), *role, layer))
    };
    let members = Vec::from_iter(object.members.keys().filter_map(with_role));
    let layers = members.iter().filter(|(_, role, _)| *role == Role::Tags);
    native::check_names(layers.clone().map(|(key, ..)| key), &object.place)?;
    for (key, ..) in layers {
        split_for_tags(&mut object, key, shape);
    }
    let answer =
        (shape.format == Format::Prodigy && !is_native).then(|| Answer::take(&mut object)).transpose()?;

    let (record, carried) = native::start(&mut object, [&shape.text, &shape.tokens], context)?;
    let mut draft = Draft::new(record, carried);
    // doccano adds `Comments` when it exports, and by then its annotators may have added spans in its own unit.
    draft.carried.unit.take_if(|_| object.members.contains_key("Comments"));
    if is_native {
        native::add_layers(&mut object, &mut draft.record, context)?;
    }
    for (key, role, layer) in members {
        match (role, object.members.shift_remove(&key).unwrap_or_default()) {
            (_, Value::Null) => {}
            (Role::Spans, spans) => {
                let spans = span_lists::read(&object, &key, spans, layer, context)?;
                match shape.has_unnamed_spans && layer == DEFAULT_LAYER {
                    true => draft.add_unnamed(spans)?,
                    false => draft.add(layer, spans)?,
                }
            }
            (Role::Tags, tags) => native::add_tags(&object, [&key, layer], tags, &mut draft.record, context)?,
            (_, classes) => add_classes(&object, &key, layer, classes, &mut draft.record, context)?,
        }
    }
    draft.find_copies(&span_lists::LIKELY_COPIES);
    if !is_native {
        draft.record.origin.tool = tool_metadata(&mut object, shape, answer, &mut draft, context)?;
        if object.get("relations").is_some_and(|relations| !relations[0].is_null()) {
            object.take("relations");
            context.notes.add(&object.place, RELATIONS);
        }
    }
    native::pass_through(object, &mut draft.record);
    Ok(draft)
}

/// Makes a list of the tags in the member `key` if they are a string, and gives the record tokens if it has none: its
/// words, or in a text without spaces its characters.
fn split_for_tags(object: &mut Object, key: &str, shape: &Shape) {
    if let Some(tags) = object.members[key].as_str().map(|tags| Value::from_iter(tags_in(tags))) {
        object.members[key] = tags;
    }
    let has_tokens = object.get(&shape.tokens).or(object.get("offsets")).is_some();
    let tags = object.members[key].as_array().map(Vec::len).filter(|_| !has_tokens);
    let Some((text, tags)) = object.get(&shape.text).and_then(Value::as_str).zip(tags) else { return };
    let letters = text.chars().filter(|letter| !letter.is_whitespace());
    let tokens = match text.split_whitespace().count() != tags
        && !text.is_ascii()
        && letters.clone().count() == tags
    {
        true => Value::from_iter(letters.map(String::from)),
        false => Value::from_iter(text.split_whitespace()),
    };
    object.members.insert(shape.tokens.clone(), tokens);
}

/// Sets a sentence layer from one class, a list of them, Label Studio's `choices`, or spaCy's score for each class.
fn add_classes(
    object: &Object,
    key: &str,
    layer: &str,
    value: Value,
    record: &mut Record,
    context: &Context,
) -> Result<()> {
    let values = match value {
        Value::Array(classes) => classes,
        Value::Object(_) if let Some(choices) = value["choices"].as_array() => choices.clone(),
        Value::Object(scores) if has_scores(&scores) => {
            let applies = |score: &Value| score == true || score.as_f64().is_some_and(|score| score >= 0.5);
            let chosen =
                scores.iter().filter(|(_, score)| applies(score)).map(|(class, _)| class.as_str().into());
            let chosen = Vec::from_iter(chosen);
            if chosen.is_empty() && !scores.is_empty() { vec![NO_CLASS.into()] } else { chosen }
        }
        class => vec![class],
    };
    let mut classes: Vec<Word> = Vec::new();
    for value in &values {
        let class = context.options.label_of(key, &object.as_label(key, value)?, || object.place.clone())?;
        classes.extend(class.filter(|class| !class.is_empty() && class != "_"));
    }
    // doccano's names are the same in any letter case, and Prodigy has its choices in `accept`.
    let layer = match layer.to_lowercase().as_str() {
        "accept" => DEFAULT_CLASS_LAYER.into(),
        lower @ ("label" | "labels" | "cats") => lower.into(),
        _ => Word::from(layer),
    };
    if values.is_empty() || !classes.is_empty() {
        set_class(record, &layer, classes);
    }
    Ok(())
}

/// Whose labels these are, and whether they are gold, if the record is from an annotation tool.
fn tool_metadata(
    object: &mut Object,
    shape: &Shape,
    answer: Option<Answer>,
    draft: &mut Draft,
    context: &Context,
) -> Result<Option<Box<ToolMetadata>>> {
    let is_argillas = object.members.contains_key("annotation_agent");
    let is_signed =
        is_argillas || (shape.is_table && object.get("annotator").is_some() && draft.has_layers());
    if !is_signed && !matches!(shape.format, Format::Doccano | Format::Prodigy | Format::LabelStudio) {
        return Ok(None);
    }
    let mut tool = context.tool_metadata();
    if let Some(annotator) = object.get("annotator").or(object.get("annotation_agent")) {
        tool.set_annotator(object.as_label("annotator", annotator)?);
    }
    if let Some(answer) = answer {
        answer.apply(object, shape.has_binary_classes, draft, &mut tool)?;
        return Ok(Some(tool));
    }
    if let Some(class) = object.get("annotation").and_then(Value::as_str).filter(|_| is_argillas) {
        draft.record.set_label(DEFAULT_CLASS_LAYER, crate::clean(class), None);
        object.take("annotation");
    }
    // JSON-MIN has a control's member only where that has results, so a submitted task has no spans in the others.
    let is_submitted_task = shape.format == Format::LabelStudio && object.get("annotation_id").is_some();
    if is_submitted_task {
        shape.layers(Role::Spans).try_for_each(|layer| draft.add(layer, []))?;
        // The same goes for a control that first shows itself later in the file.
        tool.scope = object.place.file.as_ref().into();
    }
    let has_classes = !draft.record.labels.is_empty() || !draft.carried.labels.is_empty();
    let has_labels = draft.has_layers() || has_classes || !draft.record.layers.is_empty();
    let is_discarded = object
        .get("status")
        .and_then(Value::as_str)
        .is_some_and(|status| status.eq_ignore_ascii_case("discarded"));
    tool.is_submitted = is_submitted_task || is_signed;
    tool.set_aside = match (is_argillas && is_discarded, has_labels || is_submitted_task) {
        (true, _) => Some("a discarded record is left out"),
        (_, is_annotated) => (!is_annotated).then_some(UNANNOTATED),
    };
    Ok(Some(tool))
}
