//! The phrases of the rules, and the letter case in which they match.

use std::ops::Range;

use tagloom_corpus::{Notes, Rule, Word, quote};

use crate::lexicon::{Entry, Lexicon};
use crate::spelling::Spelling;

/// A word in capitals that has more letters than this is taken for a name, and not for an abbreviation.
const LONGEST_ABBREVIATION: usize = 4;

pub(super) struct Phrases(Lexicon<Rule>);

/// Whether a phrase that is `listed` so stands for what is `found`, which differs from it in letter case at most.
fn fits_case(listed: &str, found: &str) -> bool {
    let capitals = listed.chars().zip(found.chars()).filter(|(listed, _)| listed.is_uppercase());
    let mut kept = capitals.map(|(_, found)| found.is_uppercase()).peekable();
    let is_shouted = || {
        !listed.contains(char::is_lowercase)
            && listed.chars().filter(|letter| letter.is_uppercase()).count() > LONGEST_ABBREVIATION
    };
    // Lists and texts disagree about `The Hague` and `Bank Of Velm`, and databases put whole names in capitals.
    if kept.peek().is_some() && (listed.contains(' ') || is_shouted()) {
        kept.any(|is_kept| is_kept)
    } else {
        kept.all(|is_kept| is_kept)
    }
}

/// Whether `phrase` was probably meant as a regular expression.
fn looks_like_pattern(phrase: &str) -> bool {
    let has_other_flags = ["/g", "/gi", "/ig", "/I", "/m", "/u"].iter().any(|flags| phrase.ends_with(flags));
    (phrase.starts_with('/') && (has_other_flags || phrase.contains(['|', '*', '+', '(', '['])))
        || (phrase.contains(['\\', '['])
            && [r"\d", r"\w", r"\s", r"\b", "[a-z", "[A-Z", "[0-9"].iter().any(|part| phrase.contains(part)))
}

impl Phrases {
    pub(super) fn new(rules: &[Rule], notes: &Notes) -> Self {
        for rule in rules.iter().filter(|rule| looks_like_pattern(&rule.text)) {
            let message =
                "a phrase looks like a regular expression, but is read as plain text; write /…/ or /…/i";
            notes.add_example(&rule.place, message, || quote(&rule.text));
        }
        let lexicon = Lexicon::new(rules.iter().map(|rule| (rule.text.as_str(), rule.clone())));
        for group in lexicon.groups() {
            for Entry { cased, value: rule } in &group[1..] {
                let first =
                    group.iter().find(|other| other.cased == *cased).map_or(rule, |first| &first.value);
                if first.label != rule.label {
                    notes.add_example(
                        &rule.place,
                        "a phrase has two labels, and gets the one listed first",
                        || format!("{} is {} at {}", quote(&rule.text), quote(&first.label), first.place),
                    );
                }
            }
        }
        Self(lexicon)
    }

    /// Calls `found` with the tokens and the label of each match among the tokens `within`.
    pub(super) fn find<'a>(
        &'a self,
        text: &Spelling,
        within: Range<usize>,
        ignores_case: bool,
        mut found: impl FnMut(Range<usize>, &'a Word),
    ) {
        self.0.find(text, within, |tokens, group| {
            let cased = text.cased(tokens.clone());
            let entries = self.0.groups()[group].iter();
            // `Apple` in the text is the listed `Apple` before it is `apple`, and so is `APPLE`.
            let best = entries
                .filter(|entry| ignores_case || fits_case(&entry.cased, cased))
                .min_by_key(|entry| (entry.cased != cased, !entry.cased.contains(char::is_uppercase)));
            if let Some(entry) = best {
                found(tokens, &entry.value.label);
            }
        });
    }
}
