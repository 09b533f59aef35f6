//! `train`, `evaluate` and `export`, as a user runs them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use assert_cmd::assert::Assert;
use assert_cmd::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

const TRAIN: &str = "train data -o model --hidden 8 --layers 1 --lr 0.02";

/// A working folder whose `data` has ten tables of each of two algorithms.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        fs::create_dir(workspace.path("data")).unwrap();
        for (cca, rtt) in [("reno", 20), ("vegas", 5)] {
            for mbps in 10..20 {
                let row = format!("{};64000;{mbps};;{rtt},5\r\n", mbps * 12_500);
                let table = format!("size;Max_Winc;Mbps;Smoothed;rtt_ms\r\n{}", row.repeat(30));
                fs::write(workspace.path(&format!("data/{mbps}_{cca}.csv")), table).unwrap();
            }
        }
        workspace
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_whichcca"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Assert {
        self.command(line).assert()
    }
}

/// Standard output and then standard error, with each run of spaces as one.
fn said(assert: Assert) -> String {
    let output = assert.get_output();
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ")
}

fn rows(assert: Assert) -> Vec<Value> {
    let lines = assert.get_output().stdout.lines();
    lines
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect()
}

#[test]
fn tables_train_a_model_that_evaluate_scores() {
    let workspace = Workspace::new();
    let text = said(
        workspace
            .run(&format!("{TRAIN} --epochs 40 --report run.html"))
            .success(),
    );
    assert!(text.contains("reno 10 300 50.0 % 14.5 20.500"), "{text}");
    assert!(text.contains("test (by transfer) 2 100.00 %"), "{text}");
    assert!(!workspace.path("model.checkpoint").exists());
    let page = String::from_utf8(workspace.read("run.html")).unwrap();
    assert_eq!(page.matches("data-chart>").count(), 3);

    fs::copy(
        workspace.path("data/10_reno.csv"),
        workspace.path("data/false_vegas.csv"),
    )
    .unwrap();
    let evaluate = "evaluate data --model model --among all";
    let scores = rows(
        workspace
            .run(&format!("{evaluate} --format json"))
            .success(),
    );
    assert_eq!(
        [
            &scores[0]["captures"],
            &scores[0]["right"],
            &scores[0]["wrong"]
        ],
        [21, 20, 1]
    );
    assert_eq!(
        [
            &scores[2]["verdicts"]["reno"],
            &scores[2]["verdicts"]["vegas"]
        ],
        [1.0, 10.0]
    );
    let misses = rows(
        workspace
            .run(&format!("{evaluate} --format json --list"))
            .success(),
    );
    assert!(
        misses.len() == 1
            && misses[0]["file"]
                .as_str()
                .unwrap()
                .ends_with("false_vegas.csv")
    );
    let text = said(
        workspace
            .run(&format!("{evaluate} --where cca=vegas"))
            .success(),
    );
    assert!(
        text.contains("accuracy 90.9 % 62.3 to 98.4 10 of 11"),
        "{text}"
    );
    let text = said(
        workspace
            .run(&format!("{evaluate} --first-rounds 3"))
            .success(),
    );
    assert!(text.contains("declined 100.0 %"), "{text}");

    fs::rename(
        workspace.path("data/false_vegas.csv"),
        workspace.path("data/bbr.csv"),
    )
    .unwrap();
    assert!(said(workspace.run(evaluate).success()).contains("does not know the label \"bbr\""));
}

#[test]
fn a_score_by_window_says_so() {
    let line = format!("{TRAIN} --preset paper --epochs 1 --split window --stride 10");
    let text = said(Workspace::new().run(&line).success());
    assert!(
        text.contains("test (by window, stride 10) 10 ") && text.contains("overstates"),
        "{text}"
    );
}

#[test]
fn an_interrupted_run_resumes_to_the_same_model_whatever_ran_meanwhile() {
    let (workspace, line) = (Workspace::new(), format!("{TRAIN} --epochs 600"));
    workspace.run(&line).success();
    let whole = workspace.read("model");

    let mut child = workspace
        .command(&line)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    let checkpoint = workspace.read("model.checkpoint");
    let other = said(workspace.run(&format!("{TRAIN} --epochs 2")).success());
    assert!(other.contains("not a checkpoint of this run"), "{other}");
    assert!(workspace.read("model.checkpoint") == checkpoint);

    fs::write(workspace.path("model.checkpoint"), "damaged").unwrap();
    fs::write(workspace.path("model.checkpoint.3"), checkpoint).unwrap();
    assert!(said(workspace.run(&line).success()).contains("resuming after epoch"));
    assert!(workspace.read("model") == whole);
    assert_eq!(workspace.read("model.checkpoint"), b"damaged");
    assert!(!workspace.path("model.checkpoint.3").exists());
}

