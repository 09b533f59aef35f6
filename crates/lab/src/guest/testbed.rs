//! What a guest builds once and sets up anew for each transfer: its network and its taps.

use std::fs;
use std::thread::sleep;

use anyhow::{Context, Result};

use super::applications::Zeros;
use super::network::{Host, Network};
use super::taps::{self, Capture, TapRing};
use super::transfer::Runner;
use crate::Transfer;
use crate::dataset::{Outcome, Tap};
use crate::stack::Job;

/// Each transfer of a boot has the next port, so that no late packet reaches another's capture.
const FIRST_PORT: u16 = 5000;

pub(super) struct Testbed<'a> {
    job: &'a Job,
    network: Network,
    zeros: Zeros,
    /// Each tap, with the value of `tap_after_bottleneck` that it serves if that matters.
    rings: Vec<(Tap, Option<bool>, TapRing)>,
}

impl<'a> Testbed<'a> {
    pub(super) fn new(job: &'a Job) -> Result<Self> {
        let network = Network::build()?;
        let mut rings = Vec::new();
        for (tap, after, host, device) in [
            (Tap::Sender, None, Host::Sender, "down"),
            (Tap::Middle, Some(false), Host::Narrow, "up"),
            (Tap::Middle, Some(true), Host::Narrow, "down"),
            (Tap::Receiver, None, Host::Receiver, "up"),
        ] {
            if job.recording.taps.contains(&tap) {
                rings.push((tap, after, TapRing::open(&network, host, device)?));
            }
        }
        Ok(Self {
            job,
            network,
            zeros: Zeros::new()?,
            rings,
        })
    }

    pub(super) fn run(&mut self, transfer: &Transfer, index: usize) -> Result<Outcome> {
        let c = &transfer.conditions;
        let port = FIRST_PORT + index as u16;
        self.network.configure(c)?;
        let mut old_parameters = Vec::new();
        for (name, value) in &transfer.parameters {
            let file = format!("/sys/module/{}", name.replace('.', "/parameters/"));
            old_parameters.push((
                file.clone(),
                fs::read(&file).with_context(|| format!("no parameter {name}"))?,
            ));
            fs::write(file, value.to_string()).with_context(|| format!("cannot set {name}"))?;
        }
        let mut captures = Vec::new();
        for (tap, after, ring) in &mut self.rings {
            if after.is_none_or(|after| after == c.tap_after_bottleneck) {
                captures
                    .push(ring.start(port, &self.job.folder.join(transfer.capture_file(*tap)))?);
            }
        }
        let mut runner = Runner::new(
            transfer,
            &mut self.network,
            captures,
            self.job.recording.truth,
        );
        let outcome = runner.run(port, &self.zeros)?;
        sleep(taps::FLUSH_TIME);
        runner.captures.into_iter().try_for_each(Capture::finish)?;
        if let Some(truth) = runner.truth {
            fs::write(self.job.folder.join(transfer.truth_file()), truth)?;
        }
        old_parameters
            .into_iter()
            .try_for_each(|(file, value)| fs::write(file, value))?;
        Ok(outcome)
    }
}
