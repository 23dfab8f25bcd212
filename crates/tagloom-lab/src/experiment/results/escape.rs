//! Keeps users' text from being taken for markup.

use tagloom_corpus::printable;

pub(super) fn escape_markdown(text: &str) -> String {
    let escape = |character: char| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '!' | '@' | ':' => {
            format!("\\{character}")
        }
        _ => character.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

pub(super) fn escape_latex(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        // At the start of a row these would be options of the line break before it.
        '[' | ']' | '*' | '`' | '"' => format!("{{{character}}}"),
        _ => character.to_string(),
    };
    printable(text).chars().map(escape).collect::<String>().replace("--", "-{}-{}")
}
