//! Sends the lab's transfers from ns-3, lwIP and smoltcp. `whichcca lab run` starts this program.

mod lwip;
mod native;
mod ns3;
mod sender;
mod smol;
mod stack;
mod stall;
#[cfg(test)]
mod tests;
mod wire;

use anyhow::{Result, bail, ensure};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{self, Endpoint};

use crate::sender::Sender;

fn make_sender(transfer: &Transfer) -> Result<Box<dyn Endpoint>> {
    let (stack, conditions) = (transfer.stack.as_str(), &transfer.conditions);
    let unsupported = [
        ("pacing_share", conditions.pacing_share > 0.0),
        ("switch_to", !conditions.switch_to.is_empty()),
    ];
    for (name, is_asked) in unsupported {
        ensure!(!is_asked, "{stack} does not support {name}");
    }
    Ok(match stack {
        "ns3" => Box::new(Sender::new(ns3::Ns3::listen(transfer)?, transfer)),
        "lwip" => Box::new(Sender::new(lwip::Lwip::listen(transfer)?, transfer)),
        "smoltcp" => Box::new(Sender::new(smol::Smoltcp::listen(transfer)?, transfer)),
        other => bail!("there is no stack {other} here"),
    })
}

fn main() -> Result<()> {
    sim::serve(make_sender)
}
