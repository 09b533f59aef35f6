//! A capture on a Linux interface, which outlasts the link going down or being made anew.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use whichcca_capture::{Decoder, LinkType, Payload, Record, Segment, Sink, Summary};
use whichcca_live::filter::Filter;
use whichcca_live::{Options, PcapWriter, Ring};
use whichcca_table::{Earlier, StreamFile};

use super::feed::Inlet;

/// All packets and 256 bytes of each, to see TCP inside tunnels too. At 1 Gbit/s the ring holds
/// about two seconds.
const OPTIONS: Options = Options {
    snap_length: 256,
    filter: Filter::All,
    ring_bytes: 64 << 20,
    latency: Duration::from_millis(50),
};

/// For names, a whole ClientHello is captured even where offload has made it one packet. One with
/// a post-quantum key share and a session ticket has about 2,500 bytes.
const NAMES_SNAP_LENGTH: u32 = 4096;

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

/// Shows an inlet the payload, and leaves the segments to another pass.
struct PayloadOnly<'a, 'i>(&'a mut Inlet<'i>);

impl Sink for PayloadOnly<'_, '_> {
    fn take(&mut self, _: &Segment<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn observes(&self) -> bool {
        true
    }

    fn observe(&mut self, payload: Payload<'_>) {
        self.0.observe(payload);
    }
}

pub(super) struct Interface {
    name: String,
    options: Options,
    ring: Ring,
    decoder: Decoder,
    /// Decodes each packet once more, if names are read.
    payload_decoder: Option<Decoder>,
    saved: Option<(PcapWriter<StreamFile>, PathBuf)>,
    /// What the kernel dropped from the rings of earlier interfaces of this name.
    dropped_before: u64,
    is_down: bool,
}

impl Interface {
    pub fn open(name: &str, save: Option<&Path>, names: bool) -> io::Result<Self> {
        let mut options = OPTIONS;
        if names {
            options.snap_length = NAMES_SNAP_LENGTH;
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
            payload_decoder: names.then(Decoder::new),
            dropped_before: 0,
            is_down: false,
        })
    }

    pub fn run(mut self, inlet: &mut Inlet<'_>) -> io::Result<Summary> {
        while !inlet.should_stop() {
            let waited = self.wait(inlet);
            self.drain(inlet)?;
            waited.map_err(|cause| {
                failed(format_args!("the capture on {} ended", self.name), cause)
            })?;
        }
        self.drain_last(inlet)?;
        Ok(self.decoder.summary())
    }

    /// The kernel resumes a ring when its link comes back up, but not when the interface is
    /// removed and made again, as a VPN's is.
    fn wait(&mut self, inlet: &mut Inlet<'_>) -> io::Result<()> {
        match self.ring.wait(OPTIONS.latency) {
            Err(error) if error.kind() == io::ErrorKind::NetworkDown => {
                if !std::mem::replace(&mut self.is_down, true) {
                    inlet.counts.outages += 1;
                    inlet.notice(format!(
                        "{} is down; the watch goes on when it is back",
                        self.name
                    ));
                }
            }
            Err(error) => return Err(error),
            Ok(true) => self.is_down = false,
            Ok(false) if self.ring.is_detached()? => self.reopen(inlet)?,
            Ok(false) => {}
        }
        Ok(())
    }

    fn reopen(&mut self, inlet: &mut Inlet<'_>) -> io::Result<()> {
        // Until an interface has the name again, this fails at once.
        let Ok(ring) = open_ring(&self.name, self.options) else {
            return Ok(());
        };
        if self.saved.is_some() && ring.link_type() != self.ring.link_type() {
            return Err(io::Error::other(
                "it came back as another kind of link, and a pcap file holds one kind",
            ));
        }
        self.drain_last(inlet)?;
        self.dropped_before += self.ring.counts()?.dropped;
        self.ring = ring;
        inlet.notice(format!("{} was made anew, and is watched again", self.name));
        Ok(())
    }

    /// The kernel hands over its last, part-filled block within two latencies.
    fn drain_last(&mut self, inlet: &mut Inlet<'_>) -> io::Result<()> {
        std::thread::sleep(OPTIONS.latency * 3);
        self.drain(inlet)
    }

    fn drain(&mut self, inlet: &mut Inlet<'_>) -> io::Result<()> {
        inlet.counts.dropped = Some(self.dropped_before + self.ring.counts()?.dropped);
        let link_type = self.ring.link_type();
        self.ring.drain(|packet| {
            if let Some(decoder) = &mut self.payload_decoder {
                let record = Record {
                    link: LinkType(link_type as u16),
                    time: packet.time_ns as i64,
                    wire_len: packet.length,
                    bytes: packet.data,
                };
                let _ = decoder.decode_into(record, &mut PayloadOnly(inlet));
            }
            packet.decode(link_type, &mut self.decoder, |segment, headers| {
                inlet.push(segment);
                if let (Some((pcap, _)), Some(headers)) = (&mut self.saved, headers)
                    && inlet.admits(segment)
                {
                    // A stream only gathers bytes here, and fails, if at all, in its flush.
                    let _ = pcap.write(&headers);
                }
            });
        });
        inlet.flush();
        match &mut self.saved {
            Some((pcap, path)) => pcap
                .get_mut()
                .flush()
                .map_err(|cause| cannot_save(path, cause)),
            None => Ok(()),
        }
    }
}
