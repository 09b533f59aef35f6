//! Makes the HTTP client use captured connections.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use crate::connection::Connection;
use crate::options::{Ending, Options};
use crate::worker::Stop;

/// How often a waiting read looks whether the download should end.
const POLL: Duration = Duration::from_millis(100);
/// For each of the server's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What a download's connections have in common.
#[derive(Default)]
pub(crate) struct Session {
    /// The one that carried the last request, up to the one that was answered with the resource.
    pub current: Mutex<Option<Arc<Connection>>>,
    /// Whether the resource has begun to arrive. No connection is opened after that.
    pub answered: AtomicBool,
    /// Read from all of them.
    pub bytes: AtomicU64,
}

#[derive(Clone)]
pub(crate) struct Dialer {
    pub session: Arc<Session>,
    pub options: Options,
    pub deadline: Instant,
    pub stop: Stop,
}

impl Dialer {
    /// Why the download must end now, if it must.
    pub fn ending(&self) -> Option<Ending> {
        if self.session.bytes.load(Ordering::Relaxed) >= self.options.max_bytes {
            Some(Ending::MaxBytes)
        } else if Instant::now() >= self.deadline {
            Some(Ending::MaxTime)
        } else {
            self.stop.is_due().then_some(Ending::Stopped)
        }
    }
}

impl Connector for Dialer {
    type Out = Wire;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Wire>, ureq::Error> {
        let mut failure = io::Error::from(ErrorKind::ConnectionAborted);
        for &address in &details.addrs {
            if self.ending().is_some() || self.session.answered.load(Ordering::Relaxed) {
                break;
            }
            let left = self.deadline.saturating_duration_since(Instant::now());
            match Connection::open(
                address,
                self.options.bottleneck,
                left.clamp(POLL, CONNECT_TIMEOUT),
            ) {
                Ok(connection) => {
                    connection.socket.set_read_timeout(Some(POLL))?;
                    connection.socket.set_write_timeout(Some(CONNECT_TIMEOUT))?;
                    let config = details.config;
                    return Ok(Some(Wire {
                        connection: Arc::new(connection),
                        buffers: LazyBuffers::new(
                            config.input_buffer_size(),
                            config.output_buffer_size(),
                        ),
                        dialer: self.clone(),
                    }));
                }
                Err(error) => failure = error,
            }
        }
        Err(failure.into())
    }
}

pub(crate) struct Wire {
    connection: Arc<Connection>,
    buffers: LazyBuffers,
    dialer: Dialer,
}

impl Transport for Wire {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let session = &self.dialer.session;
        if !session.answered.load(Ordering::Relaxed) {
            *session.current.lock().unwrap() = Some(self.connection.clone());
        }
        Ok((&*self.connection.socket).write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        while self.dialer.ending().is_none() {
            match (&*self.connection.socket).read(self.buffers.input_append_buf()) {
                Ok(amount) => {
                    self.buffers.input_appended(amount);
                    self.dialer
                        .session
                        .bytes
                        .fetch_add(amount as u64, Ordering::Relaxed);
                    return Ok(amount > 0);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(io::Error::from(ErrorKind::TimedOut).into())
    }

    /// An idle connection is open if there is neither data nor an end to read.
    fn is_open(&mut self) -> bool {
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let peeked = self
            .connection
            .socket
            .recv_with_flags(&mut [MaybeUninit::uninit()], flags);
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.fmt(f)
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connection.ends.fmt(f)
    }
}
