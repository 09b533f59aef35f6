//! A guess at the operating system, from the order of the options in its SYN or SYN-ACK.

use crate::SynOptions;

/// The usual orders, as p0f 3.09's table of signatures has them. Where it has one order for a
/// common system and a rare one, this is the common one.
const ORDERS: [(&str, &str); 7] = [
    ("mss,sack,ts,nop,ws", "linux"),
    ("mss,nop,nop,sack,nop,ws", "linux"),
    ("mss,nop,nop,ts,nop,ws", "linux"),
    ("mss,nop,ws,nop,nop,sack", "windows"),
    ("mss,nop,ws,nop,nop,ts,sack,eol", "macos"),
    ("mss,nop,nop,sack,nop,ws,nop,nop,ts", "openbsd"),
    ("nop,nop,ts,mss,nop,ws,nop,nop,sack", "solaris"),
];
/// FreeBSD has this order, and so has Windows when it uses timestamps.
const FREEBSD_ORDER: &str = "mss,nop,ws,sack,ts";
/// In p0f's table, Windows has these window scales with that order, and FreeBSD has neither.
const WINDOWS_SCALES: [u8; 2] = [2, 8];

impl SynOptions {
    /// The operating system, such as `linux`. `None` unless the options are whole and in a known order.
    pub fn system(self) -> Option<&'static str> {
        if self.cut {
            return None;
        }
        let order = self.order.to_string();
        // Options such as Fast Open and MPTCP come after the usual ones.
        let usual = ORDERS.iter().filter(|(usual, _)| order.starts_with(usual));
        match usual.max_by_key(|(usual, _)| usual.len()) {
            Some(&(_, system)) => Some(system),
            None if !order.starts_with(FREEBSD_ORDER) => None,
            None if WINDOWS_SCALES.contains(&self.window_scale?) => Some("windows"),
            None => Some("freebsd"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Segment;

    fn guessed(order: &str, scale: u8, missing_bytes: u8) -> Option<&'static str> {
        let bytes = |name| match name {
            "mss" => vec![2, 4, 5, 180],
            "nop" => vec![1],
            "ws" => vec![3, 3, scale],
            "sack" => vec![4, 2],
            "ts" => vec![8, 10, 0, 0, 0, 1, 0, 0, 0, 0],
            "tfo" => vec![34, 2],
            _ => vec![0],
        };
        let options: Vec<u8> = order.split(',').flat_map(bytes).collect();
        SynOptions::parse(&Segment {
            options: &options,
            options_len: options.len() as u8 + missing_bytes,
            ..Segment::default()
        })
        .system()
    }

    #[test]
    fn each_order_gives_its_system_whatever_options_follow() {
        for (order, system) in ORDERS {
            assert_eq!(guessed(order, 7, 0), Some(system));
            assert_eq!(guessed(&format!("{order},tfo"), 7, 0), Some(system));
        }
    }

    #[test]
    fn the_window_scale_tells_windows_from_freebsd() {
        let systems = [8, 6].map(|scale| guessed(FREEBSD_ORDER, scale, 0));
        assert_eq!(systems, [Some("windows"), Some("freebsd")]);
    }

    #[test]
    fn few_or_cut_options_give_no_guess() {
        assert_eq!(guessed("mss,nop,nop,sack", 0, 0), None);
        assert_eq!(guessed("mss,nop,nop,sack,nop,ws", 7, 12), None);
    }
}
