//! A model whose checksum was forged is refused or works, but never panics. `fuzz/run model` goes further.

use tagloom::TagOptions;
use tagloom::internal::Model;
use tagloom_corpus::{Notes, Record, Tokeniser};

#[test]
fn any_digit_of_a_networks_header_may_change() {
    change_digits(include_bytes!("../../../tests/models/v5-bilstm.model"));
}

#[test]
fn any_digit_of_a_pretrained_encoders_header_may_change() {
    change_digits(include_bytes!("../../../tests/models/v5-adapters.model"));
}

#[test]
fn any_digit_of_a_classifiers_header_may_change() {
    change_digits(include_bytes!("../../../tests/models/v5-attention.model"));
}

#[test]
fn any_digit_of_a_sparse_models_header_may_change() {
    change_digits(include_bytes!("../../../tests/models/v5-stacked.model"));
}

fn change_digits(whole: &[u8]) {
    let header = 8..8 + usize::from(u16::from_le_bytes([whole[0], whole[1]]));
    let (mut refused, mut tagged) = (0, 0);
    for (place, digit) in
        header.filter(|&place| whole[place].is_ascii_digit()).flat_map(|at| [(at, b'0'), (at, b'9')])
    {
        let mut bytes = whole.to_vec();
        bytes[place] = digit;
        let Ok(model) = Model::from_bytes(&bytes, false) else {
            refused += 1;
            continue;
        };
        let mut record = Record::default();
        record.set_text("Oda sailed to Velm.".into(), &Tokeniser::default()).unwrap();
        // A bundled encoder is checked when it is loaded.
        if model.load_encoders().is_ok() {
            model.tag_all(&mut [record], TagOptions::default(), &Notes::default()).unwrap();
            tagged += 1;
        }
    }
    assert!(refused > 100 && tagged > 10, "{refused} and {tagged}");
}
