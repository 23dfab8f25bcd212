//! The loss of a network with the CRF on top of it.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use tagloom_corpus::Counts;
use tagloom_crf::{Allowed, Crf, Target, Transitions, layer_pairs};
use tagloom_nn::{
    CrfFailure, Dropout, ForwardCtx, Init, NetworkOutput, ParamSpec, Parameters, SparseMap, Tensor, crf_loss,
    values, with_crf_weights,
};

use super::multitask::Multitask;
use super::specs::{network_spec, readout, shares_weights};
use crate::Result;
use crate::encoders::neural::{
    ClassifierBinding, EmissionMap, EncodedSentence, EpochCounts, Network, NetworkInputs, NetworkSpec,
};
use crate::labels::Head;
use crate::settings::{Config, TrainingMethod};
use crate::train::data::Instance;
use crate::train::fit::seen_pairs::tied_to_seen_pairs;
use crate::train::margins::costs;
use crate::train::warm_start::FrozenStates;

/// The name of the weights that make the CRF's transitions and coupling matrices.
pub(super) const CRF_WEIGHTS: &str = "crf";
/// What the loss of a language model of characters is multiplied by. It has ten terms or so for each token, where the
/// tagger's has one.
const CHAR_LM_WEIGHT: f64 = 0.1;

/// A network and its CRF, as a function of their weights.
///
/// Where a method takes `ignored`, that says for each of the network's heads whether its labels count as unknown. It is
/// empty if none do.
pub(super) struct Objective<'a> {
    inputs: &'a NetworkInputs,
    heads: &'a [Head],
    /// The index in the model of the first of `heads`.
    first_head: usize,
    pub(super) spec: NetworkSpec,
    /// Whether the CRF's loss is the softmax-margin loss, or else the plain likelihood.
    has_margins: bool,
    dropout: Dropout,
    emission_map: EmissionMap,
    /// From [`CRF_WEIGHTS`] to the cells of `neutral_crf`.
    crf_map: SparseMap,
    /// The CRF before training, which says which transitions are forbidden.
    neutral_crf: Crf,
    /// What its cells that are not forbidden start from.
    initial_scores: Vec<f32>,
    has_frozen_states: bool,
    multitask: Multitask,
}

/// All the transitions of `crf`, and then all its coupling matrices.
fn cells(crf: &Crf) -> impl Iterator<Item = &f64> {
    crf.transitions()
        .iter()
        .flat_map(|transitions| transitions.scores())
        .chain(crf.coupling_matrices().flatten())
}

/// `crf` with 0 in all cells that are not forbidden.
fn without_scores(mut crf: Crf) -> Crf {
    for (pair, size) in Vec::from_iter(crf.coupling_matrices().map(<[f64]>::len)).into_iter().enumerate() {
        crf.set_coupling_matrix(pair, vec![0.0; size]);
    }
    let zeroed = |&score: &f64| if score.is_finite() { 0.0 } else { score };
    crf.map_transitions(|_, layer| layer.with_scores(layer.scores().iter().map(zeroed).collect()))
}

/// For each of the [`cells`] of a CRF, its matrix and the two states that it is scored as. `None` is a sentence's edge.
fn cell_keys(heads: &[Head], neutral: &Crf) -> Vec<(usize, [Option<usize>; 2])> {
    let mut keys = Vec::new();
    for (layer, head) in heads.iter().enumerate() {
        let scored =
            |(from, to)| (layer, [from, to].map(|state: Option<usize>| Some(head.scored_as(state?))));
        keys.extend(Transitions::layout(head.states()).map(scored));
    }
    for (pair, (j, k)) in layer_pairs(heads.len()).take(neutral.coupling_matrices().count()).enumerate() {
        for (a, b) in (0..heads[j].states()).flat_map(|a| (0..heads[k].states()).map(move |b| (a, b))) {
            keys.push((heads.len() + pair, [Some(heads[j].scored_as(a)), Some(heads[k].scored_as(b))]));
        }
    }
    keys
}

