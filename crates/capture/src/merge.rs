//! Reads several files as one capture, in time order.
//!
//! The file with the earliest packets passes them straight on, so rotated files are read as fast
//! as one. Only what a file holds beyond another's next packet is queued.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::input::paths::start_time;
use crate::order::{Decoded, MAX_DISORDER, MAX_HELD_SEGMENTS, OwnedPacket, causal_order};
use crate::stream::Stream;
use crate::{Datagram, Decoder, Error, ErrorKind, Nanos, Payload, Segment, Sink};

/// The most files that are interleaved at once. The others wait until an open one has ended.
pub const MAX_OPEN_FILES: usize = 64;

struct OpenFile<'p> {
    path: &'p Path,
    /// `None` once it has been read to its end.
    stream: Option<Stream<'static>>,
    queue: VecDeque<OwnedPacket>,
}

impl OpenFile<'_> {
    /// When its next segment was captured. While that is not known, it may be the earliest of all.
    fn next_time(&self) -> Nanos {
        self.queue.front().map_or(Nanos::MIN, OwnedPacket::time)
    }

    fn cmp_next(&self, other: &Self) -> Ordering {
        let by_cause = || match (self.queue.front(), other.queue.front()) {
            (Some(a), Some(b)) => causal_order(&a.segment(), &b.segment()),
            _ => Ordering::Equal,
        };
        self.next_time().cmp(&other.next_time()).then_with(by_cause)
    }
}

/// Returns each file's error, if it has one. `open` is told whether no other file overlaps its file.
pub(crate) fn read<'p>(
    paths: &'p [PathBuf],
    open: impl Fn(&Path, bool) -> Result<Stream<'static>, ErrorKind>,
    decoder: &mut Decoder,
    sink: &mut impl Sink,
) -> Vec<(&'p Path, Error)> {
    // A file may hold packets that are earlier than its first.
    let due = |path: &'p PathBuf| (start_time(path) - MAX_DISORDER, path.as_path());
    let mut waiting: Vec<_> = paths.iter().map(due).collect();
    waiting.sort_by_key(|&(due, _)| due);
    let mut waiting = VecDeque::from(waiting);
    let (mut files, mut errors) = (Vec::<OpenFile>::new(), Vec::new());
    let was_stopped = std::mem::take(&mut decoder.summary.stopped);

    while !decoder.summary.stopped {
        files.retain(|file| file.stream.is_some() || !file.queue.is_empty());
        let next_due = match waiting.front() {
            Some(&(due, _)) if files.len() < MAX_OPEN_FILES => due,
            _ => Nanos::MAX,
        };
        let earliest = (0..files.len()).min_by(|&a, &b| files[a].cmp_next(&files[b]));
        let Some(index) = earliest.filter(|&index| files[index].next_time() <= next_due) else {
            let Some((_, path)) = waiting.pop_front() else {
                break;
            };
            // The file before a rotated one is still open for its last packets.
            match open(path, files.len() <= 1) {
                Ok(stream) => files.push(OpenFile {
                    path,
                    stream: Some(stream),
                    queue: VecDeque::new(),
                }),
                Err(kind) => errors.push((path, kind.into())),
            }
            continue;
        };

        let others = files
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != index);
        let until = others
            .map(|(_, file)| file.next_time())
            .fold(next_due, Nanos::min);
        let max_held = MAX_HELD_SEGMENTS / files.len();
        let file = &mut files[index];
        if let Some(packet) = file.queue.pop_front() {
            decoder.summary.stopped = packet.decoded().pass_to(sink).is_break();
        } else if let Some(stream) = &mut file.stream {
            stream.order.set_max_held(max_held);
            let queue = &mut file.queue;
            let result = stream.advance(decoder, &mut Gate { until, sink, queue });
            if !matches!(result, Ok(true)) {
                file.stream = None;
                errors.extend(result.err().map(|error| (file.path, error)));
            }
        }
    }
    decoder.summary.stopped |= was_stopped;
    errors
}

/// Passes a file's segments on until a time, and queues the rest.
struct Gate<'a, S> {
    until: Nanos,
    sink: &'a mut S,
    queue: &'a mut VecDeque<OwnedPacket>,
}

impl<S> Gate<'_, S> {
    /// Queues `packet`, and so every later one, which keeps the order of the file.
    fn enqueue(&mut self, packet: &Decoded<'_>) -> ControlFlow<()> {
        self.until = Nanos::MIN;
        self.queue.push_back(OwnedPacket::new(packet));
        ControlFlow::Continue(())
    }
}

impl<S: Sink> Sink for Gate<'_, S> {
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        if segment.time < self.until {
            return self.sink.take(segment);
        }
        self.enqueue(&segment.into())
    }

    #[inline(always)]
    fn try_take(&mut self, segment: &Segment<'_>) -> bool {
        segment.time < self.until && self.sink.try_take(segment)
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        if datagram.time < self.until {
            return self.sink.take_datagram(datagram);
        }
        self.enqueue(&datagram.into())
    }

    #[inline(always)]
    fn try_take_datagram(&mut self, datagram: &Datagram<'_>) -> bool {
        datagram.time < self.until && self.sink.try_take_datagram(datagram)
    }

    fn take_secrets(&mut self, keylog: &[u8]) {
        self.sink.take_secrets(keylog);
    }

    #[inline(always)]
    fn observes(&self) -> bool {
        self.sink.observes()
    }

    fn observe(&mut self, payload: Payload<'_>) {
        self.sink.observe(payload);
    }

    fn caught_up(&mut self) -> ControlFlow<()> {
        self.sink.caught_up()
    }
}
