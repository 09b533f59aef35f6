//! One direction of one layer, through time.

use super::packing::Packing;
use super::{Network, Transposed, cell};
use crate::math::{Matrix, Simd, Start, gemm, gemm_alternating};

/// What both directions of a layer read.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub network: &'a Network,
    pub simd: Simd,
    pub packing: &'a Packing,
    pub index: usize,
    pub input: &'a Matrix,
}

/// The activations of one direction. The names `x`, `y` and `h` are those of [`cell`].
#[derive(Default)]
pub struct Recurrence {
    /// `x`, then the gates, then the gradient of `x`.
    gates: Matrix,
    /// `y`, then its gradient.
    recurrent: Matrix,
    /// `h` before each step.
    previous: Matrix,
    /// Each sequence's current `h`, or its gradient.
    state: Matrix,
    /// `h` after each step, then its gradient.
    pub output: Matrix,
    /// This direction's share of the gradient of the layer's input.
    pub d_input: Matrix,
}

impl Recurrence {
    /// Fills `output`. With `record`, keeps what [`Self::backward`] needs.
    pub fn forward(&mut self, layer: Layer, reverse: bool, record: bool) {
        let Layer {
            network,
            simd,
            packing,
            input,
            ..
        } = layer;
        let map = Network::input_linear(layer.index, reverse);
        let (w_input, b_input) = network.linears[map].of(&network.weights);
        let (w_state, b_state) = network.linears[map + 1].of(&network.weights);
        let (width, total) = (network.shape.width(), packing.rows());
        // `x` is computed for many steps at once, but few enough to be still in the cache when used.
        let block_rows = if network.shape.is_large() { 480 } else { 48 }.min(total);

        self.gates
            .reuse(if record { total } else { block_rows }, 3 * width);
        self.recurrent
            .reuse(if record { total } else { packing.sequences() }, 3 * width);
        self.previous.reuse(if record { total } else { 0 }, width);
        self.state.reuse_zeroed(packing.sequences(), width);
        self.output.reuse(total, width);

        let mut block = 0..0;
        for (turn, rows) in packing.by_step(reverse).enumerate() {
            if rows.start < block.start || rows.end > block.end {
                block = match reverse {
                    false => rows.start..total.min(rows.start + block_rows),
                    true => rows.end.saturating_sub(block_rows)..rows.end,
                };
                let x = self.gates.right_mut(if record {
                    block.clone()
                } else {
                    0..block.len()
                });
                gemm(simd, input.left(block.clone()), w_input, b_input, x);
            }
            let count = rows.len();
            let (x_row, y_row) = if record {
                (rows.start, rows.start)
            } else {
                (rows.start - block.start, 0)
            };
            let y = self.recurrent.right_mut(y_row..y_row + count);
            gemm_alternating(simd, turn, self.state.left(0..count), w_state, b_state, y);
            if record {
                self.previous.copy_rows(rows.clone(), &self.state);
            }
            simd.run(cell::Forward {
                count,
                gates: (&mut self.gates, x_row),
                recurrent: (&self.recurrent, y_row),
                state: &mut self.state,
            });
            self.output.copy_rows(rows, &self.state);
        }
    }

    /// Takes the gradient in `output`; fills `d_input` and the gradient of this direction's maps.
    pub fn backward(
        &mut self,
        layer: Layer,
        reverse: bool,
        transposed: &Transposed,
        gradient: &mut [f32],
    ) {
        let Layer {
            network,
            simd,
            packing,
            input,
            ..
        } = layer;
        let map = Network::input_linear(layer.index, reverse);
        let width = network.shape.width();

        self.state.reuse_zeroed(packing.sequences(), width);
        for (turn, rows) in packing.by_step(!reverse).enumerate() {
            simd.run(cell::Backward {
                rows: rows.clone(),
                gates: &mut self.gates,
                recurrent: &mut self.recurrent,
                previous: &self.previous,
                d_output: &self.output,
                d_state: &mut self.state,
            });
            let d_state = self.state.right_mut(0..rows.len());
            gemm_alternating(
                simd,
                turn,
                self.recurrent.left(rows),
                transposed.of(map + 1),
                Start::Existing,
                d_state,
            );
        }

        let (of_input, of_state) = gradient.split_at_mut(network.linears[map].size());
        network.linears[map + 1].gradient(simd, &self.previous, &self.recurrent, of_state);
        network.linears[map].gradient(simd, input, &self.gates, of_input);
        if layer.index > 0 {
            self.d_input.reuse(packing.rows(), 2 * width);
            let d_input = self.d_input.right_mut(input.rows());
            gemm(
                simd,
                self.gates.left(input.rows()),
                transposed.of(map),
                Start::Zero,
                d_input,
            );
        }
    }
}
