//! The loss of a network with the CRF on top of it.

use indexmap::IndexSet;
use tagloom_corpus::Counts;
use tagloom_crf::{Allowed, Coupling, Crf, Target};
use tagloom_nn::{
    CrfFailure, Dropout, ForwardCtx, Init, NetworkOutput, ParamSpec, Parameters, SparseMap, Tensor, crf_loss,
    matrix, values, with_crf_weights,
};

use super::multitask::Multitask;
use super::specs::shape;
use crate::Result;
use crate::encoders::neural::{
    ClassifierBinding, EncodedSentence, Network, NetworkInputs, NetworkSpec, output_mix,
};
use crate::labels::{Head, class_pooling, neutral_crf};
use crate::settings::{Config, TrainingMethod};
use crate::train::data::Instance;
use crate::train::margins::costs;
use crate::train::warm_start::FrozenStates;

/// The name of the weights that make the transitions and the matrices between layers.
pub(super) const MATRICES: &str = "crf";
/// What the language model's loss counts for beside the tagger's. It has ten terms or so for each token.
const LANGUAGE_MODEL_WEIGHT: f64 = 0.1;

/// A network and its CRF, as a function of their weights.
pub(super) struct Objective<'a> {
    lexicon: &'a NetworkInputs,
    heads: Vec<&'a Head>,
    /// The number of the first of `heads` in the model.
    first_head: usize,
    pub(super) shape: NetworkSpec,
    is_tuned: bool,
    dropout: Dropout,
    scores: SparseMap,
    matrices: SparseMap,
    neutral: Crf,
    holds_scores: bool,
    pub(super) multitask: Multitask,
}

/// From the CRF's weights to its matrices. A forbidden move has no weight, and if `shares_weights`, moves of
/// one class have one more in common. In a tag layer that would be all of them, and change nothing.
fn matrix_mix(heads: &[&Head], neutral: &Crf, shares_weights: bool) -> SparseMap {
    let transitions =
        heads.iter().zip(neutral.transitions()).enumerate().flat_map(|(layer, (head, moves))| {
            moves
                .scores()
                .iter()
                .zip(head.transition_classes().map(move |class| head.is_span().then_some((layer, class))))
        });
    let cells: Vec<_> =
        transitions.chain(neutral.coupling_matrices().flatten().map(|score| (score, None))).collect();
    let free: Vec<usize> = (0..cells.len()).filter(|&cell| cells[cell].0.is_finite()).collect();
    let (mut terms, mut classes) = (Vec::new(), IndexSet::new());
    for (weight, &cell) in free.iter().enumerate() {
        let shared =
            cells[cell].1.filter(|_| shares_weights).map(|class| free.len() + classes.insert_full(class).0);
        terms.extend([weight].into_iter().chain(shared).map(|weight| ([weight, cell], 1.0)));
    }
    SparseMap::new([free.len() + classes.len(), cells.len()], terms)
}

impl<'a> Objective<'a> {
    pub(super) fn new(
        recipe: &Config,
        lexicon: &'a NetworkInputs,
        heads: &'a [Head],
        first_head: usize,
        coupling: Coupling,
        examples: impl Iterator<Item = Instance<'a>>,
    ) -> Self {
        let multitask = Multitask::new(recipe.loss, ClassifierBinding::all(heads), examples);
        let (heads, is_tuned): (Vec<&Head>, _) =
            (heads.iter().collect(), recipe.training == TrainingMethod::Margin);
        let (neutral, shape) =
            (neutral_crf(coupling, &heads), shape(recipe, lexicon, &heads, &multitask.seats));
        let scores = output_mix(&heads, is_tuned, |head| shape.gain(head));
        let dropout = Dropout { values: recipe.dropout as f32, words: recipe.word_dropout as f32 };
        let matrices = matrix_mix(&heads, &neutral, is_tuned);
        Self {
            lexicon,
            heads,
            first_head,
            shape,
            is_tuned,
            dropout,
            scores,
            matrices,
            neutral,
            holds_scores: false,
            multitask,
        }
    }

    /// The same, without a gradient for what is `held` of its heads.
    pub(super) fn holding(self, held: FrozenStates) -> Self {
        if !held.any() {
            return self;
        }
        let scores = self.scores.with_frozen_outputs(&held.states().concat());
        Self {
            scores,
            matrices: self.matrices.with_frozen_outputs(&held.cells(&self.neutral).concat()),
            holds_scores: true,
            ..self
        }
    }

