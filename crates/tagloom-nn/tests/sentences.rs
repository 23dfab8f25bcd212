//! Rei and Søgaard's five losses, through the whole network.

use tagloom_nn::{
    BiLstm, ClassLogits, Classifier, Dropout, ForwardCtx, NetworkOutput, ParamSpec, Parameters, Pooling,
    SentenceIds, Tensor, WordPrediction, matrix, values,
};

const LENGTHS: [usize; 3] = [4, 1, 6];
const WORDS: WordPrediction = WordPrediction(6);
const CLASSES: [Option<bool>; 6] = [Some(true), Some(false), None, Some(true), Some(false), Some(false)];

type Loss = fn(&ForwardCtx, &NetworkOutput) -> tagloom_nn::Result<Tensor>;

fn network(pooling: Pooling) -> BiLstm {
    let classifiers = vec![Classifier { number: 0, classes: 2, pooling }];
    let inputs = BiLstm {
        words: 6,
        embedding: 4,
        characters: 7,
        char_hidden: 3,
        projection: Some(2),
        ..BiLstm::default()
    };
    BiLstm { hidden: 5, depth: 1, outputs: 1, classifiers, ..inputs }
}

fn param_specs(pooling: Pooling) -> Vec<ParamSpec> {
    network(pooling)
        .param_specs()
        .into_iter()
        .chain(WORDS.word_param_specs(5))
        .chain(WORDS.character_param_specs(6))
        .collect()
}

/// Random parameters. Unlike those that training starts from, none is zero, so every matrix has a gradient.
fn parameters(pooling: Pooling) -> Parameters {
    let mut random = fastrand::Rng::with_seed(1);
    let fill = |spec: &ParamSpec| {
        let bound = 2.5 / (spec.shape[0] as f32).sqrt();
        Ok((0..spec.size()).map(|_| bound * (2.0 * random.f32() - 1.0)).collect())
    };
    Parameters::from_values(&param_specs(pooling), fill).unwrap()
}

fn words() -> Vec<Vec<u32>> {
    LENGTHS
        .iter()
        .map(|&length| (0..length).map(|token| ((token * 5 + length) % 6) as u32).collect())
        .collect()
}

fn forward(ctx: &mut ForwardCtx, pooling: Pooling, words: &[Vec<u32>]) -> NetworkOutput {
    let sentence = |words: &Vec<u32>| {
        let mut sentence =
            SentenceIds { words: words.iter().copied().map(Some).collect(), ..SentenceIds::default() };
        words.iter().for_each(|word| sentence.characters.push_word([2 + word % 5, 2 + word / 2]));
        sentence
    };
    let sentences: Vec<SentenceIds> = words.iter().map(sentence).collect();
    network(pooling).forward(ctx, &Vec::from_iter(&sentences), Vec::new(), Dropout::default()).unwrap()
}

/// Checks each matrix's gradient by finite differences in its own direction, and that a matrix has a gradient
/// just if its name starts with one of `reached`.
fn assert_gradients(pooling: Pooling, loss: Loss, reached: &[&str]) {
    let parameters = parameters(pooling);
    let evaluate = || {
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let output = forward(&mut ctx, pooling, &words());
        (loss(&ctx, &output).unwrap(), ctx)
    };
    let (total, ctx) = evaluate();
    let mut all = ctx.gradients(&total).unwrap().to_dense(&parameters).unwrap().into_iter();
    for spec in param_specs(pooling) {
        let grads: Vec<f32> = all.by_ref().take(spec.size()).collect();
        let name = &spec.name;
        let norm = grads.iter().map(|grad| grad * grad).sum::<f32>().sqrt();
        let step = 0.004;
        assert_eq!(norm > 0.0, reached.iter().any(|start| name.starts_with(start)), "{name}");
        if norm > 0.0 {
            let after = |distance: f32| {
                let shift = |weights: &mut [f32], _| {
                    weights.iter_mut().zip(&grads).for_each(|(a, b)| *a += distance * b / norm)
                };
                parameters.edit(name, shift).unwrap();
                values(&evaluate().0).unwrap()[0]
            };
            let [up, down, _] = [step, -2.0 * step, step].map(after);
            let measured = (up - down) / (2.0 * step);
            assert!((measured - norm).abs() < 0.01 * norm + 5e-4, "{name}: {measured} for {norm}");
        }
    }
}

