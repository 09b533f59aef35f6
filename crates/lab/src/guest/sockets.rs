//! The socket calls that `socket2` and `nix` lack.
#![allow(unsafe_code, reason = "raw socket options and ioctls")]

use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use socket2::{Domain, Socket, Type};

/// `ETHTOOL_STSO` and `ETHTOOL_SGRO` in `linux/ethtool.h`.
pub(super) const SET_TSO: u32 = 0x1f;
pub(super) const SET_GRO: u32 = 0x2c;

/// Does what `ethtool -K` does, without the cost of a process.
pub(super) fn set_offload(device: &str, command: u32, on: bool) -> io::Result<()> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    let mut value = [command, on.into()];
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_data: value.as_mut_ptr().cast(),
        },
    };
    for (to, from) in request.ifr_name.iter_mut().zip(device.bytes()) {
        *to = from as _;
    }
    // SAFETY: the request points to a live `struct ethtool_value`, as these commands expect.
    Errno::result(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request)
    })?;
    Ok(())
}

pub(super) fn set_option(socket: &Socket, level: i32, name: i32, value: u32) -> io::Result<()> {
    let value = (&raw const value).cast();
    // SAFETY: the pointer is to four live bytes.
    Errno::result(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, 4) })?;
    Ok(())
}

/// Takes up to `bytes` from a TCP socket without copying them. Zero is the end of the stream.
pub(super) fn discard(socket: &Socket, bytes: u64, flags: i32) -> io::Result<u64> {
    let (nowhere, bytes) = (std::ptr::null_mut(), bytes.min(1 << 30) as usize);
    // SAFETY: with MSG_TRUNC, TCP writes nothing to the buffer (tcp(7)).
    let taken = unsafe { libc::recv(socket.as_raw_fd(), nowhere, bytes, flags | libc::MSG_TRUNC) };
    Ok(Errno::result(taken)? as u64)
}

/// The start of `struct tcp_info` in `linux/tcp.h`; `libc`'s ends too early.
#[repr(C)]
#[derive(Default)]
pub(super) struct TcpInfo {
    _state: u8,
    pub ca_state: u8,
    _retransmits_to_ato: [u8; 14],
    pub snd_mss: u32,
    _rcv_mss: u32,
    unacked: u32,
    sacked: u32,
    lost: u32,
    retrans: u32,
    _fackets_to_rcv_ssthresh: [u32; 7],
    pub rtt_us: u32,
    _rttvar: u32,
    pub snd_ssthresh: u32,
    pub snd_cwnd: u32,
    _advmss_to_rcv_space: [u32; 4],
    pub total_retrans: u32,
    _pacing_rates: [u64; 2],
    pub bytes_acked: u64,
    _bytes_received_to_segs_in: [u32; 4],
    pub notsent_bytes: u32,
    pub min_rtt_us: u32,
    _data_segs_to_delivery_rate: [u32; 4],
    pub busy_us: u64,
    pub rwnd_limited_us: u64,
    pub sndbuf_limited_us: u64,
    pub delivered: u32,
    pub delivered_ce: u32,
    _bytes_sent_to_rcv_ooopack: [u32; 7],
    pub snd_wnd: u32,
}

impl TcpInfo {
    pub(super) fn of(socket: &Socket) -> io::Result<Self> {
        let mut info = Self::default();
        let (pointer, mut size) = ((&raw mut info).cast(), size_of::<Self>() as u32);
        // SAFETY: the pointer and size describe `info`, for which any bytes are valid.
        Errno::result(unsafe {
            libc::getsockopt(
                socket.as_raw_fd(),
                libc::SOL_TCP,
                libc::TCP_INFO,
                pointer,
                &mut size,
            )
        })?;
        Ok(info)
    }

    /// The kernel's `tcp_packets_in_flight`.
    pub(super) fn in_flight(&self) -> u32 {
        (self.unacked + self.retrans).saturating_sub(self.sacked + self.lost)
    }
}
