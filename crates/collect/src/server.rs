//! What the server can be asked.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::shell::{Shell, Ssh};
use crate::sockets::{self, Socket};

/// The kernel's `TCP_CA_NAME_MAX`, less the terminator.
const LONGEST_NAME: usize = 15;
/// How the server's programs report `EPERM` and `EACCES`, in the C locale that the script sets.
const REFUSALS: [&str; 2] = ["Operation not permitted", "Permission denied"];

/// The Linux name of an algorithm. It is one plain word, so it is safe in a request or a file name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Algorithm(String);

impl std::str::FromStr for Algorithm {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(
            is_plain && (1..=LONGEST_NAME).contains(&name.len()),
            "not the Linux name of an algorithm, such as cubic"
        );
        Ok(Self(name))
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What is changed on the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// A route to this client alone.
    Route,
    /// The default, for every new connection.
    Default,
}

/// A session that holds the server's lock. When it ends, the server undoes any switch.
pub(crate) struct Server {
    shell: Shell,
    /// The algorithms that it has, loaded or loadable.
    pub algorithms: Vec<String>,
}

impl Server {
    pub fn connect(ssh: &Ssh) -> Result<Self> {
        let mut shell = Shell::open(ssh)?;
        let listed = shell.ask("begin")?;
        let mut algorithms: Vec<_> = listed.split_whitespace().map(String::from).collect();
        algorithms.sort();
        algorithms.dedup();
        Ok(Self { shell, algorithms })
    }

    pub fn is_connected(&self) -> bool {
        self.shell.is_open()
    }

    pub fn require(&self, algorithm: &Algorithm) -> Result<()> {
        let has = self.algorithms.join(", ");
        ensure!(
            self.algorithms.contains(&algorithm.0),
            "the server lacks {algorithm}; it has {has}"
        );
        Ok(())
    }

    /// Where ssh's connection comes from.
    pub fn ssh_client(&mut self) -> Result<IpAddr> {
        let address = self.shell.ask("ssh-client")?.trim().parse::<IpAddr>();
        Ok(address
            .context("the server cannot tell this client's address")?
            .to_canonical())
    }

    pub fn sockets_to(&mut self, client: IpAddr) -> Result<Vec<Socket>> {
        let request = match client {
            IpAddr::V4(address) => format!("sockets-to {address}"),
            IpAddr::V6(address) => format!("sockets-to [{address}]"),
        };
        Ok(sockets::parse(&self.shell.ask(&request)?))
    }

    pub fn sockets_to_port(&mut self, port: u16) -> Result<Vec<Socket>> {
        Ok(sockets::parse(
            &self.shell.ask(&format!("sockets-to-port {port}"))?,
        ))
    }

    /// Switches until [`Self::restore`], or at most for `lease`.
    pub fn switch(
        &mut self,
        switch: Switch,
        algorithm: &Algorithm,
        client: IpAddr,
        lease: Duration,
    ) -> Result<()> {
        let seconds = lease.as_secs();
        let (what, request) = match switch {
            Switch::Route => (
                "route",
                format!("switch-route {algorithm} {seconds} {client}"),
            ),
            Switch::Default => ("default", format!("switch-default {algorithm} {seconds}")),
        };
        self.shell.ask(&request).map(drop).map_err(|cause| {
            let answer = cause.to_string();
            let advice = match REFUSALS.iter().any(|words| answer.contains(words)) {
                true => ", which needs root or --sudo there",
                false => "",
            };
            cause.context(format!("cannot switch the server's {what}{advice}"))
        })
    }

    pub fn restore(&mut self) -> Result<()> {
        let restored = self.shell.ask("restore").map(drop);
        restored.context(
            "the server did not confirm that its setting is back; it retries when the session ends",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_algorithm_is_one_plain_word() {
        assert_eq!(" BBR ".parse::<Algorithm>().unwrap().to_string(), "bbr");
        for text in ["", "reno; true", "$(true)", "../reno", "a\nrestore", "-n"] {
            assert!(text.parse::<Algorithm>().is_err(), "{text}");
        }
    }
}
