//! The gates of one step, and their derivatives.
//!
//! With `x = W_i input + b_i` and `y = W_h h + b_h`, each in thirds for `r`, `z` and `n`:
//!
//! ```text
//! r = sigmoid(x_r + y_r)    z = sigmoid(x_z + y_z)    n = tanh(x_n + r y_n)    h' = n + z (h - n)
//! ```

use rten_simd::ops::{BitOps, FloatOps, IntOps, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

use crate::math::{Matrix, NEGLIGIBLE};

/// The logistic curve, to 1e-7. It is flat to 1e-13 beyond ±30, so its exponential needs none of a
/// general one's care for overflow, and never gives a denormal number.
#[inline(always)]
fn sigmoid<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    /// `2^f` from -1/2 to 1/2, highest power first: `(2^f - 1) / f` interpolated at Chebyshev nodes.
    const POLYNOMIAL: [f32; 6] = [
        0.0013381302,
        0.009666368,
        0.05550381,
        0.2402235,
        std::f32::consts::LN_2,
        1.0,
    ];
    /// Adding this rounds to an integer, and leaves its biased exponent in the lowest bits.
    const ROUNDING: f32 = ((3 << 22) + 127) as f32;
    let ops = isa.f32();
    let x = ops.clamp(x, ops.splat(-30.), ops.splat(30.));
    let power = ops.mul(x, ops.splat(-std::f32::consts::LOG2_E));
    let rounded = ops.add(power, ops.splat(ROUNDING));
    let fraction = ops.sub(power, ops.sub(rounded, ops.splat(ROUNDING)));
    let whole: I::F32 = isa
        .i32()
        .shift_left::<23>(rounded.reinterpret_cast())
        .reinterpret_cast();
    let mut rest = ops.splat(POLYNOMIAL[0]);
    for &coefficient in &POLYNOMIAL[1..] {
        rest = ops.mul_add(rest, fraction, ops.splat(coefficient));
    }
    ops.div(ops.one(), ops.mul_add(whole, rest, ops.one()))
}

#[inline(always)]
fn flush_tiny<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    let ops = isa.f32();
    ops.select(ops.zero(), x, ops.lt(ops.abs(x), ops.splat(NEGLIGIBLE)))
}

/// Advances the state of the first `count` sequences.
pub struct Forward<'a> {
    pub count: usize,
    /// `x` from the given row on, which becomes `r`, `z` and `n`.
    pub gates: (&'a mut Matrix, usize),
    /// `y` from the given row on.
    pub recurrent: (&'a Matrix, usize),
    pub state: &'a mut Matrix,
}

impl SimdOp for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let ops = isa.f32();
        let two = ops.splat(2.);
        for sequence in 0..self.count {
            let state = self.state.row_mut(sequence);
            let (x_rz, x_n) = self
                .gates
                .0
                .row_mut(self.gates.1 + sequence)
                .split_at_mut(2 * state.len());
            let (y_rz, y_n) = self
                .recurrent
                .0
                .row(self.recurrent.1 + sequence)
                .split_at(x_rz.len());
            // Two short loops overlap more iterations than one long chain of dependencies.
            for (x, y) in x_rz
                .chunks_exact_mut(ops.len())
                .zip(y_rz.chunks_exact(ops.len()))
            {
                ops.store(sigmoid(isa, ops.add(ops.load(x), ops.load(y))), x);
            }
            let (r, z) = x_rz.split_at(state.len());
            for i in (0..state.len()).step_by(ops.len()) {
                let sum = ops.mul_add(ops.load(&r[i..]), ops.load(&y_n[i..]), ops.load(&x_n[i..]));
                let n = ops.mul_add(two, sigmoid(isa, ops.mul(two, sum)), ops.splat(-1.));
                let h = ops.mul_add(ops.load(&z[i..]), ops.sub(ops.load(&state[i..]), n), n);
                ops.store(n, &mut x_n[i..]);
                ops.store(flush_tiny(isa, h), &mut state[i..]);
            }
        }
    }
}

/// Carries gradients back through one step.
pub struct Backward<'a> {
    pub rows: std::ops::Range<usize>,
    /// `r`, `z` and `n`, which become the gradient of `x`.
    pub gates: &'a mut Matrix,
    /// `y`, which becomes its gradient.
    pub recurrent: &'a mut Matrix,
    /// `h`.
    pub previous: &'a Matrix,
    /// The gradient of `h'` from the layer above.
    pub d_output: &'a Matrix,
    /// The gradient of `h'` from the next step. It becomes the gradient of `h`, less the part
    /// through `y`.
    pub d_state: &'a mut Matrix,
}

impl SimdOp for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let ops = isa.f32();
        let one = ops.one();
        for (sequence, row) in self.rows.enumerate() {
            let (x, y) = (self.gates.row_mut(row), self.recurrent.row_mut(row));
            let (previous, d_output) = (self.previous.row(row), self.d_output.row(row));
            let d_state = self.d_state.row_mut(sequence);
            let width = d_state.len();
            for i in (0..width).step_by(ops.len()) {
                let (at_z, at_n) = (i + width, i + 2 * width);
                let (r, z, n) = (
                    ops.load(&x[i..]),
                    ops.load(&x[at_z..]),
                    ops.load(&x[at_n..]),
                );
                let d_h = flush_tiny(
                    isa,
                    ops.add(ops.load(&d_state[i..]), ops.load(&d_output[i..])),
                );
                let d_new = ops.mul(d_h, ops.sub(one, z));
                let d_n = flush_tiny(isa, ops.mul(d_new, ops.mul_sub_from(n, n, one)));
                let d_z = flush_tiny(
                    isa,
                    ops.mul(ops.mul(d_new, z), ops.sub(ops.load(&previous[i..]), n)),
                );
                let d_y_n = flush_tiny(isa, ops.mul(d_n, r));
                let d_r = flush_tiny(
                    isa,
                    ops.mul(ops.mul(d_y_n, ops.sub(one, r)), ops.load(&y[at_n..])),
                );
                ops.store(d_r, &mut x[i..]);
                ops.store(d_r, &mut y[i..]);
                ops.store(d_z, &mut x[at_z..]);
                ops.store(d_z, &mut y[at_z..]);
                ops.store(d_n, &mut x[at_n..]);
                ops.store(d_y_n, &mut y[at_n..]);
                ops.store(ops.mul(d_h, z), &mut d_state[i..]);
            }
        }
    }
}
