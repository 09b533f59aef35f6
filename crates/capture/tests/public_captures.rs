//! Other people's captures, against the counts in their `expected.tsv`.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use whichcca_capture::Reader;

#[test]
#[ignore = "system test: needs ../shared/captures/formats"]
fn public_captures_give_the_expected_counts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/captures/formats");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let mut faults = Vec::new();
    assert!(table.lines().count() > 1);
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let [file, connections, packets, payload, covers, ..] = cells[..] else {
            panic!("short row: {row}");
        };
        let (mut segments, mut bytes, mut pairs) = (0, 0, HashSet::new());
        let mut reader = Reader::new();
        let result = reader.read_path(&folder.join(file), |segment| {
            segments += 1;
            bytes += u64::from(segment.payload);
            pairs.insert((
                segment.domain,
                segment.src.min(segment.dst),
                segment.src.max(segment.dst),
            ));
            ControlFlow::Continue(())
        });
        let allows = |cell: &str, count: u64| cell.split('|').any(|it| it == count.to_string());
        // Telling apart the connections of one pair of ports is the tracker's job.
        let pairs_fit = match covers.contains("port reuse") {
            true => pairs.len() <= connections.parse().unwrap(),
            false => allows(connections, pairs.len() as u64),
        };
        let summary = reader.finish();
        let cut_fits = summary.cut_short == file.starts_with("made_cut");
        if !(result.is_ok()
            && allows(packets, segments)
            && allows(payload, bytes)
            && pairs_fit
            && cut_fits)
        {
            let found = (pairs.len(), segments, bytes);
            faults.push(format!("{file}: {found:?}, not ({connections}, {packets}, {payload}); {result:?} {summary:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
