//! Safetensors files with a versioned JSON header: what models and checkpoints share.

use std::io::Read;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use whichcca_table::AtomicFile;

use crate::error::ensure;
use crate::network::Network;
use crate::{Error, Result, Tensor};

/// The version of the model files and checkpoints that this crate reads and writes.
pub const FORMAT_VERSION: u64 = 1;

const MAX_HEADER_BYTES: u64 = 16 << 20;
/// Far above any trained weight, and low enough that no sum overflows.
const MAX_WEIGHT: f32 = 1e9;

fn corrupt(cause: impl ToString) -> Error {
    Error::Corrupt(cause.to_string())
}

fn check_values(name: &str, values: impl Iterator<Item = f32>) -> Result<()> {
    let usable = values.fold(true, |all, value| all & (value.abs() <= MAX_WEIGHT));
    ensure!(
        usable,
        Corrupt,
        "{name} holds a value that is not a number within ±{MAX_WEIGHT:e}"
    );
    Ok(())
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    format_version: u64,
    #[serde(flatten)]
    header: &'a T,
}

/// The header as JSON text, with the format's version.
pub fn header_text(header: &impl Serialize) -> Result<String> {
    serde_json::to_string(&Versioned {
        format_version: FORMAT_VERSION,
        header,
    })
    .map_err(corrupt)
}

/// Encodes a file. The metadata has a single key, as several would be written in random order.
pub fn encode(key: &str, header: &impl Serialize, tensors: Vec<Tensor>) -> Result<Vec<u8>> {
    for tensor in &tensors {
        check_values(&tensor.name, tensor.values.iter().copied())?;
    }
    let to_bytes = |tensor: Tensor| {
        let bytes: Vec<u8> = tensor
            .values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        (tensor.name, tensor.shape, bytes)
    };
    let tensors: Vec<_> = tensors.into_iter().map(to_bytes).collect();
    let mut views = Vec::new();
    for (name, shape, bytes) in &tensors {
        views.push((
            name,
            TensorView::new(Dtype::F32, shape.clone(), bytes).map_err(corrupt)?,
        ));
    }
    let metadata = [(key.to_owned(), header_text(header)?)].into();
    let bytes = safetensors::serialize(views, Some(metadata)).map_err(corrupt)?;
    // What could not be read back, such as too large a header, is refused now.
    decode::<serde_json::Value>(key, &bytes)?;
    Ok(bytes)
}

/// Decodes the header under `key`, and the table of tensors.
pub fn decode<'a, T: DeserializeOwned>(key: &str, bytes: &'a [u8]) -> Result<(T, SafeTensors<'a>)> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u64,
    }

    let header_bytes = bytes.first_chunk().map(|size| u64::from_le_bytes(*size));
    ensure!(
        header_bytes.is_some_and(|size| size <= MAX_HEADER_BYTES),
        Corrupt,
        "it does not start with a safetensors header of at most 16 MiB"
    );
    let (_, table) = SafeTensors::read_metadata(bytes).map_err(corrupt)?;
    let text = table
        .metadata()
        .as_ref()
        .and_then(|metadata| metadata.get(key));
    let text = text.ok_or_else(|| corrupt(format!("its metadata has no {key:?} entry")))?;
    match serde_json::from_str::<Version>(text)
        .map_err(corrupt)?
        .format_version
    {
        FORMAT_VERSION => {}
        0 => return Err(corrupt("there is no format version 0")),
        newer => return Err(Error::NewerFormat(newer)),
    }
    let header = serde_json::from_str(text).map_err(corrupt)?;
    Ok((header, SafeTensors::deserialize(bytes).map_err(corrupt)?))
}

/// Fills a buffer laid out like `network`'s weights from the tensors whose names have `prefix`.
pub fn load_tensors(
    file: &SafeTensors,
    prefix: &str,
    network: &Network,
    buffer: &mut [f32],
) -> Result<()> {
    let slots = network.slots();
    for slot in &slots {
        let name = format!("{prefix}{}", slot.name);
        let tensor = file.tensor(&name).map_err(corrupt)?;
        let (dtype, shape, wanted) = (tensor.dtype(), tensor.shape(), &slot.shape);
        ensure!(
            dtype == Dtype::F32 && shape == wanted,
            Corrupt,
            "{name} is {dtype} {shape:?}, not F32 {wanted:?}"
        );
        let (values, _) = tensor.data().as_chunks();
        check_values(&name, values.iter().map(|&value| f32::from_le_bytes(value)))?;
        slot.write(buffer, |at| f32::from_le_bytes(values[at]));
    }
    let count = file
        .names()
        .iter()
        .filter(|name| name.starts_with(prefix))
        .count();
    ensure!(
        count == slots.len(),
        Corrupt,
        "it has {count} tensors where its shape needs {}",
        slots.len()
    );
    Ok(())
}

/// Reads a file that holds at most `parameters` floats.
pub fn read(path: &Path, parameters: u64) -> Result<Vec<u8>> {
    let limit = 8 + MAX_HEADER_BYTES + 4 * parameters;
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(size <= limit, Corrupt, "it is larger than {limit} bytes");
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file in one step, so that an interruption leaves the old one.
pub fn write(path: &Path, bytes: Result<Vec<u8>>) -> Result<()> {
    let written = bytes.and_then(|bytes| Ok(AtomicFile::write(path, bytes)?));
    written.map_err(|error| error.in_file("write", path))
}
