//! Training's own choices, on invented corpora in which the right choice is known.

use fastrand::Rng;
use tagloom::{Corpus, Coupling, Sentence, Settings, Tagger};

/// Each token of a sentence with its tag in each of some layers.
type Rows<const LAYERS: usize> = Vec<(String, [String; LAYERS])>;

fn corpus<const LAYERS: usize>(layers: [&str; LAYERS], invent: impl Fn(&mut Rng) -> Rows<LAYERS>) -> Corpus {
    let mut random = Rng::with_seed(1);
    let sentence = |_| {
        let rows = invent(&mut random);
        let mut sentence = Sentence::from_tokens(rows.iter().map(|(token, _)| token)).unwrap();
        for (index, layer) in layers.iter().enumerate() {
            sentence = sentence.with_tags(layer, rows.iter().map(|(_, tags)| &tags[index])).unwrap();
        }
        sentence
    };
    Corpus::from_sentences((0..120).map(sentence)).unwrap()
}

/// Five of these `letters`.
fn word(random: &mut Rng, letters: std::ops::RangeInclusive<char>) -> String {
    (0..5).map(|_| random.char(letters.clone())).collect()
}

#[test]
fn auto_stacks_a_layer_that_depends_on_another_layers_distant_span() {
    // A name's ending shows its type, and the pronoun four tokens later has the same type. Every name is new, so only
    // the prediction for the name can tell the pronoun anything.
    let corpus = corpus(["name", "pronoun"], |random| {
        let (ending, kind) = [("son", "PER"), ("ton", "LOC")][random.usize(..2)];
        let mut rows = vec![(word(random, 'a'..='z') + ending, [format!("B-{kind}"), "O".into()])];
        rows.extend(["was", "seen", "and"].map(|token| (token.into(), ["O", "O"].map(String::from))));
        rows.push(("it".into(), ["O".into(), format!("B-{kind}")]));
        rows
    });
    let info = Tagger::train(&corpus, None, &Settings::new()).unwrap().info();
    let [name, pronoun] = ["name", "pronoun"].map(|layer| &info.layers[layer].heads[0]);
    assert_eq!([name.coupling, pronoun.coupling], [Some(Coupling::MultiHead), Some(Coupling::Stacked)]);
    assert!(pronoun.tried[&Coupling::MultiHead] < Some(0.7), "{pronoun:?}");
    assert!(info.held_out.unwrap().layers["pronoun"].f1 > 0.95);
}

/// How much a model of `corpus` lets the words inside a span count.
fn inside_weight(corpus: &Corpus) -> f64 {
    let file = Tagger::train(corpus, None, &Settings::new()).unwrap().to_bytes().unwrap();
    let (_, metadata) = safetensors::SafeTensors::read_metadata(&file).unwrap();
    let header: serde_json::Value =
        serde_json::from_str(&metadata.metadata().as_ref().unwrap()["tagloom"]).unwrap();
    header["heads"][0]["inside_weight"].as_f64().unwrap()
}

/// `tokens`, with a span over the range `inside`.
fn with_span(tokens: Vec<String>, inside: std::ops::Range<usize>) -> Rows<1> {
    let tag = |index| match index {
        _ if index == inside.start => "B-X",
        _ if inside.contains(&index) => "I-X",
        _ => "O",
    };
    tokens.into_iter().enumerate().map(|(index, token)| (token, [tag(index).into()])).collect()
}

#[test]
fn the_words_inside_a_long_span_are_discounted_only_if_its_edges_define_it() {
    // Like the scope of a hedge, the span is rare, runs from a cue to a comma, and holds any words at all.
    let scopes = corpus(["scope"], |random| {
        let mut tokens = Vec::from_iter((0..40).map(|_| word(random, 'a'..='c')));
        let start = random.usize(..10);
        let end = start + random.usize(10..30);
        tokens[end] = ",".into();
        if random.f64() > 0.15 {
            return tokens.into_iter().map(|token| (token, ["O".into()])).collect();
        }
        tokens[start] = ["if", "may", "perhaps"][random.usize(..3)].into();
        with_span(tokens, start..end)
    });
    assert!(inside_weight(&scopes) < 0.1);

    // Like a topic, the span is just where the words are of another kind.
    let topics = corpus(["topic"], |random| {
        let start = random.usize(..10);
        let inside = start..start + random.usize(5..10);
        let letters = |index| if inside.contains(&index) { 'a'..='m' } else { 'n'..='z' };
        with_span((0..20).map(|index| word(random, letters(index))).collect(), inside.clone())
    });
    assert_eq!(inside_weight(&topics), 1.0);
}
