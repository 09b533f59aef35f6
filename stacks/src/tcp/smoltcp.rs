//! smoltcp's TCP.

use std::cell::Cell;

use anyhow::{Result, bail};
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{self, ChecksumCapabilities, DeviceCapabilities, Medium};
use smoltcp::socket::tcp::{CongestionControl, Socket, SocketBuffer};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpCidr, Ipv4Address};
use whichcca_lab::Transfer;
use whichcca_lab::sim::{MICROSECOND, Nanos, SENDER};

use super::stack::{TcpStack, mtu};
use crate::writer::send_buffer_bytes;

thread_local! {
    /// smoltcp gets its TCP timestamps from a function without arguments.
    static TSVAL: Cell<u32> = const { Cell::new(0) };
}

/// A network interface that holds one received packet, and any number to send.
struct Device {
    mtu: usize,
    received: Vec<u8>,
    has_received: bool,
    sent: Sent,
}

/// Packets in buffers that are used again.
#[derive(Default)]
struct Sent {
    buffers: Vec<Vec<u8>>,
    count: usize,
}

struct Received<'a>(&'a [u8]);

impl phy::RxToken for Received<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl phy::TxToken for &mut Sent {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        if self.count == self.buffers.len() {
            self.buffers.push(Vec::new());
        }
        let buffer = &mut self.buffers[self.count];
        self.count += 1;
        buffer.resize(length, 0);
        fill(buffer)
    }
}

impl phy::Device for Device {
    type RxToken<'a> = Received<'a>;
    type TxToken<'a> = &'a mut Sent;

    fn receive(&mut self, _: Instant) -> Option<(Received<'_>, &mut Sent)> {
        std::mem::take(&mut self.has_received).then_some((Received(&self.received), &mut self.sent))
    }

    fn transmit(&mut self, _: Instant) -> Option<&mut Sent> {
        Some(&mut self.sent)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = self.mtu;
        capabilities.checksum = ChecksumCapabilities::ignored();
        capabilities
    }
}

pub struct Smoltcp {
    device: Device,
    interface: Interface,
    sockets: SocketSet<'static>,
    handle: SocketHandle,
    now: Instant,
    next_poll: Option<Instant>,
}

impl Smoltcp {
    pub fn listen(transfer: &Transfer) -> Result<Self> {
        let conditions = &transfer.conditions;
        let buffer = |bytes| SocketBuffer::new(vec![0; bytes]);
        let mut socket = Socket::new(buffer(0xffff), buffer(send_buffer_bytes(conditions)));
        socket.set_congestion_control(match transfer.algorithm.as_str() {
            "reno" => CongestionControl::Reno,
            "cubic" => CongestionControl::Cubic,
            _ => bail!("smoltcp has only reno and cubic"),
        });
        socket.listen(SENDER.1)?;
        if conditions.timestamps {
            socket.set_tsval_generator(Some(|| TSVAL.get()));
        }
        let mut sockets = SocketSet::new(Vec::new());
        let handle = sockets.add(socket);

        let mut device = Device {
            mtu: mtu(conditions).into(),
            received: Vec::new(),
            has_received: false,
            sent: Sent::default(),
        };
        let mut config = Config::new(HardwareAddress::Ip);
        config.random_seed = transfer.seed;
        let mut interface = Interface::new(config, &mut device, Instant::ZERO);
        // With a prefix of no bits, every address is on the link.
        let address = IpCidr::new(Ipv4Address::from(SENDER.0).into(), 0);
        interface.update_ip_addrs(|addresses| addresses.extend([address]));
        Ok(Self {
            device,
            interface,
            sockets,
            handle,
            now: Instant::ZERO,
            next_poll: None,
        })
    }

    fn socket(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(self.handle)
    }

    fn poll(&mut self) {
        self.interface
            .poll(self.now, &mut self.device, &mut self.sockets);
        self.next_poll = self.interface.poll_at(self.now, &self.sockets);
    }
}

impl TcpStack for Smoltcp {
    fn advance(&mut self, now: Nanos) {
        self.now = Instant::from_micros(now / MICROSECOND);
        TSVAL.set(1 + self.now.total_millis() as u32);
    }

    fn input(&mut self, packet: &[u8]) {
        packet.clone_into(&mut self.device.received);
        self.device.has_received = true;
        self.poll();
    }

    fn output(&mut self, emit: &mut dyn FnMut(&[u8])) {
        self.poll();
        let Sent { buffers, count } = &mut self.device.sent;
        for packet in &buffers[..std::mem::take(count)] {
            emit(packet);
        }
    }

    fn next_timer(&self) -> Option<Nanos> {
        self.next_poll.map(|at| at.total_micros() * MICROSECOND)
    }

    fn read(&mut self) -> usize {
        let take_all = |data: &mut [u8]| (data.len(), data.len());
        self.socket().recv(take_all).unwrap_or(0)
    }

    fn write(&mut self, bytes: usize) -> usize {
        let fill = |room: &mut [u8]| (room.len().min(bytes), room.len().min(bytes));
        self.socket().send(fill).unwrap_or(0)
    }

    fn close(&mut self) {
        self.socket().close();
    }
}
