//! Prometheus metrics. Their labels are verdicts, causes and interfaces, so their number is bounded.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Context;
use oxhttp::model::header::CONTENT_TYPE;
use oxhttp::model::{Body, Response, StatusCode};
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder,
};
use whichcca_identify::live::{Event, Update, Watch};
use whichcca_identify::rows::SenderRow;

/// Further clients wait for their turn.
const MAX_CLIENTS: usize = 32;
/// A silent client is then dropped. Prometheus keeps its connection, and by default scrapes each minute.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(90);
const RTT_BUCKETS: [f64; 11] = [
    0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0,
];
const LOSS_BUCKETS: [f64; 8] = [0.0, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3];

/// `IP:PORT`, or a port on loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = |_| {
        text.parse()
            .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into())
    };
    let address = text
        .replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .or_else(on_loopback);
    address.map_err(|_| "expected a port such as 9464, or IP:PORT such as 0.0.0.0:9464")
}

pub struct Metrics {
    flows: IntCounterVec,
    bytes: IntCounterVec,
    open: IntGaugeVec,
    rtt: Histogram,
    loss: Histogram,
    packets: IntCounterVec,
    dropped: IntCounterVec,
    outages: IntCounterVec,
}

fn registered<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let metric = metric?;
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

fn labels(row: &SenderRow) -> [&str; 2] {
    [
        row.decision.verdict.as_str(),
        row.finding.cause.map_or("none", |it| it.name()),
    ]
}

impl Metrics {
    fn new(registry: &Registry) -> prometheus::Result<Self> {
        let counter = |name, help, labels| {
            registered(registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let histogram = |name, help, buckets: &[f64]| {
            let options = HistogramOpts::new(name, help).buckets(buckets.into());
            registered(registry, Histogram::with_opts(options))
        };
        let (of_flow, of_source) = (&["verdict", "cause"][..], &["interface"][..]);
        let open = Opts::new(
            "whichcca_open_flows",
            "Bulk senders whose connection is open.",
        );
        Ok(Self {
            flows: counter(
                "whichcca_flows_total",
                "Bulk senders that have finished.",
                of_flow,
            )?,
            bytes: counter(
                "whichcca_flow_bytes_total",
                "Payload of the finished bulk senders, without retransmissions.",
                of_flow,
            )?,
            open: registered(registry, IntGaugeVec::new(open, of_flow))?,
            rtt: histogram(
                "whichcca_flow_rtt_seconds",
                "Median round-trip time of each finished bulk sender.",
                &RTT_BUCKETS,
            )?,
            loss: histogram(
                "whichcca_flow_loss_ratio",
                "Share of its payload that each finished bulk sender retransmitted.",
                &LOSS_BUCKETS,
            )?,
            packets: counter(
                "whichcca_packets_total",
                "TCP and QUIC packets captured.",
                of_source,
            )?,
            dropped: counter(
                "whichcca_dropped_packets_total",
                "Packets that the kernel dropped from the capture.",
                of_source,
            )?,
            outages: counter(
                "whichcca_interface_outages_total",
                "Times that the interface went down or away.",
                of_source,
            )?,
        })
    }

    /// Answers at `/metrics` from now until the process ends.
    pub fn serve(address: SocketAddr) -> anyhow::Result<Self> {
        let registry = Registry::new();
        let metrics = Self::new(&registry)?;
        let server = oxhttp::Server::new(move |request| {
            let page = (request.uri().path() == "/metrics")
                .then(|| TextEncoder.encode_to_string(&registry.gather()));
            let (status, text) = match page {
                Some(Ok(text)) => (StatusCode::OK, text),
                Some(Err(cause)) => (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()),
                None => (
                    StatusCode::NOT_FOUND,
                    "The metrics are at /metrics.\n".into(),
                ),
            };
            let response = Response::builder()
                .status(status)
                .header(CONTENT_TYPE, TEXT_FORMAT);
            response
                .body(Body::from(text))
                .expect("the header is valid")
        });
        server
            .bind(address)
            .with_global_timeout(CLIENT_TIMEOUT)
            .with_max_concurrent_connections(MAX_CLIENTS)
            .spawn()
            .with_context(|| format!("cannot serve metrics on {address}"))?;
        Ok(metrics)
    }

    /// Takes in one poll of `watch`.
    pub fn record(&self, watch: &Watch, updates: &[Update]) {
        for Update { row, .. } in updates.iter().filter(|it| it.event == Event::Final) {
            self.flows.with_label_values(&labels(row)).inc();
            if let Some(sender) = &row.measures {
                self.bytes
                    .with_label_values(&labels(row))
                    .inc_by(sender.bytes);
                sender
                    .loaded_rtt()
                    .iter()
                    .for_each(|rtt| self.rtt.observe(rtt.median));
                sender
                    .loss()
                    .iter()
                    .for_each(|&loss| self.loss.observe(loss));
            }
        }
        self.count_open(watch);
        for (name, counts) in watch.counts() {
            for (metric, total) in [
                (&self.packets, Some(counts.packets)),
                (&self.dropped, counts.dropped),
                (&self.outages, Some(counts.outages)),
            ] {
                if let Some(total) = total {
                    let counter = metric.with_label_values(&[name]);
                    counter.inc_by(total.saturating_sub(counter.get()));
                }
            }
        }
    }

    /// Each gauge is set once, so that no scrape sees it half counted.
    fn count_open(&self, watch: &Watch) {
        let mut counts = HashMap::new();
        for row in watch.open() {
            *counts.entry(labels(row)).or_default() += 1;
        }
        for family in self.open.collect() {
            for metric in family.get_metric() {
                let value = |name| {
                    metric
                        .get_label()
                        .iter()
                        .find(|it| it.name() == name)
                        .map_or("", |it| it.value())
                };
                let labels = ["verdict", "cause"].map(value);
                if !counts.contains_key(&labels) {
                    self.open.with_label_values(&labels).set(0);
                }
            }
        }
        for (labels, count) in counts {
            self.open.with_label_values(&labels).set(count);
        }
    }
}
