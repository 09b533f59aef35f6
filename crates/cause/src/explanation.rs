//! The figures behind a cause, and the two sentences made of them.

use whichcca_flow::{Step, Transport};
use whichcca_units::{rate, rough, size, time};

use crate::network::Network;
use crate::path::Path;
use crate::statistics::{mean_rate, median, quantile, share};
use crate::{Cause, Finding, Parallel, Policer, Stretch};

/// Queueing from this many seconds on is bufferbloat: twenty times CoDel's target (RFC 8289).
const BUFFERBLOAT: f64 = 0.1;
/// The rate to size a buffer for where the capture does not show the link's, in bits a second.
const USUAL_LINK: f64 = 100e6;
/// The largest window without scaling (RFC 7323, section 2.1).
const UNSCALED_WINDOW: f64 = 65_535.0;

/// What was measured while the main cause held. Rates are in bits a second and times in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Explanation {
    /// `None` for a network whose cause does not show.
    cause: Option<Cause>,
    /// The share of the time that the cause held.
    share: f64,
    rate: f64,
    /// The payload of the whole transfer.
    bytes: u64,
    round_trips: u64,
    segment: f64,
    base_rtt: f64,
    rtt: f64,
    loss: f64,
    /// The usual bytes sent and not acknowledged.
    window: f64,
    /// The rate at which the link carried the sender's bursts, if that shows.
    link_rate: Option<f64>,
    /// Whether the capture times the whole path, with its queues.
    shows_queue: bool,
    /// Whether the handshake agreed on no window scaling.
    unscaled: bool,
    transport: Transport,
    /// Whether it is QUIC without its secrets.
    is_opaque: bool,
    /// The policer's settings, if the cause is one and they show.
    pub policer: Option<Policer>,
    /// The streams that shared the bottleneck with this one.
    pub parallel: Option<Parallel>,
}

/// The rate at which the link carried the sender's bursts, in bits a second. At the receiver they
/// arrive at that rate. At the sender, each packet's RTT includes its wait for the earlier ones.
fn link_rate(path: &Path<'_>) -> Option<f64> {
    // A step's ACKs come in the next step.
    let rate = |[step, next]: &[Step; 2]| {
        let sending = step.busy.min(step.duration - step.gap);
        let queueing = if path.at_sender {
            2.0 * (next.rtt_mean - next.rtt)
        } else {
            0.0
        };
        let shows = step.sent >= 8.0 * path.segment && next.acks >= 4 && sending + queueing > 0.0;
        shows.then(|| step.sent / (sending + queueing))
    };
    let rates = || path.steps.array_windows().map(rate);
    // A sender that paces may not do so in its first round trip.
    let rates = [rates().next().flatten(), quantile(rates().flatten(), 0.75)];
    let fastest = rates.into_iter().flatten().reduce(f32::max)?;
    Some(f64::from(fastest) * 8.0)
}

fn is_window(cause: Option<Cause>) -> bool {
    matches!(
        cause,
        Some(Cause::ReceiveWindow | Cause::SendBuffer | Cause::ApplicationWindow)
    )
}

impl Explanation {
    pub(crate) fn measure(
        path: &Path<'_>,
        finding: &Finding,
        stretches: &[Stretch],
        network: &Network,
    ) -> Option<Self> {
        let (side, sender) = (finding.side?, path.sender);
        let mut steps: Vec<_> = stretches
            .iter()
            .filter(|stretch| Some(stretch.cause) == finding.cause)
            .flat_map(|stretch| &path.steps[stretch.steps.clone()])
            .collect();
        if steps.is_empty() {
            steps.extend(path.steps);
        }
        let usual = |measure: fn(&Step) -> f32| {
            median(steps.iter().map(|step| measure(step))).map(f64::from)
        };
        let kept = steps
            .iter()
            .map(|step| step.sent - step.resent)
            .sum::<f32>()
            / steps.iter().map(|step| step.sent).sum::<f32>();

        Some(Self {
            cause: finding.cause,
            share: finding.side_share(side)?,
            rate: match finding.cause {
                Some(Cause::Application | Cause::SlowStart) => sender.goodput()?,
                _ => f64::from(mean_rate(steps.iter().copied()) * kept) * 8.0,
            },
            bytes: sender.bytes,
            round_trips: sender.rounds + 1,
            segment: path.segment.into(),
            base_rtt: path.base_rtt.into(),
            rtt: usual(|step| step.rtt)?.max(path.base_rtt.into()),
            loss: match finding.cause {
                Some(Cause::RandomLoss) => network.loss_rate.into(),
                _ => sender.loss().unwrap_or(0.0),
            },
            window: match finding.cause {
                Some(Cause::ReceiveWindow) => usual(|step| step.window)?,
                _ => usual(|step| step.outstanding)?,
            },
            link_rate: is_window(finding.cause).then(|| link_rate(path)).flatten(),
            shows_queue: sender.rtt.is_some() && share(&steps, |step| path.hides_queue(step)) < 0.5,
            unscaled: sender.syn.is_some()
                && sender.window_scale == Some(0)
                && path
                    .steps
                    .iter()
                    .all(|step| f64::from(step.window_high) <= UNSCALED_WINDOW),
            transport: sender.transport(),
            is_opaque: sender.is_opaque(),
            policer: network
                .policer
                .filter(|_| finding.cause == Some(Cause::Policer)),
            parallel: None,
        })
    }

