//! The `context` of a row in a table of spans, and how the row's `text` is found in it again.
//!
//! A row's offsets may count in a file that is not at hand, so a table is read back from these two cells. Where they
//! would not be enough, as when a name occurs twice in its sentence, the context has the span between `[[` and `]]`.

use std::ops::Range;

use crate::text::is_blank;

const MARKS: [&str; 2] = ["[[", "]]"];
/// In a context with marks, these have a backslash before them.
const ESCAPED: [char; 3] = ['[', ']', '\\'];

/// The characters of a text that are not blank, so that texts can be compared however they were wrapped or tokenised.
pub(crate) struct Visible {
    pub(crate) text: String,
    /// For each byte of `text`, its code point in the whole text.
    positions: Vec<usize>,
}

impl Visible {
    pub(crate) fn of(whole: &str) -> Self {
        let mut visible = Self { text: String::new(), positions: Vec::new() };
        for (position, character) in whole.chars().enumerate().filter(|(_, character)| !is_blank(*character))
        {
            visible.text.push(character);
            visible.positions.resize(visible.text.len(), position);
        }
        visible
    }

    /// The code points of the whole text that these `bytes` reach over. There must be some.
    pub(crate) fn chars(&self, bytes: &Range<usize>) -> Range<usize> {
        self.positions[bytes.start]..self.positions[bytes.end - 1] + 1
    }

    /// The bytes that lie in these `chars` of the whole text.
    pub(crate) fn bytes(&self, chars: &Range<usize>) -> Range<usize> {
        let byte = |position: usize| self.positions.partition_point(|&other| other < position);
        byte(chars.start)..byte(chars.end)
    }
}

/// A context without its marks.
pub(crate) struct SpanContext {
    pub(crate) text: String,
    letters: Vec<char>,
    visible: Visible,
    /// The code points that were between the marks.
    marked: Option<Range<usize>>,
}

/// Why a row's text has no place in its context.
#[derive(Debug, PartialEq)]
pub(crate) enum Unplaced {
    Missing,
    Repeated,
}

impl SpanContext {
    pub(crate) fn new(text: String, marked: Option<Range<usize>>) -> Self {
        Self { letters: text.chars().collect(), visible: Visible::of(&text), text, marked }
    }

    /// Reads what [`SpanContext::cell`] writes.
    pub(crate) fn parse(mut cell: &str) -> Self {
        let mut text = String::new();
        let (mut length, mut edges) = (0, [None; 2]);
        while let Some(first) = cell.chars().next() {
            if let Some(side) = MARKS.iter().position(|mark| cell.starts_with(mark)) {
                edges[side] = Some(length);
                cell = &cell[MARKS[side].len()..];
                continue;
            }
            let escaped = cell
                .strip_prefix('\\')
                .and_then(|rest| rest.chars().next())
                .filter(|next| ESCAPED.contains(next));
            text.push(escaped.unwrap_or(first));
            length += 1;
            cell = &cell[first.len_utf8() + usize::from(escaped.is_some())..];
        }
        Self::new(
            text,
            edges[0].zip(edges[1]).map(|(start, end)| start..end).filter(|chars| !chars.is_empty()),
        )
    }

    /// The cell for a span of these `chars`, whose row has this `text` and these `offsets`.
    pub(crate) fn cell(&self, chars: &Range<usize>, text: &str, offsets: &Range<usize>) -> String {
        let has_own_marks = MARKS.iter().chain(&["\\[", "\\]", "\\\\"]).any(|mark| self.text.contains(mark));
        if !has_own_marks && self.find(text, Some(offsets)).as_ref() == Ok(chars) {
            return self.text.clone();
        }
        let escape = |&letter: &char| ESCAPED.contains(&letter).then_some('\\').into_iter().chain([letter]);
        let escaped = |letters: &[char]| String::from_iter(letters.iter().flat_map(escape));
        let [before, inside, after] = [0..chars.start, chars.clone(), chars.end..self.letters.len()]
            .map(|part| escaped(&self.letters[part]));
        format!("{before}{}{inside}{}{after}", MARKS[0], MARKS[1])
    }

    /// The code points of a row's `text`. Its `offsets` decide between several places if they count in the context.
    pub(crate) fn find(&self, text: &str, offsets: Option<&Range<usize>>) -> Result<Range<usize>, Unplaced> {
        let wanted = Visible::of(text).text;
        let found = self.visible.text.match_indices(&wanted).filter(|_| !wanted.is_empty());
        let mut places =
            Vec::from_iter(found.map(|(byte, _)| self.visible.chars(&(byte..byte + wanted.len()))));
        if let Some(marked) = &self.marked {
            let overlaps = |place: &Range<usize>| place.start < marked.end && marked.start < place.end;
            let own = &self.visible.text[self.visible.bytes(marked)];
            let may_have_markup = text.contains('\n') || !places.iter().any(overlaps);
            if own == wanted || (may_have_markup && is_marked_up(own, &wanted)) {
                return Ok(marked.clone());
            }
            prefer(&mut places, overlaps);
        }
        prefer(&mut places, |place| Some(place) == offsets);
        prefer(&mut places, |place| self.is_whole_words(place));
        only(places)
    }

    /// The place of a number or a date that a spreadsheet has written in its own way, so that only its length is known.
    pub(crate) fn find_number(&self, offsets: &Range<usize>) -> Result<Range<usize>, Unplaced> {
        let is_number = |place: &Range<usize>| {
            let letters = &self.letters[place.clone()];
            letters.iter().any(char::is_ascii_digit)
                && [letters[0], letters[letters.len() - 1]].iter().all(|edge| !edge.is_whitespace())
                && self.is_whole_words(place)
        };
        let starts = 0..(self.letters.len() + 1).saturating_sub(offsets.len());
        let mut places = Vec::from_iter(starts.map(|start| start..start + offsets.len()).filter(is_number));
        prefer(&mut places, |place| Some(place) == self.marked.as_ref());
        prefer(&mut places, |place| place == offsets);
        only(places)
    }

    fn is_whole_words(&self, chars: &Range<usize>) -> bool {
        let is_letter =
            |position: usize| self.letters.get(position).is_some_and(|letter| letter.is_alphanumeric());
        [chars.start, chars.end].iter().all(|&edge| !is_letter(edge.wrapping_sub(1)) || !is_letter(edge))
    }
}

/// Whether `written` is the `plain` text with markup among its letters, as `Oda**Brisk` or `&amp;` has.
fn is_marked_up(plain: &str, written: &str) -> bool {
    let mut letters = written.chars();
    let has_entity = written.contains('&') && written.contains(';');
    let has_same_edges =
        plain.chars().next() == written.chars().next() && plain.chars().last() == written.chars().last();
    has_entity
        || (has_same_edges
            && !written.chars().all(char::is_alphanumeric)
            && plain.chars().all(|own| letters.any(|other| other == own)))
}

/// Keeps the `places` that pass `test`, if there are any.
fn prefer(places: &mut Vec<Range<usize>>, test: impl Fn(&Range<usize>) -> bool) {
    if places.iter().any(&test) {
        places.retain(test);
    }
}

fn only(mut places: Vec<Range<usize>>) -> Result<Range<usize>, Unplaced> {
    if places.len() > 1 { Err(Unplaced::Repeated) } else { places.pop().ok_or(Unplaced::Missing) }
}
