//! A bidirectional GRU with attention: inference, training and model files.
//!
//! The network follows PyTorch's equations, names and layout: a stacked bidirectional GRU, a
//! linear attention score for each step, and a linear head on the attention-weighted state.
//!
//! ```
//! use std::ops::ControlFlow;
//! use whichcca_gru::{Example, FitOptions, Model, Scratch, fit};
//!
//! let classes = vec!["falls".into(), "rises".into()];
//! let model = Model::new(classes, vec!["level".into()], 16, 1, 7)?;
//! let examples = vec![Example::new(vec![1., 0., -1.], 0), Example::new(vec![-1., 0., 1.], 1)];
//! let options = FitOptions { epochs: 40, learning_rate: 0.02, ..FitOptions::default() };
//! let fitted = fit(model, &examples, &examples, &options, |_| ControlFlow::Continue(()))?;
//!
//! let outputs = fitted.model.infer(&[&[-1., -0.5, 0.5, 1.]], &mut Scratch::default())?;
//! assert_eq!(outputs[0].class(), 1);
//! # Ok::<(), whichcca_gru::Error>(())
//! ```

mod error;
mod file;
mod infer;
mod math;
mod model;
mod network;
mod output;
mod scaling;
mod seed;
mod train;

pub use error::{Error, Result};
pub use fastrand::Rng;
pub use file::{Description, FORMAT_VERSION};
pub use infer::Scratch;
pub use model::Model;
pub use network::{Shape, Tensor};
pub use output::{Output, softmax};
pub use scaling::Scaling;
pub use train::{
    Dataset, Epoch, Example, FitOptions, Fitted, Keep, Optimizer, Progress, Schedule, Score,
    Trainer, evaluate, fit,
};
