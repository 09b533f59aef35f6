//! The TCP header and its options (RFC 9293).

use super::{IpFields, IpPayload, be16, be32};
use crate::{Endpoint, Flags, Repairs, SackBlocks, Segment, Sink, Timestamps};

/// Option kinds, from IANA's registry.
pub(crate) mod kind {
    pub const END: u8 = 0;
    pub const NOP: u8 = 1;
    pub const MSS: u8 = 2;
    pub const WINDOW_SCALE: u8 = 3;
    pub const SACK_PERMITTED: u8 = 4;
    pub const SACK: u8 = 5;
    pub const TIMESTAMPS: u8 = 8;
    pub const MPTCP: u8 = 30;
    pub const FAST_OPEN: u8 = 34;
}

/// How nearly every stack starts its options after the handshake (RFC 7323, appendix A).
pub(crate) const TIMESTAMPS_PREFIX: [u8; 4] = [kind::NOP, kind::NOP, kind::TIMESTAMPS, 10];

/// For bytes that start with a TCP header.
impl<'a, Ip: Fn() -> IpFields> IpPayload<'a, Ip> {
    /// `None` if the fixed header is cut, or claims to be shorter than it is.
    #[inline(always)]
    pub fn segment(self) -> Option<Segment<'a>> {
        let (header, rest) = self.bytes.split_first_chunk::<20>()?;
        let options_len = header_len(header).checked_sub(20)?;
        let options = &rest[..rest.len().min(usize::from(options_len))];
        let mut segment = self.with_options(header, options, options_len);
        let mut others = options;
        if let Some((first, rest)) = options.split_first_chunk()
            && first.starts_with(&TIMESTAMPS_PREFIX)
        {
            (segment.timestamps, others) = (Some(timestamps::<12>(first)), rest);
        }
        for (kind, data) in Options(others) {
            match (kind, <&[u8; 8]>::try_from(data)) {
                (kind::TIMESTAMPS, Ok(data)) => segment.timestamps = Some(timestamps(data)),
                (kind::SACK, _) => segment.sack = SackBlocks(data),
                _ => {}
            }
        }
        Some(segment)
    }

    /// The segment, if its only option is timestamps.
    #[inline(always)]
    pub fn timestamps_only(&self) -> Option<Segment<'a>> {
        let (header, rest) = self.bytes.split_first_chunk::<20>()?;
        let options = rest.first_chunk::<12>()?;
        if header_len(header) != 32 || !options.starts_with(&TIMESTAMPS_PREFIX) {
            return None;
        }
        Some(Segment {
            timestamps: Some(timestamps(options)),
            ..self.with_options(header, options, 12)
        })
    }

    /// Offers the segment to `sink`. False if the header is unsound or `sink` declines.
    ///
    /// Each common set of options has a call of its own, in which the segment's shape is constant.
    #[inline(always)]
    pub fn offer(self, sink: &mut impl Sink) -> bool {
        if let Some(segment) = &self.timestamps_only() {
            return sink.try_take(segment);
        }
        if let Some((header, rest)) = self.bytes.split_first_chunk::<20>()
            && header_len(header) == 20
        {
            return sink.try_take(&self.with_options(header, &rest[..0], 0));
        }
        std::hint::cold_path();
        match self.segment() {
            Some(segment) => sink.try_take(&segment),
            None => false,
        }
    }

    /// The segment, with its option bytes but without the timestamps and SACK blocks in them.
    #[inline(always)]
    fn with_options(&self, header: &[u8; 20], options: &'a [u8], options_len: u8) -> Segment<'a> {
        let ip = (self.ip)();
        Segment {
            time: self.time,
            src: Endpoint {
                address: ip.src,
                port: be16(header, 0),
            },
            dst: Endpoint {
                address: ip.dst,
                port: be16(header, 2),
            },
            domain: self.domain,
            seq: be32(header, 4),
            ack: be32(header, 8),
            flags: Flags(header[13]),
            ae: header[12] & 1 != 0,
            window: be16(header, 14),
            payload: self.len.saturating_sub(20 + usize::from(options_len)) as u32,
            ip_id: ip.id,
            hop_limit: ip.hop_limit,
            ecn: ip.ecn,
            timestamps: None,
            sack: SackBlocks::default(),
            options,
            options_len,
            repairs: Repairs::default(),
        }
    }
}

#[inline(always)]
fn header_len(header: &[u8; 20]) -> u8 {
    (header[12] >> 4) * 4
}

/// The option whose data is the last 8 of `bytes`.
#[inline(always)]
fn timestamps<const LEN: usize>(bytes: &[u8; LEN]) -> Timestamps {
    Timestamps {
        value: be32(bytes, LEN - 8),
        echo: be32(bytes, LEN - 4),
    }
}

/// Each option's kind, and as much of its data as was captured.
pub(crate) struct Options<'a>(pub &'a [u8]);

impl<'a> Iterator for Options<'a> {
    type Item = (u8, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (kind, data, rest): (u8, &[u8], &[u8]) = match *self.0 {
            [kind::END, ..] => (kind::END, &[], &[]),
            [kind::NOP, ref rest @ ..] => (kind::NOP, &[], rest),
            [kind, len @ 2..=255, ref rest @ ..] => {
                let (data, rest) = rest.split_at(rest.len().min(usize::from(len) - 2));
                (kind, data, rest)
            }
            _ => return None,
        };
        self.0 = rest;
        Some((kind, data))
    }
}
