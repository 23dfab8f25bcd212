//! Where and how records are written.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use tagloom_corpus::{Destination, Format, Notes, Writer};

#[derive(clap::Args)]
pub struct WriteArgs {
    /// The output's format [default: by the extension of --out, else like the input]
    #[arg(long, value_name = "FORMAT", value_parser = crate::reading::formats(Format::is_writable), ignore_case = true)]
    to: Option<Format>,

    /// Write to this file, or for brat this folder, which is replaced only if all goes well
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl WriteArgs {
    pub fn path(&self) -> Option<&PathBuf> {
        self.out.as_ref().filter(|path| path.as_os_str() != "-")
    }

    /// The format that the flags ask for, given that of the input.
    pub fn format(&self, input: Format) -> Option<Format> {
        // `.txt` and `.json` say little: many formats are saved under them.
        let is_telling = |format: &Format| {
            *format != Format::Text && (*format, input) != (Format::Jsonl, Format::LabelStudio)
        };
        self.to.or(self.path().and_then(|path| Format::from_path(path)).filter(is_telling))
    }

    /// The same for a model's answers, with a default.
    pub fn format_of_predictions(&self, input: Format) -> Format {
        match self.format(input) {
            // Plain text would hold no answer.
            Some(Format::Text) => Format::View,
            Some(format) => format,
            None if self.path().is_none() && io::stdout().is_terminal() => Format::View,
            None if input == Format::Text
                || !input.is_writable()
                || (input == Format::Brat && self.path().is_none()) =>
            {
                Format::Jsonl
            }
            None => input,
        }
    }

    pub fn writer(&self, format: Format, notes: &Notes) -> io::Result<Writer> {
        let destination = match self.path() {
            Some(path) => Destination::Path(path.clone()),
            None if format == Format::View => Destination::Stream(Box::new(anstream::stdout())),
            None => Destination::Stream(Box::new(io::stdout())),
        };
        Writer::new(format, destination, notes)
    }
}

/// Prints a result, as JSON or for people.
pub fn print(as_json: bool, json: &serde_json::Value, for_people: impl FnOnce() -> String) -> crate::Result {
    Ok(writeln!(io::stdout(), "{}", if as_json { json.to_string() } else { for_people() })?)
}
