//! Looks at the sources' connections a few times a second, and judges them.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use whichcca_capture::Nanos;

use super::feed::{Counts, Feed, Message, NamedConnection, Snapshot};
use super::roster::{ConnectionKey, Roster};
use super::source::Source;
use super::update::Update;
use crate::Classifier;
use crate::rows::{
    Analysis, Anonymizer, Filter, Lookups, RowCollector, SenderRow, Senders, ServerNames, Totals,
};

/// The least time between two polls.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// After judging, the thread rests this many times as long as the judging took, so that many flows
/// slow the verdicts and not the capture.
const REST_FACTOR: u32 = 2;
/// Finished connections that may wait to be judged. Beyond this a source waits, and the kernel
/// counts what it has to drop.
const BACKLOG: usize = 1024;
/// Connections that are judged at once.
const GROUP: usize = 128;
/// How long a source that may be stuck in a read gets to deliver its last packets.
const GRACE: Duration = Duration::from_secs(1);

/// What one [`Watch::poll`] found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct News {
    /// The senders to report.
    pub updates: Vec<Update>,
    /// Lines for the operator, such as that a link is down.
    pub notices: Vec<String>,
}

/// How a watch ended.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Ending {
    /// What was read and passed over.
    pub totals: Totals,
    /// What each source delivered.
    pub counts: Vec<Counts>,
    /// Why the first source to fail did so. That ended the others.
    pub error: Option<io::Error>,
}

struct Watched {
    /// What rows call the source.
    name: Arc<str>,
    feed: Feed,
    may_block: bool,
    has_ended: bool,
}

/// Judges the bulk senders of one or more sources.
pub struct Watch {
    sources: Vec<Watched>,
    messages: Receiver<(usize, Message)>,
    senders: Senders,
    filter: Filter,
    lookups: Lookups,
    anonymizer: Option<Anonymizer>,
    roster: Roster,
    rest: Duration,
    stopped: Option<Instant>,
    ending: Ending,
}

