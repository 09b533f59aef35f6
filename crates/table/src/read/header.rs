//! Finds the header row and the separator, by the names that the caller needs.

use std::cmp::Reverse;

use super::{MAX_TITLE_LINES, clean};

/// More than any real header. It bounds the search when a title opens a quote.
const MAX_HEADER_BYTES: usize = 256 << 10;

pub(super) struct Header {
    /// Where it starts in the text.
    pub offset: usize,
    pub separator: u8,
    pub names: Vec<String>,
    /// The required names that it lacks.
    pub missing: Vec<String>,
}

/// Whether two names differ only in letter case, spacing and punctuation.
pub(super) fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

pub(super) fn records(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

/// The first row with all of `required`, or else the first that comes closest.
pub(super) fn find(text: &str, required: &[&str]) -> Option<Header> {
    let mut separators = &b",;\t|"[..];
    let mut best: Option<Header> = None;
    let mut offset = 0;
    for line in text.split_inclusive('\n').take(MAX_TITLE_LINES + 1) {
        let start = &text.as_bytes()[offset..text.len().min(offset + MAX_HEADER_BYTES)];
        // Excel's way to name the separator, as in `sep=;`.
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named @ ..] =
            line.trim_matches(['"', '\n']).as_bytes()
            && named.len() == 1
        {
            separators = named;
        } else if line.contains(char::is_alphanumeric) {
            let candidates = separators.iter().filter_map(|&separator| {
                let record = records(start, separator).into_records().next()?.ok()?;
                let names: Vec<String> = record.iter().map(|name| clean(name).into()).collect();
                let is_missing = |wanted: &&&str| !names.iter().any(|name| same_name(name, wanted));
                let missing = required
                    .iter()
                    .filter(is_missing)
                    .map(|&name| name.into())
                    .collect();
                Some(Header {
                    offset,
                    separator,
                    names,
                    missing,
                })
            });
            let here =
                candidates.min_by_key(|header| (header.missing.len(), Reverse(header.names.len())));
            best = best
                .into_iter()
                .chain(here)
                .min_by_key(|header| header.missing.len());
            if best
                .as_ref()
                .is_some_and(|header| header.missing.is_empty())
            {
                break;
            }
        }
        offset += line.len();
    }
    best
}