    /// The parts that may not be trained, since held scores depend on them.
    pub(super) fn held_parts(&self) -> Vec<String> {
        let names = self.shape.parts().into_iter().map(|part| part.name);
        names.filter(|name| self.holds_scores && !self.shape.is_by_output(name)).collect()
    }

    pub(super) fn parts(&self) -> Vec<ParamSpec> {
        let matrices =
            ParamSpec { name: MATRICES.into(), shape: [1, self.matrices.inputs()], init: Init::Zero };
        self.shape.parts().into_iter().chain([matrices]).chain(self.multitask.parts(&self.shape)).collect()
    }

    /// Makes `parameters` give `crf`.
    pub(super) fn start_from(&self, crf: &Crf, parameters: &Parameters) -> Result<()> {
        let scores = crf
            .transitions()
            .iter()
            .flat_map(|moves| moves.scores())
            .chain(crf.coupling_matrices().flatten());
        let free = scores.filter(|score| score.is_finite());
        Ok(parameters.edit(MATRICES, |own, _| {
            own.iter_mut().zip(free).for_each(|(own, score)| *own = *score as f32)
        })?)
    }

    /// What `example` says of each of its heads.
    pub(super) fn allowed<'e>(&self, example: &Instance<'e>) -> &'e [Allowed] {
        &example.targets[self.first_head..][..self.heads.len()]
    }

    fn forward(&self, ctx: &mut ForwardCtx, examples: &[Instance]) -> Result<NetworkOutput> {
        let readings: Vec<&EncodedSentence> =
            examples.iter().map(|lesson| &lesson.example.prepared.network_input).collect();
        self.shape.forward(ctx, self.lexicon, &readings, self.lexicon.fixed(&readings)?, self.dropout)
    }

    /// How its classifiers do on `examples`, if it has any that are not `hidden`.
    pub(super) fn class_counts(
        &self,
        ctx: &mut ForwardCtx,
        examples: &[Instance],
        hidden: &[bool],
    ) -> Result<Counts> {
        if self.multitask.seats.is_empty() {
            return Ok(Counts::default());
        }
        let known = Vec::from_iter(examples.iter().map(|example| self.allowed(example)));
        self.multitask.counts(&self.forward(ctx, examples)?, &known, hidden)
    }

    /// The scores of the CRF's states.
    fn states(&self, output: &NetworkOutput, examples: &[Instance]) -> Result<Tensor> {
        let scores = self.scores.apply(&output.emissions)?;
        if self.heads.iter().all(|head| !head.is_class()) {
            return Ok(scores);
        }
        let factors = |example: &Instance| {
            let factor =
                |head: &Head| if head.is_class() { class_pooling(example.tokens()) as f32 } else { 1.0 };
            let row = self.heads.iter().flat_map(|head| std::iter::repeat_n(factor(head), head.states()));
            Vec::from_iter(row).repeat(example.tokens())
        };
        Ok((&scores * matrix(examples.iter().flat_map(factors).collect(), scores.dims2()?.into())?)?)
    }

    /// The summed loss of `examples`, or `None` if a score is not finite. The labels of a head that is `hidden`
    /// count as unknown.
    pub(super) fn loss(
        &self,
        ctx: &mut ForwardCtx,
        examples: &[Instance],
        hidden: &[bool],
    ) -> Result<Option<Tensor>> {
        let output = self.forward(ctx, examples)?;
        let known = Vec::from_iter(examples.iter().map(|example| self.allowed(example)));
        let mut others = self.multitask.losses(ctx, &output, examples, &known)?;
        others
            .extend(output.character_model_loss.as_ref().map(|own| own * LANGUAGE_MODEL_WEIGHT).transpose()?);
        let is_hidden =
            |head| hidden.get(head) == Some(&true) || self.multitask.seats.iter().any(|seat| seat.has(head));
        let costs_of = |example: &Instance| {
            let of_head = |(head, allowed): (&&Head, &Allowed)| costs(head, allowed, example.tokens());
            self.heads.iter().zip(self.allowed(example)).filter(|_| self.is_tuned).map(of_head).collect()
        };
        let (costs, unknown): (Vec<Vec<Vec<f64>>>, _) =
            (examples.iter().map(costs_of).collect(), Allowed::default());
        let mut batch = Vec::new();
        for (example, costs) in examples.iter().zip(&costs) {
            let target = |(head, allowed)| Target {
                allowed: if is_hidden(head) { &unknown } else { allowed },
                cost: costs.get(head).map_or(&[], Vec::as_slice),
            };
            batch.push((example.tokens(), self.allowed(example).iter().enumerate().map(target).collect()));
        }
        let matrices = self.matrices.apply(&ctx.weights(MATRICES)?)?;
        match crf_loss(&self.states(&output, examples)?, &matrices, &self.neutral, &batch) {
            Ok(loss) => Ok(Some(others.into_iter().try_fold(loss, |sum, other| sum + other)?)),
            Err(CrfFailure::NotFinite) => Ok(None),
            Err(CrfFailure::NoPath(index)) => Err(examples[index].example.ill_formed()),
            Err(CrfFailure::Tensor(error)) => Err(error.into()),
        }
    }

    /// The network and the CRF that `parameters` make.
    pub(super) fn finish(self, parameters: &Parameters, epochs: [usize; 2]) -> Result<(Network, Crf)> {
        let ctx = ForwardCtx::inference(parameters);
        let crf = with_crf_weights(&self.neutral, &values(&self.matrices.apply(&ctx.weights(MATRICES)?)?)?);
        let own = |part: &ParamSpec| Ok(values(&ctx.weights(&part.name)?)?.to_vec());
        let parameters = Parameters::from_values(&self.shape.parts(), own)?;
        let states = self.heads.iter().map(|head| head.states()).collect();
        Ok((
            Network {
                shape: self.shape,
                parameters,
                states,
                is_class: self.heads.iter().map(|head| head.is_class()).collect(),
                seats: self.multitask.seats,
                shares_weights: self.is_tuned,
                mix: self.scores,
                epochs,
            },
            crf,
        ))
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::{Corpus, Notes, ReadOptions, Source};

    use super::*;
    use crate::Settings;
    use crate::encoders::sparse::{Features, Featuriser};
    use crate::labels::HeadKind;
    use crate::train::data::Example;

    #[test]
    fn every_trainable_weight_gets_a_gradient_under_every_coupling() {
        let text =
            "token\tpos\tner\nOda\tN\tB-X\nBee\tN\tI-X\nOdo\tV\tI-X\nsees\tV\tO\nBee\tN\tB-Y\n\nsees\tV\tO\n";
        let (source, notes) = (Source::Memory { name: "a.tsv".into(), bytes: text.into() }, Notes::default());
        let corpus = Corpus::read(vec![source], &ReadOptions::default(), &notes).unwrap();
        let heads = [("pos", HeadKind::Tag, ["N", "V"]), ("ner", HeadKind::Span, ["X", "Y"])]
            .map(|(layer, kind, labels)| Head::new(&layer.into(), kind, labels.map(Into::into).into()));
        let featuriser = Featuriser { inputs: vec!["pos".into()], ..Featuriser::default() };
        let lexicon =
            NetworkInputs::learn(&Vec::from_iter(&corpus.records), &featuriser, None, None).unwrap();
        let examples = Vec::from_iter(corpus.records.iter().map(|record| {
            let borrowed = std::borrow::Cow::Borrowed(record);
            let mut example =
                Example::labelled(borrowed, Features::default(), &heads, &corpus.schema, &notes);
            example.prepared.network_input = lexicon.read(record, &featuriser).unwrap();
            example
        }));
        let settings = Settings::new()
            .encoder("bilstm")
            .characters("both")
            .depth(2)
            .hidden(3)
            .dropout(0.0)
            .word_dropout(0.0);
        for training in ["tuned", "paper"] {
            let recipe = settings.clone().training(training).resolve().unwrap();
            for coupling in [
                Coupling::Independent,
                Coupling::Factorial,
                Coupling::Weighted,
                Coupling::Cascaded,
                Coupling::Joint,
            ] {
                let objective = Objective::new(&recipe, &lexicon, &heads, 0, coupling, [].into_iter());
                let parameters = Parameters::new(&objective.parts(), 1).unwrap();
                // Embeddings start at zero, where the weights that read them have no slope yet.
                parameters
                    .restore(&Vec::from_iter(parameters.snapshot().unwrap().iter().map(|own| own + 0.01)))
                    .unwrap();
                let mut ctx = ForwardCtx::training(&parameters, 1);
                let loss = objective
                    .loss(&mut ctx, &Vec::from_iter(examples.iter().map(Instance::gold)), &[])
                    .unwrap()
                    .unwrap();
                let mut slopes = ctx.gradients(&loss).unwrap().to_dense(&parameters).unwrap().into_iter();
                for ParamSpec { name, shape, .. } in objective.parts() {
                    let flat =
                        slopes.by_ref().take(shape[0] * shape[1]).filter(|&slope| slope == 0.0).count();
                    // The speller never reads a gap.
                    let excused = if name == "characters" { shape[1] } else { 0 };
                    assert_eq!(flat, excused, "{name}, {training}, {coupling:?}");
                }
            }
        }
    }
}
