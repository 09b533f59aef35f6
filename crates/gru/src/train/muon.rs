//! Muon (Jordan and others, 2024): momentum whose singular values are all set to about 1.
//!
//! A gradient is dominated by the few directions that the common classes need. Muon moves as far
//! in the directions that tell the rare ones apart.

use crate::math::{LINE, Layout, Matrix, Simd, Start, flush_tiny, gemm, transpose};

const MOMENTUM: f32 = 0.95;
/// Each Newton-Schulz iteration maps a singular value `s` to `A s + B s^3 + C s^5`.
const ITERATIONS: usize = 5;
const A: f32 = 3.4445;
const B: f32 = -4.7750;
const C: f32 = 2.0315;
/// The root mean square of a step of Adam, over its rate. Matching it lets both take one rate
/// (Liu and others, 2025).
const STEP_SIZE: f32 = 0.2;

/// Working memory for one matrix of weights.
#[derive(Default)]
pub(super) struct Muon {
    update: Matrix,
    next: Matrix,
    transposed: Matrix,
    gram: Matrix,
    factor: Matrix,
}

/// One matrix's share of three buffers that are laid out like the weights.
pub(super) struct Block<'a> {
    pub layout: Layout,
    pub weights: &'a mut [f32],
    pub momentum: &'a mut [f32],
    pub gradient: &'a [f32],
}

impl Muon {
    /// Takes one step along `scale` times the gradient.
    pub fn step(&mut self, block: Block<'_>, scale: f32, rate: f64, decay: f64) {
        let Layout { rows, cols, .. } = block.layout;
        let lines = |row| {
            (0..cols)
                .step_by(LINE)
                .map(move |col| block.layout.offset(row, col))
        };
        self.update.reuse_zeroed(rows.next_multiple_of(LINE), cols);
        for row in 0..rows {
            for (at, update) in lines(row).zip(self.update.row_mut(row).chunks_mut(LINE)) {
                let state = block.momentum[at..].iter_mut().zip(&block.gradient[at..]);
                for (update, (momentum, gradient)) in update.iter_mut().zip(state) {
                    let gradient = flush_tiny(gradient * scale);
                    *momentum = flush_tiny(MOMENTUM * *momentum + (1. - MOMENTUM) * gradient);
                    // Nesterov's look ahead.
                    *update = MOMENTUM * *momentum + (1. - MOMENTUM) * gradient;
                }
            }
        }
        self.orthogonalise(cols);
        let step_size = rate as f32 * STEP_SIZE * (rows.max(cols) as f32).sqrt();
        let shrink = (1. - rate * decay) as f32;
        for row in 0..rows {
            for (at, update) in lines(row).zip(self.update.row(row).chunks(LINE)) {
                for (weight, update) in block.weights[at..].iter_mut().zip(update) {
                    *weight = *weight * shrink - step_size * update;
                }
            }
        }
    }

    /// Brings the singular values of `update` to between 0.7 and 1.2. Rows and columns of zeros,
    /// which pad the matrix, stay zero.
    fn orthogonalise(&mut self, cols: usize) {
        let (rows, size) = (self.update.rows(), self.update.rows().len());
        let squares = |row| self.update.row(row).iter().map(|&it| f64::from(it).powi(2));
        let norm = rows.clone().flat_map(squares).sum::<f64>().sqrt() as f32;
        for row in rows.clone() {
            let values = self.update.row_mut(row).iter_mut();
            values.for_each(|value| *value = flush_tiny(*value / (norm + 1e-12)));
        }
        self.next.reuse(size, cols);
        self.transposed.reuse(cols, size);
        self.gram.reuse(size, size);
        self.factor.reuse(size, size);
        let multiply = |left: &Matrix, right: &Matrix, product: &mut Matrix| {
            let (left, product) = (left.left(rows.clone()), product.right_mut(rows.clone()));
            gemm(Simd::Best, left, right.right(), Start::Zero, product);
        };
        for _ in 0..ITERATIONS {
            transpose(self.update.right(), self.transposed.right_mut(0..cols));
            multiply(&self.update, &self.transposed, &mut self.gram);
            multiply(&self.gram, &self.gram, &mut self.factor);
            for row in rows.clone() {
                let factor = self.factor.row_mut(row);
                for (square, gram) in factor.iter_mut().zip(self.gram.row(row)) {
                    *square = flush_tiny(B * gram + C * *square);
                }
                factor[row] += A;
            }
            multiply(&self.factor, &self.update, &mut self.next);
            std::mem::swap(&mut self.update, &mut self.next);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_direction_of_the_gradient_gets_about_as_long_a_step_as_a_strong_one() {
        let layout = Layout::packed(3, 2 * LINE);
        let mut gradient = vec![0.; layout.size()];
        let (strong, weak) = (layout.offset(0, 20), layout.offset(2, 5));
        (gradient[strong], gradient[weak]) = (50., -1.);
        let (mut weights, mut momentum) = (vec![0.; layout.size()], vec![0.; layout.size()]);
        let block = Block {
            layout,
            weights: &mut weights,
            momentum: &mut momentum,
            gradient: &gradient,
        };
        Muon::default().step(block, 1., 1., 0.);
        assert!(weights[strong] < 0.);
        assert!((0.5..2.).contains(&(-weights[weak] / weights[strong])));
        assert_eq!(weights.iter().filter(|&&weight| weight != 0.).count(), 2);
    }
}
