//! The lab runs this program, and gets a dataset.

use std::fs;
use std::sync::Mutex;

use whichcca_lab::Scenario;
use whichcca_lab::dataset::{Recording, Tap};
use whichcca_lab::host::{Event, Run};

const SCENARIO: &str = r#"
version = 1
defaults = { size_mb = 0.5, buffer_bdp = 20 }
suite = [
    { name = "ns3", stack = "ns3", count = 3, algorithms = ["cubic", "htcp", "reno"] },
    { name = "lwip", stack = "lwip", count = 2, algorithms = ["reno"] },
    { name = "smoltcp", stack = "smoltcp", count = 2, algorithms = ["reno", "cubic"] },
]
"#;

#[test]
fn every_stack_sends_the_whole_transfer_and_a_missing_algorithm_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run {
        folder: folder.path().into(),
        recording: Recording {
            taps: [Tap::Sender].into(),
            truth: false,
        },
        jobs: 1,
        kernel_source: None,
        program: env!("CARGO_BIN_EXE_whichcca-stacks").into(),
        arguments: Vec::new(),
    };
    let transfers = Scenario::parse(SCENARIO).unwrap().transfers(1, None, &[]);
    let failures = Mutex::new(Vec::new());
    let note = |event: Event<'_>| {
        if let Event::Lost(_, reason) = event {
            failures.lock().unwrap().push(reason.to_owned());
        }
    };
    run.run(transfers.unwrap(), note).unwrap();
    assert_eq!(
        failures.into_inner().unwrap(),
        ["ns-3 has no faithful htcp"]
    );

    let labels = fs::read_to_string(folder.path().join("labels.csv")).unwrap();
    let whole = labels.lines().filter(|row| row.contains(",500000,"));
    assert_eq!(whole.count(), 6, "{labels}");
}
