//! What is known of a connection's ends beside their addresses: names and autonomous systems.

use whichcca_capture::Endpoint;
use whichcca_flow::Connection;
use whichcca_names::{AsnDatabase, AutonomousSystem, Directory, Name, ServerName};
use whichcca_table::Column;
use whichcca_table::Kind::{Int, Text};

use super::measures::columns;
use super::{Anonymizer, Filter};
use crate::{Error, KeylogFile, Result, Secrets};

/// What to find out about connections beyond their headers. By default nothing is.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    /// Whether to read servers' names from the payload. A [`Filter`] with names does so too.
    pub names: bool,
    /// Gives each address's autonomous system.
    pub asn: Option<AsnDatabase>,
    /// TLS secrets that open QUIC connections, beside those inside a pcapng file.
    pub keylog: Option<KeylogFile>,
}

impl Lookups {
    /// Whether payload is read, for these lookups or for the filter.
    pub fn reads_names(&self, filter: &Filter) -> bool {
        self.names || !filter.names.is_empty()
    }

    /// Refuses to read names for anonymised rows, whose servers they would give away.
    pub fn check(&self, filter: &Filter, anonymizer: Option<&Anonymizer>) -> Result<()> {
        let problem = "a name would give its server away, so --names, --by name and --host NAME \
            cannot go with --anonymize";
        match anonymizer {
            Some(_) if self.reads_names(filter) => Err(Error::Setting(problem.into())),
            _ => Ok(()),
        }
    }

    pub(crate) fn secrets(&self) -> Secrets {
        self.keylog
            .as_ref()
            .map(KeylogFile::secrets)
            .unwrap_or_default()
    }

    /// An empty directory for the names of one capture, if they are read.
    pub(crate) fn directory(&self, filter: &Filter) -> Option<Directory> {
        self.reads_names(filter).then(Directory::default)
    }

    /// The labels of a connection that still has its true addresses; `None` if it has none.
    pub(super) fn labels(
        &self,
        connection: &Connection,
        name: Option<&ServerName>,
    ) -> Option<Labels> {
        if name.is_none() && self.asn.is_none() {
            return None;
        }
        let label = |end: Endpoint| Label {
            name: name.filter(|it| it.server == end).map(|it| it.name.clone()),
            system: (self.asn.as_ref()).and_then(|asn| asn.system(end.address.into())),
        };
        Some(Labels([connection.client, connection.server].map(label)))
    }
}

/// What was found out about one end.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Label {
    /// The end's name, if it is the server.
    pub name: Option<Name>,
    /// The end's autonomous system.
    pub system: Option<AutonomousSystem>,
}

impl Label {
    /// The columns of its autonomous system.
    pub(super) fn system_columns() -> Vec<Column<Self>> {
        columns! { label: Self;
            asn: Int "With `--asn`, the [AS number](names.md#autonomous-systems) of the sender, or of the end that the field names." = label.system.as_ref().map(|it| it.number);
            as_name: Text "That system's operator." = label.system.as_ref().and_then(|it| it.operator.as_deref());
        }
    }
}

/// The labels of two ends, in the order in which their row has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(pub [Label; 2]);

impl Labels {
    /// The server's name, whichever end that is.
    pub fn name(&self) -> Option<&Name> {
        self.0.iter().find_map(|label| label.name.as_ref())
    }

    /// The column of that name.
    pub(super) fn name_column() -> Vec<Column<Self>> {
        columns! { labels: Self;
            name: Text "With `--names`, [the server's name](names.md) from TLS, QUIC or DNS." = labels.name().map(Name::as_str);
        }
    }
}
