//! One transfer: switches the server's algorithm, downloads, confirms the algorithm, switches back,
//! and only then keeps the capture.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use whichcca_probe::{Download, Finished, Options, Url};

use crate::dataset::{Dataset, Entry};
use crate::server::{Algorithm, Server, Switch};
use crate::shell::Ssh;
use crate::sockets::{self, Socket};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A switch may outlast the longest download by this much before the server undoes it by itself.
const LEASE_MARGIN: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(10);
/// How often the server is asked during a transfer. An application can change a socket's algorithm.
const CONFIRM_EVERY: Duration = Duration::from_secs(2);
/// A download that brings nothing for this long has failed.
const STALL: Duration = Duration::from_secs(30);
/// A smaller download is no bulk transfer, and may well be an error page.
const LEAST_BYTES: u64 = 64_000;

/// A transfer that entered the dataset.
#[derive(Debug)]
pub struct Collected {
    /// Its capture.
    pub path: PathBuf,
    /// How much was downloaded.
    pub bytes: u64,
    /// How long that took.
    pub duration: Duration,
}

/// This host, as the server sees it.
#[derive(Clone, Copy)]
struct Client {
    address: IpAddr,
    /// False behind a NAT that rewrites ports.
    keeps_its_port: bool,
}

/// Holds the locks of a dataset and of a server, and adds transfers from one to the other.
pub struct Collector {
    dataset: Dataset,
    server: Server,
    client: Client,
    url: Url,
    switch: Switch,
    options: Options,
}

impl Collector {
    /// Checks, before anything is changed, that the folder is free and the server reachable.
    pub fn open(
        folder: &Path,
        ssh: &Ssh,
        url: Url,
        switch: Switch,
        options: Options,
    ) -> Result<Self> {
        let dataset = Dataset::open(folder)?;
        let mut server = Server::connect(ssh).with_context(|| ssh.destination.clone())?;
        let client = find_client(&mut server, &url).with_context(|| url.clone())?;
        Ok(Self {
            dataset,
            server,
            client,
            url,
            switch,
            options,
        })
    }

    /// An error that lists the server's algorithms, if it lacks this one.
    pub fn require(&self, algorithm: &Algorithm) -> Result<()> {
        self.server.require(algorithm)
    }

    /// Whether the ssh session still stands, so that another transfer is worth trying.
    pub fn is_connected(&self) -> bool {
        self.server.is_connected()
    }

    /// Makes one transfer, unless `stop` is set first. After an error, no label has been added.
    pub fn collect(&mut self, algorithm: &Algorithm, stop: &AtomicBool) -> Result<Collected> {
        self.require(algorithm)?;
        let (time, start) = (chrono::Utc::now(), Instant::now());
        let cca = algorithm.to_string();
        let lease = self.options.max_time + LEASE_MARGIN;
        let switched = self
            .server
            .switch(self.switch, algorithm, self.client.address, lease);
        let transfer = switched.and_then(|()| self.transfer(&cca, stop));
        let duration = start.elapsed();
        if self.server.is_connected() {
            self.server.restore()?;
        }
        let transfer = transfer?;
        let path = self.dataset.add(&Entry {
            time,
            cca: &cca,
            sender_port: transfer.ends.server.port(),
            bytes: transfer.bytes,
            capture: &transfer.capture,
        })?;
        Ok(Collected {
            path,
            bytes: transfer.bytes,
            duration,
        })
    }

    fn transfer(&mut self, cca: &str, stop: &AtomicBool) -> Result<Finished> {
        let before = self.server.sockets_to(self.client.address)?;
        let download = Download::start(&self.url, &self.options)?;
        let (mut confirmed, mut next_question) = (false, Instant::now());
        let (mut received, mut last_arrival) = (0, Instant::now());
        loop {
            ensure!(!stop.load(Ordering::Relaxed), "interrupted");
            if download.bytes() > received {
                (received, last_arrival) = (download.bytes(), Instant::now());
            }
            ensure!(
                last_arrival.elapsed() < STALL,
                "nothing arrived for {STALL:?}"
            );
            let is_over = download.is_over();
            if let Some(ends) = download
                .ends()
                .filter(|_| is_over || Instant::now() >= next_question)
            {
                confirmed |= self.confirm(cca, ends.client.port(), &before)?;
                next_question = Instant::now() + CONFIRM_EVERY;
            }
            if is_over {
                break;
            }
            thread::sleep(POLL);
        }
        let finished = download.finish()?;
        let Finished { bytes, dropped, .. } = finished;
        ensure!(
            confirmed,
            "the server does not list the connection, so its algorithm is unconfirmed; is the URL served by this very host, with no proxy or container between?"
        );
        ensure!(dropped == 0, "the capture lost {dropped} packets");
        ensure!(
            bytes >= LEAST_BYTES,
            "only {bytes} bytes arrived; choose a larger resource"
        );
        Ok(finished)
    }

    /// Whether the server lists the connection. It is an error if that uses another algorithm.
    fn confirm(&mut self, cca: &str, port: u16, before: &[Socket]) -> Result<bool> {
        let now = self.server.sockets_to(self.client.address)?;
        let socket = sockets::ours(&now, before, self.client.keeps_its_port.then_some(port));
        match socket.and_then(|socket| socket.algorithm(&self.server.algorithms)) {
            Some(used) if used != cca => bail!(
                "the connection used {used}, not {cca}: a route or the web server overrides the switch"
            ),
            used => Ok(used.is_some()),
        }
    }
}

/// Finds this host's address as the web server sees it, by opening a connection and looking for
/// its port on the server. ssh's address is only the fallback, as ssh may take another path.
fn find_client(server: &mut Server, url: &Url) -> Result<Client> {
    let mut connected = Err(anyhow!("the host has no address"));
    for address in url.host_and_port().to_socket_addrs()? {
        connected =
            connected.or_else(|_| Ok(TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?));
    }
    let stream = connected?;
    let local = stream.local_addr()?;
    let seen: Vec<_> = server
        .sockets_to_port(local.port())?
        .iter()
        .map(|it| it.peer.ip())
        .collect();
    let address = if seen.contains(&local.ip()) {
        local.ip()
    } else {
        server.ssh_client()?
    };
    Ok(Client {
        address,
        keeps_its_port: address == local.ip() || seen.contains(&address),
    })
}
