//! Names the congestion control behind each TCP and QUIC flow in a packet capture.

mod capture_args;
mod commands;
mod hints;
mod interrupt;
mod model_args;
mod named_files;
mod outcome;
mod output;
mod progress;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::named_files::NamedFiles;
use crate::outcome::{Outcome, Usage, warn};

#[derive(Parser)]
#[command(name = "whichcca", version, about, long_about = None, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    identify: commands::identify::Identify,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Name the congestion control of each bulk sender (the default)
    Identify(commands::identify::Identify),
    /// Measure every TCP and QUIC connection
    Flows(commands::flows::Flows),
    /// Write a model's input as a table
    Features(commands::features::Features),
    /// Write one self-contained page with plots
    Report(commands::report::Report),
    /// Give verdicts on live traffic
    Watch(commands::watch::Watch),
    /// Download a URL, and name the server's algorithm
    Probe(commands::probe::Probe),
    /// Make labelled captures from your own server, over ssh
    Collect(commands::collect::Collect),
    /// Fit a model to a dataset
    Train(commands::train::Train),
    /// Score a model on a dataset
    Evaluate(commands::evaluate::Evaluate),
    /// Write a model for other runtimes
    Export(commands::export::Export),
    /// Make labelled captures with real TCP and QUIC stacks in virtual time
    #[command(subcommand)]
    Lab(commands::lab::Lab),
    /// Print a shell's completion script
    Completions(commands::manuals::Completions),
    /// Print the man page, or write one for each command
    Man(commands::manuals::Man),
}

/// Reads the command line, and gets ready for signals.
fn command() -> anyhow::Result<Command> {
    let (arguments, cli) = (Vec::from_iter(std::env::args_os()), Cli::command());
    hints::check_first(&arguments, &cli)?;
    let matches = cli.try_get_matches_from(arguments);
    let matches = matches.unwrap_or_else(|error| hints::with_tip(error).exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let command = cli.command.unwrap_or(Command::Identify(cli.identify));
    let files = NamedFiles::of(&matches);
    files.check()?;
    let makes_temporary_files = match &command {
        // These end in their own time after a signal, with what they have so far.
        Command::Watch(_) | Command::Probe(_) | Command::Collect(_) => false,
        Command::Lab(lab) => files.has_output() || matches!(lab, commands::lab::Lab::Kernel { .. }),
        _ => files.has_output(),
    };
    if makes_temporary_files {
        interrupt::clean_up_at_signal()?;
    }
    Ok(command)
}

fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Identify(command) => command.run(),
        Command::Flows(command) => command.run(),
        Command::Features(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Watch(command) => command.run(),
        Command::Probe(command) => command.run(),
        Command::Collect(command) => command.run(),
        Command::Train(command) => command.run(),
        Command::Evaluate(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Lab(lab) => lab.run().map(|()| Outcome::Complete),
        Command::Completions(command) => command.run(Cli::command()),
        Command::Man(command) => command.run(Cli::command()),
    }
}

fn main() -> ExitCode {
    let result = command().and_then(run);
    interrupt::exit_if_signalled();
    match result {
        Ok(Outcome::Complete) => ExitCode::SUCCESS,
        Ok(Outcome::Partial) => ExitCode::FAILURE,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            warn(format_args!("{error:#}"));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}
