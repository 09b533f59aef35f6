//! Downloads a resource over the probe's path until the verdict is sure, on as few connections as
//! the server allows.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use whichcca_identify::rows::SenderRow;
use whichcca_identify::{Classifier, Patience, Settling};

use super::evidence::{Judged, pooled};
use super::repeat::{Repeats, StopReason};
use super::resource::{MAX_REQUESTS, MIN_CONNECTION_BYTES, Resource};
use crate::Bottleneck;
use crate::client::Client;
use crate::failure::{Failure, FailureKind, Result};
use crate::path::{Ends, LinkReport, Recording, SAFE_MSS, WireOptions};

const JUDGE_EVERY: Duration = Duration::from_millis(500);
/// More connections would add little, as those to one server share their errors.
const MAX_CONNECTIONS: u32 = 8;
/// On the probe's path, slow start and the first whole sawtooth take this many of the empty path's
/// round trips.
const MIN_ROUND_TRIPS: f64 = 110.0;
/// The verdict must have stayed the same for this many round trips.
const STEADY_ROUND_TRIPS: f64 = 30.0;
/// Where a pcap file's first packet begins.
const PCAP_HEADER_BYTES: usize = 24;

/// Is called with each interim verdict.
pub(crate) type Observer = Arc<dyn Fn(&SenderRow) + Send + Sync>;

/// What measuring a site needs.
#[derive(Clone)]
pub(super) struct Settings {
    pub classifier: Classifier,
    pub bottleneck: Option<Bottleneck>,
    pub observer: Option<Observer>,
    /// What rows call the site.
    pub file: Arc<str>,
}

/// The connections to one site so far.
pub(super) struct Measurement {
    settings: Settings,
    judged: Vec<Judged>,
    settling: Option<Settling>,
    min_mss: u32,
    /// Whether any of the resource has arrived.
    has_data: bool,
    pub connections: u32,
    requests: u64,
    /// What the last connection's bottleneck imposed, with the drops of all.
    pub link: Option<LinkReport>,
    /// The headers of all connections, as a pcap file.
    pub capture: Vec<u8>,
    /// Packets that the kernel left out of the capture.
    pub missed_packets: u64,
}

/// How one connection's download ended.
enum Outcome {
    Settled,
    Stopped(StopReason),
}

impl Measurement {
    pub fn new(settings: Settings, min_mss: u32) -> Self {
        Self {
            settings,
            judged: Vec::new(),
            settling: None,
            min_mss,
            has_data: false,
            connections: 0,
            requests: 0,
            link: None,
            capture: Vec::new(),
            missed_packets: 0,
        }
    }

    /// The verdict of all connections.
    pub fn row(&self) -> Option<SenderRow> {
        pooled(&self.judged, &self.settings.classifier)
    }

    /// Downloads until the verdict settles. After an error, what was measured so far still counts.
    pub async fn run(&mut self, client: &mut Client, mut resource: Resource) -> Result<()> {
        let mut supply = resource.supply(MAX_REQUESTS);
        loop {
            if let Err(failure) = self.connect(client, &resource, supply).await {
                return self.unless_budget_ended(client, failure);
            }
            let limit = resource.repeats(MAX_REQUESTS - self.requests);
            let mut repeats = Repeats::default();
            let outcome = self.download(client, &resource, limit, &mut repeats).await;
            self.requests += repeats.sent;
            self.has_data |= repeats.bytes > 0;
            self.close(client).await?;
            let failure = match outcome? {
                Outcome::Settled => return Ok(()),
                Outcome::Stopped(StopReason::Spent(ending)) => {
                    return self.unless_budget_ended(client, ending.into());
                }
                Outcome::Stopped(StopReason::Refused(failure)) => return Err(failure),
                Outcome::Stopped(StopReason::Lost(failure)) if limit == 1 => failure,
                // The server ends its connections after so much, or cannot pipeline.
                Outcome::Stopped(StopReason::Lost(_) | StopReason::Done) => {
                    resource.keeps_alive &= repeats.answered > 1;
                    resource.too_small()
                }
            };
            supply = repeats.bytes.max(resource.bytes());
            let has_tried_enough =
                self.connections == MAX_CONNECTIONS || self.requests == MAX_REQUESTS;
            if has_tried_enough || supply < MIN_CONNECTION_BYTES {
                return Err(failure);
            }
        }
    }

