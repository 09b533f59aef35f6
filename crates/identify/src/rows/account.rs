//! What was read and what was passed over, for one capture and for a whole run.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use whichcca_capture::Summary;
use whichcca_flow::{Decryption, Evictions};
use whichcca_names::NameCounts;

use crate::Error;
use crate::units::count;

const NO_NAMES: &str = "found no server's name; names need the start of each connection or its \
    DNS lookup, captured with the payload (tcpdump -s 0)";

/// How one capture went.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Account {
    /// The capture's path as given. Unlike a row's `file`, it is never anonymised.
    pub name: String,
    /// What was read and passed over.
    pub totals: Totals,
    /// Why the capture could not be read to its end. What came before the fault still has its rows.
    pub errors: Vec<Error>,
}

impl Account {
    /// What a user should know of this capture, short of an error.
    pub fn warning(&self) -> Option<String> {
        let summary = &self.totals.summary;
        let warning = if summary.cut_short {
            "cut short; every whole packet was read"
        } else if self.totals.connections > 0 || !self.errors.is_empty() || summary.stopped {
            return None;
        } else if summary.total().packets == 0 {
            "no packets"
        } else if summary.tcp.packets + summary.quic.packets == 0 {
            "no TCP or QUIC packets"
        } else {
            return None;
        };
        Some(format!("{}: {warning}", self.name))
    }
}

/// Counts that add up over captures.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// Captures that were tried.
    pub captures: u64,
    /// Captures with an error.
    pub failures: u64,
    /// The packets, used and skipped.
    pub summary: Summary,
    /// Connections that passed the filter.
    pub connections: u64,
    /// Connections that carried data, and were captured in one direction only.
    pub one_sided: u64,
    /// QUIC connections with a bulk sender, by whether they were decrypted or why not.
    pub decryption: BTreeMap<Decryption, u64>,
    /// Connections that were reported early for lack of room.
    pub evictions: Evictions,
    /// Senders too small to be listed.
    pub left_out: u64,
    /// The payload of the senders that were left out.
    pub left_out_bytes: u64,
    /// How often a full table of hosts was written out and begun again.
    pub restarts: u64,
    /// How many finished connections got a name, if names were read.
    pub names: NameCounts,
    /// Warnings about the entries of folders that were not read.
    pub passed_over: Vec<String>,
}

impl Totals {
    /// A line for each way in which the rows say less than the traffic did.
    pub fn warnings(&self) -> Vec<String> {
        let skipped = self.summary.skipped.iter();
        let mut lines: Vec<_> = skipped
            .map(|(&why, skipped)| {
                let packets = count(skipped.packets, "packet");
                format!("skipped {packets} {}", self.summary.describe(why))
            })
            .chain(self.passed_over.iter().cloned())
            .collect();
        let mut note = |number, noun, what: &str| {
            lines.extend((number > 0).then(|| format!("{} {what}", count(number, noun))));
        };
        let early = "reported early for lack of room; later packets count as new connections";
        note(
            self.summary.untimed_packets,
            "packet",
            "had no time, and got that of the one before",
        );
        note(
            self.one_sided,
            "connection",
            "seen in one direction only; capture both for the window and the RTT",
        );
        for (&why, &number) in &self.decryption {
            let help = match why {
                Decryption::Decrypted => continue,
                Decryption::NoSecrets => "--keylog with the TLS secrets would show more",
                Decryption::MissingSecrets => "the secrets given are those of other connections",
                Decryption::WrongSecrets => "the secrets given do not open the packets",
                Decryption::CutShort => "the snap length is too short to use the secrets",
            };
            note(
                number,
                "QUIC transfer",
                &format!("measured by sizes and times alone; {help}"),
            );
        }
        note(self.evictions.half_open, "half-open connection", early);
        note(self.evictions.idle, "idle connection", early);
        note(
            self.restarts,
            "full table",
            "of hosts written early, so a host can have several rows",
        );
        if self.names.unnamed > 0 && self.names.named == 0 {
            lines.push(NO_NAMES.into());
        }
        lines
    }
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.captures += other.captures;
        self.failures += other.failures;
        self.summary += &other.summary;
        self.connections += other.connections;
        self.one_sided += other.one_sided;
        for (&why, &number) in &other.decryption {
            *self.decryption.entry(why).or_default() += number;
        }
        self.evictions.half_open += other.evictions.half_open;
        self.evictions.idle += other.evictions.idle;
        self.left_out += other.left_out;
        self.left_out_bytes = self.left_out_bytes.saturating_add(other.left_out_bytes);
        self.restarts += other.restarts;
        self.names.named += other.names.named;
        self.names.unnamed += other.names.unnamed;
        self.passed_over.extend_from_slice(&other.passed_over);
    }
}
