//! QUIC from a capture's bytes to its connections: scripted downloads, and the lab's.

mod bad_input;
mod recorded;
mod script;

use whichcca_capture::LinkType;
use whichcca_capture::build::{CaptureWriter, Format};
use whichcca_flow::{CaptureFault, Connection, Decryption, Transport, Vantage};
use whichcca_quic::{Cipher, Version};
use whichcca_scan::{Scanner, Secrets};

use script::*;

const WHOLE: usize = usize::MAX;

fn decryption(connection: &Connection) -> Decryption {
    connection.s2c.quic.unwrap().decryption
}

/// Asserts that there is one connection, with the download's window, RTT and bytes.
#[track_caller]
fn assert_measured(connections: &[Connection], download: &Download) {
    let [connection] = connections else {
        panic!("{} connections", connections.len());
    };
    let sender = &connection.s2c;
    assert_eq!([connection.client, connection.server], download.ends);
    assert_eq!(decryption(connection), Decryption::Decrypted);
    let lost = u64::from(download.loss.is_some());
    assert_eq!(sender.bytes, (ROUNDS * WINDOW - lost) * DATA);
    assert_eq!((sender.retransmissions, sender.loss_events), (lost, lost));
    assert_eq!((sender.rtt.unwrap().median * 1e3).round(), 40.0);
    assert_eq!(sender.vantage, Some(Vantage::Sender));
    assert_eq!(sender.rounds, ROUNDS - 1);
    let window = (WINDOW * u64::from(DATAGRAM)) as f32;
    assert!(sender.steps.iter().all(|step| step.flight == window));
}

#[track_caller]
fn assert_decrypts(download: &Download, snap_length: usize) {
    let connections = scan(&download.lines(), snap_length, keylog(&download.keylog()));
    assert_measured(&connections, download);
    assert!(connections[0].s2c.faults.is_empty());
}

#[test]
fn each_version_and_cipher_decrypts_through_key_updates_whole_or_cut() {
    for version in [Version::V1, Version::V2] {
        for cipher in [
            Cipher::Aes128Gcm,
            Cipher::Aes256Gcm,
            Cipher::ChaCha20Poly1305,
        ] {
            let download = Download {
                version,
                cipher,
                key_updates: vec![3, 7, 9],
                loss: Some(5),
                ..Download::default()
            };
            assert_decrypts(&download, WHOLE);
            assert_decrypts(&download, 128);
        }
    }
}

#[test]
fn a_retry_a_greased_bit_empty_ids_and_offload_change_nothing() {
    let usual = Download::default;
    for download in [
        Download {
            has_retry: true,
            ..usual()
        },
        Download {
            greases_fixed_bit: true,
            ..usual()
        },
        Download {
            ids: [Vec::new(), vec![9; 20]],
            ..usual()
        },
        Download {
            offload: true,
            loss: Some(5),
            ..usual()
        },
        Download {
            ends: [endpoint(1, 1_000), endpoint(2, 60_000)],
            ..usual()
        },
    ] {
        assert_decrypts(&download, WHOLE);
    }
}

#[test]
fn a_connection_is_followed_to_a_new_port_by_its_old_id_or_by_one_that_it_announced() {
    let moved = |id: &[u8]| Download {
        migration: Some((8, id.to_vec())),
        ..Download::default()
    };
    assert_decrypts(&moved(b"new name"), WHOLE);
    assert_eq!(
        scan(&moved(b"a server").lines(), 128, Secrets::Ignored).len(),
        1
    );
    // Without the secrets nothing links a new id, as the protocol intends.
    assert_eq!(
        scan(&moved(b"new name").lines(), 128, Secrets::Ignored).len(),
        2
    );
}

