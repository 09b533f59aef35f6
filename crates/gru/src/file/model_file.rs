//! The model file: PyTorch's state dictionary in safetensors, described by its metadata.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::container;
use crate::error::ensure;
use crate::math::Buffer;
use crate::network::Network;
use crate::{Model, Result, Scaling, Shape};

/// The metadata entry that holds the [`Header`].
pub(crate) const KEY: &str = "whichcca";

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    shape: Shape,
    classes: Vec<String>,
    features: Vec<String>,
    scaling: Scaling,
    #[serde(default)]
    extra: serde_json::Value,
}

/// A model file's metadata, which is much quicker to read than the weights.
#[derive(Clone, Debug, Deserialize)]
pub struct Description {
    /// See [`Model::classes`].
    pub classes: Vec<String>,
    /// See [`Model::features`].
    pub features: Vec<String>,
    /// See [`Model::extra`].
    #[serde(default)]
    pub extra: serde_json::Value,
}

impl Description {
    /// Reads the metadata from a model file's contents. Only [`Model::from_bytes`] checks it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(container::decode(KEY, bytes)?.0)
    }
}

impl Model {
    pub(crate) fn header(&self) -> Header {
        Header {
            shape: self.shape(),
            classes: self.classes().to_vec(),
            features: self.features().to_vec(),
            scaling: self.scaling().clone(),
            extra: self.extra.clone(),
        }
    }

    /// The model file's contents. The same model always gives the same bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        container::encode(KEY, &self.header(), self.tensors())
    }

    /// Checks and loads a model file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, file) = container::decode::<Header>(KEY, bytes)?;
        header.shape.check()?;
        // Checked before allocating, so that a tiny file cannot claim a gigabyte.
        let parameters = header.shape.parameters();
        ensure!(
            4 * parameters <= bytes.len() as u64,
            Corrupt,
            "it is too short for {parameters} weights"
        );
        let mut network = Network::zeros(header.shape);
        let mut weights: Buffer = std::mem::take(&mut network.weights);
        container::load_tensors(&file, "", &network, &mut weights)?;
        network.weights = weights;
        let mut model = Self::named(network, header.classes, header.features)?;
        model.extra = header.extra;
        model.with_scaling(header.scaling)
    }

    /// Writes the model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        container::write(path.as_ref(), self.to_bytes())
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let model = container::read(path.as_ref(), Shape::MAX_PARAMETERS)
            .and_then(|bytes| Self::from_bytes(&bytes));
        model.map_err(|error| error.in_file("read", path.as_ref()))
    }
}
