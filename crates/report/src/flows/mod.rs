//! The page of a capture's senders.

mod phrases;
mod plot;
mod sender;

use std::collections::BTreeMap;

use serde_json::json;
use whichcca_identify::algorithm::ALGORITHMS;

pub use sender::{Plotted, Sender};

use self::phrases::Phrases;
use crate::colour;
use crate::page::{card, data, page, problems, text};

/// Rows and plots together stay under this, which leaves the rest of 8 MB for all else.
const MAX_BYTES: usize = 7_500_000;
/// The rows' part of [`MAX_BYTES`].
const MAX_ROW_BYTES: usize = 6_000_000;
/// Rows up to this keep their texts whole, so that the file of a usual report can be searched.
const PLAIN_ROW_BYTES: usize = 500_000;
/// Only this many senders are listed, the largest first.
const MAX_ROWS: usize = 20_000;
/// Only this many senders have plots.
const MAX_PLOTS: usize = 200;
/// The JSON of one point in each of a chart's lines, with its share of the marks.
const POINT_BYTES: usize = 60;
/// The fewest points that a line is thinned to.
const MIN_POINTS: usize = 400;

const SCRIPT: &str = concat!(
    include_str!("../assets/card.js"),
    include_str!("../assets/senders.js"),
    include_str!("../assets/overview.js")
);

/// Collects senders in bounded memory, and makes their page.
#[derive(Default)]
pub struct Overview {
    senders: Vec<Sender>,
    /// Each verdict's flows and bytes, of all senders.
    totals: BTreeMap<String, [u64; 2]>,
    /// Senders since the last [`Self::prune`].
    added: usize,
    remarks: Vec<String>,
}

impl Overview {
    /// Whether no sender has been added.
    pub fn is_empty(&self) -> bool {
        self.senders.is_empty()
    }

    /// Adds a line to the top of the page, on a setting that a reader must know of.
    pub fn remark(&mut self, line: impl Into<String>) {
        self.remarks.push(line.into());
    }

    /// Adds a sender. The page does not depend on the order.
    pub fn add(&mut self, sender: Sender) {
        let [flows, bytes] = self.totals.entry(sender.verdict.clone()).or_default();
        (*flows, *bytes) = (*flows + 1, bytes.saturating_add(sender.bytes));
        self.senders.push(sender);
        self.added += 1;
        if self.added >= MAX_PLOTS {
            self.prune();
        }
    }

    fn prune(&mut self) {
        self.senders
            .sort_by(|a, b| (b.bytes, &a.row).cmp(&(a.bytes, &b.row)));
        self.senders.truncate(MAX_ROWS);
        self.senders
            .iter_mut()
            .skip(MAX_PLOTS)
            .for_each(|sender| sender.plot = None);
        self.added = 0;
    }

    /// The page. `subject` names the captures, `notes` say what was left out before the senders
    /// came here, and `warnings` what could not be read.
    pub fn page(mut self, subject: &str, notes: &str, warnings: &[String]) -> String {
        self.prune();
        let (mut phrases, mut rows, mut size) = (Phrases::default(), Vec::new(), 0);
        for sender in &self.senders {
            let mut row = serde_json::from_str(&sender.row).expect("a row is JSON");
            if size > PLAIN_ROW_BYTES {
                phrases.shorten(&mut row);
            }
            let row = row.to_string();
            size += row.len() + 1;
            if size + phrases.bytes > MAX_ROW_BYTES {
                break;
            }
            rows.push(row);
        }
        self.senders.truncate(rows.len());
        let rows = data(r#"id="rows""#, &format!("[{}]", rows.join(",")))
            + &data(r#"id="phrases""#, &json!(phrases.into_list()).to_string());
        let (plots, plotted) = self.plots(MAX_BYTES.saturating_sub(rows.len()));

        let (all, listed) = (
            self.totals.values().map(|total| total[0]).sum::<u64>(),
            self.senders.len(),
        );
        let mut notes = notes.to_owned();
        if (listed as u64) < all {
            notes += &format!(
                " The {listed} largest of {all} senders are listed, and the shares count all."
            );
        }
        if plotted < listed {
            notes += &format!(" To keep the page under 8 MB, the {plotted} largest have plots.");
        }
        let body = if all == 0 {
            card(
                "Senders",
                "<p>No sender carried enough data to show.</p>",
                &notes,
            )
        } else {
            let about = json!({
                "fields": sender::fields(),
                "colours": self.colours(),
                "totals": self.totals,
                "plotted": plotted,
                "named": self.senders.iter().any(|sender| sender.is_named),
            });
            format!(
                include_str!("../assets/overview.html"),
                notes = text(&notes),
                about = data(r#"id="about""#, &about.to_string()),
                rows = rows,
                plots = plots,
            )
        };
        let remark = |line: &String| format!(r#"<p class="remark">{}</p>"#, text(line));
        let remarks: String = self.remarks.iter().map(remark).collect();
        page(
            "Congestion control",
            subject,
            &(remarks + &problems(warnings) + &body),
            SCRIPT,
        )
    }

    /// The charts that fit in `room`, and how many senders were reached.
    fn plots(&self, room: usize) -> (String, usize) {
        let wanted = self.senders.len().min(MAX_PLOTS);
        let mut html = String::new();
        for (rank, sender) in self.senders[..wanted].iter().enumerate() {
            let Some(plot) = &sender.plot else { continue };
            let points = (room - html.len()) / (wanted - rank) / POINT_BYTES;
            let chart = plot.json(&sender.verdict, points.clamp(MIN_POINTS, plot::MAX_POINTS));
            let element = data(&format!(r#"id="plot-{rank}""#), &chart);
            if html.len() + element.len() > room {
                return (html, rank);
            }
            html += &element;
        }
        (html, wanted)
    }

    /// Every algorithm's colour. The filter also takes these names for algorithms, not for text.
    fn colours(&self) -> BTreeMap<&str, String> {
        let known = ALGORITHMS.iter().map(|&(name, _)| name);
        let names = known.chain(self.totals.keys().map(String::as_str));
        names
            .map(|name| (name, colour::of(name).to_string()))
            .collect()
    }
}
