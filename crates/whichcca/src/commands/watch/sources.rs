//! Where live packets come from.

use std::path::Path;

use anyhow::Context;
use whichcca_identify::capture::Reader;

use super::feed::Source;

/// A capture on standard input. It is read to its end, since Ctrl-C also makes tcpdump flush.
pub fn standard_input() -> Source {
    Source {
        may_block: true,
        run: Box::new(|inlet| {
            let mut reader = Reader::new();
            let read = reader.read_path_into(Path::new("-"), inlet);
            read.context("standard input")?;
            Ok(reader.finish())
        }),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn interface(name: &str, _: Option<&Path>) -> anyhow::Result<Source> {
    anyhow::bail!("-i needs Linux; here, run `tcpdump -i {name} -s 256 -U -w - | whichcca watch -`")
}

/// The packets of an interface, with their headers saved to a file if there is one.
#[cfg(target_os = "linux")]
pub fn interface(name: &str, save: Option<&Path>) -> anyhow::Result<Source> {
    use std::io;
    use std::time::Duration;

    use whichcca_identify::capture::Decoder;
    use whichcca_live::filter::Filter;
    use whichcca_live::{Options, PcapWriter, Ring, explain_denial};
    use whichcca_table::AtomicFile;

    /// All packets and 256 bytes of each, to see TCP inside tunnels too. At 1 Gbit/s the ring
    /// holds about two seconds.
    const OPTIONS: Options = Options {
        snap_length: 256,
        filter: Filter::All,
        ring_bytes: 64 << 20,
        latency: Duration::from_millis(50),
    };
    let opened = Ring::open(name, OPTIONS).map_err(|cause| explain_denial(cause, "cap_net_raw"));
    let mut ring = opened.with_context(|| format!("cannot capture on {name}"))?;
    let link_type = ring.link_type();
    let pcap = save.map(|path| {
        let file = AtomicFile::create(path)
            .with_context(|| format!("cannot write to {}", path.display()))?;
        anyhow::Ok(PcapWriter::new(
            io::BufWriter::with_capacity(1 << 16, file),
            link_type,
            u16::MAX.into(),
        )?)
    });
    let mut pcap = pcap.transpose()?;
    let name = name.to_owned();
    let run = move |inlet: &mut super::feed::Inlet| {
        let mut decoder = Decoder::new();
        let (mut waited, mut saved, mut is_last) = (Ok(true), Ok(()), false);
        while !is_last && saved.is_ok() {
            is_last = inlet.should_stop() || waited.is_err();
            if is_last {
                std::thread::sleep(OPTIONS.latency * 3);
            } else {
                waited = ring.wait(OPTIONS.latency);
            }
            inlet.set_dropped(ring.counts()?.dropped);
            ring.drain(|packet| {
                packet.decode(link_type, &mut decoder, |segment, headers| {
                    inlet.push(segment);
                    if let (Some(pcap), Some(headers), Ok(())) = (&mut pcap, headers, &saved) {
                        saved = pcap.write(&headers);
                    }
                });
            });
            inlet.flush();
        }
        let commit = || pcap.map_or(Ok(()), |pcap| pcap.into_inner().into_inner()?.commit());
        saved
            .and_then(|()| commit())
            .context("cannot save the capture")?;
        waited.with_context(|| format!("the capture on {name} ended"))?;
        Ok(decoder.summary())
    };
    Ok(Source {
        run: Box::new(run),
        may_block: false,
    })
}
