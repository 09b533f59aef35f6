//! Rewrites and mixes the lab's transfers, in `FOLDER/lab`, into the captures that are timed.

use std::fs::{self, File};
use std::io::BufWriter;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use whichcca_capture::build::{CaptureWriter, Format, Frame, Tunnel};
use whichcca_capture::{LinkType, Nanos, Reader, SackBlocks, Segment, expand};

/// A transfer's segments, timed from its first, each with its own options.
type Transfer = Vec<(Segment<'static>, Vec<u8>)>;

pub fn make(folder: &Path) -> Result<()> {
    let suite = |name: &str| {
        expand(&folder.join("lab").join(name))
            .files
            .iter()
            .map(|path| read(path))
            .collect::<Result<Vec<_>>>()
    };
    let (transfer, bulk, short) = (suite("transfer")?, suite("bulk")?, suite("short")?);
    let headers = |frame| frame;
    write(
        &folder.join("transfer.pcap"),
        Format::Pcap,
        mix(&transfer, 1, 0),
        headers,
    )?;
    write(
        &folder.join("transfer.pcapng"),
        Format::Pcapng,
        mix(&transfer, 1, 0),
        headers,
    )?;
    for (name, transfer) in ["reno", "vegas", "bbr"].iter().zip(transfer[1..].chunks(1)) {
        write(
            &folder.join(format!("{name}.pcap")),
            Format::Pcap,
            mix(transfer, 1, 0),
            headers,
        )?;
    }
    write(
        &folder.join("vxlan.pcap"),
        Format::Pcap,
        mix(&transfer, 1, 0),
        |frame| frame.tunnel(Tunnel::Vxlan(1)),
    )?;
    write(
        &folder.join("payloads.pcap"),
        Format::Pcap,
        mix(&transfer, 1, 0),
        Frame::with_payload,
    )?;
    write(
        &folder.join("bulk.pcap"),
        Format::Pcap,
        mix(&bulk, 200, 20_000_000),
        headers,
    )?;
    write(
        &folder.join("short.pcap"),
        Format::Pcap,
        mix(&short, 100_000, 1_000_000),
        headers,
    )?;
    fs::create_dir_all(folder.join("folder"))?;
    for (index, transfer) in bulk.iter().cycle().take(1_000).enumerate() {
        let start = mix(std::slice::from_ref(transfer), 1, 0).take(5_000);
        write(
            &folder.join(format!("folder/{index}.pcap")),
            Format::Pcap,
            start,
            headers,
        )?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<Transfer> {
    let (mut transfer, mut start) = (Vec::new(), None);
    Reader::new().read_path(path, |segment| {
        let time = segment.time - *start.get_or_insert(segment.time);
        transfer.push((
            Segment {
                time,
                options: &[],
                sack: SackBlocks::default(),
                ..*segment
            },
            segment.options.to_vec(),
        ));
        ControlFlow::Continue(())
    })?;
    Ok(transfer)
}

/// `count` connections that take `transfers` in turn, each from its own client, `apart` after the last.
fn mix(transfers: &[Transfer], count: usize, apart: Nanos) -> impl Iterator<Item = Segment<'_>> {
    let of = |connection: usize| &transfers[connection % transfers.len()];
    let packets = |connection: usize| {
        let times = of(connection)
            .iter()
            .map(move |(segment, _)| segment.time + connection as Nanos * apart);
        times
            .enumerate()
            .map(move |(packet, time)| (time, connection, packet))
    };
    let mut order: Vec<_> = (0..count).flat_map(packets).collect();
    order.sort_unstable();
    order.into_iter().map(move |(time, connection, packet)| {
        let (segment, options) = &of(connection)[packet];
        let mut segment = Segment {
            time: time + 1_700_000_000_000_000_000,
            options,
            ..*segment
        };
        let client = if segment.src == of(connection)[0].0.src {
            &mut segment.src
        } else {
            &mut segment.dst
        };
        client.address = IpAddr::from(Ipv4Addr::from(0x0b00_0000 + connection as u32)).into();
        segment
    })
}

fn write<'a>(
    path: &Path,
    format: Format,
    segments: impl Iterator<Item = Segment<'a>>,
    frame: fn(Frame) -> Frame,
) -> Result<()> {
    let mut writer = CaptureWriter::new(
        BufWriter::new(File::create(path)?),
        format,
        LinkType::ETHERNET,
    )?;
    for segment in segments {
        writer.write(frame(Frame::tcp(&segment)).record())?;
    }
    writer.finish()?;
    Ok(())
}
