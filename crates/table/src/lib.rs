//! Typed tables in and out.
//!
//! [`Sheet`] reads a table as a person or a spreadsheet saved it. [`Writer`] writes rows through
//! one list of [`Column`]s, with the same values in every [`Format`].
//!
//! ```
//! use whichcca_table::{Column, Format, Kind, Writer};
//!
//! struct Town { name: String, area: Option<f64> }
//!
//! let columns = [
//!     Column::new("name", Kind::Text, "Its name.", |town: &Town| (&town.name).into()),
//!     Column::new("area_km2", Kind::Float, "Its area.", |town: &Town| town.area.into()).decimals(1),
//! ];
//! let mut writer = Writer::new(Vec::new(), Format::Csv, &columns)?;
//! writer.write(&Town { name: "Ely".into(), area: Some(59.24) })?;
//! assert_eq!(writer.finish()?, b"name,area_km2\nEly,59.2\n");
//! # Ok::<(), std::io::Error>(())
//! ```

mod column;
mod file;
mod read;
mod sort;
mod value;
mod write;

pub use column::{Column, Kind};
pub use file::{AtomicFile, Earlier, StreamFile, Temporary};
pub use read::{
    Field, MAX_COLUMNS, MAX_SHEET_BYTES, MAX_TITLE_LINES, ReadError, Row, Sheet, is_table,
};
pub use sort::{SortError, SortKey};
pub use value::{Item, Items, Value};
#[cfg(feature = "arrow")]
pub use write::arrow::BatchBuilder;
pub use write::{Format, Writer};
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};
