//! Learns to split text as a corpus was split.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use super::Tokeniser;
use super::script::is_unspaced;
use super::seam::{Seam, seam_at, seams};
use super::tokeniser::{MAX_SEGMENTS, fold, is_word, segments};
use super::word_hash::WordHash;
use crate::{Record, Word};

/// For each candidate rule, how often it would have split the corpus rightly and wrongly.
#[derive(Default)]
struct Votes(HashMap<Word, VoteCount>);

#[derive(Default)]
struct VoteCount {
    support: usize,
    opposition: usize,
}

impl Votes {
    fn support(&mut self, rule: &str, count: usize) {
        self.0.entry(rule.into()).or_default().support += count;
    }

    fn oppose(&mut self, rule: &str, count: usize) {
        self.0.entry(rule.into()).or_default().opposition += count;
    }

    /// Adds the rules that won to `rules`, and removes those that lost or tied.
    fn apply_to<R: Ord + for<'a> From<&'a str>>(self, rules: &mut BTreeSet<R>) {
        for (rule, VoteCount { support, opposition }) in self.0 {
            let rule = R::from(&rule);
            if support > opposition {
                rules.insert(rule);
            } else {
                rules.remove(&rule);
            }
        }
    }
}

impl Tokeniser {
    /// The default rules, changed where `records` that came with their tokens were split otherwise, and where the spans
    /// of raw texts start or end inside a word.
    pub fn learn<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> Self {
        Self::learn_without(records, char::is_whitespace)
    }

    /// As [`Tokeniser::learn`], but leaves the scripts without spaces to a model of word boundaries.
    pub fn learn_spaced<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> Self {
        Self::learn_without(records, |character| character.is_whitespace() || is_unspaced(character))
    }

    /// No rule is learnt from a token with a character that `is_left_out`.
    fn learn_without<'a>(
        records: impl Iterator<Item = &'a Record> + Clone,
        is_left_out: fn(char) -> bool,
    ) -> Self {
        let mut tokeniser = Self::default();
        let tokenised = records.clone().filter(|record| !record.is_raw());
        let mut counts: HashMap<Word, usize> = HashMap::new();
        tokenised
            .clone()
            .flat_map(|record| &record.tokens)
            .for_each(|token| *counts.entry(fold(token)).or_default() += 1);
        counts.retain(|token, _| !token.contains(is_left_out));

        tokeniser.learn_marks(&counts, tokenised.clone());
        tokeniser.learn_clitics(&counts);
        tokeniser.learn_kept(&counts, tokenised.clone());
        tokeniser.cuts = learn_cuts(&counts, tokenised.clone());
        tokeniser.seams = learn_seams(tokenised);
        tokeniser.learn_edges(records.filter(|record| record.is_raw()));
        Self { fingerprint: OnceLock::new(), ..tokeniser }
    }

    /// Learns which marks join the words around them (`well-known`) or the word after them (`#topic`). `counts` has how
    /// often each token occurs.
    fn learn_marks<'a>(&mut self, counts: &HashMap<Word, usize>, records: impl Iterator<Item = &'a Record>) {
        let mut joiners = Votes::default();
        let mut leaders = Votes::default();
        for (token, &count) in counts {
            let parts: Vec<&str> = segments(token).into_iter().map(|segment| &token[segment]).collect();
            if let [mark @ ("#" | "@" | "$"), word, ..] = parts[..]
                && is_word(word)
            {
                leaders.support(mark, count);
            }
            for triple in parts.windows(3).filter(|triple| is_word(triple[0]) && is_word(triple[2])) {
                if ["-", "/", "&", "‐"].contains(&triple[1]) && !token.contains("://") {
                    joiners.support(triple[1], count);
                }
            }
        }
        // Without the text, a mark alone may have stood between spaces; so this errs towards splitting.
        for pair in records
            .flat_map(|record| record.tokens.windows(2))
            .filter(|pair| !is_word(&pair[0]) && is_word(&pair[1]))
        {
            joiners.oppose(&pair[0], 1);
            leaders.oppose(&pair[0], 1);
        }
        joiners.apply_to(&mut self.joiners);
        leaders.apply_to(&mut self.leaders);
    }

    /// Learns which starts and ends of words with an apostrophe are tokens, such as `l'` and `n't`.
    fn learn_clitics(&mut self, counts: &HashMap<Word, usize>) {
        let mut prefixes = Votes::default();
        let mut suffixes = Votes::default();
        for (token, &count) in counts.iter().filter(|(token, _)| token.chars().any(char::is_alphabetic)) {
            let Some(mark) = token.find('\'') else { continue };
            let suffix = if token.ends_with("n't") { token.len() - 3 } else { mark };
            match (suffix, token.len() - mark) {
                (0, _) => suffixes.support(token, count),
                (_, 1) => prefixes.support(token, count),
                _ => {
                    prefixes.oppose(&token[..=mark], count);
                    suffixes.oppose(&token[suffix..], count);
                }
            }
        }
        prefixes.apply_to(&mut self.prefixes);
        suffixes.apply_to(&mut self.suffixes);
    }

    /// Keeps the tokens that the other rules would cut, unless the corpus cuts them as often.
    fn learn_kept<'a>(&mut self, counts: &HashMap<Word, usize>, records: impl Iterator<Item = &'a Record>) {
        let mut kept = Votes::default();
        for (token, &count) in counts {
            if (2..=MAX_SEGMENTS).contains(&self.split(token).count()) {
                kept.support(token, count);
            }
        }
        for pair in records.flat_map(|record| record.tokens.windows(2)) {
            let joined = fold(&pair[0]) + &fold(&pair[1]);
            if kept.0.contains_key(&joined) || self.kept.contains(&joined.as_str().into()) {
                kept.oppose(&joined, 1);
            }
        }
        // A corpus that once left a full stop on a common word has not made it an abbreviation.
        for (token, VoteCount { opposition, .. }) in &mut kept.0 {
            let stem = token.strip_suffix('.').filter(|stem| stem.chars().count() > 1 && is_word(stem));
            *opposition += stem.and_then(|stem| counts.get(stem)).map_or(0, |count| count / 4);
        }
        kept.apply_to(&mut self.kept);
    }
}

