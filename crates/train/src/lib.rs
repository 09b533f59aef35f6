//! Fits models to labelled captures, and scores them.

pub mod evaluate;
pub mod fit;
mod subject;

pub use subject::Subject;
