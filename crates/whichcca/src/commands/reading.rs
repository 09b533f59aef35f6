//! `--reading` and `--smoothing`, the options of the paper's features.

use std::num::NonZeroU16;

use whichcca_identify::features::paper;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Reading {
    Rebuilt,
    Tshark,
}

impl From<Reading> for paper::Reading {
    fn from(reading: Reading) -> Self {
        match reading {
            Reading::Rebuilt => Self::Rebuilt,
            Reading::Tshark => Self::Tshark,
        }
    }
}

/// `base` with the flags that were given.
pub fn paper_options(
    mut base: paper::Options,
    reading: Option<Reading>,
    smoothing: Option<NonZeroU16>,
) -> paper::Options {
    base.reading = reading.map_or(base.reading, Into::into);
    base.smoothing = smoothing.unwrap_or(base.smoothing);
    base
}
