//! The tables of `identify --by host` and `--by name`: one row for each sending address or name.

mod host;
mod pacing;
mod stack;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use stack::Stack;
use whichcca_capture::Address;
use whichcca_names::Name;
use whichcca_table::Column;
use whichcca_table::Kind::{Bool, Int, Text, TextList};

use self::host::{Flow, Flows, Host};
use super::measures::{columns, shown};
use super::senders::{decision, family};
use super::{Batch, Event, Label, Query, Senders, Sink, Totals};
use crate::Decision;

/// With this many hosts in memory, their rows are written and the table begins again.
pub const MAX_HOSTS: usize = 200_000;

/// Names the algorithm of each host, from all its flows in all the captures.
#[derive(Clone, Debug)]
pub struct Hosts(pub Senders);

/// Names the algorithm of each server's name, over all its addresses. It needs
/// [`Lookups::names`](super::Lookups). Senders without a name keep a row for each address.
#[derive(Clone, Debug)]
pub struct Names(pub Senders);

/// One sending address, or one name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostRow {
    /// The first capture that it sent in.
    pub file: Arc<str>,
    /// The address; of a name, that of its first flow.
    pub src: Address,
    /// The name that most of its flows had, and the autonomous system of `src`.
    pub label: Label,
    /// Its flows that carried data.
    pub flows: u64,
    /// Their payload.
    pub bytes: u64,
    /// The flows that counted towards the verdict.
    pub flows_used: u64,
    /// The verdict of those flows together.
    pub decision: Decision,
    /// Every algorithm that it was seen to run, the verdict first.
    pub algorithms: Vec<String>,
    /// The evidence, or why there is none.
    pub reason: String,
    /// The traits that most of its flows showed.
    pub stack: Stack,
}

impl HostRow {
    fn columns() -> Vec<Column<Self>> {
        let mut columns = columns! { row: HostRow;
            file: Text "The first capture in which it sent." = &*row.file;
            src: Text "The sender; with `--by name`, the first address that had the name." = shown(&row.src);
            flows: Int "Its flows that carried data, in all the captures." = row.flows;
            flows_used: Int "Those that counted towards the verdict." = row.flows_used;
            bytes: Int "The payload of all its flows, without retransmissions." = row.bytes;
        };
        columns.extend(decision(|row: &HostRow| &row.decision));
        columns.extend(columns! { row: HostRow;
            algorithms: TextList "Every algorithm that it was seen to run, the verdict first." = &row.algorithms;
            reason: Text "The evidence, or why there is none." = &row.reason;
            initial_window: Int "Segments sent before the first ACK." = row.stack.initial_window;
            mss: Int "The MSS option of its SYNs, in bytes." = row.stack.mss;
            window_scale: Int "The window scale option of its SYNs." = row.stack.window_scale;
            option_order: Text "The options of its SYNs in order, such as `mss,sack,ts,nop,ws`." = row.stack.option_order.as_ref().map(shown);
            pacing: Bool "Whether it spreads its segments by a timer; null if the capture does not show it." = row.stack.pacing;
        });
        columns.extend(family(|row: &HostRow| &row.decision));
        columns.extend(columns! { row: HostRow;
            os: Text "A guess from its SYNs: `linux`, `windows`, `macos`, `freebsd`, `openbsd` or `solaris`." = row.stack.os;
            name: Text "With `--names`, its name as a server, by a vote of its flows." = row.label.name.as_ref().map(Name::as_str);
        });
        let of_src = |it: &Column<Label>| it.within("", |row: &HostRow| Some(&row.label));
        columns.extend(Label::system_columns().iter().map(of_src));
        columns
    }
}

/// Whose row a flow counts towards.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name(Name),
    Address(Address),
}

type Table = BTreeMap<Key, Box<Host>>;

/// Empties `hosts` into rows, in the order of their names and then of their addresses.
fn take_rows(hosts: &mut Table, senders: &Senders, totals: &mut Totals) -> Vec<HostRow> {
    let mut rows = Vec::new();
    for host in std::mem::take(hosts).into_values() {
        if senders.all || host.has_bulk_or_evidence() {
            rows.push(host.row(senders));
        } else {
            totals.left_out += 1;
            totals.left_out_bytes = totals.left_out_bytes.saturating_add(host.bytes);
        }
    }
    rows
}

fn run(
    senders: &Senders,
    key: fn(&Flow) -> Key,
    batch: &Batch<'_>,
    sink: &mut Sink<'_, HostRow>,
) -> Option<Totals> {
    let (mut hosts, mut own) = (Table::new(), Totals::default());
    let mut totals = batch.run(&Flows(senders), &mut |event| {
        let flows = match event.into_rows() {
            Ok(flows) => flows,
            Err(other) => return sink(other),
        };
        for flow in flows {
            hosts.entry(key(&flow)).or_default().add(flow);
        }
        if hosts.len() < MAX_HOSTS {
            return sink(Event::Tick);
        }
        own.restarts += 1;
        sink(Event::Rows(take_rows(&mut hosts, senders, &mut own)))
    })?;
    let rows = take_rows(&mut hosts, senders, &mut own);
    totals += &own;
    sink(Event::Rows(rows)).is_continue().then_some(totals)
}

impl Query for Hosts {
    type Row = HostRow;

    fn columns(&self) -> Vec<Column<HostRow>> {
        HostRow::columns()
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, HostRow>) -> Option<Totals> {
        run(&self.0, |flow| Key::Address(flow.src), batch, sink)
    }
}

impl Query for Names {
    type Row = HostRow;

    fn columns(&self) -> Vec<Column<HostRow>> {
        HostRow::columns()
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, HostRow>) -> Option<Totals> {
        let key = |flow: &Flow| (flow.label.name.clone()).map_or(Key::Address(flow.src), Key::Name);
        run(&self.0, key, batch, sink)
    }
}
