//! The rows of `watch`.

use whichcca_capture::Nanos;
use whichcca_table::{Column, Kind, Value};

use crate::rows::SenderRow;

/// Why a sender is reported now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Its verdict has settled.
    First,
    /// Another verdict, or a change of algorithm, has settled.
    Revised,
    /// A cause that calls for a change has lasted, and was not yet reported.
    Trouble,
    /// Its connection has finished, or the watch is ending.
    Final,
}

impl Event {
    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Revised => "revised",
            Self::Trouble => "trouble",
            Self::Final => "final",
        }
    }
}

/// A row of `watch`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Update {
    /// Why it is reported.
    pub event: Event,
    /// When, by the capture's clock.
    pub time: Nanos,
    /// The sender as it then stood.
    pub row: SenderRow,
}

impl Update {
    /// `event`, the columns of `identify`, and `time`.
    pub fn columns() -> Vec<Column<Self>> {
        let event = Column::new(
            "event",
            Kind::Text,
            "Why the row is written.",
            |it: &Self| it.event.name().into(),
        );
        let time = Column::new("time", Kind::Time, "When, in UTC.", |it: &Self| {
            Value::Time(it.time)
        });
        let senders = SenderRow::columns().into_iter();
        let senders = senders.map(|column| column.within("", |it: &Self| Some(&it.row)));
        [event].into_iter().chain(senders).chain([time]).collect()
    }
}
