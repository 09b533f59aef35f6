//! An `AF_PACKET` socket with a `TPACKET_V3` ring (the kernel's `networking/packet_mmap.rst`).
#![allow(unsafe_code, reason = "the ring is memory shared with the kernel")]

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{io, ptr, slice};

use libc::{c_int, sockaddr_ll, tpacket_block_desc, tpacket3_hdr};
use socket2::{Domain, Socket, Type};

use crate::filter::Filter;
use crate::link_header::{rebuild, vlan_tag};
use crate::{LinkType, Packet};

/// Holds the largest packet that offload makes by default, 64 KB, with room to spare.
const BLOCK_BYTES: usize = 1 << 18;

/// How to capture.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Bytes to keep of each packet, not counting a cooked header or an outer VLAN tag.
    pub snap_length: u32,
    /// Which packets to take.
    pub filter: Filter,
    /// The ring's size.
    pub ring_bytes: usize,
    /// The kernel hands over a part-filled block after one to two times this long.
    pub latency: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            snap_length: 160,
            filter: Filter::Tcp,
            ring_bytes: 32 << 20,
            latency: Duration::from_millis(100),
        }
    }
}

/// The kernel's counts since the ring was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Packets that passed the filter, dropped ones included.
    pub received: u64,
    /// Packets lost because the ring was full.
    pub dropped: u64,
}

/// A live capture on one interface, or on all.
pub struct Ring {
    socket: Socket,
    memory: *mut u8,
    blocks: usize,
    next_block: usize,
    link_type: LinkType,
    snap_length: u32,
    counts: Counts,
    /// The last packet that had a header or a tag put back.
    rebuilt: Vec<u8>,
}

// SAFETY: the mapping belongs to this value alone and is tied to no thread.
unsafe impl Send for Ring {}

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

fn set_option<T>(socket: &Socket, name: c_int, value: &T) -> io::Result<()> {
    let (value, size) = (ptr::from_ref(value).cast(), size_of::<T>() as u32);
    // SAFETY: the pointer and size describe one live value.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_PACKET, name, value, size) })?;
    Ok(())
}

/// Protocol 0 tells the socket's hardware type without starting the flow of packets.
fn bind(socket: &Socket, index: u32, protocol: c_int) -> io::Result<sockaddr_ll> {
    let address = sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: (protocol as u16).to_be(),
        sll_ifindex: index as c_int,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let (pointer, size) = ((&raw const address).cast(), size_of::<sockaddr_ll>() as u32);
    // SAFETY: the pointer and size describe `address`.
    check(unsafe { libc::bind(socket.as_raw_fd(), pointer, size) })?;
    bound_address(socket)
}

fn bound_address(socket: &Socket) -> io::Result<sockaddr_ll> {
    // SAFETY: zeroes are a valid `sockaddr_ll`.
    let mut address: sockaddr_ll = unsafe { std::mem::zeroed() };
    let (pointer, mut size) = ((&raw mut address).cast(), size_of::<sockaddr_ll>() as u32);
    // SAFETY: the pointer and size describe `address`.
    check(unsafe { libc::getsockname(socket.as_raw_fd(), pointer, &mut size) })?;
    Ok(address)
}