    /// To run out of time or bytes is no failure once the resource has begun to arrive.
    fn unless_budget_ended(&self, client: &Client, failure: Failure) -> Result<()> {
        match self.has_data && client.budget.ending().is_some() {
            true => Ok(()),
            false => Err(failure),
        }
    }

    /// Opens a new connection, over the path for `supply` bytes.
    async fn connect(
        &mut self,
        client: &mut Client,
        resource: &Resource,
        supply: u64,
    ) -> Result<()> {
        client.close().await;
        // A few segments say nothing on any path, and many tiny ones could pass for a start-up.
        if supply < MIN_CONNECTION_BYTES {
            self.min_mss = self.min_mss.max(SAFE_MSS);
        }
        loop {
            let bottleneck = self.settings.bottleneck;
            let path = bottleneck.map(|it| it.for_amount(supply, self.min_mss));
            client.wire_options = WireOptions {
                path,
                capture_bytes: Some(client.budget.capture_bytes()),
            };
            match client.connect(&resource.url).await {
                Ok(_) => return Ok(()),
                // The server answered before, so a firewall has probably dropped the small MSS.
                Err(failure)
                    if failure.kind != FailureKind::Local
                        && path.is_some_and(|path| path.mss < SAFE_MSS) =>
                {
                    self.min_mss = SAFE_MSS;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    async fn download(
        &mut self,
        client: &mut Client,
        resource: &Resource,
        limit: u64,
        repeats: &mut Repeats,
    ) -> Result<Outcome> {
        let wire = client.wire().ok_or_else(Failure::closed)?;
        let (recording, ends) = (wire.recording.clone(), wire.ends);
        let patience = patience(wire.report());
        self.settling.get_or_insert_with(|| Settling::new(patience));
        tokio::select! {
            stop = repeats.run(client, resource, limit) => Ok(Outcome::Stopped(stop)),
            settled = self.watch(recording, ends) => settled.map(|()| Outcome::Settled),
        }
    }

    /// Judges the running connection with the earlier ones, until the verdict has settled.
    async fn watch(&mut self, recording: Option<Recording>, ends: Ends) -> Result<()> {
        loop {
            tokio::time::sleep(JUDGE_EVERY).await;
            let mut all = self.judged.clone();
            all.extend(self.judge(recording.clone(), ends).await?);
            let Some(row) = pooled(&all, &self.settings.classifier) else {
                continue;
            };
            if let Some(observer) = &self.settings.observer {
                observer(&row);
            }
            let age = all.iter().map(Judged::seconds).sum();
            let settling = self.settling.as_mut();
            if settling.is_some_and(|it| it.look(&row.decision, &row.changes, age).is_some()) {
                return Ok(());
            }
        }
    }

    async fn judge(&self, recording: Option<Recording>, ends: Ends) -> Result<Option<Judged>> {
        let Settings {
            classifier, file, ..
        } = self.settings.clone();
        let judge = move || Judged::of(&recording?, ends, file, &classifier);
        spawn_blocking(judge).await.map_err(Failure::local)
    }

    /// Closes the connection, and adds what it showed.
    async fn close(&mut self, client: &mut Client) -> Result<()> {
        let wire = client.close().await.ok_or_else(Failure::closed)?;
        let (recording, ends) = (wire.recording.clone(), wire.ends);
        self.connections += 1;
        self.link = wire.report().map(|report| LinkReport {
            drops: report.drops + self.link.map_or(0, |earlier| earlier.drops),
            ..report
        });
        self.missed_packets += wire.finish().await.map_err(Failure::local)?;
        if let Some(pcap) = recording.as_ref().map(Recording::headers) {
            let start = self.capture.len().min(PCAP_HEADER_BYTES);
            self.capture.extend(&pcap[start..]);
        }
        let judged = self.judge(recording, ends).await?;
        self.judged.extend(judged);
        Ok(())
    }
}

/// On an imposed path, what has shown by a time follows from its round trip.
fn patience(link: Option<LinkReport>) -> Patience {
    link.map_or(Patience::TO_STOP, |link| Patience {
        least_age_s: MIN_ROUND_TRIPS * link.rtt.as_secs_f64(),
        steady_s: STEADY_ROUND_TRIPS * link.rtt.as_secs_f64(),
        ..Patience::TO_STOP
    })
}
