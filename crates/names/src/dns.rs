//! The addresses in a DNS response, and the name that they answer.

use std::net::IpAddr;

use simple_dns::rdata::RData;
use simple_dns::{Packet, PacketFlag};

use crate::Name;

/// The most CNAME records that are followed. BIND gives up after 11.
const MAX_ALIASES: usize = 16;

/// The name that was asked for, and the addresses to which it or its aliases lead.
pub(crate) fn answer(message: &[u8]) -> Option<(Name, Vec<IpAddr>)> {
    let response = Packet::parse(message).ok()?;
    let [question] = &response.questions[..] else {
        return None;
    };
    if !response.has_flags(PacketFlag::RESPONSE) {
        return None;
    }
    let mut owner = &question.qname;
    let mut addresses = Vec::new();
    for _ in 0..=MAX_ALIASES {
        let mut canonical = None;
        for record in (response.answers.iter()).filter(|record| is_same(&record.name, owner)) {
            match &record.rdata {
                RData::A(it) => addresses.push(IpAddr::from(it.address.to_be_bytes())),
                RData::AAAA(it) => addresses.push(IpAddr::from(it.address.to_be_bytes())),
                RData::CNAME(it) => canonical = Some(&it.0),
                _ => {}
            }
        }
        match canonical {
            Some(name) if addresses.is_empty() => owner = name,
            _ => break,
        }
    }
    let labels: Vec<_> = question.qname.as_bytes().collect();
    Some((Name::new(&labels.join(&b'.'))?, addresses))
}

/// Case does not count (RFC 4343), and some resolvers draw it at random.
fn is_same(a: &simple_dns::Name<'_>, b: &simple_dns::Name<'_>) -> bool {
    let mut pairs = a.as_bytes().zip(b.as_bytes());
    a.get_labels().len() == b.get_labels().len() && pairs.all(|(a, b)| a.eq_ignore_ascii_case(b))
}
