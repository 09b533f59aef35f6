//! Captures the measured connection's headers into compressed files.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use whichcca_live::filter::Filter;
use whichcca_live::{LinkType, Options, PcapWriter, Ring};
use zstd::stream::write::Encoder;
use zstd::zstd_safe::{CCtx, CParameter};

use super::network::{Host, Network};

/// Ethernet, IPv6 and the longest TCP header.
const SNAP_LENGTH: u32 = 14 + 40 + 60;
/// How long a ring may hold a packet back, in virtual time.
const LATENCY: Duration = Duration::from_secs(1);
/// Within this time a ring hands over all that it holds.
pub(super) const FLUSH_TIME: Duration = LATENCY.saturating_mul(3);
/// A ring takes this many packets, with room for bursts and their ACKs, between two drains.
pub(super) const PACKETS_PER_DRAIN: f64 = 5000.0;

/// A tap's packet ring and compressor, whose memory is kept from one transfer to the next.
pub(super) struct TapRing {
    ring: Ring,
    compressor: CCtx<'static>,
}

/// A capture under way.
pub(super) struct Capture<'a> {
    ring: &'a mut Ring,
    pcap: PcapWriter<BufWriter<Encoder<'a, File>>>,
}

impl TapRing {
    pub(super) fn open(network: &Network, host: Host, device: &str) -> Result<Self> {
        network.enter(host)?;
        // No packet has port 0, so the ring stays empty until a capture starts.
        let filter = Filter::TcpPort(0);
        let options = Options {
            snap_length: SNAP_LENGTH,
            filter,
            ring_bytes: 16 << 20,
            latency: LATENCY,
        };
        let mut compressor = CCtx::create();
        compressor
            .set_parameter(CParameter::CompressionLevel(1))
            .map_err(|code| io::Error::other(zstd::zstd_safe::get_error_name(code)))?;
        Ok(Self {
            ring: Ring::open(device, options)?,
            compressor,
        })
    }

    pub(super) fn start(&mut self, port: u16, path: &Path) -> Result<Capture<'_>> {
        self.ring.set_filter(Filter::TcpPort(port))?;
        let encoder = Encoder::with_context(File::create(path)?, &mut self.compressor);
        let pcap = PcapWriter::new(BufWriter::new(encoder), LinkType::Ethernet, SNAP_LENGTH)?;
        Ok(Capture {
            ring: &mut self.ring,
            pcap,
        })
    }
}

/// A frame up to the end of its TCP header. The guest's IP headers have no options.
fn headers(frame: &[u8]) -> Option<&[u8]> {
    let tcp = if frame.get(14)? >> 4 == 6 {
        14 + 40
    } else {
        14 + 20
    };
    frame.get(..tcp + usize::from(frame.get(tcp + 12)? >> 4) * 4)
}

impl Capture<'_> {
    pub(super) fn drain(&mut self) -> io::Result<()> {
        let mut result = Ok(());
        self.ring.drain(|mut packet| {
            if result.is_ok() {
                packet.data = headers(packet.data).unwrap_or(packet.data);
                result = self.pcap.write(&packet);
            }
        });
        result
    }

    /// Takes no more packets.
    pub(super) fn stop(&self) -> io::Result<()> {
        self.ring.set_filter(Filter::TcpPort(0))
    }

    /// Completes the file, [`FLUSH_TIME`] after [`Self::stop`].
    pub(super) fn finish(mut self) -> Result<()> {
        self.drain()?;
        let dropped = self.ring.counts()?.dropped;
        ensure!(dropped == 0, "the capture dropped {dropped} packets");
        self.pcap
            .into_inner()
            .into_inner()
            .map_err(|error| error.into_error())?
            .finish()?;
        Ok(())
    }
}
