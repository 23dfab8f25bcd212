//! Merging annotators whose errors are planted, so that the truth is known.

use std::collections::HashSet;

use fastrand::Rng;
use tagloom_corpus::{
    Annotation, Counts, Merge, Merged, Mistake, Record, Span, ToolMetadata, Word, merge_versions,
};

const LABELS: [&str; 3] = ["PER", "LOC", "SHIP"];

/// How often an annotator misses a span, calls a `LOC` a `SHIP`, and makes a span a token too long; and how often they
/// invent one in a sentence.
#[derive(Clone, Copy, Default)]
struct Habits {
    misses: f64,
    confuses: f64,
    stretches: f64,
    invents: f64,
}

const CAREFUL: Habits = Habits { misses: 0.03, confuses: 0.03, stretches: 0.02, invents: 0.02 };

/// Twelve words, of which the second, sixth and tenth may be names. A name's label shows in its spelling.
fn sentence(rng: &mut Rng) -> Record {
    let mut tokens: Vec<Word> = (0..12).map(|_| format!("w{}", rng.usize(..50)).into()).collect();
    let mut spans = Vec::new();
    for token in [1, 5, 9] {
        if let Some(label) = LABELS.get(rng.usize(..4)) {
            tokens[token] = format!("{label}{}", rng.usize(..40)).into();
            spans.push(Span::new(token..token + 1, label));
        }
    }
    with_spans(&Record { tokens, ..Record::default() }, spans)
}

fn with_spans(record: &Record, spans: Vec<Span>) -> Record {
    let mut record = record.clone();
    record.set_layer("ner", Annotation::of_spans(spans, record.tokens.len()));
    record
}

fn spans(record: &Record) -> Vec<Span> {
    record.spans(&record.layers["ner"]).into_owned()
}

fn annotate(truth: &Record, habits: Habits, rng: &mut Rng) -> Record {
    let mut marked = Vec::new();
    for Span { tokens, label, .. } in spans(truth) {
        let label = if label == "LOC" && rng.f64() < habits.confuses { "SHIP" } else { &label };
        let span = Span::new(tokens.start..tokens.end + usize::from(rng.f64() < habits.stretches), label);
        marked.extend((rng.f64() >= habits.misses).then_some(span));
    }
    let token = [0, 3, 4, 7, 8, 11][rng.usize(..6)];
    marked.extend((rng.f64() < habits.invents).then(|| Span::new(token..token + 1, LABELS[rng.usize(..3)])));
    with_spans(truth, marked)
}

type Texts = Vec<Vec<(Word, Record)>>;

/// True records, and the versions of annotators called `0`, `1` and so on.
fn crowd(sentences: usize, annotators: &[Habits], seed: u64) -> (Vec<Record>, Texts) {
    let rng = &mut Rng::with_seed(seed);
    let truth = Vec::from_iter((0..sentences).map(|_| sentence(rng)));
    let mut versions = |truth: &Record| {
        annotators
            .iter()
            .enumerate()
            .map(|(name, &habits)| (name.to_string().into(), annotate(truth, habits, rng)))
            .collect()
    };
    let texts = truth.iter().map(&mut versions).collect();
    (truth, texts)
}

fn score<'a>(truth: &[Record], found: impl IntoIterator<Item = &'a Record>) -> Counts {
    let set = |record: &Record| {
        HashSet::<_>::from_iter(spans(record).into_iter().map(|span| (span.tokens, span.label)))
    };
    let counts = truth.iter().zip(found).map(|(truth, found)| {
        let [truth, found] = [truth, found].map(set);
        Counts { gold: truth.len(), predicted: found.len(), correct: truth.intersection(&found).count() }
    });
    counts.sum()
}

fn score_of(annotator: usize, truth: &[Record], texts: &Texts) -> Counts {
    score(truth, texts.iter().map(|versions| &versions[annotator].1))
}

fn merged(texts: &Texts, merge: Merge) -> Merged {
    merge_versions(texts.clone(), merge).unwrap()
}

