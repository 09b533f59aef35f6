//! Sends the lab's transfers from three TCP stacks and four QUIC stacks.
//! `whichcca lab run` starts this program.

mod quic;
mod stall_timer;
mod tcp;
mod writer;

use anyhow::{Result, ensure};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{self, Peers};

fn make_peers(transfer: &Transfer) -> Result<Peers> {
    let (stack, conditions) = (transfer.stack.as_str(), &transfer.conditions);
    let unsupported = [
        ("pacing_share", conditions.pacing_share > 0.0),
        ("switch_to", !conditions.switch_to.is_empty()),
    ];
    for (name, is_asked) in unsupported {
        ensure!(!is_asked, "{stack} does not support {name}");
    }
    if transfer.stack.is_quic() {
        quic::make_peers(transfer)
    } else {
        tcp::make_sender(transfer).map(Peers::Tcp)
    }
}

fn main() -> Result<()> {
    sim::serve(make_peers)
}
