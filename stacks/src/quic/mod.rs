//! The QUIC stacks. Each can be the server that sends, or the client of any other.

mod acks;
mod client;
mod clock;
mod host;
mod ngtcp2;
mod quiche;
mod quinn;
mod server;
mod stack;
mod tls;
mod tquic;

use anyhow::{Result, bail};
use fastrand::Rng;
use whichcca_lab::Transfer;
use whichcca_lab::sim::Peers;

use self::client::Client;
use self::host::Host;
use self::server::Server;
use self::stack::{QuicStack, Role, Setup};
use self::tls::Tls;

fn make_host(name: &str, mut setup: Setup<'_>) -> Result<Host> {
    let stack: Box<dyn QuicStack> = match name {
        "ngtcp2" => Box::new(ngtcp2::Ngtcp2::new(&mut setup)?),
        "quiche" => Box::new(quiche::Quiche::new(&mut setup)?),
        "quinn" => Box::new(quinn::Quinn::new(&mut setup)?),
        "tquic" => Box::new(tquic::Tquic::new(&mut setup)?),
        other => bail!("there is no QUIC stack {other} here"),
    };
    Ok(Host::new(stack, &mut setup))
}

pub fn make_peers(transfer: &Transfer) -> Result<Peers> {
    clock::set(0);
    let (c, mut rng) = (&transfer.conditions, Rng::with_seed(transfer.seed));
    let tls = Tls::new(&mut rng)?;
    let server = Setup::new(Role::Server, transfer, &tls, rng.fork());
    let server = make_host(transfer.stack.as_str(), server)?;
    let client = Setup::new(Role::Client, transfer, &tls, rng.fork());
    let client = make_host(transfer.stack.client(c), client)?;
    Ok(Peers::Quic(
        Box::new(Server::new(server, c, tls)),
        Box::new(Client::new(client, c, rng)),
    ))
}
