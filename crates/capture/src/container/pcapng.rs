//! The pcapng format (draft-ietf-opsawg-pcapng).

use super::{ByteOrder, MAX_INTERFACES, MAX_RECORD_BYTES, Pause, RecordSink};
use crate::{ErrorKind, LinkType, MAX_TIME, Nanos, Record};

/// The section header's block type, which reads the same in both byte orders.
pub(super) const MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
const SECTION: u32 = u32::from_be_bytes(MAGIC);
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;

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
            0 => u128::from(ticks) * 1_000_000_000 / self.ticks_per_second,
            whole => u128::from(ticks) * u128::from(whole),
        };
        (nanos.min(MAX_TIME as u128) as Nanos).saturating_add(self.offset)
    }
}

pub(super) struct Pcapng {
    order: ByteOrder,
    interfaces: Vec<Interface>,
    last_time: Nanos,
    pub untimed_packets: u64,
}

impl Pcapng {
    pub fn new() -> Self {
        Self {
            order: ByteOrder { big: false },
            interfaces: Vec::new(),
            last_time: 0,
            untimed_packets: 0,
        }
    }

    #[inline(always)]
    pub fn blocks(
        &mut self,
        bytes: &mut &[u8],
        packets: &mut u64,
        sink: &mut impl RecordSink,
    ) -> Pause {
        loop {
            if let Some(section) = bytes
                .first_chunk::<12>()
                .filter(|start| start.starts_with(&MAGIC))
            {
                self.order.big = match section[8..] {
                    [0x1a, 0x2b, 0x3c, 0x4d] => true,
                    [0x4d, 0x3c, 0x2b, 0x1a] => false,
                    _ => {
                        return Pause::Failed(ErrorKind::Damaged(
                            "a section has no byte-order mark",
                        ));
                    }
                };
            }
            // Each byte order gets a loop of its own, in which it is a constant.
            let result = match self.order.big {
                false => self.section(ByteOrder { big: false }, bytes, packets, sink),
                true => self.section(ByteOrder { big: true }, bytes, packets, sink),
            };
            match result {
                Ok(Pause::NewFile) => {}
                Ok(pause) => return pause,
                Err(kind) => return Pause::Failed(kind),
            }
        }
    }

    /// Reads blocks up to the next section, whose byte order may differ.
    #[inline(always)]
    fn section(
        &mut self,
        order: ByteOrder,
        bytes: &mut &[u8],
        packets: &mut u64,
        sink: &mut impl RecordSink,
    ) -> Result<Pause, ErrorKind> {
        let at_entry = bytes.len();
        loop {
            let Some(header) = bytes.first_chunk::<12>() else {
                return Ok(Pause::Need(12));
            };
            let (kind, len) = (order.u32(header, 0), order.u32(header, 4) as usize);
            if kind == SECTION && bytes.len() != at_entry {
                return Ok(Pause::NewFile);
            } else if len > MAX_RECORD_BYTES {
                return Err(ErrorKind::RecordTooLong(len));
            } else if len < 12 {
                return Err(TOO_SHORT);
            }
            let Some((block, rest)) = bytes.split_at_checked(len) else {
                return Ok(Pause::Need(len));
            };
            if order.u32(block, len - 4) as usize != len {
                return Err(ErrorKind::Damaged("a block's two lengths differ"));
            }
            let record = match kind {
                ENHANCED_PACKET => self.packet(block, order, order.u32(header, 8))?,
                _ => match self.other_block(kind, block)? {
                    Some(record) => record,
                    None => {
                        *bytes = rest;
                        continue;
                    }
                },
            };
            *bytes = rest;
            *packets += 1;
            if sink.record(record).is_break() {
                return Ok(Pause::Stopped);
            }
        }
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
        &mut self,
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
        self.last_time = record.time;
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
                    time: self.last_time,
                    wire_len,
                    bytes,
                }));
            }
            _ => {}
        }
        Ok(None)
    }
}
