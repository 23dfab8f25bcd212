//! `print_vectors FILE WORD...` prints each word's vector as JSON, for tests to compare with other readers'.

use tagloom_corpus::{Notes, Result, Vectors};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let vectors =
        Vectors::read(arguments.next().unwrap_or_default().as_ref(), usize::MAX, &Notes::default())?;
    let mut vector = vec![0.0; vectors.width()];
    for word in arguments {
        println!("{}", serde_json::json!(vectors.get(&word, &mut vector).then_some(&vector)));
    }
    Ok(())
}
