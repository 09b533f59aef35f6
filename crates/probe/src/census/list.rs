//! Reads a list of sites as people save it: one a line, with comments, or a ranked table.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use whichcca_identify::capture::is_stdin;

use crate::Url;

/// Tranco's full list has about 100 MB.
const MAX_LIST_BYTES: u64 = 256 << 20;
/// Words that head a column, and so are no host.
const HEADINGS: [&str; 12] = [
    "address", "domain", "host", "hostname", "link", "name", "origin", "rank", "site", "target",
    "url", "website",
];
/// What a spreadsheet writes for a formula that failed. They begin no comment.
const CELL_ERRORS: [&str; 6] = ["#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"];
/// How much of a bad line is kept.
const EXCERPT_BYTES: usize = 200;

/// One site of a list.
pub struct Entry {
    /// The `url` of its row: the site as it is written, but for any password.
    pub text: String,
    /// The site with any password, or else where the line is and why it names none. A parsed URL
    /// would take several times the memory.
    pub(super) site: Result<String, String>,
}

/// The sites in a file, or for `-` on standard input, in their order and each once.
pub fn read_list(path: &Path) -> Result<Vec<Entry>> {
    let read = || {
        let file: Box<dyn Read> = match is_stdin(path) {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path)?),
        };
        let mut bytes = Vec::new();
        file.take(MAX_LIST_BYTES + 1).read_to_end(&mut bytes)?;
        let most = MAX_LIST_BYTES >> 20;
        ensure!(
            bytes.len() as u64 <= MAX_LIST_BYTES,
            "a list may have at most {most} MiB"
        );
        parse(&bytes, &path.display().to_string())
    };
    read().with_context(|| path.display().to_string())
}

fn parse(bytes: &[u8], file: &str) -> Result<Vec<Entry>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !text.contains('\0'),
        "not a text file; unpack it, or save it as CSV"
    );
    let text = text.replace("\r\n", "\n");
    let lines = || text.split(['\n', '\r']).map(without_comment);
    let separator = separator(lines());
    let (mut entries, mut seen, mut titles) = (Vec::new(), HashSet::new(), HashSet::new());
    for (index, line) in lines().enumerate() {
        let cells = cells(line, separator);
        let entry = match site(&cells) {
            Some((word, url)) => Entry {
                text: url.as_given().into(),
                site: Ok(word.into()),
            },
            None if cells.is_empty() || titles.contains(line) => continue,
            None if entries.is_empty() && !line.contains("://") => {
                titles.insert(line);
                continue;
            }
            None if cells.iter().any(|cell| is_heading(cell)) => {
                // One word above a header was a title, though it could be a host.
                if matches!(&entries[..], [Entry { text, .. }] if !text.contains(['.', ':'])) {
                    entries.clear();
                }
                continue;
            }
            None => Entry {
                // What stands before an @ may be a password. The @ stays, so that the rest is not
                // taken for a repeat of a site.
                text: excerpt(&line[line.rfind('@').unwrap_or(0)..]),
                site: Err(format!(
                    "{file}, line {}: neither a domain nor an http:// or https:// URL",
                    index + 1
                )),
            },
        };
        if seen.insert(entry.text.clone()) {
            entries.push(entry);
        }
    }
    let has_site = entries.iter().any(|entry| entry.site.is_ok());
    ensure!(has_site, "no site in it; write one domain or URL a line");
    Ok(entries)
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}' | '\u{200b}' | '\u{1a}')
}

fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
    start.trim_matches(is_padding).into()
}

/// A `#` inside a word begins a URL's fragment.
fn without_comment(line: &str) -> &str {
    let marks = line.match_indices('#').map(|(at, _)| line.split_at(at));
    let mut marks = marks.filter(|(_, rest)| !CELL_ERRORS.iter().any(|it| rest.starts_with(it)));
    let comment = marks.find(|(before, _)| before.chars().next_back().is_none_or(is_padding));
    let before = comment.map(|(before, _)| before);
    let line = before.unwrap_or(line).trim();
    if line.starts_with("```") { "" } else { line }
}

/// The separator that most lines have outside a URL's path, where a comma or semicolon is common.
fn separator<'t>(lines: impl Iterator<Item = &'t str> + Clone) -> char {
    let before_path = |line: &'t str| {
        let start = line.find("://").map_or(0, |at| at + 3);
        line[start..]
            .find('/')
            .map_or(line, |at| &line[..start + at])
    };
    let lines_with = |separator: &char| {
        let starts = lines.clone().map(before_path);
        starts.filter(|start| start.contains(*separator)).count()
    };
    // Of equals the last is taken, and no URL has a tab.
    let commonest = ['|', ';', ',', '\t'].into_iter().max_by_key(lines_with);
    commonest.unwrap_or('\t')
}

