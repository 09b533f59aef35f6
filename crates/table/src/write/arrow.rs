//! Arrow record batches.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow_array::builder::{
    BooleanBuilder, Float64Builder, Int64Builder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, ListArray, MapArray, RecordBatch, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};

use super::number::Precision;
use super::{Mismatch, each_item_field, mismatch};
use crate::{Column, Kind, Value};

/// The columns as an Arrow schema. Each field's metadata has the column's doc as `description`.
fn schema<T>(columns: &[Column<T>]) -> SchemaRef {
    let field = |column: &Column<T>| {
        let metadata = HashMap::from([("description".to_owned(), column.doc.to_string())]);
        Field::new(&*column.name, data_type(column.kind), true).with_metadata(metadata)
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Fields>()))
}

/// Collects rows into batches.
pub struct BatchBuilder<T> {
    columns: Vec<Column<T>>,
    pub(super) schema: SchemaRef,
    builders: Vec<Builder>,
    rows: usize,
    scratch: String,
}

impl<T> BatchBuilder<T> {
    /// A builder with no rows.
    pub fn new(columns: &[Column<T>]) -> Self {
        let builders = columns.iter().map(|column| Builder::new(column.kind));
        Self {
            columns: columns.to_vec(),
            schema: schema(columns),
            builders: builders.collect(),
            rows: 0,
            scratch: String::new(),
        }
    }

    /// Adds a row.
    pub fn push(&mut self, row: &T) -> io::Result<()> {
        for (column, builder) in self.columns.iter().zip(&mut self.builders) {
            builder
                .push(&column.get(row), column.precision, &mut self.scratch)
                .map_err(|_| mismatch(column))?;
        }
        self.rows += 1;
        Ok(())
    }

    /// The number of rows since the last batch.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes out the rows since the last batch.
    pub fn take(&mut self) -> io::Result<RecordBatch> {
        self.rows = 0;
        let arrays: Result<_, _> = self.builders.iter_mut().map(Builder::take).collect();
        arrays
            .and_then(|arrays| RecordBatch::try_new(self.schema.clone(), arrays))
            .map_err(io::Error::other)
    }
}

fn data_type(kind: Kind) -> DataType {
    match kind {
        Kind::Int => DataType::Int64,
        Kind::Float => DataType::Float64,
        Kind::Bool => DataType::Boolean,
        Kind::Text => DataType::Utf8,
        Kind::Time => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Kind::FloatMap => DataType::Map(item(kind), false),
        Kind::TextList | Kind::Records(_) => DataType::List(item(kind)),
    }
}

fn item(kind: Kind) -> FieldRef {
    Arc::new(match kind {
        Kind::TextList => Field::new("item", DataType::Utf8, true),
        Kind::FloatMap => Field::new_struct("entries", item_fields(kind), false),
        _ => Field::new_struct("item", item_fields(kind), true),
    })
}

fn item_fields(kind: Kind) -> Fields {
    let field = |&(name, field_kind): &(&str, Kind)| {
        let is_key = kind == Kind::FloatMap && field_kind == Kind::Text;
        Field::new(name, data_type(field_kind), !is_key)
    };
    kind.item_fields().iter().map(field).collect()
}

enum Builder {
    Int(Int64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    Text(StringBuilder),
    Time(TimestampMicrosecondBuilder),
    Nested {
        kind: Kind,
        lengths: Vec<Option<usize>>,
        fields: Vec<Builder>,
    },
}

impl Builder {
    fn new(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int(Int64Builder::new()),
            Kind::Float => Self::Float(Float64Builder::new()),
            Kind::Bool => Self::Bool(BooleanBuilder::new()),
            Kind::Text => Self::Text(StringBuilder::new()),
            Kind::Time => {
                Self::Time(TimestampMicrosecondBuilder::new().with_data_type(data_type(kind)))
            }
            _ => {
                let fields = kind
                    .item_fields()
                    .iter()
                    .map(|field| Self::new(field.1))
                    .collect();
                Self::Nested {
                    kind,
                    lengths: Vec::new(),
                    fields,
                }
            }
        }
    }

    fn push(
        &mut self,
        value: &Value,
        precision: Precision,
        scratch: &mut String,
    ) -> Result<(), Mismatch> {
        match (self, value) {
            (Self::Int(array), &Value::Int(int)) => array.append_value(int),
            (Self::Int(array), Value::Null) => array.append_null(),
            (Self::Float(array), Value::Float(_) | Value::Null) => {
                array.append_option(value.as_float().map(|float| precision.round(float)));
            }
            (Self::Bool(array), &Value::Bool(truth)) => array.append_value(truth),
            (Self::Bool(array), Value::Null) => array.append_null(),
            (Self::Text(array), Value::Null) => array.append_null(),
            (Self::Text(array), _) => array.append_value(value.as_text(scratch).ok_or(Mismatch)?),
            (Self::Time(array), &Value::Time(nanos)) => array.append_value(nanos.div_euclid(1000)),
            (Self::Time(array), Value::Null) => array.append_null(),
            (Self::Nested { lengths, .. }, Value::Null) => lengths.push(None),
            (
                Self::Nested {
                    kind,
                    lengths,
                    fields,
                },
                _,
            ) => {
                let push =
                    |index: usize, field: &Value| fields[index].push(field, precision, scratch);
                lengths.push(Some(each_item_field(*kind, value, push)?));
            }
            _ => return Err(Mismatch),
        }
        Ok(())
    }

    fn take(&mut self) -> Result<ArrayRef, ArrowError> {
        Ok(match self {
            Self::Int(array) => Arc::new(array.finish()),
            Self::Float(array) => Arc::new(array.finish()),
            Self::Bool(array) => Arc::new(array.finish()),
            Self::Text(array) => Arc::new(array.finish()),
            Self::Time(array) => Arc::new(array.finish()),
            Self::Nested {
                kind,
                lengths,
                fields,
            } => take_nested(*kind, &std::mem::take(lengths), fields)?,
        })
    }
}

fn take_nested(
    kind: Kind,
    lengths: &[Option<usize>],
    fields: &mut [Builder],
) -> Result<ArrayRef, ArrowError> {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|len| len.unwrap_or(0)));
    let nulls = Some(lengths.iter().map(Option::is_some).collect::<NullBuffer>());
    let arrays = fields
        .iter_mut()
        .map(Builder::take)
        .collect::<Result<_, _>>()?;
    let items = StructArray::try_new(item_fields(kind), arrays, None)?;
    Ok(match kind {
        Kind::FloatMap => Arc::new(MapArray::try_new(item(kind), offsets, items, nulls, false)?),
        Kind::TextList => Arc::new(ListArray::try_new(
            item(kind),
            offsets,
            items.column(0).clone(),
            nulls,
        )?),
        _ => Arc::new(ListArray::try_new(
            item(kind),
            offsets,
            Arc::new(items),
            nulls,
        )?),
    })
}
