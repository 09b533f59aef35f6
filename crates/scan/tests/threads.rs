//! A large capture, which a second thread decodes.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use whichcca_capture::build::{Format, Frame, capture};
use whichcca_capture::{Endpoint, Flags, Segment};
use whichcca_scan::{LARGE_BYTES, Scanner, Source};

#[test]
fn a_panic_in_the_callback_reaches_the_caller() {
    // Each SYN has a new sequence number, and so ends the connection before it.
    let syn = |number: u32| Segment {
        time: 1_700_000_000_000_000_000 + i64::from(number) * 10_000_000,
        src: Endpoint {
            port: 40_000,
            ..Endpoint::default()
        },
        seq: number.wrapping_mul(1_000_003),
        flags: Flags::SYN,
        ..Segment::default()
    };
    let bytes = capture(Format::Pcap, (0..100_000).map(|n| Frame::tcp(&syn(n))));
    assert!(bytes.len() as u64 >= LARGE_BYTES);
    let (running, ended) = mpsc::channel::<()>();
    let scanning = thread::spawn(move || {
        let _running = running;
        let source = Source::Bytes {
            name: "syns",
            bytes: &bytes,
        };
        Scanner::default().scan(source, |_| -> ControlFlow<()> { panic!("in the callback") });
    });
    let outcome = ended.recv_timeout(Duration::from_secs(60));
    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected));
    assert!(scanning.join().is_err());
}
