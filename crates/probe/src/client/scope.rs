//! Keeps a site from leading the probe to addresses that the site itself could not reach.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::failure::{FailureKind, Result};

/// Decides where the redirects and links of one site may lead.
#[derive(Default)]
pub(super) struct ScopeGuard {
    /// The most public scope of any server so far. Before the first connection there is none, as
    /// the site that the user named may be anywhere.
    scope: Option<Scope>,
    /// Servers that may be returned to, as an intranet's is after a public login page.
    visited: HashSet<SocketAddr>,
}

impl ScopeGuard {
    /// Notes a server that was connected to. Any later URL may have come from that server.
    pub fn visit(&mut self, server: SocketAddr) {
        let scope = Scope::of(server.ip());
        if self.scope.is_none_or(|so_far| so_far.may_lead_to(scope)) {
            self.scope = Some(scope);
        }
        self.visited.insert(server);
    }

    /// The `addresses` that may be connected to at `port`. Fails if all of them are refused.
    pub fn allowed(&self, addresses: Vec<IpAddr>, port: u16) -> Result<Vec<IpAddr>> {
        let is_allowed = |&to: &IpAddr| {
            self.scope
                .is_none_or(|from| from.may_lead_to(Scope::of(to)))
                || self.visited.contains(&SocketAddr::new(to, port))
        };
        let (allowed, refused): (Vec<_>, _) = addresses.into_iter().partition(is_allowed);
        match refused.first() {
            Some(&address) if allowed.is_empty() => {
                let scope = Scope::of(address).name();
                Err(FailureKind::PrivateAddress.because(format!(
                    "the site leads to the {scope} address {address}, which is probed only if you \
                     name it yourself"
                )))
            }
            _ => Ok(allowed),
        }
    }
}

/// From where an address can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scope {
    Public,
    Private,
    Loopback,
    LinkLocal,
}

impl Scope {
    /// By the registries of RFC 6890. Documentation and benchmark addresses count as public, since
    /// they stand in for public ones.
    fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(v4) => match v4.octets() {
                // Linux takes 0.0.0.0 for this host.
                [0 | 127, ..] => Self::Loopback,
                [169, 254, ..] => Self::LinkLocal,
                [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..] => Self::Private,
                _ if v4.is_private() => Self::Private,
                _ => Self::Public,
            },
            IpAddr::V6(v6) => {
                let embedded = |high: u16, low: u16| {
                    Self::of(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
                };
                match v6.segments() {
                    [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Self::Loopback,
                    [0xfe80..=0xfebf, ..] => Self::LinkLocal,
                    // NAT64 (RFC 6052) and 6to4 (RFC 3056).
                    [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                        embedded(high, low)
                    }
                    [0x2000..=0x3fff, ..] => Self::Public,
                    _ => Self::Private,
                }
            }
        }
    }

    /// Whether a site in this scope may lead to one in `other`.
    fn may_lead_to(self, other: Self) -> bool {
        other == self || other == Self::Public || (self, other) == (Self::Loopback, Self::Private)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Private => "private",
            Self::Loopback => "loopback",
            Self::LinkLocal => "link-local",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Scope::*;
    use super::*;

    #[test]
    fn a_public_site_that_a_private_one_led_to_can_lead_back_and_no_further() {
        let server = |text: &str| text.parse::<SocketAddr>().unwrap();
        let allows = |guard: &ScopeGuard, text| {
            let to = server(text);
            guard.allowed(vec![to.ip()], to.port()).is_ok()
        };
        let mut guard = ScopeGuard::default();
        guard.visit(server("10.0.0.1:443"));
        assert!(allows(&guard, "10.0.0.2:443"));
        for next in ["192.0.2.1:443", "10.0.0.1:443"] {
            guard.visit(server(next));
            let targets = ["10.0.0.1:443", "10.0.0.1:8080", "10.0.0.2:443"];
            assert_eq!(targets.map(|to| allows(&guard, to)), [true, false, false]);
        }
    }

    #[test]
    fn an_address_keeps_its_scope_however_it_is_written() {
        for (scope, addresses) in [
            (
                Public,
                "192.0.2.1 100.128.0.1 2001:db8::1 64:ff9b::192.0.2.1",
            ),
            (Private, "10.1.2.3 172.31.0.1 100.64.0.1 fd00::1 fec0::1"),
            (Private, "::ffff:192.168.0.1 64:ff9b::10.0.0.1 2002:a00:1::"),
            (Loopback, "127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1"),
            (LinkLocal, "169.254.1.1 fe80::1"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Scope::of(address.parse().unwrap()), scope, "{address}");
            }
        }
    }

    #[test]
    fn no_site_leads_further_inward() {
        let reach =
            |from: Scope| [Public, Private, Loopback, LinkLocal].map(|to| from.may_lead_to(to));
        assert_eq!(reach(Public), [true, false, false, false]);
        assert_eq!(reach(Private), [true, true, false, false]);
        assert_eq!(reach(Loopback), [true, true, true, false]);
    }
}
