//! Runs that need no guest kernel, and the transfers that they lose.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use whichcca_lab::Scenario;
use whichcca_lab::dataset::{Recording, Tap};
use whichcca_lab::host::{Event, Run};

/// Runs `suites`, with the shell commands `stacks` as the program `whichcca-stacks`. Returns why
/// each lost transfer was lost.
fn losses(suites: &str, stacks: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("whichcca-stacks");
    fs::write(&program, format!("#!/bin/sh\n{stacks}\n")).unwrap();
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let run = Run {
        folder: folder.path().join("data"),
        recording: Recording {
            taps: [Tap::Sender].into(),
            truth: false,
        },
        jobs: 1,
        kernel_source: None,
        program,
        arguments: Vec::new(),
    };
    let scenario = Scenario::parse(&format!("version = 1\n{suites}")).unwrap();
    let losses = Mutex::new(Vec::new());
    let note = |event: Event<'_>| {
        if let Event::Lost(transfer, reason) = event {
            let loss = format!("{}: {reason}", transfer.name);
            losses.lock().unwrap().push(loss);
        }
    };
    run.run(scenario.transfers(1, None, &[]).unwrap(), note)
        .unwrap();
    losses.into_inner().unwrap()
}

#[test]
fn a_simulated_transfer_that_ends_before_its_switch_is_not_labelled_with_it() {
    let suites = "
        defaults = { size_mb = 1, switch_to = 'bbr' }
        [[suite]]
        name = 'early'
        count = 1
        stack = 'own'
        algorithms = ['reno']
        conditions.switch_at_s = 0.2
        [[suite]]
        name = 'late'
        count = 1
        like = 'early'
        conditions.switch_at_s = 19";
    assert_eq!(
        losses(suites, ""),
        ["late-1-0: the transfer ended before its switch of algorithm"]
    );
}

#[test]
fn a_stack_that_prints_a_failed_assertion_loses_its_transfer_and_not_the_run() {
    let suites = "suite = [{ name = 'a', count = 2, stack = 'lwip', algorithms = ['reno'] }]";
    assert_eq!(
        losses(suites, "echo Assertion failed; exec sleep 600"),
        [
            "a-1-0: whichcca-stacks printed: Assertion failed",
            "a-1-1: whichcca-stacks printed: Assertion failed"
        ]
    );
}
