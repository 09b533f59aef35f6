//! The distortions. Each draws its parameters, and describes them.
#![expect(
    clippy::ptr_arg,
    reason = "all kinds have one signature, and some add packets"
)]

use fastrand::Rng;
use whichcca_identify::capture::{Flags, Nanos};

use super::Packet;

pub type Kind = (&'static str, fn(&mut Vec<Packet>, &mut Rng) -> String);

pub const REPAIRABLE: &[Kind] = &[
    ("copies", copies),
    ("copies from another point", copies_from_another_point),
    ("copies with new IP ids", copies_with_new_ids),
    ("a network for each direction", split_directions),
    ("directions written in turns", written_in_turns),
    ("skew", skew),
    ("clock step", clock_step),
    ("wild stamp", wild_stamp),
    ("false ACK", false_ack),
    ("false SACK block", false_sack),
    ("old connection's answer", old_answer),
    ("smaller own MSS", smaller_own_mss),
    ("Accurate ECN", accurate_ecn),
    ("keep-alives", keep_alives),
];

pub const LOSSY: &[Kind] = &[
    ("sampled", sampled),
    ("dropped at random", dropped),
    ("outage of the capture", outage),
    ("no pure ACKs", no_pure_acks),
    ("unshifted SACK blocks", unshifted_sacks),
    ("stuck echo", stuck_echo),
    ("no handshake or options", bare),
];

const MICROSECOND: Nanos = 1_000;
const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1_000_000_000;

/// Evenly spread over the orders of magnitude.
fn span(rng: &mut Rng, least: Nanos, most: Nanos) -> Nanos {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())) as Nanos
}

fn sort(packets: &mut [Packet]) {
    packets.sort_by_key(|packet| packet.segment.time);
}

fn somewhere(packets: &[Packet], rng: &mut Rng) -> usize {
    rng.usize(packets.len() / 10..packets.len() * 9 / 10)
}

fn add_copies(
    packets: &mut Vec<Packet>,
    lag: Nanos,
    mut change: impl FnMut(&mut Packet),
) -> String {
    for mut copy in packets.clone() {
        copy.segment.time += lag;
        change(&mut copy);
        packets.push(copy);
    }
    sort(packets);
    format!("{lag} ns later")
}

fn copies(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    add_copies(packets, span(rng, MICROSECOND, 30 * MILLISECOND), |_| {})
}

fn copies_from_another_point(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (lag, point) = (span(rng, MICROSECOND, 200 * MILLISECOND), rng.u8(..3));
    add_copies(packets, lag, |copy| match point {
        0 => copy.segment.hop_limit -= 1,
        1 => copy.vlan = Some(20),
        _ => copy.vni = Some(42),
    })
}

fn copies_with_new_ids(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (lag, hops) = (span(rng, MICROSECOND, 30 * MILLISECOND), rng.u8(..2));
    let lag = add_copies(packets, lag, |copy| {
        copy.segment.hop_limit -= hops;
        copy.segment.ip_id = Some(rng.u16(..));
    });
    format!("{lag}, {hops} hops")
}

fn split_directions(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let mut network = || {
        (
            rng.bool().then(|| rng.u16(1..4095)),
            rng.bool().then(|| rng.u32(..1 << 24)),
        )
    };
    let networks = [network(), network()];
    for packet in packets {
        (packet.vlan, packet.vni) = networks[usize::from(packet.is_senders())];
    }
    format!("{networks:?}")
}

fn written_in_turns(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (turn, first) = (span(rng, MILLISECOND, SECOND), rng.bool());
    packets.sort_by_key(|packet| (packet.segment.time / turn, packet.is_senders() != first));
    format!("{turn} ns")
}

fn skew(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (lag, data_is_late) = (span(rng, MICROSECOND, 20 * MILLISECOND), rng.bool());
    for packet in packets
        .iter_mut()
        .filter(|it| it.is_senders() == data_is_late)
    {
        packet.segment.time += lag;
    }
    sort(packets);
    format!("{lag} ns, data late: {data_is_late}")
}

fn clock_step(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let step = span(rng, 100 * MILLISECOND, 3600 * SECOND) * if rng.bool() { 1 } else { -1 };
    let from = somewhere(packets, rng);
    for (place, packet) in packets.iter_mut().enumerate() {
        packet.segment.time += 7200 * SECOND + if place >= from { step } else { 0 };
    }
    format!("{step} ns")
}

fn wild_stamp(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let place = somewhere(packets, rng);
    let time = &mut packets[place].segment.time;
    *time = if rng.bool() {
        0
    } else {
        *time + span(rng, 10 * SECOND, 1 << 56)
    };
    format!("{time} ns")
}

