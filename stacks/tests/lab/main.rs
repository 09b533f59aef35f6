//! The lab runs this program, and gets a dataset.

mod quic;
mod tcp;

use std::fs;
use std::sync::Mutex;

use tempfile::TempDir;
use whichcca_lab::dataset::{Recording, Tap};
use whichcca_lab::host::{Event, Run};
use whichcca_lab::{Scenario, Transfer};

/// What a run left, with one capture of each transfer, taken at the sender.
struct Finished {
    folder: TempDir,
    transfers: Vec<Transfer>,
    failures: Vec<String>,
}

impl Finished {
    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }
}

fn run(scenario: &str, truth: bool) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let run = Run {
        folder: folder.path().into(),
        recording: Recording {
            taps: [Tap::Sender].into(),
            truth,
        },
        jobs: 1,
        kernel_source: None,
        program: env!("CARGO_BIN_EXE_whichcca-stacks").into(),
        arguments: Vec::new(),
    };
    let transfers = Scenario::parse(scenario)
        .unwrap()
        .transfers(1, None, &[])
        .unwrap();
    let failures = Mutex::new(Vec::new());
    let note = |event: Event<'_>| {
        if let Event::Lost(_, reason) = event {
            failures.lock().unwrap().push(reason.to_owned());
        }
    };
    run.run(transfers.clone(), note).unwrap();
    Finished {
        folder,
        transfers,
        failures: failures.into_inner().unwrap(),
    }
}
