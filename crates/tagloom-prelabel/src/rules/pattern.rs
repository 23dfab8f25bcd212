//! Regular expressions, matched on token boundaries in linear time.
//!
//! A regex engine finds one match in linear time, but all matches in quadratic time at worst, since each search may
//! read to the end before it settles for a short match. It also knows nothing of tokens. So the pattern is compiled
//! backwards, and its automaton reads the text once, from the end. A thread starts at the end of each token. Where two
//! reach one state they have the same future, and the older is kept, as its match is the longer.

use std::ops::Range;

use regex_automata::nfa::thompson::{Compiler, Config, NFA, State, WhichCaptures};
use regex_automata::util::primitives::StateID;
use tagloom_corpus::{Result, Rule, Word, quote};

/// The most memory that one compiled pattern may take. The time for each byte of text is bounded by this too.
const MOST_BYTES: usize = 8 << 20;

pub(super) struct Pattern {
    backwards: NFA,
    pub(super) label: Word,
}

/// A match in the making: the automaton's state, and the token before which the match ends.
#[derive(Clone, Copy)]
struct Thread {
    state: StateID,
    end: usize,
}

/// Buffers that the patterns of one record share.
#[derive(Default)]
pub(super) struct Scratch {
    /// For each state, the last `step` at which a thread reached it.
    reached: Vec<u64>,
    step: u64,
    stack: Vec<StateID>,
    /// The threads that have read a byte, and those that wait for the next. The oldest come first.
    moved: Vec<Thread>,
    waiting: Vec<Thread>,
}

impl Pattern {
    /// Compiles `pattern`, which is that of `rule`.
    pub(super) fn new(pattern: &str, ignores_case: bool, rule: &Rule) -> Result<Self> {
        let fault = |cause: &str, fix: &str| {
            rule.place.error(format!("the pattern {} {cause}", quote(&rule.text)), fix)
        };
        let mut parser = regex_syntax::ParserBuilder::new().case_insensitive(ignores_case).build();
        let syntax = parser.parse(pattern).map_err(|error| {
            let (cause, fix) = explain(&error);
            fault(&format!("cannot be read: {cause}"), fix)
        })?;
        if syntax.properties().maximum_len() == Some(0) {
            return Err(fault("matches no character", "write the text of the span between the slashes"));
        }
        let config = Config::new()
            .reverse(true)
            // Without this, a step backwards over `\w` would try hundreds of alternatives.
            .shrink(true)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MOST_BYTES));
        let backwards = Compiler::new().configure(config).build_from_hir(&syntax).map_err(|_| {
            fault(
                &format!("takes more than the limit of {} MiB when it is compiled", MOST_BYTES >> 20),
                r"use + in place of a large count such as {1,500}, or [A-Za-z] in place of \w",
            )
        })?;
        Ok(Self { backwards, label: rule.label.clone() })
    }

    pub(super) fn bytes(&self) -> usize {
        self.backwards.memory_usage()
    }

    /// Calls `found` with the longest match that starts at each token, if one ends where a token does.
    ///
    /// `tokens` are bytes of `text`, in order. Exact, in `O(bytes · states)`.
    pub(super) fn find(
        &self,
        text: &[u8],
        tokens: &[Range<usize>],
        scratch: &mut Scratch,
        mut found: impl FnMut(Range<usize>),
    ) {
        scratch.reached.resize(scratch.reached.len().max(self.backwards.states().len()), 0);
        scratch.moved.clear();
        let mut at = text.len();
        for (index, token) in tokens.iter().enumerate().rev() {
            self.read_back(text, token.end..at, scratch);
            scratch.moved.push(Thread { state: self.backwards.start_anchored(), end: index + 1 });
            self.read_back(text, token.clone(), scratch);
            at = token.start;
            if let Some(end) = self.spread(text, at, scratch) {
                found(index..end);
            }
        }
    }

    /// Moves the threads over these `bytes`, from the last to the first.
    fn read_back(&self, text: &[u8], bytes: Range<usize>, scratch: &mut Scratch) {
        for at in bytes.rev() {
            if scratch.moved.is_empty() {
                return;
            }
            self.spread(text, at + 1, scratch);
            scratch.moved.clear();
            for &Thread { state, end } in &scratch.waiting {
                let next = match self.backwards.state(state) {
                    State::ByteRange { trans } => trans.matches_byte(text[at]).then_some(trans.next),
                    State::Sparse(transitions) => transitions.matches_byte(text[at]),
                    State::Dense(transitions) => transitions.matches_byte(text[at]),
                    _ => None,
                };
                scratch.moved.extend(next.map(|state| Thread { state, end }));
            }
        }
    }

    /// Takes the moved threads along all transitions that read nothing, to the states where they wait for a byte.
    /// Returns the end of the oldest one that matches at the byte `at`.
    fn spread(&self, text: &[u8], at: usize, scratch: &mut Scratch) -> Option<usize> {
        let Scratch { reached, step, stack, moved, waiting } = scratch;
        *step += 1;
        waiting.clear();
        let mut longest = None;
        for &Thread { state, end } in moved.iter() {
            stack.push(state);
            while let Some(state) = stack.pop() {
                if std::mem::replace(&mut reached[state.as_usize()], *step) == *step {
                    continue;
                }
                match self.backwards.state(state) {
                    State::ByteRange { .. } | State::Sparse(_) | State::Dense(_) => {
                        waiting.push(Thread { state, end })
                    }
                    // The compiler has mirrored `^` and its like, but the text is not mirrored.
                    State::Look { look, next } => {
                        stack.extend(
                            self.backwards.look_matcher().matches(look.reversed(), text, at).then_some(next),
                        );
                    }
                    State::Union { alternates } => stack.extend(alternates),
                    State::BinaryUnion { alt1, alt2 } => stack.extend([alt1, alt2]),
                    State::Capture { next, .. } => stack.push(*next),
                    State::Match { .. } => longest = Some(end),
                    State::Fail => {}
                }
            }
        }
        longest
    }
}

