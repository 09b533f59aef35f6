//! The matrix product.
//!
//! A recurrence makes one tiny product per step, so this kernel packs nothing and allocates
//! nothing: weights are kept in its layout, and it reads activations where they lie. Each element
//! is summed in the same order whatever the other rows are, so batching never changes a result.
//! docs/speed.md has the gain over onnxruntime and PyTorch.
//!
//! `unsafe` is here because a bounds check per load would halve the speed of the inner loop. The
//! bounds are checked once, in [`gemm_alternating`].
#![allow(unsafe_code)]

use std::ops::Range;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::{LINE, Layout, Left, Right, RightMut, Simd};

/// A block of the left factor, `ROW_BLOCK` by `DEPTH_BLOCK`, stays in the second-level cache.
const ROW_BLOCK: usize = 240;
const DEPTH_BLOCK: usize = 512;
/// The depth when neither factor is contiguous along it, as in a weight's gradient.
const STRIDED_DEPTH_BLOCK: usize = 128;
/// The columns that are read in one sweep: the width of the widest tile.
const COLUMN_BLOCK: usize = 6 * LINE;

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// The same values in every row.
    Bias(&'a [f32]),
    /// What the destination holds.
    Existing,
}

/// Computes `c = start + a * b`.
pub fn gemm(simd: Simd, a: Left, b: Right, start: Start, c: RightMut) {
    gemm_alternating(simd, 0, a, b, start, c);
}

/// Product number `turn` of a series with the same `b`. Odd turns read `b` from its far end, which
/// the turn before left in the cache. That matters when `b` is larger than the cache.
pub fn gemm_alternating(simd: Simd, turn: usize, a: Left, b: Right, start: Start, c: RightMut) {
    assert!(a.rows == c.1.rows && a.cols == b.1.rows && b.1.cols == c.1.cols);
    assert!(a.rows > 0 && a.cols > 0);
    assert!((a.rows - 1) * a.row_stride + (a.cols - 1) * a.col_stride < a.data.len());
    for (len, layout) in [(b.0.len(), b.1), (c.0.len(), c.1)] {
        assert!(layout.cols.is_multiple_of(LINE) && layout.panel.is_multiple_of(LINE));
        assert!(layout.panel <= layout.stride && layout.size() <= len);
    }
    simd.run(Product {
        a,
        b,
        start,
        c,
        backwards: turn % 2 == 1,
    });
}

/// Factors whose bounds have been checked.
struct Product<'a> {
    a: Left<'a>,
    b: Right<'a>,
    start: Start<'a>,
    c: RightMut<'a>,
    backwards: bool,
}

/// Walks along a row, vector by vector, without the divisions of [`Layout::offset`].
struct Cursor {
    layout: Layout,
    panel_start: usize,
    col_in_panel: usize,
}

impl Cursor {
    #[inline(always)]
    fn new(layout: Layout, row: usize, col: usize) -> Self {
        let col_in_panel = col % layout.panel;
        Self {
            layout,
            panel_start: layout.offset(row, col) - col_in_panel,
            col_in_panel,
        }
    }

    #[inline(always)]
    fn take<const VECTORS: usize>(&mut self, lanes: usize) -> [usize; VECTORS] {
        let mut offsets = [0; VECTORS];
        for offset in &mut offsets {
            *offset = self.panel_start + self.col_in_panel;
            self.col_in_panel += lanes;
            if self.col_in_panel == self.layout.panel {
                self.col_in_panel = 0;
                self.panel_start += self.layout.rows * self.layout.stride;
            }
        }
        offsets
    }
}

/// The part of the product that a column of tiles covers.
struct Strip<const VECTORS: usize> {
    col: usize,
    /// The rows of `b` that are summed over.
    depth: Range<usize>,
    /// Offset of each vector in row `depth.start` of `b`.
    b: [usize; VECTORS],
    /// Offset of each vector in row 0 of `c`.
    c: [usize; VECTORS],
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let (rows, depth, cols) = (self.a.rows, self.a.cols, self.c.1.cols);
        let depth_block = if self.a.col_stride == 1 {
            DEPTH_BLOCK
        } else {
            STRIDED_DEPTH_BLOCK
        };
        let span =
            |block: usize, size: usize, end: usize| block * size..end.min((block + 1) * size);
        let (depth_blocks, column_blocks) =
            (depth.div_ceil(depth_block), cols.div_ceil(COLUMN_BLOCK));
        // A single row of tiles never reads `b` twice, so its sums can run to the end.
        let (depth_block, depth_blocks) = if rows <= 8 {
            (depth, 1)
        } else {
            (depth_block, depth_blocks)
        };
        for i in 0..rows.div_ceil(ROW_BLOCK) {
            for k in 0..depth_blocks {
                for j in 0..column_blocks {
                    let j = if self.backwards {
                        column_blocks - 1 - j
                    } else {
                        j
                    };
                    self.block(
                        isa,
                        span(i, ROW_BLOCK, rows),
                        span(k, depth_block, depth),
                        span(j, COLUMN_BLOCK, cols),
                    );
                }
            }
        }
    }
}

/// Shares the last rows between two tiles, as a very flat tile is slow.
#[inline(always)]
fn tile_height(rows_left: usize, tallest: usize) -> usize {
    if rows_left <= tallest {
        rows_left
    } else {
        tallest.min(rows_left.div_ceil(2))
    }
}

