//! ns-3's TCP, through `shims/ns3.cc`.

use std::ffi::{CString, c_char};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use whichcca_lab::Transfer;
use whichcca_lab::sim::{Nanos, SENDER};

use super::native::{self, Emit, Exclusive};
use super::stack::TcpStack;
use crate::writer::send_buffer_bytes;

// Only the holder of `Exclusive` calls these, which makes those without pointers safe.
unsafe extern "C" {
    fn ns3_set_default(attribute: *const c_char, value: *const c_char) -> bool;
    fn ns3_input(bytes: *const u8, length: usize);
    safe fn ns3_listen(port: u16, seed: u64, emit: Emit);
    safe fn ns3_next_event() -> u64;
    safe fn ns3_run_until(nanos: u64);
    safe fn ns3_read() -> usize;
    safe fn ns3_room() -> usize;
    safe fn ns3_write(bytes: usize) -> bool;
    safe fn ns3_close();
    safe fn ns3_reset();
}

/// ns-3 takes time 0 for "never", so its clock starts here.
const START_NANOS: u64 = 1_000_000_000;

/// ns-3's attributes, by their names after `ns3::`, with their values.
#[derive(Default)]
struct Attributes(Vec<(&'static str, String)>);

impl Attributes {
    fn set(&mut self, name: &'static str, value: impl ToString) {
        self.0.push((name, value.to_string()));
    }

    fn of(transfer: &Transfer) -> Result<Self> {
        let mut rng = Rng::with_seed(transfer.seed);
        let mut attributes = Self::default();
        let class = attributes.choose_algorithm(&transfer.algorithm, &mut rng)?;
        attributes.set("TcpL4Protocol::SocketType", format!("ns3::{class}"));

        let conditions = &transfer.conditions;
        ensure!(conditions.ecn || class != "TcpDctcp", "dctcp needs ecn");
        attributes.set("TcpSocket::SegmentSize", conditions.mss);
        attributes.set("TcpSocket::InitialCwnd", conditions.initcwnd);
        attributes.set("TcpSocket::SndBufSize", send_buffer_bytes(conditions));
        // The default, 2^32 - 1, overflows BBR's window after a loss in its start-up.
        attributes.set(
            "TcpSocket::InitialSlowStartThreshold",
            send_buffer_bytes(conditions),
        );
        attributes.set("TcpSocketBase::Timestamp", conditions.timestamps);
        attributes.set("TcpSocketBase::Sack", conditions.sack);
        let use_ecn = if conditions.ecn { "On" } else { "Off" };
        attributes.set("TcpSocketBase::UseEcn", use_ecn);

        let recovery = pick(&mut rng, &["TcpPrrRecovery", "TcpClassicRecovery"]);
        attributes.set("TcpL4Protocol::RecoveryType", format!("ns3::{recovery}"));
        attributes.set("TcpSocketBase::LimitedTransmit", rng.f64() < 0.75);
        // Linux's, Windows's and RFC 6298's.
        let min_rto = pick(&mut rng, &["200ms", "300ms", "1s"]);
        attributes.set("TcpSocketBase::MinRto", min_rto);
        let paces = conditions.fq | (rng.f64() < 0.25);
        attributes.set("TcpSocketState::EnablePacing", paces);
        attributes.set("TcpSocketState::PaceInitialWindow", rng.f64() < 0.25);
        attributes.set("TcpSocketState::MaxPacingRate", "100Gbps");
        Ok(attributes)
    }

    /// Sets the algorithm's own attributes, and returns its class.
    fn choose_algorithm(&mut self, algorithm: &str, rng: &mut Rng) -> Result<&'static str> {
        Ok(match algorithm {
            // The first counts ACKs, as RFC 5681 does, and the second counts segments.
            "reno" => pick(rng, &["TcpNewReno", "TcpLinuxReno"]),
            "cubic" => {
                self.set("TcpCubic::HyStart", rng.bool());
                self.set("TcpCubic::FastConvergence", rng.f64() < 0.75);
                "TcpCubic"
            }
            "vegas" | "bbr" => {
                // ns-3 gives algorithms its smoothed RTT, and these two need the samples.
                self.set("RttMeanDeviation::Alpha", 1);
                if algorithm == "bbr" {
                    "TcpBbr"
                } else {
                    "TcpVegas"
                }
            }
            "dctcp" => "TcpDctcp",
            "bic" => {
                // ns-3's fast convergence lowers the target to the cut window, so no search follows.
                self.set("TcpBic::FastConvergence", false);
                "TcpBic"
            }
            "highspeed" => "TcpHighSpeed",
            "scalable" => "TcpScalable",
            "westwood" => {
                // Linux's `westwood` is Westwood+.
                self.set("TcpWestwood::ProtocolType", "WestwoodPlus");
                "TcpWestwood"
            }
            _ => bail!("ns-3 has no faithful {algorithm}"),
        })
    }
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

pub struct Ns3 {
    exclusive: Exclusive,
    mss: usize,
}

impl Ns3 {
    pub fn listen(transfer: &Transfer) -> Result<Self> {
        let stack = Self {
            exclusive: Exclusive::take()?,
            mss: transfer.conditions.mss as usize,
        };
        for (name, value) in Attributes::of(transfer)?.0 {
            let c_name = CString::new(format!("ns3::{name}"))?;
            let c_value = CString::new(value.as_str())?;
            // SAFETY: both strings end in NUL and outlive the call.
            let accepted = unsafe { ns3_set_default(c_name.as_ptr(), c_value.as_ptr()) };
            ensure!(accepted, "ns-3 refuses {value} for {name}");
        }
        ns3_listen(SENDER.1, transfer.seed, native::emit);
        Ok(stack)
    }
}

impl TcpStack for Ns3 {
    fn advance(&mut self, now: Nanos) {
        ns3_run_until(START_NANOS + now as u64);
    }

    fn input(&mut self, packet: &[u8]) {
        // SAFETY: the pointer and length are a slice's, which ns-3 copies.
        unsafe { ns3_input(packet.as_ptr(), packet.len()) }
    }

    fn output(&mut self, emit: &mut dyn FnMut(&[u8])) {
        self.exclusive.drain_sent(emit);
    }

    fn next_timer(&self) -> Option<Nanos> {
        let next = ns3_next_event();
        (next != u64::MAX).then(|| next.saturating_sub(START_NANOS) as Nanos)
    }

    fn read(&mut self) -> usize {
        ns3_read()
    }

    fn write(&mut self, bytes: usize) -> usize {
        // With writes of whole segments, ns-3 need not copy data to cut a segment from them.
        let taken = bytes.min(ns3_room() / self.mss * self.mss);
        if taken > 0 && ns3_write(taken) {
            taken
        } else {
            0
        }
    }

    fn close(&mut self) {
        ns3_close();
    }
}

impl Drop for Ns3 {
    fn drop(&mut self) {
        ns3_reset();
    }
}
