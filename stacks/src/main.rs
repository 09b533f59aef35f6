//! Sends the lab's transfers from three TCP stacks and four QUIC stacks.
//! `whichcca lab run` starts this program.

mod lwip;
mod native;
mod ns3;
mod quic;
mod sender;
mod smol;
mod stack;
mod stall;
#[cfg(test)]
mod tests;
mod wire;

use anyhow::{Result, bail, ensure};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{self, Endpoint, Peers};

use crate::sender::Sender;

fn make_sender(transfer: &Transfer) -> Result<Box<dyn Endpoint>> {
    Ok(match transfer.stack.as_str() {
        "ns3" => Box::new(Sender::new(ns3::Ns3::listen(transfer)?, transfer)),
        "lwip" => Box::new(Sender::new(lwip::Lwip::listen(transfer)?, transfer)),
        "smoltcp" => Box::new(Sender::new(smol::Smoltcp::listen(transfer)?, transfer)),
        other => bail!("there is no stack {other} here"),
    })
}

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
        make_sender(transfer).map(Peers::Tcp)
    }
}

fn main() -> Result<()> {
    sim::serve(make_peers)
}