/// The map from the trained weights to the [`cells`] of a CRF. Each cell that is not forbidden has a weight, in order,
/// though cells that are one in BIO all read that of the first. If `shares_weights`, there follows one more for each class of transitions of a span head, which all its cells have in
/// common. A tag head has none: all its transitions are of one class, so that weight would change nothing.
fn crf_map(heads: &[Head], neutral: &Crf, shares_weights: bool) -> SparseMap {
    let (mut class_of_cell, mut tied_cells) = (Vec::new(), Vec::new());
    for (layer, (head, transitions)) in heads.iter().zip(neutral.transitions()).enumerate() {
        let shares = shares_weights && head.is_span();
        tied_cells.extend(transitions.shared_indices().map(|index| class_of_cell.len() + index));
        class_of_cell
            .extend(head.transition_groups(transitions).map(|class| shares.then_some((layer, class))));
    }
    let allowed = cells(neutral).enumerate().filter(|(_, score)| score.is_finite());
    let allowed = Vec::from_iter(allowed.map(|(cell, _)| cell));
    let mut classes = IndexSet::new();
    let mut terms = Vec::new();
    let keys = heads.iter().any(|head| head.is_bio).then(|| cell_keys(heads, neutral));
    let mut first_weights = IndexMap::new();
    for (weight, &cell) in allowed.iter().enumerate() {
        let weight = keys.as_ref().map_or(weight, |keys| *first_weights.entry(keys[cell]).or_insert(weight));
        terms.push(([weight, cell], 1.0));
        if let Some(&Some(class)) = class_of_cell.get(cell) {
            terms.push(([allowed.len() + classes.insert_full(class).0, cell], 1.0));
        }
    }
    // As in sparse training, a tied score moves only with its class.
    let tied_weights = tied_cells.iter().filter_map(|cell| allowed.binary_search(cell).ok()).collect();
    SparseMap::new([allowed.len() + classes.len(), cells(neutral).count()], terms)
        .with_frozen_inputs(tied_weights)
}

impl<'a> Objective<'a> {
    /// For this `range` of a model's heads. It will start from `crf` and any `parent` network, and `instances` are all
    /// that it will learn from.
    pub(super) fn new(
        config: &Config,
        inputs: &'a NetworkInputs,
        model_heads: &'a [Head],
        range: Range<usize>,
        crf: Crf,
        parent: Option<&NetworkSpec>,
        instances: impl Iterator<Item = Instance<'a>>,
    ) -> Self {
        let first_head = range.start;
        let instances = Vec::from_iter(instances);
        let crf = match shares_weights(config) {
            true => tied_to_seen_pairs(crf, &Vec::from_iter(range.clone()), &instances),
            false => crf,
        };
        let heads = &model_heads[range];
        let bindings = ClassifierBinding::all(heads);
        let spec = network_spec(config, inputs, heads, &bindings, parent);
        let initial_scores =
            cells(&crf).filter(|score| score.is_finite()).map(|&score| score as f32).collect();
        let neutral_crf =
            without_scores(crf).with_twin_states(heads.iter().map(|head| head.is_bio).collect());
        Self {
            inputs,
            heads,
            first_head,
            has_margins: config.training == TrainingMethod::Margin,
            dropout: Dropout {
                values: config.dropout as f32,
                words: config.word_dropout as f32,
                is_locked: config.follows_rei_and_sogaard(),
            },
            emission_map: EmissionMap::new(heads, readout(config, spec.gains())),
            spec,
            crf_map: crf_map(heads, &neutral_crf, shares_weights(config)),
            neutral_crf,
            initial_scores,
            has_frozen_states: false,
            multitask: Multitask::new(config.loss, bindings, instances.into_iter()),
        }
    }

