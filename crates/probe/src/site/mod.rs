//! From a site's name to its row: find a resource, download it over the probe's path, and judge.

mod discover;
mod evidence;
mod links;
mod measure;
mod repeat;
mod resource;
mod robots;
mod row;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
pub use row::SiteRow;
use whichcca_identify::Classifier;
use whichcca_identify::rows::SenderRow;

use self::measure::{Measurement, Observer, Settings};
use crate::background::Background;
use crate::client::{Client, Connector, Control, as_sent};
use crate::path::tcp;
use crate::{Bottleneck, Failure, Options, Transport, Url};

/// How often the stop flag is checked.
const POLL: Duration = Duration::from_millis(50);

/// How to probe.
#[derive(Clone, Debug)]
pub struct ProbeSettings {
    /// How each site is fetched.
    pub options: Options,
    /// What HTTP goes over.
    pub transport: Transport,
    /// What the server's packets are led through. Without one, the path is taken as it is.
    pub bottleneck: Option<Bottleneck>,
    /// The model and its weights.
    pub classifier: Classifier,
}

impl ProbeSettings {
    /// The most bits a second that one site is downloaded at, if there is a bound.
    pub fn peak_rate(&self) -> Option<f64> {
        self.bottleneck
            .map(|it| it.peak_rate(self.transport.min_mss()))
    }
}

/// A site that has been probed.
#[derive(Debug)]
pub struct Probed {
    /// What was found.
    pub row: SiteRow,
    /// The headers of the connections that were judged, as a pcap file. Empty if there were none.
    pub capture: Vec<u8>,
    /// Packets that the capture lacks because the kernel dropped them.
    pub missed_packets: u64,
}

/// Probes sites. Its clones share the turns at the servers' addresses.
#[derive(Clone)]
pub struct Prober {
    settings: ProbeSettings,
    connector: Arc<Connector>,
    pub(crate) at_once: usize,
}

impl Prober {
    /// A prober with up to `at_once` sites connected. Fails without the needed capabilities.
    pub fn new(settings: ProbeSettings, at_once: usize) -> Result<Self> {
        if settings.transport == Transport::Tcp {
            tcp::check_capabilities(settings.bottleneck.is_some())?;
        }
        Ok(Self {
            connector: Connector::new(settings.options.clone(), settings.transport, at_once)?,
            settings,
            at_once,
        })
    }

    /// Probes one site. `observer` is called with each interim verdict, and `stop` ends the download
    /// with the verdict so far.
    pub fn probe(
        &self,
        url: &Url,
        stop: &AtomicBool,
        observer: impl Fn(&SenderRow) + Send + Sync + 'static,
    ) -> Result<Probed> {
        let (background, control) = (Background::start(Some(1))?, Control::default());
        let visit = (self.clone()).visit(url.clone(), control.clone(), Some(Arc::new(observer)));
        let mut visit = background.runtime().spawn(visit);
        Ok(background.runtime().block_on(async {
            tokio::select! {
                probed = &mut visit => return probed,
                () = wait_until_set(stop) => control.stop.cancel(),
            }
            visit.await
        })?)
    }

    pub(crate) async fn visit(
        self,
        url: Url,
        control: Control,
        observer: Option<Observer>,
    ) -> Probed {
        let ProbeSettings {
            bottleneck,
            classifier,
            transport,
            ..
        } = self.settings;
        let file: Arc<str> = url.to_string().into();
        let mut row = SiteRow::new(url.as_given().into(), file.clone());
        let mut client = Client::new(self.connector, &url, control.clone());
        client.wire_options.path = bottleneck.map(|it| it.for_browsing(transport.min_mss()));
        let mut measurement = Measurement::new(
            Settings {
                classifier,
                bottleneck,
                observer,
                file,
            },
            transport.min_mss(),
        );
        let outcome = async {
            let resource = discover::find_resource(&mut client, &url).await?;
            row.resource = Some(as_sent(&resource.url).into());
            measurement.run(&mut client, resource).await
        };
        let mut outcome = outcome.await;
        match measurement.row() {
            Some(sender) => row.set_sender(sender, measurement.link),
            None => outcome = outcome.and(Err(Failure::broken("none of it was captured"))),
        }
        if let Err(failure) = outcome {
            row.fail(failure);
        }
        row.server = client.server;
        row.connections = measurement.connections;
        row.downloaded_bytes = control.bytes();
        client.leave().await;
        Probed {
            row,
            capture: measurement.capture,
            missed_packets: measurement.missed_packets,
        }
    }
}

/// Returns once `flag` is set.
pub(crate) async fn wait_until_set(flag: &AtomicBool) {
    while !flag.load(Ordering::Relaxed) {
        tokio::time::sleep(POLL).await;
    }
}
