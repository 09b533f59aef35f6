//! The cells of one row, as text or numbers.

use super::number::{self, Parsed};
use super::{DecimalMarks, Field, ReadError, Sheet, excerpt};

/// A row of a [`Sheet`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(super) sheet: &'a Sheet,
    pub(super) index: usize,
}

impl<'a> Row<'a> {
    /// The line of the file on which it starts, counted from 1.
    pub fn line(self) -> usize {
        self.sheet.rows[self.index].line as usize
    }

    /// A cell without the spaces around it. It is empty if the row ends before it.
    pub fn text(self, field: Field) -> &'a str {
        let cells = &self.sheet.rows[self.index].cells;
        match cells.start as usize + field.0 {
            cell if cell < cells.end as usize => self.sheet.cell(cell),
            _ => "",
        }
    }

    /// A finite number, or `None` if the cell is empty or says `NA`, `NaN`, `null` or the like.
    ///
    /// `1,234` is read by how the table's other numbers are written, and is an error if they
    /// do not tell.
    pub fn number(self, field: Field) -> Result<Option<f64>, ReadError> {
        match number::parse(self.text(field)) {
            Parsed::Missing => Ok(None),
            Parsed::NotANumber => Err(self.error(field, "is not a number")),
            Parsed::Plain(number, _) => Ok(Some(number)),
            Parsed::Ambiguous {
                mark,
                decimal,
                grouped,
            } => {
                let DecimalMarks { point, comma } = self.sheet.decimal_marks();
                match mark {
                    '.' if point || !comma => Ok(Some(decimal)),
                    ',' if comma && !point => Ok(Some(decimal)),
                    ',' if point && !comma => Ok(Some(grouped)),
                    _ => {
                        let advice = "save numbers with a decimal point and no thousands separator";
                        Err(self.error(field, format!("may be {decimal} or {grouped}; {advice}")))
                    }
                }
            }
        }
    }

    /// A whole number that fits `N`. pandas writes `80.0` in a column with gaps, and that counts.
    pub fn integer<N: TryFrom<i64>>(self, field: Field) -> Result<Option<N>, ReadError> {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let whole = match self.text(field).parse::<i64>() {
            Ok(whole) => whole,
            Err(_) => match self.number(field)? {
                None => return Ok(None),
                Some(number) if number.fract() == 0.0 && number.abs() < EXACT => number as i64,
                Some(_) => return Err(self.error(field, "is not a whole number")),
            },
        };
        N::try_from(whole)
            .map(Some)
            .map_err(|_| self.error(field, "is out of range"))
    }

    /// An error that names this cell's file, line, column and value, followed by `problem`.
    pub fn error(self, field: Field, problem: impl std::fmt::Display) -> ReadError {
        let (column, value) = (
            excerpt(&self.sheet.names[field.0]),
            excerpt(self.text(field)),
        );
        self.sheet.error(
            Some(self.line()),
            format!("column {column}: {value} {problem}"),
        )
    }
}
