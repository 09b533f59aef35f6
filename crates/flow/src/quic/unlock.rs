//! Finds the secrets that open a connection, and keeps its first datagrams until then.

use whichcca_capture::Nanos;
use whichcca_quic::{
    Cipher, ClientHello, ConnectionSecrets, CryptoStream, Frame, Keylog, Keys, LongKind, Packet,
    Plaintext, Protected, TransportParameters, Version, packets,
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
pub(super) struct Held {
    pub side: usize,
    pub time: Nanos,
    pub len: u32,
    pub captured: Box<[u8]>,
}

/// What a connection's secrets gave. Each pair is by side.
pub(super) struct Unlocked {
    pub keys: [Keys; 2],
    /// About the next packet number.
    pub expected: [u64; 2],
    pub parameters: [Option<TransportParameters>; 2],
    /// The connection's datagrams so far, unless they were too many.
    pub held: Option<Vec<Held>>,
}

/// What the handshake showed, or else the packets' common prefix.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub version: Option<Version>,
    pub from_start: bool,
    /// The length of the connection id in each side's packets.
    pub id_lens: [Option<usize>; 2],
}

#[derive(Clone, Default)]
pub(super) struct Lock {
    hello: ClientHello,
    held: Vec<Held>,
    held_bytes: usize,
    /// Whether the held datagrams were given up.
    has_overflowed: bool,
    /// Whether a key log has the ClientHello's random.
    is_listed: bool,
    /// Whether a 1-RTT packet was captured whole, without which no secret can be proven.
    saw_whole: bool,
    failures: u8,
}

impl Lock {
    /// Takes the next datagram, and tries the secrets that it may prove.
    pub fn push(&mut self, datagram: Held, known: Known, keylogs: &[Keylog]) -> Option<Unlocked> {
        if datagram.side == CLIENT {
            self.hello.push(&datagram.captured, datagram.len as usize);
        }
        let mut found = None;
        if let Some(packet) = whole_short_packet(&datagram, known) {
            self.saw_whole = true;
            if let Some(random) = self.hello.random()
                && let Some(secrets) = keylogs.iter().find_map(|keylog| keylog.get(&random))
                && secrets.application.iter().all(Option::is_some)
            {
                self.is_listed = true;
                found = self.try_secrets(&secrets, datagram.side, &packet, known);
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
            found = self.search(known, keylogs);
        }
        if is_full || found.is_some() {
            self.has_overflowed = true;
            let held = Some(std::mem::take(&mut self.held));
            return found.map(|found| Unlocked { held, ..found });
        }
        None
    }

    /// Whether later datagrams may yet open the connection.
    pub fn has_hope(&self) -> bool {
        self.failures < MAX_FAILURES && (!self.has_overflowed || self.hello.random().is_some())
    }

    /// Tries the newest secrets on the shortest packet.
    fn search(&self, known: Known, keylogs: &[Keylog]) -> Option<Unlocked> {
        let whole = |held| Some((held, whole_short_packet(held, known)?));
        let (held, packet) = self
            .held
            .iter()
            .filter_map(whole)
            .min_by_key(|it| it.1.len)?;
        let mut candidates = keylogs.iter().flat_map(|it| it.newest(MAX_CANDIDATES));
        candidates.find_map(|secrets| self.try_secrets(&secrets, held.side, &packet, known))
    }

    fn try_secrets(
        &self,
        secrets: &ConnectionSecrets,
        side: usize,
        packet: &Protected<'_>,
        known: Known,
    ) -> Option<Unlocked> {
        let pair = [secrets.application[CLIENT]?, secrets.application[SERVER]?];
        let versions = known
            .version
            .map_or(vec![Version::V1, Version::V2], |it| vec![it]);
        let is_early = known.from_start && !self.has_overflowed;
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
                return Some(Unlocked {
                    keys: pair.map(keys),
                    expected,
                    parameters: [client, self.server_parameters(secrets, version, cipher)],
                    held: None,
                });
            }
        }
        None
    }

    /// They are in the first message of the server's Handshake packets.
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

    /// Why the connection stayed closed.
    pub fn outcome(&self) -> Decryption {
        match (self.is_listed, self.saw_whole) {
            (true, _) => Decryption::WrongSecrets,
            (false, true) => Decryption::MissingSecrets,
            (false, false) => Decryption::CutShort,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let held = self.held.iter().map(|held| held.captured.len());
        self.hello.heap_bytes() + self.held.capacity() * size_of::<Held>() + held.sum::<usize>()
    }
}

/// The datagram's 1-RTT packet, if it was captured whole and is not several joined by offload.
fn whole_short_packet(datagram: &Held, known: Known) -> Option<Protected<'_>> {
    let Packet::Short { captured, len } =
        packets(&datagram.captured, datagram.len as usize).last()?
    else {
        return None;
    };
    let packet = Protected::short(captured, len, known.id_lens[datagram.side]?);
    // What follows a long header may be padding.
    let is_padding = captured.iter().all(|&byte| byte == 0);
    (packet.is_whole() && len <= *USUAL_SIZES.end() as usize && !is_padding).then_some(packet)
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
