//! The sending application on a QUIC stack.

use anyhow::Result;
use whichcca_lab::scenario::Conditions;
use whichcca_lab::sim::{
    Application, Datagram, Endpoint, Nanos, QuicServer, QuicState, REQUEST_BYTES,
};

use super::host::Host;
use super::stack::ZEROS;
use super::tls::Tls;

pub struct Server {
    host: Host,
    tls: Tls,
    application: Application,
    /// How much of what the application wrote the stack has taken.
    taken: i64,
    /// The bytes of all requests so far.
    request_bytes: usize,
    now: Nanos,
}

impl Server {
    pub fn new(host: Host, c: &Conditions, tls: Tls) -> Self {
        Self {
            host,
            tls,
            application: Application::new(c, 0.0),
            taken: 0,
            request_bytes: 0,
            now: 0,
        }
    }
}

impl Endpoint<Datagram> for Server {
    fn receive(&mut self, now: Nanos, datagram: &Datagram) {
        self.host.receive(now, datagram);
    }

    fn transmit(&mut self, now: Nanos, out: &mut Vec<Datagram>) {
        self.now = now;
        self.host.turn(now, out, |stack| {
            let answered = self.request_bytes / REQUEST_BYTES as usize;
            self.request_bytes += stack.read();
            for _ in answered..self.request_bytes / REQUEST_BYTES as usize {
                self.application.on_request();
            }
            // What is acknowledged matters only with `sndbuf_bdp`, which QUIC refuses.
            self.application.write(now, 0);
            while self.taken < self.application.written {
                let left = (self.application.written - self.taken) as usize;
                match stack.write(&ZEROS[..left.min(ZEROS.len())]) {
                    0 => break,
                    bytes => self.taken += bytes as i64,
                }
            }
        });
    }

    fn next_wake(&self) -> Option<Nanos> {
        self.host.next_wake(self.application.next_write(self.now))
    }

    fn check(&self) -> Result<()> {
        self.host.check()
    }
}

impl QuicServer for Server {
    fn state(&mut self) -> Option<QuicState> {
        self.host.stack.state().filter(|_| self.request_bytes > 0)
    }

    fn keylog(&self) -> Vec<u8> {
        self.tls.keylog.text()
    }
}
