//! Which connections and senders to list.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDate, NaiveDateTime};
pub use ipnet::IpNet as Network;
use whichcca_capture::{Endpoint, Nanos};
use whichcca_flow::Connection;
use whichcca_names::{Name, ServerName};

use crate::{Error, Result};

/// Chooses rows: every condition that is set must hold. A connection is measured whole, but one that
/// is filtered out does not count as a parallel stream of the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Either end is in one of these, or the server has one of `names`.
    pub networks: Vec<Network>,
    /// Domains, each with the names below it.
    pub names: Vec<Name>,
    /// Either end's port is in one of these.
    pub ports: Vec<RangeInclusive<u16>>,
    /// The least payload of a row, without retransmissions.
    pub min_bytes: Option<u64>,
    /// The most payload of a row.
    pub max_bytes: Option<u64>,
    /// The connection has a packet at or after this time.
    pub since: Option<Nanos>,
    /// The connection has a packet at or before this time.
    pub until: Option<Nanos>,
}

/// A value of `--host`.
#[derive(Clone, Debug)]
pub enum Host {
    /// An address or a network.
    Network(Network),
    /// A domain.
    Name(Name),
}

impl Filter {
    /// The same filter with these `hosts` added.
    pub fn with_hosts(mut self, hosts: impl IntoIterator<Item = Host>) -> Self {
        for host in hosts {
            match host {
                Host::Network(network) => self.networks.push(network),
                Host::Name(name) => self.names.push(name),
            }
        }
        self
    }

    #[inline]
    fn has_network_of(&self, a: &Endpoint, b: &Endpoint) -> bool {
        self.networks.iter().any(|network| {
            network.contains(&IpAddr::from(a.address)) || network.contains(&IpAddr::from(b.address))
        })
    }

    /// Whether a connection between these ends may pass. With names, [`Self::admits_host`] decides.
    #[inline]
    pub fn admits_ends(&self, a: &Endpoint, b: &Endpoint) -> bool {
        let has = |ports: &RangeInclusive<u16>| ports.contains(&a.port) || ports.contains(&b.port);
        (self.networks.is_empty() || !self.names.is_empty() || self.has_network_of(a, b))
            && (self.ports.is_empty() || self.ports.iter().any(has))
    }

    /// Whether any ends fail [`Self::admits_ends`].
    pub(crate) fn selects_ends(&self) -> bool {
        !(self.networks.is_empty() && self.ports.is_empty())
    }

    /// Whether two ends that have passed [`Self::admits_ends`] pass with their server's name.
    pub fn admits_host(&self, a: &Endpoint, b: &Endpoint, name: Option<&Name>) -> bool {
        self.names.is_empty()
            || name.is_some_and(|name| self.names.iter().any(|domain| name.is_in(domain)))
            || self.has_network_of(a, b)
    }

    /// Whether a connection passes by its time and its server's name.
    pub(crate) fn admits(&self, connection: &Connection, name: Option<&ServerName>) -> bool {
        self.admits_time(connection)
            && self.admits_host(
                &connection.client,
                &connection.server,
                name.map(|it| &it.name),
            )
    }

    /// Whether a connection's time passes.
    pub fn admits_time(&self, connection: &Connection) -> bool {
        self.since.is_none_or(|since| connection.end >= since)
            && self.until.is_none_or(|until| connection.start <= until)
    }

    /// Whether this much payload passes.
    pub fn admits_size(&self, bytes: u64) -> bool {
        (self.min_bytes.unwrap_or(0)..=self.max_bytes.unwrap_or(u64::MAX)).contains(&bytes)
    }
}

fn expected(text: &str, what: &str) -> Error {
    Error::Setting(format!("{text:?} is not {what}"))
}

/// An address, or a network such as `192.0.2.0/24`.
pub fn parse_network(text: &str) -> Result<Network> {
    let bare = text.trim().trim_matches(['[', ']']);
    let host = |_| bare.parse::<IpAddr>().map(|ip| ip.to_canonical().into());
    bare.parse()
        .or_else(host)
        .map_err(|_| expected(text, "an IP address, or a network such as 192.0.2.0/24"))
}

/// An address, a network, or a domain such as `example.org`.
pub fn parse_host(text: &str) -> Result<Host> {
    let what = "an IP address, a network such as 192.0.2.0/24, or a name such as example.org";
    (parse_network(text).map(Host::Network))
        .or_else(|_| text.parse().map(Host::Name))
        .map_err(|_| expected(text, what))
}

/// A port, or a range such as `5000-5010`.
pub fn parse_ports(text: &str) -> Result<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match [first, last].map(|port| port.trim().parse()) {
        [Ok(first), Ok(last)] if first <= last => Ok(first..=last),
        _ => Err(expected(text, "a port, or a range such as 5000-5010")),
    }
}

/// Bytes, such as `1500`, `10MB` or `1.5 GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    parse_size::parse_size(text).map_err(|_| expected(text, "a size such as 1500, 10MB or 2GiB"))
}

/// A size of memory, which must hold at least a few connections.
pub fn parse_memory(text: &str) -> Result<usize> {
    match usize::try_from(parse_size(text)?) {
        Ok(bytes @ 1_000_000..) => Ok(bytes),
        _ => Err(expected(text, "a size of 1MB or more, such as 2GiB")),
    }
}

/// A date or an ISO 8601 time, in UTC unless it has an offset, or seconds since the Unix epoch.
pub fn parse_time(text: &str) -> Result<Nanos> {
    let iso = text.trim().replacen(' ', "T", 1);
    let local = || {
        let minutes = |_| NaiveDateTime::parse_from_str(&iso, "%Y-%m-%dT%H:%M");
        let day = |_| iso.parse::<NaiveDate>().map(NaiveDateTime::from);
        iso.parse().or_else(minutes).or_else(day).ok()
    };
    let epoch = || iso.parse().ok().filter(|s| (0.0..9e9).contains(s));
    let zoned = DateTime::parse_from_rfc3339(&iso).map(|time| time.naive_utc());
    (zoned.ok().or_else(local))
        .and_then(|time| time.and_utc().timestamp_nanos_opt())
        .or_else(|| epoch().map(|seconds: f64| (seconds * 1e9) as Nanos))
        .ok_or_else(|| expected(text, "a time such as 2025-03-01T12:00:00Z, or Unix seconds"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_be_written_in_the_usual_ways() {
        for text in [
            "2025-03-01",
            "2025-03-01 00:00",
            "2025-03-01T00:00:00.000",
            "2025-03-01T00:00:00Z",
            "2025-03-01 01:00:00+01:00",
            "1740787200",
        ] {
            assert_eq!(parse_time(text).unwrap(), 1_740_787_200_000_000_000);
        }
        for text in ["01/03/2025", "12:00", "nan", ""] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ports_out_of_order_or_range_are_refused() {
        assert_eq!(parse_ports("80-81").unwrap(), 80..=81);
        assert!(parse_ports("81-80").is_err() && parse_ports("65536").is_err());
    }
}
