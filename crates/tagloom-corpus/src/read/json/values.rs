//! Streams the objects of JSON Lines, of a JSON array, or of objects that follow each other.

use std::io::Read;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use crate::input::Stream;
use crate::{Place, Result, limits};

const FIX: &str = "write one JSON object a line, or one array of objects; for another format, add --from";

/// Yields each object with the line that it starts on.
pub(super) struct Objects {
    stream: Stream,
    in_array: bool,
}

impl Objects {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, in_array: false }
    }

    pub(super) fn next(&mut self) -> Result<Option<(Map<String, Value>, Place)>> {
        loop {
            let skipped = match self.stream.buffer()? {
                [] if self.in_array => {
                    return Err(self.stream.place().error(
                        "the JSON array is never closed",
                        "the file may be cut short; export it again",
                    ));
                }
                [] => return Ok(None),
                [b'{', ..] => return self.object().map(Some),
                [b' ' | b'\t' | b'\r' | b'\n' | b',', ..] => 1,
                // A byte order mark, where files were joined.
                [0xEF, 0xBB, 0xBF, ..] => 3,
                &[bracket @ (b'[' | b']'), ..] if (bracket == b']') == self.in_array => {
                    self.in_array = !self.in_array;
                    1
                }
                _ => return Err(self.stream.place().error("this is not a JSON object", FIX)),
            };
            self.stream.consume(skipped);
        }
    }

    fn object(&mut self) -> Result<(Map<String, Value>, Place)> {
        let place = self.stream.place();
        let invalid = |error: serde_json::Error| {
            if error.is_io() {
                return place.cannot_read(error.into());
            }
            let message = error.to_string();
            let cause = message
                .split(" at line ")
                .next()
                .unwrap_or_default()
                .replace("recursion limit exceeded", "nested deeper than the limit of 128");
            place
                .at(place.line + error.line().max(1) - 1)
                .error(format!("invalid JSON at column {}: {cause}", error.column()), FIX)
        };
        let mut buffered = Deserializer::from_slice(self.stream.buffer()?).into_iter();
        if let Some(Ok(object)) = buffered.next() {
            let length = buffered.byte_offset();
            self.stream.consume(length);
            return Ok((object, place));
        }
        // The object is faulty, or runs past the buffer. It is read as text first, so that the limit is checked before
        // it is parsed into a tree, which takes many times the memory.
        let mut limited = self.stream.by_ref().take(limits::RECORD_BYTES as u64);
        match Box::<RawValue>::deserialize(&mut Deserializer::from_reader(&mut limited)) {
            Err(_) if limited.limit() == 0 => {
                Err(limits::too_many_bytes(&place, "the JSON record", limits::RECORD_BYTES))
            }
            raw => Ok((raw.and_then(|raw| serde_json::from_str(raw.get())).map_err(invalid)?, place.clone())),
        }
    }
}