#[test]
fn scores_on_nothing_but_training_data_are_called_so() {
    let workspace = Workspace::new();
    let train = || said(workspace.run(&format!("{TRAIN} --epochs 1")).success());
    assert!(!train().contains("is empty"));
    let evaluate = |data| {
        said(
            workspace
                .run(&format!("evaluate {data} --model model"))
                .success(),
        )
    };
    let text = evaluate("data");
    assert!(
        text.contains(" of these 20 files are the model's own training data"),
        "{text}"
    );

    fs::create_dir(workspace.path("new")).unwrap();
    fs::rename(
        workspace.path("data/10_reno.csv"),
        workspace.path("new/10_reno.csv"),
    )
    .unwrap();
    for mbps in 12..20 {
        for cca in ["reno", "vegas"] {
            fs::remove_file(workspace.path(&format!("data/{mbps}_{cca}.csv"))).unwrap();
        }
    }
    let text = train();
    assert!(
        text.contains("validation set is empty") && text.contains("test set is empty"),
        "{text}"
    );
    assert!(!evaluate("new").contains("training data"));
}

#[test]
fn no_output_replaces_the_model_or_another_output() {
    let workspace = Workspace::new();
    workspace.run(&format!("{TRAIN} --epochs 1")).success();
    let model = workspace.read("model");
    for line in [
        "data --model model -o ./model",
        "report data --model model -o model",
        "evaluate data --model model -o model",
        "evaluate data --model model --report model",
        "evaluate data --model model -o new --report data/../new",
        "train data --from model -o model",
        "train data -o new --report new",
    ] {
        let text = said(workspace.run(line).code(2));
        assert!(text.contains("would overwrite"), "{line}: {text}");
    }
    assert!(workspace.read("model") == model && !workspace.path("new").exists());
}

#[test]
fn an_unusable_file_is_reported_and_the_rest_is_used() {
    let workspace = Workspace::new();
    fs::write(workspace.path("data/broken_reno.csv"), "no table").unwrap();
    for line in [
        &format!("{TRAIN} --epochs 1"),
        "evaluate data --model model",
    ] {
        let text = said(workspace.run(line).code(1));
        assert!(
            text.contains("broken_reno.csv") && text.contains(" reno 10 "),
            "{text}"
        );
    }
}

#[test]
fn a_mistake_is_refused_before_any_training() {
    let workspace = Workspace::new();
    for (line, code, cause) in [
        (
            "train data -o missing/model",
            1,
            "cannot write to missing/model",
        ),
        (
            "train data -o model --report data",
            1,
            "cannot write to data",
        ),
        (
            "train data -o model --leave-out reno",
            1,
            "at least two algorithms",
        ),
        ("train data -o model --stride 5", 2, "--split window"),
        ("train data -o model --dropout 1.5", 2, "dropout"),
        ("train data -o model --batch 0", 2, "batch size"),
        (
            "train data -o model --where tap=sender",
            2,
            "no condition \"tap\"",
        ),
        ("evaluate data --by cca+tap", 2, "no condition \"tap\""),
        ("evaluate data -o data/10_reno.csv", 2, "overwrite an input"),
        ("export -o model.pt", 2, ".onnx or .safetensors"),
    ] {
        let text = said(workspace.run(line).code(code));
        assert!(
            text.contains(cause) && !text.contains("epoch"),
            "{line}: {text}"
        );
    }
    assert_eq!(fs::read_dir(workspace.path("")).unwrap().count(), 1);
}

#[test]
fn export_writes_the_named_or_the_built_in_model() {
    let workspace = Workspace::new();
    workspace.run(&format!("{TRAIN} --epochs 1")).success();
    workspace
        .run("train data --from model -o tuned --epochs 1")
        .success();
    workspace.run("export tuned -o tuned.ONNX").success();
    let tuned = whichcca_identify::Classifier::load(&workspace.path("tuned")).unwrap();
    assert_eq!(tuned.model().shape().hidden, 8);
    assert!(workspace.read("tuned.ONNX") == tuned.model().to_onnx().unwrap());

    workspace.run("export -o built-in.safetensors").success();
    let built_in = whichcca_identify::Classifier::built_in();
    assert!(workspace.read("built-in.safetensors") == built_in.model().to_bytes().unwrap());
}
