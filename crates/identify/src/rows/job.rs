//! The work on one capture: tracking its connections in chunks, and making rows of a chunk.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use whichcca_capture::{Address, Endpoint, Payload};
use whichcca_flow::{Connection, Direction};
use whichcca_names::Directory;
use whichcca_scan::Selection;

use super::batch::{Content, Input};
use super::{Account, Analysis, Batch, Filter, RowCollector, ServerNames};
use crate::features::paper;
use crate::{Error, Result, Scan, Scanner, Source, is_bulk};

/// A chunk is handed on when it has this many connections.
const CHUNK_CONNECTIONS: usize = 512;
/// A chunk is also handed on when it has this many steps and intervals.
const CHUNK_STEPS: usize = 16_384;
/// Parallel streams are examined together, so a chunk may grow this many times to hold them all.
const PARALLEL_CHUNKS: usize = 8;

/// Senders that are ready to become rows.
pub(super) enum Chunk {
    Connections(Finished),
    Tables(Vec<paper::Table>),
}

/// Connections that the tracker has finished with.
#[derive(Default)]
pub(super) struct Finished {
    pub connections: Vec<Connection>,
    pub names: ServerNames,
    /// The sum of [`steps_of`] over the connections.
    pub steps: usize,
}

impl Finished {
    /// Whether to hand this chunk on before `next` is added.
    fn is_full_before(&self, next: &Connection) -> bool {
        let fills = |chunks| {
            self.connections.len() >= chunks * CHUNK_CONNECTIONS
                || self.steps >= chunks * CHUNK_STEPS
        };
        let is_parallel = |last| are_parallel(last, next);
        fills(1) && (fills(PARALLEL_CHUNKS) || !self.connections.last().is_some_and(is_parallel))
    }
}

type Take<'t> = dyn FnMut(Chunk) -> ControlFlow<()> + 't;

pub(super) struct CaptureJob<'a, A> {
    batch: &'a Batch<'a>,
    input: &'a Input<'a>,
    pub analysis: &'a A,
    stop: &'a AtomicBool,
    file: Arc<str>,
}

impl<'a, A: Analysis> CaptureJob<'a, A> {
    pub fn new(
        batch: &'a Batch<'a>,
        input: &'a Input<'a>,
        analysis: &'a A,
        stop: &'a AtomicBool,
    ) -> Self {
        let file = match &batch.anonymizer {
            Some(anonymizer) => anonymizer.name(&input.name).into(),
            None => input.name.as_str().into(),
        };
        Self {
            batch,
            input,
            analysis,
            stop,
            file,
        }
    }

    pub fn read(&self, read_ahead: bool, take: &mut Take<'_>) -> ControlFlow<(), Account> {
        let name = &self.input.name;
        let mut settings = self.analysis.settings();
        settings.max_bytes = self.batch.max_memory.unwrap_or(settings.max_bytes);
        let directory = self.batch.lookups.directory(&self.batch.filter);
        let scanner = Scanner {
            settings,
            read_ahead,
            progress: self.batch.progress.clone(),
            secrets: self.batch.lookups.secrets(),
        };
        let (filter, names) = (&self.batch.filter, directory.as_ref());
        let mut scan = |source| track(&scanner, source, filter, names, self.stop, take);
        let failed = |error| Scan {
            errors: vec![error],
            ..Scan::default()
        };
        let scan = match &self.input.content {
            Content::Files(paths) => scan(Source::Rotated(paths))?,
            Content::Bytes(bytes) => scan(Source::Bytes { name, bytes })?,
            Content::Missing(problem) => failed(Error::dataset(name.as_ref(), problem)),
            Content::Table(path) => match paper::read(path) {
                Ok(tables) => take(Chunk::Tables(tables)).map_continue(|()| Scan::default())?,
                Err(error) => failed(error),
            },
        };
        let mut account = Account {
            name: name.clone(),
            errors: scan.errors,
            ..Account::default()
        };
        account.totals.summary = scan.summary;
        account.totals.evictions = scan.evictions;
        account.totals.names = directory.map(|it| it.counts()).unwrap_or_default();
        Continue(account)
    }

