//! Models on disk.

pub(crate) mod container;
mod model_file;

pub use container::FORMAT_VERSION;
