//! Keeps a site from leading the probe to addresses that the site itself could not reach.

use std::net::{IpAddr, Ipv4Addr};

use crate::failure::{FailureKind, Result};

/// Those of a host's addresses that a site in the scope `from` may lead to. The site that the user
/// named, which has no scope yet, may be anywhere.
pub(super) fn reachable(from: Option<Scope>, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>> {
    let is_allowed = |to: &IpAddr| from.is_none_or(|from| from.may_lead_to(Scope::of(*to)));
    let (allowed, refused): (Vec<_>, _) = addresses.into_iter().partition(is_allowed);
    match refused.first() {
        Some(&address) if allowed.is_empty() => Err(FailureKind::PrivateAddress.because(format!(
            "the site leads to the {} address {address}, which is probed only if you name it yourself",
            Scope::of(address).name()
        ))),
        _ => Ok(allowed),
    }
}

/// From where an address can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Public,
    Private,
    Loopback,
    LinkLocal,
}

impl Scope {
    /// By the registries of RFC 6890. Documentation and benchmark addresses count as public, since
    /// they stand in for public ones.
    pub fn of(address: IpAddr) -> Self {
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
    use super::Scope::{self, *};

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
