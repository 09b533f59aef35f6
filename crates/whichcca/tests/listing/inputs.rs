//! Many captures, bad ones, and wrong usage.

use super::*;

#[test]
fn rows_keep_the_order_of_the_files_on_any_number_of_cores() {
    let sizes = [3000, 1, 700, 2, 1, 5000]
        .into_iter()
        .cycle()
        .take(40)
        .enumerate();
    let desk = sizes.fold(Desk::new(), |desk, (at, size)| {
        desk.pcap(
            &format!("d/{at:02}.pcap"),
            &chatter(size / (1 + at as u16) + 1),
        )
    });
    let alone = desk.run("flows d --format csv --jobs 1", 0).0;
    assert!(alone.lines().skip(1).map(|line| &line[..5]).is_sorted());
    assert!(alone.lines().last().unwrap().contains("39.pcap"));
    assert!(alone == desk.run("flows d --format csv --jobs 5", 0).0);
}

#[test]
fn many_senders_in_one_file_are_judged_alike_on_any_number_of_cores() {
    let servers = (0..24).map(|host| download_from(&format!("10.1.1.{host}:80")));
    let desk = Desk::new().pcap("a.pcap", &servers.flatten().collect::<Vec<_>>());
    let rows = desk.rows("a.pcap --jobs 3");
    assert_eq!(rows.len(), 24);
    assert_eq!(rows, desk.rows("a.pcap --jobs 1"));
}

#[test]
fn bad_inputs_are_named_and_the_rest_is_reported() {
    let desk = Desk::new().file("bad.pcap", "not a capture, but long enough to be one");
    let desk = desk
        .file("none/notes.txt", "")
        .pcap("good.pcap", &chatter(1));
    let (json, errors) = desk.run("flows bad.pcap gone.pcap none good.pcap --format json", 1);
    assert_eq!(column(&parse(&json), "file"), ["good.pcap"]);
    for message in ["bad.pcap: not a pcap", "gone.pcap: ", "none: no captures"] {
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn a_cut_capture_warns_once_and_succeeds() {
    let bytes = capture(Format::Pcap, chatter(3));
    let mut command = Desk::new().command("flows - --format json");
    let command = command
        .current_dir(repository())
        .write_stdin(&bytes[..bytes.len() - 5]);
    let (json, warnings) = texts(command, 0);
    assert_eq!(column(&parse(&json), "file"), ["-"; 3]);
    assert_eq!(warnings.matches("cut short").count(), 1);
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_fault() {
    let desk = Desk::new().pcap("a.pcap", &chatter(1));
    for (line, fault) in [
        ("", "Usage"),
        ("flows", "CAPTURE"),
        ("a.pcap --sort colour", "choose from file"),
        ("a.pcap --among cubik", "cubik"),
        ("a.pcap --host 192.0.2.300", "IP address"),
        ("a.pcap --since noon", "a time such as"),
        ("a.pcap --by prefix --prefix4 33", "at most 32"),
        ("a.pcap --prefix4 16", "--by prefix"),
        ("- -", "once"),
        ("features a.pcap --set rounds --smoothing 3", "--set paper"),
    ] {
        let (results, errors) = desk.run(line, 2);
        assert!(
            results.is_empty() && errors.contains(fault),
            "{line}: {errors}"
        );
    }
}

#[test]
fn a_table_of_features_needs_a_model_that_reads_them() {
    let desk = Desk::new().pcap("a.pcap", &download());
    desk.run("features a.pcap -o a.csv", 0);
    assert!(desk.run("a.csv", 1).1.contains("train --preset paper"));
    assert!(desk.run("flows a.csv", 1).1.contains("a.csv: a table"));
}

#[test]
fn the_memory_for_connections_has_a_flag() {
    let desk = Desk::new().pcap("a.pcap", &chatter(40_000));
    let warnings = |line: &str, status| desk.run(&format!("a.pcap {line}"), status).1;
    assert!(!warnings("", 0).contains("lack of room"));
    assert!(warnings("--max-memory 1MB", 0).contains("lack of room"));
    assert!(warnings("--max-memory 512", 2).contains("1MB or more"));
}
