//! `--names`, `--by name` and `--host NAME`.

use serde_json::json;
use whichcca_identify::capture::Datagram;

use super::payloads::{carrying, client_hello, dns_response, download_named};
use super::*;

const CLIENT: &str = "10.0.0.1:50000";
const WEB_SERVER: &str = "10.0.0.2:443";
const SECOND: i64 = 1_000_000_000;

/// A segment from the client, whose stream starts just before the sequence numbers wrap.
fn request(offset: usize, second: i64) -> Segment<'static> {
    Segment {
        time: second * SECOND,
        src: end(CLIENT),
        dst: end(WEB_SERVER),
        seq: (u32::MAX - 500).wrapping_add(offset as u32),
        flags: Flags::ACK,
        ..Segment::default()
    }
}

fn syn(second: i64) -> Frame {
    let first = request(0, second);
    Frame::tcp(&Segment {
        seq: first.seq - 1,
        flags: Flags::SYN,
        ..first
    })
}

fn hello(name: &[u8], second: i64) -> Frame {
    carrying(request(0, second), &client_hello(name, usize::MAX))
}

fn answer(client: &str, message: &[u8], second: i64) -> Frame {
    Frame::udp(&Datagram {
        time: second * SECOND,
        src: end("10.0.0.53:53"),
        dst: end(client),
        payload: message.len() as u32,
        captured: message,
        ..Datagram::default()
    })
}

/// The name of each connection to port 443.
fn names(frames: &[Frame]) -> Vec<Value> {
    let desk = Desk::new().pcap("a.pcap", frames);
    column(
        &desk.rows("flows a.pcap --names --port 443 --sort start"),
        "name",
    )
}

#[test]
fn a_client_hello_gives_its_name_however_it_is_split() {
    for (record_bytes, segment_bytes) in
        [(9999, 9999), (9999, 536), (100, 9999), (3, 1400), (9999, 1)]
    {
        let stream = client_hello(b"WWW.example.org", record_bytes);
        let segments = stream.chunks(segment_bytes).enumerate();
        let segments = segments.map(|(at, bytes)| carrying(request(at * segment_bytes, 1), bytes));
        let frames: Vec<_> = [syn(1)].into_iter().chain(segments).collect();
        assert_eq!(
            names(&frames),
            ["www.example.org"],
            "{record_bytes} {segment_bytes}"
        );
    }
}

#[test]
fn its_segments_may_be_late_or_repeated_and_its_end_may_be_cut() {
    let stream = client_hello(b"example.org", usize::MAX);
    let part = |at: usize| carrying(request(at * 600, 1), stream.chunks(600).nth(at).unwrap());
    for order in [&[2, 1, 0][..], &[0, 0, 2, 0, 1], &[1, 2, 1, 0]] {
        let frames: Vec<_> = [syn(1)]
            .into_iter()
            .chain(order.iter().map(|&at| part(at)))
            .collect();
        assert_eq!(names(&frames), ["example.org"], "{order:?}");
    }
    assert_eq!(names(&[part(0), part(2), part(1)]), ["example.org"]);
    assert_eq!(names(&[part(0), part(2)]), [Value::Null]);
    assert_eq!(
        names(&[hello(b"example.org", 1).snap(1400)]),
        ["example.org"]
    );
    assert_eq!(names(&[hello(b"example.org", 1).snap(1370)]), [Value::Null]);
}

#[test]
fn a_connection_on_the_same_ports_has_a_name_of_its_own() {
    let reset = |second| {
        Frame::tcp(&Segment {
            flags: Flags::RST,
            ..request(5000, second)
        })
    };
    let later = |offset, flags| Segment {
        flags,
        ..request(offset, 300)
    };
    let frames = [
        syn(1),
        hello(b"first.example", 1),
        reset(2),
        Frame::tcp(&later(90_000, Flags::SYN)),
        carrying(
            later(90_001, Flags::ACK),
            &client_hello(b"second.example", 9999),
        ),
    ];
    assert_eq!(names(&frames), ["first.example", "second.example"]);
}

#[test]
fn dns_gives_the_name_that_this_client_last_asked_for_unless_tls_gives_one() {
    let lookup = |client, name, second| {
        answer(
            client,
            &dns_response(&[name, "a.cdn.example", "b.cdn.example"], "10.0.0.2"),
            second,
        )
    };
    let mut frames = vec![
        lookup("10.0.0.1:999", "old.example", 1),
        lookup("10.0.0.1:999", "WwW.example.org", 2),
        lookup("10.0.0.9:999", "neighbour.example", 3),
        syn(4),
        lookup("10.0.0.1:999", "later.example", 5),
    ];
    assert_eq!(names(&frames), ["www.example.org"]);
    assert_eq!(names(&frames[2..]), ["neighbour.example"]);
    assert_eq!(names(&frames[3..]), [Value::Null]);
    frames.push(hello(b"tls.example", 6));
    assert_eq!(names(&frames), ["tls.example"]);
}

#[test]
fn dns_may_go_over_tcp_and_answer_with_ipv6() {
    let message = dns_response(&["example.org"], "2001:db8::2");
    let from_resolver = Segment {
        src: end("10.0.0.53:53"),
        dst: end(CLIENT),
        ..request(0, 1)
    };
    let length = (message.len() as u16).to_be_bytes();
    let mut frames = vec![carrying(from_resolver, &[&length[..], &message].concat())];
    frames.extend(exchange("[2001:db8::1]:50000", "[2001:db8::2]:443", 10, 2));
    assert_eq!(names(&frames), ["example.org"]);
}

