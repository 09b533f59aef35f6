//! When a quiche client acknowledges. quiche does so whenever it is asked to send, which leaves
//! the policy to the application.

use whichcca_lab::sim::{MILLISECOND, Nanos};

use super::stack::Setup;

/// Chrome's ACK decimation: it acknowledges every second packet at first, and then every tenth or
/// after a quarter of the least RTT.
const PACKETS_BEFORE_DECIMATION: u64 = 100;
const DECIMATED_PACKETS_PER_ACK: u32 = 10;
/// Chrome acknowledges each of this many packets after a gap at once.
const PACKETS_AFTER_GAP: u32 = 4;

pub struct AckPolicy {
    packets_per_ack: u32,
    max_delay: Nanos,
    decimates: bool,
    received: u64,
    unacknowledged: u32,
    /// The IP identification that follows on without a gap. It stands in for the packet number,
    /// which quiche does not show.
    next_ip_id: u16,
    /// How many more packets are acknowledged at once, as they follow a gap.
    immediate_acks: u32,
    due: Option<Nanos>,
}

impl AckPolicy {
    /// Returns `None` if this end acknowledges each batch that it reads, as quiche's own programs do.
    pub fn new(setup: &Setup<'_>) -> Option<Self> {
        let decimates = setup.c.ack_decimation && !setup.is_server();
        Some(Self {
            packets_per_ack: setup.packets_per_ack().or(decimates.then_some(2))?,
            max_delay: Nanos::from(setup.c.ack_delay_ms) * MILLISECOND,
            decimates,
            received: 0,
            unacknowledged: 0,
            next_ip_id: 0,
            immediate_acks: 0,
            due: None,
        })
    }

    pub fn on_packet(&mut self, now: Nanos, ip_id: u16, min_rtt: Nanos) {
        if ip_id != self.next_ip_id && self.received > 0 {
            self.immediate_acks = PACKETS_AFTER_GAP;
        }
        self.next_ip_id = ip_id.wrapping_add(1);
        self.received += 1;
        self.unacknowledged += 1;
        let (packets, delay) = if self.decimates && self.received > PACKETS_BEFORE_DECIMATION {
            (DECIMATED_PACKETS_PER_ACK, self.max_delay.min(min_rtt / 4))
        } else {
            (self.packets_per_ack, self.max_delay)
        };
        if self.immediate_acks > 0 || self.unacknowledged >= packets {
            self.due = Some(now);
        }
        self.due.get_or_insert(now + delay);
        self.immediate_acks = self.immediate_acks.saturating_sub(1);
    }

    /// When the packets that wait are to be acknowledged.
    pub fn due(&self) -> Option<Nanos> {
        self.due
    }

    /// Notes that the stack is about to send, and so to acknowledge.
    pub fn on_send(&mut self) {
        (self.unacknowledged, self.due) = (0, None);
    }
}