#[test]
fn the_model_recovers_planted_error_rates_and_beats_the_vote() {
    let annotators = [
        (Habits { misses: 0.6, ..CAREFUL }, Mistake::Missed),
        (Habits { confuses: 0.7, ..CAREFUL }, Mistake::Mislabelled),
        (Habits { stretches: 0.4, ..CAREFUL }, Mistake::Edges),
        (Habits { invents: 0.8, misses: 0.2, ..CAREFUL }, Mistake::Invented),
    ];
    let (truth, texts) = crowd(400, &annotators.map(|(habits, _)| habits), 1);
    let model = merged(&texts, Merge::Model);
    for (annotator, (_, mistake)) in annotators.into_iter().enumerate() {
        let (planted, estimated) =
            (score_of(annotator, &truth, &texts), &model.quality["ner"][annotator.to_string().as_str()]);
        assert!((planted.precision() - estimated.precision).abs() < 0.02, "{planted:?}, {estimated:?}");
        assert!((planted.recall() - estimated.recall).abs() < 0.02, "{planted:?}, {estimated:?}");
        assert_eq!((estimated.records, estimated.confusions[0].mistake), (400, mistake));
    }
    let confusion = &model.quality["ner"]["1"].confusions[0];
    assert_eq!((confusion.label.as_str(), confusion.given.as_deref()), ("LOC", Some("SHIP")));

    let [model, vote] =
        [model, merged(&texts, Merge::Vote)].map(|merged| score(&truth, &merged.records).f1());
    assert!(model > 0.98 && model > vote + 0.05, "{model} against {vote}");
}

#[test]
fn two_careful_annotators_merge_to_better_than_either_and_keep_what_nobody_disputes() {
    for (sentences, seed) in [(60, 2), (300, 3)] {
        let (truth, mut texts) = crowd(sentences, &[CAREFUL; 2], seed);
        let best =
            [0, 1].map(|annotator| score_of(annotator, &truth, &texts).f1()).into_iter().fold(0.0, f64::max);
        // The text speaks against both of these: a name that is no span, and a plain word that is one.
        let odd = with_spans(&truth[0], vec![Span::new(3..4, "PER")]);
        texts.extend([
            vec![("0".into(), odd.clone())],
            vec![("0".into(), odd.clone()), ("1".into(), odd.clone())],
        ]);
        let records = merged(&texts, Merge::Model).records;
        let f1 = score(&truth, &records).f1();
        assert!(f1 > best, "{f1} against {best}");
        assert!(records[sentences..].iter().all(|record| record.layers == odd.layers));
    }
}

#[test]
fn a_span_that_one_of_two_careful_annotators_overlooked_is_kept_though_the_text_says_nothing() {
    let (truth, mut texts) = crowd(200, &[Habits { misses: 0.05, ..Habits::default() }; 2], 9);
    let mut rng = Rng::with_seed(9);
    for versions in &mut texts {
        let tokens = Vec::from_iter((0..12).map(|_| Word::from(format!("w{}", rng.usize(..500)))));
        versions.iter_mut().for_each(|(_, record)| record.tokens.clone_from(&tokens));
    }
    let recall = score(&truth, &merged(&texts, Merge::Model).records).recall();
    assert!(recall > 0.98, "{recall}");
}

#[test]
fn merging_gives_the_same_labels_and_scores_every_time() {
    let (_, texts) = crowd(100, &[Habits { misses: 0.3, confuses: 0.3, stretches: 0.2, invents: 0.3 }; 3], 4);
    let [first, second] = [0, 1].map(|_| format!("{:?}", merged(&texts, Merge::Model)));
    assert_eq!(first, second);
}

/// Texts of one word that says nothing, with a class and a tag that each annotator gets right at their own rate.
fn classified(accuracies: &[f64], classes: usize, texts: usize, rng: &mut Rng) -> (Vec<Word>, Texts) {
    let truth = Vec::from_iter((0..texts).map(|_| rng.usize(..classes)));
    let mut versions = |&truth: &usize| {
        let version = |(name, &accuracy): (usize, &f64)| {
            let class = Word::from(format!(
                "c{}",
                if rng.f64() < accuracy { truth } else { (truth + rng.usize(1..classes)) % classes }
            ));
            let mut record = Record { tokens: vec!["word".into()], ..Record::default() };
            record.set_layer("tag", Annotation::of_tags(vec![Some(class.clone())]));
            record.set_label("class", class, None);
            (name.to_string().into(), record)
        };
        accuracies.iter().enumerate().map(version).collect()
    };
    let texts = truth.iter().map(&mut versions).collect();
    (truth.into_iter().map(|class| format!("c{class}").into()).collect(), texts)
}

