//! Aligned storage, and the views of it that a matrix product takes.

use std::ops::{Deref, DerefMut, Range};

/// Floats in a cache line and in the widest vector. Vectorised widths are multiples of it.
pub const LINE: usize = 16;

/// Columns in a panel of packed weights: the width of the product's main tile.
const PANEL: usize = 3 * LINE;

/// Floats that start on a cache line.
#[derive(Default)]
pub struct Buffer {
    storage: Vec<f32>,
    used: Range<usize>,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        let storage = vec![0f32; len + LINE];
        let start = (storage.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        Self {
            storage,
            used: start..start + len,
        }
    }

    /// Sets the length, leaving the contents unspecified.
    pub fn reuse(&mut self, len: usize) {
        if self.used.start + len > self.storage.len() {
            *self = Self::zeros(len.max(2 * self.storage.len()));
        }
        self.used.end = self.used.start + len;
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Buffer {
    type Target = [f32];
    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[self.used.clone()]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.used.clone()]
    }
}

/// Where a matrix's elements lie: in panels of adjacent columns, each panel row by row.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub rows: usize,
    pub cols: usize,
    /// Columns in a panel.
    pub panel: usize,
    /// Distance between the rows of a panel.
    pub stride: usize,
}

impl Layout {
    /// The layout of weights. A product reads each panel straight through.
    pub fn packed(rows: usize, cols: usize) -> Self {
        Self {
            rows,
            cols,
            panel: PANEL,
            stride: PANEL,
        }
    }

    /// Floats that the matrix occupies.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.cols.div_ceil(self.panel) * self.rows * self.stride
    }

    #[inline(always)]
    pub fn offset(&self, row: usize, col: usize) -> usize {
        (col / self.panel * self.rows + row) * self.stride + col % self.panel
    }
}

/// The left factor of a product, which may have any strides.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub data: &'a [f32],
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

impl Left<'_> {
    /// A row of ones, which sums the rows of the right factor.
    pub fn ones(cols: usize) -> Self {
        Self {
            data: &[1.],
            rows: 1,
            cols,
            row_stride: 0,
            col_stride: 0,
        }
    }

    pub fn transposed(self) -> Self {
        let Self {
            data,
            rows,
            cols,
            row_stride,
            col_stride,
        } = self;
        Self {
            data,
            rows: cols,
            cols: rows,
            row_stride: col_stride,
            col_stride: row_stride,
        }
    }
}

/// The right factor of a product.
pub type Right<'a> = (&'a [f32], Layout);

/// The destination of a product.
pub type RightMut<'a> = (&'a mut [f32], Layout);

/// A row-major matrix whose storage is reused from batch to batch.
#[derive(Default)]
pub struct Matrix {
    data: Buffer,
    rows: usize,
    cols: usize,
    stride: usize,
}

impl Matrix {
    /// Sets the size, leaving the contents unspecified.
    pub fn reuse(&mut self, rows: usize, cols: usize) {
        // Rows a large power of two apart would evict each other from the cache.
        let stride = if cols.is_multiple_of(256) {
            cols + LINE
        } else {
            cols
        };
        self.data.reuse(rows * stride);
        (self.rows, self.cols, self.stride) = (rows, cols, stride);
    }

    pub fn reuse_zeroed(&mut self, rows: usize, cols: usize) {
        self.reuse(rows, cols);
        self.data.fill(0.);
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.rows
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.data[row * self.stride..][..self.cols]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.data[row * self.stride..][..self.cols]
    }

    /// Fills `rows` with the first rows of an equally wide matrix.
    pub fn copy_rows(&mut self, rows: Range<usize>, from: &Self) {
        let span = rows.start * self.stride..rows.end * self.stride;
        self.data[span].copy_from_slice(&from.data[..rows.len() * from.stride]);
    }

    pub fn left(&self, rows: Range<usize>) -> Left<'_> {
        let data = &self.data[rows.start * self.stride..];
        Left {
            data,
            rows: rows.len(),
            cols: self.cols,
            row_stride: self.stride,
            col_stride: 1,
        }
    }

    pub fn right(&self) -> Right<'_> {
        (&self.data, self.layout(self.rows))
    }

    pub fn right_mut(&mut self, rows: Range<usize>) -> RightMut<'_> {
        let layout = self.layout(rows.len());
        (&mut self.data[rows.start * self.stride..], layout)
    }

    fn layout(&self, rows: usize) -> Layout {
        Layout {
            rows,
            cols: self.cols,
            panel: self.cols,
            stride: self.stride,
        }
    }
}

/// Writes the transpose of a matrix whose sides are multiples of [`LINE`].
pub fn transpose((from, source): Right, (to, target): RightMut) {
    let mut square = [[0.; LINE]; LINE];
    for col in (0..source.cols).step_by(LINE) {
        for row in (0..source.rows).step_by(LINE) {
            let from = &from[source.offset(row, col)..];
            for (i, line) in square.iter_mut().enumerate() {
                line.copy_from_slice(&from[i * source.stride..][..LINE]);
            }
            let to = &mut to[target.offset(col, row)..];
            for j in 0..LINE {
                let line: [f32; LINE] = std::array::from_fn(|i| square[i][j]);
                to[j * target.stride..][..LINE].copy_from_slice(&line);
            }
        }
    }
}
