//! Finds the secrets that decrypt a connection, and keeps its first datagrams until then.

use whichcca_capture::Nanos;
use whichcca_quic::{
    Cipher, ClientHello, ConnectionSecrets, CryptoStream, Frame, Keylog, Keys, LongHeader,
    LongKind, Packet, Plaintext, Protected, TransportParameters, Version, packets, short_packets,
};

use super::segment_size::USUAL_SIZES;
use super::{CLIENT, SERVER};
use crate::Decryption;

/// This many datagrams wait for the secrets, which a handshake's few round trips do not exceed.
const MAX_HELD: usize = 64;
/// The same in bytes, as an offloaded record can be large.
const MAX_HELD_BYTES: usize = 256 << 10;
/// Without the ClientHello, the secrets of this many connections are tried, from the key log's end.
const MAX_CANDIDATES: usize = 256;
/// Without the handshake, a packet number's upper bytes are unknown. This many values are tried.
const MAX_NUMBER_GUESSES: u64 = 256;
/// Secrets that fail on this many whole packets are wrong.
const MAX_FAILURES: u8 = 16;

/// A datagram that is read again once there are keys.
#[derive(Clone)]
pub(super) struct HeldDatagram {
    pub side: usize,
    pub time: Nanos,
    pub len: u32,
    pub captured: Box<[u8]>,
}

/// What a connection's secrets gave. Each pair is by side.
pub(super) struct FoundKeys {
    pub keys: [Keys; 2],
    /// A packet number near the next one.
    pub expected: [u64; 2],
    pub parameters: [Option<TransportParameters>; 2],
    /// The connection's datagrams so far; none if they were too many to keep.
    pub held: Vec<HeldDatagram>,
}

/// What the connection's headers have shown without keys.
#[derive(Clone, Copy)]
pub(super) struct HeaderFacts {
    pub version: Option<Version>,
    /// Whether an Initial packet was captured.
    pub from_start: bool,
    /// The length of the connection id in each side's packets.
    pub id_lens: [Option<usize>; 2],
}

#[derive(Clone, Default)]
pub(super) struct KeySearch {
    hello: ClientHello,
    held: Vec<HeldDatagram>,
    held_bytes: usize,
    /// Whether the held datagrams were given up.
    has_overflowed: bool,
    /// Whether a key log has the ClientHello's random.
    is_listed: bool,
    /// Whether a 1-RTT packet was captured whole, without which no secret can be proven.
    saw_whole: bool,
    failures: u8,
}

impl KeySearch {
    /// Takes the next datagram, and tries the secrets that it may prove.
    pub fn push(
        &mut self,
        datagram: HeldDatagram,
        facts: HeaderFacts,
        keylogs: &[Keylog],
    ) -> Option<FoundKeys> {
        if datagram.side == CLIENT {
            self.hello.push(&datagram.captured, datagram.len as usize);
        } else if LongHeader::parse(&datagram.captured, datagram.len as usize)
            .is_some_and(|header| header.kind == LongKind::VersionNegotiation)
        {
            // The client starts again with another random. After a Retry it keeps its ClientHello.
            self.hello = ClientHello::default();
        }
        let mut found = None;
        if let Some(packet) = whole_short_packet(&datagram, facts) {
            self.saw_whole = true;
            if let Some(random) = self.hello.random()
                && let Some(secrets) = keylogs.iter().find_map(|keylog| keylog.get(&random))
                && secrets.application.iter().all(Option::is_some)
            {
                self.is_listed = true;
                found = self.try_secrets(&secrets, datagram.side, &packet, facts);
                self.failures += u8::from(found.is_none());
            }
        }
        if self.has_overflowed {
            return found;
        }
        self.held_bytes += datagram.captured.len();
        self.held.push(datagram);
        let is_full = self.held.len() == MAX_HELD || self.held_bytes >= MAX_HELD_BYTES;
        if is_full && self.hello.random().is_none() {
            found = self.search(facts, keylogs);
        }
        if is_full || found.is_some() {
            self.has_overflowed = true;
            let held = std::mem::take(&mut self.held);
            return found.map(|found| FoundKeys { held, ..found });
        }
        None
    }

    /// Whether later datagrams may yet prove a secret.
    pub fn may_succeed(&self) -> bool {
        self.failures < MAX_FAILURES && (!self.has_overflowed || self.hello.random().is_some())
    }

    /// Tries the key logs' newest secrets on the shortest packet, which is the quickest to decrypt.
    fn search(&self, facts: HeaderFacts, keylogs: &[Keylog]) -> Option<FoundKeys> {
        let whole = |held| Some((held, whole_short_packet(held, facts)?));
        let (held, packet) = self
            .held
            .iter()
            .filter_map(whole)
            .min_by_key(|(_, packet)| packet.len)?;
        let mut candidates = keylogs.iter().flat_map(|it| it.newest(MAX_CANDIDATES));
        candidates.find_map(|secrets| self.try_secrets(&secrets, held.side, &packet, facts))
    }

