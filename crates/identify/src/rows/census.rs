//! The tables of `identify --by prefix` and `--by all`: each verdict's share of flows and bytes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use whichcca_table::Column;
use whichcca_table::Kind::{Float, Int, Text};

use super::measures::{columns, shown};
use super::{Batch, Event, Network, Query, SenderRow, Senders, Sink, Totals};
use crate::{Error, Result, Verdict};

/// Senders in further networks are counted together, in rows without a prefix.
pub const MAX_PREFIXES: usize = 200_000;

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

/// Counts the verdicts of all the captures.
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
    /// Their share of the network's judged senders.
    pub flow_share: Option<f64>,
    /// Their share of those senders' bytes.
    pub byte_share: Option<f64>,
    /// Their share of the bytes of all rows.
    pub traffic_share: f64,
    /// The verdict's probability before any evidence.
    pub weight: Option<f64>,
}

/// The flows and bytes of each verdict in one network.
#[derive(Default)]
struct Tally(Vec<(Verdict, u64, u64)>);

impl Tally {
    fn add(&mut self, verdict: Verdict, flows: u64, bytes: u64) {
        match self.0.iter_mut().find(|(known, ..)| *known == verdict) {
            Some(sum) => (sum.1, sum.2) = (sum.1 + flows, sum.2.saturating_add(bytes)),
            None => self.0.push((verdict, flows, bytes)),
        }
    }

    /// Algorithms by their flows, then `unknown` and `undetermined`.
    fn rows(mut self, prefix: Option<Network>, weights: &[(String, f64)]) -> Vec<CensusRow> {
        self.0.sort_by_key(|(verdict, flows, _)| {
            let named = matches!(verdict, Verdict::Named(_));
            (Reverse(named.then_some(*flows)), verdict.clone())
        });
        let all_flows: u64 = self.0.iter().map(|sum| sum.1).sum();
        let all_bytes: f64 = self.0.iter().map(|sum| sum.2 as f64).sum();
        let row = |(verdict, flows, bytes): (Verdict, u64, u64)| CensusRow {
            prefix,
            flows: Some(flows),
            bytes,
            flow_share: (all_flows > 0).then(|| flows as f64 / all_flows as f64),
            byte_share: (all_bytes > 0.0).then(|| bytes as f64 / all_bytes),
            traffic_share: 0.0,
            weight: weights
                .iter()
                .find(|(name, _)| name == verdict.as_str())
                .map(|it| it.1),
            verdict: verdict.to_string(),
        };
        self.0.into_iter().map(row).collect()
    }
}

impl Census {
    fn count(&self, tallies: &mut BTreeMap<Option<Network>, Tally>, row: SenderRow) {
        let network = self.prefixes.zip(row.ends);
        let prefix = network
            .map(|(lengths, [src, _])| lengths.network(src.address.into()))
            .filter(|&prefix| tallies.len() < MAX_PREFIXES || tallies.contains_key(&Some(prefix)));
        let bytes = row.measures.map_or(0, |sender| sender.bytes);
        tallies
            .entry(prefix)
            .or_default()
            .add(row.decision.verdict, 1, bytes);
    }
}

impl Query for Census {
    type Row = CensusRow;

    fn columns(&self) -> Vec<Column<CensusRow>> {
        columns! { row: CensusRow;
            prefix: Text "The senders' network; null with `--by all`, and for `small` and `not_tcp`." = row.prefix.as_ref().map(shown);
            verdict: Text "A verdict; `small` for the senders too small to list; `not_tcp` for skipped packets." = &row.verdict;
            flows: Int "Senders, one for each direction of a connection." = row.flows;
            bytes: Int "Their payload without retransmissions; for `not_tcp`, bytes on the wire." = row.bytes;
            flow_share: Float "Their share of the judged senders in the prefix." = row.flow_share;
            byte_share: Float "Their share of those senders' bytes." = row.byte_share;
            traffic_share: Float "Their share of the bytes of all rows." = row.traffic_share;
            weight: Float "The probability that this verdict was given before any evidence." = row.weight;
        }
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, CensusRow>) -> Option<Totals> {
        let weights = self.senders.classifier.weights();
        let mut tallies = BTreeMap::<_, Tally>::new();
        if self.prefixes.is_none() {
            // An algorithm that nobody ran still has its row, and so its weight.
            let tally = tallies.entry(None).or_default();
            for (name, _) in &weights {
                let is_unknown = name == Verdict::Unknown.as_str();
                let verdict = if is_unknown {
                    Verdict::Unknown
                } else {
                    Verdict::Named(name.clone())
                };
                tally.add(verdict, 0, 0);
            }
            tally.add(Verdict::Undetermined, 0, 0);
        }
        let totals = batch.run(&self.senders, &mut |event| {
            let count = |rows: Vec<_>| {
                rows.into_iter()
                    .for_each(|row| self.count(&mut tallies, row))
            };
            sink(event.into_rows().map(count).err().unwrap_or(Event::Tick))
        })?;
        let judged = tallies
            .into_iter()
            .flat_map(|(prefix, tally)| tally.rows(prefix, &weights));
        let unjudged = |verdict: &str, flows, bytes| CensusRow {
            verdict: verdict.into(),
            flows,
            bytes,
            ..CensusRow::default()
        };
        let small = unjudged("small", Some(totals.left_out), totals.left_out_bytes);
        let not_tcp = unjudged("not_tcp", None, totals.summary.not_tcp().bytes);
        let mut rows: Vec<_> = judged.chain([small, not_tcp]).collect();
        let traffic: f64 = rows.iter().map(|row| row.bytes as f64).sum();
        for row in &mut rows {
            row.traffic_share = row.bytes as f64 / traffic.max(1.0);
        }
        sink(Event::Rows(rows)).is_continue().then_some(totals)
    }
}
