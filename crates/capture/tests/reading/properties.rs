//! What holds for any input, on seeded random ones.

use std::io::{self, Read};

use fastrand::Rng;
use whichcca_capture::build::{Format, Tunnel, capture};
use whichcca_capture::{Datagram, Ecn, LinkType, Sink};

use super::*;

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.usize(..4) {
        let at = rng.usize(..bytes.len());
        bytes[at] = if rng.bool() { 0 } else { rng.u8(..) };
    }
    if rng.u8(..4) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
}

fn any_frame(rng: &mut Rng) -> Frame {
    let segment = if rng.bool() { data() } else { data_v6() };
    let mut frame = Frame::tcp(&Segment {
        payload: rng.u32(..3000),
        ..segment
    });
    for _ in 0..rng.usize(..3) {
        frame = frame.tunnel(rng.choice(tunnels::TUNNELS).unwrap());
    }
    frame
}

#[test]
fn a_file_is_counted_as_its_frames_are_one_by_one() {
    let mut rng = Rng::with_seed(5);
    let frames = (0..5000).map(|_| {
        let ports = [
            rng.choice([443_u16, 53, 2152]).unwrap(),
            rng.choice([443, 4789, 40_000]).unwrap(),
        ];
        let ports = ports.map(u16::to_be_bytes);
        let mut frame = match rng.u8(..3) {
            0 => patched(
                patched(Frame::tcp(&data()), 23, &[17]),
                34,
                ports.as_flattened(),
            ),
            1 => patched(
                patched(Frame::tcp(&data_v6()), 20, &[17]),
                54,
                ports.as_flattened(),
            ),
            _ => any_frame(&mut rng),
        };
        damage(&mut rng, &mut frame.bytes);
        frame
    });
    let frames: Vec<_> = frames.collect();
    let (_, one_by_one) = decode_all(&frames, |_| ());
    assert!(one_by_one.quic.packets > 100);
    assert_eq!(read(&capture(Format::Pcap, frames)).summary, one_by_one);
}

#[test]
fn the_fast_path_agrees_with_the_general_decoder() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut frame = any_frame(&mut rng).relink(LinkType::RAW, &[]);
        damage(&mut rng, &mut frame.bytes);
        let describe = |segment: &Segment| format!("{segment:?}");
        // The same link layer under another number, for which there is no fast path.
        let general = decode(
            Frame {
                link: LinkType::RAW_DLT,
                ..frame.clone()
            },
            describe,
        );
        assert_eq!(decode(frame, describe), general);
    }
}

/// Takes the share `eagerness` of what the fast path offers.
struct Choosy {
    eagerness: f32,
    rng: Rng,
    packets: Vec<String>,
    offers_taken: usize,
}

impl Choosy {
    fn new(eagerness: f32, rng: Rng) -> Self {
        Self {
            eagerness,
            rng,
            packets: Vec::new(),
            offers_taken: 0,
        }
    }

    fn accepts_offer(&mut self) -> bool {
        let accepts = self.rng.f32() < self.eagerness;
        self.offers_taken += usize::from(accepts);
        accepts
    }
}

impl Sink for Choosy {
    fn take(&mut self, segment: &Segment) -> ControlFlow<()> {
        self.packets.push(format!("{segment:?}"));
        ControlFlow::Continue(())
    }

    fn try_take(&mut self, segment: &Segment) -> bool {
        self.accepts_offer() && self.take(segment).is_continue()
    }

    fn take_datagram(&mut self, datagram: &Datagram) -> ControlFlow<()> {
        self.packets.push(format!("{datagram:?}"));
        ControlFlow::Continue(())
    }

    fn try_take_datagram(&mut self, datagram: &Datagram) -> bool {
        self.accepts_offer() && self.take_datagram(datagram).is_continue()
    }

    /// An observer gets every packet from the general decoder.
    fn observes(&self) -> bool {
        self.eagerness == 0.0
    }
}