    pub fn collect(&self, chunk: Chunk) -> Result<RowCollector<'a, A::Row>> {
        match chunk {
            Chunk::Connections(chunk) => {
                Ok(self.collect_connections(chunk.connections, &chunk.names, false))
            }
            Chunk::Tables(tables) => self
                .collect_tables(&tables)
                .map_err(|cause| Error::dataset(self.input.name.as_ref(), cause)),
        }
    }

    pub fn collect_connections(
        &self,
        connections: Vec<Connection>,
        names: &ServerNames,
        has_idle_threads: bool,
    ) -> RowCollector<'a, A::Row> {
        let mut collector = RowCollector::new(self.file.clone(), &self.batch.filter);
        collector.has_idle_threads = has_idle_threads;
        let (lookups, anonymizer) = (&self.batch.lookups, self.batch.anonymizer.as_ref());
        collector.add(self.analysis, connections, names, lookups, anonymizer);
        collector
    }

    fn collect_tables(&self, tables: &[paper::Table]) -> Result<RowCollector<'a, A::Row>> {
        let end = |address: &str, port: &str| {
            Some(Endpoint {
                address: address.parse::<IpAddr>().ok()?.into(),
                port: parse_port(port)?,
            })
        };
        let filter = &self.batch.filter;
        let mut collector = RowCollector::new(self.file.clone(), filter);
        collector.totals.connections = tables.len() as u64;
        for paper::Table { flow, rows } in tables {
            let ends = end(&flow[1], &flow[2]).zip(end(&flow[3], &flow[4]));
            let (src, dst) = ends.unwrap_or_default();
            let bytes: f64 = rows.iter().map(|row| row.size).sum();
            if filter.admits_ends(&src, &dst)
                && filter.admits_host(&src, &dst, None)
                && filter.admits_size(bytes as u64)
            {
                let anonymizer = self.batch.anonymizer.as_ref();
                let ends =
                    ends.map(|ends| anonymizer.map_or(ends.into(), |it| it.ends(ends.into())));
                self.analysis.table(ends, rows, &mut collector)?;
            }
        }
        Ok(collector)
    }
}

/// A connection's steps and intervals, as a measure of the work of judging it.
pub(super) fn steps_of(connection: &Connection) -> usize {
    let steps = |sender: &Direction| sender.steps.len() + sender.intervals.len();
    steps(&connection.c2s) + steps(&connection.s2c)
}

/// Whether both are long transfers between the same hosts at the same time.
fn are_parallel(a: &Connection, b: &Connection) -> bool {
    bulk_hosts(a).is_some() && bulk_hosts(a) == bulk_hosts(b) && a.start < b.end && b.start < a.end
}

/// The two hosts of a connection that has a bulk sender.
fn bulk_hosts(connection: &Connection) -> Option<[Address; 2]> {
    let (a, b) = (connection.client.address, connection.server.address);
    (is_bulk(&connection.c2s) || is_bulk(&connection.s2c)).then(|| [a.min(b), a.max(b)])
}

/// For each connection, whether it must stay with the one before, so that parallel streams are
/// examined together however many cores share the work.
pub(super) fn inseparable(connections: &[Connection]) -> Vec<bool> {
    let mut joins = vec![false; connections.len()];
    let mut latest = HashMap::new();
    for (at, connection) in connections.iter().enumerate() {
        let earlier = bulk_hosts(connection).and_then(|hosts| latest.insert(hosts, at));
        if let Some(earlier) =
            earlier.filter(|&earlier| are_parallel(&connections[earlier], connection))
        {
            joins[earlier + 1..=at].fill(true);
        }
    }
    joins
}

/// A port as a spreadsheet may have saved it: `5000`, `5000.0` or `5,000`.
fn parse_port(cell: &str) -> Option<u16> {
    let whole = match cell.rsplit_once(['.', ',']) {
        Some((whole, "0" | "00")) => whole,
        _ => cell,
    };
    let digits = whole.replace(|c: char| matches!(c, '.' | ',') || c.is_whitespace(), "");
    digits.parse().ok()
}

/// Reads `source` and gives `take` its connections in chunks. Unwanted hosts and ports never reach
/// the tracker, and `stop` is checked after each read.
fn track(
    scanner: &Scanner,
    source: Source<'_>,
    filter: &Filter,
    directory: Option<&Directory>,
    stop: &AtomicBool,
    take: &mut Take<'_>,
) -> ControlFlow<(), Scan> {
    let go_on = || match stop.load(Ordering::Relaxed) {
        true => Break(()),
        false => Continue(()),
    };
    let mut hand_on = |chunk| {
        if go_on().is_break() || take(Chunk::Connections(chunk)).is_break() {
            stop.store(true, Ordering::Relaxed);
        }
    };
    let mut chunk = Finished::default();
    let mut gather = |connection: Connection| {
        let name = directory.and_then(|it| it.finish(&connection));
        if !filter.admits(&connection, name.as_ref()) {
            return;
        }
        if chunk.is_full_before(&connection) {
            hand_on(std::mem::take(&mut chunk));
        }
        chunk.names.extend(name.map(|name| (connection.id, name)));
        chunk.steps += steps_of(&connection);
        chunk.connections.push(connection);
    };
    let admits = |src, dst| filter.admits_ends(&src, &dst);
    let admits = filter.selects_ends().then_some(&admits as _);
    let observe = directory.map(|it| |payload: Payload<'_>| it.observe(payload));
    let scan = scanner.scan_selected(
        source,
        Selection {
            admits,
            stop: Some(stop),
            observe: observe.as_ref().map(|it| it as _),
        },
        &mut gather,
    );
    hand_on(chunk);
    go_on().map_continue(|()| scan)
}
