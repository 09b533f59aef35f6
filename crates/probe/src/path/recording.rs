//! The capture of one connection, in memory.

use std::sync::{Arc, Mutex};

use whichcca_live::{LinkType, Packet, PcapWriter};
use whichcca_scan::{Keylog, Secrets};

/// tcpdump's snap length for no limit.
const WHOLE_PACKETS: u32 = 262_144;

/// A pcap file that grows up to `max_bytes`.
struct Pcap {
    max_bytes: usize,
    writer: Mutex<PcapWriter<Vec<u8>>>,
}

impl Pcap {
    fn new(link_type: LinkType, snap_length: u32, max_bytes: usize) -> Self {
        let writer = PcapWriter::new(Vec::new(), link_type, snap_length);
        Self {
            max_bytes,
            writer: writer.expect("a vector takes any write").into(),
        }
    }

    fn add(&self, packet: &Packet<'_>) {
        let mut writer = self.writer.lock().unwrap();
        if writer.get_ref().len() < self.max_bytes {
            writer.write(packet).expect("a vector takes any write");
        }
    }

    fn file(&self) -> Vec<u8> {
        self.writer.lock().unwrap().get_ref().clone()
    }
}

/// The server's packets as they reached the host, before any bottleneck, and the client's. Its
/// clones share them.
#[derive(Clone)]
pub(crate) struct Recording {
    snap_length: u32,
    headers: Arc<Pcap>,
    /// For QUIC, as much of each packet as decryption needs, and the secrets. Neither is saved.
    readable: Option<(Arc<Pcap>, Keylog)>,
}

impl Recording {
    pub(super) fn new(
        link_type: LinkType,
        snap_length: u32,
        max_bytes: usize,
        keylog: Option<Keylog>,
    ) -> Self {
        let readable = |keylog| {
            (
                Pcap::new(link_type, WHOLE_PACKETS, max_bytes).into(),
                keylog,
            )
        };
        Self {
            snap_length,
            headers: Pcap::new(link_type, snap_length, max_bytes).into(),
            readable: keylog.map(readable),
        }
    }

    /// Adds a packet: up to the snap length to the headers, and whole to the file for decryption.
    pub(super) fn add(&self, packet: &Packet<'_>) {
        let data = packet.data.get(..self.snap_length as usize);
        let data = data.unwrap_or(packet.data);
        self.headers.add(&Packet { data, ..*packet });
        if let Some((readable, _)) = &self.readable {
            readable.add(packet);
        }
    }

    /// The headers so far, as a pcap file.
    pub fn headers(&self) -> Vec<u8> {
        self.headers.file()
    }

    /// The pcap file for the judge, and the secrets to read it with.
    pub fn readable(&self) -> (Vec<u8>, Secrets) {
        match &self.readable {
            Some((pcap, keylog)) => (pcap.file(), Secrets::Keylog(keylog.clone())),
            None => (self.headers(), Secrets::Ignored),
        }
    }
}
