//! One direction's streams: which data is new, and how much flow control allows.

use foldhash::HashMap;
use whichcca_quic::TransportParameters;

/// Past this many streams, the older half is forgotten.
const MAX_STREAMS: usize = 4_096;
/// A stream's own limit holds the sender once this many frames in a row were that stream's.
const SOLE_STREAM_FRAMES: u32 = 8;
/// No capture lacks more of a stream at once, so a longer leap is not counted as data.
const MAX_SKIPPED: u64 = 1 << 32;
/// The largest integer of QUIC, which leaves room to add a position to it.
const MAX_CREDIT: u64 = (1 << 62) - 1;

/// What a STREAM frame's data is to its sender. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StreamData {
    /// The part that was sent before.
    pub resent: u64,
    /// The data before it that the capture has not seen.
    pub skipped: u64,
    /// Whether it is the first retransmission of data sent since the last loss event began, for
    /// which a sender reduces its window again (RFC 9002, section 7.3.2).
    pub begins_loss: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Stream {
    /// The end of its highest data; `None` until that is known.
    highest: Option<u64>,
    /// What `highest` may reach; 0 until that is known.
    limit: u64,
    is_finished: bool,
    /// How far it had been sent when loss event number `event` began.
    recover: u64,
    event: u64,
}

#[derive(Clone)]
pub(super) struct Streams {
    sender: usize,
    receiver: Option<TransportParameters>,
    from_start: bool,
    /// The stream of the last frame is kept out of `others`, as the next frame nearly always continues it.
    current: (u64, Stream),
    frames_in_a_row: u32,
    others: HashMap<u64, Stream>,
    /// The highest id that was forgotten.
    forgotten: Option<u64>,
    max_data: u64,
    /// The sum of the streams' highest offsets, which `max_data` limits.
    offsets: u64,
    /// How many loss events have begun.
    events: u64,
    /// Application data, without retransmissions.
    pub bytes: u64,
    pub resent_bytes: u64,
}

impl Streams {
    /// For what `sender` sends to an end that declared the parameters `receiver`.
    pub fn new(sender: usize, receiver: Option<TransportParameters>, from_start: bool) -> Self {
        let mut streams = Self {
            sender,
            receiver,
            from_start,
            current: Default::default(),
            frames_in_a_row: 0,
            others: HashMap::default(),
            forgotten: None,
            max_data: receiver.map_or(0, |receiver| receiver.max_data),
            offsets: 0,
            events: 0,
            bytes: 0,
            resent_bytes: 0,
        };
        streams.current.1 = streams.unseen(0);
        streams
    }

    /// A stream of which there is no record. Its id's low bits give its initiator and its kind.
    fn unseen(&self, id: u64) -> Stream {
        let is_new = self.from_start && self.forgotten.is_none_or(|forgotten| id > forgotten);
        let limit = self
            .receiver
            .filter(|_| is_new)
            .map(|receiver| match id & 3 {
                2 | 3 => receiver.max_stream_data_uni,
                initiator if initiator as usize == self.sender => receiver.max_stream_data_remote,
                _ => receiver.max_stream_data_local,
            });
        Stream {
            highest: is_new.then_some(0),
            limit: limit.unwrap_or(0),
            ..Stream::default()
        }
    }

    /// Stores a stream other than the current one.
    fn keep(&mut self, id: u64, stream: Stream) {
        self.others.insert(id, stream);
        if self.others.len() > MAX_STREAMS {
            let mut ids: Vec<_> = self.others.keys().copied().collect();
            let (_, &mut middle, _) = ids.select_nth_unstable(MAX_STREAMS / 2);
            self.others.retain(|&id, _| id > middle);
            self.forgotten = self.forgotten.max(Some(middle));
        }
    }

    /// Takes a STREAM frame, of a packet that `is_late` if one with a higher number overtook it.
    #[inline]
    pub fn on_data(
        &mut self,
        id: u64,
        offset: u64,
        len: u64,
        fin: bool,
        is_late: bool,
    ) -> StreamData {
        if id != self.current.0 {
            let stream = self.others.remove(&id).unwrap_or_else(|| self.unseen(id));
            let (id, stream) = std::mem::replace(&mut self.current, (id, stream));
            self.keep(id, stream);
            self.frames_in_a_row = 0;
        }
        self.frames_in_a_row = self.frames_in_a_row.saturating_add(1);
        let (stream, end) = (&mut self.current.1, offset + len);
        let counted = stream.highest.unwrap_or(0);
        let highest = stream
            .highest
            .filter(|&it| offset <= it + MAX_SKIPPED)
            .unwrap_or(offset);
        // The first new data after a retransmission shows all that was sent before it, lost or not.
        if stream.event != self.events && end > highest {
            (stream.event, stream.recover) = (self.events, highest.max(offset));
        }
        let resent = if is_late {
            0
        } else {
            highest.min(end).saturating_sub(offset)
        };
        let begins_loss = resent > 0 && offset >= stream.recover && stream.event == self.events;
        stream.highest = Some(highest.max(end));
        stream.is_finished |= fin;
        self.events += u64::from(begins_loss);
        self.bytes = self.bytes.saturating_add(end.saturating_sub(highest));
        self.resent_bytes += resent;
        if self.forgotten.is_none_or(|forgotten| id > forgotten) || counted > 0 {
            self.offsets = self.offsets.saturating_add(end.saturating_sub(counted));
        }
        StreamData {
            resent,
            skipped: offset.saturating_sub(highest),
            begins_loss,
        }
    }

    /// Takes a DATAGRAM frame, which is never sent again and needs no credit.
    pub fn on_datagram(&mut self, len: u64) {
        self.bytes = self.bytes.saturating_add(len);
    }

    pub fn on_max_data(&mut self, limit: u64) {
        self.max_data = self.max_data.max(limit);
    }

    pub fn on_max_stream_data(&mut self, id: u64, limit: u64) {
        if id == self.current.0 {
            self.current.1.limit = self.current.1.limit.max(limit);
        } else {
            let mut stream = self
                .others
                .get(&id)
                .copied()
                .unwrap_or_else(|| self.unseen(id));
            stream.limit = stream.limit.max(limit);
            self.keep(id, stream);
        }
    }

    /// The stream of the last frame, and the offset at which its new data would go on.
    #[inline]
    pub fn next_data(&self) -> Option<(u64, u64)> {
        Some((self.current.0, self.current.1.highest?))
    }

    /// The connection's flow-control credit that the data so far has used up.
    #[inline]
    pub fn credit_used(&self) -> i64 {
        self.offsets.min(MAX_CREDIT) as i64
    }

    /// What [`Self::credit_used`] may reach, by the lower of the connection's limit and the current
    /// stream's. It is 0 if neither is known, or if other streams may go on past this one's.
    #[inline]
    pub fn credit(&self) -> i64 {
        let stream = &self.current.1;
        let is_sole = self.frames_in_a_row >= SOLE_STREAM_FRAMES && !stream.is_finished;
        let room = stream
            .highest
            .and_then(|highest| stream.limit.checked_sub(highest));
        let of_stream = room.map(|room| self.offsets.saturating_add(room));
        let of_connection = Some(self.max_data).filter(|&limit| limit > 0);
        let lowest = of_stream.into_iter().chain(of_connection).min();
        let lowest = lowest.filter(|&lowest| is_sole || Some(lowest) == of_connection);
        lowest.map_or(0, |credit| credit.min(MAX_CREDIT) as i64)
    }

    pub fn heap_bytes(&self) -> usize {
        self.others.capacity() * size_of::<(u64, Stream)>()
    }
}
