//! Predicts examples with a stage that has been fitted.

use tagloom_crf::Allowed;

use crate::Result;
use crate::decode::Marginals;
use crate::labels::Head;
use crate::model::Stage;
use crate::train::data::Example;

/// For each of `examples`, the marginals of each head of `stage`, without a look at their labels.
pub(crate) fn predict(stage: &Stage, heads: &[Head], examples: &[&Example]) -> Result<Vec<Vec<Marginals>>> {
    let unknown = vec![Allowed::default(); heads.len()];
    let sentences = Vec::from_iter(examples.iter().map(|example| &example.prepared));
    stage.encoder.encode_prepared(&sentences, |index, encoded| {
        let possible = examples[index].possible_states(heads);
        let posterior =
            stage.posterior(encoded, heads, &possible).map_err(|_| examples[index].ill_formed())?;
        Ok(stage.marginals(&posterior, heads, &unknown))
    })
}
