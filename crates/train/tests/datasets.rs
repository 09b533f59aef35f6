//! Reading labels, choosing items by them, and scoring by them.

mod synthetic;

use tempfile::TempDir;
use whichcca_cause::{Cause, Finding};
use whichcca_dataset::{Dataset, Filter};
use whichcca_judge::features::FeatureSet;
use whichcca_judge::{Assessment, Verdict};
use whichcca_train::Subject;
use whichcca_train::evaluate::{Confusion, Outcome, Question, Scores, breakdown, telling_columns};

const LABELS: &str = "file,cca,tap,rate\na.pcap,reno,sender,10.0\nb.pcap,reno,receiver,2\nc.pcap,cubic,sender,10.0\nd.pcap,bbr,sender,2\n";

fn labelled(text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("labels.csv"), text).unwrap();
    folder
}

fn open(text: &str) -> Dataset {
    Dataset::open(labelled(text).path()).unwrap()
}

fn algorithms(dataset: &Dataset) -> Vec<&str> {
    dataset.items.iter().map(|item| item.cca.as_str()).collect()
}

#[test]
fn labels_read_the_same_as_a_spreadsheet_saves_them() {
    let dataset = open(
        "\u{feff}My captures\r\n\r\nFile;CCA;Sender_Port\r\nsub\\a.pcap;TCP NewReno;443\r\n;;\r\nb.pcap; BBRv1 ;\r\n",
    );
    assert_eq!(algorithms(&dataset), ["reno", "bbr"]);
    assert!(dataset.items[0].path.ends_with("sub/a.pcap"));
    assert_eq!(dataset.items[0].sender_port, Some(443));
    assert!(dataset.problems.is_empty());
}

#[test]
fn conditions_with_decimal_commas_are_numbers() {
    let mut dataset = open("file;cca;rate;note\na;reno;2,5;wet, cold\nb;bbr;10,25;\n");
    "rate=2.5"
        .parse::<Filter>()
        .unwrap()
        .apply(&mut dataset)
        .unwrap();
    assert_eq!(algorithms(&dataset), ["reno"]);
    assert_eq!(dataset.cell(&dataset.items[0], "note"), Some("wet, cold"));
}

#[test]
fn a_bad_row_is_reported_and_the_others_are_kept() {
    let dataset = open("file,cca,sender_port\na.pcap,reno,http\nb.pcap,,80\nc.pcap,bbr,80\n");
    assert_eq!(algorithms(&dataset), ["bbr"]);
    assert_eq!(dataset.problems.len(), 2);
    assert!(dataset.problems[0].to_string().contains("sender_port"));
}

#[test]
fn a_name_labels_a_file_only_with_one_algorithm_as_a_whole_word() {
    let folder = TempDir::new().unwrap();
    for name in [
        "0600_CUBIC.csv",
        "bic-1.csv",
        "reno_vs_bbr.csv",
        "renovation.csv",
    ] {
        synthetic::write_table(&folder.path().join(name), "reno", 0, 5);
    }
    let dataset = Dataset::open(folder.path()).unwrap();
    assert_eq!(algorithms(&dataset), ["cubic", "bic"]);
    assert_eq!(dataset.problems.len(), 2);
}

#[test]
fn the_labelled_port_chooses_the_sender() {
    let folder = labelled("file,cca,sender_port\na.pcap,reno,5000\na.pcap,reno,40000\n");
    synthetic::write_capture(&folder.path().join("a.pcap"), "reno", 0);
    let items = Dataset::open(folder.path()).unwrap().items;
    assert!(Subject::load(&items[0], FeatureSet::Rounds).is_ok());
    let error = Subject::load(&items[1], FeatureSet::Rounds).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("no TCP or QUIC data from port 40000")
    );
}

#[test]
fn filters_compare_names_and_numbers_by_meaning() {
    let kept = |filter: &str| {
        let mut dataset = open(LABELS);
        filter.parse::<Filter>()?.apply(&mut dataset)?;
        whichcca_error::Result::Ok(algorithms(&dataset).join(" "))
    };
    assert_eq!(kept("rate=10").unwrap(), "reno cubic");
    assert_eq!(kept("CCA = NewReno, bbr").unwrap(), "reno reno bbr");
    assert!(
        kept("tap=middle")
            .unwrap_err()
            .to_string()
            .contains("no capture has tap = middle")
    );
    assert!(
        kept("top=sender")
            .unwrap_err()
            .to_string()
            .contains("cca, tap, rate")
    );
}

