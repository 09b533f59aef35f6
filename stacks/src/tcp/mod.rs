//! The TCP stacks. Each is a server that sends to the simulator's receiver.

mod lwip;
mod native;
mod ns3;
mod sender;
mod smoltcp;
mod stack;
mod stall;
#[cfg(test)]
mod tests;
mod wire;

use anyhow::{Result, bail};
use whichcca_lab::Transfer;
use whichcca_lab::sim::Endpoint;

use self::sender::Sender;

pub fn make_sender(transfer: &Transfer) -> Result<Box<dyn Endpoint>> {
    Ok(match transfer.stack.as_str() {
        "ns3" => Box::new(Sender::new(ns3::Ns3::listen(transfer)?, transfer)),
        "lwip" => Box::new(Sender::new(lwip::Lwip::listen(transfer)?, transfer)),
        "smoltcp" => Box::new(Sender::new(smoltcp::Smoltcp::listen(transfer)?, transfer)),
        other => bail!("there is no stack {other} here"),
    })
}
