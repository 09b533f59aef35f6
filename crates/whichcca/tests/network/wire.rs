//! A path with delay, a link, a policer and loss, made in this process, as kernels without netem
//! need. It takes the place of the router's forwarding.

use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::libc::{ETH_P_IP, IPPROTO_RAW};
use nix::sched::{CloneFlags, setns};
use socket2::{Domain, Protocol, Socket, Type};

use crate::testbed::{Host, SERVER, Testbed};

/// What the wire does to the server's packets. The client's are only delayed.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub rate_mbps: f64,
    pub rtt: Duration,
    /// The longest wait in the link's queue.
    pub buffer: Duration,
    /// A policer's rate in Mbit/s, and its bucket in bytes.
    pub policer: Option<(f64, f64)>,
    /// The share of packets that are lost at random.
    pub loss: f64,
}

/// Forwards until it is dropped.
pub struct Wire {
    stop: Arc<AtomicBool>,
    reader: Option<JoinHandle<()>>,
}

impl Wire {
    pub fn start(bed: &Testbed, conditions: Conditions) -> Self {
        bed.sh(Host::Router, "echo 0 >/proc/sys/net/ipv4/ip_forward");
        for host in [Host::Server, Host::Client] {
            // The wire copies single packets, so they need their checksums.
            bed.sh(host, "ethtool -K eth0 tx off");
        }
        let router = bed.sh(Host::Router, "ip netns identify");
        let router = File::open(format!("/run/netns/{}", router.trim())).unwrap();
        let sockets = thread::spawn(move || {
            setns(router, CloneFlags::CLONE_NEWNET).unwrap();
            let ip = Protocol::from(i32::from((ETH_P_IP as u16).to_be()));
            let raw = || Socket::new(Domain::IPV4, Type::RAW, Some(IPPROTO_RAW.into())).unwrap();
            (
                Socket::new(Domain::PACKET, Type::DGRAM, Some(ip)).unwrap(),
                [raw(), raw()],
            )
        });
        let (inlet, outlets) = sockets.join().unwrap();
        inlet.set_recv_buffer_size(8 << 20).unwrap();
        inlet
            .set_read_timeout(Some(Duration::from_millis(50)))
            .unwrap();
        let stop = Arc::<AtomicBool>::default();
        let stopped = stop.clone();
        let reader = thread::spawn(move || forward(inlet, outlets, conditions, &stopped));
        Self {
            stop,
            reader: Some(reader),
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.reader.take().map(JoinHandle::join);
    }
}

/// Keeps other work on the machine from adding jitter, where this thread may do so.
fn hurry() {
    let thread = nix::unistd::gettid().to_string();
    let _ = std::process::Command::new("chrt")
        .args(["--fifo", "--pid", "1", &thread])
        .output();
}

fn forward(mut inlet: Socket, outlets: [Socket; 2], conditions: Conditions, stop: &AtomicBool) {
    hurry();
    let [to_client, to_server] = outlets.map(|outlet| {
        let (queue, queued) = mpsc::channel::<(Instant, Vec<u8>)>();
        thread::spawn(move || {
            for (due, packet) in queued {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let to = SocketAddr::from((destination(&packet), 0));
                // The namespaces may be gone before the last packet is due.
                let _ = outlet.send_to(&packet, &to.into());
            }
        });
        queue
    });
    let server: Ipv4Addr = SERVER.parse().unwrap();
    let mut link = Link::new(conditions);
    let mut buffer = [0; 2048];
    while !stop.load(Ordering::Relaxed) {
        let Ok(length @ 20..) = inlet.read(&mut buffer) else {
            continue;
        };
        let (packet, now) = (buffer[..length].to_vec(), Instant::now());
        if destination(&packet) == server {
            to_server.send((now + conditions.rtt / 2, packet)).unwrap();
        } else if let Some(sent) = link.admit(length as f64, now) {
            to_client.send((sent + conditions.rtt / 2, packet)).unwrap();
        }
    }
}

fn destination(packet: &[u8]) -> Ipv4Addr {
    Ipv4Addr::new(packet[16], packet[17], packet[18], packet[19])
}

struct Link {
    conditions: Conditions,
    free_at: Instant,
    /// The bytes that the policer's bucket lacked, and when.
    used: (f64, Instant),
    rng: fastrand::Rng,
}

impl Link {
    fn new(conditions: Conditions) -> Self {
        let now = Instant::now();
        Self {
            conditions,
            free_at: now,
            used: (0.0, now),
            rng: fastrand::Rng::with_seed(1),
        }
    }

    /// When a packet that arrives `now` has crossed the link, unless it is dropped.
    fn admit(&mut self, bytes: f64, now: Instant) -> Option<Instant> {
        let Conditions {
            rate_mbps,
            buffer,
            policer,
            loss,
            ..
        } = self.conditions;
        if self.rng.f64() < loss || self.free_at > now + buffer {
            return None;
        }
        self.free_at = self.free_at.max(now) + Duration::from_secs_f64(bytes * 8e-6 / rate_mbps);
        if let Some((rate_mbps, bucket)) = policer {
            let refill = (self.free_at - self.used.1).as_secs_f64() * rate_mbps * 1e6 / 8.0;
            let used = (self.used.0 - refill).max(0.0) + bytes;
            if used > bucket {
                return None;
            }
            self.used = (used, self.free_at);
        }
        Some(self.free_at)
    }
}
