//! The TCP header and its options (RFC 9293).

use super::{IpFields, be16, be32};
use crate::{Endpoint, Flags, Nanos, SackBlocks, Segment, Timestamps};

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

/// The segment whose header starts `bytes`, and which IP says is `len` bytes long.
///
/// `None` if the fixed header is cut, or claims to be shorter than it is.
#[inline(always)]
pub(super) fn segment(
    bytes: &[u8],
    len: usize,
    ip: IpFields,
    domain: u64,
    time: Nanos,
) -> Option<Segment<'_>> {
    let (header, rest) = bytes.split_first_chunk::<20>()?;
    let header_len = (header[12] >> 4) * 4;
    let options_len = header_len.checked_sub(20)?;
    let options = &rest[..rest.len().min(usize::from(options_len))];
    let (timestamps, sack) = match <&[u8; 12]>::try_from(options) {
        Ok(usual) if usual.starts_with(&TIMESTAMPS_PREFIX) => (
            Some(Timestamps {
                value: be32(usual, 4),
                echo: be32(usual, 8),
            }),
            SackBlocks::default(),
        ),
        _ if options.is_empty() => (None, SackBlocks::default()),
        _ => timestamps_and_sack(options),
    };
    Some(Segment {
        time,
        src: Endpoint {
            address: ip.src,
            port: be16(header, 0),
        },
        dst: Endpoint {
            address: ip.dst,
            port: be16(header, 2),
        },
        domain,
        seq: be32(header, 4),
        ack: be32(header, 8),
        flags: Flags(header[13]),
        window: be16(header, 14),
        payload: len.saturating_sub(usize::from(header_len)) as u32,
        ip_id: ip.id,
        ecn: ip.ecn,
        timestamps,
        sack,
        options,
        options_len,
    })
}

#[inline(always)]
fn timestamps_and_sack(options: &[u8]) -> (Option<Timestamps>, SackBlocks<'_>) {
    let (mut timestamps, mut sack) = (None, SackBlocks::default());
    for (kind, data) in Options(options) {
        match (kind, <&[u8; 8]>::try_from(data)) {
            (kind::TIMESTAMPS, Ok(data)) => {
                timestamps = Some(Timestamps {
                    value: be32(data, 0),
                    echo: be32(data, 4),
                });
            }
            (kind::SACK, _) => sack = SackBlocks(data),
            _ => {}
        }
    }
    (timestamps, sack)
}

/// Each option's kind, and as much of its data as was captured.
pub(crate) struct Options<'a>(pub &'a [u8]);

impl<'a> Iterator for Options<'a> {
    type Item = (u8, &'a [u8]);

    #[inline]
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
