//! Other protocols, damaged connections and floods.

use fastrand::Rng;
use whichcca_capture::Skip;
use whichcca_capture::build::capture;

use super::*;

#[test]
fn other_protocols_on_port_443_are_counted_as_udp() {
    let mut rng = Rng::with_seed(1);
    let dtls: &[u8] = &[0x17, 0xfe, 0xfd];
    let (wireguard, openvpn, obfuscated) = (&[4, 0, 0, 0][..], &[0x48, 0, 0, 1][..], &[][..]);
    for start in [dtls, wireguard, openvpn, obfuscated] {
        let mut lines = Download {
            ends: [endpoint(1, 50_000), endpoint(2, 443)],
            ..Download::default()
        }
        .lines();
        for line in &mut lines {
            rng.fill(&mut line.bytes);
            line.bytes[..start.len()].copy_from_slice(start);
        }
        let file = capture(Format::Pcap, frames(&lines, 128));
        let (connections, scan) = scan_with(&Scanner::default(), &file);
        assert_eq!((connections.len(), scan.summary.quic.packets), (0, 0));
        assert_eq!(scan.summary.skipped[&Skip::Udp].packets, lines.len() as u64);
    }
}

#[test]
fn a_cut_forged_or_reordered_connection_loses_no_packet_from_the_counts() {
    let mut rng = Rng::with_seed(2);
    for seed in 0..300 {
        let download = Download {
            has_retry: rng.bool(),
            offload: rng.bool(),
            key_updates: vec![2],
            loss: Some(1),
            ..Download::default()
        };
        let mut lines = download.lines();
        for _ in 0..rng.usize(1..8) {
            let reach = if seed % 2 == 0 { 6 } else { lines.len() };
            let (at, other) = (rng.usize(..reach), rng.usize(..reach));
            let len = lines[at].bytes.len();
            match rng.u8(..4) {
                0 => lines[at].bytes.truncate(rng.usize(1..=len)),
                1 => lines[at].bytes[rng.usize(..len.min(40))] = rng.u8(..),
                2 => lines[at].time = lines[other].time,
                _ => lines.swap(at, other),
            }
        }
        let scanner = Scanner {
            secrets: keylog(&download.keylog()),
            ..Scanner::default()
        };
        let file = capture(Format::Pcap, frames(&lines, rng.usize(50..2_000)));
        let (connections, scan) = scan_with(&scanner, &file);
        let tracked = connections.iter().map(|it| it.c2s.packets + it.s2c.packets);
        assert_eq!(tracked.sum::<u64>(), scan.summary.quic.packets);
        assert_eq!(scan.summary.total().packets, lines.len() as u64);
    }
}

#[test]
fn a_flood_of_initials_gives_way_to_the_download_among_them() {
    let download = Download::default();
    let real = download.lines();
    let mut lines = real.clone();
    for count in 0..5_000_u16 {
        let mut forged = real[0].clone();
        forged.src = endpoint(3, 10_000 + count);
        forged.bytes[6..8].copy_from_slice(&(0x8000 | count).to_be_bytes());
        forged.time += RTT + 1 + i64::from(count) * MILLISECOND / 10;
        lines.push(forged);
    }
    lines.sort_by_key(|line| line.time);
    let mut scanner = Scanner {
        secrets: keylog(&download.keylog()),
        ..Scanner::default()
    };
    scanner.settings.max_connections = 100;
    let (mut connections, scan) =
        scan_with(&scanner, &capture(Format::PcapNanos, frames(&lines, WHOLE)));
    assert!(scan.evictions.half_open >= 4_900);
    connections.retain(|connection| connection.client == download.ends[0]);
    assert_measured(&connections, &download);
}
