//! The sites that an earlier run wrote to an output.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use whichcca_table::{Format, Sheet, Writer};

use crate::SiteRow;

/// How every row begins in JSON.
const JSON_START: &[u8] = br#"{"file":"#;
/// CSV is parsed in pieces of about this size, as a census can outgrow the memory.
const PIECE_BYTES: usize = 1 << 20;

/// An output that no other census can take while this value lives.
#[derive(Debug)]
pub struct Resumed {
    urls: HashSet<String>,
    _locked: File,
}

impl Resumed {
    /// Opens or creates a file of rows in JSON or CSV, and removes a last row that was cut off. A
    /// file with anything else in it is refused and left as it is.
    pub fn open(path: &Path, format: Format) -> Result<Self> {
        let open = || {
            let file = (File::options().read(true).append(true).create(true)).open(path)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                bail!("another census is writing to it");
            }
            let (urls, whole_bytes) = read(BufReader::new(&file), format)?;
            file.set_len(whole_bytes)?;
            Ok(Self {
                urls,
                _locked: file,
            })
        };
        open().with_context(|| format!("cannot go on with {}", path.display()))
    }

    /// Whether a row has this `url`.
    pub fn has(&self, url: &str) -> bool {
        self.urls.contains(url)
    }
}

/// The `url` of each whole row, and where the last whole row ends.
fn read(mut rows: impl BufRead, format: Format) -> Result<(HashSet<String>, u64)> {
    let header = Writer::new(Vec::new(), format, &SiteRow::columns())?.finish()?;
    let is_json = format == Format::Json;
    let start = if is_json { JSON_START } else { &header };
    let (mut urls, mut whole_bytes) = (HashSet::new(), 0);
    let (mut line, mut csv_piece) = (Vec::new(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        rows.read_until(b'\n', &mut line)?;
        let foreign = || format!("line {number} is not what this census writes; name another file");
        let json = is_json.then(|| serde_json::from_slice::<serde_json::Value>(&line));
        // An editor may drop the last line's end.
        let is_whole = line.ends_with(b"\n") || matches!(json, Some(Ok(_)));
        if number == 1 {
            ensure!(may_start_with(&line, start), foreign());
        } else if is_json && !is_whole {
            // After a power failure, a file system may leave zeros in place of the last write.
            let written = line.split(|&byte| byte == 0).next().unwrap_or_default();
            ensure!(may_start_with(written, start), foreign());
        }
        match json {
            Some(row) if is_whole && !line.trim_ascii().is_empty() => {
                let row = row.with_context(foreign)?;
                urls.insert(row["url"].as_str().with_context(foreign)?.to_owned());
            }
            None if is_whole => csv_piece.extend(&line),
            _ => {}
        }
        if !is_json && (!is_whole || csv_piece.len() > PIECE_BYTES) {
            let table = [&header[..], &std::mem::take(&mut csv_piece)].concat();
            let sheet = Sheet::parse("the table", &table, &["url"])?;
            let url = sheet.field("url")?;
            urls.extend(sheet.rows().map(|row| row.text(url).to_owned()));
        }
        if !is_whole {
            break;
        }
        whole_bytes += line.len() as u64;
    }
    Ok((urls, whole_bytes))
}

/// Whether `line`, which may have been cut off, begins with `start`.
fn may_start_with(line: &[u8], start: &[u8]) -> bool {
    line.starts_with(start) || start.starts_with(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_at_any_byte_gives_its_whole_rows() {
        let urls = ["a.example", "-b.example/1,\"2\"3"];
        for format in [Format::Json, Format::Csv] {
            let mut writer = Writer::new(Vec::new(), format, &SiteRow::columns()).unwrap();
            for url in urls {
                writer.write(&SiteRow::new(url.into(), url.into())).unwrap();
            }
            let file = writer.finish().unwrap();
            for cut in 0..=file.len() {
                let (found, end) = read(&file[..cut], format).unwrap();
                // A row of JSON is whole without its line's end.
                let lacks_only_end = format == Format::Json && file.get(cut) == Some(&b'\n');
                let lines = file[..cut + usize::from(lacks_only_end)]
                    .split_inclusive(|&byte| byte == b'\n');
                let whole: Vec<_> = lines.filter(|line| line.ends_with(b"\n")).collect();
                assert_eq!(end as usize, whole.concat().len().min(cut));
                let rows = whole
                    .len()
                    .saturating_sub(usize::from(format == Format::Csv));
                assert_eq!(found, urls[..rows].iter().map(|&it| it.into()).collect());
            }
        }
    }

    #[test]
    fn a_last_line_is_removed_only_if_it_is_the_start_of_a_row() {
        let row = "{\"file\":\"a\",\"url\":\"a\"}\n";
        let end_after = |last: &str| {
            let rows = read(format!("{row}{last}").as_bytes(), Format::Json);
            rows.ok().map(|(_, end)| end as usize)
        };
        assert_eq!(["{\"fi", "\0\0"].map(end_after), [Some(row.len()); 2]);
        assert_eq!(["notes", "{\"file\":\"a.pcap\"}"].map(end_after), [None; 2]);
    }

    #[test]
    fn a_file_of_something_else_is_refused() {
        for format in [Format::Json, Format::Csv] {
            for text in ["notes", "url\na.example\n", "{\"file\":\"a.pcap\"}\n"] {
                assert!(read(text.as_bytes(), format).is_err(), "{text}");
            }
        }
    }
}
