//! Reads a UIMA type system, and adds suggestions to a document.

use std::collections::HashMap;
use std::ops::Range;

use quick_xml::escape::escape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::http::{Failure, Result};

fn invalid(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::bad_request(format!("the {what} cannot be read: {cause}"), "send it as INCEpTION does")
}

#[derive(Default)]
struct TypeDescription {
    supertype: String,
    features: Vec<String>,
}

/// The types of a type system, by name.
fn read_types(type_system: &str) -> Result<HashMap<String, TypeDescription>> {
    let mut reader = Reader::from_str(type_system);
    let mut types = HashMap::new();
    let mut name = String::new();
    let mut supertype = String::new();
    let mut features = Vec::new();
    // The innermost open element, and whether it is inside a `<featureDescription>`.
    let mut field = String::new();
    let mut is_in_feature = false;
    loop {
        match reader.read_event().map_err(|error| invalid("type system", error))? {
            Event::Start(element) => {
                field = element.local_name().as_ref().into();
                is_in_feature |= field == "featureDescription";
            }
            Event::Text(text) => match (field.as_str(), text.xml10_content().trim().to_owned()) {
                ("name", text) if is_in_feature => features.push(text),
                ("name", text) => name = text,
                ("supertypeName", text) => supertype = text,
                _ => {}
            },
            Event::End(element) => {
                field.clear();
                if element.local_name().as_ref() == "typeDescription" {
                    let features = std::mem::take(&mut features);
                    types.insert(name.clone(), TypeDescription { supertype: supertype.clone(), features });
                }
                is_in_feature &= element.local_name().as_ref() != "featureDescription";
            }
            Event::Eof => return Ok(types),
            _ => {}
        }
    }
}

/// The features of a type, with the inherited ones. `None` if `type_system` lacks the type, or if that does not derive
/// from `uima.tcas.Annotation` and so has no offsets.
pub(super) fn features(type_system: &str, type_name: &str) -> Result<Option<Vec<String>>> {
    let mut types = read_types(type_system)?;
    let mut current = type_name.to_owned();
    let mut found = Vec::new();
    while current != "uima.tcas.Annotation" {
        // Removing each type also ends a cycle of supertypes.
        let Some(TypeDescription { supertype, features }) = types.remove(&current) else { return Ok(None) };
        found.extend(features);
        current = supertype;
    }
    Ok(Some(found))
}

/// An annotation to add.
pub(super) struct Suggestion {
    /// Its offsets in UTF-16 code units, as UIMA counts.
    pub(super) utf16: Range<usize>,
    pub(super) features: Vec<(String, String)>,
}

fn attributes(element: &BytesStart) -> quick_xml::Result<HashMap<String, String>> {
    let pair = |attribute: std::result::Result<quick_xml::events::attributes::Attribute, _>| {
        let attribute = attribute?;
        Ok((
            attribute.key.as_ref().to_owned(),
            attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned(),
        ))
    };
    element.attributes().with_checks(false).map(pair).collect()
}

/// A `<cas:View>`, which lists the annotations of one sofa (UIMA's word for a text).
struct View {
    attributes: HashMap<String, String>,
    /// The bytes of its start tag.
    start_tag: Range<usize>,
    is_self_closing: bool,
}

/// What must be known of a document to add annotations to it. Positions count bytes.
#[derive(Default)]
struct Outline {
    highest_id: u64,
    /// The end of the root element's name.
    root_name_end: usize,
    /// The names of the root's attributes, which include its namespace declarations.
    root_attributes: Vec<String>,
    /// The id of the sofa that has the document's text.
    sofa: Option<String>,
    views: Vec<View>,
    /// The start of the root's end tag.
    root_end: usize,
}

fn outline(xmi: &str) -> quick_xml::Result<Outline> {
    let mut reader = Reader::from_str(xmi);
    let mut outline = Outline::default();
    loop {
        let start = reader.buffer_position() as usize;
        let (element, is_self_closing) = match reader.read_event()? {
            Event::Start(element) => (element, false),
            Event::Empty(element) => (element, true),
            Event::End(_) => {
                outline.root_end = start;
                continue;
            }
            Event::Eof => return Ok(outline),
            _ => continue,
        };
        let mut attributes = attributes(&element)?;
        let id = attributes.get("xmi:id").and_then(|id| id.parse().ok()).unwrap_or(0);
        outline.highest_id = outline.highest_id.max(id);
        let is_initial_view = attributes.get("sofaID").is_some_and(|id| id == "_InitialView");
        match element.local_name().as_ref() {
            _ if outline.root_name_end == 0 => {
                outline.root_name_end = start + 1 + element.name().as_ref().len();
                outline.root_attributes = attributes.into_keys().collect();
            }
            "Sofa"
                if attributes.contains_key("sofaString") && (outline.sofa.is_none() || is_initial_view) =>
            {
                outline.sofa = attributes.remove("xmi:id");
            }
            "View" if element.name().as_ref() == "cas:View" => {
                let start_tag = start..reader.buffer_position() as usize;
                outline.views.push(View { attributes, start_tag, is_self_closing });
            }
            _ => {}
        }
    }
}

/// `xmi` with `suggestions` of one type added, and every other byte as it was.
///
/// The names of the type and the features are not escaped, so the caller must have checked them.
pub(super) fn with_suggestions(xmi: &str, type_name: &str, suggestions: &[Suggestion]) -> Result<String> {
    let xmi = xmi.trim_start_matches('\u{feff}');
    if suggestions.is_empty() {
        return Ok(xmi.into());
    }
    let Outline { highest_id, root_name_end, root_attributes, sofa, views, root_end } =
        outline(xmi).map_err(|error| invalid("document", error))?;
    let sofa = sofa.ok_or_else(|| invalid("document", "its cas:Sofa has no xmi:id"))?;
    let (package, name) = type_name.rsplit_once('.').unwrap_or(("uima.noNamespace", type_name));
    let prefix = (0..)
        .map(|number| format!("tagloom{number}"))
        .find(|prefix| !root_attributes.contains(&format!("xmlns:{prefix}")))
        .unwrap_or_default();
    // The annotations go before the sofa's view, whose start tag is written anew. Without a view, one is added at the end.
    let view = views.into_iter().find(|view| view.attributes.get("sofa") == Some(&sofa));
    let View { mut attributes, start_tag, is_self_closing } = view.unwrap_or(View {
        attributes: HashMap::new(),
        start_tag: root_end..root_end,
        is_self_closing: true,
    });
    if start_tag.start < root_name_end {
        return Err(invalid("document", "it has no root element"));
    }
    let mut members = attributes.remove("members").unwrap_or_default();
    let sofa = escape(&sofa);
    let mut out = format!(
        "{} xmlns:{prefix}=\"http:///{}.ecore\"{}",
        &xmi[..root_name_end],
        package.replace('.', "/"),
        &xmi[root_name_end..start_tag.start]
    );
    for (number, Suggestion { utf16, features }) in (1..).zip(suggestions) {
        let id = u128::from(highest_id) + number;
        members += &format!(" {id}");
        out += &format!(
            "<{prefix}:{name} xmi:id=\"{id}\" sofa=\"{sofa}\" begin=\"{}\" end=\"{}\"",
            utf16.start, utf16.end
        );
        for (name, value) in features {
            out += &format!(" {name}=\"{}\"", escape(value));
        }
        out += "/>";
    }
    let members = escape(members.trim());
    let ending = if is_self_closing { "/>" } else { ">" };
    Ok(format!("{out}<cas:View sofa=\"{sofa}\" members=\"{members}\"{ending}{}", &xmi[start_tag.end..]))
}