fn accuracy<'a>(truth: &[Word], records: impl IntoIterator<Item = &'a Record>) -> f64 {
    let right = truth.iter().zip(records).filter(|(class, record)| record.label("class") == Some(class));
    right.count() as f64 / truth.len() as f64
}

#[test]
fn the_model_recovers_planted_accuracies_of_tags_and_classes() {
    for classes in [4, 300] {
        let (truth, texts) = classified(&[0.95, 0.8, 0.6, 0.4, 0.3], classes, 1000, &mut Rng::with_seed(5));
        let model = merged(&texts, Merge::Model);
        for (layer, annotator) in
            ["class", "tag"].into_iter().flat_map(|layer| (0..5).map(move |annotator| (layer, annotator)))
        {
            let planted = accuracy(&truth, texts.iter().map(|versions| &versions[annotator].1));
            let estimated = model.quality[layer][annotator.to_string().as_str()].f1;
            assert!(
                (planted - estimated).abs() < 0.04,
                "{classes} of {layer}, {annotator}: {estimated} is not {planted}"
            );
        }
        let [model, vote] =
            [model, merged(&texts, Merge::Vote)].map(|merged| accuracy(&truth, &merged.records));
        assert!(1.0 - model < 0.75 * (1.0 - vote), "{classes} classes: {model} against {vote}");
    }
}

#[test]
fn ground_truth_wins_and_shows_which_of_two_annotators_to_trust() {
    let (truth, mut texts) = classified(&[0.6, 0.98], 2, 200, &mut Rng::with_seed(6));
    for (versions, class) in texts.iter_mut().zip(&truth).take(30) {
        let mut record = versions[0].1.clone();
        record.set_label("class", class.clone(), None);
        record.origin.tool = Some(ToolMetadata { is_ground_truth: true, ..ToolMetadata::default() }.into());
        versions.push(("curator".into(), record));
    }
    let model = merged(&texts, Merge::Model);
    assert_eq!(accuracy(&truth[..30], &model.records), 1.0);
    assert!(accuracy(&truth[30..], &model.records[30..]) > 0.95);
    assert_eq!(Vec::from_iter(model.quality["class"].keys()), ["1", "0"]);
}

#[test]
fn a_tie_that_nothing_breaks_is_unknown() {
    let mut texts = Texts::new();
    for classes in [["a", "a"], ["b", "b"]].repeat(20).into_iter().chain([["a", "b"]]) {
        let version = |name: usize| {
            let labels = [("class".into(), tagloom_corpus::Classes::One(classes[name].into()))].into();
            (name.to_string().into(), Record { tokens: vec!["word".into()], labels, ..Record::default() })
        };
        texts.push(vec![version(0), version(1)]);
    }
    for merge in Merge::ALL {
        let Merged { records, undecided, .. } = merged(&texts, merge);
        assert_eq!((records[40].label("class"), undecided), (None, vec![40]), "{merge:?}");
    }
}

#[test]
fn nested_spans_are_decided_like_any_others() {
    let (_, flat) = crowd(150, &[Habits { misses: 0.2, ..Habits::default() }; 3], 8);
    let nested = |(name, record): &(Word, Record)| {
        (name.clone(), with_spans(record, [spans(record), vec![Span::new(0..11, "CLAUSE")]].concat()))
    };
    let texts = Vec::from_iter(flat.iter().map(|versions| versions.iter().map(nested).collect()));
    let records = merged(&texts, Merge::Model).records;
    let all_marked = |versions: &Vec<(Word, Record)>| {
        with_spans(&versions[0].1, versions.iter().flat_map(|(_, record)| spans(record)).collect())
    };
    let counts = score(&Vec::from_iter(texts.iter().map(all_marked)), &records);
    assert!(counts.precision() == 1.0 && counts.recall() > 0.98, "{counts:?}");
}

#[test]
fn versions_of_different_texts_are_refused() {
    let version = |token: &str| ("ann".into(), Record { tokens: vec![token.into()], ..Record::default() });
    let error = merge_versions(vec![vec![version("Oda"), version("Velm")]], Merge::Model).unwrap_err();
    crate::assert_has(&error.to_string(), &["differs", "the same text"]);
}
