//! The table of `flows`: one row for each connection.

use std::sync::Arc;

use whichcca_flow::{Connection, seconds};
use whichcca_table::Kind::{Bool, Float, Int, Text, Time};
use whichcca_table::{Column, Value};

use super::measures::{captured, columns, measures, shown};
use super::{Analysis, Batch, Query, RowCollector, Sink, Totals, WiresharkFilter};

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
    /// `tcp`.
    pub transport: &'static str,
    /// Selects it in Wireshark.
    pub wireshark_filter: WiresharkFilter,
}

impl Analysis for Flows {
    type Row = FlowRow;

    fn connection(&self, mut connection: Connection, collector: &mut RowCollector<'_, FlowRow>) {
        if collector.admits_size(connection.c2s.bytes.saturating_add(connection.s2c.bytes)) {
            connection.c2s = connection.c2s.without_steps();
            connection.s2c = connection.s2c.without_steps();
            let file = collector.file.clone();
            collector.rows.push(FlowRow {
                file,
                transport: "tcp",
                wireshark_filter: WiresharkFilter::new(&connection),
                connection,
            });
        }
    }
}

impl Query for Flows {
    type Row = FlowRow;

    fn columns(&self) -> Vec<Column<FlowRow>> {
        let mut columns = columns! { row: FlowRow;
            file: Text "The capture's path as given." = &*row.file;
            client: Text "The end that sent the SYN; without a handshake, the one with the higher port." = shown(&row.connection.client.address);
            client_port: Int "Its port." = row.connection.client.port;
            server: Text "The other end." = shown(&row.connection.server.address);
            server_port: Int "Its port." = row.connection.server.port;
            packets: Int "Packets of both directions, as captured." = row.connection.c2s.packets + row.connection.s2c.packets;
            payload_bytes: Int "Payload of both directions as captured, with retransmissions and duplicates." = row.connection.c2s.payload_bytes + row.connection.s2c.payload_bytes;
        };
        let measures = measures();
        let c2s = |it: &Column<_>| it.within("c2s_", |row: &FlowRow| captured(&row.connection.c2s));
        let s2c = |it: &Column<_>| it.within("s2c_", |row: &FlowRow| captured(&row.connection.s2c));
        columns.extend(measures.iter().map(c2s).chain(measures.iter().map(s2c)));
        columns.extend(columns! { row: FlowRow;
            start: Time "The time of the first packet, in UTC." = Value::Time(row.connection.start);
            duration_s: Float "The time from the first packet to the last." = seconds(row.connection.end - row.connection.start);
            one_sided: Bool "Whether only one direction was captured. The other's measures are then null." = row.connection.c2s.packets.min(row.connection.s2c.packets) == 0;
            transport: Text "`tcp`." = row.transport;
            wireshark_filter: Text "A display filter for its packets, by its addresses, ports and time." = shown(&row.wireshark_filter);
        });
        columns
    }

    fn run(&self, batch: &Batch<'_>, sink: &mut Sink<'_, FlowRow>) -> Option<Totals> {
        batch.run(self, sink)
    }
}
