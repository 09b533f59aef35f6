//! The name, unit and definition of each measure of a direction.

use whichcca_flow::{Direction, Rtt};
use whichcca_table::Kind::{Float, Int, Text};
use whichcca_table::{Column, Value};

/// Defines a list of columns: `name: kind(decimals) "definition" = value;`.
macro_rules! columns {
    ($row:ident: $type:ty; $($name:ident: $kind:ident $(($decimals:literal))? $doc:literal = $value:expr;)*) => {
        vec![$(
            whichcca_table::Column::new(stringify!($name), $kind, $doc, move |$row: &$type| $value.into())
                $(.decimals($decimals))?
        ),*]
    };
}
pub(super) use columns;

/// `None` for a direction of which no packet was captured, so that its measures are null.
pub(super) fn captured(direction: &Direction) -> Option<&Direction> {
    (direction.packets > 0).then_some(direction)
}

pub(super) fn measures() -> Vec<Column<Direction>> {
    fn ms(direction: &Direction, seconds: impl Fn(Rtt) -> Option<f64>) -> Option<f64> {
        direction.rtt.and_then(seconds).map(|seconds| seconds * 1e3)
    }
    /// An RTT figure that is null unless the capture shows the queueing delay.
    fn loaded_ms(direction: &Direction, seconds: impl Fn(Rtt) -> Option<f64>) -> Option<f64> {
        direction.loaded_rtt().and_then(|_| ms(direction, seconds))
    }
    /// A count that QUIC's encryption hides.
    fn in_clear(direction: &Direction, count: u64) -> Option<u64> {
        (!direction.is_opaque()).then_some(count)
    }
    columns! { d: Direction;
        packets: Int "Packets as captured, with retransmissions and duplicates." = d.packets;
        payload_bytes: Int "Payload as captured, with retransmissions and duplicates." = d.payload_bytes;
        bytes: Int "Payload without retransmissions, by sequence numbers or stream offsets; for QUIC without secrets, the UDP payload of the datagrams with data." = d.bytes;
        missed_bytes: Int "The part of `bytes` that was sent but is not in the capture." = in_clear(d, d.missed_bytes);
        duration_s: Float "The time from the first data packet to the last." = d.duration();
        throughput_mbps: Float "Goodput: `bytes` over `duration_s`, in Mbit/s." = d.goodput().map(|rate| rate / 1e6);
        rtt_min_ms: Float(3) "The lowest round-trip time, from the sender to the receiver and back." = ms(d, |rtt| Some(rtt.min));
        rtt_median_ms: Float(3) "The median round-trip time, of a sample at each ACK of new data." = loaded_ms(d, |rtt| Some(rtt.median));
        rtt_p95_ms: Float(3) "The 95th percentile of those samples." = loaded_ms(d, |rtt| Some(rtt.p95));
        jitter_ms: Float(3) "The mean difference between consecutive samples." = loaded_ms(d, |rtt| rtt.jitter);
        queueing_delay_ms: Float(3) "The median round-trip time less the lowest." = loaded_ms(d, |rtt| Some(rtt.median - rtt.min));
        retransmissions: Int "Segments that were sent again." = in_clear(d, d.retransmissions);
        retransmitted_bytes: Int "Their payload." = in_clear(d, d.retransmitted_bytes);
        loss_percent: Float(4) "Retransmitted payload as a share of all payload sent." = d.loss().map(|loss| loss * 100.0);
        loss_events: Int "Windows of data with at least one retransmission." = in_clear(d, d.loss_events);
        timeouts: Int "Retransmissions after a timer's worth of silence." = in_clear(d, d.timeouts);
        reordered: Int "Packets that were overtaken on the way, not sent again." = in_clear(d, d.reordered);
        duplicates: Int "Further copies of packets that were captured more than once." = d.duplicates;
        ecn_marks: Int "Packets marked Congestion Experienced." = d.ecn_marks;
        ecn_echoes: Int "ACKs from the other end that echoed such a mark." = in_clear(d, d.ecn_echoes).filter(|_| d.acks_seen);
        flight_max_bytes: Int "The most data in flight, as the sender saw it." = d.flight_max;
        mss: Int "The MSS option of this end's SYN, in bytes." = d.syn.and_then(|syn| syn.mss);
        segment_bytes: Int "The payload of a full segment on the wire." = d.segment_size;
        window_scale: Int "The shift of the windows that this end advertises." = d.window_scale;
        initial_window: Int "Segments sent before the first ACK, if the sender had more to send." = d.initial_window;
        vantage: Text "Where the capture was taken: `sender`, `middle` or `receiver`." = d.vantage.map(|at| at.name());
    }
}

/// The column that says whether a QUIC connection was decrypted, given either of its directions.
pub(super) fn decryption<R: 'static>(of: fn(&R) -> Option<&Direction>) -> Vec<Column<R>> {
    columns! { row: R;
        decryption: Text "For QUIC, [whether its secrets opened it](quic.md#secrets): `decrypted`, `no_secrets`, `missing_secrets`, `wrong_secrets` or `cut_short`." = of(row).and_then(|it| it.quic).map(|it| it.decryption.name());
    }
}

/// Text that is formatted only when the row is written, which saves a `String`.
pub(super) fn shown(text: &impl std::fmt::Display) -> Value<'_> {
    Value::Shown(text)
}
