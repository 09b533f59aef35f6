//! Real stacks' transfers in `fixtures/quic`, against their own reports and against tshark.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use whichcca_capture::{Datagram, Segment, Sink};
use whichcca_flow::{Direction, cuts};
use whichcca_quic::{ClientHello, Frame, Keylog, Keys, Packet, Plaintext, Protected, packets};
use whichcca_scan::Source;

use super::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/quic")
        .join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

fn sender(name: &str, tap: &str, secrets: Secrets) -> Direction {
    let bytes = std::fs::read(fixture(&format!("{name}.{tap}.pcap.zst"))).unwrap();
    let scanner = Scanner {
        secrets,
        ..Scanner::default()
    };
    scan_with(&scanner, &bytes).0.remove(0).s2c
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Asserts that the steps' flight and RTT are usually within `tolerance` of the stack's window and
/// smoothed RTT, and that the window was cut to about `kept`.
#[track_caller]
fn assert_follows_stack(name: &str, sender: &Direction, tolerance: f64, kept: f64) {
    let truth = text(&format!("{name}.truth.csv"));
    let parse = |line: &str| Vec::from_iter(line.split(',').map(|it| it.parse::<f64>().unwrap()));
    let truth = Vec::from_iter(truth.lines().skip(1).map(parse));
    let at_end = |step: &whichcca_flow::Step| {
        &truth[truth.partition_point(|row| row[0] * 1e9 < step.end() as f64) - 1]
    };
    let error = |measure: fn(&whichcca_flow::Step) -> f32, column: usize| {
        median(
            sender
                .steps
                .iter()
                .map(|step| (f64::from(measure(step)) / at_end(step)[column] - 1.0).abs()),
        )
    };
    assert!(error(|step| step.flight, 1) < tolerance);
    assert!(error(|step| step.rtt_mean * 1e3, 3) < tolerance);
    let last_cut = f64::from(cuts(&sender.steps).last().unwrap().ratio());
    assert!((last_cut - kept).abs() < 0.06, "{last_cut}");
}

#[test]
fn with_secrets_both_ends_show_the_stacks_window_and_rtt() {
    let [at_sender, at_receiver] =
        ["sender", "receiver"].map(|tap| sender("reno", tap, keylog(&text("reno.keylog"))));
    assert_follows_stack("reno", &at_sender, 0.05, 0.5);
    assert_follows_stack("reno", &at_receiver, 0.05, 0.5);
    assert_eq!(at_receiver.vantage, Some(Vantage::Receiver));
    assert_eq!(at_receiver.loss_events, at_sender.loss_events);
}

#[test]
fn without_secrets_the_sender_shows_them_and_the_receiver_hides_the_queue() {
    assert_follows_stack(
        "reno",
        &sender("reno", "sender", Secrets::Ignored),
        0.1,
        0.5,
    );
    assert_follows_stack(
        "cubic",
        &sender("cubic", "sender", Secrets::Ignored),
        0.1,
        0.7,
    );
    let at_receiver = sender("reno", "receiver", Secrets::Ignored);
    assert!(
        at_receiver
            .steps
            .iter()
            .all(|step| at_receiver.hides_queue(step))
    );
}

#[test]
fn small_blocks_give_the_same_flight_as_one() {
    let mut scanner = Scanner {
        secrets: keylog(&text("reno.keylog")),
        ..Scanner::default()
    };
    let bytes = std::fs::read(fixture("reno.sender.pcap.zst")).unwrap();
    let whole = scan_with(&scanner, &bytes).0.remove(0).s2c;
    scanner.settings.max_steps = 8;
    let in_blocks = scan_with(&scanner, &bytes).0.remove(0).s2c;
    assert_eq!(in_blocks.steps, whole.thinned(8).steps);
}

#[derive(Default)]
struct Datagrams(Vec<(bool, Vec<u8>)>);

impl Sink for Datagrams {
    fn take(&mut self, _: &Segment<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        self.0
            .push((datagram.src.port == 443, datagram.captured.to_vec()));
        ControlFlow::Continue(())
    }
}

/// The number and the ACK frame's fields of each datagram that is one 1-RTT packet, as tshark prints them.
fn decrypt(datagrams: &[(bool, Vec<u8>)], secrets: &Keylog) -> Vec<String> {
    let (mut hello, mut id_lens) = (ClientHello::default(), [0; 2]);
    let (mut expected, mut lines) = ([0; 2], Vec::new());
    for (is_server, bytes) in datagrams {
        let side = usize::from(*is_server);
        hello.push(bytes, bytes.len());
        if let Some(Packet::Long(header)) = packets(bytes, bytes.len()).next() {
            id_lens[1 - side] = header.source.unwrap().len();
            continue;
        }
        let secret = secrets.get(&hello.random().unwrap()).unwrap().application[side].unwrap();
        let (packet, mut plaintext) = (
            Protected::short(bytes, bytes.len(), id_lens[side]),
            Plaintext::default(),
        );
        let first_keys = secret
            .ciphers()
            .iter()
            .map(|&cipher| Keys::new(Version::V1, cipher, secret));
        let opened = first_keys
            .flat_map(|keys| [keys.updated(), keys])
            .find_map(|keys| {
                let header = keys.unmask(&packet, expected[side])?;
                keys.open(&packet, header, &mut plaintext)
                    .map(|_| header.number)
            });
        expected[side] = opened.unwrap();
        let ranges = plaintext.frames().flat_map(|frame| match frame {
            Frame::Ack(ack) => ack.ranges().collect(),
            _ => Vec::new(),
        });
        let ranges = Vec::from_iter(ranges);
        let length =
            |range: &std::ops::RangeInclusive<u64>| (range.end() - range.start()).to_string();
        let gaps = ranges
            .windows(2)
            .map(|pair| (pair[0].start() - pair[1].end() - 2).to_string());
        lines.push(
            [
                expected[side].to_string(),
                ranges
                    .first()
                    .map_or(String::new(), |it| it.end().to_string()),
                ranges.first().map_or(String::new(), length),
                Vec::from_iter(gaps).join(","),
                Vec::from_iter(ranges.iter().skip(1).map(length)).join(","),
            ]
            .join("\t"),
        );
    }
    lines
}

fn tshark(filter: &str, fields: &[&str]) -> Vec<String> {
    let output = Command::new("tshark")
        .arg("-r")
        .arg(fixture("whole.sender.pcap.zst"))
        .arg(format!(
            "-otls.keylog_file:{}",
            fixture("whole.keylog").display()
        ))
        .args(["-Y", filter, "-T", "fields"])
        .args(fields.iter().map(|field| format!("-equic.{field}")))
        .output()
        .expect("tshark is installed");
    assert!(output.status.success());
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "system test: needs tshark"]
fn packet_numbers_ack_ranges_and_bytes_agree_with_tshark() {
    let (mut datagrams, secrets) = (Datagrams::default(), Keylog::default());
    secrets.add(text("whole.keylog").as_bytes());
    Scanner::default().segments(
        Source::Path(&fixture("whole.sender.pcap.zst")),
        &mut datagrams,
    );
    let fields = [
        "packet_number",
        "ack.largest_acknowledged",
        "ack.first_ack_range",
        "ack.gap",
        "ack.ack_range",
    ];
    let theirs = tshark("quic.short && !quic.long.packet_type", &fields);
    assert!(theirs.len() > 200 && theirs.iter().any(|line| line.contains(',')));
    assert_eq!(decrypt(&datagrams.0, &secrets), theirs);

    // A frame at offset 0 has no offset field.
    let fields = [
        "stream.stream_id",
        "stream.off",
        "stream.offset",
        "stream_data",
    ];
    let (mut highest, mut sent) = (BTreeMap::new(), 0);
    for line in tshark("udp.srcport == 443 && quic.stream.stream_id", &fields) {
        let [ids, has_offsets, offsets, data] = Vec::from_iter(line.split('\t'))[..] else {
            panic!("four fields");
        };
        let mut offsets = offsets.split(',');
        for ((id, has_offset), data) in ids
            .split(',')
            .zip(has_offsets.split(','))
            .zip(data.split(','))
        {
            let offset = match has_offset {
                "1" | "True" => offsets.next().unwrap().parse().unwrap(),
                _ => 0,
            };
            let len = data.bytes().take_while(u8::is_ascii_hexdigit).count() as u64 / 2;
            let end: &mut u64 = highest.entry(id.to_string()).or_default();
            (*end, sent) = ((*end).max(offset + len), sent + len);
        }
    }
    let ours = sender("whole", "sender", Secrets::Keylog(secrets));
    assert_eq!(ours.bytes, highest.values().sum::<u64>());
    assert!(ours.retransmitted_bytes > 0);
    assert_eq!(ours.bytes + ours.retransmitted_bytes, sent);
}
