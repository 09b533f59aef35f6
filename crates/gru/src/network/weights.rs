//! The network's size, and where each weight lies in memory.
//!
//! All weights share one buffer, already in the product's layout. Gradients and Adam's moments are
//! buffers of the same layout. The hidden size is padded to whole vectors; a padding unit has zero
//! weights, so its state and every gradient that touches it stay zero.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;
use crate::math::{Buffer, LINE, Layout, Left, Matrix, Right, Simd, Start, gemm, transpose};

/// The size of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Values in one step of a sequence, at most 4,096.
    pub inputs: usize,
    /// Units in each direction of each layer, at most 4,096.
    pub hidden: usize,
    /// Stacked bidirectional layers, at most 16.
    pub layers: usize,
    /// Logits, at most 4,096.
    pub classes: usize,
}

impl Shape {
    /// The most weights that a network may have: 1 GB of them.
    pub const MAX_PARAMETERS: u64 = 250_000_000;

    /// The number of weights and biases.
    pub fn parameters(&self) -> u64 {
        let [inputs, hidden, layers, classes] =
            [self.inputs, self.hidden, self.layers, self.classes].map(|size| size as u64);
        let layer = |inputs| 6 * hidden * (inputs + hidden + 2);
        layer(inputs)
            + layers.saturating_sub(1) * layer(2 * hidden)
            + (classes + 1) * (2 * hidden + 1)
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, size, limit) in [
            ("inputs", self.inputs, 4096),
            ("hidden units", self.hidden, 4096),
            ("layers", self.layers, 16),
            ("classes", self.classes, 4096),
        ] {
            ensure!(
                (1..=limit).contains(&size),
                Invalid,
                "a network has 1 to {limit} {name}, not {size}"
            );
        }
        let (size, limit) = (self.parameters(), Self::MAX_PARAMETERS);
        ensure!(
            size <= limit,
            Invalid,
            "a network has at most {limit} weights, not {size}"
        );
        Ok(())
    }

    /// The hidden size in memory.
    pub(crate) fn width(&self) -> usize {
        self.hidden.next_multiple_of(LINE)
    }

    /// Whether the weights overflow a core's own cache, so that reading them is the main cost.
    pub(crate) fn is_large(&self) -> bool {
        self.hidden > 192
    }
}

/// An affine map: a packed matrix of inputs by outputs, then the bias.
#[derive(Clone, Copy)]
pub struct Linear {
    pub offset: usize,
    pub layout: Layout,
}

impl Linear {
    pub fn bias_layout(&self) -> Layout {
        Layout::packed(1, self.layout.cols)
    }

    pub fn size(&self) -> usize {
        self.layout.size() + self.bias_layout().size()
    }

    /// This map's matrix and bias within `weights`.
    pub fn of<'a>(&self, weights: &'a [f32]) -> (Right<'a>, Start<'a>) {
        let (matrix, bias) = weights[self.offset..].split_at(self.layout.size());
        ((matrix, self.layout), Start::Bias(bias))
    }

    /// Writes this map's gradient at the start of `gradient`.
    pub fn gradient(&self, simd: Simd, input: &Matrix, d_output: &Matrix, gradient: &mut [f32]) {
        let (matrix, bias) = gradient.split_at_mut(self.layout.size());
        let input = input.left(input.rows()).transposed();
        let ones = Left::ones(input.cols);
        gemm(
            simd,
            input,
            d_output.right(),
            Start::Zero,
            (matrix, self.layout),
        );
        gemm(
            simd,
            ones,
            d_output.right(),
            Start::Zero,
            (bias, self.bias_layout()),
        );
    }
}

/// A network's weights.
#[derive(Clone)]
pub struct Network {
    pub shape: Shape,
    /// For each layer and direction the input map then the recurrent map; last the output map,
    /// which gives the logits followed by the attention score.
    pub linears: Vec<Linear>,
    pub weights: Buffer,
}

impl Network {
    pub fn zeros(shape: Shape) -> Self {
        let width = shape.width();
        let mut linears = Vec::new();
        let mut offset = 0;
        let mut add = |inputs, outputs| {
            let map = Linear {
                offset,
                layout: Layout::packed(inputs, outputs),
            };
            offset += map.size();
            linears.push(map);
        };
        for layer in 0..shape.layers {
            for _direction in 0..2 {
                add(if layer == 0 { shape.inputs } else { 2 * width }, 3 * width);
                add(width, 3 * width);
            }
        }
        add(2 * width, (shape.classes + 1).next_multiple_of(LINE));
        Self {
            shape,
            linears,
            weights: Buffer::zeros(offset),
        }
    }

    /// The index of a direction's input map. Its recurrent map is the next.
    pub fn input_linear(layer: usize, reverse: bool) -> usize {
        4 * layer + 2 * usize::from(reverse)
    }

    pub fn output_linear(&self) -> usize {
        self.linears.len() - 1
    }
}

/// The transpose of each map's matrix, which carries gradients back to its inputs.
#[derive(Default)]
pub struct Transposed(Vec<(Buffer, Layout)>);

impl Transposed {
    pub fn update(&mut self, network: &Network) {
        self.0.resize_with(network.linears.len(), || {
            (Buffer::default(), Layout::packed(0, 0))
        });
        let update = |(index, (data, layout)): (usize, &mut (Buffer, Layout))| {
            // Nothing needs the gradient of the network's own inputs.
            if index != Network::input_linear(0, false) && index != Network::input_linear(0, true) {
                let (matrix, _) = network.linears[index].of(&network.weights);
                *layout = Layout::packed(matrix.1.cols, matrix.1.rows);
                data.reuse(layout.size());
                transpose(matrix, (data, *layout));
            }
        };
        if network.shape.is_large() {
            self.0
                .par_iter_mut()
                .enumerate()
                .with_max_len(1)
                .for_each(update);
        } else {
            self.0.iter_mut().enumerate().for_each(update);
        }
    }

    pub fn of(&self, map: usize) -> Right<'_> {
        (&self.0[map].0, self.0[map].1)
    }
}