impl Ring {
    /// Starts capturing in the calling thread's network namespace. Needs `CAP_NET_RAW`.
    ///
    /// The name `any` means every interface. It, and interfaces that are not Ethernet, give
    /// cooked packets.
    pub fn open(interface: &str, options: Options) -> io::Result<Self> {
        let mut index = 0;
        if interface != "any" {
            let name = CString::new(interface)?;
            // SAFETY: `name` is a live C string.
            index = unsafe { libc::if_nametoindex(name.as_ptr()) };
            if index == 0 {
                return Err(io::Error::last_os_error());
            }
        }
        let mut socket = Socket::new(Domain::PACKET, Type::RAW, None)?;
        let mut link_type = LinkType::Ethernet;
        let hardware = bind(&socket, index, 0)?.sll_hatype;
        if ![libc::ARPHRD_ETHER, libc::ARPHRD_LOOPBACK].contains(&hardware) {
            socket = Socket::new(Domain::PACKET, Type::DGRAM, None)?;
            link_type = LinkType::LinuxSll2;
        }
        socket.attach_filter(&options.filter.program(options.snap_length))?;

        let blocks = (options.ring_bytes / BLOCK_BYTES).max(2);
        let request = libc::tpacket_req3 {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: blocks as u32,
            tp_frame_size: BLOCK_BYTES as u32,
            tp_frame_nr: blocks as u32,
            tp_retire_blk_tov: options.latency.as_millis().clamp(1, 60_000) as u32,
            tp_sizeof_priv: 0,
            tp_feature_req_word: 0,
        };
        let version = libc::tpacket_versions::TPACKET_V3 as c_int;
        set_option(&socket, libc::PACKET_VERSION, &version)?;
        set_option(&socket, libc::PACKET_RX_RING, &request)?;
        let (size, access) = (blocks * BLOCK_BYTES, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let memory = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size,
                access,
                libc::MAP_SHARED,
                socket.as_raw_fd(),
                0,
            )
        };
        if memory == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let ring = Self {
            socket,
            memory: memory.cast(),
            blocks,
            next_block: 0,
            link_type,
            snap_length: options.snap_length,
            counts: Counts::default(),
            rebuilt: Vec::new(),
        };
        // User-Mode Linux 6.12 corrupts its page tables when a process forks with a ring mapped.
        // SAFETY: the range is the mapping just made.
        check(unsafe { libc::madvise(memory, size, libc::MADV_DONTFORK) })?;
        bind(&ring.socket, index, libc::ETH_P_ALL)?;
        Ok(ring)
    }

    /// What the packets start with.
    pub fn link_type(&self) -> LinkType {
        self.link_type
    }

    /// Whether the interface has been removed. The ring then stays empty, even if another takes its name.
    pub fn is_detached(&self) -> io::Result<bool> {
        Ok(bound_address(&self.socket)?.sll_ifindex < 0)
    }

    /// Replaces the filter. Packets already in the ring stay.
    pub fn set_filter(&self, filter: Filter) -> io::Result<()> {
        self.socket.attach_filter(&filter.program(self.snap_length))
    }

    /// Waits until there are packets to drain. False means the timeout or a signal came first.
    pub fn wait(&self, timeout: Duration) -> io::Result<bool> {
        let mut poll = libc::pollfd {
            fd: self.socket.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let timeout = timeout.as_millis().try_into().unwrap_or(c_int::MAX);
        // SAFETY: the pointer is to one live `pollfd`.
        match check(unsafe { libc::poll(&mut poll, 1, timeout) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(false),
            Err(error) => Err(error),
            // The interface went down or away.
            Ok(_) if poll.revents & libc::POLLERR != 0 => {
                self.socket.take_error()?.map_or(Ok(false), Err)
            }
            Ok(ready) => Ok(ready > 0),
        }
    }

    /// Passes on the packets that the kernel has handed over, one lap of the ring at most.
    /// It makes no system call. Loopback packets, which the kernel shows twice, come once.
    pub fn drain(&mut self, mut each: impl FnMut(Packet<'_>)) {
        for _ in 0..self.blocks {
            // SAFETY: the block lies in the mapping and starts with its descriptor. The status
            // word is aligned, and is the one part that both sides touch at once.
            let (block, header, status) = unsafe {
                let block = self.memory.add(self.next_block * BLOCK_BYTES);
                let header = &raw mut (*block.cast::<tpacket_block_desc>()).hdr.bh1;
                (
                    block,
                    header,
                    AtomicU32::from_ptr(&raw mut (*header).block_status),
                )
            };
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return;
            }
            // SAFETY: the kernel leaves the block alone until the status gives it back.
            let (count, mut offset) =
                unsafe { ((*header).num_pkts, (*header).offset_to_first_pkt) };
            for _ in 0..count {
                // SAFETY: the kernel lays each frame out within the block, aligned: its header,
                // then its address, then at `tp_mac` the bytes.
                let (frame, address, data) = unsafe {
                    let start = block.add(offset as usize);
                    let frame = &*start.cast::<tpacket3_hdr>();
                    let address = start.add(libc::TPACKET3_HDRLEN - size_of::<sockaddr_ll>());
                    let data = start.add(frame.tp_mac.into());
                    let data = slice::from_raw_parts(data, frame.tp_snaplen as usize);
                    (frame, &*address.cast::<sockaddr_ll>(), data)
                };
                offset += frame.tp_next_offset;
                if address.sll_hatype == libc::ARPHRD_LOOPBACK
                    && address.sll_pkttype == libc::PACKET_OUTGOING
                {
                    continue;
                }
                let time_ns = u64::from(frame.tp_sec) * 1_000_000_000 + u64::from(frame.tp_nsec);
                let mut packet = Packet {
                    time_ns,
                    length: frame.tp_len,
                    data,
                };
                let tag = vlan_tag(frame);
                if self.link_type == LinkType::LinuxSll2 || tag.is_some() {
                    rebuild(&mut self.rebuilt, self.link_type, address, tag, data);
                    packet.length += (self.rebuilt.len() - data.len()) as u32;
                    packet.data = &self.rebuilt;
                }
                each(packet);
            }
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.next_block = (self.next_block + 1) % self.blocks;
        }
    }

    /// How many packets the kernel has taken and dropped.
    pub fn counts(&mut self) -> io::Result<Counts> {
        let mut new = libc::tpacket_stats_v3 {
            tp_packets: 0,
            tp_drops: 0,
            tp_freeze_q_cnt: 0,
        };
        let (fd, mut size) = (self.socket.as_raw_fd(), size_of_val(&new) as u32);
        let pointer = (&raw mut new).cast();
        // SAFETY: the pointer and size describe `new`.
        check(unsafe {
            libc::getsockopt(
                fd,
                libc::SOL_PACKET,
                libc::PACKET_STATISTICS,
                pointer,
                &mut size,
            )
        })?;
        // Reading resets the kernel's counters.
        self.counts.received += u64::from(new.tp_packets);
        self.counts.dropped += u64::from(new.tp_drops);
        Ok(self.counts)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and no packet outlives `drain`.
        unsafe { libc::munmap(self.memory.cast(), self.blocks * BLOCK_BYTES) };
    }
}
