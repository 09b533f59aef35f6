//! The sending application on a QUIC stack.

use anyhow::Result;
use whichcca_lab::scenario::Conditions;
use whichcca_lab::sim::{Datagram, Endpoint, Nanos, QuicServer, QuicState};

use super::host::Host;
use super::stack::zeros;
use super::tls::Tls;
use crate::writer::Writer;

pub struct Server {
    host: Host,
    tls: Tls,
    writer: Writer,
}

impl Server {
    pub fn new(host: Host, c: &Conditions, tls: Tls) -> Self {
        Self {
            host,
            tls,
            writer: Writer::new(c),
        }
    }
}

impl Endpoint<Datagram> for Server {
    fn receive(&mut self, now: Nanos, datagram: &Datagram) {
        self.host.receive(now, datagram);
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Datagram>) {
        self.host.turn(now, out, |stack| {
            self.writer.on_read(stack.read());
            // What is acknowledged matters only with `sndbuf_bdp`, which QUIC refuses.
            self.writer.write(now, 0, |bytes| stack.write(zeros(bytes)));
        });
    }

    fn next_wake(&self) -> Option<Nanos> {
        self.host.next_wake(self.writer.next_write())
    }

    fn check(&self) -> Result<()> {
        self.host.check()
    }
}

impl QuicServer for Server {
    fn state(&mut self) -> Option<QuicState> {
        self.host
            .stack
            .state()
            .filter(|_| self.writer.has_request())
    }

    fn keylog(&self) -> Vec<u8> {
        self.tls.keylog.text()
    }
}
