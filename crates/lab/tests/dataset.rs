//! A dataset's labels across runs.

use std::fs;

use whichcca_lab::Scenario;
use whichcca_lab::dataset::{Dataset, Outcome, Recording, Tap};

fn recording(truth: bool) -> Recording {
    Recording {
        taps: [Tap::Sender, Tap::Receiver].into(),
        truth,
    }
}

#[test]
fn a_later_run_goes_on_after_the_last_whole_transfer() {
    let text =
        "version = 1\n[[suite]]\nname = 'a'\ncount = 2\nalgorithms = ['bic']\nlabel = 'unknown'";
    let transfers = Scenario::parse(text)
        .unwrap()
        .transfers(7, None, &[])
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.csv");
    let fill = || {
        let mut dataset = Dataset::open(folder.path(), &recording(false)).unwrap();
        for transfer in &transfers {
            if !dataset.contains(transfer) {
                dataset.add(transfer, &Outcome::default()).unwrap();
            }
        }
        fs::read_to_string(&path).unwrap()
    };
    let whole = fill();
    assert_eq!(whole.lines().count(), 5);
    assert!(
        whole
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("a/a-7-0.sender.pcap.zst,unknown,a-7-0,a,sender,bic,")
    );
    for cut in (0..=whole.len()).rev().step_by(37) {
        fs::write(&path, &whole[..cut]).unwrap();
        assert_eq!(fill(), whole, "cut at {cut}");
    }
}

#[test]
fn labels_saved_with_other_line_ends_or_as_utf_16_are_kept() {
    let text = "version = 1\n[[suite]]\nname = 'a'\ncount = 1\nalgorithms = ['bic']";
    let transfers = Scenario::parse(text).unwrap().transfers(7, None, &[]);
    let transfer = &transfers.unwrap()[0];
    let folder = tempfile::tempdir().unwrap();
    let open = || Dataset::open(folder.path(), &recording(false)).unwrap();
    open().add(transfer, &Outcome::default()).unwrap();
    let path = folder.path().join("labels.csv");
    let labels = fs::read_to_string(&path).unwrap();
    let marked = format!("\u{feff}{labels}");
    for saved in [
        labels.replace('\n', "\r").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        fs::write(&path, &saved).unwrap();
        assert!(open().contains(transfer));
        assert_eq!(fs::read(&path).unwrap(), saved);
    }
}

#[test]
fn a_folder_in_other_use_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |truth| {
        Dataset::open(folder.path(), &recording(truth))
            .err()
            .unwrap()
            .to_string()
    };
    let open = Dataset::open(folder.path(), &recording(false)).unwrap();
    assert!(refusal(false).contains("another run"));
    drop(open);
    assert!(refusal(true).contains("other settings"));
    fs::remove_file(folder.path().join("dataset.toml")).unwrap();
    fs::write(folder.path().join("labels.csv"), "file,cca\n").unwrap();
    assert!(refusal(false).contains("did not write"));
}

#[test]
fn transfers_of_an_edited_scenario_do_not_pass_for_done() {
    let transfers = |suite: &str| {
        let text = format!("version = 1\n[[suite]]\nname = 'a'\ncount = 2\n{suite}");
        Scenario::parse(&text)
            .unwrap()
            .transfers(7, None, &[])
            .unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let mut dataset = Dataset::open(folder.path(), &recording(false)).unwrap();
    let first = transfers("algorithms = ['bic']\nconditions.rtt_ms = { log = [5, 50] }");
    dataset.add(&first[0], &Outcome::default()).unwrap();
    dataset.check(&first).unwrap();
    for (suite, column) in [
        (
            "algorithms = ['bic']\nconditions.rtt_ms = { log = [5, 60] }",
            "rtt_ms",
        ),
        (
            "algorithms = ['bbr']\nconditions.rtt_ms = { log = [5, 50] }",
            "algorithm",
        ),
    ] {
        let refusal = dataset.check(&transfers(suite)).unwrap_err().to_string();
        assert!(refusal.contains(&format!("{column} was ")), "{refusal}");
    }
}
