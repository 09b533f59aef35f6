//! The flags that choose a model and its weights.

use std::path::PathBuf;

use whichcca_identify::{Classifier, Prior};

use crate::outcome::Usage;

#[derive(clap::Args, Debug)]
pub struct ModelArgs {
    /// Use this model in place of the built-in one
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Consider only these algorithms, weighed equally; `all` weighs them all equally [default:
    /// all, weighed by how common they are on the Internet]
    #[arg(long, value_name = "NAMES")]
    pub among: Option<Prior>,
}

impl ModelArgs {
    pub fn classifier(&self) -> anyhow::Result<Classifier> {
        let classifier = match &self.model {
            Some(path) => Classifier::load(path)?,
            None => Classifier::built_in(),
        };
        let prior = self.among.clone().unwrap_or_default();
        Ok(classifier
            .among(prior)
            .map_err(|cause| Usage(format!("--among: {cause}")))?)
    }
}
