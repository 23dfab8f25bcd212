//! What a GPU would compute, on the CPU. The choice holds for a whole process, so this test has one to itself.

use tagloom::{Corpus, Coupling, ReadOptions, Settings, Tagger};

#[test]
fn the_plain_twins_train_and_tag_as_the_fused_operations_do() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let corpus = Corpus::read([format!("{root}/examples/harbour/test.tsv")], &ReadOptions::new()).unwrap();
    let confidences = || {
        let usual = || Settings::new().sample(6).epochs(2).blend(0.0).coupling(Coupling::MultiHead);
        let tuned = |how| usual().encoder(&format!("{root}/tests/encoders/bert")).tune(how);
        [usual().encoder("bilstm").hidden(5), tuned("frozen"), tuned("adapters"), tuned("full")].map(
            |settings| {
                let tagger = Tagger::train(&corpus, None, &settings).unwrap();
                Vec::from_iter(
                    corpus
                        .sentences()
                        .take(5)
                        .flat_map(|sentence| tagger.tag(&sentence).unwrap().confidence("pos")),
                )
            },
        )
    };
    let fused = confidences();
    tagloom_nn::use_twins();
    let plain = confidences();
    assert_ne!(fused, plain, "the twins round differently, so they did not run");
    for (fused, plain) in fused.concat().into_iter().zip(plain.concat()) {
        assert!((fused - plain).abs() < 1e-3, "{plain} stands for {fused}");
    }
}
