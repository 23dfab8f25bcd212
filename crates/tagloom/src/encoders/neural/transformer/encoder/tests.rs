//! Every family against the `transformers` library.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tagloom_nn::{Parameters, values};

use super::*;
use crate::encoders::neural::transformer::families::FAMILIES;

/// A sentence, with the hidden states that the `transformers` library gives for its words.
#[derive(Deserialize)]
struct Reference {
    words: Vec<Word>,
    states: Vec<f32>,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/encoders")
}

/// The names of the folders of the tiny models.
fn tiny_models() -> Vec<String> {
    let entries = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().join("config.json").is_file());
    folders.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// By the name of their model.
fn references(file: &Path) -> IndexMap<String, Vec<Reference>> {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// A tiny model or a real one, with each hidden state in a group by itself.
fn open(name: &str) -> PretrainedEncoder {
    let folder = fixtures().join(name);
    let names = PretrainedName::list(folder.to_str().filter(|_| folder.is_dir()).unwrap_or(name)).unwrap();
    let mut encoder = PretrainedEncoder::open(&names[0], None, Quantisation::None, false).unwrap();
    encoder.header.groups = (0..=encoder.architecture().layers).map(|layer| layer..layer + 1).collect();
    encoder
}

fn vectors(encoder: &PretrainedEncoder, sentences: &[&[Word]]) -> Vec<f32> {
    let vectors =
        encoder.word_vectors(&mut ForwardCtx::inference(&Parameters::default()), Tuning::Frozen, sentences);
    values(&vectors.unwrap()[0]).unwrap().to_vec()
}

fn largest_error(found: &[f32], wanted: &[f32]) -> f32 {
    assert!(found.len() == wanted.len() && found.iter().all(|value| value.is_finite()));
    found.iter().zip(wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn hidden_states_are_divided_into_up_to_three_groups() {
    assert_eq!(group_states(1), [0..1, 1..2]);
    assert_eq!(group_states(6), [0..2, 2..4, 4..7]);
    assert_eq!(group_states(12), [0..4, 4..8, 8..13]);
}

#[test]
fn every_family_has_a_tiny_model_and_every_tiny_model_has_reference_states() {
    let references = references(&fixtures().join("states.json"));
    let mut covered = Vec::new();
    for name in tiny_models() {
        assert!(references.contains_key(&name), "states.json lacks {name}; run tests/encoders/make.py");
        let json = fs::read(fixtures().join(name).join("config.json")).unwrap();
        covered.push(config::EncoderConfig::parse(&json, &Place::default()).unwrap().family.names());
    }
    for names in FAMILIES.iter().map(|family| family.names()) {
        assert!(covered.contains(&names), "{names:?} has no tiny model; see tests/encoders/README.md");
    }
}

/// `tests/encoders/README.md` says how to check real models too.
#[test]
fn hidden_states_are_those_of_the_transformers_library() {
    // Over a real model's twenty layers, the library's own rounding comes to 0.0003.
    let (file, tolerance) = std::env::var_os("TAGLOOM_STATES")
        .map_or((fixtures().join("states.json"), 1e-4), |file| (file.into(), 1e-3));
    let references = references(&file);
    assert!(!references.is_empty());
    for (name, sentences) in references {
        let found =
            vectors(&open(&name), &Vec::from_iter(sentences.iter().map(|sentence| &sentence.words[..])));
        let wanted: Vec<f32> = sentences.into_iter().flat_map(|sentence| sentence.states).collect();
        let error = largest_error(&found, &wanted);
        println!("{name}: {error:e}");
        assert!(error < tolerance, "{name}: {error}");
    }
}

#[test]
fn every_word_gets_a_vector_at_any_length_and_in_any_batch() {
    let long = "ab-".repeat(300);
    let odd = ["\u{200b}", "", &long, "[SEP]", "</s>", "\u{fffd}", "Velm"].map(Word::from);
    let sentence: Vec<Word> = odd.iter().cycle().take(100).cloned().collect();
    for name in tiny_models() {
        let encoder = open(&name);
        let found = vectors(&encoder, &[&sentence]);
        assert_eq!(found.len(), sentence.len() * encoder.width());
        let is_sound =
            |vector: &[f32]| vector.iter().all(|x| x.is_finite()) && vector.iter().any(|x| x.abs() > 0.01);
        assert!(found.chunks_exact(encoder.width()).all(is_sound), "{name}");
        let with_others = vectors(&encoder, &[&odd, &sentence]);
        assert_eq!(with_others[odd.len() * encoder.width()..], found, "{name}");
    }
}

/// An entry of `wide.json`.
#[derive(Deserialize)]
struct WideModel {
    config: serde_json::Value,
    shapes: IndexMap<String, Vec<usize>>,
    last: Reference,
}

/// The same as `formula_weights` in `make.py`, as bytes.
fn formula_weights(name: &str, count: usize) -> Vec<u8> {
    let (low, high) =
        name.bytes().fold((1, 0), |(low, high), byte| (low + u64::from(byte), high + low + u64::from(byte)));
    let adler32 = ((high % 65_521) << 16) | (low % 65_521);
    let gain = f32::from(name.to_lowercase().contains("norm.weight"));
    let weight = |index: u64| {
        let mixed = (index + adler32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        0.4 * ((mixed >> 40) as f32 / (1 << 24) as f32 - 0.5) + gain
    };
    (0..count as u64).flat_map(|index| weight(index).to_le_bytes()).collect()
}

/// The tiny models are always multiplied in `f32`, and real ones on x86 in integers.
#[test]
fn the_states_of_models_that_are_wide_enough_for_integer_products_are_the_librarys_too() {
    let models: IndexMap<String, WideModel> =
        serde_json::from_slice(&fs::read(fixtures().join("wide.json")).unwrap()).unwrap();
    assert_eq!(models.len(), tiny_models().len());
    for (name, WideModel { config, shapes, last }) in models {
        let folder = tempfile::tempdir().unwrap();
        for file in fs::read_dir(fixtures().join(&name)).unwrap().map(|file| file.unwrap()) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        let values =
            Vec::from_iter(shapes.iter().map(|(name, shape)| formula_weights(name, shape.iter().product())));
        let views = shapes.iter().zip(&values).map(|((name, shape), values)| {
            (name, TensorView::new(Dtype::F32, shape.clone(), values).unwrap())
        });
        fs::write(folder.path().join("model.safetensors"), safetensors::serialize(views, None).unwrap())
            .unwrap();
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();

        let mut encoder = open(folder.path().to_str().unwrap());
        encoder.header.groups.drain(..encoder.architecture().layers);
        let error = largest_error(&vectors(&encoder, &[&last.words]), &last.states);
        assert!(encoder.width() == 192 && error < 0.01, "{name}: {error}");

        encoder.header.quantisation = Quantisation::Int8;
        encoder.loaded.take();
        let in_bytes = vectors(&encoder, &[&last.words]);
        let squares: f32 = in_bytes.iter().zip(&last.states).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (squares / last.states.iter().map(|value| value * value).sum::<f32>()).sqrt();
        assert!(
            (0.002..0.1).contains(&error) || Quantisation::Int8.in_effect() == Quantisation::None,
            "{name}: {error}"
        );
    }
}
