//! Which TLS secrets open a capture's QUIC connections.

use whichcca_quic::Keylog;

/// Where TLS secrets come from. A connection that none fits is judged by sizes and times alone.
#[derive(Clone, Debug, Default)]
pub enum Secrets {
    /// Those inside a pcapng file.
    #[default]
    Embedded,
    /// Those, and a key log's.
    Keylog(Keylog),
    /// None, whatever the capture holds.
    Ignored,
}
