//! Streams records from files, folders and pipes.

mod brat;
mod char_spans;
mod class_members;
mod conllu;
mod conllulex;
mod detect;
mod folder;
mod json;
mod lines;
mod options;
mod parquet;
mod table;
mod uima;
mod webanno;
mod xmi;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use brat::{EXTENSIONS, LAYER_ATTRIBUTE, SIDECAR};
pub(crate) use char_spans::DEFAULT_LAYER;
pub(crate) use class_members::promote_classes;
pub(crate) use conllu::{CONLLU_FIELDS, conllu_field};
pub(crate) use json::MODEL_VERSION;
pub use json::{UNANNOTATED, ValueReader, read_values};
pub use options::{Empty, ReadOptions};
pub use parquet::{hide_parquet_panics, is_reading_parquet};
pub(crate) use table::{CONFIDENCE_SUFFIX, DOCUMENT_START, LABEL_PREFIX, is_formula};
pub use table::{Columns, split_quoted};
pub use uima::layer_of as uima_layer;

use crate::carried::Carried;
use crate::gold::Annotators;
use crate::input::{Bytes, Stream};
use crate::{Format, Notes, Place, Record, Result, ToolMetadata, Word, limits, quote, store};

/// The sentence layer of a file that gives it no name.
const DEFAULT_CLASS_LAYER: &str = "label";

/// Where records come from.
#[derive(Debug, Clone)]
pub enum Source {
    /// A file or a folder.
    Path(PathBuf),
    Stdin,
    /// The contents of a file called `name`.
    Memory {
        name: String,
        bytes: Vec<u8>,
    },
}

impl<P: Into<PathBuf>> From<P> for Source {
    /// `-` is standard input.
    fn from(path: P) -> Self {
        let path = path.into();
        if path.as_os_str() == "-" { Source::Stdin } else { Source::Path(path) }
    }
}

impl Source {
    /// The files that reading it opens.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let Source::Path(path) = self else { return Vec::new() };
        let files = match path.is_dir() {
            true => folder::files(path, None, &Notes::default()).unwrap_or_default(),
            false => vec![path.clone()],
        };
        files.into_iter().flat_map(|file| brat::document_of(&file).into_iter().chain([file])).collect()
    }
}

/// What the reader of one file is given.
#[derive(Clone)]
struct Context {
    options: Arc<ReadOptions>,
    notes: Notes,
    path: Option<PathBuf>,
}

impl Context {
    /// The file's name up to its extension. Tools name the files of an export after their annotators.
    fn stem(&self) -> Word {
        let name =
            self.path.as_deref().and_then(|path| path.file_name()).unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".gz");
        name.rsplit_once('.').map_or(name, |(stem, _)| stem).into()
    }

    /// The metadata of a record whose annotator is the file's name. INCEpTION calls its curated version
    /// `CURATION_USER`.
    fn tool_metadata(&self) -> Box<ToolMetadata> {
        let annotator = self.stem();
        Box::new(ToolMetadata {
            is_ground_truth: annotator == "CURATION_USER",
            annotator,
            ..ToolMetadata::default()
        })
    }
}

/// The records of one file.
type Records = Box<dyn Iterator<Item = Result<Record>> + Send>;

