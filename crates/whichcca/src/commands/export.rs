//! `whichcca export`: a model for other runtimes.

use std::path::{Path, PathBuf};

use whichcca_identify::Classifier;

use crate::outcome::{Outcome, Usage};

#[derive(clap::Args)]
pub struct Export {
    /// A model from `train`, or `builtin`
    #[arg(default_value = "builtin")]
    model: PathBuf,
    /// FILE.onnx for an ONNX graph, or FILE.safetensors for the weights under PyTorch's names
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// The model in a file, or the built-in one for `builtin`.
pub fn named_model(path: &Path) -> anyhow::Result<Classifier> {
    if path == Path::new("builtin") {
        return Ok(Classifier::built_in());
    }
    Ok(Classifier::load(path)?)
}

impl Export {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let ending = self
            .output
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match ending.to_str() {
            Some("onnx") => named_model(&self.model)?.model().save_onnx(&self.output)?,
            Some("safetensors") => named_model(&self.model)?.model().save(&self.output)?,
            _ => return Err(Usage("-o: the name must end in .onnx or .safetensors".into()).into()),
        }
        Ok(Outcome::Complete)
    }
}
