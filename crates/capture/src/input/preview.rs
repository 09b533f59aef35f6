//! A look at the start of a file, to see whether its packets were written in time order.

use std::io::{self, Read};
use std::ops::ControlFlow;

use super::Source;
use crate::container::{Container, RecordSink, Split};
use crate::order::{JITTER, Order};
use crate::{Nanos, Record};

/// About 20,000 packets that are cut to their headers.
pub(crate) const PREVIEW_BYTES: usize = 2 << 20;

/// The first bytes of a file, after decompression.
pub(crate) struct Preview {
    pub bytes: Vec<u8>,
    /// How the file ended, if it ended within these bytes.
    pub end: Option<io::Result<()>>,
}

impl Preview {
    pub fn read(source: &mut Source) -> Self {
        let mut bytes = Vec::with_capacity(PREVIEW_BYTES);
        let end = match source.take(PREVIEW_BYTES as u64).read_to_end(&mut bytes) {
            Ok(PREVIEW_BYTES) => None,
            result => Some(result.map(drop)),
        };
        Self { bytes, end }
    }

    /// An [`Order`] that holds segments from the start if these records' times call for that.
    pub fn order(&self) -> Order {
        let mut scan = TimeScan::default();
        // Damage is reported when the records are decoded.
        match Container::default().feed(&self.bytes, &mut scan) {
            Ok(ControlFlow::Break(())) => Order::holding(),
            _ if scan.saw_jitter => Order::expecting_jitter(),
            _ => Order::passing(),
        }
    }
}

/// Reads only the records' times, and breaks at the first that goes back by more than jitter.
#[derive(Default)]
struct TimeScan {
    last: Nanos,
    saw_jitter: bool,
}

impl RecordSink for TimeScan {
    fn record(&mut self, record: Record<'_>) -> ControlFlow<()> {
        if record.time + JITTER < self.last {
            return ControlFlow::Break(());
        }
        self.saw_jitter |= record.time < self.last;
        self.last = record.time;
        ControlFlow::Continue(())
    }

    #[inline]
    fn fast_records<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        split: impl Fn(&'a [u8]) -> Option<Split<'a>> + Copy,
    ) -> u64 {
        let (mut unread, mut last, mut taken) = (*bytes, self.last, 0);
        while let Some((record, rest)) = split(unread)
            && record.time >= last
            // The header of a second file looks like an empty record.
            && !record.bytes.is_empty()
        {
            (unread, last, taken) = (rest, record.time, taken + 1);
        }
        (*bytes, self.last) = (unread, last);
        taken
    }
}