    /// Why the sender was as fast as it was.
    pub fn reason(&self) -> String {
        let (achieved, rtt, loss) = (
            rate(self.rate),
            time(self.base_rtt),
            rough(self.loss * 100.0),
        );
        let window = |name: &str| {
            format!(
                "a {} {name} at {} allows {achieved}",
                size(self.window as u64),
                time(self.rtt)
            )
        };
        let sentence = match (self.cause, self.policer) {
            (Some(Cause::Capacity) | None, _) if self.is_opaque => match self.shows_queue {
                true => format!(
                    "the path carried {achieved} at {rtt}, with about {} of queueing",
                    time(self.rtt - self.base_rtt)
                ),
                false => format!("the path carried {achieved}"),
            },
            (cause, _) if self.is_opaque && is_window(cause) => {
                format!(
                    "the sender kept to {achieved} and waited for its receiver, as flow control or a buffer makes it"
                )
            }
            (Some(Cause::Capacity) | None, _) => {
                let losses = if self.loss > 0.0 {
                    format!("{loss} %")
                } else {
                    "no".into()
                };
                let queue = time(self.rtt - self.base_rtt);
                if self.shows_queue {
                    format!(
                        "the path carried {achieved} at {rtt}, with {queue} of queueing and {losses} loss"
                    )
                } else {
                    format!("the path carried {achieved}, with {losses} loss")
                }
            }
            (Some(Cause::Policer), Some(policer)) => format!(
                "a policer passed {} after a burst of {}, and dropped {loss} % of the data",
                rate(policer.rate),
                size(policer.burst as u64)
            ),
            (Some(Cause::Policer), None) => format!(
                "{loss} % of the data was dropped in clusters with no queue, as a policer does, which left {achieved}"
            ),
            (Some(Cause::RandomLoss), _) => {
                format!("{loss} % loss with no queue, at {rtt}, held the rate to {achieved}")
            }
            (Some(Cause::SlowStart), _) => format!(
                "the transfer of {} ended after {} round trips of {rtt}, while its rate was still growing",
                size(self.bytes),
                self.round_trips
            ),
            (Some(Cause::ReceiveWindow), _) => window("receive window"),
            (Some(Cause::SlowReader), _) => {
                format!("the receiver read slowly, and its window let {achieved} through")
            }
            (Some(Cause::ApplicationWindow), _) => window(match self.transport {
                Transport::Tcp => "window above TCP",
                Transport::Quic => "window above QUIC",
            }),
            (Some(Cause::SendBuffer), _) => format!(
                "the send buffer kept about {} in flight, which at {} allows {achieved}",
                size((self.rate / 8.0 * self.rtt) as u64),
                time(self.rtt)
            ),
            (Some(Cause::PacingLimit), _) => {
                format!("the sender paced itself at {achieved}, on a path with room for more")
            }
            (Some(Cause::Application), _) => format!(
                "the sender waited for its application for {:.0} % of the time, and sent {achieved}",
                self.share * 100.0
            ),
        };
        match self.parallel {
            Some(Parallel {
                streams,
                rate: total,
            }) => format!(
                "{sentence}; {streams} parallel streams shared {}",
                rate(total)
            ),
            None => sentence,
        }
    }

    /// The window in bytes that would fill the link, if the cause is one that is too small.
    pub fn window_needed(&self) -> Option<f64> {
        is_window(self.cause).then(|| self.wanted_window().0)
    }

