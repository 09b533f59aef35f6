//! `identify`, `flows` and `features`, as a user runs them.

mod causes;
mod fields;
mod grouping;
mod hints;
mod inputs;
mod names;
mod outputs;
mod payloads;
mod peers;
mod quic;
mod rewritten;
mod selection;
#[cfg(unix)]
mod streams;
mod systems;
mod untidy;
mod wireshark;

use std::net::{IpAddr, SocketAddr};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;
use whichcca_identify::capture::build::{Format, Frame, capture};
use whichcca_identify::capture::{Endpoint, Flags, Reader, Segment};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The frames of the example download, each segment first given to `edit`, which may drop it.
fn download_with(mut edit: impl FnMut(&mut Segment<'_>) -> bool) -> Vec<Frame> {
    let mut frames = Vec::new();
    let path = repository().join("examples/download.pcap.gz");
    let read = Reader::new().read_path(&path, |segment| {
        let mut segment = *segment;
        frames.extend(edit(&mut segment).then(|| Frame::tcp(&segment)));
        ControlFlow::Continue(())
    });
    read.unwrap();
    frames
}

fn download() -> Vec<Frame> {
    download_with(|_| true)
}

/// The example's sender.
const SERVER: &str = "192.0.2.1";

fn is_server(end: Endpoint) -> bool {
    IpAddr::from(end.address) == SERVER.parse::<IpAddr>().unwrap()
}

/// The example download, sent from `server`.
fn download_from(server: &str) -> Vec<Frame> {
    download_with(|segment| {
        let ends = [&mut segment.src, &mut segment.dst].into_iter();
        ends.filter(|end| is_server(**end))
            .for_each(|it| *it = end(server));
        true
    })
}

fn end(text: &str) -> Endpoint {
    let socket: SocketAddr = text.parse().unwrap();
    Endpoint {
        address: socket.ip().into(),
        port: socket.port(),
    }
}

/// One segment of `payload` bytes and its ACK, `second`s after the epoch.
fn exchange(src: &str, dst: &str, payload: u32, second: i64) -> [Frame; 2] {
    let data = Segment {
        time: second * 1_000_000_000,
        src: end(src),
        dst: end(dst),
        flags: Flags::ACK,
        window: 1000,
        payload,
        ..Segment::default()
    };
    let ack = Segment {
        time: data.time + 1_000_000,
        src: data.dst,
        dst: data.src,
        ack: payload,
        payload: 0,
        ..data
    };
    [data, ack].map(|segment| Frame::tcp(&segment))
}

/// This many small connections, one after another.
fn chatter(count: u16) -> Vec<Frame> {
    let one = |at: u16| {
        exchange(
            &format!("10.0.0.1:{}", 2000 + at),
            "10.0.0.2:80",
            100,
            at.into(),
        )
    };
    (0..count).flat_map(one).collect()
}

/// A folder in which commands run.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    fn pcap(self, name: &str, frames: &[Frame]) -> Self {
        self.file(name, capture(Format::PcapNanos, frames))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_whichcca"));
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace());
        for setting in ["COLUMNS", "NO_COLOR", "CLICOLOR_FORCE"] {
            command.env_remove(setting);
        }
        command
    }

    /// Standard output and standard error of a command that must end with `status`.
    fn run(&self, line: &str, status: i32) -> (String, String) {
        texts(&mut self.command(line), status)
    }

    fn rows(&self, line: &str) -> Vec<Value> {
        parse(&self.run(&format!("{line} --format json"), 0).0)
    }
}

fn texts(command: &mut Command, status: i32) -> (String, String) {
    let output = command.assert().code(status).get_output().clone();
    [output.stdout, output.stderr]
        .map(|bytes| String::from_utf8(bytes).unwrap())
        .into()
}

fn parse(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}
