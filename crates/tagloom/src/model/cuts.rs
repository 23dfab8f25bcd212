//! Where each of a model's layers is cut, to meet what is asked of its answers.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;
use tagloom_corpus::{Notes, Place, list, quote};

use super::{HeldOutMethod, Model};
use crate::decode::{Calibration, Demand, Point, SPAN_FLOOR, TagOptions};
use crate::{Error, Result};

/// The cut that a precision or a recall leads to in one layer, and what to expect there.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// The name of the layer.
    pub layer: String,
    /// Answers with less confidence are left out.
    pub confidence: f64,
    /// The precision of the held-out answers at this cut.
    pub precision: f64,
    /// Their recall.
    pub recall: f64,
    /// How many held-out labels that was measured on.
    pub support: usize,
    /// False if no cut gives what was asked for. This one then comes nearest.
    pub reached: bool,
}

impl fmt::Display for Cut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layer, confidence, precision, recall, support, .. } = self;
        write!(
            out,
            "{} is cut at a confidence of {confidence:.3}, where {support} held-out labels had a precision of {precision:.3} \
             and a recall of {recall:.3}",
            quote(layer)
        )
    }
}

impl Demand {
    fn name_and_value(self) -> (&'static str, f64) {
        match self {
            Self::Confidence(value) => ("confidence", value),
            Self::Precision(value) => ("precision", value),
            Self::Recall(value) => ("recall", value),
        }
    }
}

impl Model {
    /// The layers that can do without an answer.
    fn layers_to_cut(&self) -> impl Iterator<Item = &str> {
        self.layers()
            .filter(|&layer| self.heads.iter().any(|head| head.can_be_cut() && head.shown_layer() == layer))
    }

    /// The cuts for the precision or the recall of `options`, and warnings of all that falls short of them.
    pub fn cuts(&self, options: TagOptions, notes: &Notes) -> Result<Vec<Cut>> {
        let Some(demand) = options.demand else { return Ok(Vec::new()) };
        let (name, target) = demand.name_and_value();
        if !(0.0..=1.0).contains(&target) {
            return Err(Error::new(
                format!("the {name} is {target}"),
                "give a fraction from 0 to 1, such as 0.9",
            ));
        }
        if self.layers_to_cut().next().is_none() {
            let cause = format!(
                "no answer can be left out, since every token needs a tag of {}",
                list(self.layers())
            );
            return Err(Error::new(cause, "ask for no cut, and look at the confidence of each tag instead"));
        }
        if matches!(demand, Demand::Confidence(_)) {
            return Ok(Vec::new());
        }
        if options.decoding.is_some_and(|decoding| self.heads.iter().any(|head| head.decoding != decoding)) {
            let cause = format!("the model's {name} was measured with another way to decode");
            return Err(Error::new(cause, "leave --decode out, or train with it"));
        }
        let cuts = Vec::from_iter(self.layers_to_cut().filter_map(|layer| self.cut(layer, demand)));
        if cuts.is_empty() {
            let cause = format!("this model cannot choose a cut for a {name}: {}", self.why_no_curve());
            return Err(Error::new(
                cause,
                "train it again with --dev, or choose a cut yourself with --min-confidence",
            ));
        }
        let warn = |message: String| notes.add(&Place::default(), &message);
        for layer in self.layers_to_cut().filter(|layer| cuts.iter().all(|cut| cut.layer != *layer)) {
            let layer = quote(layer);
            warn(format!(
                "a cut cannot be chosen for {layer}, which is tagged as usual: {}",
                self.why_no_curve()
            ));
        }
        for cut in cuts.iter().filter(|cut| !cut.reached) {
            warn(format!(
                "a {name} of {target} cannot be reached with any certainty; to come nearest, {cut}"
            ));
        }
        if self.report.held_out.as_ref().is_some_and(|held_out| held_out.method == HeldOutMethod::Teacher) {
            warn(format!(
                "the {name} is that of agreeing with the model's teacher; for a true one, distil with --dev"
            ));
        }
        Ok(cuts)
    }

    fn cut(&self, layer: &str, demand: Demand) -> Option<Cut> {
        let curve = self.report.curves.get(layer)?;
        let (Point(confidence, kept, right), reached) = curve.choose(demand)?;
        Some(Cut {
            layer: layer.into(),
            confidence: confidence.into(),
            precision: right as f64 / kept as f64,
            recall: right as f64 / curve.gold as f64,
            support: curve.gold,
            reached,
        })
    }

    fn why_no_curve(&self) -> &'static str {
        match &self.report {
            _ if self.format_version == 5 => {
                "a model of format 5 does not record how its held-out answers fared"
            }
            report if report.init.is_some() => {
                "too few labels were held out when it went on from another model"
            }
            report if report.held_out.is_none() => "no sentences were held out in its training",
            _ => "too few labels were held out in its training",
        }
    }

    /// The calibration of each head, with the cuts that `options` ask for.
    pub(super) fn calibrations_for(&self, options: TagOptions) -> Result<Cow<'_, [Calibration]>> {
        let Some(demand) = options.demand else { return Ok(self.calibrations.as_slice().into()) };
        let cuts = self.cuts(options, &Notes::default())?;
        let mut calibrations = self.calibrations.clone();
        for (head, calibration) in
            self.heads.iter().zip(&mut calibrations).filter(|(head, _)| head.can_be_cut())
        {
            if let Demand::Confidence(confidence) = demand {
                calibration.cut = confidence as f32;
            } else if let Some(cut) = cuts.iter().find(|cut| cut.layer == head.shown_layer()) {
                // The cut may lie below the threshold, which serves F1.
                *calibration =
                    Calibration { cut: cut.confidence as f32, threshold: SPAN_FLOOR, ..*calibration };
            }
        }
        Ok(calibrations.into())
    }
}