#[test]
fn leaving_an_algorithm_out_also_drops_switches_to_it() {
    let mut dataset = open("file,cca,switch_to,switch_at_s\na,reno,bbr,3\nb,bbr,,\nc,reno,,\n");
    dataset.leave_out("BBR").unwrap();
    assert_eq!(dataset.items.len(), 1);
    assert!(dataset.leave_out("vegas").is_err());
}

#[test]
fn joined_datasets_keep_each_cell_under_its_column() {
    let (first, second) = (
        labelled(LABELS),
        labelled("file,cca,site,TAP\ne.pcap,vegas,lyon,middle\n"),
    );
    let folders = [
        first.path().into(),
        second.path().into(),
        first.path().join("."),
    ];
    let dataset = Dataset::open_all(&folders).unwrap();
    let cells = |name| {
        Vec::from_iter(
            dataset
                .items
                .iter()
                .map(|item| dataset.cell(item, name).unwrap()),
        )
    };
    assert_eq!(
        cells("tap"),
        ["sender", "receiver", "sender", "sender", "middle"]
    );
    assert_eq!(cells("site"), ["", "", "", "", "lyon"]);
}

#[test]
fn scores_confusion_and_crossed_breakdowns_count_each_outcome_once() {
    let dataset = open(LABELS);
    let named = |name: &str| Verdict::Named(name.into());
    let verdicts = [
        named("reno"),
        Verdict::Undetermined,
        named("reno"),
        named("bbr"),
    ];
    let outcome = |(item, verdict)| {
        let mut assessment = Assessment::default();
        assessment.decision.verdict = verdict;
        Outcome {
            item,
            assessment,
            finding: Finding::default(),
            steps: 0,
        }
    };
    let outcomes: Vec<_> = dataset.items.iter().zip(verdicts).map(outcome).collect();
    let scores = Scores::of(&outcomes);
    assert_eq!(
        [scores.right.hits, scores.wrong.hits, scores.declined().hits],
        [2, 1, 1]
    );

    let confusion = Confusion::of(&outcomes);
    assert_eq!(confusion.verdicts, ["bbr", "cubic", "reno", "undetermined"]);
    assert_eq!(confusion.rows[2], ("reno".into(), vec![0, 0, 1, 1]));

    let groups = breakdown(&dataset, &outcomes, "tap+rate");
    let counts = groups.iter().map(|group| {
        (
            &*group.value,
            group.scores.right.hits,
            group.scores.right.total,
        )
    });
    assert_eq!(
        Vec::from_iter(counts),
        [
            ("receiver + 2", 0, 1),
            ("sender + 2", 1, 1),
            ("sender + 10.0", 1, 2)
        ]
    );
    assert_eq!(telling_columns(&dataset), ["cca", "tap"]);
}

#[test]
fn causes_and_sides_are_scored_where_the_labels_have_them() {
    let truths = [Some("policer"), Some("policer"), Some("send_buffer"), None];
    let found = [
        Some(Cause::Policer),
        Some(Cause::Capacity),
        None,
        Some(Cause::Capacity),
    ];
    let labels = truths.map(|cause| whichcca_dataset::Label {
        cause: cause.map(Into::into),
        ..Default::default()
    });
    let outcome = |(item, cause): (_, Option<Cause>)| {
        let mut finding = Finding::default();
        (finding.cause, finding.side) = (cause, cause.map(Cause::side));
        Outcome {
            item,
            assessment: Assessment::default(),
            finding,
            steps: 0,
        }
    };
    let outcomes: Vec<_> = labels.iter().zip(found).map(outcome).collect();
    let counts = |question| {
        let answers = Scores::of(&outcomes).answers(question);
        [answers.right.hits, answers.wrong.hits, answers.none.hits]
    };
    assert_eq!(counts(Question::Cause), [1, 1, 1]);
    assert_eq!(counts(Question::LimitedBy), [2, 0, 1]);
    assert_eq!(counts(Question::Variant), [0, 0, 0]);

    let confusion = Confusion::of_answers(&outcomes, Question::Cause);
    assert_eq!(
        confusion.verdicts,
        ["policer", "send_buffer", "capacity", "none"]
    );
    assert_eq!(confusion.rows[0], ("policer".into(), vec![1, 0, 1, 0]));
}
