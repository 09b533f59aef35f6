//! A server, a router and a client, each a network namespace.
//!
//! A namespace's default algorithm must be one that the host allows, so the server's is set on its
//! route. The router can have a tbf bottleneck, whose queue is the path's only delay.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::process::{Process, succeed, wait_until};

const WHICHCCA: &str = env!("CARGO_BIN_EXE_whichcca");
pub const SERVER: &str = "10.0.1.2";
pub const SERVER_V6: &str = "fd00:1::2";
/// The first three bytes of more addresses of the server, which pass for public ones (RFC 5737).
pub const PUBLIC: &str = "198.51.100";

#[derive(Clone, Copy, Debug)]
pub enum Host {
    Server,
    Router,
    Client,
}

/// Ends its processes and removes its namespaces when dropped.
pub struct Testbed {
    folder: TempDir,
    daemons: Vec<Process>,
}

impl Testbed {
    /// An unshaped path to nginx, which has `/large`, `/medium`, `/small`, and `/moved` to HTTPS.
    pub fn new() -> Self {
        Self::with_sites("")
    }

    /// The same with more of nginx's `server` blocks. They may listen at any address in
    /// [`PUBLIC`], under any name that ends in `.sites.test`. Requests go into `access.log`.
    pub fn with_sites(servers: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("whichcca-").tempdir();
        let mut bed = Self {
            folder: folder.unwrap(),
            daemons: Vec::new(),
        };
        for host in [Host::Server, Host::Router, Host::Client] {
            succeed(Command::new("ip").args(["netns", "add", &bed.namespace(host)]));
            // Without duplicate address detection, IPv6 works at once.
            bed.sh(host, "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
        }
        bed.attach(Host::Server, 1);
        bed.attach(Host::Client, 2);
        let forward = "cd /proc/sys/net; echo 1 >ipv4/ip_forward; echo 1 >ipv6/conf/all/forwarding";
        bed.sh(Host::Router, forward);
        bed.sh(
            Host::Router,
            &format!("ip route add {PUBLIC}.0/24 via {SERVER}"),
        );
        bed.sh(Host::Server, &format!("ip addr add {PUBLIC}.0/24 dev lo"));
        bed.start_nginx(servers);
        bed
    }

    fn namespace(&self, host: Host) -> String {
        let unique = self.folder.path().file_name().unwrap();
        format!("{}-{host:?}", unique.display())
    }

    /// Links a host to the router: the server as network 1, and the client as network 2.
    pub fn attach(&self, host: Host, net: u8) {
        let peer = self.namespace(host);
        let router_side = format!(
            "ip link add net{net} type veth peer name eth0 netns {peer}
             ip addr add 10.0.{net}.1/24 dev net{net}
             ip addr add fd00:{net}::1/64 dev net{net} nodad
             ip link set net{net} up"
        );
        self.sh(Host::Router, &router_side);
        let host_side = format!(
            "ip addr add 10.0.{net}.2/24 dev eth0
             ip addr add fd00:{net}::2/64 dev eth0 nodad
             ip link set lo up
             ip link set eth0 up
             ip route add default via 10.0.{net}.1
             ip route add default via fd00:{net}::1"
        );
        self.sh(host, &host_side);
        // The kernel takes up to a second to see the carrier, and then adds a link-local address.
        for (host, device) in [(host, "eth0"), (Host::Router, &format!("net{net}"))] {
            let link_local = format!("ip -6 addr show dev {device} scope link");
            wait_until("the link is up", || !self.sh(host, &link_local).is_empty());
        }
    }

    /// Makes a file of zeros for the servers.
    pub fn add_file(&self, name: &str, bytes: u64) {
        let file = File::create(self.path(name)).unwrap();
        file.set_len(bytes).unwrap();
    }

    fn start_nginx(&mut self, servers: &str) {
        for (name, bytes) in [("large", 4 << 30), ("medium", 2 << 20), ("small", 2_000)] {
            self.add_file(name, bytes);
        }
        let certificate = format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server \
             -addext 'subjectAltName=IP:{SERVER},DNS:*.sites.test' \
             -addext basicConstraints=CA:FALSE \
             -keyout key.pem -out certificate.pem"
        );
        self.sh(Host::Server, &certificate);
        let root = self.folder.path().display();
        let config = format!(
            "daemon off; master_process off; user root; pid {root}/nginx.pid; events {{}}
             http {{
                 log_format ours '$connection $host $request_method $uri $status $msec';
                 access_log {root}/access.log ours; log_not_found off;
                 sendfile on; root {root}; default_type application/octet-stream;
                 ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                 server {{
                     listen 80; listen [::]:80; listen 443 ssl;
                     location /moved {{ return 302 https://{SERVER}/large; }}
                 }}
                 {servers}
             }}"
        );
        fs::write(self.path("nginx.conf"), config).unwrap();
        let mut nginx = self.command(Host::Server, "nginx");
        nginx.args(["-e", "stderr", "-c"]);
        self.serve(nginx.arg(self.path("nginx.conf")), 443);
    }

    /// Starts sshd. With the file `ssh_config`, the server is `server`.
    pub fn start_sshd(&mut self) {
        // sshd does not start without its empty chroot folder.
        fs::create_dir_all("/run/sshd").unwrap();
        let keys = "for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
                    echo \"* $(cat host.pub)\" >known_hosts";
        self.sh(Host::Server, keys);
        let root = self.folder.path().display();
        let server = format!(
            "HostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\n\
             PidFile none\nLogLevel ERROR\nSetEnv HOME={root}\n"
        );
        let client = format!(
            "Host server\nHostName {SERVER}\nUser root\nIdentityFile {root}/user\n\
             IdentityAgent none\nUserKnownHostsFile {root}/known_hosts\n"
        );
        fs::write(self.path("sshd_config"), server).unwrap();
        fs::write(self.path("ssh_config"), client).unwrap();
        let mut sshd = self.command(Host::Server, "/usr/sbin/sshd");
        self.serve(
            sshd.args(["-D", "-e", "-f"]).arg(self.path("sshd_config")),
            22,
        );
    }

    /// Starts ngtcp2's server, which has nginx's files over HTTP/3.
    pub fn start_gtlsserver(&mut self, algorithm: &str, port: u16) {
        let mut server = self.command(Host::Server, "/usr/sbin/gtlsserver");
        server.args(["--quiet", "--cc", algorithm, SERVER, &port.to_string()]);
        server.stderr(Stdio::null());
        self.serve(server.args(["key.pem", "certificate.pem"]), port);
    }

    /// Starts a daemon on the server, and waits until it listens.
    pub fn serve(&mut self, daemon: &mut Command, port: u16) {
        self.daemons.push(Process::start(daemon));
        let listeners = format!("ss -Hlutn sport = :{port}");
        wait_until("the server listens", || {
            !self.sh(Host::Server, &listeners).is_empty()
        });
    }

    /// Makes the server's new connections use `algorithm`.
    pub fn use_algorithm(&self, algorithm: &str) {
        let routes = format!(
            "ip route replace default via 10.0.1.1 congctl {algorithm}
             ip route replace default via fd00:1::1 congctl {algorithm}"
        );
        self.sh(Host::Server, &routes);
    }

    /// Limits the path to the client, with a drop-tail buffer that holds `buffer_ms`.
    pub fn limit(&self, rate_mbps: u32, buffer_ms: u32) {
        let bytes_per_ms = rate_mbps * 125;
        let tbf = format!(
            "tc qdisc add dev net2 root tbf rate {rate_mbps}mbit burst {} limit {}",
            3100 + bytes_per_ms,
            buffer_ms * bytes_per_ms
        );
        self.sh(Host::Router, &tbf);
    }

    /// A file in the folder where commands run.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, host: Host, program: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.namespace(host), program]);
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// Our binary on the client, with arguments that are separated by spaces.
    pub fn whichcca(&self, arguments: &str) -> Command {
        let mut command = self.command(Host::Client, WHICHCCA);
        command.args(arguments.split_whitespace());
        command
    }

    /// The same, on a client whose only names are those in its file `hosts`.
    pub fn whichcca_with_hosts(&self, arguments: &str) -> Command {
        fs::write(self.path("nsswitch.conf"), "hosts: files\n").unwrap();
        // `ip netns exec` gives each command mounts of its own.
        let mount = "for file in hosts nsswitch.conf; do mount --bind $file /etc/$file; done";
        let mut command = self.command(Host::Client, "sh");
        command.args(["-ec", &format!("{mount}; exec \"$@\""), "sh", WHICHCCA]);
        command.args(arguments.split_whitespace());
        command.env("RESOLV_MULTI", "on");
        command
    }

    /// Our binary, with only the capabilities that `setpriv` is told to leave it.
    pub fn with_capabilities(&self, host: Host, capabilities: &str) -> Command {
        let mut command = self.command(host, "setpriv");
        command.args(["--inh-caps=-all", "--bounding-set", capabilities, WHICHCCA]);
        command
    }

    /// Runs a script that must succeed, and gives its output.
    pub fn sh(&self, host: Host, script: &str) -> String {
        succeed(self.command(host, "sh").args(["-ec", script]))
    }

    /// Downloads with curl for this long.
    pub fn download(&self, seconds: u32) {
        let curl =
            format!("curl -qs --noproxy '*' -m {seconds} -o /dev/null http://{SERVER}/large");
        // 28 is curl's time limit.
        self.sh(Host::Client, &format!("{curl} || [ $? = 28 ]"));
    }

    /// Everything about a host's network that a command might leave changed.
    pub fn settings(&self, host: Host) -> String {
        let show = "ip -br addr; ip route show table all; ip -6 route; ip rule; tc qdisc
                    cat /proc/sys/net/ipv4/tcp_congestion_control";
        self.sh(host, show)
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        self.daemons.clear();
        for host in [Host::Server, Host::Router, Host::Client] {
            let mut ip = Command::new("ip");
            let _ = ip.args(["netns", "del", &self.namespace(host)]).output();
        }
    }
}
