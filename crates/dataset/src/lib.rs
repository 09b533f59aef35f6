//! A folder of captures whose algorithms are known: one [`Label`] for each, with the reader and
//! the writer of their table.

mod folder;
mod label;
mod read;
mod select;
mod write;

pub use folder::Dataset;
pub use label::{Label, Switch};
pub use select::Filter;
use whichcca_algorithm as algorithm;
use whichcca_error::{Error, Result};
pub use write::LabelWriter;