#[test]
fn a_sink_gets_the_same_segments_whichever_offers_it_takes() {
    let mut rng = Rng::with_seed(4);
    let mut offers_taken = 0;
    for _ in 0..500 {
        let format = rng.choice(containers::FORMATS).unwrap();
        let frames = (0..20).map(|_| {
            let options: &[u8] = match rng.u8(..4) {
                0 => &[],
                1 => &[1, 1, 5, 10, 0, 0, 0, 1, 0, 0, 0, 2],
                _ => data().options,
            };
            let segment = if rng.bool() { data() } else { data_v6() };
            let plain = Frame::tcp(&Segment {
                options,
                options_len: options.len() as u8,
                timestamps: None,
                ..segment
            });
            let mut frame = if rng.bool() {
                plain
            } else {
                any_frame(&mut rng)
            };

            if rng.bool() {
                damage(&mut rng, &mut frame.bytes);
            }
            frame
        });
        let mut file = capture(format, frames);
        damage(&mut rng, &mut file);
        let [never, sometimes, always] = [0.0, 0.7, 1.0].map(|eagerness| {
            let mut sink = Choosy::new(eagerness, rng.fork());
            let mut reader = Reader::new();
            let result = reader.read_bytes_into(&file, &mut sink);
            offers_taken += sink.offers_taken;
            (
                sink.packets,
                reader.finish(),
                result.map_err(|error| error.to_string()),
            )
        });
        assert_eq!(never, sometimes);
        assert_eq!(never, always);
    }
    assert!(offers_taken > 1000);
}

fn any_overlay_frame(rng: &mut Rng) -> Frame {
    let [inner, outer] = [(); 2].map(|()| if rng.bool() { data() } else { data_v6() });
    let ecn = rng.choice([Ecn::NotCapable, Ecn::Capable]).unwrap();
    let frame = match rng.u8(..4) {
        0 => Frame::udp(&Datagram {
            time: inner.time,
            src: Endpoint {
                port: rng.choice([443, 53]).unwrap(),
                ..inner.src
            },
            dst: inner.dst,
            payload: 1200,
            captured: b"payload",
            ecn,
            ..Datagram::default()
        }),
        _ => Frame::tcp(&Segment { ecn, ..inner }),
    };
    let tunnel = rng.choice([Tunnel::Vxlan(5), Tunnel::Geneve(6)]).unwrap();
    let mut maybe_tagged = |frame: Frame| match rng.u16(..8) {
        id @ ..2 => frame.vlan(id),
        _ => frame,
    };
    let frame = maybe_tagged(frame).tunnel_between(tunnel, [outer.src.address, outer.dst.address]);
    maybe_tagged(frame)
}

#[test]
fn the_fast_path_decodes_overlays_as_the_general_decoder_does() {
    let mut rng = Rng::with_seed(6);
    let frames = (0..30_000).map(|_| {
        let mut frame = any_overlay_frame(&mut rng);
        if rng.bool() {
            damage(&mut rng, &mut frame.bytes);
        }
        // With a wire length beyond the captured one, no length is unknown and no packet is held.
        frame.wire_len += 1;
        frame
    });
    let file = capture(Format::Pcap, frames);
    let [general, fast] = [0.0, 1.0].map(|eagerness| {
        let mut sink = Choosy::new(eagerness, rng.fork());
        let mut reader = Reader::new();
        reader.read_bytes_into(&file, &mut sink).unwrap();
        (sink, reader.finish())
    });
    assert!(fast.0.packets == general.0.packets);
    assert_eq!(fast.1, general.1);
    assert!(fast.0.offers_taken > 15_000, "{}", fast.0.offers_taken);
}

#[test]
fn every_frame_of_any_link_type_is_counted_once() {
    let mut rng = Rng::with_seed(2);
    let frames = (0..20_000).map(|_| {
        let mut frame = any_frame(&mut rng);
        damage(&mut rng, &mut frame.bytes);
        Frame {
            link: LinkType(if rng.bool() { 1 } else { rng.u16(..300) }),
            ..frame
        }
    });
    let frames: Vec<_> = frames.collect();
    let wire_bytes: u64 = frames.iter().map(|frame| u64::from(frame.wire_len)).sum();
    assert_eq!(decode_all(&frames, |_| ()).1.total().bytes, wire_bytes);
}

/// Gives a few bytes at a time, as a slow pipe does.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1.usize(1..150));
        self.0.read(&mut buffer[..len])
    }
}

#[test]
fn how_a_damaged_stream_is_chopped_does_not_change_the_result() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let format = rng.choice(containers::FORMATS).unwrap();
        let mut file = capture(format, (0..3).map(|_| any_frame(&mut rng))).repeat(2);
        damage(&mut rng, &mut file);
        let chopped = read_with(|reader, on_segment| {
            reader.read_borrowed(Trickle(&file, rng.fork()), on_segment)
        });
        let [a, b] = [read(&file), chopped].map(|it| {
            (
                it.times,
                it.summary,
                it.error.map(|error| error.to_string()),
            )
        });
        assert_eq!(a, b);
    }
}
