//! The flags of the commands that score.

use tagloom_corpus::{Criteria, clean};

use crate::reading::pair;

#[derive(clap::Args)]
pub struct ScoreArgs {
    /// The gold token layer that a sentence layer's evidence should find, perhaps with only some labels, as in
    /// label=cue:spec [default: the tied layer, or the only one]
    #[arg(long, value_name = "SENTENCE_LAYER=TOKEN_LAYER", value_parser = pair)]
    evidence: Vec<(String, String)>,

    /// The class that a sentence layer's precision, recall and F1 leave out [default: the model's neutral one]
    #[arg(long, value_name = "SENTENCE_LAYER=CLASS", value_parser = pair)]
    neutral: Vec<(String, String)>,
}

impl ScoreArgs {
    pub fn criteria(&self, strict: bool) -> Criteria {
        let [evidence, neutral] = [&self.evidence, &self.neutral]
            .map(|pairs| pairs.iter().map(|(layer, value)| (clean(layer), clean(value))).collect());
        Criteria { strict, neutral, evidence }
    }
}