    /// The same, without a gradient for the emissions and transitions of the `frozen` states of its heads.
    pub(super) fn with_frozen(self, frozen: FrozenStates) -> Self {
        if !frozen.any() {
            return self;
        }
        Self {
            emission_map: self.emission_map.with_frozen_states(&frozen.states().concat()),
            crf_map: self.crf_map.with_frozen_outputs(&frozen.crf_masks(&self.neutral_crf).concat()),
            has_frozen_states: true,
            ..self
        }
    }

    /// The names of the matrices that may not be trained at all. If any state is frozen, these are all that lie below the
    /// output layer, since its emissions depend on them.
    pub(super) fn frozen_matrices(&self) -> Vec<String> {
        let names = self.spec.param_specs().into_iter().map(|matrix| matrix.name);
        names.filter(|name| self.has_frozen_states && !self.spec.has_column_per_output(name)).collect()
    }

    /// The network's weights, the CRF's, and those that only the other losses need.
    fn param_specs(&self) -> Vec<ParamSpec> {
        let mut specs = self.spec.param_specs();
        specs.push(ParamSpec {
            name: CRF_WEIGHTS.into(),
            shape: [1, self.crf_map.inputs()],
            init: Init::Zero,
        });
        specs.extend(self.multitask.param_specs(&self.spec));
        specs
    }

    /// The weights that a training starts from, but for those that it takes from another network.
    pub(super) fn initial_parameters(&self, seed: u64) -> Result<Parameters> {
        let specs = self.param_specs();
        let parameters = Parameters::new(&specs, seed)?;
        self.multitask.init_biases(&specs, &parameters)?;
        // The weights that a class of transitions shares stay at zero.
        parameters.edit(CRF_WEIGHTS, |weights, _| {
            weights.iter_mut().zip(&self.initial_scores).for_each(|(weight, &score)| *weight = score)
        })?;
        if let NetworkSpec::Transformer(spec) = &self.spec {
            spec.init_pretrained(&parameters)?;
        }
        Ok(parameters)
    }