impl Product<'_> {
    /// Covers a block of the product with tiles.
    #[inline(always)]
    fn block<I: Isa>(
        &mut self,
        isa: I,
        rows: Range<usize>,
        depth: Range<usize>,
        mut cols: Range<usize>,
    ) {
        let lanes = isa.f32().len();
        let mut b = Cursor::new(self.b.1, depth.start, cols.start);
        let mut c = Cursor::new(self.c.1, 0, cols.start);

        /// Covers the next `$vectors` vectors with tiles of the given heights.
        macro_rules! strip {
            ($vectors:literal; $tallest:literal $($height:literal)*) => {{
                let (b, c) = (b.take::<$vectors>(lanes), c.take(lanes));
                let strip = Strip { col: cols.start, depth: depth.clone(), b, c };
                let mut row = rows.start;
                while row < rows.end {
                    let height = tile_height(rows.end - row, $tallest);
                    match height {
                        $($height => self.tile::<I, $height, $vectors>(isa, row, &strip),)*
                        _ => self.tile::<I, $tallest, $vectors>(isa, row, &strip),
                    }
                    row += height;
                }
                cols.start += $vectors * lanes;
            }};
        }

        while !cols.is_empty() {
            let vectors = cols.len() / lanes;
            // Tiles fill the 32 registers of AVX-512, or the 16 of other processors.
            if rows.len() <= 2 && vectors >= 6 {
                strip!(6; 2 1)
            } else if const { size_of::<I::F32>() == 64 } {
                match vectors {
                    1 => strip!(1; 4 3 2 1),
                    2 => strip!(2; 8 7 6 5 4 3 2 1),
                    4 => strip!(4; 6 5 4 3 2 1),
                    _ => strip!(3; 8 7 6 5 4 3 2 1),
                }
            } else {
                strip!(2; 6 5 4 3 2 1)
            }
        }
    }

    /// Computes a tile that starts at `row`, holding its sums in registers.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn tile<I: Isa, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        isa: I,
        row: usize,
        strip: &Strip<VECTORS>,
    ) {
        let ops = isa.f32();
        let Left {
            row_stride,
            col_stride,
            ..
        } = self.a;
        let (b_stride, c_stride) = (self.b.1.stride, self.c.1.stride);
        let (a, b, c) = (
            self.a.data.as_ptr(),
            self.b.0.as_ptr(),
            self.c.0.as_mut_ptr(),
        );
        let mut sums = [[ops.zero(); VECTORS]; ROWS];

        // SAFETY: `gemm_alternating` checked that each slice holds its whole matrix, and that panels
        // are whole vectors wide. `block` keeps the tile within those matrices.
        unsafe {
            let c = c.add(row * c_stride);
            match (self.start, strip.depth.start) {
                (Start::Zero, 0) => {}
                (Start::Bias(bias), 0) => {
                    for j in 0..VECTORS {
                        sums[0][j] = ops.load(&bias[strip.col + j * ops.len()..]);
                    }
                    sums = [sums[0]; ROWS];
                }
                _ => {
                    for i in 0..ROWS {
                        for j in 0..VECTORS {
                            sums[i][j] = ops.load_ptr(c.add(i * c_stride + strip.c[j]));
                        }
                    }
                }
            }
            let a = a.add(row * row_stride + strip.depth.start * col_stride);
            for k in 0..strip.depth.len() {
                let mut right = [ops.zero(); VECTORS];
                for j in 0..VECTORS {
                    right[j] = ops.load_ptr(b.add(k * b_stride + strip.b[j]));
                }
                for i in 0..ROWS {
                    let left = ops.splat(*a.add(i * row_stride + k * col_stride));
                    for j in 0..VECTORS {
                        sums[i][j] = ops.mul_add(left, right[j], sums[i][j]);
                    }
                }
            }
            for i in 0..ROWS {
                for j in 0..VECTORS {
                    ops.store_ptr(sums[i][j], c.add(i * c_stride + strip.c[j]));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_and_layout_gives_the_schoolbook_product() {
        let mut rng = fastrand::Rng::with_seed(1);
        for case in 0..120 {
            let rows = if case % 20 == 0 {
                ROW_BLOCK + 9
            } else {
                rng.usize(1..20)
            };
            let depth = if case % 7 == 1 {
                DEPTH_BLOCK + 5
            } else {
                rng.usize(1..20)
            };
            let cols = LINE * rng.usize(1..10);
            let [b_layout, c_layout] = [depth, rows].map(|rows| match rng.bool() {
                true => Layout::packed(rows, cols),
                false => Layout {
                    rows,
                    cols,
                    panel: cols,
                    stride: cols + LINE,
                },
            });
            let (row_stride, col_stride) = if rng.bool() { (depth, 1) } else { (1, rows) };
            // Small integers make every sum exact.
            let [a, b, before, bias] = [rows * depth, b_layout.size(), c_layout.size(), cols]
                .map(|len| (0..len).map(|_| rng.i8(-4..5).into()).collect::<Vec<f32>>());
            let left = Left {
                data: &a,
                rows,
                cols: depth,
                row_stride,
                col_stride,
            };
            let start = [Start::Zero, Start::Bias(&bias), Start::Existing][case % 3];

            let mut expected = before.clone();
            for (i, j) in (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j))) {
                let term = |k| a[i * row_stride + k * col_stride] * b[b_layout.offset(k, j)];
                let at = c_layout.offset(i, j);
                expected[at] =
                    [0., bias[j], before[at]][case % 3] + (0..depth).map(term).sum::<f32>();
            }
            for simd in [Simd::Best, Simd::Portable] {
                let mut c = before.clone();
                gemm_alternating(
                    simd,
                    case / 3,
                    left,
                    (&b, b_layout),
                    start,
                    (&mut c, c_layout),
                );
                assert!(c == expected, "{rows} x {depth} x {cols} with {simd:?}");
            }
        }
    }
}