fn sites() -> Desk {
    Desk::new()
        .pcap(
            "d/1.pcap",
            &download_named("10.1.1.1:443", b"www.example.org"),
        )
        .pcap(
            "d/2.pcap",
            &download_named("10.1.1.2:443", b"www.example.org"),
        )
        .pcap("d/3.pcap", &download_named("10.1.1.3:443", b"example.net"))
        .pcap("d/4.pcap", &download_from("10.1.1.4:443"))
}

#[test]
fn names_are_read_only_when_asked_for_and_change_nothing_else() {
    let desk = sites();
    for command in ["identify", "flows", "identify --by host"] {
        let mut named = desk.rows(&format!("{command} d --names"));
        let names: Vec<_> = named.iter_mut().map(|row| row["name"].take()).collect();
        assert_eq!(
            json!(names),
            json!(["www.example.org", "www.example.org", "example.net", null])
        );
        assert_eq!(named, desk.rows(&format!("{command} d")));
        assert!(
            desk.run(&format!("{command} d --names"), 0)
                .0
                .contains("example.net")
        );
    }
    assert!(
        desk.run("report d --names -o -", 0)
            .0
            .contains("example.net")
    );
    assert!(!desk.run("report d -o -", 0).0.contains("example.net"));
    assert!(
        desk.run("d/4.pcap --names", 0)
            .1
            .contains("found no server's name")
    );
}

#[test]
fn a_name_has_one_row_for_all_its_addresses_and_for_no_client() {
    let rows = sites().rows("d --by name --all");
    let row = |it: &Value| json!([it["name"], it["src"], it["flows"], it["verdict"]]);
    let expected = json!([
        ["example.net", "10.1.1.3", 1, "cubic"],
        ["www.example.org", "10.1.1.1", 2, "cubic"],
        [null, "10.1.1.4", 1, "cubic"],
        [null, "192.0.2.2", 4, "undetermined"],
    ]);
    assert_eq!(Value::from_iter(rows.iter().map(row)), expected);
}

#[test]
fn a_host_may_be_a_domain_beside_addresses() {
    let desk = sites();
    let senders = |hosts| column(&desk.rows(&format!("d --host {hosts}")), "src");
    assert_eq!(senders("Example.org"), ["10.1.1.1", "10.1.1.2"]);
    assert_eq!(senders("example.net,10.1.1.4"), ["10.1.1.3", "10.1.1.4"]);
    assert!(senders("ample.org").is_empty());
}

#[test]
fn a_watch_has_names_and_selects_by_them() {
    let capture = std::fs::read(sites().path("d/3.pcap")).unwrap();
    let watched = |flags| {
        let desk = Desk::new();
        let mut command = desk.command(&format!("watch - {flags}"));
        let mut names = column(
            &parse(&texts(command.write_stdin(capture.clone()), 0).0),
            "name",
        );
        names.dedup();
        names
    };
    assert_eq!(watched("--names"), ["example.net"]);
    assert_eq!(watched("--host example.net"), ["example.net"]);
    assert_eq!(watched(""), [Value::Null]);
    assert!(watched("--host example.org").is_empty());
}

#[test]
fn names_are_refused_with_anonymizing() {
    let desk = sites().file("key", "secret");
    for line in [
        "d --names --anonymize",
        "d --by name --key-file key",
        "flows d --host example.org --anonymize",
        "report d -o - --names --anonymize",
        "watch - --names --anonymize",
    ] {
        let (rows, errors) = desk.run(line, 2);
        assert!(
            rows.is_empty() && errors.contains("cannot go with --anonymize"),
            "{line}"
        );
    }
}

#[test]
fn a_hostile_name_is_text_in_every_format() {
    let frames = download_named("10.1.1.1:443", b"=1+1</script><b>\x1b[2J\n");
    let desk = Desk::new().pcap("a.pcap", &frames);
    let text = r"=1+1</script><b>\027[2j\010";
    assert_eq!(column(&desk.rows("a.pcap --names"), "name"), [text]);
    assert!(desk.run("a.pcap --names", 0).0.contains(text));
    assert!(
        desk.run("a.pcap --names --format csv", 0)
            .0
            .contains(&format!("'{text}"))
    );
    let page = desk.run("report a.pcap --names -o -", 0).0;
    assert!(page.contains("=1+1") && !page.contains("</script><b>"));
}

#[test]
fn damaged_payload_never_costs_a_row() {
    let messages = [
        client_hello(b"example.org", 200),
        dns_response(&["a.example", "b.example"], "10.0.0.2"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut frames = Vec::new();
    for port in 1024..6024 {
        let [hello, response] = messages.clone().map(|mut bytes| {
            for _ in 0..3 {
                let at = random.usize(..bytes.len().min(120));
                bytes[at] = random.u8(..);
            }
            bytes.truncate(random.usize(1..bytes.len() * 2));
            bytes
        });
        let src = Endpoint {
            port,
            ..end(CLIENT)
        };
        frames.extend([
            answer(CLIENT, &response, 1),
            carrying(
                Segment {
                    src,
                    ..request(0, 1)
                },
                &hello,
            ),
        ]);
    }
    assert_eq!(names(&frames).len(), 5000);
}
