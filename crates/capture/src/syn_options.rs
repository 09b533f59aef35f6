//! The options that count only on a SYN.

use std::fmt;

use crate::wire::tcp::{Options, kind};
use crate::{Flags, Segment};

/// What a SYN or SYN-ACK announced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SynOptions {
    /// The largest segment that the SYN's sender accepts, in bytes.
    pub mss: Option<u16>,
    /// The shift of its later windows, at most 14 (RFC 7323, section 2.3).
    pub window_scale: Option<u8>,
    /// Whether it accepts SACK blocks.
    pub sack_permitted: bool,
    /// Whether it set ECE, to ask for ECN or to accept it (RFC 3168, section 6.1.1).
    pub ecn: bool,
    /// The order of the options, which tells operating systems apart.
    pub order: OptionOrder,
    /// The snap length cut the options: what is missing here is unknown, not absent.
    pub cut: bool,
}

impl SynOptions {
    /// Reads the options that were captured.
    pub fn parse(segment: &Segment) -> Self {
        let mut found = Self {
            cut: segment.options.len() < usize::from(segment.options_len),
            ecn: segment.flags.any(Flags::ECE),
            ..Self::default()
        };
        for option in Options(segment.options) {
            found.order.push(option.0);
            match option {
                (kind::MSS, &[high, low]) => found.mss = Some(u16::from_be_bytes([high, low])),
                (kind::WINDOW_SCALE, &[shift]) => found.window_scale = Some(shift.min(14)),
                (kind::SACK_PERMITTED, _) => found.sack_permitted = true,
                _ => {}
            }
        }
        found
    }
}

/// The kinds of a segment's first 15 options. It displays as `mss,sack,ts,nop,ws`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct OptionOrder {
    kinds: [u8; 15],
    len: u8,
}

impl OptionOrder {
    /// The kinds, by their IANA numbers.
    pub fn kinds(&self) -> &[u8] {
        &self.kinds[..usize::from(self.len)]
    }

    fn push(&mut self, kind: u8) {
        if let Some(slot) = self.kinds.get_mut(usize::from(self.len)) {
            *slot = kind;
            self.len += 1;
        }
    }
}

impl fmt::Display for OptionOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &number) in self.kinds().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match number {
                kind::END => f.write_str("eol"),
                kind::NOP => f.write_str("nop"),
                kind::MSS => f.write_str("mss"),
                kind::WINDOW_SCALE => f.write_str("ws"),
                kind::SACK_PERMITTED => f.write_str("sack"),
                kind::TIMESTAMPS => f.write_str("ts"),
                kind::MPTCP => f.write_str("mptcp"),
                kind::FAST_OPEN => f.write_str("tfo"),
                other => write!(f, "{other}"),
            }?;
        }
        Ok(())
    }
}
