//! What a newcomer is told.

use super::*;

#[test]
fn a_slip_on_the_command_line_gets_the_right_form() {
    let desk = Desk::new().pcap("a.pcap", &chatter(1));
    for (line, hint) in [
        ("flwos a.pcap", "did you mean `whichcca flows`"),
        ("wacth -i eth0", "did you mean `whichcca watch`"),
        (
            "https://localhost/big",
            "whichcca probe https://localhost/big",
        ),
        ("-r a.pcap", "`whichcca FILE`"),
        ("-i eth0", "`whichcca watch -i INTERFACE`"),
        ("flows a.pcap --json", "`--format json`"),
    ] {
        let errors = desk.run(line, 2).1;
        assert!(errors.contains(hint), "{line}: {errors}");
    }
    assert!(!desk.run("flows.pcap", 1).1.contains("did you mean"));
    desk.pcap("flow", &chatter(1)).run("flow", 0);
}

#[test]
fn an_empty_result_says_why_and_what_to_try() {
    let desk = Desk::new()
        .pcap("small.pcap", &chatter(2))
        .pcap("none.pcap", &[]);
    let desk = desk.pcap("idle.pcap", &exchange("10.0.0.1:2000", "10.0.0.2:80", 0, 0));
    for (line, hint) in [
        ("small.pcap", "2 senders sent too little to judge; --all"),
        (
            "flows small.pcap --port 22 --format json",
            "nothing passed the selection",
        ),
        ("idle.pcap", "no connection carried data"),
        ("none.pcap", "no TCP or QUIC traffic"),
    ] {
        let errors = desk.run(line, 0).1;
        assert!(errors.contains(hint), "{line}: {errors}");
    }
}

#[test]
fn answers_come_first_and_many_short_senders_are_summed_up() {
    let short = |port| {
        let mut left = 150;
        download_with(|segment| {
            let client = if is_server(segment.src) {
                &mut segment.dst
            } else {
                &mut segment.src
            };
            client.port = port;
            segment.time -= 100_000_000_000;
            left -= 1;
            left > 0
        })
    };
    let table = |count: u16, flags| {
        let mut frames: Vec<_> = (0..count).flat_map(|at| short(40_000 + at)).collect();
        frames.extend(download());
        Desk::new()
            .pcap("a.pcap", &frames)
            .run(&format!("a.pcap {flags}"), 0)
            .0
    };
    for listed in [table(2, ""), table(6, "--all")] {
        assert!(
            listed.find("cubic").unwrap() < listed.find(":40001").unwrap(),
            "{listed}"
        );
    }
    let summed = table(6, "");
    assert!(
        summed.contains("6 senders were too short") && !summed.contains(":40001"),
        "{summed}"
    );
}

#[test]
fn a_tables_headings_sort_it() {
    let frames = [(2001, 300), (2002, 100), (2003, 2000)]
        .map(|(port, payload)| exchange(&format!("10.0.0.1:{port}"), "10.0.0.2:80", payload, 0));
    let desk = Desk::new().pcap("a.pcap", frames.as_flattened());
    assert_eq!(
        column(&desk.rows("a.pcap --all --sort -Size"), "sport"),
        [2003, 2001, 2002]
    );
    assert_eq!(
        column(&desk.rows("flows a.pcap --sort up"), "client_port"),
        [2002, 2001, 2003]
    );
    for command in [
        "identify --all",
        "flows",
        "identify --all --by host",
        "identify --all --by prefix",
    ] {
        let table = desk.run(&format!("{command} a.pcap"), 0).0;
        let headings = table.lines().next().unwrap().split("  ").map(str::trim);
        for heading in headings.filter(|it| !["", "Window"].contains(it)) {
            texts(
                desk.command(&format!("{command} a.pcap"))
                    .args(["--sort", heading]),
                0,
            );
        }
    }
}