impl Watch {
    /// Starts to capture. Each source has its own tracker, so a flow that two see has two rows.
    /// Each tracker keeps within `max_memory`, if that is given.
    pub fn start(
        sources: Vec<Source>,
        classifier: Classifier,
        filter: Filter,
        lookups: Lookups,
        anonymizer: Option<Anonymizer>,
        max_memory: Option<usize>,
    ) -> io::Result<Self> {
        let senders = Senders {
            classifier,
            all: false,
        };
        let mut settings = senders.settings();
        settings.max_bytes = max_memory.unwrap_or(settings.max_bytes);
        let (outbox, messages) = mpsc::sync_channel(BACKLOG);
        let mut watched = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            let (filter, outbox) = (filter.clone(), outbox.clone());
            watched.push(Watched {
                feed: Feed::start(index, source.run, settings, filter, &lookups, outbox)?,
                name: match &anonymizer {
                    Some(anonymizer) => anonymizer.name(&source.name).into(),
                    None => source.name.into(),
                },
                may_block: source.may_block,
                has_ended: false,
            });
        }
        Ok(Self {
            sources: watched,
            messages,
            senders,
            filter,
            lookups,
            anonymizer,
            roster: Roster::default(),
            rest: POLL_INTERVAL,
            stopped: None,
            ending: Ending::default(),
        })
    }

    /// Asks the sources to end. [`Self::poll`] still gives their last packets' news.
    pub fn stop(&mut self) {
        self.stopped.get_or_insert_with(Instant::now);
        self.sources.iter().for_each(|source| source.feed.stop());
    }

    /// Whether no more packets will come.
    pub fn is_over(&self) -> bool {
        let is_late = self.stopped.is_some_and(|it| it.elapsed() >= GRACE);
        self.sources
            .iter()
            .all(|it| it.has_ended || it.may_block && is_late)
    }

    /// Waits a quarter of a second, or longer under load, and then looks at every connection.
    pub fn poll(&mut self) -> News {
        let mut news = self.receive_for(self.rest);
        let busy = Instant::now();
        for index in 0..self.sources.len() {
            let Snapshot { expired, active } = self.sources[index].feed.snapshot();
            news.updates
                .extend(self.report(index, expired, Roster::close));
            news.updates
                .extend(self.report(index, active, Roster::revise));
        }
        self.rest = (busy.elapsed() * REST_FACTOR).max(POLL_INTERVAL);
        news
    }

    /// The open senders, the largest first.
    pub fn open(&self) -> Vec<&SenderRow> {
        self.roster.open()
    }

    /// The last senders to finish, the latest first.
    pub fn recent(&self) -> impl Iterator<Item = &SenderRow> {
        self.roster.recent()
    }

    /// What rows call each source, and what it has delivered.
    pub fn counts(&self) -> impl Iterator<Item = (&str, Counts)> {
        self.sources.iter().map(|it| (&*it.name, it.feed.counts()))
    }

    /// Stops the sources, and gives `publish` the final rows of every connection that is left.
    pub fn finish(mut self, mut publish: impl FnMut(Vec<Update>)) -> Ending {
        self.stop();
        while !self.is_over() {
            publish(self.receive_for(GRACE / 10).updates);
        }
        for index in 0..self.sources.len() {
            let mut tracked = Vec::new();
            let evictions = self.sources[index].feed.finish(&mut |it| tracked.push(it));
            self.ending.totals += &Totals {
                evictions,
                names: self.sources[index].feed.name_counts(),
                ..Totals::default()
            };
            self.ending.counts.push(self.sources[index].feed.counts());
            publish(self.report(index, tracked, Roster::close));
        }
        std::mem::take(&mut self.ending)
    }

    /// Takes the sources' messages for this long, or until all have ended.
    fn receive_for(&mut self, duration: Duration) -> News {
        let (until, mut news) = (Instant::now() + duration, News::default());
        while let Some(left) = until.checked_duration_since(Instant::now())
            && !self.sources.iter().all(|it| it.has_ended)
            && let Ok((index, message)) = self.messages.recv_timeout(left)
        {
            match message {
                Message::Finished(connection) => {
                    news.updates
                        .extend(self.report(index, vec![*connection], Roster::close))
                }
                Message::Notice(line) => news.notices.push(line),
                Message::Ended(result) => {
                    self.sources[index].has_ended = true;
                    match *result {
                        Ok(summary) => self.ending.totals.summary += &summary,
                        Err(error) => {
                            self.ending.error.get_or_insert(error);
                            self.stop();
                        }
                    }
                }
            }
        }
        news
    }

    /// Judges `connections`, and gives what `enter` makes of each one's rows. Connections between
    /// the same hosts are judged together, as parallel streams share their cause.
    fn report(
        &mut self,
        index: usize,
        mut connections: Vec<NamedConnection>,
        enter: fn(&mut Roster, ConnectionKey, Vec<SenderRow>, Nanos) -> Vec<Update>,
    ) -> Vec<Update> {
        connections.sort_by_key(|(it, _)| (it.client.address, it.server.address));
        let (mut connections, mut updates) = (connections.into_iter(), Vec::new());
        let Watched { name, feed, .. } = &self.sources[index];
        let now = feed.now();
        while connections.len() > 0 {
            let (mut all, mut group, mut names) = (Vec::new(), Vec::new(), ServerNames::new());
            for (connection, name) in connections.by_ref().take(GROUP) {
                all.push((connection.id, connection.end));
                if self.filter.admits(&connection, name.as_ref()) {
                    names.extend(name.map(|name| (connection.id, name)));
                    group.push(connection);
                }
            }
            let mut collector = RowCollector::new(name.clone(), &self.filter);
            let anonymizer = self.anonymizer.as_ref();
            collector.add(&self.senders, group, &names, &self.lookups, anonymizer);
            for (id, end) in all {
                let rows = collector
                    .rows
                    .extract_if(.., |row| row.connection == Some(id));
                updates.extend(enter(
                    &mut self.roster,
                    (index, id),
                    rows.collect(),
                    now.max(end),
                ));
            }
        }
        updates
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.stop();
    }
}
