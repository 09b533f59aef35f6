//! One direction's data and the receiver's packets, side by side in time.

use whichcca_capture::Nanos;

use super::ack_sizes;
use crate::quic::events::{Answer, Sent};

/// The Ethernet, IPv4 and UDP headers, which take a link's time as the payload does.
const HEADER_BYTES: f64 = 42.0;

/// The unit in which data is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    /// Datagrams of any size, as a receiver counts them before it sends an ACK.
    Datagrams,
    /// The time that a full datagram takes on a link.
    LinkTime,
}

/// Below, a "record" is an index into `sent`, and an "ACK" an index into `answers`.
pub(super) struct Timeline<'a> {
    pub sent: &'a [Sent],
    pub answers: &'a [Answer],
    /// The length of each ACK's datagram.
    pub sizes: &'a [u32],
    /// Whether each ACK is the first to report a hole.
    pub holes: Vec<bool>,
    /// The least time from the capture point to the receiver and back.
    pub base: Nanos,
    pub segment_size: u32,
    /// For each ACK and for the end, how many records came before it.
    pub records_before: Vec<u32>,
    /// For each [`Unit`], the data before each record and before the end.
    totals: [Vec<f64>; 2],
}

impl<'a> Timeline<'a> {
    pub fn new(
        sent: &'a [Sent],
        answers: &'a [Answer],
        sizes: &'a [u32],
        base: Nanos,
        segment_size: u32,
    ) -> Self {
        let mut totals = [(); 2].map(|()| Vec::with_capacity(sent.len() + 1));
        let (mut datagrams, mut bytes) = (0.0, 0.0);
        let per_byte = 1.0 / (f64::from(segment_size) + HEADER_BYTES);
        for len in [0].into_iter().chain(sent.iter().map(|sent| sent.len)) {
            datagrams += f64::from(len.div_ceil(segment_size));
            bytes += f64::from(len);
            totals[Unit::Datagrams as usize].push(datagrams);
            totals[Unit::LinkTime as usize].push((bytes + datagrams * HEADER_BYTES) * per_byte);
        }
        let mut records_before: Vec<_> = records_by(sent, answers, 1).collect();
        records_before.push(sent.len() as u32);
        Self {
            sent,
            answers,
            sizes,
            holes: ack_sizes::new_holes(sizes),
            base,
            segment_size,
            records_before,
            totals,
        }
    }

    /// The data before each record, and before the end.
    pub fn totals(&self, unit: Unit) -> &[f64] {
        &self.totals[unit as usize]
    }

    /// [`Self::totals`], for when the timeline is no longer needed.
    pub fn into_totals(mut self, unit: Unit) -> Vec<f64> {
        std::mem::take(&mut self.totals[unit as usize])
    }

    /// The data that had been sent when this ACK came.
    #[inline]
    pub fn sent_before(&self, unit: Unit, ack: usize) -> f64 {
        self.totals(unit)[self.records_before[ack] as usize]
    }

    /// The data that had been sent by `time`.
    pub fn sent_by(&self, unit: Unit, time: Nanos) -> f64 {
        self.totals(unit)[self.sent.partition_point(|sent| sent.time <= time)]
    }

    /// When the datagram was sent that brought the data to `total`.
    pub fn time_of(&self, unit: Unit, total: f64) -> Nanos {
        let after = self
            .totals(unit)
            .partition_point(|&before| before < total - 0.5);
        self.sent[after.clamp(1, self.sent.len()) - 1].time
    }

    #[inline]
    pub fn time(&self, ack: usize) -> Nanos {
        self.answers[ack].time
    }

    /// The time since the ACK before.
    #[inline]
    pub fn gap(&self, ack: usize) -> Nanos {
        self.time(ack) - self.time(ack.saturating_sub(1))
    }
}

/// For each of `answers`, how many records were sent at least `lead` before it.
pub(super) fn records_by(
    sent: &[Sent],
    answers: &[Answer],
    lead: Nanos,
) -> impl Iterator<Item = u32> {
    let mut count = 0;
    answers.iter().map(move |answer| {
        while sent
            .get(count)
            .is_some_and(|sent| sent.time <= answer.time - lead)
        {
            count += 1;
        }
        count as u32
    })
}
