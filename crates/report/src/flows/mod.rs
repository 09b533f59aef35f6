//! The page of a capture's senders.

mod plot;
mod sender;

use std::collections::BTreeMap;

pub use sender::{Plotted, Sender};

use crate::ink;
use crate::listing::percent;
use crate::page::{card, page, problems, text};

/// Rows and plots together stay under this, which leaves the rest of 8 MB for all else.
const MAX_BYTES: usize = 7_500_000;
/// The rows' part of it.
const MAX_ROW_BYTES: usize = 4_500_000;
/// The most senders that are listed, and that have plots: the largest.
const MAX_ROWS: usize = 20_000;
const MAX_PLOTS: usize = 200;
/// What one point of each line costs, with its share of the marks; and the fewest points in a line.
const POINT_BYTES: usize = 60;
const MIN_POINTS: usize = 400;

/// Collects senders in bounded memory, and makes their page.
#[derive(Default)]
pub struct Overview {
    senders: Vec<Sender>,
    /// Each verdict's flows and bytes, of all senders.
    totals: BTreeMap<String, [u64; 2]>,
    /// Senders since the last [`Self::prune`].
    added: usize,
}

impl Overview {
    /// Whether no sender has been added.
    pub fn is_empty(&self) -> bool {
        self.senders.is_empty()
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
        let mut size = 0;
        self.senders.retain(|sender| {
            size += sender.row.len() + 1;
            size <= MAX_ROW_BYTES
        });
        let rows: Vec<_> = self
            .senders
            .iter()
            .map(|sender| sender.row.as_str())
            .collect();
        let rows = rows.join(",");
        let (plots, plotted) = self.plots(MAX_BYTES - rows.len());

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
            let inks: BTreeMap<_, _> = self
                .totals
                .keys()
                .map(|verdict| (verdict, ink::css(ink::of(verdict))))
                .collect();
            format!(
                include_str!("../assets/overview.html"),
                shares = self.shares(),
                notes = text(&notes),
                inks = text(&serde_json::json!(inks).to_string()),
                plotted = plotted,
                rows = rows,
                plots = plots,
            )
        };
        page(
            "Congestion control",
            subject,
            &(problems(warnings) + &body),
            include_str!("../assets/overview.js"),
        )
    }

    /// The charts that fit in `room`, and how many senders were reached.
    fn plots(&self, room: usize) -> (String, usize) {
        let wanted = self.senders.len().min(MAX_PLOTS);
        let mut html = String::new();
        for (rank, sender) in self.senders[..wanted].iter().enumerate() {
            let Some(plot) = &sender.plot else { continue };
            let points = (room - html.len()) / (wanted - rank) / POINT_BYTES;
            let chart = plot.html(&sender.verdict, points.clamp(MIN_POINTS, plot::MAX_POINTS));
            let template = format!(r#"<template id="plot-{rank}">{chart}</template>"#);
            if html.len() + template.len() > room {
                return (html, rank);
            }
            html += &template;
        }
        (html, wanted)
    }

    fn shares(&self) -> String {
        let mut totals: Vec<_> = self.totals.iter().collect();
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(total[1]));
        let share = |total: &[u64; 2], by: usize| {
            let sum: f64 = totals.iter().map(|(_, total)| total[by] as f64).sum();
            total[by] as f64 / sum.max(1.0)
        };
        let stack = |by: usize| -> String {
            let part = |&(verdict, total): &(&String, &[u64; 2])| {
                let (colour, share) = (ink::css(ink::of(verdict)), share(total, by));
                format!(
                    r#"<i title="{}: {}" style="background:{colour};width:{:.2}%"></i>"#,
                    text(verdict),
                    percent(share),
                    share * 100.0
                )
            };
            totals.iter().map(part).collect()
        };
        let key = |&(verdict, total): &(&String, &[u64; 2])| {
            let name = format!(
                "{verdict}: {} of flows, {} of bytes",
                percent(share(total, 0)),
                percent(share(total, 1))
            );
            ink::key(ink::of(verdict), "dot", &name)
        };
        format!(
            r#"<div class="shares">flows<div class="stack">{}</div>bytes<div class="stack">{}</div></div><div class="legend">{}</div>"#,
            stack(0),
            stack(1),
            totals.iter().map(key).collect::<String>(),
        )
    }
}
