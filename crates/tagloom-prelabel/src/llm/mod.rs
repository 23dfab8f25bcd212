//! Labels from a language model behind an OpenAI-compatible endpoint.

mod align;
mod answer;
mod endpoint;
mod examples;
mod failure;
mod journal;
mod labels_file;
mod prompt;
mod schedule;
mod secret;

use std::collections::HashMap;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use ring::digest::{Context, SHA256};
use serde_json::{Map, Value};
use tagloom_corpus::{Corpus, Notes, Output, Place, Record, Result};

use self::answer::{Answer, Given, known_label};
use self::endpoint::Endpoint;
use self::failure::Failure;
use self::journal::Journal;
use self::prompt::Prompt;
pub use self::schedule::Progress;
use self::schedule::{Attempt, Schedule};
use self::secret::Secret;
use crate::{Kind, Layer, citation};

/// The flags of `prelabel --llm`. The key is read from `OPENAI_API_KEY`.
#[derive(Clone)]
pub struct LlmSettings {
    pub model: String,
    pub endpoint: String,
    /// Whether the key may go to another machine without encryption.
    pub key_over_http: bool,
    /// The TOML file that describes the labels.
    pub labels: PathBuf,
    /// Further members of each request. One that is null takes a default member out.
    pub parameters: Map<String, Value>,
    pub concurrency: usize,
    /// How many seconds one request may take.
    pub timeout: f64,
    pub retries: u32,
}

impl LlmSettings {
    pub const CONCURRENCY: usize = 4;
    pub const TIMEOUT: f64 = 120.0;
    pub const RETRIES: u32 = 5;
}

/// What is missing from the labels of a run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Shortfall {
    /// Records that got no usable answer. Their layers are unknown.
    pub unlabelled: usize,
    /// Spans and tagged words that the model gave, but that have no place in their text.
    pub unaligned: usize,
}

/// A language model, with all that it is told beside each text.
pub struct Llm {
    layers: Vec<Layer>,
    prompt: Prompt,
    endpoint: Endpoint,
    concurrency: usize,
    retries: u32,
}

fn check_range<T: PartialOrd + std::fmt::Display>(
    flag: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Place::default()
        .error(format!("{flag} is {value}"), format!("give {} to {}", range.start(), range.end())))
}

