//! What was wrong with the capture of a direction, as opposed to its transfer.

use whichcca_capture::Repairs;

use crate::Direction;

/// One way in which a capture differs from what was on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CaptureFault {
    /// Data was sent that the capture lacks: it was sampled, filtered or overrun.
    MissingData,
    /// The capture holds the receiver's packets, but lacks most of its ACKs.
    MissingAcks,
    /// Packets were written too far out of order to be put back.
    Disordered,
    /// The capture holds no packet of the receiver.
    OneDirection,
    /// Packets were captured more than once. The copies are left out.
    Duplicates,
    /// The two directions were stamped by clocks that disagree. The times are corrected.
    ClockSkew,
    /// ACKs or SACK blocks covered data that was never sent. They are left out.
    InvalidAcks,
    /// The timestamp echoes are stuck or echo nothing. The ACKs' times stand in for them.
    InvalidTimestamps,
    /// Packets were written out of the order of their times. They are put back in order.
    OutOfOrder,
    /// Some packets' times were wild, or the capture's clock was set. The times are corrected.
    WrongTimes,
    /// Offloaded packets were cut and bore no length. It is taken from the sequence numbers.
    MissingLengths,
}

impl CaptureFault {
    const ALL: [Self; 11] = [
        Self::MissingData,
        Self::MissingAcks,
        Self::Disordered,
        Self::OneDirection,
        Self::Duplicates,
        Self::ClockSkew,
        Self::InvalidAcks,
        Self::InvalidTimestamps,
        Self::OutOfOrder,
        Self::WrongTimes,
        Self::MissingLengths,
    ];

    /// The faults that the reader met in packets with these `repairs`.
    pub(crate) fn of_repairs(repairs: Repairs) -> impl Iterator<Item = Self> {
        let faults = [
            (Repairs::REORDERED, Self::OutOfOrder),
            (Repairs::RESTAMPED, Self::WrongTimes),
            (
                Repairs::LENGTH_INFERRED | Repairs::LENGTH_UNKNOWN,
                Self::MissingLengths,
            ),
        ];
        faults
            .into_iter()
            .filter_map(move |(repair, fault)| repairs.any(repair).then_some(fault))
    }

    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingData => "missing_data",
            Self::MissingAcks => "missing_acks",
            Self::Disordered => "disordered",
            Self::OneDirection => "one_direction",
            Self::Duplicates => "duplicates",
            Self::ClockSkew => "clock_skew",
            Self::InvalidAcks => "invalid_acks",
            Self::InvalidTimestamps => "invalid_timestamps",
            Self::OutOfOrder => "out_of_order",
            Self::WrongTimes => "wrong_times",
            Self::MissingLengths => "missing_lengths",
        }
    }

    /// The fault in words, with the figure of `sender` where it has one.
    pub fn sentence(self, sender: &Direction) -> String {
        match self {
            Self::MissingData => format!(
                "the capture lacks {} of the data",
                percent(sender.missed_bytes, sender.bytes)
            ),
            Self::MissingAcks => "the capture lacks most of the receiver's ACKs".into(),
            Self::Disordered => {
                "packets were written too far out of order; sort them with reordercap".into()
            }
            Self::OneDirection => "the capture holds nothing that the receiver sent".into(),
            Self::Duplicates => format!(
                "{} of the packets were copies, and are left out",
                percent(sender.duplicates, sender.packets)
            ),
            Self::ClockSkew => "the two directions' clocks disagreed, which is corrected".into(),
            Self::InvalidAcks => "ACKs or SACK blocks for data never sent are left out".into(),
            Self::InvalidTimestamps => "the timestamp echoes are false, and are left out".into(),
            Self::OutOfOrder => "packets were written out of order, which is corrected".into(),
            Self::WrongTimes => "some packets bore wrong times, which are corrected".into(),
            Self::MissingLengths => "offloaded packets were cut and bore no length".into(),
        }
    }
}

/// A share that is rounded neither to nothing nor to everything.
fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if share < 1.0 => "under 1 %".into(),
        share if share > 99.0 && part < whole => "over 99 %".into(),
        share => format!("{share:.0} %"),
    }
}

/// A set of [`CaptureFault`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaptureFaults(u16);

impl CaptureFaults {
    /// Adds `fault` to the set.
    pub fn insert(&mut self, fault: CaptureFault) {
        self.0 |= 1 << fault as u16;
    }

    /// Whether the set holds `fault`.
    pub fn contains(self, fault: CaptureFault) -> bool {
        self.0 & 1 << fault as u16 != 0
    }

    /// Whether nothing was wrong.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The faults, gravest first.
    pub fn iter(self) -> impl Iterator<Item = CaptureFault> {
        CaptureFault::ALL
            .into_iter()
            .filter(move |&fault| self.contains(fault))
    }
}

impl Extend<CaptureFault> for CaptureFaults {
    fn extend<I: IntoIterator<Item = CaptureFault>>(&mut self, faults: I) {
        faults.into_iter().for_each(|fault| self.insert(fault));
    }
}

impl FromIterator<CaptureFault> for CaptureFaults {
    fn from_iter<I: IntoIterator<Item = CaptureFault>>(faults: I) -> Self {
        let mut set = Self::default();
        set.extend(faults);
        set
    }
}
