//! A Wireshark display filter for one connection.

use std::fmt;
use std::net::IpAddr;

use whichcca_capture::{Endpoint, Nanos};
use whichcca_flow::{CaptureFault, Connection, Transport};

/// Shown as text, it selects the packets of one connection, inside tunnels too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WiresharkFilter {
    ends: [Endpoint; 2],
    transport: Transport,
    /// The times of the first and the last packet, since other connections may use the same ports.
    since: Option<Nanos>,
    until: Option<Nanos>,
}

impl WiresharkFilter {
    /// The filter for a connection that has finished.
    pub fn new(connection: &Connection) -> Self {
        // Once times have been corrected, they are no longer those that Wireshark sees.
        let is_corrected =
            |fault| connection.c2s.faults.contains(fault) || connection.s2c.faults.contains(fault);
        let has_true_times = ![CaptureFault::WrongTimes, CaptureFault::ClockSkew]
            .into_iter()
            .any(is_corrected);
        Self {
            ends: [connection.client, connection.server],
            transport: connection.transport(),
            since: has_true_times.then_some(connection.start),
            until: has_true_times.then_some(connection.end),
        }
    }

    /// The filter without its end time, for a connection that is still open.
    pub(crate) fn still_open(self) -> Self {
        Self {
            until: None,
            ..self
        }
    }
}

impl fmt::Display for WiresharkFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [client, server] = self.ends;
        let (ip, icmp) = match IpAddr::from(client.address) {
            IpAddr::V4(_) => ("ip", "icmp"),
            IpAddr::V6(_) => ("ipv6", "icmpv6"),
        };
        let ports = match self.transport {
            Transport::Tcp => "tcp",
            Transport::Quic => "udp",
        };
        for (lead, src, dst) in [("(", client, server), (" || ", server, client)] {
            write!(
                f,
                "{lead}({ip}.src=={} && {ports}.srcport=={} && {ip}.dst=={} && {ports}.dstport=={})",
                src.address, src.port, dst.address, dst.port
            )?;
        }
        // An ICMP error quotes the headers of the packet that caused it.
        write!(f, ") && !{icmp}")?;
        for (relation, time) in [(">=", self.since), ("<=", self.until)] {
            if let Some(time) = time {
                let (seconds, nanos) = (time / 1_000_000_000, time % 1_000_000_000);
                write!(f, " && frame.time_epoch{relation}{seconds}.{nanos:09}")?;
            }
        }
        Ok(())
    }
}
