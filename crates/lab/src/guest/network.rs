//! The guest's five hosts in a row, and their settings for one transfer.
//!
//! ```text
//! sender --- near --- narrow --- far --- receiver
//! ```
//!
//! Each host is a network namespace. Its interface `down` leads to the receiver and `up` to the
//! sender. `queues` says what each of them does to packets.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::AsRawFd;
use std::process::{ChildStdin, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use nix::sched::{CloneFlags, setns, unshare};

use super::{PATH, queues, sockets};
use crate::scenario::{Bottleneck, Conditions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Host {
    Sender,
    /// The router that delays data before the bottleneck.
    Near,
    /// The router with the bottleneck and the middle tap.
    Narrow,
    /// The router that adds loss and jitter to data, and delays ACKs.
    Far,
    Receiver,
}
use Host::{Far, Narrow, Near, Receiver, Sender};

const HOSTS: [Host; 5] = [Sender, Near, Narrow, Far, Receiver];

impl Host {
    /// The address of one of the two ends; routers need none.
    pub(super) fn address(self, ipv6: bool) -> IpAddr {
        let last = if self == Sender { 1 } else { 2 };
        if ipv6 {
            Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, last.into()).into()
        } else {
            Ipv4Addr::new(192, 0, 2, last).into()
        }
    }
}

/// A running `ip` or `tc` that takes commands as they come.
struct BatchCommand {
    commands: ChildStdin,
    answers: BufReader<PipeReader>,
}

impl BatchCommand {
    fn start(program: &str) -> Result<Self> {
        let (answers, output) = io::pipe()?;
        let mut child = Command::new(program)
            .args(["-force", "-batch", "-"])
            .env("PATH", PATH)
            .stdin(Stdio::piped())
            .stderr(output)
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let commands = child.stdin.take().context("no pipe")?;
        Ok(Self {
            commands,
            answers: BufReader::new(answers),
        })
    }

    /// The tools say nothing on success, so the complaint about a made-up command marks the end.
    fn run(&mut self, commands: &str) -> Result<()> {
        self.commands
            .write_all(format!("{commands}\nend-of-batch\n").as_bytes())?;
        let mut output = String::new();
        while !output.contains("end-of-batch") {
            ensure!(
                self.answers.read_line(&mut output)? > 0,
                "`{commands}` ended the tool: {output}"
            );
        }
        if output.contains("Command failed") {
            bail!("`{commands}` failed: {output}");
        }
        self.answers.skip_until(b'\n')?;
        Ok(())
    }
}

/// A receive buffer that is just large enough never to limit the transfer. Linux acknowledges
/// every segment while its window grows towards the buffer's size, which with a huge buffer takes
/// the whole transfer.
fn ample_receive_buffer(c: &Conditions) -> u32 {
    let delay_s = (c.rtt_ms + c.jitter_ms + c.batch_ms + c.ack_batch_ms) / 1e3;
    let mut packets =
        delay_s * c.packets_per_second() * c.rate_swing + f64::from(c.buffer_packets());
    if matches!(c.bottleneck, Bottleneck::Shaper | Bottleneck::Policer) {
        packets += c.burst_kb * 1e3 / f64::from(c.packet_bytes()) / 2.0;
    }
    // The window is about half the buffer, which is also charged for each packet's bookkeeping.
    (12.0 * packets * f64::from(c.mss + 400)).clamp(131_072.0, 268_435_456.0) as u32
}

pub(super) struct Network {
    namespaces: Vec<File>,
    tools: HashMap<(Host, &'static str), BatchCommand>,
    /// What each file under `/proc/sys` and `/sys` was last set to.
    settings: HashMap<(Host, String), String>,
    queues: Vec<queues::Queue>,
}

impl Network {
    pub(super) fn build() -> Result<Self> {
        // The receiver keeps the first namespace, which is the one that /sys shows.
        let mut namespaces = Vec::new();
        for _ in HOSTS {
            namespaces.insert(0, File::open("/proc/thread-self/ns/net")?);
            unshare(CloneFlags::CLONE_NEWNET)?;
        }
        let mut net = Self {
            namespaces,
            tools: HashMap::new(),
            settings: HashMap::new(),
            queues: Vec::new(),
        };
        net.sysctl(Receiver, "ipv4/tcp_mem", "120000 130000 140000")?;
        // A whole window can arrive in one instant.
        net.sysctl(Receiver, "core/netdev_max_backlog", 100_000)?;
        for (place, host) in HOSTS.into_iter().enumerate() {
            // With one MAC address for all and no ARP, no packet ever waits for a neighbour.
            let link = "address 02:00:00:00:00:01 mtu 9200";
            let mut commands = Vec::new();
            for (device, end) in [("up", Sender), ("down", Receiver)] {
                if host == end {
                    for ipv6 in [false, true] {
                        let device = if end == Sender { "down" } else { "up" };
                        commands.push(format!("address add {} dev {device}", end.address(ipv6)));
                    }
                    continue;
                }
                if end == Receiver {
                    let next = net.namespaces[place + 1].as_raw_fd();
                    let peer = format!("peer name up {link} netns /proc/1/fd/{next}");
                    commands.insert(0, format!("link add name down {link} type veth {peer}"));
                }
                commands.push(format!("link set dev {device} arp off up"));
                for ipv6 in [false, true] {
                    commands.push(format!("route add {} dev {device}", end.address(ipv6)));
                }
            }
            net.sysctl(host, "ipv4/ip_forward", 1)?;
            net.sysctl(host, "ipv6/conf/all/forwarding", 1)?;
            net.sysctl(host, "ipv4/tcp_no_metrics_save", 1)?;
            net.command(host, "ip", &commands.join("\n"))?;
        }
        // The bottleneck must see single segments, and veth merges only what comes without TSO.
        for host in [Near, Far] {
            net.enter(host)?;
            sockets::set_offload("down", sockets::SET_TSO, false)?;
        }
        // IPv6 addresses become usable in the background.
        std::thread::sleep(std::time::Duration::from_secs(3));
        Ok(net)
    }

    /// Moves the calling thread to a host. Sockets stay where they were made.
    pub(super) fn enter(&self, host: Host) -> Result<()> {
        Ok(setns(
            &self.namespaces[host as usize],
            CloneFlags::CLONE_NEWNET,
        )?)
    }

    pub(super) fn command(
        &mut self,
        host: Host,
        program: &'static str,
        commands: &str,
    ) -> Result<()> {
        if let Some(tool) = self.tools.get_mut(&(host, program)) {
            return tool.run(commands);
        }
        self.enter(host)?;
        self.tools
            .insert((host, program), BatchCommand::start(program)?);
        self.command(host, program, commands)
    }

    fn set(&mut self, host: Host, file: String, value: String) -> Result<()> {
        let key = (host, file);
        if self.settings.get(&key) != Some(&value) {
            self.enter(host)?;
            fs::write(&key.1, &value).with_context(|| format!("cannot set {}", key.1))?;
            self.settings.insert(key, value);
        }
        Ok(())
    }

    fn sysctl(&mut self, host: Host, name: &str, value: impl ToString) -> Result<()> {
        self.set(host, format!("/proc/sys/net/{name}"), value.to_string())
    }

    /// Replaces all that the last transfer set, and drops its packets.
    pub(super) fn configure(&mut self, c: &Conditions) -> Result<()> {
        let old = std::mem::replace(&mut self.queues, queues::for_conditions(c));
        for host in HOSTS {
            let removals = old
                .iter()
                .filter(|queue| queue.host == host)
                .map(|queue| &*queue.remove);
            let additions = self
                .queues
                .iter()
                .filter(|queue| queue.host == host)
                .map(|queue| &*queue.add);
            let commands = removals.chain(additions).collect::<Vec<_>>().join("\n");
            if !commands.is_empty() {
                self.command(host, "tc", &commands)?;
            }
        }

        let (rmem, wmem) = if c.autotune {
            ("4096 131072 6291456".into(), "4096 16384 4194304")
        } else {
            (
                format!("4096 {} 268435456", ample_receive_buffer(c)),
                "4096 134217728 134217728",
            )
        };
        self.sysctl(Receiver, "ipv4/tcp_rmem", rmem)?;
        self.sysctl(Sender, "ipv4/tcp_wmem", wmem)?;
        self.sysctl(
            Receiver,
            "ipv4/tcp_window_scaling",
            u8::from(c.window_scaling),
        )?;
        self.sysctl(
            Sender,
            "ipv4/tcp_slow_start_after_idle",
            u8::from(c.slow_start_after_idle),
        )?;
        // Linux advertises no MSS below 88, so smaller segments need a small MTU too.
        let mtu = c.packet_bytes() - 14;
        for (host, peer, route) in [
            (
                Sender,
                Receiver,
                format!("dev down initcwnd {} mtu lock {mtu}", c.initcwnd),
            ),
            (
                Receiver,
                Sender,
                format!("dev up quickack {}", u8::from(c.quickack)),
            ),
        ] {
            self.sysctl(host, "ipv4/tcp_timestamps", u8::from(c.timestamps))?;
            self.sysctl(host, "ipv4/tcp_sack", u8::from(c.sack))?;
            self.sysctl(host, "ipv4/tcp_ecn", u8::from(c.ecn))?;
            let (peer, mss) = (peer.address(c.ipv6), c.mss + c.option_bytes());
            self.command(
                host,
                "ip",
                &format!("route replace {peer} {route} advmss {mss}"),
            )?;
        }

        self.enter(Sender)?;
        sockets::set_offload("down", sockets::SET_TSO, c.offload)?;
        self.enter(Receiver)?;
        sockets::set_offload("up", sockets::SET_GRO, c.gro_us > 0)?;
        self.set(
            Receiver,
            "/sys/class/net/up/gro_flush_timeout".into(),
            (c.gro_us * 1000).to_string(),
        )
    }
}
