//! The name of a guest kernel.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};

/// A Linux version and a tick rate, written `6.12-hz1000`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KernelName {
    /// As in the name of Debian's `linux-source` package.
    pub version: String,
    /// `CONFIG_HZ`.
    pub hz: u32,
}

impl Default for KernelName {
    fn default() -> Self {
        Self {
            version: "6.12".into(),
            hz: 1000,
        }
    }
}

impl FromStr for KernelName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parse = || {
            let (version, hz) = name.split_once("-hz")?;
            let hz = hz
                .parse()
                .ok()
                .filter(|hz| [100, 250, 300, 1000].contains(hz))?;
            let numbered = version.split('.').all(|part| part.parse::<u16>().is_ok());
            numbered.then(|| Self {
                version: version.into(),
                hz,
            })
        };
        parse().with_context(|| {
            format!("`{name}` is not a kernel like 6.12-hz1000 (hz 100, 250, 300 or 1000)")
        })
    }
}

impl TryFrom<String> for KernelName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-hz{}", self.version, self.hz)
    }
}

impl From<KernelName> for String {
    fn from(name: KernelName) -> Self {
        name.to_string()
    }
}
