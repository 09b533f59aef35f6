//! What the tables show of each kind of row.

use anstyle::{AnsiColor, Style};
use whichcca_identify::flow::{Direction, seconds};
use whichcca_identify::rows::{CensusRow, Estimate, FlowRow, HostRow, SenderRow};
use whichcca_identify::{Decision, Verdict};
use whichcca_table::{Column, Value};

use super::table::{Cell, FAINT, Field, Screen, View};
use super::units::{count, figure, probability, size, sparkline};

/// From this width on, a sparkline has its full length.
const WIDE: usize = 120;
/// A less confident verdict is coloured as a doubt.
const SURE: f64 = 0.9;

/// The table of `identify`.
pub fn senders(screen: Screen) -> View<SenderRow> {
    let end = |side: usize| move |row: &SenderRow| row.ends.map(|ends| ends[side].to_string());
    let measure = |of: fn(&Direction) -> Option<String>| {
        move |row: &SenderRow| row.measures.as_ref().and_then(of)
    };
    let stride = if screen.width < WIDE { 2 } else { 1 };
    let window = move |row: &SenderRow| match &row.window {
        Some(points) => Cell(sparkline(points, stride), AnsiColor::Cyan.on_default()),
        None => None.into(),
    };
    View {
        fields: vec![
            Field::text("Sender", 0, end(0)),
            Field::text("Receiver", 0, end(1)),
            Field::text("Verdict", 0, |row: &SenderRow| verdict(&row.decision)),
            Field::text("Window", 1, window),
            Field::number("Size", 2, measure(|it| Some(size(it.bytes)))),
            Field::number("Seconds", 6, measure(|it| it.duration().map(figure))),
            Field::number("Mbit/s", 3, measure(rate)),
            Field::number("RTT ms", 4, measure(rtt)),
            Field::number("Loss %", 5, measure(loss)),
        ],
        group: |row| &row.file,
        notes: |row| {
            let mut notes = vec![row.reason.clone()];
            notes.extend(also_possible(&row.decision));
            notes.extend(row.changes.iter().map(|change| {
                format!(
                    "changed to {} after {} s",
                    change.verdict,
                    figure(change.time_s)
                )
            }));
            let limit = row.measures.as_ref().and_then(limited_by);
            notes.extend(limit.zip(row.limit.as_ref()).map(|(limit, sentence)| {
                match row.reason.contains(sentence) {
                    true => format!("limited by the {limit}"),
                    false => format!("limited by the {limit}: {sentence}"),
                }
            }));
            notes
        },
    }
}

