//! Matrices and the SIMD kernels that work on them.

mod gemm;
mod matrix;

pub use gemm::{Start, gemm, gemm_alternating};
pub use matrix::{Buffer, LINE, Layout, Left, Matrix, Right, RightMut, transpose};
use rten_simd::{Isa, SimdOp, isa::GenericIsa};

/// Which instructions the kernels use.
#[derive(Clone, Copy, Debug, Default)]
pub enum Simd {
    /// The widest vector instructions that this processor has, found at run time.
    #[default]
    Best,
    /// Only the instructions that every processor has.
    Portable,
}

impl Simd {
    /// Runs a kernel.
    pub fn run<Op: SimdOp>(self, op: Op) -> Op::Output {
        match self {
            Self::Best => op.dispatch(),
            Self::Portable => op.eval(GenericIsa::new()),
        }
    }

    /// Lets the compiler vectorise a plain loop. Mark the closure `#[inline(always)]`, or it is
    /// compiled for the baseline processor.
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        struct Plain<F>(F);
        impl<T, F: FnOnce() -> T> SimdOp for Plain<F> {
            type Output = T;
            #[inline(always)]
            fn eval<I: Isa>(self, _: I) -> T {
                self.0()
            }
        }
        self.run(Plain(work))
    }
}

/// Gradients below this become zero, so that neither they nor their squares are denormal numbers,
/// which some processors handle a hundred times more slowly.
pub const NEGLIGIBLE: f32 = 1e-17;

/// Zero for a negligible value, otherwise the value.
#[inline(always)]
pub fn flush_tiny(value: f32) -> f32 {
    if value.abs() < NEGLIGIBLE { 0. } else { value }
}
