//! Reads packets with the times at which the kernel received them.
//!
//! A bottleneck that goes by those times drops the same packets however late this process runs.

use std::io::{self, ErrorKind, IoSliceMut};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use nix::sys::time::TimeSpec;
use socket2::Socket;
use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::link::Link;

/// The largest IP packet, with room for BIG TCP's.
const PACKET_BYTES: usize = 1 << 19;
/// The kernel lowers this to `net.core.rmem_max`.
const SOCKET_BUFFER_BYTES: usize = 8 << 20;
/// An older stamp shows that the system's clock was set.
const MAX_STAMP_AGE: Duration = Duration::from_secs(1);

/// A socket whose packets go into a [`Link`].
pub(super) struct StampedSocket {
    /// May be a raw socket, for which tokio has no type. Only its readiness and descriptor are used.
    socket: UdpSocket,
    buffer: Vec<u8>,
    control: Vec<u8>,
}

impl StampedSocket {
    /// `socket` must not block.
    pub fn new(socket: Socket) -> io::Result<Self> {
        socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        Ok(Self {
            socket: UdpSocket::from_std(socket.into())?,
            buffer: vec![0; PACKET_BYTES],
            control: nix::cmsg_space!(TimeSpec),
        })
    }

    /// Waits until the next packet of `link` is due or, if the link is empty, until a packet arrives.
    /// A packet that arrives meanwhile keeps its timestamp, and would leave after the queued ones.
    pub async fn wait(&self, link: Option<&Link>) -> io::Result<()> {
        match link.and_then(Link::next_due) {
            Some(due) => tokio::time::sleep_until(due.into()).await,
            None => {
                let (data, error) = (Interest::READABLE, Interest::ERROR);
                self.socket.ready(data | error).await?;
                // The caller reads all there is, so the next wait must be for something new.
                for interest in [data, error] {
                    let is_read = || Err::<(), _>(ErrorKind::WouldBlock.into());
                    let _ = self.socket.try_io(interest, is_read);
                }
            }
        }
        Ok(())
    }

    /// The next packet that has arrived, and when. An error reports an ICMP message.
    pub fn read(&mut self) -> io::Result<Option<(&[u8], Instant)>> {
        let mut parts = [IoSliceMut::new(&mut self.buffer)];
        let (socket, control) = (self.socket.as_raw_fd(), Some(&mut self.control[..]));
        let message = match recvmsg::<()>(socket, &mut parts, control, MsgFlags::empty()) {
            Err(cause) if io::Error::from(cause).kind() == ErrorKind::WouldBlock => {
                return Ok(None);
            }
            message => message?,
        };
        let age = message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::ScmTimestampns(stamp) => {
                (SystemTime::UNIX_EPOCH + stamp.into()).elapsed().ok()
            }
            _ => None,
        });
        let age = age.filter(|&age| age < MAX_STAMP_AGE).unwrap_or_default();
        let length = message.bytes;
        Ok(Some((&self.buffer[..length], Instant::now() - age)))
    }
}
