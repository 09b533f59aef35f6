//! The network's forward and backward passes.

mod cell;
mod dropout;
mod packing;
mod pass;
mod recurrence;
mod tensors;
mod weights;

pub use dropout::Dropout;
pub use packing::shards;
pub use pass::{Mode, Pass};
pub use tensors::Tensor;
pub use weights::{Network, Shape, Transposed};
