//! The pcapng format (draft-ietf-opsawg-pcapng).

use std::cell::Cell;

use super::{ByteOrder, MAX_INTERFACES, MAX_RECORD_BYTES, Pause, RecordSink, Split};
use crate::{ErrorKind, LinkType, MAX_TIME, Nanos, Record};

/// The section header's block type, which reads the same in both byte orders.
pub(super) const MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
const SECTION: u32 = u32::from_be_bytes(MAGIC);
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;
const DECRYPTION_SECRETS: u32 = 10;
/// The type of secrets that are a TLS key log.
const TLS_KEY_LOG: u32 = u32::from_be_bytes(*b"TLSK");

const TOO_SHORT: ErrorKind = ErrorKind::Damaged("a block is too short for its contents");

struct Interface {
    link: LinkType,
    snap_len: u32,
    ticks_per_second: u128,
    /// 0 unless a tick is a whole number of nanoseconds.
    nanos_per_tick: u64,
    offset: Nanos,
}

impl Interface {
    fn parse(block: &[u8], order: ByteOrder) -> Result<Self, ErrorKind> {
        const RESOLUTION: u16 = 9;
        const OFFSET: u16 = 14;
        let mut options = block.get(16..block.len() - 4).ok_or(TOO_SHORT)?;
        let (mut ticks_per_second, mut offset_seconds) = (1_000_000, 0);
        while let Some((header, rest)) = options.split_first_chunk::<4>() {
            let len = usize::from(order.u16(header, 2));
            match (order.u16(header, 0), rest.get(..len)) {
                (0, _) | (_, None) => break,
                (RESOLUTION, Some(&[exponent])) => {
                    let base: u128 = if exponent & 0x80 == 0 { 10 } else { 2 };
                    ticks_per_second = base.saturating_pow(u32::from(exponent & 0x7f));
                }
                (OFFSET, Some(value)) if len == 8 => {
                    offset_seconds = i64::from_le_bytes(order.little_endian(value, 0));
                }
                _ => {}
            }
            options = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
        let is_whole = 1_000_000_000 % ticks_per_second == 0;
        Ok(Self {
            link: LinkType(order.u16(block, 8)),
            snap_len: order.u32(block, 12),
            ticks_per_second,
            nanos_per_tick: if is_whole {
                (1_000_000_000 / ticks_per_second) as u64
            } else {
                0
            },
            offset: offset_seconds.saturating_mul(1_000_000_000),
        })
    }

    #[inline(always)]
    fn time(&self, ticks: u64) -> Nanos {
        let nanos = match self.nanos_per_tick {
            0 => self.fractional_nanos(ticks),
            whole => ticks.saturating_mul(whole),
        };
        self.offset
            .saturating_add_unsigned(nanos)
            .clamp(0, MAX_TIME)
    }

    #[cold]
    fn fractional_nanos(&self, ticks: u64) -> u64 {
        let nanos = u128::from(ticks) * 1_000_000_000 / self.ticks_per_second;
        nanos.try_into().unwrap_or(u64::MAX)
    }
}

pub(super) struct Pcapng {
    order: ByteOrder,
    interfaces: Vec<Interface>,
    /// The time of the last packet that had one, for simple packet blocks.
    last_time: Cell<Nanos>,
    pub untimed_packets: u64,
}

impl Pcapng {
    pub fn new() -> Self {
        Self {
            order: ByteOrder { big: false },
            interfaces: Vec::new(),
            last_time: Cell::new(0),
            untimed_packets: 0,
        }
    }

    pub fn blocks(
        &mut self,
        bytes: &mut &[u8],
        packets: &mut u64,
        sink: &mut impl RecordSink,
    ) -> Pause {
        loop {
            if !self.order.big {
                *packets += sink.fast_records(
                    bytes,
                    #[inline(always)]
                    |bytes| self.split_enhanced(bytes),
                );
            }
            match self.next_block(bytes, sink) {
                Ok(Some(record)) => {
                    *packets += 1;
                    if sink.record(record).is_break() {
                        return Pause::Stopped;
                    }
                }
                Ok(None) => {}
                Err(pause) => return pause,
            }
        }
    }

