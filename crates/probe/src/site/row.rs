//! The row of one site.

use std::net::SocketAddr;
use std::sync::Arc;

use whichcca_identify::cause::{Cause, Finding, Side};
use whichcca_identify::rows::SenderRow;
use whichcca_identify::{Assessment, Verdict, units};
use whichcca_table::Kind::{Float, Int, Text};
use whichcca_table::{Column, Value};

use crate::failure::Failure;
use crate::path::LinkReport;

/// A download that gets less than this share of the bottleneck's rate was held by something else.
/// The smallest segments spend two fifths of that rate on headers.
const FILLED_SHARE: f64 = 0.4;

/// What was found out about one site.
#[derive(Clone, Debug)]
pub struct SiteRow {
    /// The site as it was given.
    pub url: String,
    /// The server's row of `identify`. After a failure it may have no more than a reason.
    pub sender: SenderRow,
    /// Why there is no verdict, if the site or this host is the cause.
    pub failure: Option<Failure>,
    /// The last address that answered.
    pub server: Option<SocketAddr>,
    /// What was downloaded.
    pub resource: Option<String>,
    /// The connections that it was downloaded on.
    pub connections: u32,
    /// The bytes of all bodies that were read.
    pub downloaded_bytes: u64,
    link: Option<LinkReport>,
}

impl SiteRow {
    /// The row of a site of which nothing is known yet.
    pub(crate) fn new(url: String, file: Arc<str>) -> Self {
        Self {
            url,
            sender: SenderRow::bare(file, None, Assessment::default()),
            failure: None,
            server: None,
            resource: None,
            connections: 0,
            downloaded_bytes: 0,
            link: None,
        }
    }

    /// Takes the server's row, less any limit that the probe itself set.
    pub(super) fn set_sender(&mut self, mut sender: SenderRow, link: Option<LinkReport>) {
        if let Some(own) = own_limit(&sender, link) {
            (sender.finding, sender.limit) = (Finding::default(), Some(own));
        }
        (self.sender, self.link) = (sender, link);
    }

    /// Gives `failure` as the reason, unless there is a verdict all the same.
    pub(crate) fn fail(&mut self, failure: Failure) {
        if self.sender.decision.verdict == Verdict::Undetermined {
            self.sender.reason = failure.sentence.clone();
            self.failure = Some(failure);
        }
    }

    /// The columns of `identify`, and then those of `probe`.
    pub fn columns() -> Vec<Column<Self>> {
        let mut columns: Vec<_> = (SenderRow::columns().iter())
            .map(|column| match &*column.name {
                "src" => Column::new("src", Text, "The server.", |row: &Self| {
                    let address = row.server.map(|it| it.ip().to_string());
                    address.map_or(Value::Null, |it| Value::Text(it.into()))
                }),
                "sport" => Column::new("sport", Int, "Its port.", |row: &Self| {
                    row.server.map(|it| it.port()).into()
                }),
                _ => column.within("", |row: &Self| Some(&row.sender)),
            })
            .collect();
        let own = |name, kind, doc, get: fn(&Self) -> Value<'_>| {
            Column::new(name, kind, doc, get).decimals(3)
        };
        columns.extend([
            own("url", Text, "The site as it was given.", |row| {
                (&row.url).into()
            }),
            own("error", Text, "The kind of failure, if any.", |row| {
                row.failure.as_ref().map(|it| it.kind.name()).into()
            }),
            own("resource", Text, "What was downloaded.", |row| {
                row.resource.as_ref().into()
            }),
            own("connections", Int, "On how many connections.", |row| {
                row.connections.into()
            }),
            own(
                "downloaded_bytes",
                Int,
                "All bodies that were read.",
                |row| row.downloaded_bytes.into(),
            ),
            own(
                "imposed_mbps",
                Float,
                "The rate of the probe's bottleneck.",
                |row| row.link.map(|link| link.rate / 1e6).into(),
            ),
            own(
                "imposed_delay_ms",
                Float,
                "What the probe added to the RTT.",
                |row| row.link.map(|link| link.delay.as_secs_f64() * 1e3).into(),
            ),
        ]);
        columns
    }
}

/// A sentence for the limit of `sender`, if that was the probe and so says nothing of the site.
fn own_limit(sender: &SenderRow, link: Option<LinkReport>) -> Option<String> {
    let side = sender.finding.side?;
    if side == Side::Receiver {
        return Some("the probe itself held the rate down, as the receiver".into());
    }
    let link = link?;
    let goodput = sender.measures.as_ref()?.goodput().unwrap_or(0.0);
    let is_slower = goodput < FILLED_SHARE * link.rate;
    let is_the_sites = match side {
        Side::Network => link.drops == 0 && sender.finding.cause != Some(Cause::SlowStart),
        _ => true,
    };
    (!(is_slower && is_the_sites)).then(|| {
        let rate = units::rate(link.rate);
        format!(
            "the probe's own bottleneck of {rate} set the pace, so the site's limit does not show"
        )
    })
}
