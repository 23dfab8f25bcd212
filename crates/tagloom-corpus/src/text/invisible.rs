//! Characters that take no room, which text from web pages and word processors is full of.

/// Whether `character` shows nothing and changes nothing in the word beside it: a zero-width space, a mark of
/// direction, a soft hyphen, a byte order mark or a control character. Escape is kept, since the terminal code that
/// it starts is visible.
pub(crate) fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{AD}' | '\u{61C}' | '\u{180E}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}'
            | '\u{2060}'..='\u{206F}' | '\u{FEFF}'
    ) || (character.is_control() && !character.is_whitespace() && character != '\u{1B}')
}

/// Whether `character` shows nothing by itself, but shapes the letter or emoji that it follows: a joiner, a variation
/// selector or a tag of a flag.
pub(super) fn only_shapes(character: char) -> bool {
    matches!(
        character,
        '\u{34F}' | '\u{200C}' | '\u{200D}' | '\u{FE00}'..='\u{FE0F}' | '\u{E0000}'..='\u{E01EF}'
    )
}

/// Whether `character` may lie between the tokens of raw text.
pub fn is_blank(character: char) -> bool {
    character.is_whitespace() || is_invisible(character) || only_shapes(character)
}