    /// The targets of `instance` for each of the network's heads.
    fn targets<'e>(&self, instance: &Instance<'e>) -> &'e [Allowed] {
        &instance.targets[self.first_head..][..self.heads.len()]
    }

    /// Whether `instance` has any label for the network to learn.
    pub(super) fn has_labels(&self, instance: &Instance, ignored: &[bool]) -> bool {
        let mut by_head = self.targets(instance).iter().enumerate();
        by_head.any(|(head, allowed)| !allowed.is_unconstrained() && ignored.get(head) != Some(&true))
    }

    fn forward(&self, ctx: &mut ForwardCtx, instances: &[Instance]) -> Result<NetworkOutput> {
        let batch: Vec<&EncodedSentence> =
            instances.iter().map(|instance| &instance.example.prepared.network_input).collect();
        self.spec.forward(ctx, &batch, self.inputs.fixed(&batch, None)?, self.dropout)
    }

    /// How its classifiers do on `instances`, if it has any.
    pub(super) fn class_counts(
        &self,
        ctx: &mut ForwardCtx,
        instances: &[Instance],
        ignored: &[bool],
    ) -> Result<Counts> {
        if self.multitask.bindings.is_empty() {
            return Ok(Counts::default());
        }
        let targets = Vec::from_iter(instances.iter().map(|instance| self.targets(instance)));
        self.multitask.class_counts(&self.forward(ctx, instances)?, &targets, ignored)
    }

    /// The summed loss of `instances`, or `None` if a score of the CRF is not finite.
    pub(super) fn loss(
        &self,
        ctx: &mut ForwardCtx,
        instances: &[Instance],
        ignored: &[bool],
    ) -> Result<Option<Tensor>> {
        let output = self.forward(ctx, instances)?;
        let targets = Vec::from_iter(instances.iter().map(|instance| self.targets(instance)));
        let mut other_losses = self.multitask.losses(ctx, &output, instances, &targets)?;
        if let Some(loss) = &output.character_model_loss {
            other_losses.push((loss * CHAR_LM_WEIGHT)?);
        }
        let Some(of_crf) = self.loss_of_crf(ctx, &output, instances, ignored)? else { return Ok(None) };
        Ok(Some(other_losses.into_iter().try_fold(of_crf, |sum, loss| sum + loss)?))
    }

    fn loss_of_crf(
        &self,
        ctx: &mut ForwardCtx,
        output: &NetworkOutput,
        instances: &[Instance],
        ignored: &[bool],
    ) -> Result<Option<Tensor>> {
        // A classifier's heads are trained by the classifier's losses alone.
        let is_ignored = |head| {
            ignored.get(head) == Some(&true)
                || self.multitask.bindings.iter().any(|binding| binding.binds(head))
        };
        let unknown = Allowed::default();
        let margins = Vec::from_iter(instances.iter().map(|instance| self.margins(instance)));
        let mut batch = Vec::new();
        for (instance, margins) in instances.iter().zip(&margins) {
            let target = |(head, allowed)| Target {
                allowed: if is_ignored(head) { &unknown } else { allowed },
                cost: margins.get(head).map_or(&[], Vec::as_slice),
            };
            batch.push((instance.tokens(), self.targets(instance).iter().enumerate().map(target).collect()));
        }
        let cells = self.crf_map.apply(&ctx.weights(CRF_WEIGHTS)?)?;
        let lengths = Vec::from_iter(instances.iter().map(Instance::tokens));
        let emissions = self.emission_map.apply(&output.emissions, &lengths)?;
        match crf_loss(&emissions, &cells, &self.neutral_crf, &batch) {
            Ok(loss) => Ok(Some(loss)),
            Err(CrfFailure::NotFinite) => Ok(None),
            Err(CrfFailure::NoPath(index)) => Err(instances[index].example.ill_formed()),
            Err(CrfFailure::Tensor(error)) => Err(error.into()),
        }
    }

    /// The [`costs`] of each head; empty if training has no margins.
    fn margins(&self, instance: &Instance) -> Vec<Vec<f64>> {
        if !self.has_margins {
            return Vec::new();
        }
        let by_head = self.heads.iter().zip(self.targets(instance));
        by_head.map(|(head, allowed)| costs(head, allowed, instance.tokens())).collect()
    }

    /// The network and the CRF that `trained` makes, without the weights that only training needs.
    pub(super) fn finish(self, trained: &Parameters, epochs: EpochCounts) -> Result<(Network, Crf)> {
        let ctx = ForwardCtx::inference(trained);
        let cells = self.crf_map.apply(&ctx.weights(CRF_WEIGHTS)?)?;
        let crf =
            with_crf_weights(&self.neutral_crf, &values(&cells)?).map_transitions(|_, layer| layer.untied());
        let copy = |matrix: &ParamSpec| Ok(values(&ctx.weights(&matrix.name)?)?.to_vec());
        let network = Network {
            parameters: Parameters::from_values(&self.spec.param_specs(), copy)?,
            spec: self.spec,
            emission_map: self.emission_map,
            bindings: self.multitask.bindings,
            epochs,
        };
        Ok((network, crf))
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use tagloom_corpus::{Corpus, Notes, ReadOptions, Source};

    use tagloom_crf::Coupling;

    use super::*;
    use crate::Settings;
    use crate::encoders::neural::BiLstmInputs;
    use crate::encoders::sparse::{Features, Featuriser};
    use crate::labels::{HeadKind, neutral_crf};
    use crate::train::data::Example;

    /// For each matrix, how many of its weights get a gradient of zero from `instances`.
    fn zero_gradients(objective: &Objective, instances: &[Instance]) -> Vec<(ParamSpec, usize)> {
        let parameters = objective.initial_parameters(1).unwrap();
        // Embeddings start at zero, where the weights that read them have no gradient yet.
        let shifted = Vec::from_iter(parameters.snapshot().unwrap().iter().map(|weight| weight + 0.01));
        parameters.restore(&shifted).unwrap();
        let mut ctx = ForwardCtx::training(&parameters, 1);
        let loss = objective.loss(&mut ctx, instances, &[]).unwrap().unwrap();
        let mut grads = ctx.gradients(&loss).unwrap().to_dense(&parameters).unwrap().into_iter();
        let with_zeros = |matrix: ParamSpec| {
            let zeros = grads.by_ref().take(matrix.size()).filter(|&grad| grad == 0.0).count();
            (matrix, zeros)
        };
        objective.param_specs().into_iter().map(with_zeros).collect()
    }

    #[test]
    fn a_bio_head_has_one_weight_for_each_transition_and_each_coupling_of_its_tags() {
        let heads = [
            Head::for_test("pos", HeadKind::Tag, &["N"]),
            Head { is_bio: true, ..Head::for_test("ner", HeadKind::Span, &["X"]) },
        ];
        let neutral = neutral_crf(Coupling::Weighted, &Vec::from_iter(&heads));
        let map = crf_map(&heads, &neutral, false);
        let weights =
            tagloom_nn::matrix((1..=map.inputs()).map(|weight| weight as f32).collect(), [1, map.inputs()]);
        let cells = map.apply(&weights.unwrap()).unwrap();
        let used = IndexSet::<u32>::from_iter(
            values(&cells).unwrap().iter().filter(|&&cell| cell > 0.0).map(|&cell| cell as u32),
        );
        // Of the 15 transitions of `O`, `B` and `I`, those to `I` from `O` and from the start are ill-formed.
        assert_eq!(used.len(), 3 + 13 + 3);
    }

    #[test]
    fn every_trainable_weight_gets_a_gradient_under_every_coupling() {
        let text =
            "token\tpos\tner\nOda\tN\tB-X\nBee\tN\tI-X\nOdo\tV\tI-X\nsees\tV\tO\nBee\tN\tB-Y\n\nsees\tV\tO\n";
        let source = Source::Memory { name: "a.tsv".into(), bytes: text.into() };
        let notes = Notes::default();
        let corpus = Corpus::read(vec![source], &ReadOptions::default(), &notes).unwrap();
        let heads = [("pos", HeadKind::Tag, ["N", "V"]), ("ner", HeadKind::Span, ["X", "Y"])]
            .map(|(layer, kind, labels)| Head::new(&layer.into(), kind, labels.map(Into::into).into()));
        let featuriser = Featuriser { inputs: vec!["pos".into()], ..Featuriser::default() };
        let inputs =
            BiLstmInputs::learn(&Vec::from_iter(&corpus.records), &featuriser, None, None, false).unwrap();
        let inputs = NetworkInputs::BiLstm(Box::new(inputs));
        let examples = Vec::from_iter(corpus.records.iter().map(|record| {
            let mut example =
                Example::labelled(Cow::Borrowed(record), Features::default(), &heads, &corpus.schema, &notes);
            example.prepared.network_input = inputs.read(record, &featuriser).unwrap();
            example
        }));
        let instances = Vec::from_iter(examples.iter().map(Instance::gold));
        let settings = Settings::new()
            .encoder("bilstm")
            .characters("both")
            .depth(2)
            .hidden(3)
            .dropout(0.0)
            .word_dropout(0.0);
        let couplings = [
            Coupling::Independent,
            Coupling::Factorial,
            Coupling::Weighted,
            Coupling::Cascaded,
            Coupling::Joint,
        ];
        for training in ["tuned", "paper"] {
            let config = settings.clone().training(training).resolve().unwrap();
            for coupling in couplings {
                let objective = Objective::new(
                    &config,
                    &inputs,
                    &heads,
                    0..2,
                    neutral_crf(coupling, &heads.each_ref()),
                    None,
                    [].into_iter(),
                );
                for (ParamSpec { name, shape, .. }, zeros) in zero_gradients(&objective, &instances) {
                    // The LSTM over a word's characters never reads the embedding of the gap between words.
                    let unused = if name == "characters" { shape[1] } else { 0 };
                    assert_eq!(zeros, unused, "{name}, {training}, {coupling:?}");
                }
            }
        }
    }
}
