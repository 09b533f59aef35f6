//! Data that a later packet skipped. It was lost before the capture point, or overtaken, or missed
//! by the capture alone.

use std::collections::BTreeMap;

use whichcca_capture::Nanos;

/// Open holes that are remembered: more than the segments of a 100 MB window. The oldest beyond
/// that is taken as missed by the capture.
const MAX_HOLES: usize = 1 << 17;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hole {
    pub start: i64,
    pub end: i64,
    /// The time of the packet that showed the hole.
    pub time: Nanos,
    /// That packet's TSval.
    pub tsval: Option<u32>,
    /// That packet's step.
    pub step: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Holes {
    by_end: BTreeMap<i64, Hole>,
    /// Data that was skipped and has not turned up, whether its hole is remembered or not.
    pub bytes: i64,
}

impl Holes {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.by_end.is_empty()
    }

    pub fn open(&mut self, hole: Hole) {
        self.bytes += hole.end - hole.start;
        self.by_end.insert(hole.end, hole);
    }

    /// The first hole that overlaps `start..end`.
    pub fn within(&self, start: i64, end: i64) -> Option<Hole> {
        let (_, &hole) = self.by_end.range(start + 1..).next()?;
        (hole.start < end).then_some(hole)
    }

    pub fn fill(&mut self, start: i64, end: i64) {
        while let Some(hole) = self.within(start, end) {
            self.bytes -= hole.end.min(end) - hole.start.max(start);
            self.by_end.remove(&hole.end);
            for (start, end) in [(hole.start, start), (end, hole.end)] {
                if start < end {
                    self.by_end.insert(end, Hole { start, end, ..hole });
                }
            }
        }
    }

    /// Forgets the lowest hole and gives it, if it `is_over` or there are too many.
    pub fn pop_if(&mut self, is_over: impl Fn(&Hole) -> bool) -> Option<Hole> {
        let too_many = self.by_end.len() > MAX_HOLES;
        let first = self.by_end.first_entry()?;
        (too_many || is_over(first.get())).then(|| first.remove())
    }

    pub fn heap_bytes(&self) -> usize {
        // The tree's nodes are half full when it grows at one end.
        self.by_end.len() * 2 * size_of::<(i64, Hole)>()
    }
}
