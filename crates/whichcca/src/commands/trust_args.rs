//! The flags that say which HTTPS servers to accept.

use std::path::PathBuf;

use whichcca_probe::Trust;

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Trust the authorities in this PEM file in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(short = 'k', long, conflicts_with = "cacert")]
    insecure: bool,
}

impl TrustArgs {
    pub fn trust(&self) -> Trust {
        match &self.cacert {
            Some(path) => Trust::File(path.clone()),
            None if self.insecure => Trust::Anyone,
            None => Trust::System,
        }
    }
}