/// How the names of the matrices start that make the states, and those that score the tokens.
const ENCODER: [&str; 5] = ["words", "characters", "speller", "projection", "lstm"];
const TOKEN_SCORER: [&str; 3] = ["classifier0.token", "classifier0.attention", "classifier0.score"];

#[test]
fn the_sentence_loss_has_the_gradient_of_finite_differences_under_every_pooling() {
    for pooling in [Pooling::Last, Pooling::Attention, Pooling::Sharp] {
        assert_gradients(
            pooling,
            |_, output| output.class_logits[0].sentence_loss(&CLASSES),
            &[&ENCODER[..], &["classifier"]].concat(),
        );
    }
}

#[test]
fn the_token_loss_has_the_gradient_of_finite_differences() {
    let loss: Loss = |_, output| {
        output.class_logits[0].token_loss(&CLASSES.into_iter().cycle().take(22).collect::<Vec<_>>())
    };
    assert_gradients(Pooling::Attention, loss, &[&ENCODER[..], &TOKEN_SCORER].concat());
}

#[test]
fn the_range_loss_has_the_gradient_of_finite_differences() {
    assert_gradients(
        Pooling::Attention,
        |_, output| output.class_logits[0].range_loss(&CLASSES, &LENGTHS),
        &[&ENCODER[..], &TOKEN_SCORER].concat(),
    );
}

#[test]
fn the_word_loss_has_the_gradient_of_finite_differences() {
    let loss: Loss =
        |ctx, output| WordPrediction::word_loss(ctx, output.first_layer_states.as_ref().unwrap(), &words());
    assert_gradients(
        Pooling::Attention,
        loss,
        &[&ENCODER[..], &["predict.next", "predict.previous"]].concat(),
    );
}

#[test]
fn the_character_loss_has_the_gradient_of_finite_differences() {
    let loss: Loss =
        |ctx, output| WordPrediction::character_loss(ctx, output.char_states.as_ref().unwrap(), &words());
    assert_gradients(Pooling::Attention, loss, &["characters", "speller", "predict.middle"]);
}

#[test]
fn the_squared_losses_have_the_papers_values() {
    let logits = |probabilities: &[f32]| {
        matrix(
            probabilities.iter().map(|probability| (probability / (1.0 - probability)).ln()).collect(),
            [probabilities.len(), 1],
        )
        .unwrap()
    };
    let logits =
        ClassLogits { sentences: logits(&[0.8, 0.4]), tokens: Some(logits(&[0.1, 0.7, 0.5, 0.2, 0.3])) };
    let classes = [Some(true), Some(false)];
    for (loss, wanted) in [
        (logits.sentence_loss(&classes), 0.04 + 0.16),
        (logits.token_loss(&[Some(false), Some(true), None, None, None]), 0.01 + 0.09),
        (logits.range_loss(&classes, &[3, 2]), 0.01 + 0.09 + 0.04 + 0.09),
    ] {
        let found = values(&loss.unwrap()).unwrap()[0];
        assert!((found - wanted).abs() < 1e-5, "{found} for {wanted}");
    }
}

#[test]
fn a_prediction_never_sees_its_word() {
    // Then the probabilities of all the words that could stand there add up to 1.
    let parameters = parameters(Pooling::Last);
    let probability = |word: u32| {
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let words = [vec![1, word, 4]];
        let char_states = forward(&mut ctx, Pooling::Last, &words).char_states.unwrap();
        (-values(&WordPrediction::character_loss(&ctx, &char_states, &words).unwrap()).unwrap()[0]).exp()
    };
    assert!(((0..6).map(probability).sum::<f32>() - 1.0).abs() < 1e-4);

    let loss = |read: [u32; 2]| {
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let states = forward(&mut ctx, Pooling::Last, &[read.into()]).first_layer_states.unwrap();
        values(&WordPrediction::word_loss(&ctx, &states, &[vec![2, 3]]).unwrap()).unwrap()[0]
    };
    // Each word is read for one of the two predictions alone, so their effects add up.
    assert!((loss([0, 1]) + loss([4, 5]) - loss([0, 5]) - loss([4, 1])).abs() < 1e-4);
    assert!((loss([0, 1]) - loss([0, 5])).abs() > 1e-3);
}
