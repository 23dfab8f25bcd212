//! Rei and Søgaard's five losses, through the whole network.

use tagloom_nn::{
    BiLstm, ClassLogits, Classifier, Dropout, ForwardCtx, NetworkOutput, ParamSpec, Parameters, Pooling,
    SentenceIds, Tensor, WordPrediction, matrix, values,
};

const LENGTHS: [usize; 3] = [4, 1, 6];
const WORDS: WordPrediction = WordPrediction(6);
const CLASSES: [Option<bool>; 6] = [Some(true), Some(false), None, Some(true), Some(false), Some(false)];

type Loss = fn(&ForwardCtx, &NetworkOutput) -> tagloom_nn::Result<Tensor>;

fn shape(pooling: Pooling) -> BiLstm {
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

fn parts(pooling: Pooling) -> Vec<ParamSpec> {
    shape(pooling)
        .param_specs()
        .into_iter()
        .chain(WORDS.word_param_specs(5))
        .chain(WORDS.character_param_specs(6))
        .collect()
}

/// Unlike those that training starts from, none is zero.
fn parameters(pooling: Pooling) -> Parameters {
    let mut random = fastrand::Rng::with_seed(1);
    let fill = |part: &ParamSpec| {
        let bound = 2.5 / (part.shape[0] as f32).sqrt();
        Ok((0..part.size()).map(|_| bound * (2.0 * random.f32() - 1.0)).collect())
    };
    Parameters::from_values(&parts(pooling), fill).unwrap()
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
    shape(pooling).forward(ctx, &Vec::from_iter(&sentences), Vec::new(), Dropout::default()).unwrap()
}

/// Checks the gradient of every matrix along itself, and that just those that start with `reached` have one.
fn check(pooling: Pooling, loss: Loss, reached: &[&str]) {
    let parameters = parameters(pooling);
    let evaluate = || {
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let output = forward(&mut ctx, pooling, &words());
        (loss(&ctx, &output).unwrap(), ctx)
    };
    let (total, ctx) = evaluate();
    let mut all = ctx.gradients(&total).unwrap().to_dense(&parameters).unwrap().into_iter();
    for part in parts(pooling) {
        let slopes: Vec<f32> = all.by_ref().take(part.size()).collect();
        let (name, norm, step) =
            (&part.name, slopes.iter().map(|slope| slope * slope).sum::<f32>().sqrt(), 0.004);
        assert_eq!(norm > 0.0, reached.iter().any(|start| name.starts_with(start)), "{name}");
        if norm > 0.0 {
            let after = |distance: f32| {
                let shift = |own: &mut [f32], _| {
                    own.iter_mut().zip(&slopes).for_each(|(a, b)| *a += distance * b / norm)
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

const STATES: [&str; 5] = ["words", "characters", "speller", "projection", "lstm"];
const SCORES: [&str; 3] = ["classifier0.token", "classifier0.attention", "classifier0.score"];

#[test]
fn the_sentence_loss_has_the_gradient_of_finite_differences_under_every_pooling() {
    for pooling in [Pooling::Last, Pooling::Attention, Pooling::Sharp] {
        check(
            pooling,
            |_, output| output.class_logits[0].sentence_loss(&CLASSES),
            &[&STATES[..], &["classifier"]].concat(),
        );
    }
}

#[test]
fn so_has_the_token_loss() {
    let loss: Loss = |_, output| {
        output.class_logits[0].token_loss(&CLASSES.into_iter().cycle().take(22).collect::<Vec<_>>())
    };
    check(Pooling::Attention, loss, &[&STATES[..], &SCORES].concat());
}

#[test]
fn so_has_the_range_loss() {
    check(
        Pooling::Attention,
        |_, output| output.class_logits[0].range_loss(&CLASSES, &LENGTHS),
        &[&STATES[..], &SCORES].concat(),
    );
}

#[test]
fn so_has_the_prediction_of_neighbouring_words() {
    let loss: Loss =
        |ctx, output| WordPrediction::word_loss(ctx, output.first_layer_states.as_ref().unwrap(), &words());
    check(Pooling::Attention, loss, &[&STATES[..], &["predict.next", "predict.previous"]].concat());
}

#[test]
fn so_has_the_prediction_of_a_word_from_its_neighbours_spelling() {
    let loss: Loss =
        |ctx, output| WordPrediction::character_loss(ctx, output.char_states.as_ref().unwrap(), &words());
    check(Pooling::Attention, loss, &["characters", "speller", "predict.middle"]);
}

#[test]
fn the_squared_losses_have_the_papers_values() {
    let logits = |chances: &[f32]| {
        matrix(chances.iter().map(|chance| (chance / (1.0 - chance)).ln()).collect(), [chances.len(), 1])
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
    let chance = |word: u32| {
        let (mut ctx, words) = (ForwardCtx::training(&parameters, 1), [vec![1, word, 4]]);
        let spellings = forward(&mut ctx, Pooling::Last, &words).char_states.unwrap();
        (-values(&WordPrediction::character_loss(&ctx, &spellings, &words).unwrap()).unwrap()[0]).exp()
    };
    assert!(((0..6).map(chance).sum::<f32>() - 1.0).abs() < 1e-4);

    let loss = |read: [u32; 2]| {
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let states = forward(&mut ctx, Pooling::Last, &[read.into()]).first_layer_states.unwrap();
        values(&WordPrediction::word_loss(&ctx, &states, &[vec![2, 3]]).unwrap()).unwrap()[0]
    };
    // Each word is read for one of the two predictions alone, so their effects add up.
    assert!((loss([0, 1]) + loss([4, 5]) - loss([0, 5]) - loss([4, 1])).abs() < 1e-4);
    assert!((loss([0, 1]) - loss([0, 5])).abs() > 1e-3);
}