    fn try_secrets(
        &self,
        secrets: &ConnectionSecrets,
        side: usize,
        packet: &Protected<'_>,
        facts: HeaderFacts,
    ) -> Option<FoundKeys> {
        let pair = [secrets.application[CLIENT]?, secrets.application[SERVER]?];
        let versions = facts
            .version
            .map_or(vec![Version::V1, Version::V2], |it| vec![it]);
        let is_early = facts.from_start && !self.has_overflowed;
        for version in versions {
            for &cipher in pair[side].ciphers() {
                let keys = |secret| Keys::new(version, cipher, secret);
                let guesses = if is_early { 1 } else { MAX_NUMBER_GUESSES };
                let Some(number) = prove(keys(pair[side]), packet, guesses) else {
                    continue;
                };
                let mut expected = [0; 2];
                expected[side] = number;
                let client = self.hello.whole().and_then(TransportParameters::of);
                return Some(FoundKeys {
                    keys: pair.map(keys),
                    expected,
                    parameters: [client, self.server_parameters(secrets, version, cipher)],
                    held: Vec::new(),
                });
            }
        }
        None
    }

    /// The server's transport parameters are in the first message of its Handshake packets.
    fn server_parameters(
        &self,
        secrets: &ConnectionSecrets,
        version: Version,
        cipher: Cipher,
    ) -> Option<TransportParameters> {
        let keys = Keys::new(version, cipher, secrets.handshake[SERVER]?);
        let (mut stream, mut buffer) = (CryptoStream::default(), Plaintext::default());
        let datagrams = self.held.iter().filter(|held| held.side == SERVER);
        for packet in datagrams.flat_map(|held| packets(&held.captured, held.len as usize)) {
            if let Packet::Long(header) = packet
                && header.kind == LongKind::Handshake
                && let Some(packet) = header.protected
                && let Some(unmasked) = keys.unmask(&packet, 0)
                && let Some(frames) = keys.open(&packet, unmasked, &mut buffer)
            {
                for frame in frames {
                    if let Frame::Crypto { offset, data } = frame {
                        stream.insert(offset, data);
                    }
                }
            }
        }
        TransportParameters::of(stream.first_message()?)
    }

    /// Why the connection was not decrypted.
    pub fn outcome(&self) -> Decryption {
        match (self.is_listed, self.saw_whole) {
            (true, _) => Decryption::WrongSecrets,
            (false, true) => Decryption::MissingSecrets,
            (false, false) => Decryption::CutShort,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let held = self.held.iter().map(|held| held.captured.len());
        self.hello.heap_bytes()
            + self.held.capacity() * size_of::<HeldDatagram>()
            + held.sum::<usize>()
    }
}

/// The datagram's 1-RTT packet, if it was captured whole and is not several joined by offload.
fn whole_short_packet(datagram: &HeldDatagram, facts: HeaderFacts) -> Option<Protected<'_>> {
    let (captured, len) = short_packets(&datagram.captured, datagram.len as usize)?;
    let packet = Protected::short(captured, len, facts.id_lens[datagram.side]?);
    (packet.is_whole() && len <= *USUAL_SIZES.end() as usize).then_some(packet)
}

/// The number of a whole `packet`, if `keys` or their first update open it with one of the first
/// `guesses` values of the number's upper bytes.
fn prove(mut keys: Keys, packet: &Protected<'_>, guesses: u64) -> Option<u64> {
    let (mut unmasked, mut buffer) = (keys.unmask(packet, 0)?, Plaintext::default());
    if unmasked.key_phase() {
        keys = keys.updated();
    }
    for _ in 0..guesses {
        if keys.open(packet, unmasked, &mut buffer).is_some() {
            return Some(unmasked.number);
        }
        unmasked.number += unmasked.number_window();
    }
    None
}

#[cfg(test)]
mod tests {
    use whichcca_quic::{Role, Secret};

    use super::*;

    /// A client's Initial packet whose ClientHello has a random of 32 times `seed`.
    fn initial(version: Version, first_byte: u8, seed: u8) -> Vec<u8> {
        let (id, version_bytes) = ([seed; 8], version.0.to_be_bytes());
        let frames = [&[6, 0, 38, 1, 0, 0, 34, 3, 3][..], &[seed; 32]].concat();
        let len = frames.len() as u8 + 17;
        let header = [&[first_byte][..], &version_bytes, &[8], &id, &[0, 0, len]].concat();
        Keys::initial(version, &id, Role::Client)
            .unwrap()
            .seal(&header, 0, &frames)
    }

    #[test]
    fn after_version_negotiation_the_second_client_hello_names_the_secrets() {
        let (keylog, twos) = (Keylog::default(), "02".repeat(32));
        for end in ["CLIENT", "SERVER"] {
            keylog.add(format!("{end}_TRAFFIC_SECRET_0 {twos} {twos}").as_bytes());
        }
        let keys = Keys::new(
            Version::V1,
            Cipher::Aes128Gcm,
            Secret::new(&[2; 32]).unwrap(),
        );
        let facts = HeaderFacts {
            version: Some(Version::V1),
            from_start: true,
            id_lens: [Some(0); 2],
        };
        let (mut search, keylogs) = (KeySearch::default(), [keylog]);
        let found = [
            (CLIENT, initial(Version::V2, 0xd0, 1)),
            (SERVER, vec![0xc0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]),
            (CLIENT, initial(Version::V1, 0xc0, 2)),
            (SERVER, keys.seal(&[0x40], 0, &[1; 3])),
        ]
        .map(|(side, bytes)| {
            let datagram = HeldDatagram {
                side,
                time: 0,
                len: bytes.len() as u32,
                captured: bytes.into(),
            };
            search.push(datagram, facts, &keylogs).is_some()
        });
        assert_eq!(found, [false, false, false, true]);
    }
}
