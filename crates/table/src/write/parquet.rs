//! Parquet, one row group at a time.

use std::io;

use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::arrow::BatchBuilder;
use crate::Column;

const BATCH_ROWS: usize = 4096;
/// Only one group is in memory: a few tens of megabytes for a wide table.
const GROUP_ROWS: usize = 16 * BATCH_ROWS;

pub(super) struct Parquet<T> {
    batch: BatchBuilder<T>,
    /// Writes to memory, so that the real output need not be `Send`, and its errors, such as a
    /// closed pipe, reach the caller as they are.
    writer: ArrowWriter<Vec<u8>>,
}

impl<T> Parquet<T> {
    pub fn new(columns: &[Column<T>]) -> io::Result<Self> {
        let batch = BatchBuilder::new(columns);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let writer = ArrowWriter::try_new(Vec::new(), batch.schema.clone(), Some(properties))?;
        Ok(Self { batch, writer })
    }

    pub fn push_row(&mut self, out: &mut Vec<u8>, row: &T) -> io::Result<()> {
        self.batch.push(row)?;
        if self.batch.rows() == BATCH_ROWS {
            self.writer.write(&self.batch.take()?)?;
            if self.writer.in_progress_rows() >= GROUP_ROWS {
                self.writer.flush()?;
                out.append(self.writer.inner_mut());
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.writer.write(&self.batch.take()?)?;
        self.writer.finish()?;
        out.append(self.writer.inner_mut());
        Ok(())
    }
}
