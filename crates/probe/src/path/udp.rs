//! A UDP socket for QUIC, with the bottleneck and the capture inside. It needs no privileges.

use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Instant, SystemTime};

use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, UdpPoller};
use socket2::Type;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use whichcca_capture::Datagram;
use whichcca_capture::build::Frame;
use whichcca_live::{LinkType, Packet};
use whichcca_scan::Keylog;

use super::ends::endpoint;
use super::link::Link;
use super::stamped::StampedSocket;
use super::{Ends, Recording, Wire, WireOptions};

/// The `max_udp_payload_size` that the server is told, which fits Ethernet over IPv6. QUIC allows
/// no less than 1,200, and at 1,200 ngtcp2's window grows by more than a datagram at a time.
pub(crate) const DATAGRAM_BYTES: u16 = 1452;
/// IPv4 and UDP.
const HEADER_BYTES: usize = 28;
/// The MSS of TCP packets that are as long as a datagram of [`DATAGRAM_BYTES`].
pub(crate) const EQUIVALENT_MSS: u32 = DATAGRAM_BYTES as u32 + HEADER_BYTES as u32 - 40;
/// Holds a short header, and the sample that protects it (RFC 9001, 5.4.2).
const SNAP_LENGTH: u32 = 128;
/// The header form bit (RFC 9000, 17.2).
const LONG_HEADER: u8 = 0x80;

/// What QUIC sends and receives through.
#[derive(Debug)]
pub(crate) struct ShapedSocket {
    ends: Ends,
    outgoing: UnboundedSender<Vec<u8>>,
    delivered: Mutex<UnboundedReceiver<Vec<u8>>>,
}

/// A socket for one connection to `server`, whose secrets will be in `keylog`. The task relays for
/// as long as the socket lives. It fails if an ICMP error comes before the server's first datagram.
pub(crate) fn open(
    server: SocketAddr,
    wire_options: WireOptions,
    keylog: Keylog,
) -> io::Result<(ShapedSocket, Wire, JoinHandle<io::Result<()>>)> {
    let (socket, ends) = Ends::bind(server, Type::DGRAM)?;
    socket.connect(&ends.server.into())?;
    let recording =
        |max_bytes| Recording::new(LinkType::Ethernet, SNAP_LENGTH, max_bytes, Some(keylog));
    let relay = Relay {
        ends,
        sender: socket.try_clone()?.into(),
        receiver: StampedSocket::new(socket)?,
        link: wire_options
            .path
            .map(|path| Link::new(path, Instant::now())),
        recording: wire_options.capture_bytes.map(recording),
    };
    let mut wire = Wire::new(ends);
    wire.recording = relay.recording.clone();
    wire.report = relay.link.as_ref().map(Link::report);
    let ((outgoing, to_send), (deliveries, delivered)) = (unbounded_channel(), unbounded_channel());
    let socket = ShapedSocket {
        ends,
        outgoing,
        delivered: delivered.into(),
    };
    Ok((socket, wire, tokio::spawn(relay.run(to_send, deliveries))))
}

struct Relay {
    ends: Ends,
    receiver: StampedSocket,
    sender: UdpSocket,
    link: Option<Link>,
    recording: Option<Recording>,
}

impl Relay {
    async fn run(
        mut self,
        mut to_send: UnboundedReceiver<Vec<u8>>,
        deliveries: UnboundedSender<Vec<u8>>,
    ) -> io::Result<()> {
        let Ends { client, server } = self.ends;
        let mut has_answered = false;
        loop {
            let outgoing = tokio::select! {
                outgoing = to_send.recv() => match outgoing {
                    Some(datagram) => Some(datagram),
                    None => return Ok(()),
                },
                waited = self.receiver.wait(self.link.as_ref()) => waited.map(|()| None)?,
            };
            // What has arrived is recorded first, so that the capture is in the order of time.
            while let Some(arrival) = self.receiver.read().transpose() {
                let (datagram, time) = match arrival {
                    Ok((datagram, time)) => (datagram.to_vec(), time),
                    Err(_) if has_answered => continue,
                    Err(cause) => return Err(cause),
                };
                has_answered = true;
                self.record(&datagram, server, client, time);
                let bytes = HEADER_BYTES + datagram.len();
                match &mut self.link {
                    Some(link) => link.admit(datagram, bytes, time),
                    None => drop(deliveries.send(datagram)),
                }
            }
            if let Some(datagram) = outgoing {
                self.record(&datagram, client, server, Instant::now());
                // QUIC takes a datagram that cannot be sent for a lost one.
                let _ = self.sender.send(&datagram);
            }
            while let Some(due) = self
                .link
                .as_mut()
                .and_then(|it| it.take_due(Instant::now()))
            {
                let _ = deliveries.send(due);
            }
        }
    }

    fn record(&self, datagram: &[u8], from: SocketAddr, to: SocketAddr, time: Instant) {
        let Some(recording) = &self.recording else {
            return;
        };
        let frame = Frame::udp(&Datagram {
            src: endpoint(from),
            dst: endpoint(to),
            payload: datagram.len() as u32,
            captured: datagram,
            ..Datagram::default()
        });
        let frame = frame.bytes;
        // Of the server's data, the judge reads only the packet numbers.
        let is_long = datagram.first().is_some_and(|it| it & LONG_HEADER != 0);
        let kept = match from == self.ends.server && !is_long {
            true => frame.len().min(SNAP_LENGTH as usize),
            false => frame.len(),
        };
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        recording.add(&Packet {
            time_ns: since_epoch.saturating_sub(time.elapsed()).as_nanos() as u64,
            length: frame.len() as u32,
            data: &frame[..kept],
        });
    }
}

impl AsyncUdpSocket for ShapedSocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(AlwaysWritable)
    }

    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        let _ = self.outgoing.send(transmit.contents.into());
        Ok(())
    }

    fn poll_recv(
        &self,
        context: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let datagram = ready!(self.delivered.lock().unwrap().poll_recv(context));
        let Some(datagram) = datagram else {
            // The relay's task says why it ended.
            return Poll::Pending;
        };
        let len = datagram.len().min(buffers[0].len());
        buffers[0][..len].copy_from_slice(&datagram[..len]);
        meta[0] = RecvMeta {
            addr: self.ends.server,
            len,
            stride: len,
            ..RecvMeta::default()
        };
        Poll::Ready(Ok(1))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.ends.client)
    }
}

#[derive(Debug)]
struct AlwaysWritable;

impl UdpPoller for AlwaysWritable {
    fn poll_writable(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
