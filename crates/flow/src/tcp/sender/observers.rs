//! The records that a sender keeps only on request. They share one test in the packet loop.

use whichcca_capture::Nanos;

use super::history::Sent;
use crate::steps::Intervals;
use crate::tcp::trace::Trace;
use crate::{AckKind, DataKind, Direction, PacketKind, Settings};

#[derive(Clone, Debug)]
pub(super) struct Observers {
    intervals: Option<Intervals>,
    trace: Option<Trace>,
}

impl Observers {
    pub fn new(settings: &Settings) -> Option<Box<Self>> {
        (settings.intervals || settings.trace).then(|| {
            Box::new(Self {
                intervals: settings.intervals.then(Intervals::default),
                trace: settings.trace.then(Trace::default),
            })
        })
    }

    #[cold]
    #[inline(never)]
    pub fn on_classified(&mut self, sent: &Sent, kind: DataKind) {
        if let Some(trace) = &mut self.trace {
            trace.record(sent.time, sent.end, PacketKind::Data(kind));
        }
    }

    /// Data that counts as sent. A FIN takes up one more sequence number.
    #[cold]
    #[inline(never)]
    pub fn on_sent(&mut self, sent: &Sent, fin: bool, flight: Option<i64>) {
        if let Some(intervals) = &mut self.intervals {
            intervals.on_data(sent.time, sent.end + i64::from(fin), sent.length, flight);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn on_ack(&mut self, time: Nanos, snd_una: i64, rwnd: u32, kind: AckKind) {
        if let Some(trace) = &mut self.trace {
            trace.record(time, snd_una, PacketKind::Ack(kind));
        }
        if let Some(intervals) = &mut self.intervals
            && kind != AckKind::Unsent
        {
            intervals.on_ack(time, snd_una, rwnd.into());
        }
    }

    #[cold]
    #[inline(never)]
    pub fn on_rtt(&mut self, time: Nanos, rtt: Nanos) {
        if let Some(intervals) = &mut self.intervals {
            intervals.on_rtt(time, rtt);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.intervals.as_ref().map_or(0, Intervals::heap_bytes)
            + self.trace.as_ref().map_or(0, Trace::heap_bytes)
    }

    pub fn finish(self, direction: &mut Direction) {
        direction.intervals = self.intervals.map(Intervals::finish).unwrap_or_default();
        direction.trace = self.trace.unwrap_or_default().0;
    }
}