    /// The first block, if it is a sound, little-endian enhanced packet block.
    #[inline(always)]
    fn split_enhanced<'a>(&self, bytes: &'a [u8]) -> Option<Split<'a>> {
        let order = ByteOrder { big: false };
        let header = bytes
            .first_chunk::<12>()
            .filter(|header| order.u32(*header, 0) == ENHANCED_PACKET)?;
        let (block, rest) = split_block(bytes, order.u32(header, 4) as usize, order).ok()?;
        Some((self.packet(block, order, order.u32(header, 8)).ok()?, rest))
    }

    /// Takes a block off the front of `bytes`, and gives its packet if it has one.
    #[inline(always)]
    fn next_block<'a>(
        &mut self,
        bytes: &mut &'a [u8],
        sink: &mut impl RecordSink,
    ) -> Result<Option<Record<'a>>, Pause> {
        let header = bytes.first_chunk::<12>().ok_or(Pause::Need(12))?;
        if header.starts_with(&MAGIC) {
            self.order.big = match header[8..] {
                [0x1a, 0x2b, 0x3c, 0x4d] => true,
                [0x4d, 0x3c, 0x2b, 0x1a] => false,
                _ => {
                    return Err(Pause::Failed(ErrorKind::Damaged(
                        "a section has no byte-order mark",
                    )));
                }
            };
        }
        let order = self.order;
        let (block, rest) = split_block(bytes, order.u32(header, 4) as usize, order)?;
        let record = match order.u32(header, 0) {
            ENHANCED_PACKET => self.packet(block, order, order.u32(header, 8)).map(Some),
            DECRYPTION_SECRETS => {
                key_log(block, order).inspect(|keylog| sink.secrets(keylog));
                Ok(None)
            }
            kind => self.other_block(kind, block),
        };
        let record = record.map_err(Pause::Failed)?;
        *bytes = rest;
        Ok(record)
    }

    #[inline(always)]
    fn interface(&self, index: u32) -> Result<&Interface, ErrorKind> {
        match self.interfaces.get(index as usize) {
            Some(interface) => Ok(interface),
            None => Err(ErrorKind::Damaged("a packet names an undeclared interface")),
        }
    }

    #[inline(always)]
    fn packet<'a>(
        &self,
        block: &'a [u8],
        order: ByteOrder,
        interface: u32,
    ) -> Result<Record<'a>, ErrorKind> {
        let Some((header, data)) = block[..block.len() - 4].split_first_chunk::<28>() else {
            return Err(TOO_SHORT);
        };
        let Some(bytes) = data.get(..order.u32(header, 20) as usize) else {
            return Err(TOO_SHORT);
        };
        let interface = self.interface(interface)?;
        let ticks = u64::from(order.u32(header, 12)) << 32 | u64::from(order.u32(header, 16));
        let record = Record {
            link: interface.link,
            time: interface.time(ticks),
            wire_len: order.u32(header, 24),
            bytes,
        };
        self.last_time.set(record.time);
        Ok(record)
    }

    #[cold]
    fn other_block<'a>(
        &mut self,
        kind: u32,
        block: &'a [u8],
    ) -> Result<Option<Record<'a>>, ErrorKind> {
        let order = self.order;
        match kind {
            SECTION if block.len() < 28 => return Err(TOO_SHORT),
            SECTION => match order.u16(block, 12) {
                1 => self.interfaces.clear(),
                other => return Err(ErrorKind::Version(other)),
            },
            INTERFACE if self.interfaces.len() == MAX_INTERFACES => {
                return Err(ErrorKind::TooManyInterfaces);
            }
            INTERFACE => self.interfaces.push(Interface::parse(block, order)?),
            OBSOLETE_PACKET => {
                return self
                    .packet(block, order, order.u16(block, 8).into())
                    .map(Some);
            }
            SIMPLE_PACKET => {
                let data = block.get(12..block.len() - 4).ok_or(TOO_SHORT)?;
                let &Interface { link, snap_len, .. } = self.interface(0)?;
                let wire_len = order.u32(block, 8);
                let captured = if snap_len == 0 {
                    wire_len
                } else {
                    wire_len.min(snap_len)
                };
                self.untimed_packets += 1;
                let bytes = &data[..data.len().min(captured as usize)];
                return Ok(Some(Record {
                    link,
                    time: self.last_time.get(),
                    wire_len,
                    bytes,
                }));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// The key log in a decryption secrets block. The packets are still of use if it is damaged.
#[cold]
fn key_log(block: &[u8], order: ByteOrder) -> Option<&[u8]> {
    let (header, rest) = block[..block.len() - 4].split_first_chunk::<16>()?;
    let secrets = rest.get(..order.u32(header, 12) as usize)?;
    (order.u32(header, 8) == TLS_KEY_LOG).then_some(secrets)
}

/// The block at the front of `bytes`, which says that it is `len` long, and the bytes after it.
#[inline(always)]
fn split_block(bytes: &[u8], len: usize, order: ByteOrder) -> Result<(&[u8], &[u8]), Pause> {
    if len > MAX_RECORD_BYTES {
        return Err(Pause::Failed(ErrorKind::RecordTooLong(len)));
    } else if len < 12 {
        return Err(Pause::Failed(TOO_SHORT));
    }
    let (block, rest) = bytes.split_at_checked(len).ok_or(Pause::Need(len))?;
    if order.u32(block, len - 4) as usize != len {
        return Err(Pause::Failed(ErrorKind::Damaged(
            "a block's two lengths differ",
        )));
    }
    Ok((block, rest))
}
