//! TLS secrets in the `SSLKEYLOGFILE` format: a label, the client's random and a secret on each line.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use crate::{Role, Secret};

/// A key log keeps this many connections, about 300 MB. Past it, the oldest is forgotten.
pub const MAX_KEYLOG_CONNECTIONS: usize = 1_000_000;

/// The random number of a ClientHello.
pub type ClientRandom = [u8; 32];

/// The secrets of one connection. Each pair is indexed by the sender's [`Role`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ConnectionSecrets {
    /// The secrets of Handshake packets.
    pub handshake: [Option<Secret>; 2],
    /// The secrets of 1-RTT packets, before any key update.
    pub application: [Option<Secret>; 2],
}

/// What the lines of some text were. Blank lines and comments are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeylogLines {
    /// Lines with a secret that QUIC uses.
    pub used: usize,
    /// Lines with another secret, such as one of TLS 1.2.
    pub unused: usize,
    /// The number of the first line that is neither, from 1.
    pub first_malformed: Option<usize>,
}

/// Secrets by connection. Clones share them, so a reader sees what is added while it runs.
#[derive(Clone, Default)]
pub struct Keylog(Arc<RwLock<Store>>);

#[derive(Default)]
struct Store {
    secrets: HashMap<ClientRandom, ConnectionSecrets>,
    oldest_first: VecDeque<ClientRandom>,
}

impl Keylog {
    /// Adds the secrets in whole lines of `text`, and skips any other line.
    ///
    /// The text may have any line ends, a byte-order mark, and be UTF-16 as Windows saves it.
    pub fn add(&self, text: &[u8]) -> KeylogLines {
        // The format is ASCII, so whatever else there is belongs to an encoding or to a comment.
        let is_ascii = |byte: &&u8| (1..0x80).contains(*byte);
        let text: String = text
            .iter()
            .filter(is_ascii)
            .map(|&it| char::from(it))
            .collect();
        let mut store = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut counts = KeylogLines::default();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines.map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match store.add_line(line) {
                Some(true) => counts.used += 1,
                Some(false) => counts.unused += 1,
                None => drop(counts.first_malformed.get_or_insert(number)),
            }
        }
        counts
    }

    /// The secrets of the connection whose ClientHello had `random`.
    pub fn get(&self, random: &ClientRandom) -> Option<ConnectionSecrets> {
        self.store().secrets.get(random).copied()
    }

    /// The secrets of up to `count` connections, from the last that was added.
    pub fn newest(&self, count: usize) -> Vec<ConnectionSecrets> {
        let store = self.store();
        let randoms = store.oldest_first.iter().rev().take(count);
        randoms.map(|random| store.secrets[random]).collect()
    }

    /// How many connections it has secrets of.
    pub fn connections(&self) -> usize {
        self.store().secrets.len()
    }

    fn store(&self) -> RwLockReadGuard<'_, Store> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Keylog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Keylog({} connections)", self.connections())
    }
}

impl Store {
    /// Tells whether QUIC uses the line's secret. `None` if the line is malformed.
    fn add_line(&mut self, line: &str) -> Option<bool> {
        let mut words = line.split_ascii_whitespace();
        let (label, random, secret) = (words.next()?, hex(words.next()?)?, hex(words.next()?)?);
        // Early QUIC stacks put a prefix on TLS's labels.
        let (is_handshake, sender) = match label.trim_start_matches("QUIC_") {
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET" => (true, Role::Client),
            "SERVER_HANDSHAKE_TRAFFIC_SECRET" => (true, Role::Server),
            "CLIENT_TRAFFIC_SECRET_0" => (false, Role::Client),
            "SERVER_TRAFFIC_SECRET_0" => (false, Role::Server),
            _ => return Some(false),
        };
        let (random, secret) = (random.try_into().ok()?, Secret::new(&secret)?);
        let secrets = self.entry(random);
        let pair = match is_handshake {
            true => &mut secrets.handshake,
            false => &mut secrets.application,
        };
        pair[sender as usize] = Some(secret);
        Some(true)
    }

    fn entry(&mut self, random: ClientRandom) -> &mut ConnectionSecrets {
        if !self.secrets.contains_key(&random) {
            if self.secrets.len() == MAX_KEYLOG_CONNECTIONS
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.secrets.remove(&oldest);
            }
            self.oldest_first.push_back(random);
        }
        self.secrets.entry(random).or_default()
    }
}

fn hex(word: &str) -> Option<Vec<u8>> {
    let (pairs, []) = word.as_bytes().as_chunks() else {
        return None;
    };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
    pairs.iter().map(byte).collect()
}
