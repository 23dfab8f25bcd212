//! What the fuzz targets share.

use tagloom_corpus::{Corpus, Destination, Format, Notes, ReadOptions, Scores, Source, Stats, Writer};

/// Reads `bytes` as a file called `name`. Without a `format`, it is detected.
pub fn read(name: &str, bytes: &[u8], format: Option<Format>) {
    read_source(Source::Memory { name: name.into(), bytes: bytes.into() }, format, bytes.len());
}

/// Reads `source`, and does with the corpus what the commands do. `choice` picks the format to write.
pub fn read_source(source: Source, format: Option<Format>, choice: usize) {
    let options = ReadOptions { format, ..ReadOptions::default() };
    let notes = Notes::default();
    let Ok(corpus) = Corpus::read(vec![source], &options, &notes) else { return };
    Stats::of(&corpus);
    let formats: Vec<Format> =
        Format::all().filter(|&format| format.is_writable() && format != Format::Brat).collect();
    let sink = Destination::Stream(Box::new(std::io::sink()));
    let mut writer = Writer::new(formats[choice % formats.len()], sink, &notes).expect("a sink is writable");
    let mut scores = Scores::default();
    for record in &corpus.records {
        let _ = writer.write(record, &corpus.schema);
        let _ = scores.add((record, &corpus.schema), (record, &corpus.schema), choice.is_multiple_of(2));
    }
    let _ = writer.finish();
}
