//! From a host's name to one connection, by Happy Eyeballs (RFC 8305).

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, FailureKind, Result};

/// The wait before the next address is tried as well (RFC 8305, section 5).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);
/// Lets Linux send a SYN at least three times.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
const MAX_ADDRESSES: usize = 16;

/// The addresses of `host`, in the order in which to try them.
pub(super) async fn resolve(host: &str) -> Result<Vec<IpAddr>> {
    let found = tokio::net::lookup_host((host, 0)).await;
    let found = found.map_err(|cause| Failure::of_resolving(&cause, host))?;
    Ok(interleave(found.map(|it| it.ip().to_canonical())))
}

/// Alternates IPv6 and IPv4, starting with the family that the system prefers (RFC 8305, section 4).
fn interleave(addresses: impl Iterator<Item = IpAddr>) -> Vec<IpAddr> {
    let mut ranked: Vec<(usize, IpAddr)> = Vec::new();
    for address in addresses {
        let of_family = (ranked.iter()).filter(|(_, it)| it.is_ipv4() == address.is_ipv4());
        if !ranked.iter().any(|&(_, it)| it == address) {
            ranked.push((of_family.count(), address));
        }
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let ordered = ranked.into_iter().map(|(_, address)| address);
    ordered.take(MAX_ADDRESSES).collect()
}

/// The first connection that `attempt` makes to any of `servers`. The other attempts are ended.
pub(super) async fn race<T, F>(
    servers: impl IntoIterator<Item = SocketAddr>,
    attempt: impl Fn(SocketAddr) -> F,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let mut waiting = servers.into_iter().peekable();
    let mut attempts = JoinSet::new();
    let mut failure = FailureKind::Dns.because("DNS has no address for the host");
    loop {
        if let Some(server) = waiting.next() {
            let silence = FailureKind::Timeout.because(format!("{server} did not answer"));
            let attempt = timeout(CONNECT_TIMEOUT, attempt(server));
            attempts.spawn(async { attempt.await.unwrap_or(Err(silence)) });
        }
        let ended = tokio::select! {
            ended = attempts.join_next() => ended,
            () = sleep(ATTEMPT_DELAY), if waiting.peek().is_some() => continue,
        };
        match ended.transpose().map_err(Failure::local)? {
            None => return Err(failure),
            Some(Ok(connection)) => return Ok(connection),
            Some(Err(new)) if specificity(&new) > specificity(&failure) => failure = new,
            Some(Err(_)) => {}
        }
    }
}

/// Ranks failures for the report. An address without a route or a response says least of the site.
fn specificity(failure: &Failure) -> u8 {
    match failure.kind {
        FailureKind::Dns => 0,
        FailureKind::Unreachable => 1,
        FailureKind::Timeout => 2,
        _ => 3,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_address_tried_is_of_the_other_family() {
        let parse = |text: &'static str| text.split(' ').map(|it| it.parse().unwrap());
        let found = parse("2001:db8::1 2001:db8::2 2001:db8::1 2001:db8::3 192.0.2.1");
        let tried = parse("2001:db8::1 192.0.2.1 2001:db8::2 2001:db8::3");
        assert_eq!(interleave(found), tried.collect::<Vec<IpAddr>>());
    }
}
