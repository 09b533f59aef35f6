//! A capture on a Linux interface, which outlasts the link going down or being made anew.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use whichcca_capture::{Datagram, Decoder, Endpoint, Payload, Segment, Sink, Summary};
use whichcca_live::filter::Filter;
use whichcca_live::{Options, Packet, PcapWriter, Ring};
use whichcca_table::{Earlier, StreamFile};

use super::feed::PacketSink;

/// All packets and 256 bytes of each, to see inside tunnels too. At 1 Gbit/s the ring holds
/// about two seconds.
const OPTIONS: Options = Options {
    snap_length: 256,
    filter: Filter::All,
    ring_bytes: 64 << 20,
    latency: Duration::from_millis(50),
};

/// For names and secrets, a whole ClientHello is captured even where offload has made it one packet.
/// With a post-quantum key share and a session ticket, a ClientHello has about 2,500 bytes.
const HELLO_SNAP_LENGTH: u32 = 4096;

fn failed(what: impl Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{what}: {cause}"))
}

fn cannot_save(path: &Path, cause: io::Error) -> io::Error {
    failed(format_args!("cannot write to {}", path.display()), cause)
}

fn open_ring(name: &str, options: Options) -> io::Result<Ring> {
    let advice = "not permitted without CAP_NET_RAW; run it with sudo, or as the service in contrib/whichcca-watch.service";
    Ring::open(name, options).map_err(|cause| match cause.kind() {
        kind @ io::ErrorKind::PermissionDenied => io::Error::new(kind, advice),
        _ => cause,
    })
}

type SavedFile = PcapWriter<StreamFile>;

/// Passes what one packet holds on to the tracker's sink, and saves the packet's headers.
struct SavingSink<'a, 'i> {
    sink: &'a mut PacketSink<'i>,
    packet: Packet<'a>,
    file: Option<&'a mut SavedFile>,
}

impl<'a> SavingSink<'a, '_> {
    #[inline]
    fn save(
        &mut self,
        [src, dst]: [Endpoint; 2],
        headers: impl Fn(&Packet<'a>) -> Option<Packet<'a>>,
    ) {
        if let Some(file) = &mut self.file
            && self.sink.admits(src, dst)
            && let Some(headers) = headers(&self.packet)
        {
            // A stream only gathers bytes here, and fails, if at all, in its flush.
            let _ = file.write(&headers);
        }
    }
}

impl Sink for SavingSink<'_, '_> {
    #[inline]
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        self.save([segment.src, segment.dst], |packet| {
            packet.tcp_headers(segment)
        });
        self.sink.take(segment)
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        self.save([datagram.src, datagram.dst], |packet| {
            packet.quic_headers(datagram)
        });
        self.sink.take_datagram(datagram)
    }

    #[inline]
    fn observes(&self) -> bool {
        self.sink.observes()
    }

    fn observe(&mut self, payload: Payload<'_>) {
        self.sink.observe(payload);
    }
}

pub(super) struct Interface {
    name: String,
    options: Options,
    ring: Ring,
    decoder: Decoder,
    saved: Option<(SavedFile, PathBuf)>,
    /// What the kernel dropped from the rings of earlier interfaces of this name.
    dropped_before: u64,
    is_down: bool,
}

impl Interface {
    pub fn open(name: &str, save: Option<&Path>, hellos: bool) -> io::Result<Self> {
        let mut options = OPTIONS;
        if hellos {
            options.snap_length = HELLO_SNAP_LENGTH;
        }
        let ring = open_ring(name, options)
            .map_err(|cause| failed(format_args!("cannot capture on {name}"), cause))?;
        let start = |path: &Path| {
            let file = StreamFile::open(path, Earlier::SetAside)?;
            let mut pcap = PcapWriter::new(file, ring.link_type(), u16::MAX.into())?;
            pcap.get_mut().flush()?;
            Ok((pcap, path.into()))
        };
        let saved = save.map(|path| start(path).map_err(|cause| cannot_save(path, cause)));
        Ok(Self {
            name: name.into(),
            saved: saved.transpose()?,
            options,
            ring,
            decoder: Decoder::new(),
            dropped_before: 0,
            is_down: false,
        })
    }

    pub fn run(mut self, sink: &mut PacketSink<'_>) -> io::Result<Summary> {
        while !sink.should_stop() {
            let waited = self.wait(sink);
            self.drain(sink)?;
            waited.map_err(|cause| {
                failed(format_args!("the capture on {} ended", self.name), cause)
            })?;
        }
        self.drain_last(sink)?;
        Ok(self.decoder.summary())
    }

    /// The kernel resumes a ring when its link comes back up, but not when the interface is
    /// removed and made again, as a VPN's is.
    fn wait(&mut self, sink: &mut PacketSink<'_>) -> io::Result<()> {
        match self.ring.wait(OPTIONS.latency) {
            Err(error) if error.kind() == io::ErrorKind::NetworkDown => {
                if !std::mem::replace(&mut self.is_down, true) {
                    sink.counts.outages += 1;
                    sink.notice(format!(
                        "{} is down; the watch goes on when it is back",
                        self.name
                    ));
                }
            }
            Err(error) => return Err(error),
            Ok(true) => self.is_down = false,
            Ok(false) if self.ring.is_detached()? => self.reopen(sink)?,
            Ok(false) => {}
        }
        Ok(())
    }

    fn reopen(&mut self, sink: &mut PacketSink<'_>) -> io::Result<()> {
        // Until an interface has the name again, this fails at once.
        let Ok(ring) = open_ring(&self.name, self.options) else {
            return Ok(());
        };
        if self.saved.is_some() && ring.link_type() != self.ring.link_type() {
            return Err(io::Error::other(
                "it came back as another kind of link, and a pcap file holds one kind",
            ));
        }
        self.drain_last(sink)?;
        self.dropped_before += self.ring.counts()?.dropped;
        self.ring = ring;
        sink.notice(format!("{} was made anew, and is watched again", self.name));
        Ok(())
    }

    /// The kernel hands over its last, part-filled block within two latencies.
    fn drain_last(&mut self, sink: &mut PacketSink<'_>) -> io::Result<()> {
        std::thread::sleep(OPTIONS.latency * 3);
        self.drain(sink)
    }

    fn drain(&mut self, sink: &mut PacketSink<'_>) -> io::Result<()> {
        sink.counts.dropped = Some(self.dropped_before + self.ring.counts()?.dropped);
        let link_type = self.ring.link_type();
        self.ring.drain(|packet| {
            let file = self.saved.as_mut().map(|(file, _)| file);
            let mut saving = SavingSink { sink, packet, file };
            let _ = self
                .decoder
                .decode_into(packet.record(link_type), &mut saving);
        });
        sink.flush();
        match &mut self.saved {
            Some((pcap, path)) => pcap
                .get_mut()
                .flush()
                .map_err(|cause| cannot_save(path, cause)),
            None => Ok(()),
        }
    }
}
