//! What held each sender down: the analysis of parallel streams, and the columns.

use whichcca_cause::{Cause, Diagnosis, Finding, Side, diagnose, diagnose_parallel};
use whichcca_table::Kind::{Float, FloatMap, Int, Text};
use whichcca_table::{Column, Value};

use super::OneWay;
use super::measures::columns;
use crate::is_bulk;

/// One diagnosis for each sender. Bulk senders between the same two hosts are examined together.
pub fn diagnose_senders(senders: &[OneWay<'_>]) -> Vec<Diagnosis> {
    let alone = |(.., sender): &OneWay<'_>| {
        if is_bulk(sender) {
            Diagnosis::default()
        } else {
            diagnose(sender)
        }
    };
    let mut diagnoses: Vec<_> = senders.iter().map(alone).collect();
    let hosts = |at: &usize| (senders[*at].0.address, senders[*at].1.address);
    let mut bulk: Vec<_> = (0..senders.len())
        .filter(|&at| is_bulk(senders[at].2))
        .collect();
    bulk.sort_by_key(hosts);
    for group in bulk.chunk_by(|a, b| hosts(a) == hosts(b)) {
        let streams: Vec<_> = group.iter().map(|&at| senders[at].2).collect();
        for (&at, diagnosis) in group.iter().zip(diagnose_parallel(&streams)) {
            diagnoses[at] = diagnosis;
        }
    }
    diagnoses
}

/// `limited_by`, and then the shares of three sides.
pub(super) fn sides() -> Vec<Column<Finding>> {
    columns! { it: Finding;
        limited_by: Text "`network`, `receiver`, `sender` or `application`: where the rate was held down for longest." = it.side.map(Side::name);
        network_limited_share: Float(3) "The share of the time held by congestion control or loss recovery, or on a full link." = it.side_share(Side::Network);
        receiver_limited_share: Float(3) "The share of the time held by the receiver's window or application." = it.side_share(Side::Receiver);
        application_limited_share: Float(3) "The share of the time in which the sender had nothing to send." = it.side_share(Side::Application);
    }
}

/// The shares that only `flows` has.
pub(super) fn shares() -> Vec<Column<Finding>> {
    fn by_cause(finding: &Finding) -> Value<'_> {
        let share = |cause: Cause| {
            Some([
                Value::from(cause.name()),
                finding.share(cause).filter(|&share| share > 0.0)?.into(),
            ])
        };
        let shares: Vec<_> = Cause::ALL.into_iter().filter_map(share).flatten().collect();
        if shares.is_empty() {
            Value::Null
        } else {
            Value::Fields(shares)
        }
    }
    columns! { it: Finding;
        sender_limited_share: Float(3) "The share of the time held by the send buffer or a pacing cap." = it.side_share(Side::Sender);
        cause_shares: FloatMap(3) "Cause to its share of the time." = by_cause(it);
    }
}

/// The cause and its figures.
pub(super) fn causes() -> Vec<Column<Finding>> {
    columns! { it: Finding;
        cause: Text "[What held the rate down](causes.md) for longest; null if the capture does not show it." = it.cause.map(Cause::name);
        policer_mbps: Float(3) "The policer's rate with IP and TCP headers, if that is the cause and its rate shows." = it.explanation.and_then(|it| it.policer).map(|it| it.rate / 1e6);
        policer_burst_bytes: Int "The burst that it let through at first." = it.explanation.and_then(|it| it.policer).map(|it| it.burst as u64);
        parallel_streams: Int "How many streams between the two hosts shared the bottleneck, if several did." = it.explanation.and_then(|it| it.parallel).map(|it| it.streams as u64);
        parallel_mbps: Float(3) "Their goodput together, in Mbit/s." = it.explanation.and_then(|it| it.parallel).map(|it| it.rate / 1e6);
    }
}
