//! What the tables show of each kind of row.

use anstyle::{AnsiColor, Style};
use whichcca_identify::cause::{Cause, Finding, Side};
use whichcca_identify::flow::{Direction, seconds};
use whichcca_identify::rows::{CensusRow, Estimate, FlowRow, HostRow, SenderRow};
use whichcca_identify::{Decision, Verdict};
use whichcca_table::{Column, Value};

use super::labels::Extras;
use super::units::{count, figure, probability, size, sparkline};
use super::view::{Cell, FAINT, Field, Minor, Screen, View};

/// From this width on, a sparkline has its full length.
const WIDE: usize = 120;
/// A less confident verdict is coloured as a doubt.
const SURE: f64 = 0.9;

/// The table of `identify`.
pub fn senders(screen: Screen) -> View<SenderRow> {
    let end = |side: usize| move |row: &SenderRow| row.ends.map(|ends| ends[side].to_string());
    let measure = |of: fn(&Direction) -> Option<f64>| {
        move |row: &SenderRow| row.measures.as_ref().and_then(of)
    };
    let stride = if screen.width < WIDE { 2 } else { 1 };
    View {
        fields: vec![
            Field::text("Sender", 0, end(0)).sorted_as("src"),
            Field::text("Receiver", 0, end(1)).sorted_as("dst"),
            Field::text("Verdict", 0, |row: &SenderRow| verdict(&row.decision)),
            Field::text("Window", 1, move |row: &SenderRow| window(row, stride)),
            Field::measure("Size", 2, measure(|it| Some(it.bytes as f64)), bytes),
            Field::measure("Seconds", 6, measure(Direction::duration), figure),
            Field::measure("Mbit/s", 3, measure(rate), figure),
            Field::measure("RTT ms", 4, measure(rtt), ms),
            Field::measure("Loss %", 5, measure(loss), figure),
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
            notes.extend(limit(row));
            notes.extend(
                row.finding
                    .advice()
                    .map(|advice| format!("advice: {advice}")),
            );
            notes.extend(row.measures.as_ref().and_then(quic_note));
            notes.extend(capture_faults(row));
            notes
        },
        minor: None,
    }
}

/// The sparkline of a sender's window, with one in `stride` of its points.
pub fn window(row: &SenderRow, stride: usize) -> Cell {
    match &row.window {
        Some(points) => Cell(sparkline(points, stride), AnsiColor::Cyan.on_default()),
        None => None.into(),
    }
}

fn quic_note(sender: &Direction) -> Option<String> {
    sender.quic.map(|_| match sender.is_opaque() {
        true => "QUIC, measured by sizes and times alone".into(),
        false => "QUIC, decrypted".into(),
    })
}

/// The table of `identify` with the columns of `extras`.
pub fn labelled_senders(screen: Screen, extras: Extras) -> View<SenderRow> {
    let labels = extras.fields(|row: &SenderRow| row.labels.name(), SenderRow::sender_label);
    senders(screen).with_fields_after("Receiver", labels)
}

/// The table of `identify`, with the senders that were too short last. Unless `all`, many of
/// them are only counted.
pub fn answers_first(screen: Screen, extras: Extras, all: bool) -> View<SenderRow> {
    let summary: fn(usize) -> String =
        |count| format!("{count} senders were too short for a verdict; --all lists them.");
    View {
        minor: Some(Minor {
            is_minor: SenderRow::is_too_short,
            summary: (!all).then_some(summary),
        }),
        ..labelled_senders(screen, extras)
    }
}

fn limit(row: &SenderRow) -> Option<String> {
    let mut limit = format!("limited by the {}", row.finding.side?.name());
    if let Some(cause) = row
        .finding
        .cause
        .filter(|&cause| cause != Cause::Application)
    {
        limit += &format!(" ({})", cause.name().replace('_', " "));
    }
    match row
        .limit
        .as_ref()
        .filter(|&sentence| !row.reason.contains(sentence))
    {
        Some(sentence) => Some(format!("{limit}: {sentence}")),
        None => Some(limit),
    }
}

