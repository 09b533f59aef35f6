//! A table that can be made of captures, and how its rows arrive.

use std::ops::ControlFlow;

use whichcca_table::{Column, SortKey};

use super::{Account, Batch, Totals};
use crate::{Error, Result};

/// What a run tells its caller, on the caller's thread and in the order of the captures.
#[derive(Debug)]
pub enum Event<R> {
    /// The next rows.
    Rows(Vec<R>),
    /// A capture has been read.
    Done(Box<Account>),
    /// Nothing new. Sent at least every tenth of a second: a chance to show progress, or to stop.
    Tick,
}

impl<R> Event<R> {
    /// The rows, or else the same event for a table of other rows.
    pub(super) fn into_rows<Other>(self) -> std::result::Result<Vec<R>, Event<Other>> {
        match self {
            Self::Rows(rows) => Ok(rows),
            Self::Done(account) => Err(Event::Done(account)),
            Self::Tick => Err(Event::Tick),
        }
    }
}

/// Takes the events of a run. Once it breaks, the work stops and it is not called again.
pub type Sink<'a, R> = dyn FnMut(Event<R>) -> ControlFlow<()> + 'a;

/// One kind of table.
pub trait Query {
    /// Its rows.
    type Row;

    /// Its columns, in order.
    fn columns(&self) -> Vec<Column<Self::Row>>;

    /// Streams the rows to `sink`. `None` if that stopped the run.
    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, Self::Row>) -> Option<Totals>;
}

/// A query whose rows may be sorted, which keeps them all in memory.
pub struct Sorted<Q: Query> {
    query: Q,
    key: Option<SortKey<Q::Row>>,
}

impl<Q: Query> Sorted<Q> {
    /// Sorts by the column `name`, or from the largest down by `-name`.
    pub fn new(query: Q, name: Option<&str>) -> Result<Self> {
        Self::with_more_columns(query, name, None)
    }

    /// As [`Self::new`], where `name` may also be that of one of `more`.
    pub fn with_more_columns(
        query: Q,
        name: Option<&str>,
        more: impl IntoIterator<Item = Column<Q::Row>>,
    ) -> Result<Self> {
        let columns = || query.columns().into_iter().chain(more).collect::<Vec<_>>();
        let key = name.map(|name| SortKey::parse(&columns(), name));
        let key = key
            .transpose()
            .map_err(|cause| Error::Setting(cause.to_string()))?;
        Ok(Self { query, key })
    }
}

impl<Q: Query> Query for Sorted<Q> {
    type Row = Q::Row;

    fn columns(&self) -> Vec<Column<Self::Row>> {
        self.query.columns()
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, Self::Row>) -> Option<Totals> {
        let Some(key) = &self.key else {
            return self.query.run(batch, sink);
        };
        let mut all = Vec::new();
        let totals = self.query.run(batch, &mut |event| {
            let rows = event.into_rows().map(|rows| all.extend(rows));
            sink(rows.err().unwrap_or(Event::Tick))
        })?;
        key.sort(&mut all);
        sink(Event::Rows(all)).is_continue().then_some(totals)
    }
}
