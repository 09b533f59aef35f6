//! The packets that wait for an ACK, by packet number.

use whichcca_capture::Nanos;
use whichcca_quic::Ack;

use crate::queue::Queue;
use crate::quic::segment_size::USUAL_SIZES;
use crate::time::SECOND;

/// More packets than fill a window of 300 MB. Past this, the oldest is forgotten.
const MAX_WAITING: usize = 1 << 18;
/// Packets with nothing but an ACK may never be acknowledged, so any is forgotten after this long.
const MAX_WAIT: Nanos = 10 * SECOND;
/// This many acknowledged packets are kept. A sender repairs a loss soon after it hears of it.
const REMEMBERED: usize = 4_096;

#[derive(Clone, Copy, Debug)]
pub(super) struct SentPacket {
    pub number: u64,
    pub time: Nanos,
    /// The position before the `skipped` data, and the position after the packet.
    pub start: i64,
    pub end: i64,
    /// The stream of its first new data, and the offset at which that stream stood before it.
    pub first_new: Option<(u64, u64)>,
    /// The data of the packets just before it that the capture lacks.
    pub skipped: u32,
    /// The bytes that followed it in its record, in packets that could not be read.
    pub unread: u32,
}

/// The newest packet that an ACK covers.
#[derive(Clone, Copy)]
pub(super) struct NewestAcked {
    pub end: i64,
    /// `None` if that very packet is not in the capture.
    pub time: Option<Nanos>,
}

#[derive(Clone, Default)]
pub(super) struct History {
    waiting: Queue<SentPacket>,
    /// The last packet that left `waiting`.
    acked: Option<SentPacket>,
    /// The highest packet number at the last loss event.
    searched: u64,
}

impl History {
    #[inline]
    pub fn push(&mut self, packet: SentPacket) {
        if let Some(oldest) = self.waiting.front()
            && (self.waiting.len() == MAX_WAITING || packet.time - oldest.time > MAX_WAIT)
        {
            self.waiting.pop();
        }
        self.waiting.remembered = self
            .waiting
            .remembered
            .max(self.waiting.len().min(REMEMBERED));
        self.waiting.push(packet);
    }

    /// Takes the rest of the last packet's record.
    pub fn on_unread(&mut self, time: Nanos, len: u32) {
        if let Some(last) = self.waiting.last_mut().filter(|last| last.time == time) {
            last.unread = last.unread.saturating_add(len);
        }
    }

    /// An overtaken packet has come, so the capture did not miss the data that was skipped there.
    pub fn on_late(&mut self, number: u64) {
        let place = self.waiting.partition_point(|it| it.number <= number);
        if let Some(next) = self.waiting.get_mut(place) {
            next.skipped = 0;
        }
    }

    /// Forgets the packets up to the highest that `ack` covers. `on_missed` gets each packet
    /// that follows data which reached the receiver, but not the capture.
    #[inline]
    pub fn on_ack(
        &mut self,
        ack: &Ack<'_>,
        mut on_missed: impl FnMut(&SentPacket),
    ) -> Option<NewestAcked> {
        let mut ranges = ack.ranges();
        let mut lowest = u64::MAX;
        let count = self
            .waiting
            .iter()
            .take_while(|it| it.number <= ack.largest)
            .count();
        for packet in self.waiting[..count]
            .iter()
            .rev()
            .filter(|it| it.skipped > 0)
        {
            while lowest > packet.number
                && let Some(range) = ranges.next()
            {
                lowest = *range.start();
            }
            if lowest < packet.number {
                on_missed(packet);
            }
        }
        self.acked = self.waiting[..count].last().copied().or(self.acked);
        (0..count).for_each(|_| self.waiting.pop());

        let packet = self.acked?;
        // The ACK may cover some of the unread packets of that packet's record. The next packet's
        // number tells how many there were. Until it comes, they are taken to be as large as can be.
        let (later, unread) = (ack.largest - packet.number, u64::from(packet.unread));
        let record = unread + (packet.end - packet.start) as u64;
        let fewest = record
            .div_ceil(u64::from(*USUAL_SIZES.end()))
            .saturating_sub(1);
        let most = unread.div_ceil(u64::from(*USUAL_SIZES.start()));
        let next = self.waiting.front();
        let unread_packets = next
            .map_or(fewest, |next| next.number - packet.number - 1)
            .min(most);
        Some(NewestAcked {
            end: packet.end + (unread * later.min(unread_packets) / unread_packets.max(1)) as i64,
            time: (later <= most).then_some(packet.time),
        })
    }

    /// The position and time of the packet that first carried this data, or that first skipped it.
    /// Only the packets since the last loss event are searched, as the data is younger than that.
    pub fn first_sending(&mut self, stream: u64, offset: u64) -> Option<(i64, Nanos)> {
        let began_before = |packet: &&SentPacket| {
            packet
                .first_new
                .is_some_and(|(id, from)| id == stream && from <= offset)
        };
        let recent = self.waiting.with_remembered().iter().rev();
        let newest = recent.clone().next().map_or(0, |packet| packet.number);
        let searched = std::mem::replace(&mut self.searched, newest);
        let packet = recent
            .take_while(|packet| packet.number >= searched)
            .find(began_before)?;
        Some((packet.start, packet.time))
    }

    pub fn heap_bytes(&self) -> usize {
        self.waiting.heap_bytes()
    }
}
