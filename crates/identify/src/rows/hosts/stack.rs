//! The traits of a host's TCP stack, apart from its algorithm.

use whichcca_capture::OptionOrder;
use whichcca_flow::Direction;

/// What a sender shows of its stack. What the capture does not show is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stack {
    /// Segments sent before the first ACK.
    pub initial_window: Option<u32>,
    /// The MSS option of its SYN.
    pub mss: Option<u16>,
    /// The window scale option of its SYN.
    pub window_scale: Option<u8>,
    /// The order of its SYN's options.
    pub option_order: Option<OptionOrder>,
    /// Whether it spreads its segments by a timer.
    pub pacing: Option<bool>,
    /// The operating system that its SYN suggests, such as `linux`.
    pub os: Option<&'static str>,
}

impl Stack {
    pub(super) fn of(sender: &Direction) -> Self {
        let syn = sender.syn;
        Self {
            initial_window: sender.initial_window,
            mss: syn.and_then(|syn| syn.mss),
            window_scale: syn.and_then(|syn| syn.window_scale),
            option_order: syn.filter(|syn| !syn.cut).map(|syn| syn.order),
            pacing: super::pacing::is_paced(sender),
            os: syn.and_then(|syn| syn.system()),
        }
    }
}

/// A majority vote on each trait among a host's flows.
#[derive(Clone, Debug, Default)]
pub(super) struct Votes {
    leading: Stack,
    margins: [u32; 6],
}

impl Votes {
    pub fn add(&mut self, flow: Stack) {
        let (leading, [a, b, c, d, e, f]) = (&mut self.leading, &mut self.margins);
        vote(&mut leading.initial_window, a, flow.initial_window);
        vote(&mut leading.mss, b, flow.mss);
        vote(&mut leading.window_scale, c, flow.window_scale);
        vote(&mut leading.option_order, d, flow.option_order);
        vote(&mut leading.pacing, e, flow.pacing);
        vote(&mut leading.os, f, flow.os);
    }

    pub fn stack(&self) -> Stack {
        self.leading
    }
}

/// Boyer and Moore's majority vote, which needs no memory for the losers.
pub(super) fn vote<T: PartialEq>(leader: &mut Option<T>, margin: &mut u32, value: Option<T>) {
    match value {
        None => {}
        _ if *margin == 0 || *leader == value => {
            (*leader, *margin) = (value, margin.saturating_add(1))
        }
        _ => *margin -= 1,
    }
}
