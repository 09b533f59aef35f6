//! How one kind of row is shown to people: its columns, its notes and its order.

use std::borrow::Cow;

use anstyle::Style;
use whichcca_table::{Column, Kind};

/// The style of what matters less.
pub const FAINT: Style = Style::new().dimmed();

/// What a table is shown on.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    /// In characters; `usize::MAX` for no limit.
    pub width: usize,
    pub colour: bool,
}

/// Text and its style.
#[derive(Default)]
pub struct Cell(pub String, pub Style);

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self(text, Style::new())
    }
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        text.map_or_else(|| Self("-".into(), FAINT), Self::from)
    }
}

/// A column as people see it.
pub struct Field<R> {
    pub(super) title: Cow<'static, str>,
    pub(super) right: bool,
    pub(super) rank: u8,
    pub(super) cell: Box<dyn Fn(&R) -> Cell>,
    order: Option<Order<R>>,
}

/// What `--sort` goes by when it is given a column's heading.
enum Order<R> {
    /// The JSON field of this name.
    Field(&'static str),
    Values(Column<R>),
}

impl<R> Field<R> {
    /// Text, aligned left. On a narrow screen the highest `rank` is dropped first. A field of rank 0 is
    /// never lost: its line breaks instead.
    pub fn text<C: Into<Cell>>(
        title: impl Into<Cow<'static, str>>,
        rank: u8,
        cell: impl Fn(&R) -> C + 'static,
    ) -> Self {
        Self {
            title: title.into(),
            right: false,
            rank,
            cell: Box::new(move |row| cell(row).into()),
            order: None,
        }
    }

    /// As [`Self::text`], aligned right.
    pub fn number<C: Into<Cell>>(
        title: impl Into<Cow<'static, str>>,
        rank: u8,
        cell: impl Fn(&R) -> C + 'static,
    ) -> Self {
        Self {
            right: true,
            ..Self::text(title, rank, cell)
        }
    }

    /// A number that `show` rounds, and by which rows can be sorted.
    pub fn measure(
        title: &'static str,
        rank: u8,
        value: impl Fn(&R) -> Option<f64> + Copy + Send + Sync + 'static,
        show: fn(f64) -> String,
    ) -> Self {
        let values = Column::new(title, Kind::Float, "", move |row| value(row).into());
        Self::number(title, rank, move |row| value(row).map(show)).sorted_by(values)
    }

    /// One of a few words, by which rows can be sorted.
    pub fn word(title: &'static str, rank: u8, word: fn(&R) -> Option<&'static str>) -> Self
    where
        R: 'static,
    {
        let values = Column::new(title, Kind::Text, "", move |row| word(row).into());
        Self::text(title, rank, move |row| word(row).map(String::from)).sorted_by(values)
    }

    /// Makes `--sort` with this field's heading go by these values.
    pub fn sorted_by(self, values: Column<R>) -> Self {
        Self {
            order: Some(Order::Values(values)),
            ..self
        }
    }

    /// Makes `--sort` with this field's heading go by the JSON field `name`.
    pub fn sorted_as(self, name: &'static str) -> Self {
        Self {
            order: Some(Order::Field(name)),
            ..self
        }
    }
}

/// How rows of `R` are shown.
pub struct View<R> {
    pub fields: Vec<Field<R>>,
    /// A heading for consecutive rows, such as their file. It is shown if there are several.
    pub group: fn(&R) -> &str,
    /// Sentences under a row.
    pub notes: fn(&R) -> Vec<String>,
    /// Rows that go after the others of their group.
    pub minor: Option<Minor<R>>,
}

/// Rows that say little.
pub struct Minor<R> {
    pub is_minor: fn(&R) -> bool,
    /// If set, many such rows give way to this line, which is given their number.
    pub summary: Option<fn(usize) -> String>,
}

impl<R> View<R> {
    pub fn new(fields: Vec<Field<R>>) -> Self {
        Self {
            fields,
            group: |_| "",
            notes: |_| Vec::new(),
            minor: None,
        }
    }

    /// With more `fields` after the one with this `title`.
    pub fn with_fields_after(
        mut self,
        title: &str,
        fields: impl Iterator<Item = Field<R>>,
    ) -> Self {
        let place = self.fields.iter().position(|field| field.title == title);
        let place = place.map_or(self.fields.len(), |place| place + 1);
        self.fields.splice(place..place, fields);
        self
    }

    /// A column called `name` to sort by, if `name` is a heading or the first word of one.
    pub fn sort_column(self, name: &str, columns: &[Column<R>]) -> Option<Column<R>> {
        let letters = |text: &str| {
            text.to_lowercase()
                .replace(|c: char| !c.is_alphanumeric(), "")
        };
        let mut fields = self.fields;
        let titles = || fields.iter().map(|field| &*field.title);
        let whole = titles().position(|title| title.eq_ignore_ascii_case(name));
        let place = whole.or_else(|| {
            titles().position(|title| {
                [title, title.split(' ').next().unwrap_or(title)]
                    .map(letters)
                    .contains(&letters(name))
            })
        })?;
        let mut column = match fields.swap_remove(place).order? {
            Order::Field(field) => columns.iter().find(|it| it.name == field)?.clone(),
            Order::Values(column) => column,
        };
        column.name = name.to_owned().into();
        Some(column)
    }
}
