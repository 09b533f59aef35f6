//! The stacks that a suite can name, and the algorithms of each.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Conditions;

/// The algorithms in the guest kernel.
const LINUX_ALGORITHMS: [&str; 17] = [
    "reno",
    "cubic",
    "vegas",
    "bbr",
    "bic",
    "htcp",
    "highspeed",
    "scalable",
    "illinois",
    "westwood",
    "yeah",
    "veno",
    "hybla",
    "nv",
    "cdg",
    "lp",
    "dctcp",
];

/// The algorithms of the lab's own stack. `bbr` is version 1, and `bbr3` version 2 or 3. Those
/// from `odd-aimd` on are strangers: no algorithm that the built-in model names.
const OWN_ALGORITHMS: [&str; 11] = [
    "reno",
    "cubic",
    "vegas",
    "bbr",
    "bbr3",
    "dctcp",
    "prague",
    "odd-aimd",
    "odd-cubic",
    "ledbat",
    "compound",
];

/// The QUIC stacks in `whichcca-stacks`, and the algorithms of each.
pub const QUIC_STACKS: [(&str, &[&str]); 4] = [
    ("quinn", &["reno", "cubic", "bbr"]),
    ("quiche", &["reno", "cubic", "bbr", "bbr2-gcongestion"]),
    ("ngtcp2", &["reno", "cubic", "bbr", "bbr2"]),
    ("tquic", &["cubic", "bbr", "copa"]),
];

/// The implementation of TCP or QUIC that sends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackName {
    /// The guest kernel.
    #[default]
    Linux,
    /// The lab's own, whose implementation choices are drawn at random.
    Own,
    /// One of those in the program `whichcca-stacks`, such as `ns3`.
    #[serde(untagged)]
    Outside(String),
}

impl StackName {
    /// The name in scenarios and labels.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Linux => "linux",
            Self::Own => "own",
            Self::Outside(name) => name,
        }
    }

    /// Whether the guest kernel sends.
    pub fn is_linux(&self) -> bool {
        *self == Self::Linux
    }

    /// Whether the stack is one of [`QUIC_STACKS`].
    pub fn is_quic(&self) -> bool {
        self.quic_algorithms().is_some()
    }

    fn quic_algorithms(&self) -> Option<&'static [&'static str]> {
        let stack = QUIC_STACKS.iter().find(|(name, _)| *name == self.as_str());
        stack.map(|&(_, algorithms)| algorithms)
    }

    /// Refuses the conditions that belong to the other transport.
    pub(super) fn check_conditions(&self, c: &Conditions) -> Result<()> {
        let quic_only = [
            ("client", !c.client.is_empty()),
            ("ack_decimation", c.ack_decimation),
            ("read_batch_us", c.read_batch_us > 0),
            ("chunks_at_once", c.chunks_at_once > 1),
            ("whole_packets", c.whole_packets),
        ];
        let tcp_only = [
            ("ack_thinning", c.ack_thinning > 0.0),
            ("sndbuf_bdp", c.sndbuf_bdp > 0.0),
            ("read_interval_ms", c.read_interval_ms > 0.0),
        ];
        let (foreign, transport): (&[_], _) = if self.is_quic() {
            (&tcp_only, "TCP")
        } else {
            (&quic_only, "QUIC")
        };
        for (name, is_asked) in foreign {
            ensure!(!is_asked, "{name} needs a {transport} stack");
        }
        if self.is_quic() {
            let (client, names) = (self.client(c), QUIC_STACKS.map(|(name, _)| name));
            ensure!(
                names.contains(&client),
                "the client `{client}` is not one of {}",
                names.join(", ")
            );
            ensure!(
                !c.ack_decimation || client == "quiche",
                "ack_decimation needs the client quiche"
            );
            ensure!(
                (1200..=1472).contains(&c.mss),
                "mss is {}, and QUIC's datagrams must have 1200 to 1472 bytes",
                c.mss
            );
        }
        Ok(())
    }

    /// The stack of this QUIC server's client.
    pub fn client<'a>(&'a self, c: &'a Conditions) -> &'a str {
        if c.client.is_empty() {
            self.as_str()
        } else {
            &c.client
        }
    }

    /// Refuses an algorithm that the stack lacks. An outside TCP stack is held to Linux's names
    /// here, and refuses those that it lacks when it runs.
    pub(super) fn check_algorithm(&self, name: &str) -> Result<()> {
        let known: &[_] = if *self == Self::Own {
            &OWN_ALGORITHMS
        } else {
            self.quic_algorithms().unwrap_or(&LINUX_ALGORITHMS)
        };
        ensure!(
            known.contains(&name),
            "`{name}` is not one of {}",
            known.join(", ")
        );
        Ok(())
    }
}
