//! Autonomous systems, from a database in MaxMind's format.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use maxminddb::{LookupResult, PathElement, Reader, WithinOptions};
use whichcca_error::{Error, Result};

/// The paths to the AS number and to the operator in a record.
const LAYOUTS: [[&[PathElement<'_>]; 2]; 4] = {
    use PathElement::Key;
    const NUMBER: PathElement<'_> = Key("autonomous_system_number");
    const OPERATOR: PathElement<'_> = Key("autonomous_system_organization");
    [
        // GeoLite2 ASN, GeoIP2 ISP and DB-IP.
        [&[NUMBER], &[OPERATOR]],
        // GeoIP2 Enterprise.
        [&[Key("traits"), NUMBER], &[Key("traits"), OPERATOR]],
        // IPinfo's databases.
        [&[Key("asn")], &[Key("as_name")]],
        [&[Key("asn")], &[Key("name")]],
    ]
};
/// A database is refused if none of this many networks at its start has an autonomous system.
const NETWORKS_TRIED: usize = 10_000;

/// A network under one operator's routing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AutonomousSystem {
    /// Its AS number.
    pub number: u32,
    /// Its operator, as the database spells it.
    pub operator: Option<Arc<str>>,
}

/// It displays as `AS64496 Example Ltd`.
impl fmt::Display for AutonomousSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AS{}", self.number)?;
        self.operator.iter().try_for_each(|it| write!(f, " {it}"))
    }
}

/// A `.mmdb` file in memory. Clones share it.
#[derive(Clone, Debug)]
pub struct AsnDatabase(Arc<Reader<Vec<u8>>>);

impl AsnDatabase {
    /// Reads the file, and checks that it is about autonomous systems.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::dataset(path, cause))?;
        let reader = Reader::from_source(bytes).map_err(|cause| {
            let problem = format!("not a MaxMind database, an unpacked .mmdb file ({cause})");
            Error::dataset(path, problem)
        })?;
        let damaged = |cause| Error::dataset(path, format!("the database is damaged ({cause})"));
        let networks = reader.networks(WithinOptions::default()).map_err(damaged)?;
        for network in networks.take(NETWORKS_TRIED) {
            if system_of(&network.map_err(damaged)?).is_some() {
                return Ok(Self(Arc::new(reader)));
            }
        }
        let kind = &reader.metadata().database_type;
        let problem = format!("this {kind:?} database has no AS numbers; GeoLite2-ASN has them");
        Err(Error::dataset(path, problem))
    }

    /// `None` for an address that the database lacks, such as a private one.
    pub fn system(&self, address: IpAddr) -> Option<AutonomousSystem> {
        system_of(&self.0.lookup(address).ok()?)
    }
}

/// An AS number as databases store it: an integer of any width, or a text such as `AS64496`.
#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Number<'a> {
    Integer(u32),
    Text(&'a str),
}

fn system_of(record: &LookupResult<'_, Vec<u8>>) -> Option<AutonomousSystem> {
    let text = |path| record.decode_path::<&str>(path).ok().flatten();
    let number = |path| match record.decode_path(path).ok()?? {
        Number::Integer(number) => Some(number),
        Number::Text(text) => text.trim_start_matches("AS").parse().ok(),
    };
    Some(AutonomousSystem {
        number: LAYOUTS.iter().find_map(|[path, _]| number(path))?,
        operator: (LAYOUTS.iter().find_map(|[_, path]| text(path))).map(Arc::from),
    })
}