/// The cause of a syntax error, in one line, and its fix.
fn explain(error: &regex_syntax::Error) -> (String, &'static str) {
    use regex_syntax::Error::{Parse, Translate};
    use regex_syntax::ast::ErrorKind::{UnsupportedBackreference, UnsupportedLookAround};
    const FIX: &str = r"correct it, or write \ before a mark that stands for itself, as in \(";
    match error {
        Parse(error) if matches!(error.kind(), UnsupportedBackreference | UnsupportedLookAround) => (
            error.kind().to_string(),
            "leave that out, as it cannot be matched in linear time; a match is always of whole tokens",
        ),
        Parse(error) => (format!("{}, at its character {}", error.kind(), error.span().start.column), FIX),
        Translate(error) => {
            (format!("{}, at its character {}", error.kind(), error.span().start.column), FIX)
        }
        _ => (error.to_string(), FIX),
    }
}

#[cfg(test)]
mod tests {
    use regex_automata::nfa::thompson::pikevm::PikeVM;
    use regex_automata::{Anchored, Input, MatchKind};
    use tagloom_corpus::Place;

    use super::*;

    fn compile(pattern: &str) -> Pattern {
        let rule = Rule { text: pattern.into(), label: "X".into(), place: Place::default() };
        Pattern::new(pattern, false, &rule).unwrap()
    }

    #[test]
    fn matches_equal_those_of_trying_every_range_of_tokens() {
        let mut random = fastrand::Rng::with_seed(1);
        let patterns = [
            "a|ab|a b",
            "(a|é)+( b+)*",
            r"\ba.*?b\b",
            "^a+",
            "b ?a$",
            "a*",
            r"\b{start}[ab]{2,3}",
            r"(a *)*b\B",
            ".*-|a",
        ];
        for source in patterns {
            let pattern = compile(source);
            let oracle = PikeVM::builder()
                .configure(PikeVM::config().match_kind(MatchKind::All))
                .build(source)
                .unwrap();
            let mut cache = oracle.create_cache();
            let mut scratch = Scratch::default();
            let mut matches = 0;
            for _ in 0..150 {
                let (mut text, mut tokens) = (String::new(), Vec::new());
                for _ in 0..random.usize(1..7) {
                    let start = text.len();
                    text.extend(
                        (0..random.usize(1..3)).map(|_| ['a', 'a', 'b', 'b', 'é', '-'][random.usize(..6)]),
                    );
                    tokens.push(start..text.len());
                    text.extend(random.bool().then_some(' '));
                }
                let mut is_match = |range: &Range<usize>| {
                    let bytes = tokens[range.start].start..tokens[range.end - 1].end;
                    let input = Input::new(&text).range(bytes.clone()).anchored(Anchored::Yes);
                    oracle.find(&mut cache, input).is_some_and(|found| found.range() == bytes)
                };
                let longest =
                    |start| (start + 1..=tokens.len()).rev().map(|end| start..end).find(&mut is_match);
                let wanted = Vec::from_iter((0..tokens.len()).rev().filter_map(longest));
                let mut found = Vec::new();
                pattern.find(text.as_bytes(), &tokens, &mut scratch, |range| found.push(range));
                assert_eq!(found, wanted, "{source} in {text:?} as {tokens:?}");
                matches += found.len();
            }
            assert!(matches > 0, "{source}");
        }
    }

    #[test]
    fn the_worst_case_of_repeated_searches_takes_a_step_for_each_byte_and_token() {
        let text = "A ".repeat(5000);
        let tokens = Vec::from_iter((0..5000).map(|token| 2 * token..2 * token + 1));
        let (mut scratch, mut matches) = (Scratch::default(), 0);
        compile(".*[^A-Z ]|[A-Z]").find(text.as_bytes(), &tokens, &mut scratch, |_| matches += 1);
        assert_eq!(matches, 5000);
        assert!(scratch.step <= 15_000, "{}", scratch.step);
    }
}
