//! CoNLL-U. A sentence that was read from it keeps every line and field that is not one of its layers.

use std::io::{self, Write};

use super::Losses;
use super::columns::cell;
use crate::read::{CONLLU_FIELDS, conllu_field};
use crate::scheme::OUTSIDE;
use crate::{Offsets, Place, Record, Text, comments, quote, same_name};

/// Writes the record with this `number`, from 1.
pub(super) fn write(out: &mut impl Write, losses: Losses, number: usize) -> io::Result<()> {
    let record = losses.record;
    let generated;
    let lines = if record.origin.conllu.is_empty() {
        generated = unlabelled_lines(losses, number);
        &generated
    } else {
        &record.origin.conllu
    };
    let known = record.layers.iter().filter(|(_, layer)| !layer.is_unknown());
    let layers: Vec<_> =
        known.map(|(name, layer)| (name, !layer.confidence.is_empty(), losses.tags(name))).collect();
    // Someone whose input was CoNLL-U expects further layers in MISC, so only others are told.
    if record.origin.conllu.is_empty() {
        for (name, ..) in layers.iter().filter(|(name, ..)| conllu_field(name).is_none()) {
            let name = quote(name);
            let message =
                format!("conllu has no field for {name}, so it is in MISC; read it back with --misc");
            losses.notes.add(&Place::file(&record.place().file), &message);
        }
    }
    let mut token = 0;
    for line in lines {
        let mut fields: Vec<String> = line.split('\t').map(String::from).collect();
        if fields.len() == CONLLU_FIELDS && fields[0].parse::<usize>().is_ok() {
            for (name, is_predicted, tags) in &layers {
                let tag = tags[token].as_deref().map(|tag| cell(tag, losses));
                match conllu_field(name) {
                    Some(field) => {
                        fields[field] = tag
                            .filter(|tag| !(same_name(name, "feats") && tag == OUTSIDE))
                            .unwrap_or("_".into())
                            .into()
                    }
                    None => set_misc(
                        &mut fields[CONLLU_FIELDS - 1],
                        name,
                        tag.as_deref(),
                        *is_predicted || record.origin.conllu.is_empty(),
                        losses,
                    ),
                }
            }
            token += 1;
        }
        writeln!(out, "{}", fields.join("\t"))?;
    }
    writeln!(out)
}

/// Sets `key=value` in a MISC field. A key that is not there yet is added for `O` or an unknown label only if
/// `writes_outside`.
fn set_misc(misc: &mut String, key: &str, value: Option<&str>, writes_outside: bool, losses: Losses) {
    let mut items: Vec<String> = misc.split('|').filter(|item| *item != "_").map(String::from).collect();
    let existing =
        items.iter().position(|item| item.split_once('=').is_some_and(|(name, _)| same_name(name, key)));
    if value.is_some_and(|value| value.contains('|')) {
        losses.note("a | in a label of its MISC column", "it is written as ¦", String::new);
    }
    let item = format!("{key}={}", value.unwrap_or("_").replace('|', "¦"));
    match existing {
        Some(index) => items[index] = item,
        None if writes_outside || value.is_some_and(|value| value != OUTSIDE) => items.push(item),
        None => return,
    }
    *misc = items.join("|");
}

/// The comments and word lines of a record that was not read from CoNLL-U, without labels.
fn unlabelled_lines(losses: Losses, number: usize) -> Vec<String> {
    let record = losses.record;
    let text = losses.record.text_or_joined();
    let Text { content, offsets, .. } = text.as_ref();
    let positions = Offsets::new(content);
    let id = record.id().filter(|id| comments::fits_a_line(id));
    let mut lines = Vec::new();
    for (index, sentence) in record.sentences().enumerate() {
        let sentence_text = positions
            .get(&(offsets[sentence.start].start..offsets[sentence.end - 1].end))
            .unwrap_or_default();
        let sentence_text = sentence_text.replace(char::is_control, " ");
        if index == 0 {
            let is_marked = record.extra.keys().any(|key| key.starts_with("newdoc"));
            lines.extend((record.starts_document && !is_marked).then(|| "# newdoc".into()));
            lines.extend(id.is_none().then(|| format!("# sent_id = {number}")));
            let with_text = Record { text: Some(text.as_ref().clone()), ..record.clone() };
            lines.extend(
                comments::write(&with_text, "sent_id", Some(sentence_text.trim()))
                    .iter()
                    .map(|comment| format!("# {comment}")),
            );
        } else {
            lines.extend([
                String::new(),
                format!("# sent_id = {}-{}", id.clone().unwrap_or(number.to_string()), index + 1),
            ]);
        }
        lines.push(format!("# text = {}", sentence_text.trim()));
        for (id, token) in (1..).zip(sentence) {
            let is_joined = offsets.get(token + 1).is_some_and(|next| next.start == offsets[token].end);
            let misc = if is_joined { "SpaceAfter=No" } else { "_" };
            lines.push(format!("{id}\t{}\t_\t_\t_\t_\t_\t_\t_\t{misc}", cell(&record.tokens[token], losses)));
        }
    }
    lines
}
