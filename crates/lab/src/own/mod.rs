//! The lab's own TCP sender, whose implementation choices are drawn anew for each transfer.
//!
//! Real stacks agree on an algorithm's equations and differ in nearly all else: how they count
//! ACKs, leave slow start, find and repair losses, pace and burst. This sender makes each of those
//! choices at random, so that a model trained on it must look at the equations. It stands in for
//! the stacks that the lab cannot run: the BSDs', Windows', macOS's and old Linux's.

mod algorithms;
mod choices;
mod lineage;
mod rtt;
mod scoreboard;
mod sender;
mod slow_start;
#[cfg(test)]
mod tests;
mod window;

use anyhow::Result;
use fastrand::Rng;
pub(crate) use sender::Sender;

use crate::Transfer;
use crate::sim::Endpoint;

/// The sender of a transfer.
pub(crate) fn sender(transfer: &Transfer) -> Result<Box<dyn Endpoint>> {
    let rng = Rng::with_seed(transfer.seed);
    Ok(Box::new(Sender::new(
        &transfer.algorithm,
        &transfer.conditions,
        rng,
    )?))
}
