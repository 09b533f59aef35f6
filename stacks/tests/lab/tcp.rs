//! The TCP stacks in one run.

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
    let finished = crate::run(SCENARIO, false);
    assert_eq!(finished.failures, ["ns-3 has no faithful htcp"]);

    let labels = finished.read("labels.csv");
    let whole = labels.lines().filter(|row| row.contains(",500000,"));
    assert_eq!(whole.count(), 6, "{labels}");
}
