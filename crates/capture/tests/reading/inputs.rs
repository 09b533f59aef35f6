//! Compression, pipes and folders.

use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use whichcca_capture::build::{Format, capture};
use whichcca_capture::{Progress, expand, sort_by_first_packet};

use super::*;

#[derive(Clone, Copy, Debug)]
enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Lz4,
}

const COMPRESSIONS: [Compression; 5] = [
    Compression::Gzip,
    Compression::Zstd,
    Compression::Xz,
    Compression::Bzip2,
    Compression::Lz4,
];

fn compressed(compression: Compression, bytes: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match compression {
        Compression::Gzip => Box::new(flate2::read::GzEncoder::new(bytes, Default::default())),
        Compression::Zstd => Box::new(zstd::stream::read::Encoder::new(bytes, 1).unwrap()),
        Compression::Xz => Box::new(liblzma::read::XzEncoder::new(bytes, 1)),
        Compression::Bzip2 => Box::new(bzip2::read::BzEncoder::new(
            bytes,
            bzip2::Compression::fast(),
        )),
        Compression::Lz4 => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
            bytes
                .chunks(10_000)
                .for_each(|part| encoder.write_all(part).unwrap());
            return encoder.finish().unwrap();
        }
    };
    let mut out = Vec::new();
    encoder.read_to_end(&mut out).unwrap();
    out
}

#[test]
fn zstd_may_start_with_a_skippable_frame() {
    let skippable = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, 1, 2, 3, 4];
    let file = capture(Format::Pcap, transfer(10));
    let parts = file
        .chunks(300)
        .map(|part| [&skippable[..], &compressed(Compression::Zstd, part)].concat());
    assert_eq!(read(&parts.flatten().collect::<Vec<_>>()).times.len(), 10);
}

#[test]
fn a_compressed_stream_is_read_and_a_cut_one_is_a_warning() {
    let frames = transfer(4000);
    for compression in COMPRESSIONS {
        let file = compressed(compression, &capture(Format::Pcapng, &frames));
        let whole = read(&file);
        assert_eq!(
            (whole.times, whole.summary.cut_short),
            (times(&frames), false)
        );
        let cut = read(&file[..file.len() * 3 / 4]);
        assert!(
            cut.error.is_none() && cut.summary.cut_short,
            "{compression:?}: {:?}",
            cut.error
        );
        assert!(!cut.times.is_empty() && times(&frames).starts_with(&cut.times));
    }
}

#[test]
fn a_stream_of_several_members_is_read_to_its_end() {
    let file = capture(Format::Pcap, transfer(10));
    for compression in COMPRESSIONS {
        let members: Vec<u8> = file
            .chunks(300)
            .flat_map(|part| compressed(compression, part))
            .collect();
        assert_eq!(read(&members).times.len(), 10, "{compression:?}");
    }
}

#[test]
fn a_wrong_gzip_checksum_is_an_error() {
    let mut file = compressed(Compression::Gzip, &capture(Format::Pcap, transfer(10)));
    let checksum = file.len() - 8;
    file[checksum] ^= 1;
    assert!(read(&file).error.is_some());
}

#[test]
fn a_large_file_reads_the_same_on_one_thread_or_two() {
    let frames: Vec<_> = transfer(3000)
        .into_iter()
        .map(Frame::with_payload)
        .collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, capture(Format::Pcap, &frames)).unwrap();
    for ahead in [false, true] {
        let progress = Progress::default();
        let outcome = read_with(|reader, on_segment| {
            *reader = Reader::new().read_ahead(ahead).progress(progress.clone());
            reader.read_path(file.path(), on_segment)
        });
        assert_eq!(outcome.times, times(&frames));
        assert_eq!(progress.bytes(), fs::metadata(&file).unwrap().len());
    }
}

#[test]
fn a_packet_is_delivered_while_the_pipe_stays_open() {
    for format in containers::FORMATS {
        let (pipe, mut open_end) = io::pipe().unwrap();
        open_end.write_all(&capture(format, transfer(1))).unwrap();
        let mut reader = Reader::new();
        reader
            .read_stream(pipe, |_| ControlFlow::Break(()))
            .unwrap();
        let summary = reader.finish();
        assert_eq!((summary.tcp.packets, summary.stopped), (1, true));
    }
}

#[test]
fn fragments_join_across_rotated_files() {
    let outcome = read_with(|reader, on_segment| {
        let mut files = Frame::tcp(&data())
            .fragments(800)
            .into_iter()
            .map(|frame| capture(Format::Pcap, [frame]));
        files.try_for_each(|file| reader.read_stream(Cursor::new(file), &mut *on_segment))
    });
    assert_eq!(outcome.times, [START]);
}

#[test]
fn a_folder_gives_its_captures_by_name_or_by_time() {
    let folder = tempfile::tempdir().unwrap();
    let frames = transfer(3);
    let pcap = |index: usize| capture(Format::Pcap, [&frames[index]]);
    fs::create_dir(folder.path().join("sub")).unwrap();
    for (name, bytes) in [
        ("sub/trace", pcap(1)),
        ("ring.pcap2", pcap(2)),
        ("ring.pcap10", compressed(Compression::Gzip, &pcap(0))),
        ("damaged.PCAP.gz", b"not a capture".to_vec()),
        ("labels.csv", b"file,cca\n".to_vec()),
        ("._ring.pcap", Vec::new()),
        (".hidden", pcap(0)),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let paths = |names: [&str; 4]| names.map(|name| folder.path().join(name));
    let mut found = expand(folder.path());
    assert_eq!(
        found.files,
        paths(["damaged.PCAP.gz", "ring.pcap10", "ring.pcap2", "sub/trace"])
    );
    assert_eq!(found.left_out, [folder.path().join("labels.csv")]);
    assert_eq!(found.hidden, [folder.path().join(".hidden")]);
    let warnings = found.warnings();
    assert!(warnings[0].contains("labels.csv") && warnings[1].contains(".hidden"));
    sort_by_first_packet(&mut found.files);
    assert_eq!(
        found.files,
        paths(["ring.pcap10", "sub/trace", "ring.pcap2", "damaged.PCAP.gz"])
    );
    assert_eq!(expand(Path::new("-")).files, [Path::new("-")]);
}
