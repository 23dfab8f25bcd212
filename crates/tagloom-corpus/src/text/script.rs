//! The scripts that are written without spaces between words.

/// Whether `character` is of such a script. Their digits are not, since they make numbers as any others do.
pub(crate) fn is_unspaced(character: char) -> bool {
    match character {
        // Thai, Lao and Tibetan; Myanmar; Khmer; the Tai scripts; Balinese; Javanese.
        '\u{E00}'..='\u{FFF}'
        | '\u{1000}'..='\u{109F}'
        | '\u{1780}'..='\u{17FF}'
        | '\u{1950}'..='\u{19DF}'
        | '\u{1A20}'..='\u{1AAF}'
        | '\u{1B00}'..='\u{1B7F}'
        | '\u{A980}'..='\u{A9DF}' => !character.is_numeric(),
        // Kana at full and half width, and Bopomofo.
        '\u{3041}'..='\u{312F}' | '\u{31F0}'..='\u{31FF}' | '\u{FF66}'..='\u{FF9F}' => true,
        // Han, with its radicals and its marks of repetition; Yi.
        '\u{2E80}'..='\u{2FDF}'
        | '\u{3005}'..='\u{3007}'
        | '\u{3400}'..='\u{A4CF}'
        | '\u{F900}'..='\u{FAFF}'
        | '\u{20000}'..='\u{3FFFF}' => true,
        _ => false,
    }
}

/// Whether most of those `tokens` that have letters are in such a script.
pub(super) fn is_mostly_unspaced(tokens: &[impl AsRef<str>]) -> bool {
    let words = tokens.iter().map(AsRef::as_ref).filter(|token| token.contains(char::is_alphabetic));
    words.map(|word| if word.contains(is_unspaced) { 1 } else { -1 }).sum::<isize>() > 0
}
