//! Many sites at once: their list, and the rows that an earlier run left.

mod list;
mod resume;

use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
pub use list::{Entry, read_list};
pub use resume::Resumed;
use tokio::task::JoinSet;

use crate::background::Background;
use crate::client::Control;
use crate::site::wait_until_set;
use crate::{FailureKind, Prober, SiteRow};

/// This many sites are started for each that may be connected. They wait for their turn, so that
/// sites which share an address do not hold up the rest.
const STARTED_PER_CONNECTED: usize = 8;

impl Prober {
    /// Gives `done` one row for each entry, as it finishes. At `stop`, or if this host fails, the
    /// sites under way get none.
    pub fn census(
        &self,
        entries: impl IntoIterator<Item = Entry>,
        stop: &AtomicBool,
        mut done: impl FnMut(SiteRow) -> Result<()>,
    ) -> Result<()> {
        let (mut waiting, mut under_way) = (entries.into_iter(), JoinSet::new());
        Background::start(None)?.runtime().block_on(async {
            loop {
                let room = STARTED_PER_CONNECTED * self.at_once - under_way.len();
                for entry in waiting.by_ref().take(room) {
                    under_way.spawn(self.clone().row_of(entry));
                }
                let row = tokio::select! {
                    biased;
                    () = wait_until_set(stop) => None,
                    row = under_way.join_next() => row.transpose()?,
                };
                match row {
                    None => return Ok(()),
                    Some(SiteRow {
                        failure: Some(failure),
                        ..
                    }) if failure.kind == FailureKind::Local => bail!(failure),
                    Some(row) => done(row)?,
                }
            }
        })
    }

    async fn row_of(self, entry: Entry) -> SiteRow {
        let parse = |site: String| site.parse().map_err(|cause| format!("{cause}"));
        match entry.site.and_then(parse) {
            Ok(url) => self.visit(url, Control::default(), None).await.row,
            Err(problem) => {
                let mut row = SiteRow::new(entry.text.clone(), entry.text.into());
                row.fail(FailureKind::Invalid.because(problem));
                row
            }
        }
    }
}
