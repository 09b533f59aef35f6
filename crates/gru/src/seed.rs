//! Seeds for the independent streams of random numbers in a training run.

/// Derives an independent seed from a seed and a number.
pub fn derive_seed(seed: u64, number: u64) -> u64 {
    let scrambled = fastrand::Rng::with_seed(seed).u64(..);
    fastrand::Rng::with_seed(scrambled ^ number).u64(..)
}
