//! `whichcca lab`: labelled captures from real TCP and QUIC stacks in virtual time.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use whichcca_lab::dataset::Tap;
use whichcca_lab::scenario::KernelName;

#[derive(Subcommand)]
pub enum Lab {
    /// Run a scenario's transfers into a dataset, or go on with an earlier run
    Run(RunArgs),
    /// Build guest kernels into the cache, and print their paths
    Kernel {
        /// Linux versions and tick rates
        #[arg(value_name = "NAME", default_values_t = [KernelName::default()])]
        names: Vec<KernelName>,
        #[command(flatten)]
        source: Source,
    },
    #[command(hide = true)]
    Guest { job: PathBuf },
}

#[derive(Args)]
pub struct Source {
    /// Linux source tree or archive for a kernel that is not cached [default: Debian's, in /usr/src]
    #[arg(long, value_name = "PATH")]
    kernel_source: Option<PathBuf>,
}

#[derive(Args)]
pub struct RunArgs {
    /// The scenario file
    scenario: PathBuf,
    /// The dataset's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Fixes each transfer's conditions
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Transfers in all, shared among the suites by their counts [default: the sum of those]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Guests to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also record the sender's true window and RTT
    #[arg(long)]
    truth: bool,
    /// Where to capture
    #[arg(long, value_delimiter = ',', default_value = "sender,middle,receiver")]
    taps: Vec<Tap>,
    /// Run only these suites
    #[arg(long, value_name = "SUITE", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    source: Source,
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
impl Lab {
    pub fn run(self) -> Result<()> {
        anyhow::bail!("the lab needs x86-64 Linux")
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux {
    use anyhow::{Context, ensure};
    use indicatif::{ProgressBar, ProgressStyle};
    use whichcca_lab::dataset::Recording;
    use whichcca_lab::host::{Event, Run};
    use whichcca_lab::{Scenario, guest, kernel};

    use super::{KernelName, Lab, Result, RunArgs};

    impl Lab {
        pub fn run(self) -> Result<()> {
            match self {
                Self::Run(args) => run(args),
                Self::Guest { job } => guest::main(&job),
                Self::Kernel { names, source } => names.iter().try_for_each(|name| {
                    let path =
                        kernel::cached(name, source.kernel_source.as_deref(), || announce(name))?;
                    println!("{}", path.display());
                    Ok(())
                }),
            }
        }
    }

    fn announce(name: &KernelName) {
        eprintln!("Building the guest kernel {name}. This takes some minutes, once.");
    }

    fn run(args: RunArgs) -> Result<()> {
        let transfers = Scenario::load(&args.scenario)?
            .transfers(args.seed, args.count, &args.only)
            .with_context(|| format!("cannot use the scenario {}", args.scenario.display()))?;
        let total = transfers.len();
        let run = Run {
            folder: args.output,
            recording: Recording {
                taps: args.taps.into_iter().collect(),
                truth: args.truth,
            },
            jobs: args
                .jobs
                .map_or_else(std::thread::available_parallelism, Ok)?
                .get(),
            kernel_source: args.source.kernel_source,
            program: std::env::current_exe()?,
            arguments: vec!["lab".into(), "guest".into()],
        };
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} transfers, {eta} left")?;
        let bar = ProgressBar::new(total as u64).with_style(style);
        let lost = run.run(transfers, |event| match event {
            Event::Building(name) => announce(name),
            Event::Starting(done) => {
                bar.set_position(done as u64);
                bar.reset_eta();
            }
            Event::Done => bar.inc(1),
            Event::Lost(transfer, reason) => {
                bar.suspend(|| eprintln!("whichcca: lost {}: {reason}", transfer.name));
                bar.inc(1);
            }
        });
        bar.finish_and_clear();
        let lost = lost?;
        eprintln!(
            "{} of {total} transfers are in {}",
            total - lost,
            run.folder.display()
        );
        ensure!(
            lost == 0,
            "{lost} were lost; the same command tries them again"
        );
        Ok(())
    }
}