/// The cells that are not empty. A separator between quotes is part of its cell.
fn cells(line: &str, separator: char) -> Vec<&str> {
    let mut is_quoted = false;
    let cells = line.split(|c| {
        is_quoted ^= c == '"';
        c == separator && !is_quoted || c == '\t'
    });
    let cells = cells.map(|cell| cell.trim_matches(is_padding));
    cells.filter(|cell| !cell.is_empty()).collect()
}

/// The first cell that names a site, perhaps after a rank or a bullet.
fn site<'t>(cells: &[&'t str]) -> Option<(&'t str, Url)> {
    let is_word = |word: &&str| word.contains(char::is_alphabetic) || is_address(word);
    let firsts = cells
        .iter()
        .filter_map(|it| it.split_whitespace().find(is_word));
    let words = cells
        .iter()
        .flat_map(|it| it.split_whitespace().filter(is_word));
    let is_alone = words.count() == 1;
    firsts.into_iter().find_map(|word| {
        let word = word.trim_end_matches([',', ';']).trim_matches(is_padding);
        let url: Url = word.parse().ok()?;
        let host = url.host_and_port().0;
        let is_in_name = |c: char| c.is_alphanumeric() || "-._".contains(c);
        let is_name = !host.starts_with('.') && host.chars().all(is_in_name);
        // A host without a dot could be any word, so it must stand alone.
        let is_lone_name = is_alone && !is_heading(host);
        let is_bare_site = (is_address(word) || is_name && (host.contains('.') || is_lone_name))
            && !word.split('/').next()?.contains('@');
        (word.contains("://") || is_bare_site).then_some((word, url))
    })
}

fn is_heading(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let is_it = |heading| matches!(word.strip_prefix(heading), Some("" | "s"));
    HEADINGS.into_iter().any(is_it)
}

/// Whether `word` starts with an IP address in full. A URL parser takes any number for one.
fn is_address(word: &str) -> bool {
    let host = match word.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => word.split([':', '/', ',', ';']).next(),
    };
    host.is_some_and(|host| host.parse::<IpAddr>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sites(text: &str) -> Vec<String> {
        let entries = parse(text.as_bytes(), "list").unwrap();
        let shown = entries
            .into_iter()
            .map(|it| it.site.err().unwrap_or(it.text));
        shown.collect()
    }

    #[test]
    fn every_usual_form_of_a_list_gives_the_same_sites() {
        for text in [
            "a.example\nb.example",
            "\u{feff}# mine\r\n\r\n  a.example # first\r\nb.example\r\na.example\r\n",
            "1,a.example\n#N/A,b.example\n",
            "Values,\nrank,domain\n1,a.example\n2,b.example",
            "Top sites, May\n\nrank;domain;share\n1;\"a.example\";0,5\n;;\nrank;domain;share\n2;b.example;1",
            "GlobalRank,Owner,Domain,TLD\n1,\"Doe, me@c.example\",a.example,com\n2,Roe,b.example,com",
            "domain\r1. a.example\r- b.example,\r",
            "a.example\t1.5\nb.example\t2",
        ] {
            assert_eq!(sites(text), ["a.example", "b.example"], "{text}");
        }
    }

    #[test]
    fn urls_and_addresses_are_kept_whole() {
        let text = "http://a.example/w_1,h_2;x#top\n192.0.2.1:8080\n[2001:db8::1]\nintranet";
        assert_eq!(sites(text), text.lines().collect::<Vec<_>>());
        let ranked = "origin,rank\nhttps://a.example/,1000\n\"https://b.example/1,2\",1000";
        assert_eq!(
            sites(ranked),
            ["https://a.example/", "https://b.example/1,2"]
        );
    }

    #[test]
    fn a_password_is_kept_for_the_request_and_out_of_the_row() {
        let entries = parse(
            b"http://me:secret@a.example\nftp://me:secret@b.example",
            "list",
        )
        .unwrap();
        assert_eq!(entries[0].site.as_deref(), Ok("http://me:secret@a.example"));
        assert_eq!(
            [&entries[0].text, &entries[1].text],
            ["http://a.example/", "@b.example"]
        );
    }

    #[test]
    fn a_mail_address_does_not_hide_the_site_of_its_domain() {
        let found = sites("a.example\nme@b.example\nb.example");
        assert!(found[1].starts_with("list, line 2: "), "{found:?}");
        assert_eq!(found[2..], ["b.example"]);
    }

    #[test]
    fn a_bad_line_is_placed_and_the_others_are_kept() {
        let found = sites("a.example\n\nftp://b.example\n12345\nc.example");
        assert!(found[1].starts_with("list, line 3: "), "{found:?}");
        assert!(found[2].starts_with("list, line 4: "), "{found:?}");
        assert_eq!(found[3], "c.example");
        for refused in ["", "# only this", "PK\x03\x04\0"] {
            assert!(parse(refused.as_bytes(), "list").is_err());
        }
    }
}
