//! Parquet, one row group at a time.

use std::io;

use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::arrow::Arrays;
use crate::Column;

const BATCH_ROWS: usize = 4096;
/// Only one group is in memory: a few tens of megabytes for a wide table.
const GROUP_ROWS: usize = 16 * BATCH_ROWS;

pub(super) struct Parquet {
    arrays: Arrays,
    /// It writes to memory, so that the real output need not be `Send`, and its errors, such as a
    /// closed pipe, reach the caller as they are.
    writer: ArrowWriter<Vec<u8>>,
}

impl Parquet {
    pub fn new<T>(columns: &[Column<T>]) -> io::Result<Self> {
        let arrays = Arrays::new(columns);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let writer = ArrowWriter::try_new(Vec::new(), arrays.schema.clone(), Some(properties))?;
        Ok(Self { arrays, writer })
    }

    pub fn push_row<T>(
        &mut self,
        out: &mut Vec<u8>,
        columns: &[Column<T>],
        row: &T,
    ) -> io::Result<()> {
        self.arrays.push(columns, row)?;
        if self.arrays.rows == BATCH_ROWS {
            self.writer.write(&self.arrays.take()?)?;
            if self.writer.in_progress_rows() >= GROUP_ROWS {
                self.writer.flush()?;
                out.append(self.writer.inner_mut());
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.writer.write(&self.arrays.take()?)?;
        self.writer.finish()?;
        out.append(self.writer.inner_mut());
        Ok(())
    }
}
