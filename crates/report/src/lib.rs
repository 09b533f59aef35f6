//! Draws flows, training runs and evaluations as self-contained pages.
//!
//! A page is one HTML file whose content security policy forbids it to load anything. The tables
//! of a training run or an evaluation are [`Listing`]s, which also print as plain text.

mod chart;
mod colour;
mod evaluation;
mod flows;
mod listing;
mod page;
mod training;

pub use evaluation::Evaluation;
pub use flows::{Overview, Plotted, Sender};
pub use listing::Listing;
pub use training::Training;
