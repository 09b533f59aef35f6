//! Signals, and files that are written while the input still flows.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::*;

/// Starts a shell line in which `$0` is our binary, and feeds it the example without ending it.
fn start(desk: &Desk, line: &str) -> Child {
    let mut child = Command::new("sh")
        .args(["-c", line, env!("CARGO_BIN_EXE_whichcca")])
        .current_dir(desk.0.path())
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // It is far more than a pipe holds, so the command is reading once this returns.
    let bytes = capture(Format::PcapNanos, download());
    child.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    child
}

fn send(signal: &str, child: &Child) {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_signal_leaves_the_earlier_result_and_no_temporary_file() {
    for command in ["identify", "flows", "features", "report"] {
        for (name, number) in [("HUP", 1), ("TERM", 15)] {
            let desk = Desk::new().file("out", "old");
            let mut child = start(&desk, &format!("exec \"$0\" {command} - -o out"));
            send(name, &child);
            assert_eq!(child.wait().unwrap().signal(), Some(number), "{command}");
            assert_eq!(std::fs::read(desk.path("out")).unwrap(), b"old");
            assert_eq!(desk.0.path().read_dir().unwrap().count(), 1, "{command}");
        }
    }
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let desk = Desk::new();
    let mut child = start(&desk, "trap '' HUP; exec \"$0\" - -o out.json");
    send("HUP", &child);
    assert!(child.wait().unwrap().success() && desk.path("out.json").exists());
}

fn wait_for_final_rows(desk: &Desk, name: &str, count: usize) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while std::fs::read_to_string(desk.path(name))
        .unwrap()
        .matches("final")
        .count()
        < count
    {
        assert!(Instant::now() < deadline, "no final row in {name}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn the_rows_of_watch_can_be_tailed_and_survive_a_kill_and_a_restart() {
    let desk = Desk::new();
    let mut killed = start(&desk, "exec \"$0\" watch - -o out.csv");
    wait_for_final_rows(&desk, "out.csv", 1);
    killed.kill().unwrap();
    killed.wait().unwrap();
    let mut hung_up = start(&desk, "exec \"$0\" watch - -o out.csv");
    let _still_open = hung_up.stdin.take();
    send("HUP", &hung_up);
    assert!(hung_up.wait().unwrap().success());
    let rows = std::fs::read_to_string(desk.path("out.csv")).unwrap();
    let lines = |start| rows.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!([lines("event,"), lines("final,")], [1, 2]);
    assert_eq!(desk.0.path().read_dir().unwrap().count(), 1);
}

#[test]
fn watch_takes_the_filters_and_the_key_of_identify_and_times_its_events() {
    let desk = Desk::new().file("key", "secret");
    let bytes = capture(Format::PcapNanos, download());
    let last = |line: &str| parse(&texts(desk.command(line).write_stdin(bytes.clone()), 0).0).pop();
    for flags in [
        "--port 1",
        "--host 10.0.0.0/8",
        "--max-bytes 1MB",
        "--until 1980-01-01",
    ] {
        assert_eq!(last(&format!("watch - {flags}")), None, "{flags}");
    }
    let flags = format!("--host {SERVER} --key-file key --format json");
    let mut watched = last(&format!("watch - {flags}")).unwrap();
    let fields = watched.as_object_mut().unwrap();
    assert_eq!(fields.remove("event").unwrap(), "final");
    assert!(fields.remove("time").unwrap().as_str() > fields["start"].as_str());
    assert!(!watched.to_string().contains(SERVER));
    assert_eq!(watched, last(&format!("identify - {flags}")).unwrap());
}