impl Llm {
    /// Checks the settings, and sends nothing.
    pub fn new(settings: &LlmSettings, examples: Option<&Corpus>, notes: &Notes) -> Result<Self> {
        let &LlmSettings { concurrency, timeout, retries, .. } = settings;
        check_range("--concurrency", concurrency, 1..=256)?;
        check_range("--timeout", timeout, 0.001..=86_400.0)?;
        let layers = labels_file::read(&settings.labels)?;
        let examples = examples.map(|gold| examples::of_corpus(gold, &layers, notes)).transpose()?;
        let prompt =
            Prompt::new(&settings.model, &layers, &examples.unwrap_or_default(), &settings.parameters)?;
        let endpoint = Endpoint::new(settings, Secret::from_environment()?, notes)?;
        Ok(Self { layers, prompt, endpoint, concurrency, retries })
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Where the texts go, without any secret that the URL holds.
    pub fn address(&self) -> &str {
        &self.endpoint.place.file
    }

    /// The journal for the output `out`. There is none beside a device or a pipe.
    pub fn journal_beside(out: &Path) -> Option<PathBuf> {
        // A folder's name may end in a slash.
        let out = PathBuf::from_iter(out.components());
        Output { path: &out, force: false }.file().map(|file| file.with_added_extension("journal"))
    }

    /// Sets the layers of all `records`, in place of any labels that they had there. A record without a usable answer
    /// gets a warning, and its layers are unknown.
    ///
    /// Each distinct text is asked about once, unless the `journal` has its answer. `watch` is called before the first
    /// request, ten times a second, and after the last; it may stop the run.
    pub fn label_all(
        &self,
        records: &mut [Record],
        journal: Option<&Path>,
        notes: &Notes,
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Shortfall> {
        let requests = self.request_hashes(records);
        let with_text = records.iter().zip(&requests).filter(|(record, _)| !record.tokens.is_empty());
        let mut texts = IndexMap::<_, _>::from_iter(with_text.map(|(record, request)| (request, record)));
        let (journal, answers) = journal.map(|path| Journal::open(path, notes)).transpose()?.unzip();
        let answers = answers.unwrap_or_default().into_iter();
        let mut outcomes = HashMap::<_, _>::from_iter(answers.map(|(request, answer)| (request, Ok(answer))));
        let distinct = texts.len();
        texts.retain(|request, _| !outcomes.contains_key(*request));

        let journal = Mutex::new(journal);
        let ask = |number: usize| {
            let (answer, tokens) = self.ask(&texts[number].text_or_joined().content);
            let keep = |answer: Answer| {
                let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
                let kept =
                    journal.iter_mut().try_for_each(|journal| journal.add(texts.keys()[number], &answer));
                kept.map(|()| answer).map_err(Failure::Fatal)
            };
            (answer.and_then(keep), tokens)
        };
        let progress =
            Progress { remembered: distinct - texts.len(), planned: texts.len(), ..Progress::default() };
        let schedule = Schedule::new(progress, self.retries, self.endpoint.place.clone());
        let new_outcomes = schedule.run(self.concurrency, ask, watch)?;
        outcomes.extend(texts.into_keys().cloned().zip(new_outcomes));

        let mut shortfall = Shortfall::default();
        for (record, request) in records.iter_mut().zip(&requests) {
            self.layers.iter().for_each(|layer| layer.clear(record, notes));
            citation::remove(record);
            match outcomes.get(request).filter(|_| !record.tokens.is_empty()) {
                Some(Ok(answer)) => shortfall.unaligned += align::apply(answer, &self.layers, record, notes),
                Some(Err(reason)) => {
                    shortfall.unlabelled += 1;
                    let message = format!("a text is unlabelled, because {}", reason.cause);
                    notes.add_example(record.place(), &message, || reason.detail.clone());
                }
                None => {
                    let span_layers = self.layers.iter().filter(|layer| layer.kind == Kind::Spans);
                    span_layers.for_each(|layer| layer.set_spans(record, Vec::new()));
                }
            }
        }
        Ok(shortfall)
    }

    /// For each record, a hash of all that shapes its answer. It is SHA-256, so that nobody can write a text that gets
    /// the answer of another.
    fn request_hashes(&self, records: &[Record]) -> Vec<String> {
        let mut shared = Context::new(&SHA256);
        shared.update(format!("{}\n{}\n", self.address(), self.prompt.body("")).as_bytes());
        let hash = |record: &Record| {
            let mut context = shared.clone();
            context.update(record.text_or_joined().content.as_bytes());
            context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
        };
        records.iter().map(hash).collect()
    }

    fn ask(&self, text: &str) -> Attempt {
        let completion = match self.endpoint.post(&self.prompt.body(text)) {
            Ok(completion) => completion,
            Err(failure) => return (Err(failure), [0, 0]),
        };
        let tokens = ["prompt_tokens", "completion_tokens"]
            .map(|name| completion["usage"][name].as_u64().unwrap_or(0));
        let answer = match answer::parse(&completion, &self.layers) {
            Ok(answer) => Ok(self.without_key(answer, text)),
            Err((cause, detail)) => Err(Failure::Unusable(self.endpoint.reason(cause, &detail))),
        };
        (answer, tokens)
    }

    /// Hides the key in what the model made up, which goes to the journal and into warnings. Words of the text are left
    /// alone, since a local server's key may be an ordinary word.
    fn without_key(&self, mut answer: Answer, text: &str) -> Answer {
        let secret = &self.endpoint.secret;
        for (layer, given) in self.layers.iter().zip(answer.values_mut()) {
            let Given::Mentions(mentions) = given else { continue };
            for mention in mentions {
                if !text.contains(&mention.text) {
                    mention.text = secret.hide(&mention.text);
                }
                let label = known_label(layer, &mention.label).cloned();
                mention.label = label.unwrap_or_else(|| secret.hide(&mention.label).into());
            }
        }
        answer
    }
}
