//! Models, examples and Python peers for the tests and the benchmark.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;
use whichcca_gru::{Example, FitOptions, Model, Output, Rng, Scaling, Shape};

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|number| format!("{prefix}{number}"))
        .collect()
}

/// A model with random weights and a random scaling.
pub fn model(inputs: usize, hidden: usize, layers: usize, classes: usize) -> Model {
    let mut rng = Rng::with_seed(1);
    let [mean, std] = [-0.5, 0.5].map(|low| (0..inputs).map(|_| low + rng.f32()).collect());
    let model = Model::new(
        names("class", classes),
        names("feature", inputs),
        hidden,
        layers,
        2,
    );
    model.unwrap().with_scaling(Scaling { mean, std }).unwrap()
}

/// Random examples of the given lengths.
pub fn examples(
    shape: Shape,
    lengths: impl IntoIterator<Item = usize>,
    rng: &mut Rng,
) -> Vec<Example> {
    let example = |steps| {
        let inputs = (0..steps * shape.inputs)
            .map(|_| 4. * rng.f32() - 2.)
            .collect();
        Example::new(inputs, rng.usize(..shape.classes))
    };
    lengths.into_iter().map(example).collect()
}

pub fn sequences(examples: &[Example]) -> Vec<&[f32]> {
    examples.iter().map(|example| &*example.inputs).collect()
}

pub fn joined(output: &Output) -> Vec<f32> {
    [&*output.logits, &output.scores, &output.step_logits].concat()
}

#[track_caller]
pub fn assert_close(ours: &[f32], theirs: &[f32], tolerance: f32, what: &str) {
    assert_eq!(ours.len(), theirs.len(), "{what}");
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!(
            (ours - theirs).abs() <= tolerance,
            "{what}: {ours} against {theirs}"
        );
    }
}

/// A folder with all that a peer needs to repeat some work.
pub fn write_case(model: &Model, examples: &[Example], options: &FitOptions) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model.safetensors")).unwrap();
    model.save_onnx(folder.path().join("model.onnx")).unwrap();
    let describe = |Example {
                        inputs,
                        class,
                        weight,
                        step_classes,
                        ..
                    }: &Example| {
        json!({"inputs": inputs, "class": class, "weight": weight, "step_classes": step_classes})
    };
    let case =
        json!({"options": options, "examples": examples.iter().map(describe).collect::<Vec<_>>()});
    std::fs::write(folder.path().join("case.json"), case.to_string()).unwrap();
    folder
}

/// Runs a script of `tests/peers` and parses what it prints.
pub fn run_peer<T: serde::de::DeserializeOwned>(script: &str, arguments: &[&OsStr]) -> T {
    let python = std::env::var_os("WHICHCCA_PYTHON").unwrap_or("python3".into());
    let script = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/peers")
        .join(script);
    let mut command = Command::new(python);
    command
        .arg("-B")
        .arg(script)
        .args(arguments)
        .stderr(Stdio::inherit());
    let output = command.output().expect("WHICHCCA_PYTHON or python3 runs");
    assert!(
        output.status.success(),
        "the peer needs torch, onnxruntime and safetensors"
    );
    serde_json::from_slice(&output.stdout).unwrap()
}