    /// The window that fills the link, in bytes, and the rate that it is meant for.
    fn wanted_window(&self) -> (f64, f64) {
        // A burst's rate is only a lower bound where the sender paces, and means nothing where
        // the capture point holds packets back and lets them go together.
        let shown = self
            .link_rate
            .filter(|&link| (1.5 * self.rate..100.0 * self.rate).contains(&link));
        let link = shown.unwrap_or(USUAL_LINK.max(4.0 * self.rate));
        (link / 8.0 * self.rtt, link)
    }

    /// What to change, on which machine. `None` if nothing is wrong.
    pub fn advice(&self) -> Option<String> {
        let (achieved, rtt) = (rate(self.rate), time(self.base_rtt));
        let (window, link) = self.wanted_window();
        let need = format!(
            "{} at {} needs a window of {}",
            rate(link),
            time(self.rtt),
            size(window as u64)
        );
        // Linux keeps up to half of a socket's buffer for its own bookkeeping (socket(7)).
        let buffer = size(2 * window as u64);
        Some(match self.cause? {
            Cause::Capacity if self.rtt - self.base_rtt >= BUFFERBLOAT => format!(
                "bufferbloat: the full link queues for {}; on the router before it, use fq_codel or CAKE, or cut the buffer to about {}",
                time(self.rtt - self.base_rtt),
                size(
                    (self.parallel.map_or(self.rate, |all| all.rate) / 8.0 * self.base_rtt)
                        .max(20.0 * self.segment) as u64
                )
            ),
            Cause::Capacity => return None,
            Cause::Policer => match self.policer {
                Some(policer) => format!(
                    "ask the network's operator to raise the policer ({}, burst {}) or to shape instead; until then, pace the sender just below {0} to avoid the drops",
                    rate(policer.rate),
                    size(policer.burst as u64)
                ),
                None => format!(
                    "ask the network's operator about a policer, probably shared, that drops {} % of the data; pacing the sender near {achieved} avoids most drops",
                    rough(self.loss * 100.0)
                ),
            },
            Cause::RandomLoss => {
                // Mathis et al., "The macroscopic behavior of the TCP congestion avoidance algorithm", 1997.
                let allowed = self.segment * 8.0 / self.rtt * (1.5 / self.loss.max(1e-9)).sqrt();
                format!(
                    "find the link that loses {} % of the packets (radio, cable, duplex), which allows Reno or Cubic about {} at {rtt}; BBR on the sender suffers less",
                    rough(self.loss * 100.0),
                    rate(allowed)
                )
            }
            Cause::SlowStart => format!(
                "{} is too little to fill the path: reuse the connection, or serve it from closer than {rtt}",
                size(self.bytes)
            ),
            _ if self.is_opaque && is_window(self.cause) => {
                "give the connection's TLS secrets with --keylog, which show whose window it is"
                    .into()
            }
            Cause::ReceiveWindow if self.transport == Transport::Quic => format!(
                "on the receiver, raise QUIC's flow-control windows of {} (max_data and max_stream_data): {need}",
                size(self.window as u64)
            ),
            Cause::SendBuffer if self.transport == Transport::Quic => {
                format!(
                    "on the sender, raise the QUIC stack's limit on unacknowledged data: {need}"
                )
            }
            Cause::PacingLimit if self.transport == Transport::Quic => {
                format!(
                    "on the sender, lift the cap of {achieved} in the QUIC stack or the application"
                )
            }
            Cause::ReceiveWindow if self.unscaled => format!(
                "window scaling is off: turn it on at both ends (net.ipv4.tcp_window_scaling=1), and check that no firewall strips it; {need}"
            ),
            Cause::ReceiveWindow => format!(
                "on the receiver, raise the buffer to {buffer} (the maximum in net.ipv4.tcp_rmem, or the application's SO_RCVBUF): {need}"
            ),
            Cause::SlowReader => format!(
                "on the receiver, the application reads only {achieved}: look at its CPU, its disk and any rate limit of its own"
            ),
            Cause::ApplicationWindow => format!(
                "on the receiver, raise the application's own window of {} (HTTP/2's flow control, sftp -R and -B): {need}",
                size(self.window as u64)
            ),
            Cause::SendBuffer => format!(
                "on the sender, raise the buffer to {buffer} (the maximum in net.ipv4.tcp_wmem, or the application's SO_SNDBUF): {need}"
            ),
            Cause::PacingLimit => format!(
                "on the sender, lift the cap of {achieved} (SO_MAX_PACING_RATE, or maxrate of the fq queue)"
            ),
            Cause::Application => format!(
                "on the sender, the application supplies only {achieved}: if it should be faster, look at its rate limit, its source of data and the requests that it waits for"
            ),
        })
    }
}
