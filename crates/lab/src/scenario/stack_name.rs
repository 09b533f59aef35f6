//! The stacks that a suite can name, and the algorithms of each.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The algorithms in the guest kernel.
pub const ALGORITHMS: [&str; 17] = [
    "reno",
    "cubic",
    "vegas",
    "bbr",
    "bic",
    "htcp",
    "highspeed",
    "scalable",
    "illinois",
    "westwood",
    "yeah",
    "veno",
    "hybla",
    "nv",
    "cdg",
    "lp",
    "dctcp",
];

/// The algorithms of the lab's own stack. `bbr` is version 1, and `bbr3` version 2 or 3. Those
/// from `odd-aimd` on are strangers: no algorithm that the built-in model names.
const OWN_ALGORITHMS: [&str; 11] = [
    "reno",
    "cubic",
    "vegas",
    "bbr",
    "bbr3",
    "dctcp",
    "prague",
    "odd-aimd",
    "odd-cubic",
    "ledbat",
    "compound",
];

/// The TCP implementation that sends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackName {
    /// The guest kernel.
    #[default]
    Linux,
    /// The lab's own, whose implementation choices are drawn at random.
    Own,
    /// One of those in the program `whichcca-stacks`, such as `ns3`.
    #[serde(untagged)]
    Outside(String),
}

impl StackName {
    /// The name in scenarios and labels.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Linux => "linux",
            Self::Own => "own",
            Self::Outside(name) => name,
        }
    }

    /// Whether this is the default.
    pub fn is_linux(&self) -> bool {
        *self == Self::Linux
    }

    /// An outside stack refuses an algorithm that it lacks only when it runs.
    pub(super) fn check_algorithm(&self, name: &str) -> Result<()> {
        let known: &[_] = if *self == Self::Own {
            &OWN_ALGORITHMS
        } else {
            &ALGORITHMS
        };
        ensure!(
            known.contains(&name),
            "`{name}` is not one of {}",
            known.join(", ")
        );
        Ok(())
    }
}
