//! The BiLSTM tagger with every kind of input, its optimiser, and the language model of characters.

use tagloom_nn::{
    Adam, BiLstm, Dropout, ForwardCtx, LanguageModel, Parameters, SentenceIds, Tensor, matrix, values,
};

const NETWORK: BiLstm = BiLstm {
    fixed: 3,
    words: 6,
    embedding: 4,
    side_features: 2,
    characters: 7,
    char_hidden: 3,
    projection: None,
    language_model: 2,
    hidden: 5,
    depth: 3,
    outputs: 4,
    classifiers: Vec::new(),
};

/// A sentence and its fixed input.
type Example = (SentenceIds, Vec<f32>);

fn example(tokens: usize) -> Example {
    let mut random = fastrand::Rng::with_seed(tokens as u64);
    let mut sentence = SentenceIds::default();
    for token in 0..tokens as u32 {
        sentence.words.push(Some(random.u32(..7)).filter(|&word| word < 6));
        sentence.side_features.extend(random.bool().then_some((token, token % 2)));
        sentence.characters.push_word((0..random.usize(..4)).map(|_| random.u32(2..7)));
    }
    (sentence, (0..3 * tokens).map(|_| random.f32() - 0.5).collect())
}

/// Random parameters. Unlike those that training starts from, none is zero, so every matrix has a gradient.
fn parameters() -> Parameters {
    let mut random = fastrand::Rng::with_seed(1);
    Parameters::from_values(&NETWORK.param_specs(), |spec| {
        Ok((0..spec.size()).map(|_| 1.5 * random.f32() - 0.75).collect())
    })
    .unwrap()
}

fn forward(ctx: &mut ForwardCtx, batch: &[&Example]) -> (Tensor, Option<Tensor>) {
    let sentences: Vec<&SentenceIds> = batch.iter().map(|example| &example.0).collect();
    let fixed = batch.iter().flat_map(|example| example.1.clone()).collect();
    let output = NETWORK
        .forward(ctx, &sentences, fixed, Dropout { values: 0.2, words: 0.1, is_locked: true })
        .unwrap();
    (output.emissions, output.character_model_loss)
}

/// The loss, and the context that gave it. Dropout is the same every time.
fn loss(parameters: &Parameters) -> (Tensor, ForwardCtx<'_>) {
    let mut ctx = ForwardCtx::training(parameters, 1);
    let (outputs, character_model_loss) = forward(&mut ctx, &[&example(7), &example(1), &example(12)]);
    let weights = matrix((0..80).map(|cell| (cell as f32).sin()).collect(), [20, 4]).unwrap();
    let sum = (outputs * weights).unwrap().sum_keepdim((0, 1)).unwrap();
    ((sum + (character_model_loss.unwrap() * 0.05).unwrap()).unwrap(), ctx)
}

#[test]
fn a_sentences_emissions_depend_on_neither_its_batch_nor_its_place_there() {
    let parameters = parameters();
    let examples = [3, 300, 1, 8, 2, 9, 5, 4, 17].map(example);
    let emissions = |batch: &[&Example]| {
        values(&forward(&mut ForwardCtx::inference(&parameters), batch).0).unwrap().to_vec()
    };
    let mut batch = examples.each_ref();
    let mut random = fastrand::Rng::with_seed(1);
    for size in 2..=batch.len() {
        random.shuffle(&mut batch);
        let alone: Vec<f32> = batch[..size].iter().flat_map(|example| emissions(&[example])).collect();
        assert_eq!(emissions(&batch[..size]), alone);
    }
}

#[test]
fn every_matrix_gets_the_gradient_that_finite_differences_give() {
    let parameters = parameters();
    let (total, ctx) = loss(&parameters);
    let gradient = ctx.gradients(&total).unwrap().to_dense(&parameters).unwrap();
    let start = parameters.snapshot().unwrap();
    let mut end = 0;
    for spec in NETWORK.param_specs() {
        let mut cells: Vec<usize> = (end..end + spec.size()).collect();
        end += spec.size();
        cells.sort_by(|&a, &b| gradient[b].abs().total_cmp(&gradient[a].abs()));
        assert!(gradient[cells[0]].abs() > 1e-3, "{} has no gradient", spec.name);
        for &cell in cells.iter().step_by(cells.len() / 8) {
            let [above, below] = [0.02, -0.02].map(|step| {
                let mut moved = start.clone();
                moved[cell] += step;
                parameters.restore(&moved).unwrap();
                values(&loss(&parameters).0).unwrap()[0]
            });
            let grad = (above - below) / 0.04;
            assert!(
                (grad - gradient[cell]).abs() < 2e-4 + 0.01 * grad.abs(),
                "{}: {} is not {grad}",
                spec.name,
                gradient[cell]
            );
        }
    }
}

#[test]
fn adam_clips_the_gradient_and_moves_just_the_weights_that_have_one() {
    let parameters = parameters();
    let before = parameters.snapshot().unwrap();
    let (total, ctx) = loss(&parameters);
    let mut adam = Adam::new(&parameters);
    let gradients = ctx.gradients(&total).unwrap();
    assert!(adam.step(&parameters, &gradients, 0.5, |_| 0.01).unwrap());
    let norm = adam.first_moments.iter().map(|mean| mean * mean).sum::<f32>().sqrt();
    assert!((norm - 0.1 * 0.5).abs() < 1e-5, "{norm}");
    let changes =
        parameters.snapshot().unwrap().into_iter().zip(before).map(|(after, before)| after - before);
    for (change, grad) in changes.zip(gradients.to_dense(&parameters).unwrap()) {
        match grad.abs() {
            0.0 => assert_eq!(change, 0.0),
            1e-4.. => assert!((change + 0.01 * grad.signum()).abs() < 1e-4, "{change} for {grad}"),
            _ => {}
        }
    }
}

#[test]
fn a_language_models_features_see_the_word_and_one_side_of_it() {
    let model = LanguageModel { characters: 7, hidden: 1 };
    let parameters = Parameters::new(&model.param_specs(), 1).unwrap();
    let middle_word = |words: [u32; 3]| {
        let mut characters = tagloom_nn::CharSequence::default();
        words.into_iter().for_each(|character| characters.push_word([character]));
        let states = model.forward(&mut ForwardCtx::inference(&parameters), &[characters.ids()]).unwrap();
        values(&model.word_features(&states, &[&characters]).unwrap()).unwrap()[2..4].to_vec()
    };
    let changed = |words| {
        middle_word(words).iter().zip(middle_word([2, 3, 4])).map(|(a, b)| *a != b).collect::<Vec<_>>()
    };
    assert_eq!([[5, 3, 4], [2, 5, 4], [2, 3, 5]].map(changed), [[true, false], [true, true], [false, true]]);
}