fn records(mut next: impl FnMut() -> Result<Option<Record>> + Send + 'static) -> Records {
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// The next record of a format that gives one sentence at a time. Where tagloom wrote a record of several sentences,
/// the first carries their breaks, and the others are joined to it again.
fn join_sentences(mut next: impl FnMut() -> Result<Option<(Record, Carried)>>) -> Result<Option<Record>> {
    let Some((mut record, carried)) = next()? else { return Ok(None) };
    for _ in &carried.breaks {
        let Some((sentence, _)) = next()? else { break };
        record.append(sentence);
        if record.tokens.len() > limits::RECORD_TOKENS {
            return Err(limits::too_long_record(record.place()));
        }
    }
    carried.restore(&mut record);
    Ok(Some(record))
}

/// The records of several sources in turn, just as the files have them. It ends after an error.
pub struct Reader {
    /// Each source, and whether it is a member of a folder.
    waiting: VecDeque<(Source, bool)>,
    current: Records,
    count: usize,
    /// Whether the next record is the first of a file in a folder, and so starts a document.
    starts_document: bool,
    options: Arc<ReadOptions>,
    notes: Notes,
    format: Option<Format>,
    columns: Option<Columns>,
    /// The annotators seen, to check `--annotator` against at the end. `None` once that is done.
    annotators: Option<Annotators>,
}

impl Reader {
    /// Opens the first file, so that its format is known.
    pub fn open(sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<Self> {
        let mut waiting = VecDeque::new();
        for source in sources {
            match source {
                Source::Path(path) if path.is_dir() && !store::is_store(&path) => {
                    waiting.extend(
                        folder::files(&path, options.format, notes)?
                            .into_iter()
                            .map(|file| (Source::Path(file), true)),
                    );
                }
                source => waiting.push_back((source, false)),
            }
        }
        let is_store =
            |(source, _): &(Source, bool)| matches!(source, Source::Path(path) if store::is_store(path));
        if let Some(project) = &options.project
            && !options.describes_other_files
            && !waiting.iter().any(is_store)
        {
            let cause = format!("there is no project {}, since none of the files is a store", quote(project));
            return Err(Place::default().error(cause, "name the store's folder, or leave --project out"));
        }
        let options = Arc::new(options.clone());
        let notes = notes.clone();
        let current = Box::new(std::iter::empty());
        let mut reader = Self {
            waiting,
            current,
            count: 0,
            starts_document: false,
            options,
            notes,
            format: None,
            columns: None,
            annotators: Some(Annotators::default()),
        };
        reader.open_next()?;
        Ok(reader)
    }

    /// The format of the first file.
    pub fn format(&self) -> Format {
        self.format.unwrap_or(Format::Jsonl)
    }

    /// The columns of the first table that was opened.
    pub fn columns(&self) -> Option<&Columns> {
        self.columns.as_ref()
    }

    /// Detects the format of the next source and starts reading it. Returns false if there is none.
    fn open_next(&mut self) -> Result<bool> {
        let Some((source, in_folder)) = self.waiting.pop_front() else { return Ok(false) };
        if let Source::Path(path) = &source
            && store::is_store(path)
        {
            self.format.get_or_insert(Format::Jsonl);
            self.current = Box::new(store::read(path, &self.options, &self.notes)?.into_iter().map(Ok));
            return Ok(true);
        }
        let (mut bytes, path) = match source {
            Source::Path(path) => (Bytes::open(&path)?, Some(path)),
            Source::Stdin => (Bytes::stdin(self.options.eager)?, None),
            Source::Memory { name, bytes } => {
                (Bytes::new(Box::new(std::io::Cursor::new(bytes)), Place::file(&name))?, None)
            }
        };
        let context = Context { options: self.options.clone(), notes: self.notes.clone(), path };
        self.starts_document = in_folder;
        if detect::is_parquet(&mut bytes, self.options.format)? {
            self.format.get_or_insert(Format::Parquet);
            self.current = parquet::open(bytes, context)?;
            return Ok(true);
        }
        let mut stream = Stream::new(bytes, self.options.encoding)?;
        let format = detect::format(&stream, &context)?;
        self.format.get_or_insert(format);
        self.current = match format {
            Format::Columns | Format::Csv => {
                let (records, columns) = table::open(stream, format, context)?;
                self.columns = self.columns.take().or(columns);
                records
            }
            Format::Conllu | Format::Conllulex => conllu::open(stream, format, context),
            Format::Text | Format::View => {
                records(move || lines::next_record(&mut stream, in_folder, &context))
            }
            Format::Brat => Box::new(std::iter::once(brat::read(stream, &context))),
            Format::WebAnno => Box::new(std::iter::once(webanno::read(stream, &context))),
            Format::Xmi if !detect::starts_as_json(stream.sample()) => {
                Box::new(std::iter::once(xmi::read(&stream.read_whole()?, stream.file(), &context)))
            }
            _ => json::open(stream, context),
        };
        Ok(true)
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some(mut record) = self.current.next().transpose()? {
                record.check_limits()?;
                record.origin.number = self.count;
                self.count += 1;
                record.starts_document |= std::mem::take(&mut self.starts_document);
                if let Some(annotators) =
                    self.annotators.as_mut().filter(|_| self.options.annotator.is_some())
                {
                    annotators.observe(&record, &self.options);
                }
                return Ok(Some(record));
            }
            if !self.open_next()? {
                if let Some(annotators) = self.annotators.take() {
                    annotators.check(&self.options)?;
                }
                return Ok(None);
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Result<Record>> {
        let next = self.next_record();
        if next.is_err() {
            self.waiting.clear();
            self.annotators = None;
            self.current = Box::new(std::iter::empty());
        }
        next.transpose()
    }
}