#[test]
fn connections_on_one_socket_are_told_apart_side_by_side_or_in_turn() {
    let first = Download::default();
    let second = Download {
        seed: 2,
        ids: [b"other".to_vec(), b"its peer".to_vec()],
        ..Download::default()
    };
    for delay in [3 * RTT + 1, 100 * RTT] {
        let later = second.lines().into_iter().map(|line| Line {
            time: line.time + delay,
            ..line
        });
        let mut lines: Vec<_> = first.lines().into_iter().chain(later).collect();
        lines.sort_by_key(|line| line.time);
        let connections = scan(&lines, WHOLE, keylog(&(first.keylog() + &second.keylog())));
        assert_measured(&connections[..1], &first);
        assert_measured(&connections[1..], &second);
    }
}

#[test]
fn without_the_handshake_the_secrets_are_found_by_trial() {
    let download = Download {
        ends: [endpoint(1, 50_000), endpoint(2, 443)],
        ..Download::default()
    };
    let others = (2..30).map(|seed| {
        Download {
            seed,
            ..Download::default()
        }
        .keylog()
    });
    let secrets = keylog(&(download.keylog() + &String::from_iter(others)));
    let connections = scan(&download.lines()[3..], WHOLE, secrets);
    assert_eq!(decryption(&connections[0]), Decryption::Decrypted);
    assert_eq!(connections[0].s2c.bytes, ROUNDS * WINDOW * DATA);
    assert!(!connections[0].s2c.has_handshake());
}

#[test]
fn secrets_that_do_not_help_say_why_and_leave_sizes_and_times() {
    let download = Download::default();
    let other = Download {
        seed: 2,
        ..Download::default()
    }
    .keylog();
    let wrong = download
        .keylog()
        .replace("0202", "0404")
        .replace("0303", "0505");
    let without = scan(&download.lines(), WHOLE, Secrets::Embedded).remove(0);
    assert_eq!(decryption(&without), Decryption::NoSecrets);
    assert_eq!(without.transport(), Transport::Quic);
    assert_eq!(without.s2c.bytes, ROUNDS * WINDOW * u64::from(DATAGRAM));
    assert_eq!(without.s2c.loss(), None);
    for (text, snap_length, why) in [
        (other, WHOLE, Decryption::MissingSecrets),
        (wrong, WHOLE, Decryption::WrongSecrets),
        (download.keylog(), 70, Decryption::CutShort),
    ] {
        let connection = scan(&download.lines(), snap_length, keylog(&text)).remove(0);
        assert_eq!(decryption(&connection), why);
        assert_eq!(connection.s2c.steps, without.s2c.steps);
    }
}

#[test]
fn secrets_inside_a_pcapng_file_are_used_unless_they_are_to_be_ignored() {
    let download = Download::default();
    let mut writer = CaptureWriter::new(Vec::new(), Format::Pcapng, LinkType::ETHERNET).unwrap();
    writer.write_secrets(download.keylog().as_bytes()).unwrap();
    for frame in frames(&download.lines(), WHOLE) {
        writer.write(frame.record()).unwrap();
    }
    let file = writer.finish().unwrap();
    assert_measured(&scan_with(&Scanner::default(), &file).0, &download);
    let ignoring = Scanner {
        secrets: Secrets::Ignored,
        ..Scanner::default()
    };
    assert_eq!(
        decryption(&scan_with(&ignoring, &file).0[0]),
        Decryption::NoSecrets
    );
}

#[test]
fn copies_are_left_out_and_packets_that_only_the_capture_lacks_are_no_loss() {
    let download = Download::default();
    let secrets = || keylog(&download.keylog());
    let twice: Vec<_> = download
        .lines()
        .into_iter()
        .flat_map(|line| [line.clone(), line])
        .collect();
    let connections = scan(&twice, WHOLE, secrets());
    assert_measured(&connections, &download);
    assert_eq!(
        2 * connections[0].s2c.duplicates,
        connections[0].s2c.packets
    );

    let mut lines = download.lines();
    assert_eq!(lines.remove(80).src, download.ends[1]);
    let sender = scan(&lines, WHOLE, secrets()).remove(0).s2c;
    assert_eq!((sender.missed_bytes, sender.loss_events), (DATA, 0));
    assert!(sender.faults.contains(CaptureFault::MissingData));
}
