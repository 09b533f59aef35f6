//! IP fragments.

use whichcca_capture::MAX_PENDING_DATAGRAMS;
use whichcca_capture::build::Tunnel;

use super::*;

fn payloads(frames: &[Frame]) -> Vec<u32> {
    decode_all(frames, |segment| segment.payload).0
}

#[test]
fn fragments_in_any_order_give_one_segment() {
    let mut rng = fastrand::Rng::with_seed(1);
    for segment in [data(), data_v6()] {
        for size in [8, 24, 512, 1472] {
            let mut frames = Frame::tcp(&segment).fragments(size);
            rng.shuffle(&mut frames);
            let (same, summary) = decode_all(&frames, |found| *found == segment);
            assert_eq!(
                (same, summary.tcp.packets),
                (vec![true], frames.len() as u64)
            );
        }
    }
}

#[test]
fn fragments_are_joined_inside_and_outside_a_tunnel() {
    let inner = Frame::tcp(&data()).fragments(800).into_iter().zip(0..);
    let tunnelled = inner.map(|(frame, n)| {
        Frame {
            time: START + n * 1000,
            ..frame
        }
        .tunnel(Tunnel::Vxlan(1))
    });
    let frames: Vec<_> = tunnelled.flat_map(|frame| frame.fragments(400)).collect();
    assert_eq!(payloads(&frames), [1448]);
}

#[test]
fn fragments_cut_by_the_snap_length_still_join() {
    let frames: Vec<_> = Frame::tcp(&data())
        .fragments(256)
        .into_iter()
        .map(|frame| frame.snap(54))
        .collect();
    assert_eq!(
        decode_all(&frames, |segment| (segment.payload, segment.options.len())).0,
        [(1448, 0)]
    );
}

#[test]
fn a_repeated_fragment_does_not_fill_a_hole() {
    let mut frames = Frame::tcp(&data()).fragments(496);
    frames[1] = frames[0].clone();
    let (found, summary) = decode_all(&frames, |_| ());
    assert_eq!(
        (
            found.len(),
            summary.skipped[&Skip::IncompleteFragments].packets
        ),
        (0, 3)
    );
}

#[test]
fn a_stale_fragment_is_not_joined_to_a_new_one() {
    let mut frames = Frame::tcp(&data()).fragments(800);
    frames[1].time += 61_000_000_000;
    assert_eq!(payloads(&frames), []);
}

#[test]
fn a_full_table_gives_up_the_oldest_datagrams() {
    let halves = |id: usize| {
        Frame::tcp(&Segment {
            ip_id: Some(id as u16),
            payload: id as u32,
            ..data()
        })
        .fragments(32 + id / 16 * 8)
    };
    let last = MAX_PENDING_DATAGRAMS + 1;
    let mut frames: Vec<_> = (1..=last).map(|id| halves(id).remove(0)).collect();
    frames.extend([halves(1).remove(1), halves(last).remove(1)]);
    assert_eq!(payloads(&frames), [last as u32]);
}
