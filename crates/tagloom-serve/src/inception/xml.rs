//! Reads a UIMA type system, and adds suggestions to a document.

use std::collections::HashMap;
use std::ops::Range;

use quick_xml::escape::escape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::http::{Failure, Result};

fn invalid(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::bad(format!("the {what} cannot be read: {cause}"), "send it as INCEpTION does")
}

/// The features of a type, with the inherited ones. `None` if `type_system` lacks it or it is not on a text's characters.
pub(super) fn features(type_system: &str, type_name: &str) -> Result<Option<Vec<String>>> {
    let (mut reader, mut is_in_feature) = (Reader::from_str(type_system), false);
    let mut types: HashMap<String, (String, Vec<String>)> = HashMap::new();
    let (mut name, mut parent, mut own, mut field) =
        (String::new(), String::new(), Vec::new(), String::new());
    loop {
        match reader.read_event().map_err(|error| invalid("type system", error))? {
            Event::Start(element) => {
                field = element.local_name().as_ref().into();
                is_in_feature |= field == "featureDescription";
            }
            Event::Text(text) => match (field.as_str(), text.xml10_content().trim().to_owned()) {
                ("name", text) if is_in_feature => own.push(text),
                ("name", text) => name = text,
                ("supertypeName", text) => parent = text,
                _ => {}
            },
            Event::End(element) => {
                field.clear();
                if element.local_name().as_ref() == "typeDescription" {
                    types.insert(name.clone(), (parent.clone(), std::mem::take(&mut own)));
                }
                is_in_feature &= element.local_name().as_ref() != "featureDescription";
            }
            Event::Eof => break,
            _ => {}
        }
    }
    let (mut current, mut found) = (type_name.to_owned(), Vec::new());
    while current != "uima.tcas.Annotation" {
        let Some((parent, own)) = types.remove(&current) else { return Ok(None) };
        found.extend(own);
        current = parent;
    }
    Ok(Some(found))
}

/// An annotation to add.
pub(super) struct Suggestion {
    pub(super) units: Range<usize>,
    pub(super) features: Vec<(String, String)>,
}

fn attributes(element: &BytesStart) -> quick_xml::Result<HashMap<String, String>> {
    let pair = |own: std::result::Result<quick_xml::events::attributes::Attribute, _>| {
        let own = own?;
        Ok((own.key.as_ref().to_owned(), own.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
    };
    element.attributes().with_checks(false).map(pair).collect()
}

/// What adding to a document must know of it. Places are bytes.
#[derive(Default)]
struct Outline {
    highest_id: u64,
    /// The end of the root's name.
    root: usize,
    prefixes: Vec<String>,
    sofa: Option<String>,
    /// Each view's sofa and members, and its start tag with whether that also closes it.
    views: Vec<(HashMap<String, String>, Range<usize>, bool)>,
    /// The start of the root's end tag.
    end: usize,
}

fn outline(xmi: &str) -> quick_xml::Result<Outline> {
    let (mut reader, mut outline) = (Reader::from_str(xmi), Outline::default());
    loop {
        let (start, event) = (reader.buffer_position() as usize, reader.read_event()?);
        let (element, is_empty) = match event {
            Event::Start(element) => (element, false),
            Event::Empty(element) => (element, true),
            Event::End(_) => {
                outline.end = start;
                continue;
            }
            Event::Eof => return Ok(outline),
            _ => continue,
        };
        let mut own = attributes(&element)?;
        outline.highest_id =
            outline.highest_id.max(own.get("xmi:id").and_then(|id| id.parse().ok()).unwrap_or(0));
        match element.local_name().as_ref() {
            _ if outline.root == 0 => {
                (outline.root, outline.prefixes) =
                    (start + 1 + element.name().as_ref().len(), own.into_keys().collect())
            }
            "Sofa"
                if own.contains_key("sofaString")
                    && (outline.sofa.is_none()
                        || own.get("sofaID").is_some_and(|id| id == "_InitialView")) =>
            {
                outline.sofa = own.remove("xmi:id");
            }
            "View" if element.name().as_ref() == "cas:View" => {
                outline.views.push((own, start..reader.buffer_position() as usize, is_empty))
            }
            _ => {}
        }
    }
}

/// `xmi` with `suggestions` of one type, and every other byte as it was. The type and features have plain names.
pub(super) fn with_suggestions(xmi: &str, type_name: &str, suggestions: &[Suggestion]) -> Result<String> {
    let xmi = xmi.trim_start_matches('\u{feff}');
    if suggestions.is_empty() {
        return Ok(xmi.into());
    }
    let Outline { highest_id, root, prefixes, sofa, views, end } =
        outline(xmi).map_err(|error| invalid("document", error))?;
    let sofa = sofa.ok_or_else(|| invalid("document", "its cas:Sofa has no xmi:id"))?;
    let (package, name) = type_name.rsplit_once('.').unwrap_or(("uima.noNamespace", type_name));
    let prefix = (0..)
        .map(|number| format!("tagloom{number}"))
        .find(|own| !prefixes.contains(&format!("xmlns:{own}")))
        .unwrap_or_default();
    let view = views.into_iter().find(|(own, ..)| own.get("sofa") == Some(&sofa));
    let (mut own, place, is_empty) = view.unwrap_or((HashMap::new(), end..end, true));
    if place.start < root {
        return Err(invalid("document", "it has no root element"));
    }
    let (mut members, sofa) = (own.remove("members").unwrap_or_default(), escape(&sofa));
    let mut out = format!(
        "{} xmlns:{prefix}=\"http:///{}.ecore\"{}",
        &xmi[..root],
        package.replace('.', "/"),
        &xmi[root..place.start]
    );
    for (number, Suggestion { units, features }) in (1..).zip(suggestions) {
        let id = u128::from(highest_id) + number;
        members += &format!(" {id}");
        out += &format!(
            "<{prefix}:{name} xmi:id=\"{id}\" sofa=\"{sofa}\" begin=\"{}\" end=\"{}\"",
            units.start, units.end
        );
        features.iter().for_each(|(name, value)| out += &format!(" {name}=\"{}\"", escape(value)));
        out += "/>";
    }
    let (members, ending) = (escape(members.trim()), if is_empty { "/>" } else { ">" });
    Ok(format!("{out}<cas:View sofa=\"{sofa}\" members=\"{members}\"{ending}{}", &xmi[place.end..]))
}
