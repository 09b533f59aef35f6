//! The tables of `identify --by prefix` and `--by all`: each verdict's share of flows and bytes,
//! and an estimate of each algorithm's true share.

mod mixture;
mod tally;

use std::collections::BTreeMap;
use std::net::IpAddr;

pub use mixture::Estimate;
use whichcca_table::Column;
use whichcca_table::Kind::{Float, Int, Text};

use self::tally::{Algorithms, Tally};
use super::measures::{columns, shown};
use super::{Batch, Event, Network, Query, SenderRow, Senders, Sink, Totals};
use crate::{Error, Result};

/// Senders in further networks are counted together, in rows without a prefix.
pub const MAX_PREFIXES: usize = 200_000;
/// The most senders whose likelihoods are in memory, at about 80 bytes each.
const MAX_OPEN_SENDERS: usize = 1_000_000;

/// How many bits of an IPv4 and of an IPv6 address name its network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrefixLengths(u8, u8);

impl Default for PrefixLengths {
    fn default() -> Self {
        Self(24, 48)
    }
}

impl PrefixLengths {
    /// /24 and /48 where none is given.
    pub fn new(ipv4: Option<u8>, ipv6: Option<u8>) -> Result<Self> {
        let Self(usual4, usual6) = Self::default();
        match (ipv4.unwrap_or(usual4), ipv6.unwrap_or(usual6)) {
            (ipv4 @ ..=32, ipv6 @ ..=128) => Ok(Self(ipv4, ipv6)),
            _ => Err(Error::Setting(
                "a prefix has at most 32 bits in IPv4, and 128 in IPv6".into(),
            )),
        }
    }

    fn network(self, address: IpAddr) -> Network {
        let bits = if address.is_ipv4() { self.0 } else { self.1 };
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

/// One verdict in one network, or a kind of traffic that gets no verdict.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CensusRow {
    /// The senders' network.
    pub prefix: Option<Network>,
    /// The verdict, `small` or `not_tcp`.
    pub verdict: String,
    /// Senders with it.
    pub flows: Option<u64>,
    /// What they sent.
    pub bytes: u64,
    /// The estimated share of the network's judged senders that run this algorithm. For
    /// `undetermined`, the share that shows nothing.
    pub flow_share: Option<f64>,
    /// The same of those senders' bytes.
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

/// The senders so far, by their network.
struct Networks {
    algorithms: Algorithms,
    tallies: BTreeMap<Option<Network>, Tally>,
    /// The sum of the tallies' open senders.
    open_senders: usize,
}

impl Networks {
    fn add(&mut self, prefix: Option<Network>, row: SenderRow) {
        let has_room = self.tallies.len() < MAX_PREFIXES || self.tallies.contains_key(&prefix);
        let tally = self.tallies.entry(prefix.filter(|_| has_room)).or_default();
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

    /// The networks with at least half of the mean number of open senders hold at least half of them.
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
        self.tallies.into_iter().flat_map(move |(prefix, tally)| {
            let rows = tally.rows(&self.algorithms).into_iter();
            rows.map(move |row| CensusRow { prefix, ..row })
        })
    }
}

impl Census {
    fn network(&self, row: &SenderRow) -> Option<Network> {
        let [src, _] = row.ends?;
        Some(self.prefixes?.network(src.address.into()))
    }
}

impl Query for Census {
    type Row = CensusRow;

    fn columns(&self) -> Vec<Column<CensusRow>> {
        columns! { row: CensusRow;
            prefix: Text "The senders' network; null with `--by all`, and for `small` and `not_tcp`." = row.prefix.as_ref().map(shown);
            verdict: Text "A verdict; `small` for the senders too small to list; `not_tcp` for skipped packets." = &row.verdict;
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

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, CensusRow>) -> Option<Totals> {
        let mut networks = Networks {
            algorithms: Algorithms::of(&self.senders.classifier),
            tallies: BTreeMap::new(),
            open_senders: 0,
        };
        let totals = batch.run(&self.senders, &mut |event| {
            let count = |rows: Vec<_>| {
                rows.into_iter()
                    .for_each(|row| networks.add(self.network(&row), row))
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
}
