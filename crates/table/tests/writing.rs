//! Rows through columns into each format.

use std::net::Ipv4Addr;

use whichcca_table::{Column, Format, Kind, Sheet, SortKey, Value, Writer};

#[derive(Default)]
struct Flow {
    name: String,
    host: Option<Ipv4Addr>,
    bytes: Option<i64>,
    rate: f64,
    start: i64,
    tags: Vec<String>,
    odds: Vec<(String, f32)>,
    changes: Vec<(f64, &'static str)>,
}

fn columns() -> Vec<Column<Flow>> {
    let changes = Kind::Records(&[("time_s", Kind::Float), ("to", Kind::Text)]);
    vec![
        Column::new("name", Kind::Text, "", |it: &Flow| (&it.name).into()),
        Column::new("host", Kind::Text, "", |it: &Flow| {
            it.host.as_ref().map(|host| Value::Shown(host)).into()
        }),
        Column::new("bytes", Kind::Int, "", |it: &Flow| it.bytes.into()),
        Column::new("rate", Kind::Float, "", |it: &Flow| it.rate.into()).decimals(3),
        Column::new("idle", Kind::Bool, "", |it: &Flow| (it.rate == 0.0).into()),
        Column::new("start", Kind::Time, "", |it: &Flow| Value::Time(it.start)),
        Column::new("tags", Kind::TextList, "", |it: &Flow| {
            it.tags.iter().collect()
        }),
        Column::new("odds", Kind::FloatMap, "", |it: &Flow| (&it.odds).into()),
        Column::new("changes", changes, "", |it: &Flow| (&it.changes).into()),
    ]
}

fn flows() -> [Flow; 2] {
    let full = Flow {
        name: "a \"b\",\n".into(),
        host: Some(Ipv4Addr::new(192, 0, 2, 1)),
        bytes: Some(5_000_000_000),
        rate: 12.34567,
        start: 1_709_211_909_000_250_999,
        tags: vec!["x".into(), "y".into()],
        odds: vec![("x".into(), 0.9), ("y".into(), 0.1)],
        changes: vec![(1.5, "x"), (2.0, "y")],
    };
    [
        full,
        Flow {
            rate: f64::NAN,
            ..Flow::default()
        },
    ]
}

fn write<T>(format: Format, columns: &[Column<T>], rows: &[T]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), format, columns).unwrap();
    rows.iter().for_each(|row| writer.write(row).unwrap());
    writer.finish().unwrap()
}

fn text<T>(format: Format, columns: &[Column<T>], rows: &[T]) -> String {
    String::from_utf8(write(format, columns, rows)).unwrap()
}

fn floats(count: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..count)
        .map(|_| (rng.f64() - 0.5) * 10f64.powi(rng.i32(-9..20)))
        .collect()
}

fn float_column() -> Column<f64> {
    Column::new("x", Kind::Float, "", |&it: &f64| it.into())
}

#[test]
fn json_has_one_object_a_line() {
    let lines = text(Format::Json, &columns(), &flows());
    let rows: Vec<serde_json::Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let full = serde_json::json!({
        "name": "a \"b\",\n", "host": "192.0.2.1", "bytes": 5_000_000_000i64, "rate": 12.346,
        "idle": false, "start": "2024-02-29T13:05:09.000250Z", "tags": ["x", "y"],
        "odds": {"x": 0.9, "y": 0.1},
        "changes": [{"time_s": 1.5, "to": "x"}, {"time_s": 2.0, "to": "y"}],
    });
    let empty = serde_json::json!({
        "name": "", "host": null, "bytes": null, "rate": null, "idle": false,
        "start": "1970-01-01T00:00:00.000000Z", "tags": [], "odds": {}, "changes": [],
    });
    assert_eq!(rows, [full, empty]);
}

#[test]
fn json_writes_every_control_character_by_its_number() {
    let columns = [Column::new("x", Kind::Text, "", |it: &&str| (*it).into())];
    assert_eq!(
        text(Format::Json, &columns, &["\0\u{8}\t\n\u{c}\r\u{1b}\"\\/é"]),
        r#"{"x":"\u0000\u0008\u0009\u000a\u000c\u000d\u001b\"\\/é"}"#.to_owned() + "\n"
    );
}

#[test]
fn a_float_has_a_point_and_no_trailing_zeros() {
    let floats = [0.0, -1e-9, 1e-6, -0.05, 100.0, 10.5, 0.999_999_6, 1e11];
    assert_eq!(
        text(Format::Csv, &[float_column()], &floats),
        "x\n0.0\n0.0\n0.000001\n-0.05\n100.0\n10.5\n1.0\n100000000000.0\n"
    );
}

#[test]
fn csv_quotes_text_and_holds_nested_cells_as_json() {
    let expected = r#"name,host,bytes,rate,idle,start,tags,odds
"a ""b"",
",192.0.2.1,5000000000,12.346,false,2024-02-29T13:05:09.000250Z,"[""x"",""y""]","{""x"":0.9,""y"":0.1}"
,,,,false,1970-01-01T00:00:00.000000Z,[],{}
"#;
    assert_eq!(text(Format::Csv, &columns()[..8], &flows()), expected);
}

