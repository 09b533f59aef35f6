//! Sequences of different lengths in one matrix, with no padding.

use std::cmp::Reverse;
use std::ops::Range;

use super::Shape;

/// Splits a batch into shards, which each make one pass. A shard holds the indices of its sequences,
/// longest first.
///
/// A small network takes as many sequences as a tile of the product has rows, which keeps its
/// activations in the cache and gives the cores independent work. A large network takes more, to
/// read its weights less often. The split does not depend on the number of threads, so neither do
/// the results.
pub fn shards(shape: Shape, lengths: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut order: Vec<(usize, usize)> = lengths.enumerate().collect();
    order.sort_by_key(|&(_, length)| Reverse(length));
    let size = if shape.is_large() { 32 } else { 8 };
    order
        .chunks(size)
        .map(|shard| shard.iter().map(|&(index, _)| index).collect())
        .collect()
}

/// The rows of a shard: step 0 of every sequence, then step 1 of those that have one, and so on.
#[derive(Default)]
pub struct Packing {
    /// The first row of each step, then the number of rows.
    starts: Vec<usize>,
}

impl Packing {
    /// Takes the lengths of the sequences, longest first.
    pub fn set(&mut self, mut lengths: &[usize]) {
        self.starts.clear();
        self.starts.push(0);
        for step in 0..lengths[0] {
            lengths = &lengths[..lengths.partition_point(|&length| length > step)];
            self.starts.push(self.starts[step] + lengths.len());
        }
    }

    pub fn steps(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn sequences(&self) -> usize {
        self.starts[1]
    }

    pub fn rows(&self) -> usize {
        self.starts[self.steps()]
    }

    /// Every step's rows, forwards or backwards in time. Sequence `i` has the `i`th row of a step.
    pub fn by_step(&self, reverse: bool) -> impl Iterator<Item = Range<usize>> {
        (0..self.steps()).map(move |turn| {
            let step = if reverse {
                self.steps() - 1 - turn
            } else {
                turn
            };
            self.starts[step]..self.starts[step + 1]
        })
    }

    /// One sequence's rows, in order of time.
    pub fn of_sequence(&self, sequence: usize) -> impl Iterator<Item = usize> {
        self.by_step(false)
            .map_while(move |mut rows| rows.nth(sequence))
    }
}
