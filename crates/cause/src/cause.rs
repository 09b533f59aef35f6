//! The ten causes, and the four sides that they belong to.

/// Where the limit lies: `limited_by` in output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// The path between the hosts.
    Network,
    /// The receiving host or its application.
    Receiver,
    /// The sending host's TCP.
    Sender,
    /// The sending application.
    Application,
}

impl Side {
    /// Every side.
    pub const ALL: [Self; 4] = [
        Self::Network,
        Self::Receiver,
        Self::Sender,
        Self::Application,
    ];

    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Receiver => "receiver",
            Self::Sender => "sender",
            Self::Application => "application",
        }
    }
}

macro_rules! causes {
    ($(#[doc = $meaning:literal] $cause:ident $name:literal $side:ident;)*) => {
        /// What held a sender's rate down.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Cause {
            $(#[doc = $meaning] $cause,)*
        }

        impl Cause {
            /// Every cause.
            pub const ALL: [Self; 10] = [$(Self::$cause),*];

            /// The name in output.
            pub fn name(self) -> &'static str {
                match self { $(Self::$cause => $name,)* }
            }

            /// Where the cause lies.
            pub fn side(self) -> Side {
                match self { $(Self::$cause => Side::$side,)* }
            }

            /// What it means, in a sentence.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$cause => $meaning.trim_ascii(),)* }
            }
        }
    };
}

causes! {
    /// The bottleneck was full, alone or shared.
    Capacity "capacity" Network;
    /// A token bucket dropped the excess.
    Policer "policer" Network;
    /// Losses without a full link held the window down.
    RandomLoss "random_loss" Network;
    /// The transfer ended before it met any limit.
    SlowStart "slow_start" Network;
    /// The receiver's buffer is too small for the path, or window scaling is off.
    ReceiveWindow "receive_window" Receiver;
    /// The receiving application did not keep up.
    SlowReader "slow_reader" Receiver;
    /// The sender waited for credit above TCP, as in HTTP/2 or sftp.
    ApplicationWindow "application_window" Receiver;
    /// The sender's buffer is too small for the path.
    SendBuffer "send_buffer" Sender;
    /// The sender's stack caps its rate.
    PacingLimit "pacing_limit" Sender;
    /// The sending application had nothing more to send.
    Application "application" Application;
}

impl Cause {
    /// The cause with this name in output.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cause| cause.name() == name)
    }
}
