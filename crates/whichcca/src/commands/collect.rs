//! `whichcca collect`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use whichcca_collect::{Algorithm, Collector, Ssh, Switch};
use whichcca_probe::{Options, Url};

use super::quantity;
use super::trust_args::TrustArgs;
use crate::interrupt;
use crate::outcome::{Outcome, warn};

#[derive(clap::Args)]
#[command(after_help = "Needs CAP_NET_RAW here, and root or --sudo on the server.")]
pub struct Collect {
    /// A large file on the server
    url: Url,
    /// The server, as ssh knows it: HOST, USER@HOST or a name from your ssh configuration
    #[arg(long, value_name = "DESTINATION")]
    ssh: String,
    /// The dataset's folder, which is made or added to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The algorithms, by their Linux names
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "reno,cubic,vegas,bbr"
    )]
    cca: Vec<Algorithm>,
    /// Transfers for each algorithm
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// What to change on the server
    #[arg(long, value_enum, default_value_t = Scope::Route)]
    switch: Scope,
    /// Become root on the server with sudo, which must need no password
    #[arg(long)]
    sudo: bool,
    /// Give ssh this configuration file in place of yours
    #[arg(short = 'F', long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// End each transfer after this long, and keep it
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = quantity::seconds)]
    max_time: Duration,
    /// End each transfer at this size, and keep it
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = quantity::bytes)]
    max_bytes: u64,
    #[command(flatten)]
    trust: TrustArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scope {
    /// A route to this client alone, which spares other users
    Route,
    /// The default of every new connection, as in the paper
    Default,
}

impl Collect {
    pub fn run(self) -> anyhow::Result<Outcome> {
        let ssh = Ssh {
            destination: self.ssh,
            config: self.ssh_config,
            sudo: self.sudo,
        };
        let switch = match self.switch {
            Scope::Route => Switch::Route,
            Scope::Default => Switch::Default,
        };
        let options = Options {
            trust: self.trust.trust(),
            max_time: self.max_time,
            max_bytes: self.max_bytes,
            headers: Vec::new(),
        };
        let mut collector = Collector::open(&self.output, &ssh, self.url, switch, options)?;
        self.cca
            .iter()
            .try_for_each(|algorithm| collector.require(algorithm))?;
        let interrupted = interrupt::flag()?;
        let mut outcome = Outcome::Complete;
        // Taking turns keeps the time of day from telling the algorithms apart.
        for algorithm in (0..self.count).flat_map(|_| &self.cca) {
            if interrupted.load(Ordering::Relaxed) || !collector.is_connected() {
                return Ok(Outcome::Partial);
            }
            match collector.collect(algorithm, &interrupted) {
                Ok(done) => {
                    warn(format_args!(
                        "{algorithm}: {:.1} MB in {:.1?}",
                        done.bytes as f64 / 1e6,
                        done.duration
                    ));
                    writeln!(std::io::stdout(), "{}", done.path.display())?;
                }
                Err(error) => {
                    warn(format_args!("{algorithm}: not kept: {error:#}"));
                    outcome = Outcome::Partial;
                }
            }
        }
        Ok(outcome)
    }
}
