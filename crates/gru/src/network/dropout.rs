//! Dropout whose mask is a hash of the position, so that the backward pass need not store it.

use crate::seed::derive_seed;

/// The masks of one pass.
#[derive(Clone, Copy)]
pub struct Dropout {
    /// The share of values that become zero.
    pub rate: f32,
    pub seed: u64,
}

impl Dropout {
    /// Masks one row of one direction's output, or its gradient.
    #[inline(always)]
    pub fn apply(&self, layer: usize, direction: usize, row: usize, values: &mut [f32]) {
        if self.rate == 0. {
            return;
        }
        let key = derive_seed(
            self.seed,
            (row as u64) << 8 | (2 * layer + direction) as u64,
        ) as u32;
        let threshold = (self.rate * u32::MAX as f32) as u32;
        let scale = 1. / (1. - self.rate);
        for (unit, value) in values.iter_mut().enumerate() {
            // MurmurHash3's finaliser: 32-bit arithmetic, which vectorises.
            let mut hash = key.wrapping_add(unit as u32);
            hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
            hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
            *value *= if hash < threshold { 0. } else { scale };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropout_zeroes_its_share_of_each_unit_and_keeps_the_mean() {
        let dropout = Dropout { rate: 0.4, seed: 3 };
        let (mut zeros, mut sum) = ([0; 32], 0.);
        for row in 0..4000 {
            let mut values = [1.; 32];
            dropout.apply(0, 1, row, &mut values);
            sum += values.iter().sum::<f32>();
            for (zeros, value) in zeros.iter_mut().zip(values) {
                *zeros += u32::from(value == 0.);
            }
        }
        assert!(
            zeros.iter().all(|zeros| (1480..1720).contains(zeros)),
            "{zeros:?}"
        );
        assert!((sum / 128_000. - 1.).abs() < 0.01);
    }
}
