//! The tables of `identify --by prefix`, `--by asn` and `--by all`: each verdict's share of flows and
//! bytes, and an estimate of each algorithm's true share.

mod mixture;
mod tally;

use std::collections::BTreeMap;
use std::net::IpAddr;

pub use mixture::Estimate;
use whichcca_names::AutonomousSystem;
use whichcca_table::Column;
use whichcca_table::Kind::{Float, Int, Text};

use self::tally::{Algorithms, Tally};
use super::measures::{columns, shown};
use super::{Batch, Event, Label, Network, Query, SenderRow, Senders, Sink, Totals};
use crate::{Error, Result};

/// Senders in further networks are counted together, in rows without a prefix.
pub const MAX_PREFIXES: usize = 200_000;
/// The most senders whose likelihoods are in memory, at about 80 bytes each.
const MAX_OPEN_SENDERS: usize = 1_000_000;

/// How many bits of an IPv4 and of an IPv6 address name its network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrefixLengths {
    ipv4: u8,
    ipv6: u8,
}

impl Default for PrefixLengths {
    fn default() -> Self {
        Self { ipv4: 24, ipv6: 48 }
    }
}

impl PrefixLengths {
    /// /24 and /48 where none is given.
    pub fn new(ipv4: Option<u8>, ipv6: Option<u8>) -> Result<Self> {
        let usual = Self::default();
        match (ipv4.unwrap_or(usual.ipv4), ipv6.unwrap_or(usual.ipv6)) {
            (ipv4 @ ..=32, ipv6 @ ..=128) => Ok(Self { ipv4, ipv6 }),
            _ => Err(Error::Setting(
                "a prefix has at most 32 bits in IPv4, and 128 in IPv6".into(),
            )),
        }
    }

    fn network(self, address: IpAddr) -> Network {
        let bits = if address.is_ipv4() {
            self.ipv4
        } else {
            self.ipv6
        };
        Network::new_assert(address, bits).trunc()
    }
}

/// Counts the verdicts of all the captures, and estimates the algorithms' shares.
#[derive(Clone, Debug)]
pub struct Census {
    /// Who is counted, and how they are judged.
    pub senders: Senders,
    /// The networks to count senders by; `None` counts them all together.
    pub prefixes: Option<PrefixLengths>,
}

/// A [`Census`] of each autonomous system of senders. It needs [`Lookups::asn`](super::Lookups).
#[derive(Clone, Debug)]
pub struct AsnCensus(pub Senders);

/// One verdict in one network, or a kind of traffic that gets no verdict.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CensusRow {
    /// The senders' network.
    pub prefix: Option<Network>,
    /// In an [`AsnCensus`], their autonomous system in its place.
    pub label: Label,
    /// The verdict, `small` or `not_tcp`.
    pub verdict: String,
    /// The senders with that verdict.
    pub flows: Option<u64>,
    /// What they sent.
    pub bytes: u64,
    /// The estimated share of the network's judged senders that run this algorithm. For
    /// `undetermined`, the share that shows nothing.
    pub flow_share: Option<f64>,
    /// The estimated share of the judged senders' bytes.
    pub byte_share: Option<f64>,
    /// Their share of the bytes of all rows.
    pub traffic_share: f64,
    /// The verdict's probability before any evidence.
    pub weight: Option<f64>,
    /// The network's senders that show something of their algorithm, with a verdict or without.
    pub flows_with_evidence: Option<u64>,
    /// The share of those senders that run this algorithm.
    pub estimated_flow_share: Option<Estimate>,
    /// The algorithm's share of those senders' bytes.
    pub estimated_byte_share: Option<Estimate>,
}

/// What senders are counted by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Prefix(Network),
    System(AutonomousSystem),
}

/// The senders so far, by their network.
struct Networks {
    algorithms: Algorithms,
    tallies: BTreeMap<Option<Key>, Tally>,
    /// The sum of the tallies' open senders.
    open_senders: usize,
}

impl Networks {
    fn add(&mut self, key: Option<Key>, row: SenderRow) {
        let has_room = self.tallies.len() < MAX_PREFIXES || self.tallies.contains_key(&key);
        let tally = self.tallies.entry(key.filter(|_| has_room)).or_default();
        let bytes = row.measures.map_or(0, |sender| sender.bytes);
        tally.count(row.decision.verdict, 1, bytes);
        let Some(by_class) = row.log_likelihoods else {
            return;
        };
        let log_likelihoods = self.algorithms.log_likelihoods(&by_class);
        self.open_senders -= tally.mixture.open_senders();
        tally
            .mixture
            .add(&log_likelihoods, bytes, &self.algorithms.prior);
        self.open_senders += tally.mixture.open_senders();
        if self.open_senders >= MAX_OPEN_SENDERS {
            self.close_large_batches();
        }
    }

    /// Frees at least half of the likelihoods, by estimating the batch of each network that has over
    /// half of the mean number of open senders.
    fn close_large_batches(&mut self) {
        let half_of_mean = self.open_senders / self.tallies.len() / 2;
        for Tally { mixture, .. } in self.tallies.values_mut() {
            if mixture.open_senders() > half_of_mean {
                self.open_senders -= mixture.open_senders();
                mixture.close_batch(&self.algorithms.prior);
            }
        }
    }

