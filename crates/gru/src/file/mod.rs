//! Models on disk.

pub(crate) mod container;
mod model_file;
mod onnx;

pub use container::FORMAT_VERSION;
pub use model_file::Description;
