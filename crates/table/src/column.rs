//! A column's name, type, meaning and source, defined once for every format.

use std::borrow::Cow;
use std::sync::Arc;

use crate::Value;
use crate::write::number::Precision;

/// The type of a column's cells. Any cell may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole number.
    Int,
    /// A number, rounded to the column's decimals.
    Float,
    /// True or false.
    Bool,
    /// Text.
    Text,
    /// An instant.
    Time,
    /// A list of texts.
    TextList,
    /// A map of text to number.
    FloatMap,
    /// A list of records, with these fields. There is at least one, and none is nested.
    Records(&'static [(&'static str, Kind)]),
}

impl Kind {
    /// Whether a cell holds several values.
    pub fn is_nested(self) -> bool {
        !self.item_fields().is_empty()
    }

    /// The names and kinds of the fields of one item.
    pub(crate) fn item_fields(self) -> &'static [(&'static str, Kind)] {
        match self {
            Self::TextList => &[("item", Self::Text)],
            Self::FloatMap => &[("key", Self::Text), ("value", Self::Float)],
            Self::Records(fields) => fields,
            _ => &[],
        }
    }
}

type Getter<T> = dyn Fn(&T) -> Value<'_> + Send + Sync;

/// One column of a table whose rows are `T`.
pub struct Column<T> {
    /// Its name in every format.
    pub name: Cow<'static, str>,
    /// The type of its cells. Writing a cell of another type is an error.
    pub kind: Kind,
    /// One line on what it means.
    pub doc: Cow<'static, str>,
    pub(crate) precision: Precision,
    get: Arc<Getter<T>>,
}

impl<T> Column<T> {
    /// A column whose cells `get` takes from the rows. Its numbers have up to 6 decimals.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        kind: Kind,
        doc: impl Into<Cow<'static, str>>,
        get: impl Fn(&T) -> Value<'_> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            kind,
            doc: doc.into(),
            precision: Precision::new(6),
            get: Arc::new(get),
        }
    }

    /// Rounds its numbers to `decimals` places, at most 8.
    pub fn decimals(self, decimals: u8) -> Self {
        Self {
            precision: Precision::new(decimals),
            ..self
        }
    }

    /// Its cell in `row`, not yet rounded.
    #[inline]
    pub fn get<'a>(&self, row: &'a T) -> Value<'a> {
        (self.get)(row)
    }

    /// The same column, its name prefixed, for rows of which a `T` is a `part`. Null without one.
    pub fn within<Whole>(
        &self,
        prefix: &str,
        part: impl Fn(&Whole) -> Option<&T> + Send + Sync + 'static,
    ) -> Column<Whole>
    where
        T: 'static,
    {
        let get = self.get.clone();
        let name = format!("{prefix}{}", self.name);
        let column = Column::new(name, self.kind, self.doc.clone(), move |row| {
            part(row).map_or(Value::Null, &*get)
        });
        Column {
            precision: self.precision,
            ..column
        }
    }
}

impl<T> Clone for Column<T> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            doc: self.doc.clone(),
            get: self.get.clone(),
            ..*self
        }
    }
}
