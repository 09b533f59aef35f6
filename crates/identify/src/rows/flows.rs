//! The table of `flows`: one row for each connection.

use std::sync::Arc;

use whichcca_cause::Finding;
use whichcca_flow::{Connection, seconds};
use whichcca_table::Kind::{Bool, Float, Int, Text, Time};
use whichcca_table::{Column, Value};

use super::causes::{self, diagnose_senders};
use super::measures::{captured, columns, decryption, measures, shown};
use super::{Analysis, Batch, Label, Labels, Query, RowCollector, Sink, Totals, WiresharkFilter};

/// Measures every connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flows;

/// One connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowRow {
    /// The capture's path as given.
    pub file: Arc<str>,
    /// Its measures, without steps.
    pub connection: Connection,
    /// What held down the client's data, and the server's.
    pub findings: [Finding; 2],
    /// `tcp` or `quic`.
    pub transport: &'static str,
    /// Selects it in Wireshark.
    pub wireshark_filter: WiresharkFilter,
    /// The names and autonomous systems of the client and the server.
    pub labels: Labels,
}

impl Analysis for Flows {
    type Row = FlowRow;

    fn connection(&self, connection: Connection, collector: &mut RowCollector<'_, FlowRow>) {
        self.connections(vec![connection], collector);
    }

    fn connections(
        &self,
        mut connections: Vec<Connection>,
        collector: &mut RowCollector<'_, FlowRow>,
    ) {
        connections.retain(|it| collector.admits_size(it.c2s.bytes.saturating_add(it.s2c.bytes)));
        let senders: Vec<_> = connections
            .iter()
            .flat_map(Connection::directions)
            .collect();
        let diagnoses = diagnose_senders(&senders);
        for (mut connection, [c2s, s2c]) in connections.into_iter().zip(diagnoses.as_chunks().0) {
            connection.c2s = connection.c2s.without_steps();
            connection.s2c = connection.s2c.without_steps();
            let file = collector.file.clone();
            let labels = collector.labels(&connection, connection.client);
            collector.rows.push(FlowRow {
                file,
                labels,
                transport: connection.transport().name(),
                wireshark_filter: WiresharkFilter::new(&connection),
                connection,
                findings: [c2s.finding, s2c.finding],
            });
        }
    }
}

impl Query for Flows {
    type Row = FlowRow;

    fn columns(&self) -> Vec<Column<FlowRow>> {
        let mut columns = columns! { row: FlowRow;
            file: Text "The capture's path as given." = &*row.file;
            client: Text "The end that sent the SYN or the ClientHello; without a handshake, the one with the higher port." = shown(&row.connection.client.address);
            client_port: Int "Its port." = row.connection.client.port;
            server: Text "The other end." = shown(&row.connection.server.address);
            server_port: Int "Its port." = row.connection.server.port;
            packets: Int "Packets of both directions, as captured." = row.connection.c2s.packets + row.connection.s2c.packets;
            payload_bytes: Int "Payload of both directions as captured, with retransmissions and duplicates." = row.connection.c2s.payload_bytes + row.connection.s2c.payload_bytes;
        };
        let measures = measures();
        let c2s = |it: &Column<_>| it.within("c2s_", |row: &FlowRow| captured(&row.connection.c2s));
        let s2c = |it: &Column<_>| it.within("s2c_", |row: &FlowRow| captured(&row.connection.s2c));
        let found = |way: usize, columns: Vec<Column<Finding>>| {
            let within = move |it: Column<_>| {
                it.within(["c2s_", "s2c_"][way], move |row: &FlowRow| {
                    Some(&row.findings[way])
                })
            };
            columns.into_iter().map(within)
        };
        columns.extend(measures.iter().map(c2s).chain(found(0, causes::sides())));
        columns.extend(measures.iter().map(s2c).chain(found(1, causes::sides())));
        columns.extend(columns! { row: FlowRow;
            start: Time "The time of the first packet, in UTC." = Value::Time(row.connection.start);
            duration_s: Float "The time from the first packet to the last." = seconds(row.connection.end - row.connection.start);
            one_sided: Bool "Whether only one direction was captured. The other's measures are then null." = row.connection.c2s.packets.min(row.connection.s2c.packets) == 0;
            transport: Text "`tcp` or `quic`." = row.transport;
            wireshark_filter: Text "A display filter for its packets, by its addresses, ports and time." = shown(&row.wireshark_filter);
        });
        for way in 0..2 {
            columns.extend(found(way, causes::causes()).chain(found(way, causes::shares())));
        }
        let of_both = |it: &Column<Labels>| it.within("", |row: &FlowRow| Some(&row.labels));
        columns.extend(Labels::name_column().iter().map(of_both));
        for (end, prefix) in ["client_", "server_"].into_iter().enumerate() {
            let of_end = |it: &Column<Label>| {
                it.within(prefix, move |row: &FlowRow| Some(&row.labels.0[end]))
            };
            columns.extend(Label::system_columns().iter().map(of_end));
        }
        columns.extend(decryption(|row: &FlowRow| Some(&row.connection.c2s)));
        columns
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, FlowRow>) -> Option<Totals> {
        batch.run(self, sink)
    }
}
