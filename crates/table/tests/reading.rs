//! Tables as users save them.

use whichcca_table::{MAX_SHEET_BYTES, ReadError, Sheet};

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(String, Option<f64>)>, ReadError> {
    let sheet = Sheet::parse("t.csv", bytes.as_ref(), &["file", "rtt_ms"])?;
    let (file, rtt) = (sheet.field("file")?, sheet.field("rtt_ms")?);
    sheet
        .rows()
        .map(|row| Ok((row.text(file).into(), row.number(rtt)?)))
        .collect()
}

fn numbers(cells: &[&str]) -> Result<Vec<f64>, String> {
    let rows = read(format!("file;rtt_ms\na;{}", cells.join("\na;")))
        .map_err(|error| error.to_string())?;
    Ok(rows.into_iter().filter_map(|row| row.1).collect())
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let plain = "file,rtt_ms\na,1.5\nb,\n";
    let expected = [("a".to_owned(), Some(1.5)), ("b".to_owned(), None)];
    for text in [
        plain,
        "\u{feff}File;RTT (ms)\r\na;1,5\r\nb;NA\r\n",
        "file\trtt_ms\ra\t1.5\rb",
        "sep=|\nfile|rtt_ms\na|1.5\nb|",
        "\"Runs, by file\n\n,,\nrtt ms, file\n\n 1.5, \"a\"\n,,\n# later\nrtt ms,file\nnan,b,,\n",
        ",Unnamed: 0,file,rtt_ms\n0,0,a,1.5\n1,1,b,\n",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(utf16).unwrap(), expected);
}

#[test]
fn nameless_columns_are_not_listed() {
    let sheet = Sheet::parse("t", b",Unnamed: 0,File,Queue\n0,0,a,pie", &["file"]).unwrap();
    assert_eq!(
        sheet.fields().map(|field| field.1).collect::<Vec<_>>(),
        ["File", "Queue"]
    );
}

#[test]
fn numbers_are_read_in_any_spelling_that_leaves_no_doubt() {
    let cells = [
        "1.234,5",
        "1,234.5",
        "1 234,5",
        "1'234.5",
        "1,2345E+3",
        "+1234.5",
    ];
    assert_eq!(numbers(&cells).unwrap(), [1234.5; 6]);
    assert_eq!(numbers(&["−0,125", "1,234"]).unwrap(), [-0.125, 1.234]);
    assert_eq!(
        numbers(&["0.125", "1,234", "1.234"]).unwrap(),
        [0.125, 1234.0, 1.234]
    );
    assert_eq!(numbers(&["1.234"]).unwrap(), [1.234]);
}

#[test]
fn a_doubtful_number_is_refused() {
    for cells in [&["1,234"][..], &["0,5", "1.234"], &["0,5", "0.5", "1,234"]] {
        assert!(numbers(cells).unwrap_err().contains("may be 1.234 or 1234"));
    }
    for cell in ["1,2,3", "inf", "--1", "12 ms", "1 2"] {
        assert!(
            numbers(&[cell]).unwrap_err().ends_with("is not a number"),
            "{cell}"
        );
    }
}

#[test]
fn whole_numbers_must_be_whole_and_fit() {
    let sheet = Sheet::parse("t", b"port\n80.0\n80.5\n70000", &["port"]).unwrap();
    let field = sheet.field("port").unwrap();
    let ports: Vec<_> = sheet
        .rows()
        .map(|row| row.integer::<u16>(field).ok())
        .collect();
    assert_eq!(ports, [Some(Some(80)), None, None]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, message) in [
        (
            "Title\nfile,rtt_ms\n\n\"a\nb\",1\n\nc,slow",
            "t.csv, line 7: column \"rtt_ms\": \"slow\" is not a number",
        ),
        (
            "Title\nfile,delay\n",
            "line 2: no header row has the column `rtt_ms`; the closest is \"file, delay\"",
        ),
        ("file,rtt_ms\na,1,5", "line 2: 3 cells under a header of 2"),
        (
            "file,rtt_ms\n\"a,1\nb,2\n",
            "line 2: a quote is opened and never closed",
        ),
        ("file,rtt_ms,File\n", "two columns are named `file`"),
        ("PK\u{3}\u{4}\0\0", "not a text table"),
        ("\n", "the table is empty"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_SHEET_BYTES as u64 + 1).unwrap();
    assert!(
        Sheet::open(file.path(), &["a"])
            .unwrap_err()
            .problem
            .contains("at most 1024 MiB")
    );
}

#[test]
fn any_text_gives_rows_or_an_error_within_it() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = [
        "file,rtt_ms\n",
        ",",
        ";",
        "\"",
        "\n",
        "\r",
        "1",
        "234",
        ".",
        "é",
        " ",
        "'",
        "sep=",
        "\u{feff}",
    ];
    for _ in 0..500 {
        let text: String = (0..rng.usize(..30))
            .map(|_| rng.choice(pieces).unwrap())
            .collect();
        let lines = text.split(['\n', '\r']).count();
        let reach = read(&text).map_or_else(|error| error.line.unwrap_or(0), |rows| rows.len());
        assert!(reach <= lines, "{text:?}");
    }
}
