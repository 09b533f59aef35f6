//! Formats, files, tables and pipes.

use std::io::Write;
use std::process::Stdio;

use super::*;

#[test]
fn a_files_ending_chooses_its_format_unless_a_flag_does() {
    let desk = Desk::new().pcap("a.pcap", &chatter(2));
    for (flags, start) in [
        ("o.JSON", "{\"file\":"),
        (
            "o.csv",
            "file,client,client_port,server,server_port,packets,payload_bytes,c2s_",
        ),
        ("o.parquet", "PAR1"),
        ("o.txt", "Client"),
        ("o.csv --format json", "{"),
    ] {
        assert_eq!(desk.run(&format!("flows a.pcap -o {flags}"), 0).0, "");
        let written = std::fs::read(desk.path(flags.split(' ').next().unwrap())).unwrap();
        assert!(written.starts_with(start.as_bytes()), "{flags}");
    }
}

#[test]
fn no_input_capture_or_earlier_result_is_lost_to_a_slip() {
    let desk = Desk::new()
        .pcap("a.pcap", &chatter(1))
        .pcap("b.pcap", &chatter(2));
    let desk = desk.file("old.csv", "old");
    assert!(
        desk.run("old.csv -o ./old.csv", 2)
            .1
            .contains("overwrite an input")
    );
    assert!(
        desk.run("-o a.pcap b.pcap", 2)
            .1
            .contains("overwrite a capture")
    );
    desk.run("gone.pcap -o old.csv", 1);
    assert_eq!(std::fs::read(desk.path("old.csv")).unwrap(), b"old");
    assert_eq!(desk.rows("flows a.pcap").len(), 1);
    assert_eq!(desk.0.path().read_dir().unwrap().count(), 3);
}

#[test]
fn the_papers_table_is_csv_and_its_sizes_add_up() {
    let desk = Desk::new().pcap("a.pcap", &download());
    let header = "file,src,sport,dst,dport,time,size,Max_Winc,Mbps,Smoothed,rtt_ms\n";
    assert!(
        desk.run("features a.pcap --set paper", 0)
            .0
            .starts_with(header)
    );
    let rows = desk.rows("features a.pcap --smoothing 1");
    let sent: u64 = column(&rows, "size").iter().filter_map(Value::as_u64).sum();
    assert_eq!(desk.rows("flows a.pcap")[0]["s2c_payload_bytes"], sent);
    assert_eq!(column(&rows, "Smoothed"), column(&rows, "Mbps"));
    let rounds = desk.rows("features a.pcap --set rounds");
    assert!(rounds.len() > 50 && rounds[49]["round"] == 49 && rounds[49]["window"].is_f64());
}

#[test]
fn a_table_fits_its_width_and_keeps_both_ends() {
    let far = "[2001:db8:1111:2222:3333:4444:5555:6666]:50000";
    let small = exchange(far, &far.replace("6666", "7777"), 100, 0);
    let desk = Desk::new()
        .pcap("a.pcap", &download())
        .pcap("b.pcap", &small);
    for command in ["identify --all", "flows"] {
        for width in [60, 80, 140] {
            let mut command = desk.command(&format!("{command} a.pcap b.pcap"));
            let table = texts(command.env("COLUMNS", width.to_string()), 0).0;
            assert!(
                table.lines().all(|line| line.chars().count() <= width),
                "{table}"
            );
            assert!(table.contains("6666") && table.contains("7777"), "{table}");
        }
    }
    let table = desk.run("a.pcap", 0).0;
    assert!(
        table.contains('█') && table.contains("limited by the network"),
        "{table}"
    );
}

#[cfg(unix)]
#[test]
fn a_file_name_cannot_steer_the_terminal() {
    let desk = Desk::new()
        .pcap("d/\x1b[2J.pcap", &chatter(1))
        .file("d/\x1b[H.pcap", "");
    let (table, errors) = desk.run("flows d", 1);
    assert!(table.contains("[2J.pcap") && errors.contains("[H.pcap"));
    assert!(!(table + &errors).contains('\x1b'));
}

#[test]
fn colour_can_be_forced_and_forbidden() {
    let desk = Desk::new().pcap("a.pcap", &chatter(1));
    let mut forced = desk.command("flows a.pcap");
    assert!(
        texts(forced.env("CLICOLOR_FORCE", "1"), 0)
            .0
            .contains('\x1b')
    );
    assert!(!texts(forced.env("NO_COLOR", "1"), 0).0.contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_quiet_and_ends_an_endless_input() {
    let mut child = std::process::Command::new(env!("CARGO_BIN_EXE_whichcca"))
        .args(["flows", "-", "--format", "json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let mut input = child.stdin.take().unwrap();
    const FILE_HEADER: usize = 24;
    let refused = (0..2000).any(|round| {
        let syn = |port: u16| Segment {
            time: i64::from(round) * 100_000_000_000,
            src: end(&format!("10.0.0.1:{port}")),
            dst: end("10.0.0.2:80"),
            seq: round << 20,
            flags: Flags::SYN,
            ..Segment::default()
        };
        let bytes = capture(
            Format::Pcap,
            (1000..2000).map(|port| Frame::tcp(&syn(port))),
        );
        input
            .write_all(&bytes[if round == 0 { 0 } else { FILE_HEADER }..])
            .is_err()
    });
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert!(refused && output.status.success() && output.stderr.is_empty());
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let desk = Desk::new();
    assert!(desk.run("completions bash", 0).0.contains("--smoothing"));
    assert!(desk.run("man", 0).0.contains(r"\-\-among"));
    desk.run("man -o pages", 0);
    assert!(desk.path("pages/whichcca-flows.1").is_file());
}

#[cfg(unix)]
#[test]
fn help_reads_as_reviewed() {
    for command in ["", "identify", "flows", "features"] {
        let mut help = Desk::new().command(&format!("{command} --help"));
        let help = help.current_dir(repository()).env("COLUMNS", "100");
        insta::assert_snapshot!(
            format!("help {command}").trim().replace(' ', "_"),
            texts(help, 0).0
        );
    }
}

#[test]
fn no_output_replaces_the_key_or_the_saved_capture() {
    let desk = Desk::new()
        .pcap("a.pcap", &chatter(1))
        .file("key", "secret");
    std::fs::hard_link(desk.path("key"), desk.path("link")).unwrap();
    for line in [
        "a.pcap --key-file key -o key",
        "flows a.pcap --key-file key -o link",
        "report a.pcap --key-file key -o key",
        "watch -i lo -w new -o ./new",
    ] {
        assert!(desk.run(line, 2).1.contains("would overwrite"), "{line}");
    }
    assert_eq!(std::fs::read(desk.path("key")).unwrap(), b"secret");
    assert!(!desk.path("new").exists());
}
