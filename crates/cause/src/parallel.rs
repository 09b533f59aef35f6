//! Streams from one host to another at the same time, which share the bottleneck.

use whichcca_flow::{Direction, seconds};

use crate::diagnosis::conclude;
use crate::network::{self, Losses};
use crate::path::Path;
use crate::{Cause, Diagnosis, Side, diagnose, hosts};

/// A policer is fitted to the sum of at most this many streams, as that takes quadratic time.
const MAX_FITTED_STREAMS: usize = 16;

/// Streams that shared a bottleneck.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parallel {
    /// How many.
    pub streams: usize,
    /// Their goodput together, in bits a second.
    pub rate: f64,
}

/// Diagnoses senders that all run from one host to one other, each as [`diagnose`] does. Those
/// that the network held at the same time get their total, and are tested for a common policer.
pub fn diagnose_parallel(senders: &[&Direction]) -> Vec<Diagnosis> {
    let mut diagnoses: Vec<_> = senders.iter().map(|sender| diagnose(sender)).collect();
    let met_the_network = |at: &usize| {
        let finding = &diagnoses[*at].finding;
        finding.side == Some(Side::Network) && finding.cause != Some(Cause::SlowStart)
    };
    let spans = (0..senders.len())
        .filter(met_the_network)
        .filter_map(|at| Some((senders[at].data_span?, at)));
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable();

    // A stream joins a group if they overlap for at least half of the shorter one's time.
    let mut groups: Vec<(i64, i64, Vec<usize>)> = Vec::new();
    for ((first, last), at) in spans {
        match groups.last_mut() {
            Some((start, end, members)) if *end - first > (last - first).min(*end - *start) / 2 => {
                *end = last.max(*end);
                members.push(at);
            }
            _ => groups.push((first, last, vec![at])),
        }
    }
    for (first, last, members) in groups.into_iter().filter(|group| group.2.len() > 1) {
        let paths: Vec<_> = members.iter().map(|&at| Path::new(senders[at])).collect();
        let policer = common_policer(&paths);
        let bytes: f64 = paths.iter().map(|path| path.sender.bytes as f64).sum();
        let parallel = Parallel {
            streams: members.len(),
            rate: bytes * 8.0 / seconds(last - first),
        };
        for (path, at) in paths.iter().zip(members) {
            if let Some(policer) = policer {
                let holds = hosts::holds(path);
                let mut network = network::examine(path, &holds);
                (network.cause, network.policer) = (Some(Cause::Policer), Some(policer));
                diagnoses[at] = conclude(path, &holds, &network);
            }
            if let Some(explanation) = &mut diagnoses[at].finding.explanation {
                explanation.parallel = Some(parallel);
            }
        }
    }
    diagnoses
}

fn common_policer(paths: &[Path<'_>]) -> Option<crate::Policer> {
    if paths.len() > MAX_FITTED_STREAMS {
        return None;
    }
    let losses: Vec<_> = paths.iter().filter_map(Losses::of).collect();
    let fit = network::fit_bucket(paths)?;
    (losses.iter().all(|losses| !losses.follow_a_queue())
        && (losses.iter().any(Losses::come_in_clusters)
            || fit.is_tight()
                && losses
                    .iter()
                    .all(|losses| losses.meet_no_queue() && losses.segments >= 1.9)))
    .then_some(fit.policer)
}
