//! Numbers as they are typed in different countries.

/// Besides the point and the comma.
const THOUSANDS_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// A cell's number, as far as it can be told without the table's other cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Parsed {
    Missing,
    NotANumber,
    /// A number, and the decimal mark that its spelling shows.
    Plain(f64, Option<char>),
    /// Like `1,234`: the mark may start the decimals or set off thousands.
    Ambiguous {
        mark: char,
        decimal: f64,
        grouped: f64,
    },
}

pub(super) fn parse(cell: &str) -> Parsed {
    let missing = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"];
    if missing.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Parsed::Missing;
    }
    let (sign, text) = match cell.strip_prefix(['-', '−']) {
        Some(rest) => (-1.0, rest),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    let [point, comma] =
        ['.', ','].map(|mark| with_decimal_mark(text, mark).map(|number| sign * number));
    match (point, comma) {
        (Some(a), Some(b)) if !text.contains(['.', ',']) || a == b => Parsed::Plain(a, None),
        (Some(decimal), Some(grouped)) if text.contains('.') => Parsed::Ambiguous {
            mark: '.',
            decimal,
            grouped,
        },
        (Some(grouped), Some(decimal)) => Parsed::Ambiguous {
            mark: ',',
            decimal,
            grouped,
        },
        (Some(number), None) => Parsed::Plain(number, Some('.')),
        (None, Some(number)) => Parsed::Plain(number, Some(',')),
        (None, None) => Parsed::NotANumber,
    }
}

/// The unsigned number that `text` is if `mark` starts its decimals.
fn with_decimal_mark(text: &str, mark: char) -> Option<f64> {
    let is_separator =
        |c: char| c != mark && (c == '.' || c == ',' || THOUSANDS_SEPARATORS.contains(&c));
    let (whole, rest) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
    let mut groups = whole.split(is_separator);
    let first = groups.next()?;
    let is_grouped = first.len() < whole.len();
    let groups_fit = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3);
    if (is_grouped && !groups_fit) || rest.contains(is_separator) || text.starts_with(['+', '-']) {
        return None;
    }
    let number = if is_grouped || (mark != '.' && !rest.is_empty()) {
        text.replace(is_separator, "").replace(mark, ".").parse()
    } else {
        text.parse()
    };
    number.ok().filter(|number: &f64| number.is_finite())
}
