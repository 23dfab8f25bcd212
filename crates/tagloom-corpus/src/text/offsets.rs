//! Positions in a text, which formats count in code points, UTF-16 units or bytes.

use std::ops::Range;

/// Converts between a text's code points and its other positions.
pub struct Offsets<'a> {
    text: &'a str,
    /// The byte of each code point, and of the end; empty for ASCII, where they are the same.
    bytes: Vec<usize>,
    /// The UTF-16 position of each code point that takes two units.
    surrogate_units: Vec<usize>,
    /// The byte position of each of those.
    surrogate_bytes: Vec<usize>,
}

impl<'a> Offsets<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut bytes = Vec::new();
        let mut surrogate_units = Vec::new();
        let mut surrogate_bytes = Vec::new();
        if !text.is_ascii() {
            for (byte, character) in text.char_indices() {
                if character.len_utf16() == 2 {
                    surrogate_units.push(bytes.len() + surrogate_units.len());
                    surrogate_bytes.push(byte);
                }
                bytes.push(byte);
            }
            bytes.push(text.len());
        }
        Self { text, bytes, surrogate_units, surrogate_bytes }
    }

    /// The number of code points.
    pub fn count(&self) -> usize {
        self.bytes.len().checked_sub(1).unwrap_or(self.text.len())
    }

    /// The text of these code points, if it has them.
    pub fn get(&self, chars: &Range<usize>) -> Option<&'a str> {
        let byte = |position: usize| {
            if self.bytes.is_empty() { Some(position) } else { self.bytes.get(position).copied() }
        };
        self.text.get(byte(chars.start)?..byte(chars.end)?)
    }

    pub fn chars_of_bytes(&self, bytes: &Range<usize>) -> Range<usize> {
        let position = |byte| {
            if self.bytes.is_empty() { byte } else { self.bytes.partition_point(|&start| start < byte) }
        };
        position(bytes.start)..position(bytes.end)
    }

    pub fn utf16_of_chars(&self, chars: &Range<usize>) -> Range<usize> {
        let position = |char: usize| {
            let byte = self.bytes.get(char).copied().unwrap_or(self.text.len());
            char + self.surrogate_bytes.partition_point(|&start| start < byte)
        };
        position(chars.start)..position(chars.end)
    }

    pub fn chars_of_utf16(&self, units: &Range<usize>) -> Range<usize> {
        let position = |unit: usize| unit - self.surrogate_units.partition_point(|&start| start < unit);
        position(units.start)..position(units.end)
    }
}
