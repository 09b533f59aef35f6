//! The flags that say which captures to read, and which of their connections.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use whichcca_identify::KeylogFile;
use whichcca_identify::capture::{Nanos, is_stdin};
use whichcca_identify::names::AsnDatabase;
use whichcca_identify::rows::{self, Anonymizer, Batch, Capture, Filter, Host, Lookups};

use crate::outcome::Usage;

#[derive(clap::Args, Debug)]
pub struct CaptureArgs {
    /// pcap or pcapng files, plain or compressed; folders of them; or `-` for standard input
    #[arg(value_name = "CAPTURE", required = true)]
    pub captures: Vec<PathBuf>,
    /// Read all the files as one rotated capture
    #[arg(long, help_heading = "Input")]
    pub merge: bool,
    /// Captures to read at once [default: one for each core]
    #[arg(short, long, value_name = "N", help_heading = "Input")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub memory: MemoryArgs,
    #[command(flatten)]
    pub secrets: SecretsArgs,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub anonymize: AnonymizeArgs,
}

impl CaptureArgs {
    pub fn batch(&self, lookups: Lookups) -> anyhow::Result<Batch<'static>> {
        ensure!(
            !(self.captures.iter().any(|path| is_stdin(path)) && std::io::stdin().is_terminal()),
            Usage("`-` reads a capture from a pipe, and standard input is a terminal".into())
        );
        let captures = self.captures.iter().cloned().map(Capture::Path).collect();
        let mut batch = Batch::new(captures, self.merge).map_err(Usage::of)?;
        batch.filter = self.filter.filter();
        batch.anonymizer = self.anonymize.anonymizer()?;
        let anonymizer = batch.anonymizer.as_ref();
        lookups
            .check(&batch.filter, anonymizer)
            .map_err(Usage::of)?;
        batch.lookups = lookups;
        batch.lookups.keylog = self.secrets.keylog()?;
        batch.jobs = self.jobs;
        batch.max_memory = self.memory.max_memory;
        Ok(batch)
    }
}

#[derive(clap::Args, Debug)]
pub struct MemoryArgs {
    /// Memory for the open connections of each capture [default: 512MiB; 1GiB for report]
    #[arg(long, value_name = "SIZE", value_parser = rows::parse_memory, help_heading = "Input")]
    pub max_memory: Option<usize>,
}

#[derive(clap::Args, Debug)]
pub struct SecretsArgs {
    /// Decrypt QUIC's acknowledgments with the TLS secrets in this SSLKEYLOGFILE
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    keylog: Option<PathBuf>,
}

impl SecretsArgs {
    pub fn keylog(&self) -> anyhow::Result<Option<KeylogFile>> {
        Ok(self.keylog.as_deref().map(KeylogFile::open).transpose()?)
    }
}

#[derive(clap::Args, Debug)]
pub struct LookupArgs {
    /// Read servers' names from TLS, QUIC and DNS payload
    #[arg(long, help_heading = "Input")]
    pub names: bool,
    /// Look up autonomous systems in this MaxMind-format database, such as GeoLite2-ASN.mmdb
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub asn: Option<PathBuf>,
}

impl LookupArgs {
    pub fn lookups(&self) -> anyhow::Result<Lookups> {
        Ok(Lookups {
            names: self.names,
            asn: self.asn.as_deref().map(AsnDatabase::open).transpose()?,
            keylog: None,
        })
    }
}

#[derive(clap::Args, Debug)]
pub struct FilterArgs {
    /// Only connections with an end at one of these addresses, networks or domains; for a domain, servers' names are read
    #[arg(long, visible_alias = "net", value_name = "ADDRESS[/BITS]|NAME", value_delimiter = ',', value_parser = rows::parse_host, help_heading = "Selection")]
    host: Vec<Host>,
    /// Only connections with an end at one of these ports or ranges, such as 443,5000-5010
    #[arg(long, value_name = "PORTS", value_delimiter = ',', value_parser = rows::parse_ports, help_heading = "Selection")]
    port: Vec<RangeInclusive<u16>>,
    /// Only those that carried at least this much, such as 10MB
    #[arg(long, value_name = "SIZE", value_parser = rows::parse_size, help_heading = "Selection")]
    min_bytes: Option<u64>,
    /// Only those that carried at most this much
    #[arg(long, value_name = "SIZE", value_parser = rows::parse_size, help_heading = "Selection")]
    max_bytes: Option<u64>,
    /// Only connections that lasted to this time or later: ISO 8601 (UTC by default) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = rows::parse_time, help_heading = "Selection")]
    since: Option<Nanos>,
    /// Only connections that began by this time
    #[arg(long, value_name = "TIME", value_parser = rows::parse_time, help_heading = "Selection")]
    until: Option<Nanos>,
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        Filter {
            ports: self.port.clone(),
            min_bytes: self.min_bytes,
            max_bytes: self.max_bytes,
            since: self.since,
            until: self.until,
            ..Filter::default()
        }
        .with_hosts(self.host.clone())
    }
}

#[derive(clap::Args, Debug)]
pub struct AnonymizeArgs {
    /// Replace addresses, keeping common prefixes, with a new key for each run
    #[arg(long, alias = "anonymise", help_heading = "Output")]
    anonymize: bool,
    /// Anonymize with the secret in this file, so that runs agree
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    key_file: Option<PathBuf>,
}

impl AnonymizeArgs {
    pub fn anonymizer(&self) -> anyhow::Result<Option<Anonymizer>> {
        let Some(path) = &self.key_file else {
            return Ok(self.anonymize.then(Anonymizer::random).transpose()?);
        };
        let keyed = || anyhow::Ok(Anonymizer::keyed(&std::fs::read(path)?)?);
        keyed()
            .map(Some)
            .with_context(|| path.display().to_string())
    }
}