/// The table of `identify --by host`.
pub fn hosts(_: Screen) -> View<HostRow> {
    fn text(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
    let pacing = |row: &HostRow| text(row.stack.pacing.map(|on| if on { "yes" } else { "no" }));
    View {
        notes: |row| {
            [row.reason.clone()]
                .into_iter()
                .chain(also_possible(&row.decision))
                .collect()
        },
        ..View::new(vec![
            Field::text("Host", 0, |row: &HostRow| row.src.to_string()),
            Field::text("Verdict", 0, |row: &HostRow| verdict(&row.decision)),
            Field::number("Flows", 1, |row: &HostRow| row.flows.to_string()),
            Field::number("Size", 1, |row: &HostRow| size(row.bytes)),
            Field::number("IW", 2, |row: &HostRow| text(row.stack.initial_window)),
            Field::number("MSS", 2, |row: &HostRow| text(row.stack.mss)),
            Field::number("Scale", 2, |row: &HostRow| text(row.stack.window_scale)),
            Field::text("Paced", 2, pacing),
            Field::text("Options", 3, |row: &HostRow| text(row.stack.option_order)),
        ])
    }
}

/// The table of `identify --by prefix` and `--by all`.
pub fn census(by_prefix: bool) -> View<CensusRow> {
    let percent = |of: fn(&CensusRow) -> Option<f64>| {
        move |row: &CensusRow| of(row).map(|share| format!("{:.1}", share * 100.0))
    };
    let estimate = |of: fn(&CensusRow) -> Option<Estimate>| {
        move |row: &CensusRow| {
            let Estimate { mean, low, high } = of(row)?;
            let (low, high) = ((low * 100.0).floor(), (high * 100.0).ceil());
            Some(format!("{:.1} ({low}-{high})", mean * 100.0))
        }
    };
    let prefix = |row: &CensusRow| row.prefix.map(|prefix| prefix.to_string());
    let prefix = by_prefix.then(|| Field::text("Prefix", 0, prefix));
    let fields = prefix.into_iter().chain([
        Field::text("Verdict", 0, |row: &CensusRow| row.verdict.clone()),
        Field::number("Flows", 1, |row: &CensusRow| {
            row.flows.map(|it| it.to_string())
        }),
        Field::number("Flows %", 2, percent(|row| row.flow_share)),
        Field::number("Est. flows %", 1, estimate(|row| row.estimated_flow_share)),
        Field::number("Size", 2, |row: &CensusRow| size(row.bytes)),
        Field::number("Bytes %", 3, percent(|row| row.byte_share)),
        Field::number("Est. bytes %", 1, estimate(|row| row.estimated_byte_share)),
        Field::number("Traffic %", 4, percent(|row| Some(row.traffic_share))),
    ]);
    View::new(fields.collect())
}

/// The last line of a table of `listed` senders or hosts.
pub fn left_out(noun: &str, listed: usize, left_out: u64) -> Vec<String> {
    let listed = count(listed as u64, noun);
    vec![match left_out {
        0 => format!("{listed}; no smaller ones left out."),
        _ => format!(
            "{listed}; {} left out (--all lists them).",
            count(left_out, "smaller one")
        ),
    }]
}

/// The table of `flows`.
pub fn flows(_: Screen) -> View<FlowRow> {
    fn busier(row: &FlowRow) -> &Direction {
        let (c2s, s2c) = (&row.connection.c2s, &row.connection.s2c);
        if c2s.payload_bytes > s2c.payload_bytes {
            c2s
        } else {
            s2c
        }
    }
    let measure = |of: fn(&Direction) -> Option<String>| move |row: &FlowRow| of(busier(row));
    let sent = |it: &Direction| (it.packets > 0).then(|| size(it.bytes));
    let duration = |row: &FlowRow| figure(seconds(row.connection.end - row.connection.start));
    let packets = |row: &FlowRow| row.connection.c2s.packets + row.connection.s2c.packets;
    View {
        group: |row| &row.file,
        ..View::new(vec![
            Field::text("Client", 0, |row: &FlowRow| {
                row.connection.client.to_string()
            }),
            Field::text("Server", 0, |row: &FlowRow| {
                row.connection.server.to_string()
            }),
            Field::number("Packets", 8, move |row: &FlowRow| packets(row).to_string()),
            Field::number("Up", 1, move |row: &FlowRow| sent(&row.connection.c2s)),
            Field::number("Down", 1, move |row: &FlowRow| sent(&row.connection.s2c)),
            Field::number("Seconds", 5, duration),
            Field::number("Mbit/s", 2, measure(rate)),
            Field::number("RTT ms", 3, measure(rtt)),
            Field::number(
                "Queue ms",
                7,
                measure(|it| it.rtt.map(|rtt| ms(rtt.median - rtt.min))),
            ),
            Field::number("Jitter ms", 9, measure(|it| it.rtt?.jitter.map(ms))),
            Field::number("Loss %", 4, measure(loss)),
            Field::text(
                "Limited by",
                6,
                measure(|it| limited_by(it).map(String::from)),
            ),
        ])
    }
}

/// Every column under its own name. On a narrow screen `file` goes first, and then the last ones.
pub fn plain<R: 'static>(columns: Vec<Column<R>>) -> View<R> {
    let field = |column: Column<R>| {
        let rank = if column.name == "file" { 2 } else { 1 };
        Field::number(column.name.clone(), rank, move |row| {
            match column.get(row) {
                Value::Int(number) => Some(number.to_string()),
                Value::Float(number) => Some(format!("{number:.3}")),
                other => other.as_text(&mut String::new()).map(String::from),
            }
        })
    };
    View::new(columns.into_iter().map(field).collect())
}

/// The name and its confidence, coloured by how far it can be trusted.
pub fn verdict(decision: &Decision) -> Cell {
    let bold = |colour: AnsiColor| Style::new().bold().fg_color(Some(colour.into()));
    let name = &decision.verdict;
    match decision.confidence {
        Some(odds) => {
            let colour = if odds < SURE {
                AnsiColor::Yellow
            } else {
                AnsiColor::Green
            };
            Cell(format!("{name} {}", probability(odds)), bold(colour))
        }
        None if *name == Verdict::Unknown => Cell(name.to_string(), bold(AnsiColor::Magenta)),
        None => Cell(name.to_string(), FAINT),
    }
}

fn also_possible(decision: &Decision) -> Option<String> {
    let others = &decision.also_possible;
    let lead = if decision.confidence.is_some() {
        "also possible"
    } else {
        "possible"
    };
    (!others.is_empty()).then(|| format!("{lead}: {}", others.join(", ")))
}

fn ms(seconds: f64) -> String {
    figure(seconds * 1e3)
}

fn rate(sender: &Direction) -> Option<String> {
    sender.goodput().map(|rate| figure(rate / 1e6))
}

fn rtt(sender: &Direction) -> Option<String> {
    sender.rtt.map(|rtt| ms(rtt.min))
}

fn loss(sender: &Direction) -> Option<String> {
    sender
        .data_span
        .and(sender.loss())
        .map(|loss| figure(loss * 100.0))
}

fn limited_by(sender: &Direction) -> Option<&'static str> {
    Some(sender.limits?.main()?.name())
}
