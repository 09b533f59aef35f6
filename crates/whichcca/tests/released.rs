//! What release 0.1.0 wrote still opens, and still gives that release's fields and verdicts.

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use whichcca_lab::Scenario;
use whichcca_lab::dataset::{Dataset, Outcome, Recording, Tap};

fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/released/fe583a7")
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn whichcca(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_whichcca"));
    command.current_dir(released()).args(line.split(' '));
    command
}

#[test]
#[ignore = "system test: needs ../shared"]
fn every_recorded_command_keeps_its_fields_and_verdicts() {
    let cases = json_lines(&std::fs::read_to_string(released().join("expected.jsonl")).unwrap());
    assert!(!cases.is_empty());
    for case in cases {
        let line = case["command"].as_str().unwrap();
        let run = whichcca(line).args(["--format", "json"]).assert().success();
        let rows = json_lines(str::from_utf8(&run.get_output().stdout).unwrap());
        for field in case["fields"].as_array().unwrap() {
            assert!(
                rows[0].get(field.as_str().unwrap()).is_some(),
                "{line}: no {field}"
            );
        }
        if let Some(verdicts) = case["verdicts"].as_array() {
            let given: Vec<_> = rows.iter().map(|row| row["verdict"].clone()).collect();
            assert_eq!(&given, verdicts, "{line}");
        }
    }
}

#[test]
#[ignore = "system test: needs ../shared"]
fn its_models_can_be_exported_and_fine_tuned() {
    let folder = tempfile::tempdir().unwrap();
    for model in ["rounds.safetensors", "paper.safetensors"] {
        for (line, output) in [
            ("export", "model.onnx"),
            ("train dataset --epochs 1 --from", "tuned"),
        ] {
            let output = folder.path().join(output);
            whichcca(line)
                .args([model, "-o"])
                .arg(output)
                .assert()
                .success();
        }
    }
}

#[test]
#[ignore = "system test: needs ../shared"]
fn its_scenario_draws_the_same_transfers_and_its_dataset_can_be_extended() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["labels.csv", "dataset.toml"] {
        let contents = std::fs::read(released().join("dataset").join(name)).unwrap();
        std::fs::write(folder.path().join(name), contents).unwrap();
    }
    let scenario = Scenario::load(&released().join("scenario.toml")).unwrap();
    let transfers = scenario.transfers(1, Some(7), &[]).unwrap();
    let recording = Recording {
        taps: [Tap::Sender, Tap::Receiver].into(),
        truth: true,
    };
    let mut dataset = Dataset::open(folder.path(), &recording).unwrap();
    dataset.check(&transfers).unwrap();
    let missing: Vec<_> = transfers
        .iter()
        .filter(|it| !dataset.contains(it))
        .collect();
    assert_eq!(missing, [&transfers[6]]);

    dataset.add(&transfers[6], &Outcome::default()).unwrap();
    dataset.check(&transfers).unwrap();
    let labels = whichcca_identify::dataset::Dataset::open(folder.path())
        .unwrap()
        .items;
    let stacks = [&labels[0], &labels[13]].map(|label| label.stack.as_deref());
    assert_eq!((labels.len(), stacks), (14, [None, Some("linux")]));
}