/// Words that the corpus's texts show cut in two more often than whole.
fn learn_cuts<'a>(
    counts: &HashMap<Word, usize>,
    records: impl Iterator<Item = &'a Record>,
) -> BTreeMap<WordHash, usize> {
    let mut seen: BTreeMap<(Word, usize), usize> = BTreeMap::new();
    for (record, text) in records.filter_map(|record| Some((record, record.text.as_ref()?))) {
        for (tokens, offsets) in record.tokens.windows(2).zip(text.offsets.windows(2)) {
            if offsets[0].end == offsets[1].start && is_word(&tokens[0]) {
                let word = fold(&tokens[0]) + &fold(&tokens[1]);
                if segments(&word).len() == 1 {
                    *seen.entry((word, tokens[0].chars().count())).or_default() += 1;
                }
            }
        }
    }
    seen.into_iter()
        .filter(|((word, _), count)| *count > counts.get(word).copied().unwrap_or(0))
        .map(|((word, cut), _)| (word.as_str().into(), cut))
        .collect()
}

/// The seams at which the corpus's texts are cut more often than not.
fn learn_seams<'a>(records: impl Iterator<Item = &'a Record>) -> BTreeSet<Seam> {
    let mut leads: BTreeMap<Seam, isize> = BTreeMap::new();
    for (record, text) in records.filter_map(|record| Some((record, record.text.as_ref()?))) {
        for (_, seam) in record.tokens.iter().flat_map(|token| seams(token)) {
            *leads.entry(seam).or_default() -= 1;
        }
        let mut next = 0;
        for touching in text.offsets.chunk_by(|a, b| a.end == b.start) {
            let tokens = &record.tokens[next..next + touching.len()];
            next += touching.len();
            let (word, mut byte) = (tokens.concat(), 0);
            let ends = if tokens.len() > 1 { segments(&word) } else { continue };
            for token in tokens {
                byte += token.len();
                // Where Unicode cuts anyway, the corpus says nothing of seams.
                let is_inside = ends.binary_search_by_key(&byte, |segment| segment.end).is_err();
                if let Some(seam) = seam_at(&word, byte).filter(|_| is_inside) {
                    *leads.entry(seam).or_default() += 1;
                }
            }
        }
    }
    leads.into_iter().filter(|&(_, lead)| lead > 0).map(|(seam, _)| seam).collect()
}
