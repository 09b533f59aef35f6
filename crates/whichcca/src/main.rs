//! Names the TCP congestion control behind each flow in a packet capture.

mod commands;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make labelled captures with real Linux TCP in virtual time
    #[command(subcommand)]
    Lab(commands::lab::Lab),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Lab(lab) => lab.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("whichcca: {error:#}");
            ExitCode::FAILURE
        }
    }
}
