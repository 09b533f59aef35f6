//! Running a model on sequences.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::math::Simd;
use crate::network::{Mode, Pass, shards};
use crate::{Model, Output, Result};

/// Working memory that inference reuses from call to call, with any model. It starts empty.
#[derive(Default)]
pub struct Scratch {
    passes: PassPool,
    simd: Simd,
}

impl Scratch {
    /// Working memory for inference without the processor's own vector extensions.
    pub fn portable() -> Self {
        Self {
            simd: Simd::Portable,
            ..Self::default()
        }
    }
}

/// Idle working memory: one [`Pass`] for each thread that has needed one at the same time.
#[derive(Default)]
pub(crate) struct PassPool(Mutex<Vec<Pass>>);

impl PassPool {
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Pass) -> T) -> T {
        let idle = || self.0.lock().expect("pushing and popping do not panic");
        let mut pass = idle().pop().unwrap_or_default();
        let result = work(&mut pass);
        idle().push(pass);
        result
    }
}

impl Model {
    /// Runs sequences of unscaled values, each steps by inputs, on the calling thread.
    ///
    /// A sequence's output does not depend on the others in the batch. An empty sequence, a partial
    /// step or a value that is not a number within ±1e15 is an error.
    pub fn infer(&self, sequences: &[&[f32]], scratch: &mut Scratch) -> Result<Vec<Output>> {
        self.run(sequences, scratch, false)
    }

    /// The same as [`Self::infer`], on rayon's threads if the job is worth waking them for.
    pub fn infer_parallel(
        &self,
        sequences: &[&[f32]],
        scratch: &mut Scratch,
    ) -> Result<Vec<Output>> {
        /// About half a millisecond of one core.
        const MIN_PARALLEL_MULTIPLICATIONS: u64 = 40_000_000;
        let steps =
            sequences.iter().map(|values| values.len()).sum::<usize>() / self.shape().inputs;
        self.run(
            sequences,
            scratch,
            steps as u64 * self.shape().parameters() > MIN_PARALLEL_MULTIPLICATIONS,
        )
    }

    fn run(&self, sequences: &[&[f32]], scratch: &Scratch, parallel: bool) -> Result<Vec<Output>> {
        for sequence in sequences {
            self.check_sequence(sequence)?;
        }
        let shards = shards(self.shape(), sequences.iter().map(|values| values.len()));
        let mode = Mode {
            simd: scratch.simd,
            parallel: parallel && shards.len() == 1,
            training: None,
        };
        let run = |shard: &Vec<usize>| {
            let sequences: Vec<&[f32]> = shard.iter().map(|&index| sequences[index]).collect();
            scratch
                .passes
                .with(|pass| pass.forward(self, &sequences, mode))
        };
        let results: Vec<Vec<Output>> = match parallel {
            true => shards.par_iter().with_max_len(1).map(run).collect(),
            false => shards.iter().map(run).collect(),
        };
        let mut outputs = vec![Output::default(); sequences.len()];
        for (&index, output) in shards.iter().flatten().zip(results.into_iter().flatten()) {
            outputs[index] = output;
        }
        Ok(outputs)
    }
}