    fn into_rows(self) -> impl Iterator<Item = CensusRow> {
        self.tallies.into_iter().flat_map(move |(key, tally)| {
            let (prefix, system) = match key {
                Some(Key::Prefix(prefix)) => (Some(prefix), None),
                Some(Key::System(system)) => (None, Some(system)),
                None => (None, None),
            };
            let label = Label { name: None, system };
            let rows = tally.rows(&self.algorithms).into_iter();
            rows.map(move |row| CensusRow {
                prefix,
                label: label.clone(),
                ..row
            })
        })
    }
}

/// The columns after those that name the network.
fn share_columns() -> Vec<Column<CensusRow>> {
    columns! { row: CensusRow;
        verdict: Text "A verdict; `small` for the senders too small to list; `not_tcp` for packets that are neither TCP nor QUIC." = &row.verdict;
        flows: Int "Senders with that verdict, one for each direction of a connection." = row.flows;
        bytes: Int "Their payload without retransmissions; for `not_tcp`, bytes on the wire." = row.bytes;
        flow_share: Float "The estimated share of the judged senders in the prefix that run this algorithm; for `undetermined`, the share that shows nothing." = row.flow_share;
        byte_share: Float "The same of those senders' bytes." = row.byte_share;
        traffic_share: Float "Their share of the bytes of all rows." = row.traffic_share;
        weight: Float "The probability that this verdict was given before any evidence." = row.weight;
        flows_with_evidence: Int "The senders in the prefix that show something of their algorithm, with a verdict or without." = row.flows_with_evidence;
        estimated_flow_share: Float(4) "The share of those senders that run this algorithm." = row.estimated_flow_share.map(|it| it.mean);
        estimated_flow_share_low: Float(4) "The lower end of its 95 % interval." = row.estimated_flow_share.map(|it| it.low);
        estimated_flow_share_high: Float(4) "The upper end." = row.estimated_flow_share.map(|it| it.high);
        estimated_byte_share: Float(4) "The algorithm's share of those senders' bytes." = row.estimated_byte_share.map(|it| it.mean);
        estimated_byte_share_low: Float(4) "The lower end of its 95 % interval." = row.estimated_byte_share.map(|it| it.low);
        estimated_byte_share_high: Float(4) "The upper end." = row.estimated_byte_share.map(|it| it.high);
    }
}

fn run(
    senders: &Senders,
    key: impl Fn(&SenderRow) -> Option<Key>,
    batch: &Batch<'_>,
    sink: &mut Sink<'_, CensusRow>,
) -> Option<Totals> {
    let mut networks = Networks {
        algorithms: Algorithms::of(&senders.classifier),
        tallies: BTreeMap::new(),
        open_senders: 0,
    };
    let totals = batch.run(senders, &mut |event| {
        let count = |rows: Vec<_>| {
            rows.into_iter()
                .for_each(|row| networks.add(key(&row), row))
        };
        sink(event.into_rows().map(count).err().unwrap_or(Event::Tick))
    })?;
    let unjudged = |verdict: &str, flows, bytes| CensusRow {
        verdict: verdict.into(),
        flows,
        bytes,
        ..CensusRow::default()
    };
    let small = unjudged("small", Some(totals.left_out), totals.left_out_bytes);
    let not_tcp = unjudged("not_tcp", None, totals.summary.not_tcp().bytes);
    let is_empty = |row: &CensusRow| row.bytes == 0 && row.flows.unwrap_or(0) == 0;
    let unjudged = [small, not_tcp].into_iter().filter(|row| !is_empty(row));
    let mut rows: Vec<_> = networks.into_rows().chain(unjudged).collect();
    let traffic: f64 = rows.iter().map(|row| row.bytes as f64).sum();
    for row in &mut rows {
        row.traffic_share = row.bytes as f64 / traffic.max(1.0);
    }
    sink(Event::Rows(rows)).is_continue().then_some(totals)
}

impl Query for Census {
    type Row = CensusRow;

    fn columns(&self) -> Vec<Column<CensusRow>> {
        let mut columns = columns! { row: CensusRow;
            prefix: Text "The senders' network; null with `--by all`, and for `small` and `not_tcp`." = row.prefix.as_ref().map(shown);
        };
        columns.extend(share_columns());
        columns
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, CensusRow>) -> Option<Totals> {
        let key = |row: &SenderRow| {
            let [src, _] = row.ends?;
            Some(Key::Prefix(self.prefixes?.network(src.address.into())))
        };
        run(&self.senders, key, batch, sink)
    }
}

impl Query for AsnCensus {
    type Row = CensusRow;

    fn columns(&self) -> Vec<Column<CensusRow>> {
        let system = Label::system_columns().into_iter();
        let system = system.map(|it| it.within("", |row: &CensusRow| Some(&row.label)));
        system.chain(share_columns()).collect()
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, CensusRow>) -> Option<Totals> {
        let key = |row: &SenderRow| row.sender_label().system.clone().map(Key::System);
        run(&self.0, key, batch, sink)
    }
}
