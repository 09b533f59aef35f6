//! `whichcca collect`, against sshd and nginx.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::process::{Process, fail, read, succeed, wait_until};
use crate::testbed::{Host, SERVER, SERVER_V6, Testbed};

fn server() -> Testbed {
    let mut bed = Testbed::new();
    bed.start_sshd();
    bed.limit(50, 20);
    bed
}

fn collect(bed: &Testbed, path: &str, arguments: &str) -> Command {
    bed.whichcca(&format!(
        "collect http://{SERVER}/{path} --ssh server -F ssh_config {arguments}"
    ))
}

/// The algorithms in the labels of `data`, whose captures must be all else that it holds.
fn labelled(bed: &Testbed) -> Vec<String> {
    let labels = fs::read_to_string(bed.path("data/labels.csv")).unwrap_or_default();
    assert_eq!(
        fs::read_dir(bed.path("data")).unwrap().count(),
        labels.lines().count()
    );
    let algorithm = |row: &str| {
        let cells: Vec<_> = row.split(',').collect();
        assert!(cells[0].ends_with(&format!("Z-{}.pcap", cells[1])), "{row}");
        assert!(bed.path("data").join(cells[0]).is_file());
        cells[1].to_owned()
    };
    labels.lines().skip(1).map(algorithm).collect()
}