#[test]
fn a_formula_stays_text_and_is_read_back() {
    let names = ["=1+1", "@x", "-2+3", "-", "a;=1"];
    let columns = [Column::new("name", Kind::Text, "", |it: &&str| {
        (*it).into()
    })];
    let csv = text(Format::Csv, &columns, &names);
    assert_eq!(csv, "name\n\"'=1+1\"\n\"'@x\"\n\"'-2+3\"\n-\n\"a;=1\"\n");
    let sheet = Sheet::parse("t", csv.as_bytes(), &["name"]).unwrap();
    assert!(
        sheet
            .rows()
            .map(|row| row.text(sheet.field("name").unwrap()))
            .eq(names)
    );
}

#[test]
fn integers_are_spelled_as_the_standard_library_does() {
    let powers = (0..19).flat_map(|power| [10i64.pow(power) - 1, 10i64.pow(power)]);
    let ints: Vec<i64> = floats(5000)
        .iter()
        .map(|&it| it as i64)
        .chain(powers)
        .chain(0..10_000)
        .collect();
    let csv = text(
        Format::Csv,
        &[Column::new("n", Kind::Int, "", |&it: &i64| it.into())],
        &ints,
    );
    assert!(csv.lines().skip(1).eq(ints.iter().map(i64::to_string)));
}

#[test]
fn floats_are_within_half_their_last_decimal() {
    let floats = floats(5000);
    for decimals in [0, 3, 6, 8] {
        let csv = text(Format::Csv, &[float_column().decimals(decimals)], &floats);
        assert_eq!(csv.lines().count(), floats.len() + 1);
        for (line, float) in csv.lines().skip(1).zip(&floats) {
            let allowed = 0.5 * 0.1f64.powi(decimals.into()) + float.abs() * 1e-15;
            assert!(
                (line.parse::<f64>().unwrap() - float).abs() <= allowed,
                "{line} for {float}"
            );
            assert!(line.contains(['.', 'e']) && line != "-0.0", "{line}");
        }
    }
}

#[test]
fn a_part_of_a_row_gets_prefixed_columns() {
    let columns = [float_column()
        .decimals(1)
        .within("c2s_", |it: &Option<f64>| it.as_ref())];
    assert_eq!(
        text(Format::Csv, &columns, &[Some(0.26), None]),
        "c2s_x\n0.3\n\"\"\n"
    );
}

#[test]
fn a_cell_of_the_wrong_kind_is_an_error_in_every_format() {
    let formats = [
        Format::Json,
        Format::Csv,
        #[cfg(feature = "parquet")]
        Format::Parquet,
    ];
    for format in formats {
        for kind in [Kind::Int, Kind::Text, Kind::TextList] {
            let columns = [Column::new("x", kind, "", |&it: &f64| it.into())];
            let error = Writer::new(Vec::new(), format, &columns)
                .unwrap()
                .write(&0.5)
                .unwrap_err();
            assert!(error.to_string().contains("column `x`"));
        }
    }
}

#[test]
fn nulls_sort_last_in_both_directions() {
    for (name, expected) in [
        ("X", "[-3.0, -1.0, 2.0, NaN]"),
        ("-x", "[2.0, -1.0, -3.0, NaN]"),
    ] {
        let mut rows = [-1.0, f64::NAN, 2.0, -3.0];
        SortKey::parse(&[float_column()], name)
            .unwrap()
            .sort(&mut rows);
        assert_eq!(format!("{rows:?}"), expected);
    }
    let error = SortKey::parse(&columns(), "tags").err().unwrap();
    assert!(
        error
            .to_string()
            .ends_with("name, host, bytes, rate, idle, start")
    );
}

#[cfg(feature = "parquet")]
mod parquet_files {
    use std::io::Write;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Float64Type;
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder as Reader;

    use super::*;

    fn open(bytes: &[u8]) -> Reader<std::fs::File> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Reader::try_new(file).unwrap()
    }

    #[test]
    fn every_kind_reads_back_as_its_arrow_batch() {
        let mut builder = whichcca_table::BatchBuilder::new(&columns());
        flows().iter().for_each(|row| builder.push(row).unwrap());
        let batch = builder.take().unwrap();
        assert_eq!(
            batch["odds"]
                .as_map()
                .value(0)
                .column(1)
                .as_primitive::<Float64Type>()
                .values(),
            &[0.9, 0.1]
        );
        let mut reader = open(&write(Format::Parquet, &columns(), &flows()))
            .build()
            .unwrap();
        assert_eq!(reader.next().unwrap().unwrap().columns(), batch.columns());
    }

    #[test]
    fn a_table_without_rows_keeps_its_columns() {
        assert_eq!(
            open(&write(Format::Parquet, &columns(), &[]))
                .schema()
                .fields()
                .len(),
            9
        );
    }

    #[test]
    fn row_groups_are_bounded_and_hold_the_numbers_of_the_csv() {
        let floats = floats(70_000);
        let reader = open(&write(Format::Parquet, &[float_column()], &floats));
        assert_eq!(reader.metadata().num_row_groups(), 2);
        let batches = reader.build().unwrap().map(Result::unwrap);
        let stored =
            batches.flat_map(|batch| batch["x"].as_primitive::<Float64Type>().values().to_vec());
        let csv = text(Format::Csv, &[float_column()], &floats);
        assert!(stored.eq(csv.lines().skip(1).map(|line| line.parse::<f64>().unwrap())));
    }
}