fn capture_faults(row: &SenderRow) -> Option<String> {
    let sender = row.measures.as_ref().filter(|it| !it.faults.is_empty())?;
    let faults: Vec<_> = sender.faults.iter().map(|it| it.sentence(sender)).collect();
    Some(format!("capture: {}", faults.join("; ")))
}

/// The table of `identify --by host`.
pub fn hosts(extras: Extras) -> View<HostRow> {
    fn text(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
    let pacing = |row: &HostRow| text(row.stack.pacing.map(|on| if on { "yes" } else { "no" }));
    View {
        notes: |row: &HostRow| {
            [row.reason.clone()]
                .into_iter()
                .chain(also_possible(&row.decision))
                .collect()
        },
        ..View::new(vec![
            Field::text("Host", 0, |row: &HostRow| row.src.to_string()).sorted_as("src"),
            Field::text("Verdict", 0, |row: &HostRow| verdict(&row.decision)),
            Field::number("Flows", 1, |row: &HostRow| row.flows.to_string()),
            Field::number("Size", 1, |row: &HostRow| size(row.bytes)).sorted_as("bytes"),
            Field::number("IW", 2, |row: &HostRow| text(row.stack.initial_window))
                .sorted_as("initial_window"),
            Field::number("MSS", 2, |row: &HostRow| text(row.stack.mss)),
            Field::number("Scale", 2, |row: &HostRow| text(row.stack.window_scale))
                .sorted_as("window_scale"),
            Field::text("Paced", 2, pacing).sorted_as("pacing"),
            Field::text("OS", 2, |row: &HostRow| text(row.stack.os)),
            Field::text("Options", 3, |row: &HostRow| text(row.stack.option_order))
                .sorted_as("option_order"),
        ])
    }
    .with_fields_after(
        "Host",
        extras.fields(|row: &HostRow| row.label.name.as_ref(), |row| &row.label),
    )
}

/// The table of `identify --by name`.
pub fn names(extras: Extras) -> View<HostRow> {
    let mut view = hosts(extras);
    view.fields.swap(0, 1);
    view
}

/// The first field of `identify --by prefix`.
pub fn prefix() -> Field<CensusRow> {
    Field::text("Prefix", 0, |row: &CensusRow| {
        row.prefix.map(|prefix| prefix.to_string())
    })
}

/// The table of a census, after the field that names each row's `network`.
pub fn census(network: Option<Field<CensusRow>>) -> View<CensusRow> {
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
    let fields = network.into_iter().chain([
        Field::text("Verdict", 0, |row: &CensusRow| row.verdict.clone()),
        Field::number("Flows", 1, |row: &CensusRow| {
            row.flows.map(|it| it.to_string())
        }),
        Field::number("Flows %", 2, percent(|row| row.flow_share)).sorted_as("flow_share"),
        Field::number("Est. flows %", 1, estimate(|row| row.estimated_flow_share))
            .sorted_as("estimated_flow_share"),
        Field::number("Size", 2, |row: &CensusRow| size(row.bytes)).sorted_as("bytes"),
        Field::number("Bytes %", 3, percent(|row| row.byte_share)).sorted_as("byte_share"),
        Field::number("Est. bytes %", 1, estimate(|row| row.estimated_byte_share))
            .sorted_as("estimated_byte_share"),
        Field::number("Traffic %", 4, percent(|row| Some(row.traffic_share)))
            .sorted_as("traffic_share"),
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
pub fn flows(extras: Extras) -> View<FlowRow> {
    fn busier_way(row: &FlowRow) -> usize {
        usize::from(row.connection.c2s.payload_bytes <= row.connection.s2c.payload_bytes)
    }
    fn busier(row: &FlowRow) -> &Direction {
        [&row.connection.c2s, &row.connection.s2c][busier_way(row)]
    }
    fn finding(row: &FlowRow) -> &Finding {
        &row.findings[busier_way(row)]
    }
    let measure = |of: fn(&Direction) -> Option<f64>| move |row: &FlowRow| of(busier(row));
    let sent = |it: &Direction| (it.packets > 0).then_some(it.bytes as f64);
    let duration = |row: &FlowRow| Some(seconds(row.connection.end - row.connection.start));
    let packets = |row: &FlowRow| row.connection.c2s.packets + row.connection.s2c.packets;
    let labels = extras.fields(|row: &FlowRow| row.labels.name(), |row| &row.labels.0[1]);
    View {
        group: |row: &FlowRow| &row.file,
        ..View::new(vec![
            Field::text("Client", 0, |row: &FlowRow| {
                row.connection.client.to_string()
            }),
            Field::text("Server", 0, |row: &FlowRow| {
                row.connection.server.to_string()
            }),
            Field::number("Packets", 8, move |row: &FlowRow| packets(row).to_string()),
            Field::measure(
                "Up",
                1,
                move |row: &FlowRow| sent(&row.connection.c2s),
                bytes,
            ),
            Field::measure(
                "Down",
                1,
                move |row: &FlowRow| sent(&row.connection.s2c),
                bytes,
            ),
            Field::measure("Seconds", 5, duration, figure),
            Field::measure("Mbit/s", 2, measure(rate), figure),
            Field::measure("RTT ms", 3, measure(rtt), ms),
            Field::measure(
                "Queue ms",
                7,
                measure(|it| it.loaded_rtt().map(|rtt| rtt.median - rtt.min)),
                ms,
            ),
            Field::measure("Jitter ms", 9, measure(|it| it.loaded_rtt()?.jitter), ms),
            Field::measure("Loss %", 4, measure(loss), figure),
            Field::word("Limited by", 6, |row| finding(row).side.map(Side::name)),
            Field::word("Cause", 6, |row| finding(row).cause.map(Cause::name)),
        ])
    }
    .with_fields_after("Server", labels)
}

/// Every column under its own name. On a narrow screen `file` is dropped first, and then the last ones.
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
        Some(confidence) => {
            let colour = if confidence < SURE {
                AnsiColor::Yellow
            } else {
                AnsiColor::Green
            };
            let version = match decision.variant.as_deref() {
                Some("bbr1") => " v1",
                Some("bbr3") => " v2/v3",
                _ => "",
            };
            Cell(
                format!("{name}{version} {}", probability(confidence)),
                bold(colour),
            )
        }
        None if *name == Verdict::Unknown => Cell(name.to_string(), bold(AnsiColor::Magenta)),
        None => Cell(name.to_string(), FAINT),
    }
}

/// The other algorithms that fit, after the family if there is no name.
pub fn also_possible(decision: &Decision) -> Option<String> {
    let others = &decision.also_possible;
    let lead = if decision.confidence.is_some() {
        "also possible"
    } else {
        "possible"
    };
    let others = (!others.is_empty()).then(|| format!("{lead}: {}", others.join(", ")));
    let family = decision.family.zip(decision.family_confidence);
    let family = family
        .filter(|_| decision.confidence.is_none())
        .map(|(family, confidence)| {
            format!(
                "{} family {}",
                family.name().replace('_', "-"),
                probability(confidence)
            )
        });
    family
        .into_iter()
        .chain(others)
        .reduce(|family, others| format!("{family}; {others}"))
}

fn ms(seconds: f64) -> String {
    figure(seconds * 1e3)
}

fn bytes(bytes: f64) -> String {
    size(bytes as u64)
}

fn rate(sender: &Direction) -> Option<f64> {
    sender.goodput().map(|rate| rate / 1e6)
}

fn rtt(sender: &Direction) -> Option<f64> {
    sender.rtt.map(|rtt| rtt.min)
}

fn loss(sender: &Direction) -> Option<f64> {
    sender.data_span.and(sender.loss()).map(|loss| loss * 100.0)
}
