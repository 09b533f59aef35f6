//! Saving a run after an epoch, and resuming it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use whichcca_table::AtomicFile;

use super::data::draw;
use crate::error::ensure;
use crate::file::container;
use crate::math::Buffer;
use crate::seed::derive_seed;
use crate::{Dataset, Epoch, Error, FitOptions, Keep, Result, Shape, Tensor, Trainer};

const KEY: &str = "whichcca-checkpoint";
/// The prefixes of the tensors' names: the weights, Adam's two moments, the best weights.
const PARTS: [&str; 4] = ["model.", "exp_avg.", "exp_avg_sq.", "best."];

/// All that changes during a run.
pub(super) struct Run {
    pub trainer: Trainer,
    pub history: Vec<Epoch>,
    pub best: Option<Buffer>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    identity: Value,
    steps: u64,
    history: Vec<Epoch>,
}

pub(super) struct Checkpoint<'a> {
    path: &'a Path,
    /// What must be the same for a file to belong to this run.
    identity: Value,
}

fn digest<'a>(seed: u64, values: impl IntoIterator<Item = &'a f32>) -> u64 {
    values.into_iter().fold(seed, |digest, value| {
        derive_seed(digest, value.to_bits().into())
    })
}

impl<'a> Checkpoint<'a> {
    /// The options' checkpoint, if any. If its file exists, `run` continues from it.
    pub fn open(
        run: &mut Run,
        data: [&dyn Dataset; 2],
        options: &'a FitOptions,
    ) -> Result<Option<Self>> {
        let Some(path) = &options.checkpoint else {
            return Ok(None);
        };
        // Found out now, not after the first epoch.
        AtomicFile::create(path).map_err(|cause| Error::from(cause).in_file("write", path))?;
        let model = run.trainer.model();
        let mut samples = 0;
        for data in data {
            let indices: Vec<usize> = (0..data.len()).step_by(data.len() / 32 + 1).collect();
            for example in draw(model, data, &indices, 0, options.seed)? {
                samples = digest(
                    derive_seed(
                        samples,
                        example.class.map_or(u64::MAX, |class| class as u64),
                    ),
                    &example.inputs,
                );
            }
        }
        let weights = model
            .tensors()
            .iter()
            .fold(0, |sum, tensor| digest(sum, &tensor.values));
        let identity = json!({
            "options": options,
            "data": [data[0].len(), data[1].len(), samples],
            "starting model": [model.shape(), model.classes(), model.features(), model.scaling(), weights],
        });
        let checkpoint = Self { path, identity };
        if path.exists() {
            checkpoint
                .resume(run, options)
                .map_err(|error| error.in_file("resume from", path))?;
        }
        Ok(Some(checkpoint))
    }

    fn resume(&self, run: &mut Run, options: &FitOptions) -> Result<()> {
        let bytes = container::read(self.path, PARTS.len() as u64 * Shape::MAX_PARAMETERS)?;
        let (header, file) = container::decode::<Header>(KEY, &bytes)?;
        for part in ["options", "data", "starting model"] {
            ensure!(
                header.identity[part] == self.identity[part],
                Invalid,
                "it belongs to a run with different {part}; delete it to start again"
            );
        }
        let in_order = header
            .history
            .iter()
            .zip(1..)
            .all(|(epoch, number)| epoch.number == number);
        ensure!(
            in_order && header.steps < 1 << 53,
            Corrupt,
            "its history is damaged"
        );
        let Trainer { model, adam, .. } = &mut run.trainer;
        let mut weights = model.network.weights.clone();
        run.best = (options.keep == Keep::Best).then(|| weights.clone());
        let buffers = [&mut weights, &mut adam.mean, &mut adam.square]
            .into_iter()
            .chain(&mut run.best);
        for (prefix, buffer) in PARTS.into_iter().zip(buffers) {
            container::load_tensors(&file, prefix, &model.network, buffer)?;
        }
        (model.network.weights, adam.steps, run.history) = (weights, header.steps, header.history);
        Ok(())
    }

    pub fn save(&self, run: &Run) -> Result<()> {
        let Trainer { model, adam, .. } = &run.trainer;
        let buffers = [&model.network.weights, &adam.mean, &adam.square]
            .into_iter()
            .chain(&run.best);
        let mut tensors = Vec::new();
        for (prefix, buffer) in PARTS.into_iter().zip(buffers) {
            let prefixed = |tensor: Tensor| Tensor {
                name: format!("{prefix}{}", tensor.name),
                ..tensor
            };
            tensors.extend(model.network.tensors(buffer).into_iter().map(prefixed));
        }
        let header = Header {
            identity: self.identity.clone(),
            steps: adam.steps,
            history: run.history.clone(),
        };
        container::write(self.path, container::encode(KEY, &header, tensors))
    }
}
