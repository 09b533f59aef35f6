//! The values of `--reading`.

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