fn an_ack(packets: &[Packet], rng: &mut Rng) -> usize {
    let from = somewhere(packets, rng);
    from + packets[from..]
        .iter()
        .position(|it| !it.is_senders())
        .unwrap()
}

fn false_ack(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (place, beyond) = (an_ack(packets, rng), span(rng, 1 << 20, 1 << 30) as u32);
    let mut ack = packets[place].clone();
    ack.segment.ack = ack.segment.ack.wrapping_add(beyond);
    packets.insert(place, ack);
    format!("{beyond} bytes ahead")
}

fn false_sack(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (place, beyond) = (an_ack(packets, rng), span(rng, 1 << 20, 1 << 30) as u32);
    let edges = [beyond, beyond + 1448].map(|it| packets[place].segment.ack.wrapping_add(it));
    packets[place].sack = edges.map(u32::to_be_bytes).concat();
    format!("{beyond} bytes ahead")
}

/// The first SYN meets a socket in TIME-WAIT, and the client resets that and tries again.
fn old_answer(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (syn, mut answer) = (packets[0].clone(), packets[1].clone());
    (answer.segment.seq, answer.segment.ack) = (rng.u32(..), rng.u32(..));
    (answer.segment.flags, answer.options) = (Flags::ACK, Vec::new());
    let mut reset = syn.clone();
    (reset.segment.time, reset.segment.seq) = (answer.segment.time, answer.segment.ack);
    (reset.segment.flags, reset.options) = (Flags::RST, Vec::new());
    let ack = answer.segment.ack;
    packets.iter_mut().for_each(|it| it.segment.time += SECOND);
    packets.splice(..0, [syn, answer, reset]);
    format!("ack {ack}")
}

fn smaller_own_mss(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let mss = rng.u16(536..1460);
    let syn = packets.iter_mut().find(|it| it.is_senders()).unwrap();
    assert_eq!(syn.options[..2], [2, 4]);
    syn.options[2..4].copy_from_slice(&mss.to_be_bytes());
    mss.to_string()
}

fn accurate_ecn(packets: &mut Vec<Packet>, _: &mut Rng) -> String {
    for (place, packet) in packets.iter_mut().enumerate() {
        let ace = [0b111, 0b010, 0b010].get(place).unwrap_or(&0b101);
        packet.segment.ae = ace & 0b100 != 0;
        packet.segment.flags.0 = packet.segment.flags.0 & 0x3f | (ace & 0b11) << 6;
    }
    "no marks".into()
}

/// The client, which sent only its request, tests the connection with that request's last byte.
fn keep_alives(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let count = rng.usize(1..10);
    for _ in 0..count {
        let place = an_ack(packets, rng);
        let mut probe = packets[place].clone();
        (probe.segment.seq, probe.segment.payload) = (probe.segment.seq.wrapping_sub(1), 1);
        packets.insert(place + 1, probe);
    }
    count.to_string()
}

fn sampled(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let one_in = span(rng, 2, 100) as usize;
    let mut places = (0..one_in).cycle();
    packets.retain(|_| places.next() == Some(0));
    format!("1 in {one_in}")
}

fn dropped(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let share = rng.f64() * 0.6;
    packets.retain(|_| rng.f64() >= share);
    format!("{share:.2}")
}

fn outage(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let from = packets[somewhere(packets, rng)].segment.time;
    let length = span(rng, 50 * MILLISECOND, 5 * SECOND);
    packets.retain(|it| !(from..from + length).contains(&it.segment.time));
    format!("{length} ns")
}

fn no_pure_acks(packets: &mut Vec<Packet>, _: &mut Rng) -> String {
    packets.retain(|it| it.segment.payload > 0 || it.segment.flags.any(Flags::SYN | Flags::FIN));
    String::new()
}

fn unshifted_sacks(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let shift = rng.u32(..);
    for edge in packets.iter_mut().flat_map(|it| it.sack.as_chunks_mut().0) {
        *edge = u32::from_be_bytes(*edge).wrapping_add(shift).to_be_bytes();
    }
    shift.to_string()
}

fn stuck_echo(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let (from, mut stuck) = (rng.usize(..packets.len() / 2), None);
    let data = packets[from..].iter_mut().filter(|it| it.is_senders());
    for timestamps in data.filter_map(|it| it.segment.timestamps.as_mut()) {
        timestamps.echo = *stuck.get_or_insert(timestamps.echo);
    }
    format!("from packet {from}")
}

fn bare(packets: &mut Vec<Packet>, rng: &mut Rng) -> String {
    let from = span(rng, 3, packets.len() as Nanos / 4) as usize;
    packets.drain(..from);
    for packet in packets {
        (packet.segment.timestamps, packet.sack) = (None, Vec::new());
    }
    format!("from packet {from}")
}