/// An algorithm that a namespace may have as its default, and that is not the server's now.
fn other_default(bed: &Testbed) -> String {
    let setting = |name| read(format!("/proc/sys/net/ipv4/tcp_{name}congestion_control"));
    let now = bed.sh(
        Host::Server,
        "cat /proc/sys/net/ipv4/tcp_congestion_control",
    );
    let allowed = setting("allowed_");
    let other = allowed.split_whitespace().find(|name| *name != now.trim());
    other.expect("the host allows two algorithms").to_owned()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn collected_transfers_train_a_model_and_leave_the_server_as_it_was() {
    let bed = server();
    let before = bed.settings(Host::Server);
    let arguments = "-o data --cca reno,cubic,bbr --count 4 --max-bytes 4MB";
    let listed = succeed(&mut collect(&bed, "large", arguments));
    assert_eq!(listed.lines().count(), 12);
    assert_eq!(labelled(&bed), ["reno", "cubic", "bbr"].repeat(4));
    assert_eq!(bed.settings(Host::Server), before);
    succeed(&mut bed.whichcca("train data -o model --epochs 2"));
    let rows = succeed(&mut bed.whichcca("data --model model --format json"));
    assert_eq!(rows.lines().count(), 12);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn the_default_and_an_ipv6_route_can_be_switched_too() {
    let bed = server();
    let (before, other) = (bed.settings(Host::Server), other_default(&bed));
    succeed(&mut collect(
        &bed,
        "medium",
        &format!("-o data --switch default --cca {other}"),
    ));
    let over_ipv6 = format!(
        "collect http://[{SERVER_V6}]/medium --ssh server -F ssh_config -o data --cca cubic"
    );
    succeed(&mut bed.whichcca(&over_ipv6));
    assert_eq!(labelled(&bed), [&other, "cubic"]);
    assert_eq!(bed.settings(Host::Server), before);
}

/// Has the server run ssh's command line with `login`, in place of root's login shell.
fn log_in_with(bed: &Testbed, login: &str) {
    let key = read(bed.path("user.pub"));
    let forced = format!(r#"command="exec {login} -c \"$SSH_ORIGINAL_COMMAND\"" {key}"#);
    fs::write(bed.path("user.pub"), forced).unwrap();
    // ssh would otherwise compare the private key with the public key beside it.
    fs::copy(bed.path("user"), bed.path("private")).unwrap();
    let config = read(bed.path("ssh_config")).replace("/user\n", "/private\n");
    fs::write(bed.path("ssh_config"), config).unwrap();
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, OpenSSH and zsh"]
fn the_login_shell_may_be_zsh() {
    let bed = server();
    log_in_with(&bed, "zsh");
    succeed(&mut collect(&bed, "medium", "-o data --cca reno"));
    assert_eq!(labelled(&bed), ["reno"]);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl, OpenSSH and busybox"]
fn with_busybox_a_route_is_refused_for_its_true_cause_and_the_default_is_switched() {
    let bed = server();
    let links = "mkdir bin; for it in sh ip grep; do ln -s $(command -v busybox) bin/$it; done";
    bed.sh(Host::Server, links);
    let folder = bed.path("bin");
    log_in_with(&bed, &format!("env PATH={}:$PATH sh", folder.display()));
    let (before, other) = (bed.settings(Host::Server), other_default(&bed));
    let arguments = format!("-o data --cca {other}");
    let cause = "cannot switch the server's route: the server's ip lacks congctl";
    fail(&mut collect(&bed, "medium", &arguments), 1, cause);
    succeed(collect(&bed, "medium", &arguments).args(["--switch", "default"]));
    assert_eq!(labelled(&bed), [other]);
    assert_eq!(bed.settings(Host::Server), before);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn a_login_without_the_right_to_switch_is_told_of_sudo() {
    let bed = server();
    log_in_with(&bed, "setpriv --bounding-set -net_admin sh");
    let mut run = collect(&bed, "medium", "-o data --cca reno");
    fail(&mut run, 1, "needs root or --sudo");
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn failed_and_mislabelled_transfers_never_enter_the_dataset() {
    let bed = server();
    // A route's algorithm overrides the default.
    bed.use_algorithm("cubic");
    let before = bed.settings(Host::Server);
    for (path, arguments, message) in [
        (
            "medium",
            "--cca reno --switch default",
            "used cubic, not reno",
        ),
        ("missing", "--cca reno", "404"),
        ("small", "--cca reno", "choose a larger resource"),
        (
            "medium",
            "--cca reno,nonesuch",
            "lacks nonesuch; it has bbr",
        ),
    ] {
        fail(
            collect(&bed, path, arguments).args(["-o", "data"]),
            1,
            message,
        );
        assert_eq!(labelled(&bed), [""; 0]);
        assert_eq!(bed.settings(Host::Server), before);
    }
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn the_server_is_restored_however_a_run_is_ended() {
    let bed = server();
    let before = bed.settings(Host::Server);
    let arguments = format!("-o data --cca {}", other_default(&bed));
    for (switch, signal) in [
        ("route", "INT"),
        ("default", "TERM"),
        ("route", "KILL"),
        ("default", "KILL"),
    ] {
        let run = Process::start(collect(&bed, "large", &arguments).args(["--switch", switch]));
        wait_until("the server is switched", || {
            bed.settings(Host::Server) != before
        });
        if run.end(signal) == Some(1) {
            assert_eq!(bed.settings(Host::Server), before);
        } else {
            assert_eq!(signal, "KILL");
        }
        wait_until("the server is restored", || {
            bed.settings(Host::Server) == before
        });
        wait_until("the session is over", || {
            bed.sh(Host::Server, "ss -Htn state established").is_empty()
        });
        assert_eq!(labelled(&bed), [""; 0]);
    }
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn a_second_run_is_refused_for_the_same_folder_or_server() {
    let bed = server();
    let before = bed.settings(Host::Server);
    let first = Process::start(&mut collect(&bed, "large", "-o data --cca reno"));
    wait_until("the server is switched", || {
        bed.settings(Host::Server) != before
    });
    fail(
        &mut collect(&bed, "large", "-o data"),
        1,
        "another run is writing to it",
    );
    fail(
        &mut collect(&bed, "large", "-o other"),
        1,
        "another collect is using this server",
    );
    assert_eq!(first.end("INT"), Some(1));
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx, openssl and OpenSSH"]
fn the_server_is_restored_when_ssh_dies() {
    let bed = server();
    let before = bed.settings(Host::Server);
    let mut run = Process::start(&mut collect(&bed, "large", "-o data --cca reno,cubic"));
    wait_until("the server is switched", || {
        bed.settings(Host::Server) != before
    });
    let ssh = read(format!("/proc/{0}/task/{0}/children", run.0.id()));
    bed.sh(Host::Client, &format!("kill -KILL {ssh}"));
    wait_until("the server is restored", || {
        bed.settings(Host::Server) == before
    });
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
    assert_eq!(labelled(&bed), [""; 0]);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn the_server_restores_itself_when_a_silent_clients_lease_runs_out() {
    let bed = Testbed::new();
    let before = bed.settings(Host::Server);
    let mut shell = bed.command(Host::Server, "sh");
    let answers = fs::File::create(bed.path("answers")).unwrap();
    let mut shell = Process::start(shell.stdin(Stdio::piped()).stdout(answers));
    let mut input = shell.0.stdin.take().unwrap();
    let requests = [
        include_str!("../../../collect/src/server.sh"),
        "switch-route reno 1 10.0.2.2\n",
    ];
    for (number, request) in requests.into_iter().enumerate() {
        input.write_all(request.as_bytes()).unwrap();
        wait_until("it answers", || {
            read(bed.path("answers")) == "whichcca-ok\n".repeat(number + 1)
        });
    }
    wait_until("the shell ends", || shell.0.try_wait().unwrap().is_some());
    assert_eq!(bed.settings(Host::Server), before);
}
