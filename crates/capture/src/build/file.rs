//! Writes pcap and pcapng files.

use std::borrow::Borrow;
use std::io::{self, Write};

use super::Frame;
use crate::{LinkType, Record};

const DEFAULT_SNAP_LEN: u32 = 262_144;

/// A little-endian capture format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// pcap with microseconds.
    Pcap,
    /// pcap with nanoseconds.
    PcapNanos,
    /// pcapng with nanoseconds and one interface.
    Pcapng,
}

/// Writes a capture of one link type, in small writes that `W` should buffer.
#[derive(Debug)]
pub struct CaptureWriter<W> {
    out: W,
    format: Format,
}

impl<W: Write> CaptureWriter<W> {
    /// Writes the file's header, with tcpdump's default snap length.
    pub fn new(out: W, format: Format, link: LinkType) -> io::Result<Self> {
        Self::with_snap_len(out, format, link, DEFAULT_SNAP_LEN)
    }

    /// Writes the file's header. Packets are not cut to `snap_len`.
    pub fn with_snap_len(
        out: W,
        format: Format,
        link: LinkType,
        snap_len: u32,
    ) -> io::Result<Self> {
        // Major version 2 and minor version 4.
        const PCAP_VERSION: u32 = 4 << 16 | 2;
        let mut writer = Self { out, format };
        let link = u32::from(link.0);
        match format {
            Format::Pcap => writer.words([0xa1b2_c3d4, PCAP_VERSION, 0, 0, snap_len, link])?,
            Format::PcapNanos => writer.words([0xa1b2_3c4d, PCAP_VERSION, 0, 0, snap_len, link])?,
            Format::Pcapng => {
                // A section header block of unknown length.
                writer.words([0x0a0d_0d0a, 28, 0x1a2b_3c4d, 1, u32::MAX, u32::MAX, 28])?;
                // An interface description block with one option: if_tsresol is 9.
                writer.words([1, 32, link, snap_len, 1 << 16 | 9, 9, 0, 32])?;
            }
        }
        Ok(writer)
    }

    /// Writes one packet.
    pub fn write(&mut self, record: Record<'_>) -> io::Result<()> {
        let Record {
            time,
            wire_len,
            bytes,
            ..
        } = record;
        let captured = bytes.len() as u32;
        if self.format == Format::Pcapng {
            let padded = captured.next_multiple_of(4);
            // An enhanced packet block.
            self.words([
                6,
                32 + padded,
                0,
                (time >> 32) as u32,
                time as u32,
                captured,
                wire_len,
            ])?;
            self.out.write_all(bytes)?;
            self.out
                .write_all(&[0; 3][..(padded - captured) as usize])?;
            return self.words([32 + padded]);
        }
        let tick = if self.format == Format::Pcap { 1000 } else { 1 };
        let (seconds, ticks) = (time / 1_000_000_000, time % 1_000_000_000 / tick);
        self.words([seconds as u32, ticks as u32, captured, wire_len])?;
        self.out.write_all(bytes)
    }

    /// Writes a TLS key log into a pcapng file, as `editcap --inject-secrets` does.
    pub fn write_secrets(&mut self, keylog: &[u8]) -> io::Result<()> {
        let len = keylog.len() as u32;
        let padded = len.next_multiple_of(4);
        self.words([10, 20 + padded, u32::from_be_bytes(*b"TLSK"), len])?;
        self.out.write_all(keylog)?;
        self.out.write_all(&[0; 3][..(padded - len) as usize])?;
        self.words([20 + padded])
    }

    /// Flushes the output and returns it.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush()?;
        Ok(self.out)
    }

    /// The output.
    pub fn get_ref(&self) -> &W {
        &self.out
    }

    /// The output, to flush it.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Returns the output without flushing it.
    pub fn into_inner(self) -> W {
        self.out
    }

    fn words<const N: usize>(&mut self, words: [u32; N]) -> io::Result<()> {
        self.out
            .write_all(words.map(u32::to_le_bytes).as_flattened())
    }
}

/// A capture of `frames` in memory, with the link type of the first.
pub fn capture(format: Format, frames: impl IntoIterator<Item = impl Borrow<Frame>>) -> Vec<u8> {
    let mut frames = frames.into_iter().peekable();
    let link = frames
        .peek()
        .map_or(LinkType::ETHERNET, |frame| frame.borrow().link);
    let written = CaptureWriter::new(Vec::new(), format, link).and_then(|mut writer| {
        frames.try_for_each(|frame| writer.write(frame.borrow().record()))?;
        writer.finish()
    });
    written.expect("writing to memory cannot fail")
}
